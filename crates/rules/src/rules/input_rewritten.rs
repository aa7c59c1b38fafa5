//! A run's input was changed before its program read it.

use super::Rule;
use super::{Example, RuleDoc};
use crate::{Finding, Severity};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Input that was rewritten",
    what: "The program did not read the file's own bytes: its encoding, delimiter, decimal marks or line ends were converted, or lines were dropped. It is a warning where the file could be meant in another way, or where the program then wrote nothing.",
    why: "A program that was written for the file as it was saved may find nothing in the converted one, or find other values.",
    example: Example::C(
        "/* the file has tabs, but the program is given commas */\nchar *cell = strtok(line, \"\\t\");",
    ),
    remedy: "Compare the example in the finding with what you meant. Settle a doubt with the option that it names, or give --verbatim for the file's own lines.",
    standard: "Not a matter for the MPI standard: every call was correct.",
};

pub struct RewrittenInput<'a> {
    /// A sentence for each change.
    pub changes: Vec<&'a str>,
    /// The file could be meant in another way.
    pub is_doubtful: bool,
    /// The program wrote nothing, and a change may be why.
    pub is_suspect: bool,
    /// Lines were changed, rather than an array's order.
    pub is_text: bool,
}

impl RewrittenInput<'_> {
    pub fn finding(&self) -> Finding {
        let lead = match self.is_suspect {
            true => "The program wrote no rows, perhaps because its input was rewritten.",
            false => "The input was rewritten.",
        };
        let remedy = match self.is_text {
            true => "`--verbatim` gives the program the file's own lines, unchanged.",
            false => "Save it in that order, and it is used as it is.",
        };
        let message = format!("{lead} {} {remedy}", self.changes.join(" "));
        let finding = Finding::new(Rule::InputRewritten, Vec::new(), message);
        match self.is_suspect || self.is_doubtful {
            true => finding.with_severity(Severity::Warning),
            false => finding,
        }
    }
}
