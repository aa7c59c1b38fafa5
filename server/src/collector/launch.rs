//! Unpacks the probe and builds the command that runs a program under it.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use process_tree::access;
use trace_format::environment as env;
use wire::valid::TraceSpec;

use crate::launch::local;

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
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
    fn program(&self) -> Result<PathBuf> {
        let name = &self.spec.program.command[0];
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

    /// The dynamic loader splits LD_PRELOAD at spaces and colons, but its search path only at colons.
    fn preload(&self) -> Result<Vec<String>> {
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

    /// An error says, to the user, why the program cannot be traced.
    pub fn prepare(&self) -> Result<Command> {
        ensure!(
            cfg!(any(target_arch = "x86_64", target_arch = "aarch64")),
            "Programs can be traced only on x86-64 and AArch64."
        );
        if let Some(why) = access::folder_problem(&self.cwd) {
            bail!("The folder {} {why}.", self.cwd.display());
        }
        let program = self.program()?;
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(self.folder.join(PROBE_NAME), PROBE))
            .with_context(|| format!("The probe cannot be written to {}", self.folder.display()))?;

        let mut settings = self.preload()?;
        settings.extend([
            format!("{}={}", env::FOLDER, self.folder.display()),
            format!("{}={}", env::HOST, env::host_name()),
            format!("{}={}", env::KEEP_GOING, u8::from(self.spec.keep_going)),
            format!("{}=0", env::WORLD),
        ]);
        let (launcher, options) = self
            .prefix
            .split_first()
            .context("No launcher was given.")?;
        // The job's PATH is for its program. The launcher must be the one that goes with the probe.
        let mut command =
            Command::new(which::which_global(launcher).unwrap_or_else(|_| launcher.into()));
        // Open MPI takes an absolute name for an installation prefix, and puts that ahead on the ranks' PATH.
        command.arg0(launcher);
        command
            .args(options)
            .args(env::command_with(&settings, &program.to_string_lossy()))
            .args(&self.spec.program.command[1..]);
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
            // AddressSanitizer would refuse to start behind another preloaded library.
            ("ASAN_OPTIONS", Some("verify_asan_link_order=0".into())),
        ];
        for (name, value) in defaults {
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
