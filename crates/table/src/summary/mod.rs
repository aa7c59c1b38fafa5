//! Small digests of a result's chunks, made as they are stored, and the overview they add up to.
//!
//! Nothing is sampled: counts, extremes and histograms are those of every row.

mod histogram;
mod image;
mod overview;

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use self::histogram::Bins;
pub use self::image::Image;
pub use self::overview::{ColumnOverview, Histogram, Overview, Point, Series, Totals};
use crate::{
    Format,
    element::Scalar,
    number::{self, Number},
    records::{self, raw_cells, trim_end, unquote},
    schema::Schema,
    walk::Walker,
};

/// Columns after these are not summarised.
pub const MAX_COLUMNS: usize = 32;
/// Goes up when [`Digest`] changes.
const VERSION: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    rows: u64,
    /// The rows behind each pair of an envelope.
    step: u64,
    columns: Vec<ColumnDigest>,
    /// For part of an image: the array's shape, and the pixels among these rows.
    pub pixels: Option<(Vec<u64>, Vec<Option<f64>>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct ColumnDigest {
    moments: Moments,
    bins: Bins,
    /// The least and greatest number in each step of rows.
    envelope: Vec<[f64; 2]>,
}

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

    /// `None` for another version's bytes; the rows can be digested again.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(&[VERSION])?).ok()
    }

    /// Digests whole rows, with envelopes of at most `points` pairs.
    pub fn new(schema: &Schema, bytes: &[u8], points: usize) -> Self {
        let mut digest = Self::default();
        let mut add = |values: &[f64], text: u64| {
            digest.rows = values.len() as u64;
            digest.step = values.len().div_ceil(points.max(1)).max(1) as u64;
            digest
                .columns
                .push(ColumnDigest::new(values, text, digest.step as usize));
        };
        match schema {
            Schema::Binary(element) => {
                let mut values = Vec::new();
                for column in element.columns.iter().take(MAX_COLUMNS) {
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
                let mut columns: Vec<Cells> = names.iter().take(MAX_COLUMNS).map(cells).collect();
                let mut add_row = |record: &[u8], fields: usize| {
                    if fields == names.len() {
                        columns
                            .iter_mut()
                            .fold(trim_end(record), |rest, column| column.take(rest));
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

impl ColumnDigest {
    fn new(values: &[f64], text: u64, step: usize) -> Self {
        let mut moments = Moments {
            text,
            ..Moments::default()
        };
        let (mut envelope, mut sum) = (Vec::new(), 0.0);
        let only_finite = |values: &[f64]| -> Vec<f64> {
            values
                .iter()
                .copied()
                .filter(|value| value.is_finite())
                .collect()
        };
        for values in values.chunks(step) {
            let (mut extent, mut part) = extent_and_sum(values);
            let mut numbers = values.len();
            // A NaN or an infinity among them shows in their sum.
            if !part.is_finite() {
                let finite = only_finite(values);
                ((extent, part), numbers) = (extent_and_sum(&finite), finite.len());
                moments.infinite +=
                    values.iter().filter(|value| value.is_infinite()).count() as u64;
            }
            envelope.push(extent);
            sum += part;
            moments.numbers += numbers as u64;
        }
        moments.missing = values.len() as u64 - moments.numbers - moments.infinite - text;
        if moments.numbers == 0 {
            return Self {
                moments,
                ..Self::default()
            };
        }
        moments.min = envelope
            .iter()
            .map(|pair| pair[0])
            .fold(f64::INFINITY, f64::min);
        moments.max = envelope
            .iter()
            .map(|pair| pair[1])
            .fold(f64::NEG_INFINITY, f64::max);
        moments.mean = (sum / moments.numbers as f64).clamp(moments.min, moments.max);
        if !sum.is_finite() {
            moments.mean = f64::NAN;
        }
        let finite = match moments.numbers == values.len() as u64 {
            true => Cow::Borrowed(values),
            false => Cow::Owned(only_finite(values)),
        };
        moments.fractional = finite.iter().any(|&value| value != value as i64 as f64);
        let mut spreads = [0.0; LANES];
        in_lanes(&finite, |lane, value| {
            spreads[lane] += (value - moments.mean) * (value - moments.mean)
        });
        moments.spread = spreads.iter().sum();
        let bins = Bins::new(moments.min, moments.max, &finite);
        Self {
            moments,
            bins,
            envelope,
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
