//! The variables through which the collector instructs the probe.

pub const FOLDER: &str = "GATHERBOARD_TRACE_FOLDER";
/// The process's [`WorldKey`](crate::WorldKey).
pub const WORLD: &str = "GATHERBOARD_TRACE_WORLD";
pub const KEEP_GOING: &str = "GATHERBOARD_TRACE_KEEP_GOING";
/// The collector's host. Processes elsewhere must flush their files for it to see them.
pub const HOST: &str = "GATHERBOARD_TRACE_HOST";

/// The command that runs `program` with `settings` (each `NAME=value`) added to its environment.
pub fn command_with(settings: &[String], program: &str) -> Vec<String> {
    let mut command = vec!["/usr/bin/env".to_owned()];
    command.extend_from_slice(settings);
    if program.contains('=') {
        // `env` would take such a path for one more setting.
        command.extend(["/bin/sh", "-c", r#"exec "$0" "$@""#].map(String::from));
    }
    command.push(program.to_owned());
    command
}

pub fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.unwrap_or_default().trim().to_owned()
}
