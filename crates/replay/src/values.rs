//! The seeded data of a replay: whole numbers that differ by rank and position, in any primitive.

use mpi_model::{Kind, Primitive, ReduceOp};

/// What a buffer holds.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// What this rank sends.
    Rank(u32),
    /// The reduction of what all ranks send.
    Reduced,
}

#[derive(Clone, Copy)]
pub(super) struct Values {
    pub ranks: i64,
    /// A power of ten above every position. Where the type has room, a value reads as its rank plus one,
    /// then its position: rank 2's second of ten is 301.
    pub scale: i64,
    pub op: Option<ReduceOp>,
    /// In a pair, the bytes from one to the next and where the index starts.
    pub pair: Option<(i64, i64)>,
    /// Data is made byte by byte, because values cross each other or the two sides cut them differently.
    pub raw: bool,
}

/// A quick, well-mixed function of both (SplitMix64's finaliser).
#[inline(always)]
fn mix(rank: i64, slot: i64) -> i64 {
    let mut x = (slot as u64).wrapping_add((rank as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((x ^ (x >> 31)) >> 1) as i64
}

/// How one type's values are chosen.
#[derive(Clone, Copy)]
enum Recipe {
    Readable {
        scale: i64,
    },
    Mixed {
        base: i64,
        mask: i64,
    },
    /// 1 or 2, with so few twos in any position that the product fits every type.
    Factor {
        ranks: i64,
    },
    /// Mostly `usual`, so that neither answer of a logical operation is constant.
    Truth {
        ranks: i64,
        usual: i64,
    },
}

impl Recipe {
    #[inline(always)]
    fn value(self, rank: i64, slot: i64) -> i64 {
        match self {
            Self::Readable { scale } => (rank + 1) * scale + slot,
            Self::Mixed { base, mask } => base + (mix(rank, slot) & mask),
            Self::Factor { ranks } => 1 + (mix(rank, slot) & i64::from((rank + slot) % ranks < 6)),
            Self::Truth { ranks, usual } => usual ^ i64::from(mix(rank, slot) % (ranks + 1) == 0),
        }
    }
}

impl Values {
    fn recipe(&self, primitive: Primitive) -> Recipe {
        let bits = match (primitive.kind(), part_size(primitive)) {
            (Kind::Float | Kind::Complex, 2) => 11,
            (Kind::Float | Kind::Complex, 4) => 24,
            (Kind::Byte, _) => 8,
            (_, size) => (8 * size as u32 - 1).min(53),
        };
        let (ranks, summed) = (self.ranks, self.op == Some(ReduceOp::Sum));
        // Sums must be exact, in whatever order the library adds.
        let room = (1i64 << bits) / if summed { ranks } else { 1 };
        match (self.op, primitive.kind()) {
            (Some(ReduceOp::Prod), _) => Recipe::Factor { ranks },
            (Some(ReduceOp::Land), _) => Recipe::Truth { ranks, usual: 1 },
            (Some(ReduceOp::Lor | ReduceOp::Lxor), _) => Recipe::Truth { ranks, usual: 0 },
            (_, Kind::Bool) => Recipe::Mixed { base: 0, mask: 1 },
            (None, Kind::Char) => Recipe::Mixed {
                base: b'A'.into(),
                mask: 31,
            },
            _ if self.scale.saturating_mul(ranks + 1) <= room && self.pair.is_none() => {
                Recipe::Readable { scale: self.scale }
            }
            _ => Recipe::Mixed {
                base: 0,
                mask: (1 << room.max(1).ilog2()) - 1,
            },
        }
    }

    /// Fills `out` with adjacent values, the first of which lies `offset` bytes from the pointer.
    pub fn write(&self, source: Source, offset: i128, primitive: Primitive, out: &mut [u8]) {
        let primitive = if self.raw { Primitive::Byte } else { primitive };
        let (recipe, offset, size) = (
            self.recipe(primitive),
            offset as i64,
            primitive.size() as i64,
        );
        let first = offset.div_euclid(size);
        match (source, self.pair) {
            (_, Some(pair)) => encode(primitive, out, |i| {
                self.located(source, offset + i * size, pair)
            }),
            (Source::Rank(rank), _) => {
                encode(primitive, out, |i| recipe.value(rank.into(), first + i))
            }
            (Source::Reduced, _) => encode(primitive, out, |i| self.reduced(recipe, first + i)),
        }
    }

    #[inline(always)]
    fn reduced(&self, recipe: Recipe, slot: i64) -> i64 {
        let (mut all, mut rank) = (recipe.value(0, slot), 1);
        while rank < self.ranks {
            let next = recipe.value(rank, slot);
            all = match self.op {
                Some(ReduceOp::Prod) => all * next,
                Some(ReduceOp::Min) => all.min(next),
                Some(ReduceOp::Max) => all.max(next),
                Some(ReduceOp::Land | ReduceOp::Band) => all & next,
                Some(ReduceOp::Lor | ReduceOp::Bor) => all | next,
                Some(ReduceOp::Lxor | ReduceOp::Bxor) => all ^ next,
                _ => all + next,
            };
            rank += 1;
        }
        all
    }

    /// Half of a pair for `MPI_MINLOC` or `MPI_MAXLOC`. The index is the rank, and ties go to the lowest.
    fn located(&self, source: Source, at: i64, (extent, index_offset): (i64, i64)) -> i64 {
        let value = |rank| mix(rank, at / extent) & 63;
        let sign = if self.op == Some(ReduceOp::Maxloc) {
            -1
        } else {
            1
        };
        let rank = match source {
            Source::Rank(rank) => rank.into(),
            Source::Reduced => (0..self.ranks)
                .min_by_key(|&rank| sign * value(rank))
                .unwrap_or(0),
        };
        if at % extent < index_offset {
            value(rank)
        } else {
            rank
        }
    }
}

/// The size of a number, or of each half of a complex one.
fn part_size(primitive: Primitive) -> usize {
    primitive.alignment()
}

/// x86's `long double`: 80 bits, with an explicit leading 1, and then padding.
fn is_x87(primitive: Primitive) -> bool {
    cfg!(target_arch = "x86_64") && primitive.name().contains("LONG_DOUBLE")
}

/// Arithmetic may leave anything in this byte of a value.
pub(super) fn is_padding(primitive: Primitive, byte: i128) -> bool {
    is_x87(primitive) && byte % 16 >= 10
}

/// The bits of exponent and of stored fraction, for the formats that Rust lacks.
fn float_format(primitive: Primitive) -> (u32, u32) {
    match part_size(primitive) {
        2 => (5, 10),
        _ if is_x87(primitive) => (15, 64),
        _ => (15, 112),
    }
}

fn encode(primitive: Primitive, out: &mut [u8], value: impl Fn(i64) -> i64) {
    #[inline(always)]
    fn each<const N: usize>(out: &mut [u8], bytes: impl Fn(i64) -> [u8; N]) {
        let (values, mut i) = (out.as_chunks_mut::<N>().0, 0);
        while i < values.len() {
            values[i] = bytes(i as i64);
            i += 1;
        }
    }
    let float = matches!(primitive.kind(), Kind::Float | Kind::Complex);
    match (float, part_size(primitive), primitive.size()) {
        (false, _, 1) => each(out, |i| [value(i) as u8]),
        (false, _, 4) => each(out, |i| (value(i) as i32).to_le_bytes()),
        (false, _, 8) => each(out, |i| value(i).to_le_bytes()),
        (true, 4, 4) => each(out, |i| (value(i) as f32).to_le_bytes()),
        (true, 8, 8) => each(out, |i| (value(i) as f64).to_le_bytes()),
        (_, part, size) => {
            for (i, slot) in out.chunks_exact_mut(size).enumerate() {
                let value = value(i as i64);
                let bits = match (float, part) {
                    (false, _) => i128::from(value) as u128,
                    (true, 4) => (value as f32).to_bits().into(),
                    (true, 8) => (value as f64).to_bits().into(),
                    (true, _) => float_bits(primitive, value),
                };
                slot.fill(0);
                slot[..part].copy_from_slice(&bits.to_le_bytes()[..part]);
            }
        }
    }
}

fn float_bits(primitive: Primitive, value: i64) -> u128 {
    let (exponent_bits, fraction_bits) = float_format(primitive);
    let Some(top) = value.unsigned_abs().checked_ilog2() else {
        return 0;
    };
    let scaled = u128::from(value.unsigned_abs())
        << (fraction_bits - u32::from(is_x87(primitive))).saturating_sub(top);
    let exponent = (1 << (exponent_bits - 1)) - 1 + u128::from(top);
    (u128::from(value < 0) << exponent_bits | exponent) << fraction_bits
        | scaled & ((1 << fraction_bits) - 1)
}

/// One value as a person reads it.
pub(super) fn show(primitive: Primitive, bytes: &[u8]) -> String {
    let part = part_size(primitive);
    let number = |bytes: &[u8]| {
        let bits = bytes
            .iter()
            .rev()
            .fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
        let text = match (primitive.kind(), part) {
            (Kind::Float | Kind::Complex, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (Kind::Float | Kind::Complex, 8) => format!("{:?}", f64::from_bits(bits as u64)),
            (Kind::Float | Kind::Complex, _) => format!("{:?}", float_value(primitive, bits)),
            (Kind::Signed, _) => {
                ((bits as i128) << (128 - 8 * part) >> (128 - 8 * part)).to_string()
            }
            (Kind::Byte, _) => format!("{bits:#04x}"),
            _ => bits.to_string(),
        };
        text.strip_suffix(".0").unwrap_or(&text).to_owned()
    };
    match bytes.split_at(part) {
        (real, []) => number(real),
        (real, imaginary) => format!("({}, {})", number(real), number(imaginary)),
    }
}

/// The nearest double.
fn float_value(primitive: Primitive, bits: u128) -> f64 {
    let (exponent_bits, fraction_bits) = float_format(primitive);
    let fraction = (bits & ((1 << fraction_bits) - 1)) as f64 / 2f64.powi(fraction_bits as i32);
    let exponent = (bits >> fraction_bits) as i32 & ((1 << exponent_bits) - 1);
    let significand = if is_x87(primitive) || exponent == 0 {
        2.0 * fraction
    } else {
        1.0 + fraction
    };
    let sign = if bits >> (fraction_bits + exponent_bits) & 1 == 1 {
        -1.0
    } else {
        1.0
    };
    sign * significand * 2f64.powi(exponent + 1 - (1 << (exponent_bits - 1)))
}
