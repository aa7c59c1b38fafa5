//! The text of `docs/rules.md`.

use super::{Example, RuleDoc};
use crate::{Cause, Rule};
use std::fmt::Write;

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
