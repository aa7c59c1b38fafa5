//! Unpacks the probe and builds the command that runs a program under it.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use trace::format::elf::ElfFile;
use trace::format::environment as env;
use wire::spec::JobSpec;

use crate::barriers;

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
const PROBE_NAME: &str = "libgatherboard_probe.so";

/// One program to trace.
pub struct Launch {
    /// The launcher and its arguments, such as `mpiexec -n 4`.
    pub prefix: Vec<String>,
    pub spec: JobSpec,
    /// The caller's variables. They lie over the service's, and under the job's own.
    pub inherited: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// For the probe and its records. Every host must see it.
    pub folder: PathBuf,
}

fn runs(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The MPI library proper among those that a file needs, as against its language bindings.
fn mpi_library(file: &Path) -> Option<&'static str> {
    let is_mpi = |name: &&str| {
        ["libmpi.so", "libmpich.so", "libmpi_abi.so"]
            .iter()
            .any(|stem| name.starts_with(stem))
    };
    ElfFile::open(file)?
        .needed_libraries()
        .into_iter()
        .find(is_mpi)
}

impl Launch {
    fn variable(&self, name: &str) -> Option<String> {
        self.spec
            .env
            .get(name)
            .or_else(|| self.inherited.get(name))
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }

    /// Looks where a launcher would: along PATH, then in the working folder.
    fn program(&self) -> Result<PathBuf> {
        let name = self
            .spec
            .command
            .first()
            .context("Name a program to trace.")?;
        let search = self
            .variable("PATH")
            .filter(|_| !name.contains('/'))
            .unwrap_or_default();
        let folders = std::env::split_paths(&search).chain([PathBuf::new()]);
        let mut candidates = folders.map(|folder| {
            self.cwd
                .join(folder)
                .join(name)
                .components()
                .collect::<PathBuf>()
        });
        match candidates.find(|path| runs(path)) {
            Some(path) => Ok(path),
            None if self.cwd.join(name).is_file() => {
                bail!(
                    "`{name}` is not executable. Run `chmod +x` on it, or name its interpreter first."
                )
            }
            None if barriers::is_closed(&self.cwd.join(name)) => {
                bail!("The folder of `{name}` {}.", barriers::CLOSED)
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
        if let Some(why) = barriers::of_folder(&self.cwd) {
            bail!("The folder {} {why}.", self.cwd.display());
        }
        let program = self.program()?;
        // An MPI that is reached through another library, or through Python, is refused by the probe at MPI_Init.
        if let (Some(found), Some(expected)) = (
            mpi_library(&program),
            mpi_library("/proc/self/exe".as_ref()),
        ) {
            ensure!(found == expected, trace::analysis::refusal(found, expected));
        }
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
        let search = std::env::var_os("PATH")
            .filter(|_| !launcher.contains('/'))
            .unwrap_or_default();
        let found = std::env::split_paths(&search)
            .map(|folder| folder.join(launcher))
            .find(|path| path.is_absolute() && runs(path));
        let mut command = Command::new(found.unwrap_or_else(|| launcher.into()));
        // Open MPI takes an absolute name for an installation prefix, and puts that ahead on the ranks' PATH.
        command.arg0(launcher);
        command
            .args(options)
            .args(env::command_with(&settings, &program.to_string_lossy()))
            .args(&self.spec.command[1..]);
        command
            .current_dir(&self.cwd)
            .envs(&self.inherited)
            .envs(&self.spec.env);

        // Values stay off the command line, where other users could read them. Open MPI forwards them by name, and
        // refuses to do so beside `-x`; other launchers forward everything.
        let forwarded = self
            .spec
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
        Ok(command)
    }
}
