//! `gatherboard trace`, through the service or, where there is none, on its own.

mod caller;
mod input;

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use trace::Outcome;
use trace_format::capture::Selector;
use wire::spec::{JobSpec, Kind};
use wire::valid::ValidSpec;

use super::client::Client;
use super::follow::{self, ProgramOutput};
use super::program::Program;
use super::report::{self, Output, Reported, Suppress};
use super::{Usage, printable};
use crate::data_dir::access_file;
use crate::launch::local;
use crate::model::State;

/// The name under which a job gets the caller's stdin.
const STDIN_UPLOAD: &str = "gatherboard-stdin";

#[derive(Debug, clap::Args)]
pub struct Trace {
    #[command(flatten)]
    program: Program,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    suppress: Suppress,
    /// The launcher of the program's MPI, where it cannot be found
    #[arg(long, value_name = "PATH")]
    mpiexec: Option<PathBuf>,
    /// Keep what this gather collects as the job's result: FILE:LINE, or a function such as MPI_Gatherv
    #[arg(long, value_name = "SITE")]
    capture: Option<Selector>,
    /// Let the program go on after a call that would overrun a buffer or crash
    #[arg(long)]
    keep_going: bool,
    /// How long ranks must have waited for one another before it is a stall [default: 3]
    #[arg(long, value_name = "SECONDS")]
    stall: Option<f64>,
    /// Run here and keep nothing, even if there is a service
    #[arg(long, conflicts_with_all = ["files", "launcher"])]
    local: bool,
}

impl Trace {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        match self.service(data_dir)? {
            Some(client) => self.submit(&client),
            None => self.run_here(),
        }
    }

    /// A service that the user named, or that the job needs, must be there. Any other is optional.
    fn service(&self, data_dir: &Path) -> Result<Option<Client>> {
        let is_named = std::env::var_os("GATHERBOARD_URL").is_some_and(|url| !url.is_empty());
        if self.local {
            Ok(None)
        } else if is_named || !self.program.files.is_empty() || self.program.launcher.is_some() {
            Client::find(data_dir).map(Some)
        } else if !access_file(data_dir).exists() {
            Ok(None)
        } else {
            let answers = |client: Client| {
                client
                    .get::<serde_json::Value>("/jobs?limit=1")
                    .map(|_| client)
            };
            let found = Client::find(data_dir).and_then(answers);
            Ok(found
                .map_err(|error| {
                    eprintln!(
                        "gatherboard: tracing without the service: {}",
                        printable(&error.to_string())
                    )
                })
                .ok())
        }
    }

    fn with_options(&self, spec: JobSpec) -> Result<JobSpec> {
        let find = |name: &PathBuf| {
            let path = which::which(name)
                .ok()
                .and_then(|path| std::path::absolute(path).ok());
            let path = path.and_then(|path| path.into_os_string().into_string().ok());
            path.ok_or_else(|| Usage(format!("--mpiexec: `{}` is not a program", name.display())))
        };
        Ok(JobSpec {
            keep_going: self.keep_going,
            stall_s: self.stall,
            capture: self.capture.as_ref().map(Selector::to_string),
            suppress: self.suppress.read()?,
            mpiexec: self.mpiexec.as_ref().map(find).transpose()?,
            ..spec
        })
    }

    fn submit(&self, client: &Client) -> Result<ExitCode> {
        let mut spec = self.with_options(self.program.spec(Kind::Trace, client)?)?;
        if spec.launcher.as_deref().is_none_or(|name| name == "local") {
            caller::add_environment(&mut spec)?;
        }
        if input::is_given() {
            spec.files
                .push(client.upload_as("-".as_ref(), STDIN_UPLOAD)?);
            spec.stdin = Some(STDIN_UPLOAD.into());
        }
        let output = match self.output.takes_stdout() {
            true => ProgramOutput::Stderr,
            false => ProgramOutput::Stdout,
        };
        let advice =
            "A job takes what has begun to arrive within a second. Give a file, or --local.";
        let job = super::stdin::unread([], advice, || {
            follow::follow(client, client.submit(&spec)?, output)
        })?;
        let outcome = Outcome {
            report: client.get(&format!("/jobs/{}/report", job.id))?,
            profile: client.get(&format!("/jobs/{}/sites", job.id))?,
            succeeded: job.state == State::Succeeded,
            summary: job.summary.clone(),
            capture: None,
        };
        let conclusion = match outcome.report.passed_with_gaps() {
            true => format!("{}\n{}", client.page_of(&job), printable(&job.summary)),
            false => follow::conclusion(client, &job),
        };
        self.show(&outcome, conclusion)
    }

    fn run_here(&self) -> Result<ExitCode> {
        let here = std::env::current_dir()?.into_os_string().into_string();
        let spec = self.with_options(JobSpec {
            kind: Kind::Trace,
            ranks: Some(self.program.ranks),
            command: self.program.command.clone(),
            env: self.program.env.iter().cloned().collect(),
            cwd: Some(
                here.ok()
                    .context("the current folder's name is not UTF-8")?,
            ),
            timeout_s: self.program.timeout,
            ..JobSpec::default()
        })?;
        let spec = spec.validate().map_err(|error| Usage(error.to_string()))?;
        let outcome = self.collect(&spec)?;
        self.show(&outcome, report::conclusion(&outcome))
    }

    /// Runs the collector under a supervisor, as the service would.
    fn collect(&self, spec: &ValidSpec) -> Result<Outcome> {
        let (scratch, exchange) = (
            local::scratch_folder("gatherboard-", &std::env::temp_dir())?,
            local::scratch_folder("gatherboard-", &std::env::temp_dir())?,
        );
        let (spec_file, outcome_file) = (
            exchange.path().join("spec.json"),
            exchange.path().join("outcome.json"),
        );
        std::fs::write(&spec_file, serde_json::to_vec(spec)?)?;
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        let input = input::inheritable()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["supervise", "--grace-ms", "3000", "--remove"])
            .arg(scratch.path())
            .arg("--");
        command
            .arg(std::env::current_exe()?)
            .args([
                "collect",
                "--stdin",
                &input.as_raw_fd().to_string(),
                "--local",
            ])
            .args([&spec_file, &outcome_file])
            .arg("--");
        command
            .args(local::mpiexec(self.program.ranks))
            .envs(local::mpi_env(scratch.path()))
            .current_dir(scratch.path());
        if self.output.takes_stdout() {
            command.stdout(io::stderr());
        }
        // Ctrl-C reaches this process alone. It closes the supervisor's stdin to stop it, and still prints what was found.
        let mut supervisor = command.stdin(Stdio::piped()).process_group(0).spawn()?;
        let stdin = supervisor.stdin.take();
        std::thread::spawn(move || {
            signals.forever().next();
            drop(stdin);
        });
        let status = supervisor.wait()?;
        let outcome = std::fs::read(&outcome_file)
            .with_context(|| format!("the collector ended ({status}) with no report"))?;
        Ok(serde_json::from_slice(&outcome)?)
    }

    fn show(&self, outcome: &Outcome, conclusion: String) -> Result<ExitCode> {
        self.output.show(&Reported {
            outcome,
            command: &self.program.command,
            is_running: false,
            conclusion,
        })
    }
}
