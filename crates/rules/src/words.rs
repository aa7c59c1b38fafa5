//! Numbers, lists and processes as messages name them.

use std::fmt::Display;

use mpi_model::ProcessId;
pub use mpi_model::{counted, plural};

/// The remedy for output that is not of the format that the job expects.
pub const TAKE_LINES: &str = "take its output as lines (--output-format lines)";

/// `byte 4`, or `bytes 4 to 7`. The range ends before `end`.
pub fn range(noun: &str, start: i128, end: i128) -> String {
    match end - 1 {
        last if last == start => format!("{noun} {last}"),
        last => format!("{noun}s {start} to {last}"),
    }
}

/// `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// For the start of a sentence.
pub fn capital(text: impl Display) -> String {
    let mut text = text.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// Such as `rank 3`, or `spawned rank 1`.
pub fn process(process: ProcessId) -> String {
    processes([process])
}

/// Such as `ranks 0 to 3 and 7, and spawned rank 1`.
pub fn processes(all: impl IntoIterator<Item = ProcessId>) -> String {
    const MAX_RUNS: usize = 8;
    let mut all: Vec<ProcessId> = all.into_iter().collect();
    all.sort_unstable();
    all.dedup();
    let worlds = all.chunk_by(|a, b| a.world == b.world).map(|world| {
        let (mut runs, mut left) = (Vec::new(), world.len());
        let consecutive = world.chunk_by(|a, b| a.rank.0 + 1 == b.rank.0);
        for run in consecutive.take(MAX_RUNS) {
            match run {
                [first, _, .., last] => runs.push(format!("{} to {}", first.rank, last.rank)),
                _ => runs.extend(run.iter().map(|process| process.rank.to_string())),
            }
            left -= run.len();
        }
        runs.extend((left > 0).then(|| format!("{left} more")));
        let ranks = format!("rank{} {}", plural(world.len() as u64), listed(&runs));
        match world[0].world.0 {
            0 => ranks,
            1 => format!("spawned {ranks}"),
            spawn => format!("{ranks} of spawn {spawn}"),
        }
    });
    worlds.collect::<Vec<_>>().join(", and ")
}

#[cfg(test)]
mod tests {
    use mpi_model::{Rank, WorldId};

    use super::*;

    #[test]
    fn ranks_are_named_in_runs_and_by_world() {
        let id = |(world, rank)| ProcessId {
            world: WorldId(world),
            rank: Rank(rank),
        };
        let all = [
            (0, 7),
            (0, 1),
            (0, 0),
            (0, 2),
            (0, 2),
            (1, 4),
            (2, 0),
            (2, 1),
        ];
        assert_eq!(
            processes(all.map(id)),
            "ranks 0 to 2 and 7, and spawned rank 4, and ranks 0 and 1 of spawn 2"
        );
        let odd = (0..100).map(|half| id((0, 2 * half + 1)));
        assert_eq!(
            processes(odd),
            "ranks 1, 3, 5, 7, 9, 11, 13, 15 and 92 more"
        );
    }
}
