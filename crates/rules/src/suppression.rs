//! Findings that a user knows of, and does not want counted.

use std::path::Path;

use glob::Pattern;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Suppressed;
use crate::{Finding, Rule};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    pub rule: Rule,
    /// A glob on the file, library or function of any frame of the finding's stack.
    #[serde(rename = "in")]
    pub glob: String,
    /// Why, for whoever reads the report.
    #[serde(default)]
    pub reason: String,
}

impl Suppression {
    /// What is wrong with the glob, if anything.
    pub fn fault(&self) -> Option<String> {
        let error = Pattern::new(&self.glob).err()?;
        Some(format!("`{}` is not a glob: {}.", self.glob, error.msg))
    }

    /// A path matches as a whole, or by its last part.
    pub fn matches(&self, finding: &Finding) -> bool {
        let Ok(pattern) = Pattern::new(&self.glob) else {
            return false;
        };
        let fits = |name: &str| {
            let last = Path::new(name).file_name();
            pattern.matches(name) || last.is_some_and(|last| pattern.matches_path(last.as_ref()))
        };
        let frames = finding.stack.iter();
        let names = frames.flat_map(|frame| [&frame.function, &frame.file, &frame.library]);
        let own = finding.location.iter().map(|location| &location.file);
        let mut names = names.flatten().chain(own).map(String::as_str);
        finding.rule == self.rule && names.any(fits)
    }

    /// The finding as it is listed among the suppressed, if one of `all` matches it.
    pub fn apply(all: &[Self], finding: &Finding) -> Option<Suppressed> {
        let matching = all.iter().find(|one| one.matches(finding))?;
        Some(Suppressed {
            finding: finding.clone(),
            reason: matching.reason.clone(),
        })
    }
}
