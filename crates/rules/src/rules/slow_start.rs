//! A run spent most of its time starting its program.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A program that is slow to start",
    what: "A dynamic split started the program once for each slice, and more than half of its time passed before it first read its input.",
    why: "The job pays for that start again and again, where once for each rank would do.",
    example: Example::C("model = load_model(\"weights.bin\"); /* 2 s, for each of 64 slices */"),
    remedy: "If the program writes a row for each row that it reads, add --stream. Otherwise give --dynamic more rows.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};
