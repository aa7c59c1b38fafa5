//! A run's rows come from more than one version of its program.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Rows from two versions of a program",
    what: "A rerun of the failed slices kept the other slices' rows, but the program, or a file among its arguments, has changed since they were written. Or the program was edited while a job was still starting slices.",
    why: "The result mixes old and new rows, so it may be what neither version gives alone.",
    example: Example::C("const double scale = 2.0; /* it was 1.0 when the kept slices ran */"),
    remedy: "Rerun the whole job, unless the change cannot affect the rows that were kept.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};
