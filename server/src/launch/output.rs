//! What a launcher printed: its own words, and the notices among them.

use process_tree::Notice;

const KEPT_BYTES: usize = 32 << 10;
const QUOTED_CHARS: usize = 900;
const SSH_FAILURES: [&str; 4] = [
    "ssh: connect to host ",
    "ssh: Could not resolve hostname ",
    "Host key verification failed.",
    ": Permission denied (publickey",
];

#[derive(Default)]
pub struct Output {
    /// The start of it, without the notices.
    text: String,
    line: Vec<u8>,
}

impl Output {
    /// Takes one more byte, which may complete a notice.
    pub fn push(&mut self, byte: u8) -> Option<Notice> {
        self.line.push(byte);
        if byte != b'\n' && self.line.len() < KEPT_BYTES {
            return None;
        }
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        let notice = Notice::parse(&line);
        if notice.is_none() && self.text.len() < KEPT_BYTES {
            self.text += &line;
        }
        // MPICH's mpiexec would wait for that host for ever.
        let is_ssh_failure = SSH_FAILURES.iter().any(|words| line.contains(words));
        notice.or(is_ssh_failure.then(|| Notice::Failed("A host could not be reached.".into())))
    }

    /// The hosts that ssh could not find or connect to.
    pub fn unreachable_hosts(&self) -> Vec<String> {
        let said = SSH_FAILURES[..2]
            .iter()
            .flat_map(|words| self.text.split(words).skip(1));
        let hosts = said.filter_map(|rest| rest.split_whitespace().next());
        hosts
            .map(|host| host.trim_end_matches(':').into())
            .collect()
    }

    pub fn whole(&self) -> String {
        format!("{}{}", self.text, String::from_utf8_lossy(&self.line))
    }

    /// On one line, without its rules, and short enough for a summary.
    pub fn quoted(&self) -> String {
        let whole = self.whole();
        let words = whole.split_whitespace();
        let words = words.filter(|word| word.len() < 4 || !word.chars().all(|c| "-=".contains(c)));
        Vec::from_iter(words)
            .join(" ")
            .chars()
            .take(QUOTED_CHARS)
            .collect()
    }

    /// `sentence`, and then whatever the launcher has said.
    pub fn after(&self, sentence: &str) -> String {
        match self.quoted() {
            said if said.is_empty() => sentence.into(),
            said => format!("{sentence} The launcher said: {said}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_is_found_after_any_amount_of_noise() {
        let mut output = Output::default();
        let printed = format!(
            "-----\nno slots\n{}[gatherboard] master n1\n",
            "noise\n".repeat(9000)
        );
        let notices: Vec<_> = printed
            .bytes()
            .filter_map(|byte| output.push(byte))
            .collect();
        assert_eq!(notices, [Notice::MasterHost("n1".into())]);
        assert!(output.quoted().starts_with("no slots noise"));
        assert!(output.whole().len() < KEPT_BYTES + 10);
    }
}
