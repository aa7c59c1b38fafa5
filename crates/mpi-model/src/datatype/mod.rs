//! MPI datatypes as descriptions: a predefined type, or a constructor over other types.

mod decoded;
mod digest;
mod element;
mod json;
mod measure;
mod primitive;
mod signature;
mod spelling;
mod typemap;

use serde::{Deserialize, Serialize};

use crate::LayoutError;
pub use decoded::{Combiner, Contents, DecodedType};
pub use element::Element;
pub use measure::Measure;
pub use primitive::{Kind, Pair, Primitive};
pub use signature::Agreement;
pub use signature::Comparison;
pub use typemap::Node;
pub use typemap::{Run, Runs, Typemap};

/// `stride` and `displs` are in extents of `of`; `stride_bytes`, `offsets`, `lb` and `extent` in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Datatype {
    Contiguous {
        count: i64,
        of: Box<Datatype>,
    },
    Vector {
        count: i64,
        blocklength: i64,
        stride: i64,
        of: Box<Datatype>,
    },
    Hvector {
        count: i64,
        blocklength: i64,
        stride_bytes: i64,
        of: Box<Datatype>,
    },
    Indexed {
        blocklengths: Vec<i64>,
        displs: Vec<i64>,
        of: Box<Datatype>,
    },
    Hindexed {
        blocklengths: Vec<i64>,
        offsets: Vec<i64>,
        of: Box<Datatype>,
    },
    Struct {
        fields: Vec<Field>,
    },
    Subarray {
        sizes: Vec<i64>,
        subsizes: Vec<i64>,
        starts: Vec<i64>,
        order: Order,
        of: Box<Datatype>,
    },
    Resized {
        lb: i64,
        extent: i64,
        of: Box<Datatype>,
    },
    #[serde(untagged)]
    Primitive(Primitive),
    #[serde(untagged)]
    Pair(Pair),
}

/// One member of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", schema(as = StructField))]
pub struct Field {
    /// Empty if the field has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// In bytes.
    pub offset: i64,
    #[serde(default = "one")]
    pub count: i64,
    #[cfg_attr(feature = "schema", schema(no_recursion))]
    pub of: Datatype,
}

fn one() -> i64 {
    1
}

/// Which index of an array varies fastest: C's last, or Fortran's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "schema", schema(as = ArrayOrder))]
pub enum Order {
    #[default]
    #[serde(alias = "C", alias = "MPI_ORDER_C")]
    C,
    #[serde(
        alias = "f",
        alias = "F",
        alias = "Fortran",
        alias = "MPI_ORDER_FORTRAN"
    )]
    Fortran,
}

impl From<Primitive> for Datatype {
    fn from(primitive: Primitive) -> Self {
        Self::Primitive(primitive)
    }
}

impl Datatype {
    /// A predefined type, as people spell it: `MPI_INT`, `int`, `MPI.DOUBLE`, `float64`, `real(8)`.
    pub fn named(name: &str) -> Result<Self, LayoutError> {
        spelling::named(name)
    }

    pub const fn byte() -> Self {
        Self::Primitive(Primitive::Byte)
    }

    /// Size, bounds and extent. Also tells whether the description is valid and within the limits.
    pub fn measure(&self) -> Result<Measure, LayoutError> {
        measure::measure(self)
    }

    pub fn as_primitive(&self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(*primitive),
            _ => None,
        }
    }

    /// The MPI name, or the constructor's.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Primitive(primitive) => primitive.name(),
            Self::Pair(pair) => pair.name(),
            Self::Contiguous { .. } => "contiguous",
            Self::Vector { .. } => "vector",
            Self::Hvector { .. } => "hvector",
            Self::Indexed { .. } => "indexed",
            Self::Hindexed { .. } => "hindexed",
            Self::Struct { .. } => "struct",
            Self::Subarray { .. } => "subarray",
            Self::Resized { .. } => "resized",
        }
    }
}
