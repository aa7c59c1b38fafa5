//! What each rank gave for each slice: the table, the blocks on the map and the stints on the timeline.

use rules::{Outcome, Severity, Span, Verdict};
use wire::frame::{Contribution, Round, SliceState};

use crate::pages::address::Address;
use crate::pages::chart::map::{Piece, Scene};
use crate::pages::chart::timeline::Stint;
use crate::pages::findings::Look;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::words;

pub fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}

fn with_outcome(one: &Contribution, outcome: Outcome) -> Vec<&'static str> {
    let checks = one.checks.iter().filter(|check| check.outcome == outcome);
    checks.map(|check| check.rule.id()).collect()
}

pub fn is_faulty(one: &Contribution) -> bool {
    one.state == SliceState::Failed || !with_outcome(one, Outcome::Failed).is_empty()
}

fn status(one: &Contribution) -> Cell {
    let (failed, passed) = (
        with_outcome(one, Outcome::Failed),
        with_outcome(one, Outcome::Passed),
    );
    let (look, text) = match (one.state, one.signal, one.exit_code) {
        _ if !failed.is_empty() => (Verdict::Errors.into(), failed.join(", ")),
        (SliceState::Failed, ..) if one.failed_rows > 0 => (
            Verdict::Errors.into(),
            format!("{} failed", words::counted(one.failed_rows, "row")),
        ),
        (SliceState::Failed, Some(signal), _) => {
            (Verdict::Errors.into(), format!("signal {signal}"))
        }
        (SliceState::Failed, _, Some(code @ 1..)) => {
            (Verdict::Errors.into(), format!("exit code {code}"))
        }
        (SliceState::Failed, ..) => (Verdict::Errors.into(), "failed".into()),
        (SliceState::Running, ..) => (Look::RUNNING, "running".into()),
        (SliceState::Stopped, ..) => (Look::CANCELLED, "stopped".into()),
        _ if passed.is_empty() => (Verdict::Unchecked.into(), "not checked".into()),
        _ if passed.len() < one.checks.len() => {
            let text = format!(
                "{} passed, {} not made",
                passed.len(),
                one.checks.len() - passed.len()
            );
            (Verdict::Passed.into(), text)
        }
        _ => (Verdict::Passed.into(), format!("{} passed", passed.len())),
    };
    match one.kept_from {
        Some(job) => Cell::Status(look, format!("kept from job {job}")),
        None if one.retries > 0 => Cell::Status(
            look,
            format!(
                "{text}, after {}",
                words::counted(one.retries, "failed attempt")
            ),
        ),
        None => Cell::Status(look, text),
    }
}

fn input(one: &Contribution) -> Cell {
    match (&one.tile, &one.input) {
        (Some(tile), _) => Cell::Number(format!(
            "{} at {:?}",
            crate::pages::chart::picture::shape(&tile.size),
            tile.start
        )),
        (_, Some(span)) if span.count == 1 => Cell::number(span.start),
        (_, Some(span)) if span.count > 1 => {
            let last = span.start + span.count - 1;
            Cell::Number(format!(
                "{} to {}",
                words::number(span.start),
                words::number(last)
            ))
        }
        _ => Cell::Blank,
    }
}

/// How the table is to be drawn.
pub struct Listing<'a> {
    pub address: &'a Address,
    pub rank_pages: &'a str,
    pub round_pages: &'a str,
    pub total_bytes: u64,
    /// Ranks have several slices each.
    pub sliced: bool,
}

pub fn rank_cell(rank: u32, rank_pages: &str) -> Cell {
    match rank_pages {
        "" => Cell::Rank(rank, String::new()),
        _ => Cell::Rank(rank, format!("{rank_pages}{rank}")),
    }
}

fn round_page(round_pages: &str, number: u64) -> String {
    match round_pages {
        "" => String::new(),
        _ => format!("{round_pages}{number}"),
    }
}

impl Listing<'_> {
    pub fn grid(&self, title: &str, page: &[Contribution]) -> Grid {
        let largest = page.iter().map(|one| one.bytes).max().unwrap_or(0) as f64;
        let has_input = page
            .iter()
            .any(|one| one.input.is_some() || one.tile.is_some());
        let is_captured = page.iter().any(|one| one.round.is_some());
        let sorted = |column: Column, key| Some(column.sorted_by(key, self.address));
        let columns = [
            sorted(Column::text("Rank"), "rank"),
            self.sliced.then(|| Column::number("Slice")),
            is_captured.then(|| Column::number("Round")),
            sorted(Column::text("Host"), "host"),
            has_input.then(|| Column::number("Input")),
            sorted(Column::number("Count"), "count"),
            sorted(Column::number("Displacement"), "displacement"),
            sorted(Column::number("Bytes"), "bytes"),
            Some(Column::number("Share")),
            sorted(Column::number("Time"), "time").filter(|_| !is_captured),
            sorted(Column::number("Peak memory"), "memory").filter(|_| !is_captured),
            is_captured.then(|| Column::text("Checksum")),
            sorted(Column::text("Checks"), "worst"),
        ];
        let row = |one: &Contribution| {
            let time = one
                .ended_ms
                .map(|end| seconds(end.saturating_sub(one.started_ms)));
            let stderr = match self.rank_pages {
                "" => String::new(),
                pages => format!("{pages}{}?slice={}#log", one.rank, one.slice),
            };
            let cells = [
                Some(rank_cell(one.rank, self.rank_pages)),
                self.sliced
                    .then(|| Cell::Link(words::number(one.slice), stderr)),
                (one.round).map(|round| {
                    Cell::Link(words::number(round), round_page(self.round_pages, round))
                }),
                Some(Cell::Link(words::clipped(&one.host, 64), String::new())),
                has_input.then(|| input(one)),
                Some(Cell::number(one.count)),
                Some(Cell::or_blank(one.displacement, Cell::number)),
                Some(Cell::bytes(one.bytes)),
                Some(Cell::share(
                    one.bytes as f64,
                    largest,
                    self.total_bytes as f64,
                )),
                (!is_captured).then(|| Cell::or_blank(time, Cell::seconds)),
                (!is_captured).then(|| Cell::or_blank(one.peak_memory_bytes, Cell::bytes)),
                is_captured.then(|| {
                    Cell::or_blank(one.master_checksum, |sum| Cell::Data(sum.to_string()))
                }),
                Some(status(one)),
            ];
            Row::new(cells.into_iter().flatten().collect()).faulty(is_faulty(one))
        };
        let columns = columns.into_iter().flatten().collect();
        Grid {
            empty: "No rank has contributed.",
            ..Grid::new(
                "contributions",
                title,
                columns,
                page.iter().map(row).collect(),
            )
        }
    }
}

/// When in a slice its program was held up is not kept, so that time is drawn at the slice's end.
pub fn stint(one: &Contribution, now_ms: u64) -> Stint {
    let end = one.ended_ms.unwrap_or(now_ms).saturating_sub(one.waited_ms);
    Stint {
        start: seconds(one.started_ms),
        end: seconds(end.max(one.started_ms)),
        failed: is_faulty(one),
        what: format!(
            "slice {} {}",
            one.slice,
            if is_faulty(one) {
                "failed after"
            } else {
                "computed for"
            }
        ),
    }
}

fn listed(numbers: &[i32]) -> Cell {
    let first: Vec<String> = numbers.iter().take(16).map(i32::to_string).collect();
    let more = if numbers.len() > first.len() {
        ", …"
    } else {
        ""
    };
    Cell::Data(first.join(", ") + more)
}

/// Whom an entry of a round's arrays is for.
pub fn rank_of(round: &Round, entry: u32) -> u32 {
    let listed = (round.captured.as_ref()).and_then(|call| call.ranks.get(entry as usize));
    listed.copied().unwrap_or(entry)
}

/// A round's blocks, each rank's at its displacement.
pub fn blocks(round: &Round, counts: &[i32], displs: &[i32]) -> Vec<Piece> {
    let block = |(entry, (&count, &start)): (u32, (&i32, &i32))| {
        Piece::of(
            rank_of(round, entry),
            Span {
                start: start.into(),
                end: i64::from(start) + i64::from(count),
            },
        )
    };
    let blocks = (0..).zip(counts.iter().zip(displs)).map(block);
    blocks
        .filter(|piece| piece.span.start < piece.span.end)
        .collect()
}

/// `round_pages` is the address of a round's page, less its number.
pub fn rounds(page: &[Round], round_pages: &str) -> Grid {
    let sides = |round: &'_ Round| -> Vec<(String, Vec<i32>, Vec<i32>)> {
        let scatter = (
            "Scatter, MPI_BYTE".into(),
            round.input_counts.clone(),
            round.input_displs.clone(),
        );
        let gather = (
            match &round.captured {
                Some(call) => format!("{}, {}", call.site, round.datatype),
                None => format!("Gather, {}", round.datatype),
            },
            round.counts.clone(),
            round.displs.clone(),
        );
        [scatter, gather]
            .into_iter()
            .filter(|side| !side.1.is_empty())
            .collect()
    };
    let mut rows = Vec::new();
    for round in page {
        for (call, counts, displs) in sides(round) {
            let href = round_page(round_pages, round.number);
            let is_unchecked =
                round.captured.is_some() && !round.passed && round.findings.is_empty();
            let status = match round
                .findings
                .iter()
                .find(|f| f.severity == Severity::Error)
            {
                _ if round.passed => Cell::Status(Verdict::Passed.into(), "passed".into()),
                Some(finding) => Cell::Status(Verdict::Errors.into(), finding.rule.to_string()),
                None if is_unchecked => {
                    Cell::Status(Verdict::Unchecked.into(), "not checked".into())
                }
                None => Cell::Status(Verdict::Errors.into(), "failed".into()),
            };
            let cells = vec![
                Cell::Link(format!("Round {}", words::number(round.number)), href),
                Cell::seconds(seconds(round.at_ms)),
                Cell::Link(words::clipped(&call, 60), String::new()),
                Cell::Picture(
                    Scene::of(blocks(round, &counts, &displs))
                        .coarse(24)
                        .miniature(),
                ),
                listed(&counts),
                listed(&displs),
                status,
            ];
            rows.push(Row::new(cells).faulty(!round.passed && !is_unchecked));
        }
    }
    let columns = [Column::text("Round").fitted(), Column::number("At")].into_iter();
    let columns =
        columns.chain(["Call", "Buffer", "Counts", "Displacements", "Checks"].map(Column::text));
    Grid::new("rounds", "Rounds", columns.collect(), rows)
        .noted("The arrays that MPI was really given.")
}
