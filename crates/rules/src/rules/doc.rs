//! What each rule and cause means, for the rule pages and `docs/rules.md`.

use std::fmt::Write;

use crate::{Cause, Rule};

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

/// The text of `docs/rules.md`.
pub fn rules_markdown() -> String {
    let mut page = String::from(
        "# Rules\n\n<!-- Generated from crates/rules/src/rules. To rewrite it: \
         UPDATE_DOCS=1 cargo test -p gatherboard-rules docs -->\n\n\
         Every finding names one of these rules. An error makes the verdict `errors` and the exit code 1. \
         A warning makes it `warnings`, and a note changes nothing.\n\n\
         | Rule | Severity | Finds |\n|---|---|---|\n",
    );
    for rule in Rule::ALL {
        let _ = writeln!(
            page,
            "| [`{rule}`](#{rule}) | {} | {} |",
            rule.severity(),
            rule.doc().title
        );
    }
    page += "\nA finding may also name its likely cause.\n\n| Cause | Meaning |\n|---|---|\n";
    for cause in Cause::ALL {
        let _ = writeln!(page, "| `{cause}` | {} |", cause.meaning());
    }
    for rule in Rule::ALL {
        let RuleDoc {
            what,
            why,
            example,
            remedy,
            standard,
            ..
        } = rule.doc();
        let language = if matches!(example, Example::Layout(_)) {
            "json"
        } else {
            "c"
        };
        let _ = write!(
            page,
            "\n## {rule}\n\n{what} {why}\n\n```{language}\n{}\n```\n\n**Remedy.** {remedy}\n\n**Standard.** {standard}\n",
            example.text()
        );
    }
    page
}
