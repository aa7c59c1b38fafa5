//! What each rule and cause means, for the rule pages and `docs/rules.md`.

use crate::Cause;

/// Plain text throughout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleDoc {
    pub title: &'static str,
    pub what: &'static str,
    pub why: &'static str,
    pub example: Example,
    pub remedy: &'static str,
    /// Where the MPI standard says so.
    pub standard: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Example {
    /// JSON for which `check` reports the rule.
    Layout(&'static str),
    /// Lines of C.
    C(&'static str),
}

impl Example {
    pub const fn text(self) -> &'static str {
        let (Self::Layout(text) | Self::C(text)) = self;
        text
    }
}

impl Cause {
    /// The mistake, in one sentence.
    pub const fn meaning(self) -> &'static str {
        match self {
            Self::BufferTooSmall => {
                "The counts and displacements agree, but the allocation is short."
            }
            Self::DisplsInBytes => {
                "Displacements are given in bytes; MPI takes them in extents of the datatype."
            }
            Self::CountsInBytes => {
                "Counts are given in bytes; MPI takes them in items of the datatype."
            }
            Self::OneBased => "Displacements start at 1; MPI counts from 0, in Fortran too.",
            Self::InclusiveScan => "Each displacement includes the rank's own count.",
            Self::CountIsTotal => {
                "A count is the total for all ranks; MPI takes the amount per rank."
            }
            Self::Wrapped32Bit => "A number passed 2³¹ in a 32-bit variable and came out negative.",
            Self::WideArray => {
                "An array of 64-bit integers is read as 32-bit ones, so every other entry is 0."
            }
            Self::NotResized => {
                "A strided type keeps its natural extent, so each item starts after the last one's end."
            }
        }
    }
}
