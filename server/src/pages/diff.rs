//! Two jobs side by side.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Redirect;
use rules::{Finding, Severity, Verdict};

use super::address::Address;
use super::findings::Look;
use super::frame::Frame;
use super::grid::{Cell, Column, Grid, Row};
use super::job::head::moment;
use super::panel::{Banner, Parts};
use super::{Page, no_page, render, words};
use crate::app::App;
use crate::diff::{self, Change, Diff, RankTimes, ResultDiff, SiteChange, SiteTotals, Tolerance};
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::store::Job;

const PAGE: u64 = 16;

#[derive(Template)]
#[template(path = "diff.html")]
struct DiffPage {
    frame: Frame,
    jobs: [Job; 2],
    banner: Banner,
    has_rows: bool,
    parts: Parts,
}

impl DiffPage {
    /// The comparison of two of `self.jobs` under `root`, with this page's tolerances.
    fn url(&self, root: &str, first: usize, second: usize) -> String {
        let (a, b) = (self.jobs[first].id, self.jobs[second].id);
        let kept = ["tolerance", "relative_tolerance"]
            .map(|name| (name, self.frame.address.text(name).trim()));
        Address::new(self.frame.url(&format!("{root}/jobs/{a}/diff/{b}")), "").with(&kept)
    }
}

/// Leads from the jobs that were ticked in the list to their comparison, the older one first.
pub async fn pick(frame: Frame) -> Result<Redirect> {
    let ticked = frame
        .address
        .pairs()
        .iter()
        .filter(|(name, _)| name == "job");
    let ids: Vec<JobId> = ticked.filter_map(|(_, id)| id.parse().ok()).collect();
    let [a, b] = ids[..] else {
        let message = format!("Tick two jobs in the list, not {}.", ids.len());
        return Err(Problem::invalid("job", message));
    };
    Ok(Redirect::to(&frame.url(&format!(
        "/jobs/{}/diff/{}",
        a.min(b),
        a.max(b)
    ))))
}

pub async fn show(
    State(app): State<App>,
    Path((a, b)): Path<(String, String)>,
    frame: Frame,
) -> Page {
    let (a, b) = a.parse().ok().zip(b.parse().ok()).ok_or_else(no_page)?;
    let bound = |name: &str| match frame.address.text(name).trim() {
        "" => Ok(None),
        text => text
            .parse()
            .map(Some)
            .map_err(|_| Problem::invalid(name, Tolerance::REMEDY)),
    };
    let tolerance = Tolerance {
        tolerance: bound("tolerance")?,
        relative_tolerance: bound("relative_tolerance")?,
    };
    let jobs = [app.store.job(a).await?, app.store.job(b).await?];
    let diff = diff::compare(&app.store, jobs.each_ref(), tolerance).await?;
    let cards = Cards {
        frame: &frame,
        diff: &diff,
    };
    let mut parts = Parts::default();
    if let Some(result) = &diff.result {
        parts.add_any((!result.first.is_empty()).then(|| cards.first_rows(result)));
        parts.add_any((!result.columns.is_empty()).then(|| cards.columns(result)));
    }
    parts.add(cards.findings());
    parts.add_pair(cards.spec(), cards.program());
    parts.add_any((!diff.sites.is_empty()).then(|| cards.sites()));
    parts.add_any((!diff.ranks.is_empty()).then(|| cards.ranks()));
    render(DiffPage {
        banner: banner(&diff),
        has_rows: diff
            .result
            .as_ref()
            .is_some_and(|result| !result.columns.is_empty()),
        frame,
        jobs,
        parts,
    })
}

fn banner(diff: &Diff) -> Banner {
    let (verdict, label) = match diff.same_result {
        Some(true) => (Verdict::Passed, "Same result"),
        Some(false) if diff.result.is_some() => (Verdict::Warnings, "Different results"),
        _ => (Verdict::Unchecked, "Results not compared"),
    };
    Banner {
        look: Look {
            label,
            ..verdict.into()
        },
        sentence: diff.summary.clone(),
        more: String::new(),
        detail: String::new(),
        progress: None,
    }
}

fn real(value: Option<f64>) -> Cell {
    Cell::or_blank(value, |value| Cell::Number(words::real(value)))
}

/// How much longer or shorter the second of two times is.
fn time_change([a, b]: [Option<f64>; 2]) -> Cell {
    Cell::or_blank(a.zip(b), |(a, b)| {
        let sign = if b < a {
            "−"
        } else if b > a {
            "+"
        } else {
            ""
        };
        Cell::Number(format!("{sign}{}", words::seconds((b - a).abs())))
    })
}

struct Cards<'a> {
    frame: &'a Frame,
    diff: &'a Diff,
}

impl Cards<'_> {
    /// A column for each job, named `Job 7` or `Calls in 7`.
    fn both(&self, what: &str, column: fn(String) -> Column) -> [Column; 2] {
        self.diff.jobs.map(|id| column(format!("{what} {id}")))
    }

    /// A page of `items`. The card's id is also the page's name in the address.
    fn grid<T>(
        &self,
        (id, title, noun): (&'static str, &str, &str),
        columns: impl IntoIterator<Item = Column>,
        items: &[T],
        cells: impl Fn(&T) -> Vec<Cell>,
    ) -> Grid {
        let address = &self.frame.address;
        let rows = address
            .page(items, id, PAGE)
            .iter()
            .map(|item| Row::new(cells(item)));
        Grid::new(id, title, columns.into_iter().collect(), rows.collect()).paged(address.pager(
            id,
            PAGE,
            items.len() as u64,
            noun,
        ))
    }

    fn first_rows(&self, result: &ResultDiff) -> Grid {
        let [a, b] = self.both("Job", Column::text);
        let columns = [
            Column::number("Row").fitted(),
            Column::text("Column"),
            a,
            b,
            Column::number("Difference"),
        ];
        let card = ("cells", "First rows that differ", "cell");
        self.grid(card, columns, &result.first, |cell| {
            let [a, b] = cell
                .values
                .clone()
                .map(|value| value.map_or(Cell::text("No such row"), Cell::Data));
            let column = Cell::or_blank(cell.column.clone(), Cell::Data);
            vec![Cell::number(cell.row), column, a, b, real(cell.difference)]
        })
    }

    fn columns(&self, result: &ResultDiff) -> Grid {
        let figures = [
            "Rows that differ",
            "Largest difference",
            "In row",
            "Within the tolerance",
        ];
        let columns = [Column::text("Column")]
            .into_iter()
            .chain(figures.map(Column::number));
        self.grid(
            ("columns", "Columns", "column"),
            columns,
            &result.columns,
            |column| {
                vec![
                    Cell::Data(column.name.clone()),
                    Cell::number(column.differing),
                    real(column.largest_difference),
                    Cell::or_blank(column.row, Cell::number),
                    Cell::number(column.tolerated),
                ]
            },
        )
    }

    fn changes(&self, card: (&'static str, &str, &str), changes: &[Change]) -> Grid {
        let [a, b] = self.both("Job", Column::text);
        let columns = [Column::text(words::capitalised(card.2)), a, b];
        self.grid(card, columns, changes, |change| {
            let [a, b] = change
                .values
                .clone()
                .map(|value| Cell::or_blank(value, Cell::Data));
            vec![Cell::Data(change.name.clone()), a, b]
        })
    }

    fn spec(&self) -> Grid {
        Grid {
            empty: "The specs are the same.",
            ..self.changes(("spec", "Spec", "field"), &self.diff.spec)
        }
    }

    fn program(&self) -> Grid {
        let changes = self.diff.program.as_deref();
        Grid {
            empty: match changes {
                Some(_) => {
                    "The program and the files among its arguments have the same digests. Libraries and imported modules are not compared."
                }
                None => {
                    "Not compared: a job has no record of its program's digest, as with any import."
                }
            },
            ..self.changes(("program", "Program", "file"), changes.unwrap_or_default())
        }
    }

    fn findings(&self) -> Grid {
        let (findings, second) = (&self.diff.findings, self.diff.jobs[1]);
        let new = findings.new.iter().map(|finding| (true, finding));
        let all: Vec<_> = new
            .chain(findings.gone.iter().map(|finding| (false, finding)))
            .collect();
        let columns = [
            Column::text("Change").fitted(),
            Column::text("Rule").fitted(),
            Column::text("Finding"),
        ];
        let cells = |&(is_new, finding): &(bool, &Finding)| {
            let (verdict, change) = match finding.severity {
                _ if !is_new && findings.unchecked.contains(&finding.rule) => {
                    (Verdict::Unchecked, "Gone, not fully checked".into())
                }
                _ if !is_new => (Verdict::Passed, "Gone".into()),
                Severity::Error => (Verdict::Errors, "New error".into()),
                Severity::Warning => (Verdict::Warnings, "New warning".into()),
                Severity::Note => (Verdict::Unchecked, "New note".into()),
            };
            let place = finding
                .location
                .iter()
                .map(|at| format!("`{}:{}` ", at.file, at.line));
            vec![
                Cell::Status(verdict.into(), change),
                Cell::Link(finding.rule.to_string(), self.frame.rule(finding.rule)),
                Cell::text(String::from_iter(place) + &finding.message),
            ]
        };
        let note = match (findings.new.len(), findings.gone.len(), findings.kept) {
            (0, 0, 0) => "Neither job has any.".into(),
            (new, gone, kept) => {
                format!("In job {second}: {new} new, {gone} gone, {kept} as before.")
            }
        };
        self.grid(
            ("changed-findings", "Findings", "finding"),
            columns,
            &all,
            cells,
        )
        .noted(note)
    }

    fn ranks(&self) -> Grid {
        let [a, b] = self.both("Job", Column::number);
        let columns = [Column::text("Rank"), a, b, Column::number("Change")];
        let cells = |one: &RankTimes| {
            let rank = match one.world {
                0 => Cell::Rank(one.rank, String::new()),
                world => Cell::text(format!("{} of world {world}", one.rank)),
            };
            let [a, b] = one
                .computing_seconds
                .map(|seconds| Cell::or_blank(seconds, Cell::seconds));
            vec![rank, a, b, time_change(one.computing_seconds)]
        };
        self.grid(
            ("ranks", "Time for each rank", "rank"),
            columns,
            &self.diff.ranks,
            cells,
        )
        .noted("Computing, without the time spent waiting.")
    }

    fn sites(&self) -> Grid {
        let figures =
            ["Calls in", "Bytes in", "Time in"].map(|what| self.both(what, Column::number));
        let columns = [Column::text("Call"), Column::text("Place")].into_iter();
        let columns = columns
            .chain(figures.into_iter().flatten())
            .chain([Column::number("Change")]);
        let cells = |site: &SiteChange| {
            let totals = site.totals.each_ref().map(Option::as_ref);
            let latest = self
                .diff
                .jobs
                .iter()
                .zip(totals)
                .rev()
                .find_map(|(job, totals)| {
                    let href = self.frame.url(&format!("/jobs/{job}/sites/{}", totals?.id));
                    Some(Cell::Link(
                        words::clipped(totals?.place.rsplit('/').next()?, 60),
                        href,
                    ))
                });
            let figures: [fn(&SiteTotals) -> Cell; 3] = [
                |one| Cell::number(one.calls),
                |one| Cell::bytes(one.bytes),
                |one| Cell::seconds(one.seconds),
            ];
            let mut cells = vec![Cell::text(&site.call), latest.unwrap_or(Cell::Blank)];
            cells.extend(
                figures
                    .into_iter()
                    .flat_map(|cell| totals.map(|one| Cell::or_blank(one, cell))),
            );
            cells.push(time_change(
                totals.map(|one| Some(one.map_or(0.0, |one| one.seconds))),
            ));
            cells
        };
        self.grid(
            ("sites", "Call sites", "site"),
            columns,
            &self.diff.sites,
            cells,
        )
        .noted("Over all ranks. Those whose time changed most come first.")
    }
}
