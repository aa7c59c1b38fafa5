//! Unpacks the probe and builds the command that runs a program under it.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use process_tree::access;
use trace_format::environment as env;
use wire::program_files::ProgramFiles;
use wire::valid::TraceSpec;

use super::mpiexec;
use crate::launch::local;

/// AddressSanitizer would refuse to start behind another preloaded library.
pub const ASAN_DEFAULT: (&str, &str) = ("ASAN_OPTIONS", "verify_asan_link_order=0");
pub const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
const PROBE_NAME: &str = "libgatherboard_probe.so";

/// One program to trace.
pub struct Launch {
    /// The launcher and its arguments, such as `mpiexec -n 4`.
    pub prefix: Vec<String>,
    pub spec: TraceSpec,
    /// The caller's variables. They lie over the service's, and under the job's own.
    pub inherited: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// For the probe and its records. Every host must see it.
    pub folder: PathBuf,
    /// The files that were sent along with the job.
    pub uploads: PathBuf,
    /// All ranks are on this host.
    pub is_local: bool,
    pub stdin: Option<OwnedFd>,
}

impl Launch {
    fn variable(&self, name: &str) -> Option<String> {
        self.spec
            .program
            .env
            .get(name)
            .or_else(|| self.inherited.get(name))
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }

    /// Looks where a launcher would: along PATH, then in the working folder.
    fn program(&self, name: &str) -> Result<PathBuf> {
        let search = self.variable("PATH").filter(|_| !name.contains('/'));
        let search = search.unwrap_or_default();
        let mut folders = std::env::split_paths(&search).chain([PathBuf::new()]);
        let in_folder = |folder| PathBuf::from_iter(self.cwd.join(folder).join(name).components());
        match folders.find_map(|folder| which::which(in_folder(folder)).ok()) {
            Some(path) => Ok(path),
            None if self.cwd.join(name).is_file() => {
                bail!(
                    "`{name}` is not executable. Run `chmod +x` on it, or name its interpreter first."
                )
            }
            None if access::is_closed(&self.cwd.join(name)) => {
                bail!("The folder of `{name}` {}.", access::CLOSED)
            }
            None => bail!(
                "`{name}` was not found, in {} or on the PATH.",
                self.cwd.display()
            ),
        }
    }

    /// The program and the files among its arguments, as they are now.
    pub fn program_files(&self) -> ProgramFiles {
        let words = &self.spec.program.command;
        let mut command = Command::new(
            self.program(&words[0])
                .unwrap_or_else(|_| words[0].clone().into()),
        );
        command.args(&words[1..]).current_dir(&self.cwd);
        let mut found = ProgramFiles::find(&words[0], &command);
        // Each job has its uploads in another folder.
        for file in &mut found.files {
            if let Ok(name) = Path::new(&file.name).strip_prefix(&self.uploads) {
                file.name = name.to_string_lossy().into_owned();
            }
        }
        found
    }

    /// The dynamic loader splits LD_PRELOAD at spaces and colons, but its search path only at colons.
    fn preload(&self) -> Result<Vec<String>> {
        std::fs::write(self.folder.join(PROBE_NAME), PROBE)
            .with_context(|| format!("The probe cannot be written to {}", self.folder.display()))?;
        let folder = self
            .folder
            .to_str()
            .filter(|folder| !folder.contains([':', ';']));
        let folder = folder.with_context(|| {
            format!(
                "The probe cannot be loaded from {}. Use a folder with no `:` or `;` in its path.",
                self.folder.display()
            )
        })?;
        let ahead = |name: &str, first: &str| match self.variable(name) {
            Some(rest) => format!("{name}={first}:{rest}"),
            None => format!("{name}={first}"),
        };
        Ok(match folder.contains(char::is_whitespace) {
            true => vec![
                ahead("LD_PRELOAD", PROBE_NAME),
                ahead("LD_LIBRARY_PATH", folder),
            ],
            false => vec![ahead("LD_PRELOAD", &format!("{folder}/{PROBE_NAME}"))],
        })
    }

    /// On this host each rank gets a watcher, which learns how it ends. Other hosts may have no `gatherboard`.
    fn settings(&self) -> Result<Vec<String>> {
        std::fs::create_dir_all(&self.folder)
            .with_context(|| format!("The folder {} cannot be made", self.folder.display()))?;
        let folder = self.folder.display();
        let mut settings = match self.is_local {
            true => vec![
                format!("{}={}", env::WATCHER, std::env::current_exe()?.display()),
                format!("{}={folder}", env::RECORDING),
            ],
            false => [self.preload()?, vec![format!("{}={folder}", env::FOLDER)]].concat(),
        };
        settings.extend([
            format!("{}={}", env::HOST, env::host_name()),
            format!("{}={}", env::KEEP_GOING, u8::from(self.spec.keep_going)),
            format!("{}=0", env::WORLD),
        ]);
        if let Some(site) = &self.spec.capture {
            settings.extend([
                format!("{}={site}", env::CAPTURE),
                format!("{}={}", env::CAPTURE_BYTES, self.spec.max_result_bytes),
            ]);
        }
        Ok(settings)
    }

    /// The launcher's file, and the name to start it by. An operator's own command stays as it is.
    fn launcher(&self, given: &str, program: &Path) -> (PathBuf, PathBuf) {
        let usual = which::which_global(given).unwrap_or_else(|_| given.into());
        let found = || {
            let on_jobs_path = || which::which_in(given, self.variable("PATH"), &self.cwd).ok();
            mpiexec::of_program(program, self.variable("LD_LIBRARY_PATH")).or_else(on_jobs_path)
        };
        let chosen = (self.spec.mpiexec.as_ref().map(PathBuf::from))
            .or_else(|| (self.is_local && given == "mpiexec").then(found)?);
        match chosen.filter(|path| path.canonicalize().ok() != usual.canonicalize().ok()) {
            Some(path) => (path.clone(), path),
            // Open MPI takes an absolute name for an installation prefix, and puts that ahead on the ranks' PATH.
            None => (usual, given.into()),
        }
    }

    /// An error says, to the user, why the program cannot be traced.
    pub fn prepare(&self) -> Result<Command> {
        ensure!(
            cfg!(any(target_arch = "x86_64", target_arch = "aarch64")),
            "Programs can be traced only on x86-64 and AArch64."
        );
        if let Some(why) = access::folder_problem(&self.cwd) {
            bail!("The folder {} {why}.", self.cwd.display());
        }
        let (words, settings) = (&self.spec.program.command, self.settings()?);
        let (given, options) = self
            .prefix
            .split_first()
            .context("No launcher was given.")?;
        let (launcher, name) = self.launcher(given, &self.program(&words[0])?);
        let mut command = Command::new(&launcher);
        command.arg0(name).args(options);
        let programs = mpiexec::programs(words)?;
        for (index, word) in words.iter().enumerate() {
            match programs.contains(&index) {
                true => command.args(env::command_with(
                    &settings,
                    &self.program(word)?.to_string_lossy(),
                )),
                false => command.arg(word),
            };
        }
        if let Some(stdin) = &self.stdin {
            command.stdin(stdin.try_clone()?);
        }
        command
            .current_dir(&self.cwd)
            .envs(&self.inherited)
            .envs(&self.spec.program.env);

        // Values stay off the command line, where other users could read them. Open MPI forwards them by name, and
        // refuses to do so beside `-x`; other launchers forward everything.
        let forwarded = self
            .spec
            .program
            .env
            .keys()
            .filter(|name| *name != "LD_PRELOAD")
            .cloned()
            .collect::<Vec<_>>()
            .join(";");
        let forwarded = Some(forwarded)
            .filter(|names| !names.is_empty() && !options.iter().any(|option| option == "-x"));
        let defaults = [
            ("OMPI_MCA_mca_base_env_list", forwarded),
            // Otherwise Open MPI sleeps for two seconds whenever it ends a job.
            ("OMPI_MCA_odls_base_sigkill_timeout", Some("0".into())),
            ("PYTHONUNBUFFERED", Some("1".into())),
            // Otherwise the InfiniPath library, which an MPI may load unasked, turns a crash into exit code 1.
            ("IPATH_NO_BACKTRACE", Some("1".into())),
            (ASAN_DEFAULT.0, Some(ASAN_DEFAULT.1.into())),
        ];
        let of_mpi = mpiexec::defaults(&launcher)
            .into_iter()
            .filter(|_| self.is_local);
        for (name, value) in defaults.into_iter().chain(of_mpi) {
            command.envs(
                value
                    .filter(|_| self.variable(name).is_none())
                    .map(|value| (name, value)),
            );
        }
        local::reconcile_interfaces(&mut command);
        Ok(command)
    }
}
