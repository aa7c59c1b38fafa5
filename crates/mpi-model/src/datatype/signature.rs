//! Compares type signatures, the sequences of base types that two sides send and expect.
//!
//! A sequence may hold 2⁶³ values, so it is compared by a polynomial hash that follows its
//! description. Sequences of a single base type, the usual case, are compared exactly.

use super::Primitive;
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

impl Primitive {
    /// Whether the two are stored alike, as `MPI_INT` and `MPI_INT32_T` are.
    pub fn matches(self, other: Self) -> bool {
        self.class() == other.class()
    }

    fn class(self) -> u64 {
        // C's long double is padded to the size of Fortran's REAL*16, but is another format.
        let extended = matches!(
            self,
            Self::LongDouble | Self::CLongDoubleComplex | Self::CxxLongDoubleComplex
        );
        (self.size() as u64) << 4 | (self.kind() as u64) << 1 | u64::from(extended)
    }
}

/// The largest prime below 2⁶⁴.
const MODULUS: u128 = (1 << 64) - 59;
const BASE: u128 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Digest {
    pub len: i128,
    bytes: i128,
    hash: u128,
    /// `BASE` to the power of `len`.
    shift: u128,
    /// The base type, if there is just one.
    only: Option<Primitive>,
}

impl Digest {
    pub const EMPTY: Self = Self {
        len: 0,
        bytes: 0,
        hash: 0,
        shift: 1,
        only: None,
    };

    pub fn of(primitive: Primitive) -> Self {
        Self {
            len: 1,
            bytes: primitive.size() as i128,
            hash: primitive.class().into(),
            shift: BASE,
            only: Some(primitive),
        }
    }

    pub fn then(self, next: Self) -> Self {
        match (self.len, next.len) {
            (0, _) => next,
            (_, 0) => self,
            _ => Self {
                len: self.len + next.len,
                bytes: self.bytes + next.bytes,
                hash: (self.hash * next.shift + next.hash) % MODULUS,
                shift: self.shift * next.shift % MODULUS,
                only: self
                    .only
                    .filter(|a| next.only.is_some_and(|b| a.matches(b))),
            },
        }
    }

    pub fn repeated(self, count: i128) -> Self {
        match count {
            ..=0 => Self::EMPTY,
            1 => self,
            _ => {
                let half = self.repeated(count / 2);
                half.then(half).then(self.repeated(count % 2))
            }
        }
    }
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
