//! Suppressions as users write them, in TOML.

use rules::Suppression;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    suppress: Vec<Suppression>,
}

pub fn parse(text: &str) -> Result<Vec<Suppression>, String> {
    let File { suppress } = toml::from_str(text).map_err(|error| error.to_string())?;
    let fault = suppress.iter().find_map(Suppression::fault);
    fault.map_or(Ok(suppress), Err)
}

/// What [`parse`] reads back. A JSON string is also a TOML one.
pub fn text(all: &[Suppression]) -> String {
    let table = |one: &Suppression| {
        let (rule, glob, reason) = (one.rule, json!(one.glob), json!(one.reason));
        format!("[[suppress]]\nrule = \"{rule}\"\nin = {glob}\nreason = {reason}\n")
    };
    Vec::from_iter(all.iter().map(table)).join("\n")
}
