//! The command line. Exit codes: 0 fine, 1 the job failed or has errors, 2 wrong usage.

mod backup;
mod check;
mod client;
mod diff;
mod doctor;
mod findings;
mod follow;
mod import;
mod jobs;
mod messages;
mod program;
mod record;
mod replay;
mod report;
mod run;
mod stdin;
mod trace;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::messages::{Usage, printable};
use crate::collector::Collect;
use crate::config::{Config, DatabaseOption};
use crate::launch::LaunchOptions;
use crate::supervise::Supervise;

/// Runs MPI jobs, and shows what each rank contributed and whether the buffers were right.
#[derive(Parser)]
#[command(name = "gatherboard", version)]
struct Cli {
    /// The service's data folder [default: gatherboard in the XDG data folder; for root, /var/lib/gatherboard]
    #[arg(long, global = true, env = "GATHERBOARD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the dashboard and the API
    Serve(Box<Config>),
    /// Run a program on N ranks, and write what it would give alone
    Run(Box<run::Run>),
    /// Judge counts and displacements. Needs no service and no MPI
    Check(Box<check::Check>),
    /// Execute a layout on real MPI, inside guard zones
    Replay(Box<replay::Replay>),
    /// Run an MPI program, and check the buffers of its collective calls
    Trace(Box<trace::Trace>),
    /// Inside your own launch line: record an MPI program's calls in a folder. Needs no service
    Record(record::Record),
    /// Judge a recording: finished, killed or still running
    Report(report::ReportCommand),
    /// Make a job of a recording, and print its id
    Import(import::Import),
    #[command(flatten)]
    Job(jobs::JobCommand),
    /// Show what differs between two jobs. Exits with 0 if their results are the same
    Diff(diff::Compare),
    /// Try MPI and Postgres, and say what to mend
    Doctor {
        #[command(flatten)]
        launch: LaunchOptions,
        #[command(flatten)]
        database: DatabaseOption,
    },
    /// Write the database, the uploads and the tokens to a new folder
    Backup(backup::Backup),
    /// Fill a new data folder and its database from a backup
    Restore(backup::Backup),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Collect(Collect),
    #[command(hide = true)]
    Supervise(Supervise),
    #[command(hide = true)]
    WatchLauncher(Supervise),
    #[command(hide = true)]
    WatchRank(record::WatchRank),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let data_dir = cli
        .data_dir
        .unwrap_or_else(crate::data_dir::default_data_dir);
    let outcome = match cli.command {
        Command::Serve(config) => {
            crate::serve::serve(*config, &data_dir).map(|()| ExitCode::SUCCESS)
        }
        Command::Run(command) => command.run(&data_dir),
        Command::Check(command) => command.run(&data_dir),
        Command::Replay(command) => command.run(&data_dir),
        Command::Trace(command) => command.run(&data_dir),
        Command::Record(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Import(command) => command.run(&data_dir),
        Command::WatchRank(command) => command.run(),
        Command::Job(command) => command.run(&data_dir),
        Command::Diff(command) => command.run(&data_dir),
        Command::Doctor { launch, database } => doctor::run(&data_dir, &launch, database.url()),
        Command::Backup(backup) => backup.write(&data_dir),
        Command::Restore(backup) => backup.restore(&data_dir),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gatherboard", &mut script);
            io::stdout()
                .write_all(&script)
                .map(|()| ExitCode::SUCCESS)
                .map_err(Into::into)
        }
        Command::Collect(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Supervise(command) => command.run(),
        Command::WatchLauncher(command) => command.watch_launcher(),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has had enough.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("gatherboard: {}", printable(&format!("{error:#}")));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}
