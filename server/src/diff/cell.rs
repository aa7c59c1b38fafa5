//! How two cells differ, whether they are text or binary.

use std::borrow::Cow;

use serde::Deserialize;
use table::element::Value;
use table::number::{self, Number};
use table::schema::Schema;
use table::write::typed::text_cells;
use utoipa::IntoParams;

use crate::error::{Problem, Result};

/// Two numbers agree if they are within either bound. With neither, cells must be spelled alike.
#[derive(Clone, Copy, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Tolerance {
    /// Numbers agree if they differ by at most this. 0 makes `1.0` agree with `1.00`.
    pub tolerance: Option<f64>,
    /// Or by at most this share of the larger.
    pub relative_tolerance: Option<f64>,
}

impl Tolerance {
    pub const REMEDY: &str = "Give a number from 0, such as 1e-9.";

    pub(super) fn check(self) -> Result<()> {
        let fields = [
            ("tolerance", self.tolerance),
            ("relative_tolerance", self.relative_tolerance),
        ];
        let is_wrong = |bound: f64| !(0.0..=f64::MAX).contains(&bound);
        match fields.iter().find(|field| field.1.is_some_and(is_wrong)) {
            Some((field, _)) => Err(Problem::invalid(*field, Self::REMEDY)),
            None => Ok(()),
        }
    }

    fn judge(self, a: Exact, b: Exact) -> Gap {
        let size = match (a, b) {
            (Exact::Whole(a), Exact::Whole(b)) => a.abs_diff(b) as f64,
            _ => (a.real() - b.real()).abs(),
        };
        let larger = a.real().abs().max(b.real().abs());
        let bounds = [
            self.tolerance,
            self.relative_tolerance.map(|share| share * larger),
        ];
        let size = Some(size).filter(|size| size.is_finite());
        // As doubles, 3.0241 and 3.0240 are a hair more than 0.0001 apart.
        let slack = |most: f64| (larger * f64::EPSILON).min(most * 1e-6);
        let covers = |&most: &f64| size.is_some_and(|size| size <= most + slack(most));
        Gap {
            size,
            is_tolerated: bounds.iter().flatten().any(covers),
        }
    }
}

/// A whole number keeps the digits that a double would round.
#[derive(Clone, Copy)]
enum Exact {
    Whole(i128),
    Real(f64),
}

impl Exact {
    fn read(text: &[u8]) -> Option<Self> {
        match number::read(text) {
            Number::Whole(value) => Some(Self::Whole(value.into())),
            Number::Real(value) => Some(Self::Real(value)),
            Number::Missing | Number::Text => None,
        }
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

/// Between two cells that are not the same.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Gap {
    /// If both are finite numbers.
    pub size: Option<f64>,
    pub is_tolerated: bool,
}

pub(super) enum Cell<'a> {
    Text(Cow<'a, [u8]>),
    Binary(Value<'a>),
}

impl<'a> Cell<'a> {
    pub fn all(schema: &Schema, row: &'a [u8]) -> Vec<Self> {
        match schema {
            Schema::Binary(element) => {
                let values = element.columns.iter().map(|column| column.value(row));
                values.map(Self::Binary).collect()
            }
            _ => text_cells(schema, row).map(Self::Text).collect(),
        }
    }

    pub fn text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Binary(value) => {
                let mut text = Vec::new();
                value.write(&mut text);
                text.into()
            }
        }
    }

    fn number(&self) -> Option<Exact> {
        match self {
            Self::Text(text) => Exact::read(text),
            Self::Binary(Value::Signed(value)) => Some(Exact::Whole((*value).into())),
            Self::Binary(Value::Unsigned(value)) => Some(Exact::Whole((*value).into())),
            Self::Binary(value) => value.as_f64().map(Exact::Real),
        }
    }

    /// `None` if they are the same, as one NaN is with another.
    pub fn gap(&self, other: &Self, tolerance: Tolerance) -> Option<Gap> {
        let is_same = match (self, other) {
            (Self::Binary(a), Self::Binary(b)) if a == b => true,
            (Self::Binary(Value::Double(a)), Self::Binary(Value::Double(b))) => {
                a.is_nan() && b.is_nan()
            }
            _ => self.text() == other.text(),
        };
        let numbers = || self.number().zip(other.number());
        (!is_same).then(|| numbers().map_or_else(Gap::default, |(a, b)| tolerance.judge(a, b)))
    }

    /// Of two lines, in which the words that differ may all be numbers.
    pub fn gap_by_word(&self, other: &Self, tolerance: Tolerance) -> Option<Gap> {
        let (a, b) = (self.text(), other.text());
        let [ours, theirs] = [&a, &b].map(|line| {
            let words = line.split(u8::is_ascii_whitespace);
            Vec::from_iter(words.filter(|word| !word.is_empty()))
        });
        let word = |text| Cell::Text(Cow::Borrowed(text));
        let gaps = ours.iter().zip(&theirs);
        let gaps = gaps.filter_map(|(&a, &b)| word(a).gap(&word(b), tolerance));
        let widest = gaps.reduce(|all, gap| Gap {
            size: all.size.zip(gap.size).map(|(a, b)| a.max(b)),
            is_tolerated: all.is_tolerated && gap.is_tolerated,
        });
        (a != b).then(|| {
            widest
                .filter(|_| ours.len() == theirs.len())
                .unwrap_or_default()
        })
    }
}
