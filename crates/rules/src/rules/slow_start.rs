//! A run spent most of its time starting its program.

use super::Rule;
use super::{Example, RuleDoc};
use crate::Finding;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A program that is slow to start",
    what: "A dynamic split started the program once for each slice, and more than half of its time passed before it first read its input.",
    why: "The job pays for that start again and again, where once for each rank would do.",
    example: Example::C("model = load_model(\"weights.bin\"); /* 2 s, for each of 64 slices */"),
    remedy: "If the program writes a row for each row that it reads, add --stream. Otherwise give --dynamic more rows.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};

/// A start that is quicker than this is no fault of the program's.
const SLOW_START_MS: u64 = 50;

/// The starts of a program under a dynamic split.
pub struct Starts {
    pub count: u64,
    pub ranks: u64,
    /// The programs' time, and the part of it before they first read their input.
    pub elapsed_ms: u64,
    pub startup_ms: u64,
    /// Whether the job's formats allow `--stream`.
    pub could_stream: bool,
}

impl Starts {
    /// Says so if they took most of the job's time, and a second or more that it need not have spent.
    pub fn finding(&self) -> Option<Finding> {
        let each_ms = self.startup_ms.checked_div(self.count)?;
        let is_slow = 2 * self.startup_ms > self.elapsed_ms
            && each_ms >= SLOW_START_MS
            && each_ms * self.count.saturating_sub(self.ranks) / self.ranks >= 1000;
        let remedy = match self.could_stream {
            true => {
                "If it writes a row for each row that it reads, --stream starts it once for each rank; if not, give --dynamic more rows."
            }
            false => "Give --dynamic more rows.",
        };
        let message = format!(
            "Start-up took {}% of the program's time: it was started {} times, and took {:.1} s on average to read its first row. {remedy}",
            (100 * self.startup_ms / self.elapsed_ms.max(1)).min(100),
            self.count,
            each_ms as f64 / 1000.0
        );
        is_slow.then(|| Finding::new(Rule::SlowStart, Vec::new(), message))
    }
}
