//! Small digests of a result's chunks, made as they are stored, and the overview they add up to.
//!
//! Nothing is sampled: counts, extremes and histograms are those of every row.

mod histogram;
mod image;
mod overview;
mod placement;
mod point;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};

use self::histogram::Bins;
pub use self::image::Image;
pub use self::overview::{ColumnOverview, Histogram, Overview, Series, Totals};
pub use self::placement::{Placement, Stretch, position};
pub use self::point::{Point, RankRange};
use crate::{
    Format,
    element::Scalar,
    number::{self, Number},
    records::{self, raw_cells, trim_end, unquote},
    schema::Schema,
    walk::Walker,
};

/// How many columns are summarised at a time.
pub const MAX_COLUMNS: usize = 32;
/// Goes up when [`Digest`] changes.
const VERSION: u8 = 2;

/// For part of an image: the array's shape, and the pixels among a chunk's rows.
type Pixels = Option<(Vec<u64>, Vec<Option<f64>>)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    rows: u64,
    /// The most rows behind a point.
    step: u64,
    /// Whether it tells apart the ranks that share its rows.
    pub has_ranks: bool,
    columns: Vec<ColumnDigest>,
    pub pixels: Pixels,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct ColumnDigest {
    moments: Moments,
    /// For each rank, or for all rows at once.
    bins: Vec<(Option<u32>, Bins)>,
    /// Their indexes count from the digest's first row.
    points: Vec<Point>,
}

/// Version 1: the rows, the step, and for each column the least and greatest number in each step.
type FirstVersion = (u64, u64, Vec<(Moments, Bins, Vec<[f64; 2]>)>, Pixels);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Moments {
    /// Finite ones.
    numbers: u64,
    infinite: u64,
    missing: u64,
    text: u64,
    fractional: bool,
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
}

impl Digest {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![VERSION]).expect("a Vec takes any write")
    }

    /// `None` for bytes that cannot be used; the rows can be digested again.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&VERSION, rest) => postcard::from_bytes(rest).ok(),
            (1, rest) => Self::upgraded(postcard::from_bytes(rest).ok()?),
            _ => None,
        }
    }

    /// Version 1 does not say which rows lack a number, so it serves only where all do or none.
    fn upgraded((rows, step, columns, pixels): FirstVersion) -> Option<Self> {
        let column = |(moments, bins, envelope): (Moments, Bins, Vec<[f64; 2]>)| {
            let point = |(at, extent): (u64, _)| {
                Point::new(at * step, step.min(rows - at * step), None, extent)
            };
            ColumnDigest {
                moments,
                bins: vec![(None, bins)],
                points: (0..).zip(envelope).map(point).collect(),
            }
        };
        let columns = columns.into_iter().map(column).collect();
        Some(Self {
            rows,
            step,
            has_ranks: false,
            columns,
            pixels,
        })
        .filter(|digest| !digest.has_gaps())
    }

    /// Whether a column has numbers in some rows and not in others.
    fn has_gaps(&self) -> bool {
        let mut columns = self.columns.iter();
        columns.any(|column| (1..self.rows).contains(&column.moments.numbers))
    }

    /// Digests [`MAX_COLUMNS`] columns of whole rows, into at most `points` points each. `owners`
    /// are runs of rank and rows, where several ranks wrote them.
    pub fn new(
        schema: &Schema,
        first_column: usize,
        bytes: &[u8],
        owners: &[(u32, u32)],
        points: usize,
    ) -> Self {
        let mut digest = Self {
            has_ranks: !owners.is_empty(),
            ..Self::default()
        };
        let mut add = |values: &[f64], text: u64| {
            digest.rows = values.len() as u64;
            digest.step = values.len().div_ceil(points.max(1)).max(1) as u64;
            digest.columns.push(ColumnDigest::new(
                values,
                text,
                owners,
                digest.step as usize,
            ));
        };
        match schema {
            Schema::Binary(element) => {
                let mut values = Vec::new();
                for column in element.columns.iter().skip(first_column).take(MAX_COLUMNS) {
                    let rows = bytes.chunks_exact(element.extent);
                    let is_text = matches!(column.scalar, Scalar::Text | Scalar::WideText);
                    values.clear();
                    match (column.scalar, column.size, element.extent) {
                        (Scalar::Float, 8, 8) => {
                            values.extend(
                                bytes
                                    .as_chunks()
                                    .0
                                    .iter()
                                    .map(|bytes| f64::from_le_bytes(*bytes)),
                            );
                        }
                        _ if is_text => values.resize(rows.len(), f64::NAN),
                        _ => values
                            .extend(rows.map(|row| column.value(row).as_f64().unwrap_or(f64::NAN))),
                    }
                    add(&values, if is_text { values.len() as u64 } else { 0 });
                }
            }
            Schema::Lines => {
                let mut column = Cells::default();
                records::iter(Format::Lines, bytes).for_each(|line| column.push(trim_end(line)));
                add(&column.values, column.text);
            }
            Schema::Csv(names) => {
                let lines = memchr::memchr_iter(b'\n', bytes)
                    .count()
                    .min(bytes.len() / names.len().max(1));
                let cells = |_| Cells {
                    values: Vec::with_capacity(lines + 1),
                    text: 0,
                };
                let mut columns: Vec<Cells> = names
                    .iter()
                    .skip(first_column)
                    .take(MAX_COLUMNS)
                    .map(cells)
                    .collect();
                let mut add_row = |record: &[u8], fields: usize| {
                    if fields == names.len() {
                        let record = trim_end(record);
                        let before = raw_cells(record, b',').take(first_column);
                        let start: usize = before.map(|cell| cell.len() + 1).sum();
                        let rest = record.get(start..).unwrap_or_default();
                        columns
                            .iter_mut()
                            .fold(rest, |rest, column| column.take(rest));
                    }
                    ControlFlow::<()>::Continue(())
                };
                let mut walker = Walker::new(b',');
                let _ = walker.walk(bytes, |record, fields| add_row(&bytes[record], fields));
                if let (last @ [_, ..], Some(fields)) =
                    (&bytes[walker.start()..], walker.unfinished_fields())
                {
                    let _ = add_row(last, fields);
                }
                columns
                    .iter()
                    .for_each(|column| add(&column.values, column.text));
            }
        }
        digest
    }
}

/// A column of text cells as numbers, with NaN for those that are none.
#[derive(Clone, Default)]
struct Cells {
    values: Vec<f64>,
    text: u64,
}

impl Cells {
    /// Adds the first cell of `record`, and returns the cells after it.
    #[inline]
    fn take<'a>(&mut self, record: &'a [u8]) -> &'a [u8] {
        let end = if let Some((value, end)) = number::leading(record) {
            self.values.push(value);
            end
        } else {
            let cell = raw_cells(record, b',').next().unwrap_or_default();
            self.push(&unquote(cell));
            cell.len()
        };
        record.get(end + 1..).unwrap_or_default()
    }

    #[inline]
    fn push(&mut self, cell: &[u8]) {
        self.values.push(match number::read(cell) {
            Number::Whole(value) => value as f64,
            Number::Real(value) => value,
            Number::Missing => f64::NAN,
            Number::Text => {
                self.text += 1;
                f64::NAN
            }
        });
    }
}

const LANES: usize = 4;

/// Deals the values out to lanes, whose sums and extremes a processor can take side by side.
#[inline(always)]
fn in_lanes(values: &[f64], mut each: impl FnMut(usize, f64)) {
    let (groups, rest) = values.as_chunks::<LANES>();
    for group in groups {
        (0..LANES).for_each(|lane| each(lane, group[lane]));
    }
    rest.iter().for_each(|&value| each(0, value));
}

/// The least and greatest value, and the sum.
fn extent_and_sum(values: &[f64]) -> ([f64; 2], f64) {
    let (mut least, mut greatest) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let mut sums = [0.0; LANES];
    in_lanes(values, |lane, value| {
        least[lane] = if value < least[lane] {
            value
        } else {
            least[lane]
        };
        greatest[lane] = if value > greatest[lane] {
            value
        } else {
            greatest[lane]
        };
        sums[lane] += value;
    });
    let extent = [
        least.into_iter().fold(f64::INFINITY, f64::min),
        greatest.into_iter().fold(f64::NEG_INFINITY, f64::max),
    ];
    (extent, sums.iter().sum())
}

/// The rows of each run of `owners`, or all `rows` as one run of no rank.
fn runs(owners: &[(u32, u32)], rows: usize) -> impl Iterator<Item = (Option<u32>, Range<usize>)> {
    let owned = owners
        .iter()
        .scan(0, move |end: &mut usize, &(rank, count)| {
            let start = *end;
            *end = (start + count as usize).min(rows);
            Some(((rank != u32::MAX).then_some(rank), start..*end))
        });
    owned.chain(owners.is_empty().then_some((None, 0..rows)))
}

fn only_finite(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().copied().filter(|value| value.is_finite())
}

/// The point of `values`, the first of which is row `index`, and the sum of its numbers.
fn point_and_sum(values: &[f64], index: usize, rank: Option<u32>) -> Option<(Point, f64)> {
    let (extent, sum) = extent_and_sum(values);
    // A NaN or an infinity among them shows in their sum.
    if sum.is_finite() {
        return Some((
            Point::new(index as u64, values.len() as u64, rank, extent),
            sum,
        ));
    }
    let first = values.iter().position(|value| value.is_finite())?;
    let rows = values.iter().rposition(|value| value.is_finite())? + 1 - first;
    let finite: Vec<f64> = only_finite(values).collect();
    let (extent, sum) = extent_and_sum(&finite);
    let mut point = Point::new((index + first) as u64, rows as u64, rank, extent);
    point.skipped = (rows - finite.len()) as u64;
    Some((point, sum))
}

fn bins_by_rank(values: &[f64], owners: &[(u32, u32)]) -> Vec<(Option<u32>, Bins)> {
    let mut numbers = BTreeMap::<_, Vec<f64>>::new();
    for (rank, rows) in runs(owners, values.len()) {
        numbers
            .entry(rank)
            .or_default()
            .extend(only_finite(&values[rows]));
    }
    numbers.retain(|_, own| !own.is_empty());
    let bins = |(rank, own): (_, Vec<f64>)| {
        let ([min, max], _) = extent_and_sum(&own);
        (rank, Bins::new(min, max, &own))
    };
    numbers.into_iter().map(bins).collect()
}

impl ColumnDigest {
    fn new(values: &[f64], text: u64, owners: &[(u32, u32)], step: usize) -> Self {
        let mut moments = Moments {
            text,
            ..Moments::default()
        };
        let (mut points, mut sum) = (Vec::<Point>::new(), 0.0);
        for (rank, mut rows) in runs(owners, values.len()) {
            while !rows.is_empty() {
                let step_start = rows.start / step * step;
                let end = rows.end.min(step_start + step);
                if let Some((point, part)) =
                    point_and_sum(&values[rows.start..end], rows.start, rank)
                {
                    sum += part;
                    moments.numbers += point.rows - point.skipped;
                    match points.last_mut() {
                        Some(last) if last.index >= step_start as u64 => last.join(&point),
                        _ => points.push(point),
                    }
                }
                rows.start = end;
            }
        }
        let finite = match moments.numbers == values.len() as u64 {
            true => Cow::Borrowed(values),
            false => {
                moments.infinite = values.iter().filter(|value| value.is_infinite()).count() as u64;
                Cow::Owned(only_finite(values).collect())
            }
        };
        moments.missing = values.len() as u64 - moments.numbers - moments.infinite - text;
        if moments.numbers == 0 {
            return Self {
                moments,
                ..Self::default()
            };
        }
        moments.min = points
            .iter()
            .map(|point| point.min)
            .fold(f64::INFINITY, f64::min);
        moments.max = points
            .iter()
            .map(|point| point.max)
            .fold(f64::NEG_INFINITY, f64::max);
        moments.mean = (sum / moments.numbers as f64).clamp(moments.min, moments.max);
        if !sum.is_finite() {
            moments.mean = f64::NAN;
        }
        moments.fractional = finite.iter().any(|&value| value != value as i64 as f64);
        let mut spreads = [0.0; LANES];
        in_lanes(&finite, |lane, value| {
            spreads[lane] += (value - moments.mean) * (value - moments.mean)
        });
        moments.spread = spreads.iter().sum();
        let bins = match owners {
            [] => vec![(None, Bins::new(moments.min, moments.max, &finite))],
            _ => bins_by_rank(values, owners),
        };
        Self {
            moments,
            bins,
            points,
        }
    }
}

impl Moments {
    /// Chan's formula, which stays accurate where the mean is far from zero.
    fn merge(&mut self, other: &Self) {
        if self.numbers == 0 {
            (self.min, self.max, self.mean, self.spread) =
                (other.min, other.max, other.mean, other.spread);
        } else if other.numbers > 0 {
            let share = other.numbers as f64 / (self.numbers + other.numbers) as f64;
            let gap = other.mean - self.mean;
            self.spread += other.spread + gap * gap * self.numbers as f64 * share;
            self.mean += gap * share;
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        }
        self.numbers += other.numbers;
        self.infinite += other.infinite;
        self.missing += other.missing;
        self.text += other.text;
        self.fractional |= other.fractional;
    }
}
