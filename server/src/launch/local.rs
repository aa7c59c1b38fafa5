//! `mpiexec` on this host, and the settings that MPI needs on any.

use std::ffi::OsString;
use std::path::Path;

use crate::config::is_root;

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

const ONE_HOST: [(&str, &str); 6] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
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

/// What to add to the environment of `mpiexec` on this host. MPI keeps its own files in `scratch`.
pub fn mpi_env(scratch: &Path) -> Env {
    let folders = ["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"]
        .map(|name| (name.into(), scratch.into()));
    [common_env(), unless_set(ONE_HOST), folders.into()].concat()
}
