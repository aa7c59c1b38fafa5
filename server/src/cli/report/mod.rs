//! `gatherboard report`, and how it and `trace` give a report.

mod junit;
mod output;
mod sarif;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rules::Suppression;
use trace::Outcome;
use trace::analysis::{Judgement, Recording};

use self::output::Format;
pub use self::output::{Output, Reported};
use super::findings::Renderer;
use super::{Usage, printable};
use crate::{pages, suppressions};

#[derive(Debug, clap::Args)]
pub struct Suppress {
    /// A TOML file of findings that neither count nor stop the program
    #[arg(long, value_name = "FILE")]
    suppress: Vec<PathBuf>,
}

impl Suppress {
    pub fn read(&self) -> Result<Vec<Suppression>, Usage> {
        let read = |path: &PathBuf| {
            let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
            text.and_then(|text| suppressions::parse(&text))
                .map_err(|why| Usage(format!("cannot read {}: {why}", path.display())))
        };
        let files: Vec<_> = self.suppress.iter().map(read).collect::<Result<_, _>>()?;
        Ok(files.concat())
    }
}

/// The last line for a report that is no job's.
pub fn conclusion(outcome: &Outcome) -> String {
    match outcome.report.passed_with_gaps() {
        true => printable(&outcome.summary),
        false => format!(
            "{}: {}",
            outcome.report.verdict,
            printable(&outcome.summary)
        ),
    }
}

#[derive(Debug, clap::Args)]
pub struct ReportCommand {
    /// The folder that `gatherboard record` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    suppress: Suppress,
    /// How long ranks must have waited for one another before it is a stall
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    stall: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0);
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .ok_or("give a number of seconds above 0")
}

pub fn open(folder: &Path) -> Result<Recording, Usage> {
    Recording::open(folder).map_err(|why| Usage(format!("{}: {why}", folder.display())))
}

/// Records that no probe would write, in files whose checksums hold, end in an error and not in a crash.
pub fn judge(recording: &Recording, stall: Duration, all: Vec<Suppression>) -> Result<Judgement> {
    std::panic::set_hook(Box::new(|_| {}));
    let judged = std::panic::catch_unwind(|| recording.judge(stall, all, true));
    drop(std::panic::take_hook());
    judged.map_err(|cause| {
        let cause = (cause.downcast_ref::<String>().map(String::as_str))
            .or(cause.downcast_ref::<&str>().copied());
        anyhow!(
            "the recording cannot be judged: it is damaged, or Gatherboard is at fault ({}).",
            cause.unwrap_or_default()
        )
    })
}

impl ReportCommand {
    pub fn run(mut self) -> Result<ExitCode> {
        let recording = open(&self.folder)?;
        let judged = judge(&recording, self.stall, self.suppress.read()?)?;
        if !judged.changed.is_empty() {
            eprintln!(
                "gatherboard: changed since the run: {}. The report has the lines as they were then.",
                printable(&judged.changed.join(", "))
            );
        }
        if !self.output.takes_stdout() {
            self.output.format = Some(Format::Text);
        }
        self.output.show(&Reported {
            outcome: &judged.outcome,
            command: &recording.start.command,
            is_running: judged.is_running,
            conclusion: conclusion(&judged.outcome),
        })
    }
}

impl Output {
    /// Writes the report, and gives the exit code. The text goes to stderr unless it is the format asked for.
    pub fn show(&self, reported: &Reported) -> Result<ExitCode> {
        let Outcome {
            report, profile, ..
        } = reported.outcome;
        let text =
            |style: Renderer| format!("{}{}", style.trace(report, profile), reported.conclusion);
        let format = self.format.or(self.json.then_some(Format::Json));
        let document = match format {
            None => None,
            Some(Format::Text) => Some(text(Renderer::new(&io::stdout()))),
            Some(Format::Json) => Some(serde_json::to_string_pretty(report)?),
            Some(Format::Sarif) => Some(serde_json::to_string_pretty(&sarif::log(reported))?),
            Some(Format::Junit) => Some(junit::document(reported, self)?),
            Some(Format::Html) => Some(pages::saved_trace(
                reported.outcome,
                reported.command,
                reported.is_running,
            )?),
        };
        // A reader that has gone must not turn errors into exit code 0.
        if let Some(Err(error)) = document.map(|document| writeln!(io::stdout(), "{document}"))
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        if format != Some(Format::Text) {
            let _ = writeln!(io::stderr(), "{}", text(Renderer::new(&io::stderr())));
        }
        let fails = !reported.outcome.succeeded
            || report
                .findings
                .iter()
                .any(|one| self.fails_at(one.severity))
            || self.fails_as_incomplete(report);
        Ok(ExitCode::from(u8::from(fails)))
    }
}
