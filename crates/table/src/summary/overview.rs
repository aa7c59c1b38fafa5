//! Adds the digests of a result's chunks up to figures, a line plot and a histogram per column.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Digest, MAX_COLUMNS, Moments, Point, histogram::Bins};

/// About how many points a plot has; changes of rank add up to half as many again.
const POINTS: u64 = 512;
/// Past this many ranks, neighbours share a series.
const SERIES: u32 = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ResultOverview)]
pub struct Overview {
    pub rows: u64,
    /// How many columns of the result stand before `columns`.
    #[serde(default)]
    pub first_column: usize,
    /// How many columns the result has.
    #[serde(default)]
    pub total_columns: usize,
    /// At most 32.
    pub columns: Vec<ColumnOverview>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnOverview {
    pub name: String,
    /// Cells that are finite numbers. The figures and plots are of these.
    pub numbers: u64,
    pub infinite: u64,
    /// Empty, NaN or NA.
    pub missing: u64,
    pub text: u64,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub mean: Option<f64>,
    /// The sample standard deviation.
    pub deviation: Option<f64>,
    /// In row order. The rows between two points hold no finite number.
    pub points: Vec<Point>,
    pub histogram: Option<Histogram>,
}

/// Bin `i` holds the values from `start + i × width` up to the next bin's start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Histogram {
    pub start: f64,
    pub width: f64,
    /// At most 33, each with the same number of counts, at most 64.
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = HistogramSeries)]
pub struct Series {
    /// The first and last rank counted here; null for rows that no one rank wrote.
    pub ranks: Option<[u32; 2]>,
    pub counts: Vec<u64>,
}

#[derive(Clone, Default)]
struct ColumnTotals {
    moments: Moments,
    /// For each series, and last for no rank.
    bins: Vec<Bins>,
    points: Vec<Point>,
}

/// Takes digests in row order, in constant memory.
#[derive(Clone)]
pub struct Totals {
    ranks: u32,
    ranks_per_series: u32,
    rows_per_point: u64,
    rows: u64,
    columns: Vec<ColumnTotals>,
}

impl Totals {
    /// For a result of about `rows` rows, from `ranks` ranks.
    pub fn new(rows: u64, ranks: u32) -> Self {
        let column = ColumnTotals {
            bins: vec![Bins::default(); SERIES as usize + 1],
            ..ColumnTotals::default()
        };
        Self {
            ranks,
            ranks_per_series: ranks.div_ceil(SERIES).max(1),
            rows_per_point: rows.div_ceil(POINTS).max(1),
            rows: 0,
            columns: vec![column; MAX_COLUMNS],
        }
    }

    /// How many points a digest of `rows` rows needs to give the plot its full detail.
    pub fn points_for(&self, rows: u64) -> usize {
        rows.div_ceil(self.rows_per_point) as usize
    }

    /// Whether `digest` is fine enough that the plot would hide no gap wider than a point.
    pub fn shows_gaps(&self, digest: &Digest) -> bool {
        digest.step <= self.rows_per_point || !digest.has_gaps()
    }

    /// `index` is that of the digest's first row, and `rank` that of all its rows.
    pub fn add(&mut self, digest: &Digest, rank: Option<u32>, index: u64) {
        self.rows += digest.rows;
        for (totals, column) in self.columns.iter_mut().zip(&digest.columns) {
            totals.moments.merge(&column.moments);
            for (own, bins) in &column.bins {
                let series = own.or(rank).map_or(SERIES, |rank| {
                    (rank / self.ranks_per_series).min(SERIES - 1)
                });
                totals.bins[series as usize].merge(bins);
            }
            for point in &column.points {
                let point = Point {
                    index: index + point.index,
                    rank: point.rank.or(rank),
                    ..point.clone()
                };
                let place = point.index / self.rows_per_point;
                let spare = (totals.points.len() as u64) < place + POINTS / 2;
                let parts_ranks = |last: &Point| {
                    spare
                        && last.rank != point.rank
                        && last.by_rank.is_empty()
                        && point.by_rank.is_empty()
                };
                match totals.points.last_mut() {
                    Some(last)
                        if last.index / self.rows_per_point == place && !parts_ranks(last) =>
                    {
                        last.join(&point);
                    }
                    _ => totals.points.push(point),
                }
            }
        }
    }

    /// `names` are those of all columns, and the digests started at `first_column`.
    pub fn finish(self, names: &[&str], first_column: usize) -> Overview {
        let shown = names.iter().skip(first_column);
        let columns = self.columns.iter().zip(shown).map(|(totals, name)| {
            let moments = totals.moments;
            let figure = |value: f64| (moments.numbers > 0 && value.is_finite()).then_some(value);
            ColumnOverview {
                name: (*name).to_owned(),
                numbers: moments.numbers,
                infinite: moments.infinite,
                missing: moments.missing,
                text: moments.text,
                min: figure(moments.min),
                max: figure(moments.max),
                mean: figure(moments.mean),
                deviation: figure((moments.spread / (moments.numbers as f64 - 1.0)).sqrt()),
                points: totals.points.clone(),
                histogram: (moments.numbers > 0).then(|| self.histogram(totals)),
            }
        });
        Overview {
            rows: self.rows,
            first_column,
            total_columns: names.len(),
            columns: columns.collect(),
        }
    }

    fn histogram(&self, totals: &ColumnTotals) -> Histogram {
        // Bins narrower than one would leave whole numbers a comb.
        let least_power = if totals.moments.fractional {
            i32::MIN
        } else {
            0
        };
        let empty = Bins::spanning(totals.bins.iter(), least_power);
        let series = totals
            .bins
            .iter()
            .zip(0..)
            .filter(|(bins, _)| !bins.counts.is_empty())
            .map(|(bins, at)| {
                let mut all = empty.clone();
                all.add(bins);
                let first = at * self.ranks_per_series;
                let last = (first + self.ranks_per_series)
                    .min(self.ranks)
                    .saturating_sub(1)
                    .max(first);
                Series {
                    ranks: (at < SERIES).then_some([first, last]),
                    counts: all.counts,
                }
            });
        let width = 2f64.powi(empty.power);
        Histogram {
            start: (empty.first as f64 * width).max(f64::MIN),
            width,
            series: series.collect(),
        }
    }
}
