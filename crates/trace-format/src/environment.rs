//! The variables through which the probe and its watcher are instructed.

/// Where the probe writes.
pub const FOLDER: &str = "GATHERBOARD_TRACE_FOLDER";
/// The process's [`WorldKey`](crate::WorldKey).
pub const WORLD: &str = "GATHERBOARD_TRACE_WORLD";
pub const KEEP_GOING: &str = "GATHERBOARD_TRACE_KEEP_GOING";
/// The collector's host. Processes elsewhere must flush their files for it to see them.
pub const HOST: &str = "GATHERBOARD_TRACE_HOST";
/// Set if the recording is kept: the bytes that the packed logs of one MPI_COMM_WORLD may take.
pub const MAX_BYTES: &str = "GATHERBOARD_TRACE_MAX_BYTES";
/// The path of `gatherboard`, if each process gets a watcher.
pub const WATCHER: &str = "GATHERBOARD_TRACE_WATCHER";
/// The folder in which a watcher makes its own.
pub const RECORDING: &str = "GATHERBOARD_TRACE_RECORDING";
/// The suppressions that a watcher applies, as JSON.
pub const SUPPRESS: &str = "GATHERBOARD_TRACE_SUPPRESS";
/// The [`Selector`](crate::capture::Selector) of the gather to capture.
pub const CAPTURE: &str = "GATHERBOARD_TRACE_CAPTURE";
/// The bytes that one process may keep of it.
pub const CAPTURE_BYTES: &str = "GATHERBOARD_TRACE_CAPTURE_BYTES";

/// What a process passes on to those that it spawns.
pub const INHERITED: [&str; 11] = [
    "LD_PRELOAD",
    "LD_LIBRARY_PATH",
    FOLDER,
    HOST,
    KEEP_GOING,
    MAX_BYTES,
    WATCHER,
    RECORDING,
    SUPPRESS,
    CAPTURE,
    CAPTURE_BYTES,
];

/// The command that runs `program` with `settings` (each `NAME=value`) added to its environment, under the watcher
/// that they name, if any.
pub fn command_with(settings: &[String], program: &str) -> Vec<String> {
    let mut values = settings.iter().filter_map(|pair| pair.split_once('='));
    let (before, after): (&[&str], &[&str]) = match values.find(|(name, _)| *name == WATCHER) {
        Some((_, watcher)) => (&[watcher, "watch-rank"], &["--"]),
        // `env` would take such a path for one more setting.
        None if program.contains('=') => {
            (&["/usr/bin/env"], &["/bin/sh", "-c", r#"exec "$0" "$@""#])
        }
        None => (&["/usr/bin/env"], &[]),
    };
    let settings = Vec::from_iter(settings.iter().map(String::as_str));
    let words = [before, &settings, after, &[program]].concat();
    words.into_iter().map(String::from).collect()
}

pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.unwrap_or_default().trim().to_owned()
}
