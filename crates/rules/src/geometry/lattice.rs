//! A run of bytes repeated along any number of strides.

use super::solve::{Term, solve};
use super::{Budget, Exhausted, Range, div_ceil};

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub stride: i128,
    pub count: i128,
}

#[derive(Clone, Debug)]
pub struct Lattice {
    /// The lowest byte.
    pub offset: i128,
    /// Bytes in each run.
    pub len: i128,
    /// By rising stride. Strides are positive, and counts at least 2.
    pub axes: Vec<Axis>,
    /// It was repeated with a stride of 0, so every byte is in it more than once.
    doubled: bool,
}

impl Lattice {
    pub fn run(offset: i128, len: i128) -> Self {
        Self {
            offset,
            len,
            axes: Vec::new(),
            doubled: false,
        }
    }

    pub fn is_run(&self) -> bool {
        self.axes.is_empty() && !self.doubled
    }

    /// `count` copies, the first moved by `offset`, and each `stride` after the last.
    pub fn repeated(&self, offset: i128, count: i128, stride: i128) -> Self {
        let mut all = self.clone();
        all.offset += offset + ((count - 1) * stride).min(0);
        if count == 1 || stride == 0 {
            all.doubled |= count > 1;
            return all;
        }
        let mut axes = std::mem::take(&mut all.axes);
        let stride = stride.abs();
        axes.insert(
            axes.partition_point(|axis| axis.stride < stride),
            Axis { stride, count },
        );
        for axis in axes {
            match all.axes.last_mut() {
                None if axis.stride == all.len => all.len *= axis.count,
                Some(below) if axis.stride == below.stride * below.count => {
                    below.count *= axis.count
                }
                _ => all.axes.push(axis),
            }
        }
        all
    }

    fn span(&self, axes: &[Axis]) -> i128 {
        self.len
            + axes
                .iter()
                .map(|axis| (axis.count - 1) * axis.stride)
                .sum::<i128>()
    }

    pub fn hull(&self) -> Range {
        (self.offset, self.offset + self.span(&self.axes))
    }

    /// A range that holds the remainder of every byte on division by `modulus`.
    pub(super) fn residues(&self, modulus: i128) -> Range {
        let moving = self
            .axes
            .iter()
            .map(|axis| (axis.count - 1) * (axis.stride % modulus));
        let start = self.offset.rem_euclid(modulus);
        let end = start + self.len + moving.sum::<i128>();
        if end <= modulus {
            (start, end)
        } else {
            (0, modulus)
        }
    }

    /// Some bytes that are in both.
    pub(super) fn meets(
        &self,
        other: &Self,
        budget: &mut Budget,
    ) -> Result<Option<Range>, Exhausted> {
        let own = self.axes.iter().map(|a| Term {
            stride: a.stride,
            min: 0,
            max: a.count - 1,
        });
        let others = other.axes.iter().map(|a| Term {
            stride: a.stride,
            min: 1 - a.count,
            max: 0,
        });
        let mut terms: Vec<Term> = own.chain(others).collect();
        terms.sort_unstable_by_key(|term| -term.stride);
        terms.dedup_by(|term, kept| {
            let same = term.stride == kept.stride;
            if same {
                (kept.min, kept.max) = (kept.min + term.min, kept.max + term.max);
            }
            same
        });
        self.shared_run(other, &terms, budget)
    }

    /// The start of a run that holds `byte`.
    pub(super) fn run_at(
        &self,
        byte: i128,
        budget: &mut Budget,
    ) -> Result<Option<i128>, Exhausted> {
        let term = |a: &Axis| Term {
            stride: a.stride,
            min: 0,
            max: a.count - 1,
        };
        let terms: Vec<Term> = self.axes.iter().rev().map(term).collect();
        let found = solve(
            &terms,
            byte - self.offset - self.len + 1,
            byte - self.offset,
            budget,
        )?;
        Ok(found.map(|(moved, _)| self.offset + moved))
    }

    /// Some bytes that are in it twice.
    pub(super) fn meets_itself(&self, budget: &mut Budget) -> Result<Option<Range>, Exhausted> {
        if self.doubled {
            return Ok(Some((self.offset, self.offset + self.len)));
        }
        // Two different runs differ along some highest axis.
        for (top, axis) in self.axes.iter().enumerate() {
            if axis.stride >= self.span(&self.axes[..top]) {
                continue;
            }
            let either_way = |a: &Axis| Term {
                stride: a.stride,
                min: 1 - a.count,
                max: a.count - 1,
            };
            let mut terms: Vec<Term> = self.axes[..=top].iter().rev().map(either_way).collect();
            terms[0].min = 1;
            if let Some(shared) = self.shared_run(self, &terms, budget)? {
                return Ok(Some(shared));
            }
        }
        Ok(None)
    }

    fn shared_run(
        &self,
        other: &Self,
        terms: &[Term],
        budget: &mut Budget,
    ) -> Result<Option<Range>, Exhausted> {
        let apart = other.offset - self.offset;
        let found = solve(terms, apart - self.len + 1, apart + other.len - 1, budget)?;
        Ok(found.map(|(own, others)| {
            let (a, b) = (self.offset + own, other.offset + others);
            (a.max(b), (a + self.len).min(b + other.len))
        }))
    }

    /// Visits each run that reaches into `window`, cut to it.
    pub fn runs_in(
        &self,
        window: Range,
        budget: &mut Budget,
        visit: &mut dyn FnMut(Range),
    ) -> Result<(), Exhausted> {
        self.descend(self.offset, &self.axes, window, budget, visit)
    }

    fn descend(
        &self,
        start: i128,
        axes: &[Axis],
        window: Range,
        budget: &mut Budget,
        visit: &mut dyn FnMut(Range),
    ) -> Result<(), Exhausted> {
        budget.spend(1)?;
        let Some((axis, below)) = axes.split_last() else {
            let run = (start.max(window.0), (start + self.len).min(window.1));
            if run.0 < run.1 {
                (0..=u8::from(self.doubled)).for_each(|_| visit(run));
            }
            return Ok(());
        };
        let first = div_ceil(window.0 + 1 - start - self.span(below), axis.stride).max(0);
        let end = div_ceil(window.1 - start, axis.stride).min(axis.count);
        (first..end).try_for_each(|index| {
            self.descend(start + index * axis.stride, below, window, budget, visit)
        })
    }
}
