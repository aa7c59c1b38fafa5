//! `split-mismatch`, which a run finds by comparing two results.

use super::{Example, RuleDoc};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A result that depends on the split",
    what: "With --verify, the job ran again on another split, and some rows differ. It is a warning where the output only suggests so, as with a row that was taken for a header.",
    why: "At least one of the two is not the serial answer. The halo is shorter than the program's window, or the program depends on its whole input.",
    example: Example::C(
        "/* reads two rows either side, but runs with --halo 1 */\nout[i] = (in[i - 2] + in[i - 1] + in[i] + in[i + 1] + in[i + 2]) / 5;",
    ),
    remedy: "Make the halo as wide as the furthest row that the program reads. Compute totals over the whole input in a job of their own.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};
