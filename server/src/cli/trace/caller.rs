//! What a traced program gets from the shell that asked for it: its environment.

use std::collections::BTreeMap;

use anyhow::Result;
use trace::CALLER_ENV;
use wire::limits::MAX_COMMAND_BYTES;
use wire::spec::JobSpec;

use crate::cli::printable;

/// The service's own, and those that it sets for each job.
const WITHHELD: [&str; 4] = [
    "DATABASE_URL",
    "TMPDIR",
    "PWD",
    "OMPI_MCA_btl_vader_backing_directory",
];
/// A job's variables are stored, so those named like credentials stay behind.
const SECRET_ENDINGS: [&str; 7] = [
    "TOKEN",
    "TOKENS",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "APIKEY",
    "CREDENTIALS",
];

fn is_withheld(name: &str) -> bool {
    let upper = name.to_uppercase();
    let is_secret = |word: &str| SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    name.starts_with("GATHERBOARD_")
        || WITHHELD.contains(&name)
        || upper.ends_with("_KEY")
        || upper.split('_').any(is_secret)
}

/// Adds the caller's variables to a job, and names any that a job cannot hold.
pub fn add_environment(spec: &mut JobSpec) -> Result<()> {
    let (mut variables, mut left_out) = (BTreeMap::new(), Vec::new());
    for (name, value) in std::env::vars_os() {
        let shown = name.to_string_lossy().into_owned();
        if is_withheld(&shown) || spec.env.contains_key(&shown) {
            continue;
        }
        match (name.into_string(), value.into_string()) {
            (Ok(name), Ok(value)) => _ = variables.insert(name, value),
            _ => left_out.push(shown),
        }
    }
    let words = spec
        .command
        .iter()
        .chain(spec.env.keys())
        .chain(spec.env.values());
    let used: usize = words.map(|word| word.len() + 1).sum();
    let room = MAX_COMMAND_BYTES.saturating_sub(used + CALLER_ENV.len() + 2);
    let mut by_size: Vec<String> = variables.keys().cloned().collect();
    by_size.sort_by_key(|name| name.len() + variables[name].len());
    while let Some(largest) = by_size.pop() {
        let packed = serde_json::to_string(&variables)?;
        if packed.len() <= room {
            spec.env.insert(CALLER_ENV.into(), packed);
            break;
        }
        variables.remove(&largest);
        left_out.push(largest);
    }
    if !left_out.is_empty() {
        eprintln!(
            "gatherboard: the program does not get {}: a job holds 128 KiB of variables, in UTF-8. Use --local to pass them all.",
            printable(&left_out.join(", "))
        );
    }
    Ok(())
}
