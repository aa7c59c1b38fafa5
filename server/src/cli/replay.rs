//! `gatherboard replay`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use replay::{GuardHit, Replay as Outcome};
use rules::Report;
use wire::spec::{JobSpec, Kind};

use super::check::flags::LayoutFlags;
use super::check::{print, terminal};
use super::client::Client;
use super::follow::{self, ProgramOutput};
use super::printable;
use crate::size;

/// Lines of each table; the job's page has the rest.
const MAX_ROWS: usize = 16;

#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Replay {
    /// Print the report as JSON, with what was observed under `replay`
    #[arg(long)]
    json: bool,
    /// Verify the result, but do not keep it
    #[arg(long)]
    no_store: bool,
    /// The most that one MPI call moves [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    piece_bytes: Option<u64>,
    /// The job's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// One of the operator's launchers
    #[arg(long, value_name = "NAME")]
    launcher: Option<String>,
    /// Stop the job after this long
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    #[command(flatten)]
    layout: LayoutFlags,
}

impl Replay {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        let layout = self.layout.read()?;
        let client = Client::find(data_dir)?;
        let file = self
            .layout
            .file
            .as_deref()
            .and_then(Path::file_name)
            .filter(|name| *name != "-");
        let job = client.submit(&JobSpec {
            kind: Kind::Replay,
            name: self
                .name
                .or(file.map(|name| name.to_string_lossy().replace(char::is_control, " "))),
            layout: Some(layout.clone()),
            store: self.no_store.then_some(false),
            piece_bytes: self.piece_bytes,
            launcher: self.launcher,
            timeout_s: self.timeout,
            ..JobSpec::default()
        })?;
        let job = follow::follow(&client, job, ProgramOutput::Stderr)?;
        let report: Report = client.get(&format!("/jobs/{}/report", job.id))?;
        // A job that was cancelled or crashed has none, and its summary says so.
        let outcome: Option<Outcome> = client.get(&format!("/jobs/{}/replay", job.id)).ok();
        if self.json {
            let mut document = serde_json::to_value(&report)?;
            document["replay"] = serde_json::to_value(&outcome)?;
            print(&format!("{document:#}\n"))?;
        } else {
            let observed = outcome.as_ref().map(observed).unwrap_or_default();
            print(&format!(
                "{}{}{}",
                terminal::findings(&layout, &report),
                printable(&observed),
                terminal::checks(&report)
            ))?;
        }
        eprintln!("{}", follow::conclusion(&client, &job));
        Ok(follow::exit_code(&job))
    }
}

fn table(heading: &str, rows: impl ExactSizeIterator<Item = String>) -> String {
    let more = match rows.len() {
        0 => return String::new(),
        len if len > MAX_ROWS => format!("  and {} more\n", len - MAX_ROWS),
        _ => String::new(),
    };
    format!(
        "{heading}\n{}{more}\n",
        rows.take(MAX_ROWS)
            .map(|row| row + "\n")
            .collect::<String>()
    )
}

fn observed(outcome: &Outcome) -> String {
    let mut deliveries: Vec<_> = outcome.deliveries.iter().collect();
    deliveries.sort_by_key(|delivery| delivery.is_intact());
    let deliveries = deliveries.into_iter().map(|one| {
        let predicted = one.prediction();
        let from = if one.sample_start > 0 {
            format!("from value {}: ", one.sample_start)
        } else {
            String::new()
        };
        let cut = if one.sample_start + (one.observed.len() as u64) < one.values {
            " ..."
        } else {
            ""
        };
        let sent = if one.expected == one.observed {
            String::new()
        } else {
            format!(" (sent {})", one.expected.join(" "))
        };
        format!(
            "{:>5}  {:>11}  {:>7}  {predicted:9}  {from}{}{cut}{sent}",
            one.rank,
            one.values,
            one.wrong,
            one.observed.join(" ")
        )
    });
    let unseen = outcome
        .predicted_hits
        .iter()
        .filter(|hit| !outcome.observed_hits.contains(hit));
    let hits = outcome
        .observed_hits
        .iter()
        .chain(unseen)
        .map(|hit| guard_row(outcome, hit));
    let split = outcome
        .pieces
        .iter()
        .enumerate()
        .skip(usize::from(outcome.pieces.len() == 1));
    let pieces = split.map(|(number, piece)| {
        format!(
            "{number:>5}  {:14}  {:>11}  {:>11}  {:>10}  {:>7.3}",
            piece.call,
            piece.first_item,
            piece.items,
            size::text(piece.bytes),
            piece.seconds
        )
    });
    table(
        " RANK       VALUES    WRONG  PREDICTED  RECEIVED",
        deliveries,
    ) + &table(
        " RANK  PREDICTED  OBSERVED  OUTSIDE THE BUFFER",
        hits.collect::<Vec<_>>().into_iter(),
    ) + &table(
        "PIECE  CALL             FIRST ITEM        ITEMS        SIZE  SECONDS",
        pieces,
    )
}

fn guard_row(outcome: &Outcome, hit: &GuardHit) -> String {
    let answer = |hits: &[GuardHit]| if hits.contains(hit) { "yes" } else { "no" };
    let rank = hit.rank.map_or("?".into(), |rank| rank.to_string());
    let verb = if hit.written { "wrote" } else { "read" };
    let place = hit
        .elements
        .map_or_else(|| hit.bytes.to_string(), |elements| elements.to_string());
    format!(
        "{rank:>5}  {:9}  {:8}  {verb} {} bytes, in {place}",
        answer(&outcome.predicted_hits),
        answer(&outcome.observed_hits),
        hit.touched
    )
}
