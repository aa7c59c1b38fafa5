//! The command that starts the user's program, the folder that it runs in and the variables that it sees.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use wire::plan::{RunPlan, Slice};

use super::folder::Folder;
use super::stderr::Stderr;

/// A program that inherits MPI's or Slurm's variables and uses MPI itself would fail or hang.
const HIDDEN: &[&str] = &[
    "OMPI_",
    "OPAL_",
    "ORTE_",
    "PMIX_",
    "PRTE_",
    "PMI_",
    "HYDRA_",
    "HYDI_",
    "MPIR_",
    "MPI_LOCAL",
    "SLURM_",
    "SLURMD_",
    "GATHERBOARD_",
    "DATABASE_URL",
    "PGPASS",
    "EVENT_NOEPOLL",
];
/// These only describe the allocation, and no MPI takes them for a launch by Slurm.
const SHOWN: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_ID",
    "SLURM_TMPDIR",
];

/// What every start of the program on one rank shares.
pub struct Setting {
    pub plan: RunPlan,
    pub stderr: Stderr,
    /// The program and its arguments.
    pub words: Vec<String>,
    folder: Mutex<Folder>,
    cwd: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl Setting {
    /// The uploads are in `scratch`.
    pub fn new(
        plan: &RunPlan,
        rank: u32,
        scratch: &Path,
        tmpdir: Option<&Path>,
    ) -> io::Result<Self> {
        let (program, folder) = (&plan.spec.program, Folder::prepare(&plan.spec, scratch)?);
        let mut variables = Vec::from_iter(std::env::vars_os().filter(|(name, _)| {
            SHOWN.iter().any(|shown| name == shown)
                || !HIDDEN
                    .iter()
                    .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        }));
        variables.extend(tmpdir.map(|folder| ("TMPDIR".into(), folder.into())));
        variables.push(("PWD".into(), folder.path().into()));
        variables.extend(
            program
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        variables.push(("GATHERBOARD_RANK".into(), rank.to_string().into()));
        variables.push(("GATHERBOARD_SIZE".into(), program.ranks.to_string().into()));
        if !plan.files.is_empty() {
            variables.push(("GATHERBOARD_FILES".into(), scratch.into()));
        }
        Ok(Self {
            plan: plan.clone(),
            stderr: Stderr::default(),
            words: program.command_with(&plan.files, scratch),
            cwd: folder.path().into(),
            folder: Mutex::new(folder),
            variables,
        })
    }

    pub fn folder(&self) -> MutexGuard<'_, Folder> {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts `words`, which are at least one. A streamed program has no one `slice` to be told of.
    pub fn command(&self, words: &[impl AsRef<OsStr>], slice: Option<&Slice>) -> Command {
        let name = words[0].as_ref();
        // Whether a relative path is taken from the old folder or the new is left open by Rust.
        let mut command = match name.as_encoded_bytes().contains(&b'/') {
            true => Command::new(
                self.cwd
                    .join(Path::new(name).strip_prefix(".").unwrap_or(Path::new(name))),
            ),
            false => Command::new(name),
        };
        command.args(&words[1..]).current_dir(&self.cwd).env_clear();
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        if let Some(slice) = slice {
            self.describe(slice, &mut command);
        }
        command
    }

    fn describe(&self, slice: &Slice, command: &mut Command) {
        let list = |values: &[u64]| {
            values
                .iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        let span = slice.span.unwrap_or_default();
        let place = match &slice.tile {
            Some(tile) => {
                [&tile.start, &tile.size, &tile.before, &tile.after].map(|axes| list(axes))
            }
            None => [span.start, span.count, span.before, span.after].map(|rows| rows.to_string()),
        };
        let names = [
            "GATHERBOARD_OFFSET",
            "GATHERBOARD_COUNT",
            "GATHERBOARD_HALO_BEFORE",
            "GATHERBOARD_HALO_AFTER",
        ];
        command.envs(names.into_iter().zip(place));
        if let Some(array) = &self.plan.array {
            let shape = match &slice.tile {
                Some(tile) => list(&tile.size_with_halo()),
                None => {
                    list(&[&[span.before + span.count + span.after], &array.shape[1..]].concat())
                }
            };
            command.env("GATHERBOARD_SHAPE", shape);
        }
    }
}
