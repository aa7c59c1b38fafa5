//! The commands that list, show and change jobs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Subcommand, ValueEnum};
use rules::Report;

use super::client::Client;
use super::{follow, printable, run};
use crate::api::types::{ContributionPage, Job, JobPage};
use crate::{model, words};

#[derive(Debug, Subcommand)]
pub enum JobCommand {
    /// List jobs, newest first
    Jobs {
        #[arg(long, value_parser = ["queued", "running", "succeeded", "failed", "cancelled"])]
        state: Option<String>,
        #[arg(long, default_value_t = 20)]
        limit: u32,
        #[arg(long)]
        json: bool,
    },
    /// Show a job's verdict, contributions and findings
    Show {
        /// Its id, or `last`
        #[arg(default_value = "last")]
        job: String,
        #[arg(long)]
        json: bool,
    },
    /// Print what a job's ranks wrote to stderr
    Logs {
        /// Its id, or `last`
        #[arg(default_value = "last")]
        job: String,
        #[arg(long)]
        rank: Option<u32>,
    },
    /// Cancel a job, and end its processes
    Cancel {
        /// Its id, or `last`
        job: String,
    },
    /// Run a job again, and write its result
    Rerun {
        /// Its id, or `last`
        job: String,
        /// On this many ranks
        #[arg(short = 'n', long, value_name = "N")]
        ranks: Option<u32>,
        /// Keep the slices that succeeded, and run only the rest
        #[arg(long)]
        failed: bool,
        /// Print the new job's id and return, without waiting
        #[arg(long)]
        detach: bool,
    },
    /// Write a job's result, contributions or findings
    Export {
        /// Its id, or `last`
        #[arg(default_value = "last")]
        job: String,
        #[arg(long, value_enum, default_value = "csv")]
        format: Export,
        /// Write to this file, not to stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Take what there is of a job that did not succeed
        #[arg(long)]
        partial: bool,
        /// Put each row's rank and index first
        #[arg(long)]
        provenance: bool,
        /// In CSV, leave text that a spreadsheet would run as a formula. In JSON Lines and Parquet, keep all cells as text
        #[arg(long)]
        exact: bool,
    },
    /// Delete jobs and all that they stored
    Delete {
        /// Their ids, or `last`
        #[arg(required = true)]
        jobs: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Export {
    /// The result as CSV
    Csv,
    /// The result as the program wrote it
    Raw,
    /// The result as JSON Lines
    Jsonl,
    /// The result as a NumPy array
    Npy,
    /// The result as Parquet, with a type for each column
    Parquet,
    /// The contributions as CSV
    Contributions,
    /// The findings as CSV
    Findings,
    /// The files that a run kept, as a tar archive
    Outputs,
    /// A trace's call sites as CSV
    Sites,
    /// A trace's messages from rank to rank, as CSV
    Traffic,
    /// The sizes of a trace's messages as CSV
    Sizes,
}

impl Export {
    fn route(self) -> &'static str {
        match self {
            Self::Csv => "results.csv",
            Self::Raw => "results",
            Self::Jsonl => "results.jsonl",
            Self::Npy => "results.npy",
            Self::Parquet => "results.parquet",
            Self::Contributions => "contributions.csv",
            Self::Findings => "findings.csv",
            Self::Outputs => "outputs.tar",
            Self::Sites => "sites.csv",
            Self::Traffic => "traffic.csv",
            Self::Sizes => "sizes.csv",
        }
    }
}

impl JobCommand {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        let client = Client::find(data_dir)?;
        let path = |name: &str| client.job(name).map(|job| format!("/jobs/{}", job.id));
        let out = &mut io::stdout();
        match self {
            Self::Jobs { state, limit, json } => {
                let state = state
                    .map(|state| format!("&state={state}"))
                    .unwrap_or_default();
                let page: JobPage = client.get(&format!("/jobs?limit={limit}{state}"))?;
                if json {
                    print_json(&page)?
                } else {
                    list(out, &page.jobs)?
                }
            }
            Self::Show { job, json: true } => print_json(&client.job(&job)?)?,
            Self::Show { job, json: false } => show(out, &client, &client.job(&job)?)?,
            Self::Logs { job, rank } => {
                let query = format!(
                    "{}/logs?{}",
                    path(&job)?,
                    rank.map(|rank| format!("rank={rank}")).unwrap_or_default()
                );
                follow::each_log(&client, &query, 0, |entry| {
                    follow::write_log(out, entry, rank.is_none())
                })?;
            }
            Self::Cancel { job } => {
                let job = client.post(&format!("{}/cancel", path(&job)?), ())?;
                eprintln!("{}", follow::conclusion(&client, &job));
            }
            Self::Rerun {
                job,
                ranks,
                failed,
                detach,
            } => {
                let query = serde_urlencoded::to_string((
                    ("only", failed.then_some("failed")),
                    ("ranks", ranks),
                ))?;
                let job: Job = client.post(&format!("{}/rerun?{query}", path(&job)?), ())?;
                if !detach {
                    return run::finish(&client, job);
                }
                writeln!(out, "{}", job.id)?;
            }
            Self::Export {
                job,
                format,
                output,
                partial,
                provenance,
                exact,
            } => {
                let flags = [
                    ("partial=true", partial),
                    ("provenance=true", provenance),
                    ("exact=true", exact),
                ];
                let query: Vec<_> = flags
                    .iter()
                    .filter(|flag| flag.1)
                    .map(|flag| flag.0)
                    .collect();
                let route = format!("{}/{}?{}", path(&job)?, format.route(), query.join("&"));
                match output {
                    Some(file) => save(&client, &route, &file)?,
                    None => client.download(&route, &mut run::raw_stdout()?)?,
                }
            }
            Self::Delete { jobs } => {
                for job in jobs {
                    client.delete(&path(&job)?)?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// An export that is refused or breaks off leaves the file as it was.
fn save(client: &Client, route: &str, file: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let failed = || format!("cannot write {}", file.display());
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return client.download(
            route,
            &mut std::fs::File::create(file).with_context(failed)?,
        );
    }
    let folder = std::path::absolute(file)?.with_file_name("");
    let mut draft = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)
        .with_context(failed)?;
    client.download(route, &mut draft)?;
    draft.persist(file).map(drop).with_context(failed)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string_pretty(value)?
    )?)
}

fn duration(job: &Job) -> Option<String> {
    model::elapsed(job.started_at, job.finished_at).map(words::seconds)
}

fn list(out: &mut impl Write, jobs: &[Job]) -> io::Result<()> {
    writeln!(
        out,
        "{:>6}  {:6}  {:9}  {:9}  {:>5}  {:16}  {:>11}  NAME",
        "ID", "KIND", "STATE", "VERDICT", "RANKS", "SUBMITTED (UTC)", "TIME"
    )?;
    jobs.iter().try_for_each(|job| {
        let (kind, state, verdict) = (job.kind.as_str(), job.state.as_str(), job.verdict.as_str());
        let at = &job.created_at.naive_utc().to_string()[..16];
        writeln!(
            out,
            "{:>6}  {kind:6}  {state:9}  {verdict:9}  {:>5}  {at}  {:>11}  {}",
            job.id,
            job.ranks,
            duration(job).unwrap_or("-".into()),
            printable(&job.name)
        )
    })
}

fn show(out: &mut impl Write, client: &Client, job: &Job) -> Result<()> {
    writeln!(
        out,
        "{}\n{}",
        printable(&job.name),
        follow::conclusion(client, job)
    )?;
    if let Some(duration) = duration(job) {
        let verb = if job.state.has_ended() {
            "Took"
        } else {
            "Running for"
        };
        writeln!(
            out,
            "{verb} {duration} on {}.",
            words::counted(job.ranks, "rank")
        )?;
    }
    let page: ContributionPage = client.get(&format!("/jobs/{}/contributions?limit=64", job.id))?;
    if !page.contributions.is_empty() {
        writeln!(
            out,
            "\n{:>5}  {:9}  {:>12}  {:>12}  {:>12}  {:8}  {:>11}  HOST",
            "RANK", "STATE", "COUNT", "DISPLACEMENT", "BYTES", "CRC-32", "TIME"
        )?;
    }
    for one in &page.contributions {
        let displacement = one.displacement.map_or("-".into(), |at| at.to_string());
        let checksum = one.checksum.map_or("-".into(), |sum| sum.to_string());
        let ms = one.ended_ms.map(|end| end.saturating_sub(one.started_ms));
        let time = ms.map_or("-".into(), |ms| words::seconds(ms as f64 / 1e3));
        let (state, host) = (one.state.as_str(), printable(&one.host));
        writeln!(
            out,
            "{:>5}  {state:9}  {:>12}  {displacement:>12}  {:>12}  {checksum:8}  {time:>11}  {host}",
            one.rank, one.count, one.bytes
        )?;
    }
    if page.next.is_some() {
        writeln!(
            out,
            "For the rest: gatherboard export {} --format contributions",
            job.id
        )?;
    }
    let report: Report = client.get(&format!("/jobs/{}/report", job.id))?;
    writeln!(out)?;
    Ok(follow::write_report(out, &report)?)
}
