//! `mpiexec` on this host.

use std::ffi::OsString;
use std::path::Path;

use crate::config::is_root;

pub type Env = Vec<(OsString, OsString)>;

/// The user's own settings win over these.
const DEFAULTS: [(&str, &str); 10] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // Without these two, spawned workers share one core.
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_rmaps_base_inherit", "1"),
    // A master and its workers talk TCP, even on one host.
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    // Probing for other transports doubles the start-up time.
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader,tcp"),
    // With epoll, Open MPI 4's spawn hangs now and then.
    ("EVENT_NOEPOLL", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];

pub fn mpiexec(ranks: u32) -> Vec<OsString> {
    vec!["mpiexec".into(), "-n".into(), ranks.to_string().into()]
}

/// What to add to the environment of `mpiexec`. MPI keeps its own files in `scratch`.
pub fn mpi_env(scratch: &Path) -> Env {
    let as_root = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ];
    let defaults = DEFAULTS
        .into_iter()
        .chain(as_root.into_iter().filter(|_| is_root()));
    let unset = defaults.filter(|(name, _)| std::env::var_os(name).is_none());
    let folders = ["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"]
        .map(|name| (name.into(), scratch.into()));
    unset
        .map(|(name, value)| (name.into(), value.into()))
        .chain(folders)
        .collect()
}
