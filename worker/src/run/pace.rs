//! Keeps a thread from being woken for each few kilobytes that a program reads or writes.
//!
//! Most programs use a pipe 4 KiB at a time. To answer each of those costs both sides a switch, on cores that the programs need.

use std::time::Duration;

const STEP: Duration = Duration::from_micros(100);
const LONGEST: Duration = Duration::from_millis(4);

#[derive(Default)]
pub struct Pace {
    pause: Duration,
    is_due: bool,
}

impl Pace {
    /// Notes one read or write, which could have moved `most` bytes, and whether the next may wait.
    /// Pauses shrink from half of that, since writes of just over half a page leave no room for more.
    pub fn note(&mut self, bytes: usize, most: usize, may_wait: bool) {
        self.is_due = may_wait;
        if bytes >= most / 2 {
            self.pause /= 2;
        } else if bytes < most / 8 * 3 && may_wait {
            self.pause = (self.pause + STEP).min(LONGEST);
        }
    }

    pub fn pause(&self) {
        if self.is_due && self.pause >= STEP {
            std::thread::sleep(self.pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause after each of many turns with a program that moves so many bytes a millisecond.
    fn pauses(pipe_bytes: usize, bytes_per_ms: u128) -> impl Iterator<Item = Duration> {
        let mut pace = Pace::default();
        (0..200).map(move |_| {
            let moved = (pace.pause.as_micros() * bytes_per_ms / 1000) as usize;
            pace.note(moved.min(pipe_bytes), pipe_bytes, true);
            pace.pause
        })
    }

    #[test]
    fn a_program_never_fills_its_pipe_during_a_pause_however_small_the_pipe() {
        for pipe_bytes in [8 << 10, 64 << 10, 256 << 10] {
            let to_fill = Duration::from_micros(pipe_bytes as u64 * 1000 / 30_000);
            let longest = pauses(pipe_bytes, 30_000).max().unwrap();
            assert!(to_fill / 3 < longest && longest < to_fill, "{pipe_bytes}");
        }
    }

    #[test]
    fn pauses_end_once_a_program_fills_the_pipe_with_a_write_to_each_page() {
        let mut pace = Pace {
            pause: LONGEST,
            is_due: true,
        };
        (0..6).for_each(|_| pace.note(64 * 2049, 64 * 4096, true));
        assert!(pace.pause < STEP);
    }
}
