//! `mpiexec` on this host, and the settings that MPI needs on any.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::anyhow;
use process_tree::scratch;
use tempfile::TempDir;

use crate::data_dir::is_root;

pub type Env = Vec<(OsString, OsString)>;

/// On any host. A cluster keeps its own fabric.
const ANYWHERE: [(&str, &str); 6] = [
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // Without these, spawned workers share one core, and so do jobs that run side by side.
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("OMPI_MCA_rmaps_base_inherit", "1"),
    // With epoll, Open MPI 4's spawn hangs now and then.
    ("EVENT_NOEPOLL", "1"),
    // Open MPI 5 would then be left with no way to wait.
    ("OMPI_MCA_opal_event_include", "poll"),
];

/// Lets a host take more ranks than it has slots.
pub const OVERSUBSCRIBE: [(&str, &str); 2] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];

const ONE_HOST: [(&str, &str); 4] = [
    // A master and its workers talk TCP, even on one host.
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    // Probing for other transports doubles the start-up time.
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader,tcp"),
];

pub fn mpiexec(ranks: u32) -> Vec<OsString> {
    vec!["mpiexec".into(), "-n".into(), ranks.to_string().into()]
}

/// Those of `defaults` that the user has not set.
pub fn unless_set<'a>(defaults: impl IntoIterator<Item = (&'a str, &'a str)>) -> Env {
    let unset = defaults
        .into_iter()
        .filter(|(name, _)| std::env::var_os(name).is_none());
    unset
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// What to add to the environment of any launcher.
pub fn common_env() -> Env {
    let as_root = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ];
    unless_set(
        ANYWHERE
            .into_iter()
            .chain(as_root.into_iter().filter(|_| is_root())),
    )
}

/// A folder for one job's temporary files.
pub fn scratch_folder(prefix: &str, parent: &Path) -> anyhow::Result<TempDir> {
    anyhow::ensure!(!scratch::is_full(parent), scratch::full_message(parent));
    TempDir::with_prefix_in(prefix, parent).map_err(|error| {
        match scratch::is_out_of_space(&error) {
            true => anyhow!(scratch::full_message(parent)),
            false => anyhow!("cannot make a folder in {}: {error}", parent.display()),
        }
    })
}

/// What to add to the environment of `mpiexec` on this host. MPI keeps its own files in `scratch`.
pub fn mpi_env(scratch: &Path) -> Env {
    let folders = ["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"]
        .map(|name| (name.into(), scratch.into()));
    [
        common_env(),
        unless_set(OVERSUBSCRIBE),
        unless_set(ONE_HOST),
        folders.into(),
    ]
    .concat()
}

/// Open MPI refuses a list of interfaces to include beside one to exclude, even an empty one. So
/// where the user or the site excludes some, loopback is chosen by excluding all the others.
pub fn reconcile_interfaces(launcher: &mut Command) {
    let files = parameter_files(launcher);
    for layer in ["oob", "btl"] {
        let parameter = format!("{layer}_tcp_if_exclude");
        let (include, exclude) = (
            format!("OMPI_MCA_{layer}_tcp_if_include"),
            format!("OMPI_MCA_{parameter}"),
        );
        let sets_it = |line: &str| {
            let mut words = line.split(|c: char| c == '=' || c.is_whitespace());
            words.find(|word| !["", "-mca", "--mca"].contains(word)) == Some(&parameter)
        };
        let excludes = variable(launcher, &exclude).is_some()
            || launcher.get_args().any(|word| *word == *parameter)
            || files.iter().flat_map(|file| file.lines()).any(sets_it);
        if excludes && variable(launcher, &include).is_some_and(|list| list == "lo") {
            launcher
                .env_remove(include)
                .env(exclude, other_interfaces());
        }
    }
}

/// A variable as the command will see it.
fn variable(command: &Command, name: &str) -> Option<OsString> {
    match command.get_envs().find(|set| set.0 == name) {
        Some((_, value)) => value.map(Into::into),
        None => std::env::var_os(name),
    }
}

/// The text of the files from which the launcher's Open MPI takes parameters.
fn parameter_files(launcher: &Command) -> Vec<String> {
    let of = |name| variable(launcher, name);
    let program = which::which(launcher.get_program()).and_then(which::CanonicalPath::new);
    let installed = program
        .ok()
        .and_then(|path| Some(path.ancestors().nth(2)?.to_owned()));
    let prefixes = installed
        .into_iter()
        .chain(of("OPAL_PREFIX").map(PathBuf::from));
    let system = prefixes
        .map(|prefix| prefix.join("etc"))
        .chain(["/etc/openmpi".into()])
        .map(|folder| folder.join("openmpi-mca-params.conf"));
    let own = of("HOME").map(|home| Path::new(&home).join(".openmpi/mca-params.conf"));
    let listed = of("OMPI_MCA_mca_base_param_files").unwrap_or_default();
    let listed = listed.to_string_lossy();
    let paths = system
        .chain(own)
        .chain(listed.split([':', ',']).map(PathBuf::from));
    paths
        .flat_map(fs::read)
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
        .collect()
}

/// The names of this host's network interfaces but loopback, with commas between.
fn other_interfaces() -> String {
    let table = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let names = table
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0.trim()));
    Vec::from_iter(names.filter(|name| *name != "lo")).join(",")
}
