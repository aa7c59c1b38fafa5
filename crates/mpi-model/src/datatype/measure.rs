//! Size, bounds and extent of a datatype, and whether its description is valid.
//!
//! Libraries differ on the extents of misaligned and empty types. These are Open MPI's: it pads
//! after each block, and lets an empty member move the bounds of a struct or a vector.

use serde::{Deserialize, Serialize};

use super::{Datatype, Primitive};
use crate::LayoutError;
use crate::limits::{MAX_DEPTH, MAX_TYPE_PARTS};

/// What `MPI_Type_size`, `MPI_Type_get_extent` and `MPI_Type_get_true_extent` answer, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Measure {
    pub size: i64,
    pub lb: i64,
    pub extent: i64,
    pub true_lb: i64,
    pub true_extent: i64,
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            size,
            lb,
            extent,
            true_lb,
            true_extent,
        } = self;
        write!(
            f,
            "(size {size}, lb {lb}, extent {extent}, true lb {true_lb}, true extent {true_extent})"
        )
    }
}

pub(super) fn measure(datatype: &Datatype) -> Result<Measure, LayoutError> {
    Ok(bounds(datatype, 0, &mut 0)?.measure())
}

/// Every number fits 64 bits between steps, so one product and a few sums cannot overflow.
#[derive(Clone, Copy, Default)]
struct Bounds {
    size: i128,
    /// Lower and upper bound; none until a block is placed.
    outer: Option<(i128, i128)>,
    /// The first byte of data and the one after the last.
    data: Option<(i128, i128)>,
    /// `outer` was set by a resize, and so outranks any data placed beside it.
    marked: bool,
    alignment: i128,
}

impl Bounds {
    fn of(primitive: Primitive) -> Self {
        let size = primitive.size() as i128;
        let span = Some((0, size));
        Self {
            size,
            outer: span,
            data: span,
            marked: false,
            alignment: primitive.alignment() as i128,
        }
    }

    fn extent(&self) -> i128 {
        self.outer.map_or(0, |(lb, ub)| ub - lb)
    }

    fn measure(&self) -> Measure {
        let (true_lb, true_ub) = self.data.unwrap_or_default();
        Measure {
            size: self.size as i64,
            lb: self.outer.unwrap_or_default().0 as i64,
            extent: self.extent() as i64,
            true_lb: true_lb as i64,
            true_extent: (true_ub - true_lb) as i64,
        }
    }

    fn checked(self) -> Result<Self, LayoutError> {
        fits(self.size)?;
        for (low, high) in [self.outer, self.data].into_iter().flatten() {
            fits(fits(high)? - fits(low)?)?;
        }
        Ok(self)
    }

    /// `count` copies, the first at `offset` and each `step` bytes after the last.
    fn repeated(self, count: i64, step: i128, offset: i128) -> Result<Self, LayoutError> {
        if count == 0 {
            return Ok(Self::default());
        }
        let (last, offset) = (i128::from(count - 1) * fits(step)?, fits(offset)?);
        let spread = |(low, high)| (low + offset + last.min(0), high + offset + last.max(0));
        let size = self.size * i128::from(count);
        Self {
            size,
            outer: Some(spread(self.outer.unwrap_or_default())),
            data: self.data.map(spread),
            ..self
        }
        .checked()
    }

    fn block(self, count: i64, offset: i128) -> Result<Self, LayoutError> {
        self.repeated(count, self.extent(), offset)
    }

    fn joined(self, other: Self) -> Result<Self, LayoutError> {
        let hull = |a: Option<(i128, i128)>, b| {
            [a, b]
                .into_iter()
                .flatten()
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        let outer = match (self.marked, other.marked) {
            (true, false) => self.outer,
            (false, true) => other.outer,
            _ => hull(self.outer, other.outer),
        };
        Self {
            size: self.size + other.size,
            outer,
            data: hull(self.data, other.data),
            marked: self.marked || other.marked,
            alignment: self.alignment.max(other.alignment),
        }
        .padded()
    }

    /// Rounds the extent up to the strictest alignment, as a C compiler pads a struct.
    fn padded(mut self) -> Result<Self, LayoutError> {
        if let (false, Some((lb, ub))) = (self.marked, &mut self.outer) {
            *ub += (*lb - *ub).rem_euclid(self.alignment.max(1));
        }
        self.checked()
    }

    fn resized(self, lb: i128, extent: i128) -> Result<Self, LayoutError> {
        Self {
            outer: Some((lb, lb + extent)),
            marked: true,
            ..self
        }
        .checked()
    }
}

fn fits(bytes: i128) -> Result<i128, LayoutError> {
    if bytes.unsigned_abs() > i64::MAX as u128 {
        let message = "This type spans more than 2⁶³ bytes, which no address can reach. Check its counts and strides.";
        return Err(LayoutError::invalid("", message));
    }
    Ok(bytes)
}

fn natural(field: &str, value: i64) -> Result<i64, LayoutError> {
    if value < 0 {
        return Err(LayoutError::invalid(
            field,
            format!("{value} is negative. Use 0 or more."),
        ));
    }
    Ok(value)
}

fn same_length(field: &str, array: &[i64], other: &str, length: usize) -> Result<(), LayoutError> {
    if array.len() != length {
        let message = format!(
            "It has {} entries and `{other}` has {length}. Give both the same number.",
            array.len()
        );
        return Err(LayoutError::invalid(field, message));
    }
    Ok(())
}

fn bounds(datatype: &Datatype, depth: usize, parts: &mut usize) -> Result<Bounds, LayoutError> {
    *parts += match datatype {
        Datatype::Primitive(primitive) => return Ok(Bounds::of(*primitive)),
        Datatype::Indexed { blocklengths, .. } | Datatype::Hindexed { blocklengths, .. } => {
            blocklengths.len()
        }
        Datatype::Struct { fields } => fields.len(),
        Datatype::Subarray { sizes, .. } => sizes.len(),
        _ => 1,
    };
    if *parts > MAX_TYPE_PARTS {
        let message = format!(
            "A datatype may have {MAX_TYPE_PARTS} blocks and fields in all. Describe regular ones with a vector."
        );
        return Err(LayoutError::too_large("", message));
    }
    if depth >= MAX_DEPTH && !matches!(datatype, Datatype::Pair(_)) {
        let message = format!("Constructors may nest {MAX_DEPTH} deep. Merge some of them.");
        return Err(LayoutError::invalid("", message));
    }
    construct(datatype, &mut |of| bounds(of, depth + 1, parts))
        .map_err(|error| error.within(datatype.name()))
}

/// The bounds of one constructor, given a way to find those of the types inside it.
fn construct(
    datatype: &Datatype,
    inner: &mut dyn FnMut(&Datatype) -> Result<Bounds, LayoutError>,
) -> Result<Bounds, LayoutError> {
    let mut inside = |of| inner(of).map_err(|error| error.within("of"));
    match datatype {
        Datatype::Primitive(primitive) => Ok(Bounds::of(*primitive)),
        Datatype::Pair(pair) => {
            let [value, index] = pair.parts().map(Bounds::of);
            value.joined(index.block(1, pair.index_offset() as i128)?)
        }
        Datatype::Contiguous { count, of } => {
            let (of, count) = (inside(of)?, natural("count", *count)?);
            of.block(if of.size == 0 { 0 } else { count }, 0)
        }
        Datatype::Vector {
            count,
            blocklength,
            stride,
            of,
        } => {
            let of = inside(of)?;
            strided(of, *count, *blocklength, i128::from(*stride) * of.extent())
        }
        Datatype::Hvector {
            count,
            blocklength,
            stride_bytes,
            of,
        } => strided(inside(of)?, *count, *blocklength, (*stride_bytes).into()),
        Datatype::Indexed {
            blocklengths,
            displs,
            of,
        } => {
            same_length("displs", displs, "blocklengths", blocklengths.len())?;
            let of = inside(of)?;
            indexed(of, blocklengths, displs, of.extent())
        }
        Datatype::Hindexed {
            blocklengths,
            offsets,
            of,
        } => {
            same_length("offsets", offsets, "blocklengths", blocklengths.len())?;
            indexed(inside(of)?, blocklengths, offsets, 1)
        }
        Datatype::Struct { fields } => {
            let mut all = Bounds::default();
            for (index, field) in fields.iter().enumerate() {
                let block = inside(&field.of)
                    .and_then(|of| of.block(natural("count", field.count)?, field.offset.into()))
                    .map_err(|error| error.within(&format!("fields[{index}]")))?;
                all = all.joined(block)?;
            }
            Ok(all)
        }
        Datatype::Subarray {
            sizes,
            subsizes,
            starts,
            order,
            of,
        } => {
            valid_subarray(sizes, subsizes, starts)?;
            let mut all = inside(of)?;
            let mut step = all.extent();
            for axis in order.fastest_first(sizes.len()) {
                all = all.repeated(subsizes[axis], step, i128::from(starts[axis]) * step)?;
                step = fits(step * i128::from(sizes[axis]))?;
            }
            all.resized(0, step)
        }
        Datatype::Resized { lb, extent, of } => inside(of)?.resized((*lb).into(), (*extent).into()),
    }
}

fn strided(of: Bounds, count: i64, blocklength: i64, step: i128) -> Result<Bounds, LayoutError> {
    let (blocklength, count) = (
        natural("blocklength", blocklength)?,
        natural("count", count)?,
    );
    let count = if blocklength == 0 { 0 } else { count };
    of.block(blocklength, 0)?.repeated(count, step, 0)?.padded()
}

fn indexed(of: Bounds, lengths: &[i64], places: &[i64], unit: i128) -> Result<Bounds, LayoutError> {
    let mut all = Bounds::default();
    for (&length, &place) in lengths.iter().zip(places) {
        all = all.joined(of.block(natural("blocklengths", length)?, i128::from(place) * unit)?)?;
    }
    Ok(if of.size == 0 { Bounds::default() } else { all })
}

fn valid_subarray(sizes: &[i64], subsizes: &[i64], starts: &[i64]) -> Result<(), LayoutError> {
    if !(1..=MAX_DEPTH).contains(&sizes.len()) {
        return Err(LayoutError::invalid(
            "sizes",
            format!("Give from 1 to {MAX_DEPTH} dimensions."),
        ));
    }
    same_length("subsizes", subsizes, "sizes", sizes.len())?;
    same_length("starts", starts, "sizes", sizes.len())?;
    for (axis, ((&size, &subsize), &start)) in sizes.iter().zip(subsizes).zip(starts).enumerate() {
        if natural("starts", start)? > natural("sizes", size)? - natural("subsizes", subsize)? {
            let message = format!(
                "In dimension {axis}, {subsize} elements from index {start} do not fit in {size}. Starts count from 0, in Fortran too."
            );
            return Err(LayoutError::invalid("starts", message));
        }
    }
    Ok(())
}

impl super::Order {
    /// The axes of an array, from the one whose neighbours are adjacent in memory.
    pub fn fastest_first(self, axes: usize) -> impl Iterator<Item = usize> {
        (0..axes).map(move |axis| {
            if self == Self::C {
                axes - 1 - axis
            } else {
                axis
            }
        })
    }
}
