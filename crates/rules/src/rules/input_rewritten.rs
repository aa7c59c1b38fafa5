//! A run's input was changed before its program read it.

use super::{Example, RuleDoc};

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
