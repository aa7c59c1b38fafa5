//! A host file without the hosts that a job has lost.

/// A host is known by its whole name or address, or by the first part of its name.
fn is_same(one: &str, other: &str) -> bool {
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    one == other || one.parse::<std::net::IpAddr>().is_err() && short(one) == short(other)
}

/// Open MPI writes `user@node1 slots=4`, and MPICH `node1:4`.
fn host(line: &str) -> Option<&str> {
    let word = line
        .split_whitespace()
        .next()
        .filter(|word| !word.starts_with('#'))?;
    word.rsplit('@').next()?.split(':').next()
}

/// None if that would leave all the hosts, or none.
pub fn without(text: &str, lost: &[String]) -> Option<String> {
    let is_lost = |name| lost.iter().any(|lost| is_same(name, lost));
    let (gone, left): (Vec<_>, Vec<_>) = text
        .lines()
        .partition(|line| host(line).is_some_and(is_lost));
    (!gone.is_empty() && left.iter().any(|line| host(line).is_some()))
        .then(|| left.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::without;

    #[test]
    fn a_lost_host_is_left_out_unless_it_is_the_last() {
        let text = "# node2\nnode1 slots=4\nme@node2.lab slots=2\nnode22:4\n10.0.0.2\n";
        let lost = ["node2".to_owned(), "10.0.0.3".to_owned()];
        assert_eq!(
            without(text, &lost).unwrap(),
            "# node2\nnode1 slots=4\nnode22:4\n10.0.0.2\n"
        );
        assert_eq!(without("# all\nnode2:4\n", &lost), None);
        assert_eq!(without("node1\n", &lost), None);
    }
}
