//! `gatherboard diff`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::client::Client;
use super::printable;
use crate::diff::{Change, Diff, SiteTotals};
use crate::words;

/// The most lines under one heading. `--json` has them all.
const SHOWN: usize = 40;
const NONE: &str = "(none)";

#[derive(Debug, clap::Args)]
pub struct Compare {
    /// A job's id, or `last`
    a: String,
    /// The job to compare it with
    b: String,
    /// Numbers agree if they differ by at most this
    #[arg(long, value_name = "X")]
    tolerance: Option<f64>,
    /// Or by at most this share of the larger
    #[arg(long, value_name = "X")]
    relative_tolerance: Option<f64>,
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        let client = Client::find(data_dir)?;
        let (a, b) = (client.job(&self.a)?.id, client.job(&self.b)?.id);
        let query = serde_urlencoded::to_string([
            ("tolerance", self.tolerance),
            ("relative_tolerance", self.relative_tolerance),
        ])?;
        let path = format!("/jobs/{a}/diff/{b}?{query}");
        let diff: Diff = client.get(&path)?;
        let text = match self.json {
            true => serde_json::to_string_pretty(&diff)?,
            false => {
                let page = format!("{}{}", client.url, path.trim_end_matches('?'));
                printable(&format!("{}\n{page}", describe(&diff)))
            }
        };
        // The exit code is the answer, even if a reader such as `head` has had enough.
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::from(u8::from(diff.same_result != Some(true)))),
        }
    }
}

fn arrow<T>(pair: &[Option<T>; 2], text: impl Fn(&T) -> String) -> String {
    let [a, b] = pair
        .each_ref()
        .map(|value| value.as_ref().map_or(NONE.into(), &text));
    format!("{a} -> {b}")
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<String> = lines.into_iter().collect();
    if lines.len() > SHOWN {
        let left_out = lines.drain(SHOWN..).len();
        lines.push(format!("and {left_out} more, which --json has"));
    }
    let indented = lines
        .iter()
        .map(|line| format!("  {}\n", line.replace('\n', " ")));
    match lines.is_empty() {
        true => String::new(),
        false => format!("\n{title}\n{}", String::from_iter(indented)),
    }
}

fn describe(diff: &Diff) -> String {
    let ([a, b], seconds) = (diff.jobs, |seconds: &f64| words::seconds(*seconds));
    let lead = match diff.same_result {
        Some(true) => "Same result.",
        Some(false) if diff.result.is_some() => "Different results.",
        _ => "Results not compared.",
    };
    let mut text = format!("Job {a} -> job {b}\n{lead} {}\n", diff.summary);
    if let Some(result) = &diff.result {
        let cells = result.first.iter().map(|cell| {
            let column = cell.column.as_ref().map(|name| format!(", {name}"));
            let values = arrow(&cell.values, |value| format!("`{value}`"));
            format!("row {}{}: {values}", cell.row, column.unwrap_or_default())
        });
        text += &section("First rows that differ", cells);
        let columns = result.columns.iter().map(|column| {
            let mut line = format!(
                "{}: differs in {}",
                column.name,
                words::counted(column.differing, "row")
            );
            if let Some((size, row)) = column.largest_difference.zip(column.row) {
                line += &format!("; largest difference {}, in row {row}", words::real(size));
            }
            line
        });
        text += &section("Columns", columns);
    }
    let change = |one: &Change| format!("{}: {}", one.name, arrow(&one.values, String::clone));
    text += &section("Spec", diff.spec.iter().map(change));
    text += &match &diff.program {
        Some(changes) => section("Program", changes.iter().map(change)),
        None => section(
            "Program",
            ["not compared: a job has no record of its digest, as with any import".into()],
        ),
    };
    let findings = &diff.findings;
    for (title, some) in [
        ("New findings", &findings.new),
        ("Findings that are gone", &findings.gone),
    ] {
        let lines = some
            .iter()
            .map(|one| format!("{}[{}]: {}", one.severity, one.rule, one.message));
        text += &section(title, lines);
    }
    let rules = findings.unchecked.iter().map(ToString::to_string);
    text += &section(&format!("Gone, but not checked in full by job {b}"), rules);
    let ranks = diff.ranks.iter().map(|one| {
        let world = (one.world > 0).then(|| format!(" of world {}", one.world));
        let times = arrow(&one.computing_seconds, seconds);
        format!(
            "rank {}{} computed: {times}",
            one.rank,
            world.unwrap_or_default()
        )
    });
    let whole = format!("the job took: {}", arrow(&diff.seconds, seconds));
    text += &section("Time", [whole].into_iter().chain(ranks));
    let totals = |site: &SiteTotals| {
        let (calls, bytes) = (words::counted(site.calls, "call"), words::bytes(site.bytes));
        format!(
            "{} ({calls}, {bytes}, {})",
            site.place,
            words::seconds(site.seconds)
        )
    };
    let sites = diff
        .sites
        .iter()
        .map(|site| format!("{}: {}", site.call, arrow(&site.totals, totals)));
    text + &section("Call sites", sites)
}
