//! Decides whose heading is the result's.
//!
//! The first heading to arrive is used, unless every slice that wrote it fails: a failing program
//! often prints its error where the header would be. A rank that wrote another heading waits until
//! that is known.

use std::collections::BTreeSet;

use table::records::column_names;
use wire::frame::Heading;

use super::output_checks::TAKE_LINES;

pub struct Headings {
    is_tiled: bool,
    /// The heading, and whose it was.
    current: Option<(Heading, String)>,
    /// Whether a slice that wrote it has succeeded.
    is_final: bool,
    /// The slices that wrote it and still run, and those that wrote it and failed.
    running: BTreeSet<u32>,
    failed: Vec<u32>,
}

pub enum Comparison {
    Agrees,
    /// It is now the result's, and the rows of these failed slices no longer fit.
    Adopted {
        discard: Vec<u32>,
    },
    Waits,
    /// A clause that describes both headings.
    Differs(String),
}

impl Headings {
    pub fn new(kept: Option<Heading>, is_tiled: bool) -> Self {
        Self {
            is_tiled,
            is_final: kept.is_some(),
            current: kept.map(|heading| (heading, "a slice that was kept".into())),
            running: BTreeSet::new(),
            failed: Vec::new(),
        }
    }

    pub fn current(&self) -> Option<&Heading> {
        self.current.as_ref().map(|current| &current.0)
    }

    pub fn compare(&mut self, heading: &Heading, slice: u32, rank: usize) -> Comparison {
        let key = |heading: &Heading| {
            let shape = heading.shape.as_ref().filter(|_| !self.is_tiled);
            let rest = shape.map(|shape| shape.get(1..).unwrap_or_default().to_vec());
            (
                heading.csv.as_deref().map(column_names),
                heading.datatype.clone(),
                heading.npy,
                rest,
            )
        };
        let comparison = match &self.current {
            Some((current, _)) if key(current) == key(heading) => Comparison::Agrees,
            Some((current, whose)) if self.is_final => {
                let or_else = heading
                    .csv
                    .as_ref()
                    .map(|_| format!("; if the program prints no header, {TAKE_LINES}"));
                let (own, other, or_else) = (
                    describe(heading),
                    describe(current),
                    or_else.unwrap_or_default(),
                );
                return Comparison::Differs(format!(
                    "{own}, but {whose} wrote {other}. Make every slice write the same{or_else}"
                ));
            }
            Some(_) if !self.running.is_empty() => return Comparison::Waits,
            _ => {
                self.current = Some((heading.clone(), format!("rank {rank}")));
                Comparison::Adopted {
                    discard: std::mem::take(&mut self.failed),
                }
            }
        };
        self.running.insert(slice);
        comparison
    }

    pub fn ended(&mut self, slice: u32, succeeded: bool) {
        match self.running.remove(&slice) {
            true if succeeded => self.is_final = true,
            true => self.failed.push(slice),
            false => {}
        }
    }
}

fn describe(heading: &Heading) -> String {
    match (&heading.csv, &heading.datatype) {
        (Some(header), _) => format!("the header `{}`", table::excerpt(header)),
        (_, Some(datatype)) if heading.npy => format!(
            "a .npy of {datatype} with shape {:?}",
            heading.shape.as_deref().unwrap_or_default()
        ),
        (_, Some(datatype)) => format!("raw {datatype}"),
        _ => "no header".into(),
    }
}
