//! Gatherboard's master and worker ranks. The service starts them.

mod assemble;
mod cleanup;
mod files;
mod mpi;
mod ranks;
mod replay;
mod run;
mod service_check;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let role = arguments.next().unwrap_or_default();
    let outcome = match role.to_str() {
        Some(role @ ("master" | "worker" | "together")) => ranks::main(role, arguments.next()),

        Some("--version") => {
            println!("gatherboard-worker {}", env!("CARGO_PKG_VERSION"));
            Ok(())
        }
        _ => {
            eprintln!(
                "gatherboard-worker is started by `gatherboard serve`, not by hand. See `gatherboard --help`."
            );
            return ExitCode::from(2);
        }
    };
    // Leaving without MPI_Finalize makes the launcher end the other ranks.
    outcome.map_or_else(
        |error| {
            eprintln!("gatherboard-worker: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
