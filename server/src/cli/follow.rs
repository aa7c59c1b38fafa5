//! Follows a job in the terminal: a progress bar, its programs' output, and Ctrl-C to cancel.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rules::{Outcome, Report, Verdict};
use signal_hook::consts::{SIGINT, SIGTERM};
use wire::frame::Stream;

use super::client::Client;
use super::printable;
use crate::api::types::{Job, LogEntry, LogPage};
use crate::model::State;
use crate::size;

/// How long the service may be out of reach, as it is while its database restarts.
const OUTAGE: Duration = Duration::from_secs(30);

/// Where the programs' stdout goes. Their stderr goes to ours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProgramOutput {
    Stdout,
    /// For when our stdout is a result or a report.
    Stderr,
}

/// Returns the job once it has ended.
pub fn follow(client: &Client, mut job: Job, output: ProgramOutput) -> Result<Job> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let listening = signals.handle();
    let (canceller, path) = (client.clone(), format!("/jobs/{}", job.id));
    let cancel_path = format!("{path}/cancel");
    let ended = listening.clone();
    std::thread::spawn(move || {
        let mut signals = signals.forever();
        if signals.next().is_some() {
            std::thread::spawn(move || canceller.post::<Job>(&cancel_path, ()));
            // A second one does not wait for the job to end.
            if signals.next().is_some() && !ended.is_closed() {
                std::process::exit(1);
            }
        }
    });

    let bar = ProgressBar::new(1).with_style(
        ProgressStyle::with_template("{spinner} {elapsed_precise} [{bar:24}] {wide_msg}")?
            .progress_chars("=> "),
    );
    let (mut log_cursor, mut answered) = (0, Instant::now());
    while !job.state.has_ended() {
        let mut poll = || -> Result<Job> {
            let job = client.get(&format!("{path}?wait=0.25"))?;
            log_cursor = each_log(client, &format!("{path}/logs?"), log_cursor, |entry| {
                bar.suspend(|| show_log(entry, output))
            })?;
            Ok(job)
        };
        match poll() {
            Ok(now) => (job, answered) = (now, Instant::now()),
            Err(error) if answered.elapsed() > OUTAGE || error.is::<io::Error>() => {
                return Err(error);
            }
            Err(_) => std::thread::sleep(Duration::from_millis(500)),
        }
        bar.set_length(job.slices.max(1).into());
        bar.set_position(job.slices_done.into());
        bar.set_message(match job.slices_done == 0 && job.result_rows == 0 {
            true => printable(&job.summary),
            false => format!(
                "{} of {} slices, {} rows, {}",
                job.slices_done,
                job.slices,
                job.result_rows,
                size::text(job.result_bytes)
            ),
        });
    }
    bar.finish_and_clear();
    listening.close();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, std::sync::Arc::new(true.into()))?;
    }
    Ok(job)
}

fn show_log(entry: &LogEntry, output: ProgramOutput) -> io::Result<()> {
    match (entry.stream, entry.rank) {
        (Stream::Stdout, _) if output == ProgramOutput::Stdout => {
            write_log(&mut io::stdout(), entry, false)
        }
        (_, rank) => write_log(&mut io::stderr(), entry, rank.is_some()),
    }
}

pub fn write_log(out: &mut impl Write, entry: &LogEntry, labelled: bool) -> io::Result<()> {
    match entry.rank.filter(|_| labelled) {
        Some(rank) => entry.text.lines().try_for_each(|line| {
            // A terminal redraws the line from its start at each `\r`, label included.
            let line = line
                .trim_end_matches('\r')
                .replace('\r', &format!("\r[{rank}] "));
            writeln!(out, "[{rank}] {line}")
        })?,
        None => out.write_all(entry.text.as_bytes())?,
    }
    out.flush()
}

/// Reads the log at `query` from `cursor` to its present end, which it returns.
pub fn each_log(
    client: &Client,
    query: &str,
    mut cursor: i64,
    mut show: impl FnMut(&LogEntry) -> io::Result<()>,
) -> Result<i64> {
    loop {
        let page: LogPage = client.get(&format!("{query}&cursor={cursor}"))?;
        for entry in &page.logs {
            show(entry)?;
            cursor = entry.id;
        }
        if page.next.is_none() {
            return Ok(cursor);
        }
    }
}

/// A line for each finding, and for each check that was not made.
pub fn write_report(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for finding in &report.findings {
        writeln!(
            out,
            "{}[{}]: {}",
            finding.severity,
            finding.rule,
            printable(&finding.message)
        )?;
    }
    for check in report
        .checks
        .iter()
        .filter(|check| check.outcome == Outcome::Unchecked)
    {
        let reason = printable(check.reason.as_deref().unwrap_or_default());
        writeln!(out, "not checked[{}]: {reason}", check.rule)?;
    }
    Ok(())
}

/// The closing lines, for stderr: how it ended, and its page.
pub fn conclusion(client: &Client, job: &Job) -> String {
    let (state, verdict) = (job.state.as_str(), job.verdict.as_str());
    format!(
        "Job {} {state} ({verdict}). {}\n{}",
        job.id,
        printable(&job.summary),
        client.page_of(job)
    )
}

pub fn exit_code(job: &Job) -> ExitCode {
    let failed =
        matches!(job.state, State::Failed | State::Cancelled) || job.verdict == Verdict::Errors;
    ExitCode::from(u8::from(failed))
}
