//! Decides whose heading is the result's.
//!
//! The first heading to arrive is used, unless every slice that wrote it fails: a failing program
//! often prints its error where the header would be. A rank that wrote another heading waits until
//! that is known.

use std::collections::BTreeSet;

use rules::words::TAKE_LINES;
use table::Format;
use table::records::{self, column_names, trim_end};
use wire::frame::Heading;
use wire::plan::RunPlan;
use wire::valid::Split;

pub struct Headings<'a> {
    plan: &'a RunPlan,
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

impl<'a> Headings<'a> {
    pub fn new(plan: &'a RunPlan) -> Self {
        let kept = plan.heading.clone();
        Self {
            plan,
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
        let format = self.plan.spec.output.format;
        let comparison = match &self.current {
            Some((current, _)) if agree(current, heading, self.plan) => Comparison::Agrees,
            Some((current, whose)) if self.is_final && format == Format::Lines => {
                let [own, other] = [heading, current]
                    .map(|heading| lines(heading.csv.as_deref().unwrap_or_default()));
                let [own, other] = first_difference(own, other);
                return Comparison::Differs(format!(
                    "{own} in its header, where {whose} wrote {other}. Make every slice write the same header lines"
                ));
            }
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
                // Where the command runs for each row, only a program that has succeeded gives a heading.
                self.is_final = self.plan.spec.is_each();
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

    /// Forgets an attempt that is to be made again. True if its heading, which no other slice
    /// wrote, is no longer the result's.
    pub fn forget(&mut self, slice: u32) -> bool {
        self.running.remove(&slice);
        let is_unused = !self.is_final && self.running.is_empty() && self.failed.is_empty();
        self.current.take_if(|_| is_unused).is_some()
    }
}

/// Whether rows under one heading can stand under the other.
pub fn agree(one: &Heading, other: &Heading, plan: &RunPlan) -> bool {
    let is_tiled = matches!(plan.spec.split, Split::Tiles { .. });
    let key = |heading: &Heading| {
        let shape = heading.shape.as_ref().filter(|_| !is_tiled);
        let rest = shape.map(|shape| shape.get(1..).unwrap_or_default().to_vec());
        let names = heading
            .csv
            .as_deref()
            .map(|header| match plan.spec.output.format {
                Format::Lines => lines(header)
                    .map(|line| line.escape_ascii().to_string())
                    .collect(),
                _ => column_names(header),
            });
        (names, heading.datatype.clone(), heading.npy, rest)
    };
    one == other || key(one) == key(other)
}

fn lines(header: &[u8]) -> impl Iterator<Item = &[u8]> {
    records::iter(Format::Lines, header).map(trim_end)
}

fn first_difference<'a>(
    mut one: impl Iterator<Item = &'a [u8]>,
    mut other: impl Iterator<Item = &'a [u8]>,
) -> [String; 2] {
    let mut pairs = std::iter::repeat_with(|| [one.next(), other.next()]);
    let pair = pairs.find(|[one, other]| one != other || one.is_none());
    pair.unwrap_or_default().map(|line| {
        line.map_or("no more".into(), |line| {
            format!("`{}`", table::excerpt(line))
        })
    })
}

pub fn describe(heading: &Heading) -> String {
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
