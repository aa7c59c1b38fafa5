//! A run's program wrote files that were not stored with the job.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Files that were not kept",
    what: "The program wrote files in its scratch folder, and no --keep names them. It is a note where the job kept other files.",
    why: "The scratch folder is removed when the job ends, and those files with it.",
    example: Example::C(
        "FILE *plot = fopen(\"plot.png\", \"wb\"); /* run without --keep '*.png' */",
    ),
    remedy: "Name the files with --keep. If they are only temporary, have the program remove them, or write them under TMPDIR.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};
