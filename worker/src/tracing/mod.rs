//! The collector of a `trace` job.

pub fn main(_arguments: Vec<std::ffi::OsString>) -> std::process::ExitCode {
    eprintln!("This build cannot trace.");
    std::process::ExitCode::FAILURE
}
