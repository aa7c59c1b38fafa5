//! Keeps a thread from being woken for each few kilobytes that a program reads or writes.
//!
//! Most programs use a pipe 4 KiB at a time. To answer each of those costs both sides a switch, on cores that the programs need.

use std::time::Duration;

/// A pause grows while less than this moves at a time, and shrinks from twice as much, which the smallest pipe holds.
const WANTED_BYTES: usize = 32 << 10;
const STEP: Duration = Duration::from_micros(100);
const LONGEST: Duration = Duration::from_millis(4);

#[derive(Default)]
pub struct Pace {
    pause: Duration,
    is_due: bool,
}

impl Pace {
    /// Notes one read or write, and whether the next may wait.
    pub fn note(&mut self, bytes: usize, may_wait: bool) {
        self.is_due = may_wait;
        if bytes >= 2 * WANTED_BYTES {
            self.pause /= 2;
        } else if bytes < WANTED_BYTES && may_wait {
            self.pause = (self.pause + STEP).min(LONGEST);
        }
    }

    pub fn pause(&self) {
        if self.is_due && self.pause >= STEP {
            std::thread::sleep(self.pause);
        }
    }
}
