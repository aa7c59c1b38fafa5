//! `gatherboard trace`, through the service or, where there is none, on its own.

mod caller;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use rules::{Report, Verdict};
use signal_hook::consts::{SIGINT, SIGTERM};
use trace::{Outcome, Profile};
use wire::spec::{JobSpec, Kind};
use wire::valid::ValidSpec;

use super::client::Client;
use super::findings::Renderer;
use super::follow::{self, ProgramOutput};
use super::program::Program;
use super::{Usage, printable};
use crate::data_dir::access_file;
use crate::launch::local;

#[derive(Debug, clap::Args)]
pub struct Trace {
    #[command(flatten)]
    program: Program,
    /// Write the report to stdout as JSON, and the program's output to stderr
    #[arg(long)]
    json: bool,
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
        let advice = "To feed it a file, trace `sh -c './program < input'`.";
        super::stdin::unread(&self.program.files, advice, || {
            match self.service(data_dir)? {
                Some(client) => self.submit(&client),
                None => self.run_here(),
            }
        })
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

    fn with_options(&self, spec: JobSpec) -> JobSpec {
        JobSpec {
            keep_going: self.keep_going,
            stall_s: self.stall,
            ..spec
        }
    }

    fn submit(&self, client: &Client) -> Result<ExitCode> {
        let mut spec = self.with_options(self.program.spec(Kind::Trace, client)?);
        if spec.launcher.as_deref().is_none_or(|name| name == "local") {
            caller::add_environment(&mut spec)?;
        }
        let output = if self.json {
            ProgramOutput::Stderr
        } else {
            ProgramOutput::Stdout
        };
        let job = follow::follow(client, client.submit(&spec)?, output)?;
        let report = client.get(&format!("/jobs/{}/report", job.id))?;
        self.show(
            &report,
            &client.get(&format!("/jobs/{}/sites", job.id))?,
            &match report.passed_with_gaps() {
                true => format!("{}\n{}", client.page_of(&job), printable(&job.summary)),
                false => follow::conclusion(client, &job),
            },
        )?;
        Ok(follow::exit_code(&job))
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
        });
        let spec = spec.validate().map_err(|error| Usage(error.to_string()))?;
        let Outcome {
            report,
            profile,
            succeeded,
            summary,
        } = self.collect(&spec)?;
        self.show(
            &report,
            &profile,
            &match report.passed_with_gaps() {
                true => printable(&summary),
                false => format!("{}: {}", report.verdict, printable(&summary)),
            },
        )?;
        Ok(ExitCode::from(u8::from(
            !succeeded || report.verdict == Verdict::Errors,
        )))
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
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["supervise", "--grace-ms", "3000", "--remove"])
            .arg(scratch.path())
            .arg("--");
        command
            .arg(std::env::current_exe()?)
            .args(["collect", "--local"])
            .args([&spec_file, &outcome_file])
            .arg("--");
        command
            .args(local::mpiexec(self.program.ranks))
            .envs(local::mpi_env(scratch.path()))
            .current_dir(scratch.path());
        if self.json {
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

    fn show(&self, report: &Report, profile: &Profile, conclusion: &str) -> Result<()> {
        if self.json {
            // A reader that has gone must not turn errors into exit code 0.
            match writeln!(io::stdout(), "{}", serde_json::to_string_pretty(report)?) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
                _ => {}
            }
        }
        let _ = writeln!(
            io::stderr(),
            "{}{conclusion}",
            Renderer::new(&io::stderr()).trace(report, profile)
        );
        Ok(())
    }
}
