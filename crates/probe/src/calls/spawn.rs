//! Carries the probe into the programs that MPI_Comm_spawn starts, by starting them through `env`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use trace_format::{WorldKey, environment};

use crate::abi::query::info_value;
use crate::abi::spawn::{self, Commands};
use crate::abi::{Handle, Invocation};

/// Rewrites the root's arguments so that the new processes are traced as `world`.
/// A program that is not found is left for MPI to complain of.
pub fn carry_probe(call: &mut Invocation, world: WorldKey) -> Option<Commands> {
    let inherited = (environment::INHERITED.iter())
        .filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
    let settings = Vec::from_iter(inherited.chain([format!("{}={}", environment::WORLD, world.0)]));
    spawn::rewrite(call, |name, info| {
        Some(environment::command_with(
            &settings,
            find_program(name, info)?.to_str()?,
        ))
    })
}

/// Launchers look in more places than `env` does.
fn find_program(name: &str, info: Handle) -> Option<PathBuf> {
    let runs = |path: &Path| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let mut folders = Vec::new();
    if !name.contains('/') {
        let lists = [info_value(info, c"path"), std::env::var("PATH").ok()];
        folders.extend(lists.iter().flatten().flat_map(std::env::split_paths));
    }
    folders.extend([
        info_value(info, c"wdir").unwrap_or_default().into(),
        PathBuf::new(),
    ]);
    let found = folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| runs(path))?;
    std::path::absolute(found).ok()
}
