//! A point of a line plot: the range of a column over a stretch of rows.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The most ranks that one point tells apart. Pages have no more colours.
const MAX_RANKS: usize = 8;

/// The range of a column over a stretch of rows, so that no spike is lost. The stretch starts and
/// ends with a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PlotPoint)]
pub struct Point {
    pub index: u64,
    pub rows: u64,
    /// Of the stretch's first row.
    pub rank: Option<u32>,
    pub min: f64,
    pub max: f64,
    /// How many of its rows hold no finite number.
    #[serde(default)]
    pub skipped: u64,
    /// Empty unless several ranks wrote the stretch. Past 8 ranks, one entry whose rank is null.
    #[serde(default)]
    pub by_rank: Vec<RankRange>,
}

/// The range of one rank's numbers in a stretch of rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RankRange {
    pub rank: Option<u32>,
    pub min: f64,
    pub max: f64,
}

impl Point {
    /// Of rows from `index` that are all numbers.
    pub(super) fn new(index: u64, rows: u64, rank: Option<u32>, [min, max]: [f64; 2]) -> Self {
        Self {
            index,
            rows,
            rank,
            min,
            max,
            skipped: 0,
            by_rank: Vec::new(),
        }
    }

    /// The row after its last.
    pub fn end(&self) -> u64 {
        self.index + self.rows
    }

    fn whole(&self) -> RankRange {
        RankRange {
            rank: self.rank,
            min: self.min,
            max: self.max,
        }
    }

    /// A range for each rank, be there one or several.
    pub fn ranges(&self) -> impl Iterator<Item = RankRange> {
        let only = self.by_rank.is_empty().then(|| self.whole());
        self.by_rank.iter().copied().chain(only)
    }

    /// Stretches this point over a later one, and over the rows between them.
    pub(super) fn join(&mut self, later: &Self) {
        self.skipped += later.skipped + later.index.saturating_sub(self.end());
        self.rows = later.end() - self.index;
        for range in later.ranges() {
            if self.by_rank.is_empty() && range.rank != self.rank {
                self.by_rank.push(self.whole());
            }
            (self.min, self.max) = (self.min.min(range.min), self.max.max(range.max));
            let known = self.by_rank.len();
            let covers =
                |own: &&mut RankRange| own.rank == range.rank || known == 1 && own.rank.is_none();
            match self.by_rank.iter_mut().find(covers) {
                Some(own) => (own.min, own.max) = (own.min.min(range.min), own.max.max(range.max)),
                None if known == 0 => {}
                None if known < MAX_RANKS && range.rank.is_some() => self.by_rank.push(range),
                None => {
                    self.by_rank = vec![RankRange {
                        rank: None,
                        ..self.whole()
                    }]
                }
            }
        }
    }
}
