//! The operator's file of launchers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use axum::http::Uri;
use clap::ValueEnum;
use serde::Deserialize;

pub const LOCAL: &str = "local";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StartWorkers {
    /// The master starts them with MPI_Comm_spawn
    Spawn,
    /// One launch starts both, for an MPI or a site without spawn
    Together,
}

impl StartWorkers {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spawn => "spawn",
            Self::Together => "together",
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// For a job that names none.
    pub default: Option<String>,
    #[serde(default)]
    pub launchers: BTreeMap<String, Launcher>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Local,
    Hostfile,
    Slurm,
}

/// docs/clusters.md explains each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launcher {
    pub kind: Kind,
    pub command: Option<Vec<String>>,
    pub worker: Option<PathBuf>,
    pub start_workers: Option<StartWorkers>,
    pub service_url: Option<String>,
    pub shared_dir: Option<PathBuf>,
    pub lost_after_s: Option<u32>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub hostfile: Option<PathBuf>,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub time: Option<String>,
    pub sbatch_options: Option<Vec<String>>,
    pub setup: Option<String>,
}

impl File {
    /// The launcher `local` is always there, unless the file defines its own.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let mut file = match path {
            Some(path) => Self::read(path)
                .with_context(|| format!("the launchers in {} cannot be used", path.display()))?,
            None => Self::default(),
        };
        file.launchers.entry(LOCAL.into()).or_default();
        Ok(file)
    }

    fn read(path: &Path) -> Result<Self> {
        let mut file: Self = toml::from_str(&std::fs::read_to_string(path)?)?;
        let path = std::path::absolute(path)?;
        for (name, launcher) in &mut file.launchers {
            let paths = [
                &mut launcher.hostfile,
                &mut launcher.worker,
                &mut launcher.shared_dir,
            ];
            for relative in paths.into_iter().flatten() {
                *relative = path.with_file_name("").join(&relative);
            }
            launcher
                .check()
                .with_context(|| format!("launcher `{name}`"))?;
        }
        if let Some(name) = file.default.as_ref().filter(|name| *name != LOCAL) {
            ensure!(
                file.launchers.contains_key(name),
                "the default is `{name}`, but there is no [launchers.{name}]"
            );
        }
        Ok(file)
    }
}

impl Launcher {
    pub fn is_srun(&self) -> bool {
        let program = self.command.iter().flatten().next();
        program.is_some_and(|program| Path::new(program).ends_with("srun"))
    }

    fn check(&self) -> Result<()> {
        let of_slurm = [
            ("partition", self.partition.is_some()),
            ("account", self.account.is_some()),
            ("time", self.time.is_some()),
            ("sbatch_options", self.sbatch_options.is_some()),
            ("setup", self.setup.is_some()),
        ];
        for (key, given) in of_slurm {
            ensure!(
                !given || self.kind == Kind::Slurm,
                "`{key}` needs kind = \"slurm\""
            );
        }
        match (&self.hostfile, self.kind) {
            (None, Kind::Hostfile) => bail!("give `hostfile`, the path of the MPI's host file"),
            (Some(path), Kind::Hostfile) => {
                ensure!(
                    path.is_file(),
                    "the hostfile {} is not a file",
                    path.display()
                );
            }
            (Some(_), _) => bail!("`hostfile` needs kind = \"hostfile\""),
            (None, _) => {}
        }
        if let Some(dir) = &self.shared_dir {
            ensure!(
                dir.is_dir(),
                "the shared_dir {} is not a folder",
                dir.display()
            );
        }
        ensure!(
            self.command.as_ref().is_none_or(|words| !words.is_empty()),
            "`command` is empty; give one such as [\"mpiexec\"]"
        );
        ensure!(
            !self.is_srun() || self.kind == Kind::Slurm,
            "srun needs kind = \"slurm\""
        );
        ensure!(
            !self.is_srun() || self.start_workers != Some(StartWorkers::Spawn),
            "ranks that srun starts cannot spawn; set start_workers = \"together\""
        );
        ensure!(
            !matches!(self.lost_after_s, Some(1 | 2)),
            "`lost_after_s` must be 3 or more, or 0 for no watch"
        );
        if let Some(url) = &self.service_url {
            let is_plain = |uri: Uri| {
                matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()
            };
            ensure!(
                url.parse().is_ok_and(is_plain),
                "`service_url` must be an address such as https://head.example.org/gatherboard"
            );
        }
        for (name, value) in &self.env {
            ensure!(
                !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'),
                "`{name}` in `env` cannot be set as a variable"
            );
        }
        Ok(())
    }
}
