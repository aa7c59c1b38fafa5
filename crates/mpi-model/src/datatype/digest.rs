//! A hash of a type signature, which can be joined and repeated without spelling the signature out.

use super::Primitive;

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
    pub bytes: i128,
    pub hash: u128,
    /// `BASE` to the power of `len`.
    shift: u128,
    /// The base type, if there is just one.
    pub only: Option<Primitive>,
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
