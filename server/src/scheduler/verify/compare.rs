//! Compares two results row by row.

use serde::{Deserialize, Serialize};
use table::element::Scalar;
use table::records::trim_end;
use table::schema::Schema;
use wire::spec::{Assembly, Reduce};

use super::rounding::{self, Cell, Likeness, Terms};
use crate::error::Result;
use crate::model::JobId;
use crate::results::Rows;
use crate::store::{ChunkEntry, Job, Store};

const SHOWN_ROWS: usize = 10;

/// Stored as the job's detail `verify`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    /// The second run, which is kept only if it differs.
    pub job: Option<JobId>,
    pub split: String,
    pub differing: u64,
    /// Whether every difference is tiny beside other values of a sum.
    #[serde(default)]
    pub faint: bool,
    /// The rows of a sum that agree but for rounding.
    #[serde(default)]
    pub rounded: u64,
    /// The rows of each result.
    pub rows: [u64; 2],
    pub first: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    pub row: u64,
    /// Who wrote it in the first run.
    pub rank: Option<u32>,
    pub first: String,
    pub second: String,
}

/// One run's result.
struct Side<'a> {
    job: (&'a Store, JobId),
    rows: Rows,
    /// For a sum of floats: the slices' own chunks, and what they gave for the current one.
    addends: Option<Vec<ChunkEntry>>,
    terms: Terms,
}

impl<'a> Side<'a> {
    async fn open(store: &'a Store, job: &Job) -> Result<Self> {
        let rows = Rows::open(store, job).await?;
        let has_floats = matches!(&rows.schema, Schema::Binary(element)
            if element.columns.iter().any(|column| column.scalar == Scalar::Float));
        let addends = match job.spec.output().assembly {
            Some(Assembly::Reduce(Reduce::Sum)) if has_floats => Some(store.addends(job).await?),
            _ => None,
        };
        Ok(Self {
            job: (store, job.id),
            rows,
            addends,
            terms: Terms::default(),
        })
    }

    async fn fill(&mut self) -> Result<()> {
        if let Some(chunk) = self.rows.fill().await?
            && let (Schema::Binary(element), Some(addends)) = (&self.rows.schema, &self.addends)
        {
            self.terms = Terms::of(self.job, element, addends, chunk).await?;
        }
        Ok(())
    }

    fn text(&self) -> String {
        self.rows.text().unwrap_or("no row".into())
    }
}

/// Of the next row of each. A record's padding may hold anything.
fn likeness(one: &Side<'_>, two: &Side<'_>) -> Likeness {
    let same_if = |is_same| {
        if is_same {
            Likeness::Same
        } else {
            Likeness::Different
        }
    };
    let Some((a, b)) = one.rows.peek().zip(two.rows.peek()) else {
        return Likeness::Different;
    };
    let (Schema::Binary(element), Schema::Binary(other)) = (&one.rows.schema, &two.rows.schema)
    else {
        return same_if(trim_end(a) == trim_end(b));
    };
    if a == b || a.len() != b.len() || element.columns.len() != other.columns.len() {
        return same_if(a == b);
    }
    let cells = element.columns.iter().enumerate().map(|(place, column)| {
        let bytes = column.offset..column.offset + column.size;
        if a[bytes.clone()] == b[bytes] || column.value(a) == column.value(b) {
            return Likeness::Same;
        }
        if one.addends.is_none() || two.addends.is_none() {
            return Likeness::Different;
        }
        let cells = [(one, a), (two, b)].map(|(side, row)| {
            let at = side.rows.place() * element.columns.len() + place;
            Cell {
                row,
                terms: &side.terms,
                at,
            }
        });
        rounding::likeness(column, cells)
    });
    cells.max().unwrap_or(Likeness::Same)
}

pub async fn compare(store: &Store, job: &Job, second: &Job) -> Result<Verification> {
    let (mut one, mut two) = (
        Side::open(store, job).await?,
        Side::open(store, second).await?,
    );
    let (mut clear, mut faint, mut rounded) = (Verification::default(), Verification::default(), 0);
    for row in 0.. {
        one.fill().await?;
        two.fill().await?;
        if one.rows.peek().or(two.rows.peek()).is_none() {
            break;
        }
        let likeness = likeness(&one, &two);
        rounded += u64::from(likeness == Likeness::Rounded);
        if likeness >= Likeness::Faint {
            let found = if likeness == Likeness::Faint {
                &mut faint
            } else {
                &mut clear
            };
            found.differing += 1;
            if found.first.len() < SHOWN_ROWS {
                found.first.push(Difference {
                    row,
                    rank: one.rows.rank(),
                    first: one.text(),
                    second: two.text(),
                });
            }
        }
        one.rows.advance();
        two.rows.advance();
    }
    let is_faint = clear.differing == 0 && faint.differing > 0;
    Ok(Verification {
        rows: [one.rows.read, two.rows.read],
        faint: is_faint,
        rounded,
        ..if is_faint { faint } else { clear }
    })
}
