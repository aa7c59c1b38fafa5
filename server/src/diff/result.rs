//! Compares two results row by row, and their columns by name.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use table::schema::Schema;
use table::write::Options;
use utoipa::ToSchema;

use super::cell::{Cell, Gap, Tolerance};
use crate::error::Result;
use crate::model::JobId;
use crate::results::{Form, Rows};
use crate::store::{Job, Store};
use crate::words;

const SHOWN_ROWS: u64 = 10;
const SHOWN_CELLS_OF_ROW: usize = 4;
/// Of a long cell, the bytes shown before the first that differs.
const CONTEXT_BYTES: usize = 24;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ResultDiff {
    /// The rows, or elements, of each.
    pub rows: [u64; 2],
    /// With those that only one result has.
    pub differing_rows: u64,
    /// The rows that agree only thanks to the tolerance.
    pub tolerated_rows: u64,
    /// The columns that only the first result has, and those that only the second has.
    pub unshared_columns: [Vec<String>; 2],
    /// Whether the columns that both have stand in another order.
    pub columns_moved: bool,
    /// Where two arrays differ in shape.
    pub shapes: Option<[Vec<u64>; 2]>,
    /// The columns with any cell that is not the same.
    pub columns: Vec<ColumnDiff>,
    /// Up to 4 cells of each of the first 10 rows that differ.
    pub first: Vec<CellDiff>,
    /// The kept files that only one job has, or whose sizes or checksums differ.
    pub differing_files: u64,
    /// The names of the first 10.
    pub first_files: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ColumnDiff {
    pub name: String,
    pub differing: u64,
    pub tolerated: u64,
    /// Among the cells that are finite numbers in both results.
    pub largest_difference: Option<f64>,
    /// Where that is.
    pub row: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CellDiff {
    pub row: u64,
    /// Null for a whole row, where one result lacks it or no column is in both.
    pub column: Option<String>,
    /// The text around the difference; null where the result has no such row.
    pub values: [Option<String>; 2],
    /// Who wrote the row in each job.
    pub ranks: [Option<u32>; 2],
    pub difference: Option<f64>,
}

impl ColumnDiff {
    fn add(&mut self, row: u64, gap: Gap) {
        match gap.is_tolerated {
            true => self.tolerated += 1,
            false => self.differing += 1,
        }
        if gap.size > self.largest_difference {
            (self.largest_difference, self.row) = (gap.size, Some(row));
        }
    }
}

impl ResultDiff {
    pub(super) fn is_same(&self) -> bool {
        self.differing_rows == 0
            && self.unshared_columns.iter().all(Vec::is_empty)
            && !self.columns_moved
            && self.shapes.is_none()
            && self.differing_files == 0
    }

    pub(super) fn first_rows(&self) -> Vec<u64> {
        let mut rows: Vec<u64> = self.first.iter().map(|cell| cell.row).collect();
        rows.dedup();
        rows
    }

    pub(super) fn sentence(&self, ids: [JobId; 2]) -> String {
        let ([a, b], mut facts) = (self.rows, Vec::new());
        let all = words::counted(a.max(b), "row");
        if self.is_same() {
            return match self.tolerated_rows {
                0 => format!("Both jobs gave the same {all}."),
                some => format!(
                    "Both jobs gave the same {all}, {} of them only within the tolerance.",
                    words::number(some)
                ),
            };
        }
        facts.push(match self.first.first() {
            Some(first) => format!(
                "They differ in {} of {all}, first in row {}.",
                words::number(self.differing_rows),
                words::number(first.row)
            ),
            None => "They agree in every cell that both have.".into(),
        });
        if a != b {
            let (a, b) = (words::counted(a, "row"), words::number(b));
            facts.push(format!(
                "Job {} has {a}, and job {} has {b}.",
                ids[0], ids[1]
            ));
        }
        for (id, names) in ids.iter().zip(&self.unshared_columns) {
            if !names.is_empty() {
                let plural = rules::words::plural(names.len() as i128);
                facts.push(format!(
                    "Only job {id} has the column{plural} {}.",
                    listed(names, names.len() as u64)
                ));
            }
        }
        facts.extend(
            self.columns_moved
                .then(|| "The columns are in another order.".into()),
        );
        facts.extend(
            self.shapes
                .iter()
                .map(|[a, b]| format!("The shapes are {a:?} and {b:?}.")),
        );
        if self.differing_files > 0 {
            let files = words::counted(self.differing_files, "kept file");
            facts.push(format!(
                "They differ in {files}: {}.",
                listed(&self.first_files, self.differing_files)
            ));
        }
        facts.join(" ")
    }

    /// Gives the places, in each result, of the columns that both have. They are `self.columns`.
    fn match_columns(&mut self, schemas: [&Schema; 2]) -> Vec<[usize; 2]> {
        let [ours, theirs] = schemas.map(|schema| Options::default().distinct_names(schema));
        let mut unmatched: HashMap<&String, usize> = theirs.iter().zip(0..).collect();
        let mut places = Vec::new();
        for (place, name) in ours.into_iter().enumerate() {
            match unmatched.remove(&name) {
                Some(other) => {
                    places.push([place, other]);
                    self.columns.push(ColumnDiff {
                        name,
                        ..ColumnDiff::default()
                    });
                }
                None => self.unshared_columns[0].push(name),
            }
        }
        let only_theirs = theirs.iter().filter(|name| unmatched.contains_key(name));
        self.unshared_columns[1] = only_theirs.cloned().collect();
        self.columns_moved = !places.is_sorted_by_key(|place| place[1]);
        places
    }

    /// Compares the current row of each.
    fn add_row(&mut self, sides: [&Rows; 2], places: &[[usize; 2]], tolerance: Tolerance) {
        let [one, two] = sides;
        let row = one.read.max(two.read);
        let is_shown = self.differing_rows < SHOWN_ROWS;
        let shown = |column, values, difference| CellDiff {
            row,
            column,
            values,
            ranks: sides.map(Rows::rank),
            difference,
        };
        let Some((a, b)) = one.peek().zip(two.peek()).filter(|_| !places.is_empty()) else {
            self.differing_rows += 1;
            self.first
                .extend(is_shown.then(|| shown(None, sides.map(Rows::text), None)));
            return;
        };
        let (a, b) = (Cell::all(&one.schema, a), Cell::all(&two.schema, b));
        let absent = Cell::Text(b"".into());
        let (mut differing, mut is_tolerated) = (0, false);
        for (column, &[i, j]) in self.columns.iter_mut().zip(places) {
            let (a, b) = (a.get(i).unwrap_or(&absent), b.get(j).unwrap_or(&absent));
            let gap = match one.schema {
                Schema::Lines => a.gap_by_word(b, tolerance),
                _ => a.gap(b, tolerance),
            };
            let Some(gap) = gap else { continue };
            column.add(row, gap);
            is_tolerated |= gap.is_tolerated;
            differing += usize::from(!gap.is_tolerated);
            if !gap.is_tolerated && is_shown && differing <= SHOWN_CELLS_OF_ROW {
                let values = excerpts([&a.text(), &b.text()]).map(Some);
                self.first
                    .push(shown(Some(column.name.clone()), values, gap.size));
            }
        }
        self.differing_rows += u64::from(differing > 0);
        self.tolerated_rows += u64::from(differing == 0 && is_tolerated);
    }
}

/// The first few of `total` names.
fn listed(names: &[String], total: u64) -> String {
    let quoted = |name: &String| format!("`{}`", table::excerpt(name.as_bytes()));
    let mut shown: Vec<String> = names.iter().take(5).map(quoted).collect();
    shown.extend((total > 5).then(|| format!("and {} more", words::number(total - 5))));
    shown.join(", ")
}

/// The part of two texts in which they first differ.
fn excerpts(texts: [&[u8]; 2]) -> [String; 2] {
    let same = texts[0]
        .iter()
        .zip(texts[1])
        .take_while(|(a, b)| a == b)
        .count();
    if same < 2 * CONTEXT_BYTES {
        return texts.map(table::excerpt);
    }
    let is_inside_character = |at: &usize| texts[0][*at] & 0xC0 == 0x80;
    let start = (same - CONTEXT_BYTES..same).find(|at| !is_inside_character(at));
    texts.map(|text| format!("…{}", table::excerpt(&text[start.unwrap_or(same)..])))
}

pub(super) async fn compare(
    store: &Store,
    jobs: [&Job; 2],
    tolerance: Tolerance,
) -> Result<ResultDiff> {
    let mut one = Rows::open(store, jobs[0]).await?;
    let mut two = Rows::open(store, jobs[1]).await?;
    let mut found = ResultDiff::default();
    let places = found.match_columns([&one.schema, &two.schema]);
    let is_alike = one.schema == two.schema;
    loop {
        one.fill().await?;
        two.fill().await?;
        match (one.peek(), two.peek()) {
            (None, None) => break,
            (a, b) if is_alike && a == b => {}
            _ => found.add_row([&one, &two], &places, tolerance),
        }
        one.advance();
        two.advance();
    }
    (found.differing_files, found.first_files) =
        store.differing_outputs(jobs.map(|job| job.id)).await?;
    found.rows = [one.read, two.read];
    found
        .columns
        .retain(|column| column.differing + column.tolerated > 0);
    let [a, b] = jobs.map(|job| Form::of(job).shape(job.result_rows));
    found.shapes = (a != b && a.len().max(b.len()) > 1).then_some([a, b]);
    Ok(found)
}
