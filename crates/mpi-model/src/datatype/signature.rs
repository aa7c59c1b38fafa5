//! Compares type signatures, the sequences of base types that two sides send and expect.
//!
//! A sequence may hold 2⁶³ values, so it is compared by a polynomial hash that follows its
//! description. Sequences of a single base type, the usual case, are compared exactly.

use super::Primitive;
use super::digest::Digest;
use super::typemap::{Node, Typemap};

/// How two type signatures relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    Same,
    /// One is the start of the other. The lengths are in values, or in bytes beside `MPI_PACKED`.
    Lengths(i128, i128),
    /// They first differ at the value with this index.
    Types {
        index: i128,
        first: Primitive,
        second: Primitive,
    },
}

/// Two types compared once, so that any counts of them are compared at no further cost.
#[derive(Clone, Copy)]
pub struct Comparison {
    /// The length of one item of each.
    lengths: [i128; 2],
    /// Where they first differ, if both are repeated without end.
    difference: Option<(i128, Primitive, Primitive)>,
}

impl Comparison {
    pub fn new(first: &Typemap, second: &Typemap) -> Self {
        let (a, b) = (first.digest, second.digest);
        if [a.only, b.only].contains(&Some(Primitive::Packed)) {
            return Self {
                lengths: [a.bytes, b.bytes],
                difference: None,
            };
        }
        let agree = |n| match (a.only, b.only) {
            _ if a.len == 0 || b.len == 0 || std::ptr::eq(first, second) => true,
            (Some(a), Some(b)) => a.matches(b),
            _ => first.prefix(n).0.hash == second.prefix(n).0.hash,
        };
        // Two periodic sequences that agree over both periods together agree for ever (Fine and Wilf).
        let (mut index, mut differs) = (0, a.len + b.len);
        let difference = (!agree(differs)).then(|| {
            while differs - index > 1 {
                let middle = index + (differs - index) / 2;
                *if agree(middle) {
                    &mut index
                } else {
                    &mut differs
                } = middle;
            }
            (index, first.prefix(index).1, second.prefix(index).1)
        });
        Self {
            lengths: [a.len, b.len],
            difference,
        }
    }

    pub fn of_counts(&self, first: i64, second: i64) -> Agreement {
        let (a, b) = (
            self.lengths[0] * i128::from(first.max(0)),
            self.lengths[1] * i128::from(second.max(0)),
        );
        match self.difference {
            Some((index, first, second)) if index < a.min(b) => Agreement::Types {
                index,
                first,
                second,
            },
            _ if a == b => Agreement::Same,
            _ => Agreement::Lengths(a, b),
        }
    }
}

impl Typemap {
    /// Compares `count` items of this type with `other_count` of the other.
    /// `MPI_PACKED` matches any type of the same size.
    pub fn compare(&self, count: i64, other: &Self, other_count: i64) -> Agreement {
        Comparison::new(self, other).of_counts(count, other_count)
    }

    /// The digest of the first `n` values of this type repeated without end, and the next value.
    fn prefix(&self, n: i128) -> (Digest, Primitive) {
        let parts = match &self.node {
            Node::Run(primitive, _) => return (Digest::of(*primitive).repeated(n), *primitive),
            Node::Parts(parts) => parts,
        };
        let (items, left) = (self.digest.repeated(n / self.values()), n % self.values());
        let part = self.before.partition_point(|before| before.len <= left) - 1;
        let (rest, next) = parts[part].of.prefix(left - self.before[part].len);
        (items.then(self.before[part]).then(rest), next)
    }
}
