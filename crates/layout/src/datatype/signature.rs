//! Compares type signatures, the sequences of base types that two sides send and expect.
//!
//! A sequence may hold 2⁶³ values, so it is compared by a polynomial hash that follows its
//! description. Sequences of a single base type, the usual case, are compared exactly.

use super::typemap::{Node, Typemap};
use super::{Kind, Primitive};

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

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned | Kind::Char) && self != Self::Character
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

impl Typemap {
    /// Compares `count` items of this type with `other_count` of the other.
    /// `MPI_PACKED` matches any type of the same size.
    pub fn compare(&self, count: i64, other: &Self, other_count: i64) -> Agreement {
        let (a, b) = (self.digest, other.digest);
        let (count, other_count) = (i128::from(count.max(0)), i128::from(other_count.max(0)));
        let by_length = |a, b| {
            if a == b {
                Agreement::Same
            } else {
                Agreement::Lengths(a, b)
            }
        };
        if [a.only, b.only].contains(&Some(Primitive::Packed)) {
            return by_length(a.bytes * count, b.bytes * other_count);
        }
        let (len, other_len) = (a.len * count, b.len * other_count);
        // Two periodic sequences that agree over both periods together agree for ever (Fine and Wilf).
        let shared = len.min(other_len).min(a.len + b.len);
        let agree = |n| match (a.only, b.only) {
            _ if n == 0 || std::ptr::eq(self, other) => true,
            (Some(a), Some(b)) => a.matches(b),
            _ => self.prefix(n).0.hash == other.prefix(n).0.hash,
        };
        if agree(shared) {
            return by_length(len, other_len);
        }
        let (mut index, mut differs) = (0, shared);
        while differs - index > 1 {
            let middle = index + (differs - index) / 2;
            if agree(middle) {
                index = middle;
            } else {
                differs = middle;
            }
        }
        Agreement::Types {
            index,
            first: self.prefix(index).1,
            second: other.prefix(index).1,
        }
    }

    /// The digest of the first `n` values of this type repeated without end, and the next value.
    fn prefix(&self, n: i128) -> (Digest, Primitive) {
        let parts = match &self.node {
            Node::Run(primitive, _) => return (Digest::of(*primitive).repeated(n), *primitive),
            Node::Parts(parts) => parts,
        };
        let (mut before, mut left) = (self.digest.repeated(n / self.values()), n % self.values());
        for part in parts {
            let whole = part.of.digest.repeated(part.copies());
            if left < whole.len {
                let (rest, next) = part.of.prefix(left);
                return (before.then(rest), next);
            }
            (before, left) = (before.then(whole), left - whole.len);
        }
        unreachable!("the parts hold all of the values")
    }
}
