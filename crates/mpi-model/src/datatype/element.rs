//! What a datatype is made of: its base element, and the bytes it reaches.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Datatype, Measure};

/// The one predefined type that a datatype is built from. `buffer_len` counts these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Element {
    pub datatype: Datatype,
    /// Bytes from one to the next in an array.
    pub size: i64,
}

impl Datatype {
    /// The types that this constructor is applied to.
    pub fn children(&self) -> impl Iterator<Item = &Datatype> {
        let (of, fields) = match self {
            Self::Primitive(_) | Self::Pair(_) => (None, &[][..]),
            Self::Struct { fields } => (None, &fields[..]),
            Self::Contiguous { of, .. }
            | Self::Vector { of, .. }
            | Self::Hvector { of, .. }
            | Self::Indexed { of, .. }
            | Self::Hindexed { of, .. }
            | Self::Subarray { of, .. }
            | Self::Resized { of, .. } => (Some(&**of), &[][..]),
        };
        of.into_iter().chain(fields.iter().map(|field| &field.of))
    }

    pub fn is_predefined(&self) -> bool {
        matches!(self, Self::Primitive(_) | Self::Pair(_))
    }

    /// The base element; none for a struct of mixed types.
    pub fn element(&self) -> Option<Element> {
        if self.is_predefined() {
            return Some(Element {
                datatype: self.clone(),
                size: self.measure().ok()?.extent,
            });
        }
        let mut elements = self.children().map(Self::element);
        let first = elements.next()??;
        elements
            .all(|other| other.as_ref() == Some(&first))
            .then_some(first)
    }

    /// The first `int` argument of its constructors that does not fit an `int`.
    pub fn wide_argument(&self) -> Option<i64> {
        let wide = |values: &[i64]| {
            values
                .iter()
                .copied()
                .find(|&value| i32::try_from(value).is_err())
        };
        let own = match self {
            Self::Primitive(_) | Self::Pair(_) | Self::Resized { .. } => None,
            Self::Contiguous { count, .. } => wide(&[*count]),
            Self::Vector {
                count,
                blocklength,
                stride,
                ..
            } => wide(&[*count, *blocklength, *stride]),
            Self::Hvector {
                count, blocklength, ..
            } => wide(&[*count, *blocklength]),
            Self::Indexed {
                blocklengths,
                displs,
                ..
            } => wide(blocklengths).or(wide(displs)),
            Self::Hindexed { blocklengths, .. } => wide(blocklengths),
            Self::Struct { fields } => fields.iter().find_map(|field| wide(&[field.count])),
            Self::Subarray { sizes, .. } => wide(sizes),
        };
        own.or_else(|| self.children().find_map(Self::wide_argument))
    }
}

/// A short name for messages, such as `vector of MPI_DOUBLE`.
impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Primitive(_) | Self::Pair(_) | Self::Struct { .. } => f.write_str(self.name()),
            Self::Resized { of, .. } => write!(f, "resized {of}"),
            _ => self
                .children()
                .try_for_each(|of| write!(f, "{} of {of}", self.name())),
        }
    }
}

impl Measure {
    /// The first byte that `count` items touch when they start `displ` extents from the pointer,
    /// and the byte after their last. None if they touch nothing.
    #[inline]
    pub fn reach(&self, displ: i128, count: i128) -> Option<(i128, i128)> {
        if count <= 0 || self.size == 0 {
            return None;
        }
        let (extent, true_lb) = (i128::from(self.extent), i128::from(self.true_lb));
        // A saturating product is slow, and one of two 64-bit numbers needs none.
        let at = |item: i128| match i64::try_from(item) {
            Ok(item) => i128::from(item) * extent + true_lb,
            Err(_) => item.saturating_mul(extent).saturating_add(true_lb),
        };
        let (first, last) = (at(displ), at(displ.saturating_add(count - 1)));
        Some((
            first.min(last),
            first.max(last).saturating_add(self.true_extent.into()),
        ))
    }
}
