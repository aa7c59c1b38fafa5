//! The memory that a buffer lies in, and the type that the program declared for it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Kind, Primitive, Run};

/// A place in a program's code, numbered by the process that recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlaceId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    /// The call touches no byte of it.
    Untouched,
    Unknown(Unknown),
    Known(Region),
}

/// Why a buffer's bounds are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unknown {
    StackWithoutDebugInfo,
    UnnamedStack,
    NoSymbol,
    /// The datatype reaches into several variables by their addresses.
    Scattered,
    Elsewhere,
}

/// The allocation that a buffer lies in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub storage: Storage,
    pub bytes: Bytes,
    /// Where the buffer's pointer is in it.
    pub offset: Bytes,
    /// The call touches bytes outside it.
    pub overrun: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    Heap {
        allocated: PlaceId,
        /// The caller's variables that point to the block's start. Some may be stale.
        pointers: Vec<Pointer>,
    },
    Stack(Arc<Variable>),
    Static(Arc<Variable>),
    Python(PythonArray),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Its `element` is the type pointed to.
    pub variable: Arc<Variable>,
    /// For a `std::vector`: its size, which may be less than the block's.
    pub used: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonArray {
    pub class: PythonClass,
    /// `None` for a dtype that no datatype matches.
    pub element: Option<DeclaredType>,
    pub order: ArrayOrder,
    /// Where the view that was passed ends, if the call reaches outside it.
    pub view_end: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PythonClass {
    NumPy,
    /// With the name of its Python type.
    Other(String),
}

/// How a Python array lies in memory. The numbers are the lengths of its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArrayOrder {
    /// At most one of its axes is longer than 1.
    Flat {
        items: i64,
    },
    Rows {
        first_axis: i64,
        last_axis: i64,
    },
    Columns {
        first_axis: i64,
        last_axis: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub element: Option<DeclaredType>,
    /// The compiler keeps a variable of another type in the same bytes, so the call may mean that one.
    pub is_shared: bool,
}

/// What a variable is, or is an array of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredType {
    /// As the source or NumPy spells it. `None` for a struct or record that has no name.
    pub name: Option<String>,
    pub bytes: Bytes,
    pub fields: Vec<Values>,
    /// Set if it is one number, as against a struct or a pointer.
    pub scalar: Option<Kind>,
    /// It is a struct that the program declared, even if that holds just one number.
    pub is_struct: bool,
    /// The variable is one pointer, and no array of them.
    pub is_pointer: bool,
    pub is_fortran: bool,
}

/// Adjacent values of one class. A complex number is two floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values {
    /// In bytes, as is `width`.
    pub offset: i64,
    pub count: i64,
    pub width: i64,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    Signed,
    Unsigned,
    /// An integer that may be declared with either sign, such as an enum.
    Integer,
    Logical,
    Float,
    /// Only in a variable; no datatype has one.
    Pointer,
    /// Bytes that may stand for anything.
    Raw,
}

impl Values {
    pub fn end(&self) -> i64 {
        self.offset
            .saturating_add(self.count.saturating_mul(self.width))
    }
}

/// A datatype's values, in the terms of a declared type.
impl From<Run> for Values {
    fn from(run: Run) -> Self {
        use Primitive::*;
        let size = run.primitive.size() as i64;
        let (parts, class) = match (run.primitive, run.primitive.kind()) {
            (SignedChar | UnsignedChar, _) | (_, Kind::Char | Kind::Byte) => (size, Class::Raw),
            (Aint | Offset | Count, _) => (1, Class::Integer),
            (_, Kind::Signed) => (1, Class::Signed),
            (_, Kind::Unsigned) => (1, Class::Unsigned),
            (_, Kind::Bool) => (1, Class::Logical),
            (_, Kind::Float) => (1, Class::Float),
            (_, Kind::Complex) => (2, Class::Float),
        };
        Self {
            offset: run.offset as i64,
            count: i64::try_from(run.values).map_or(i64::MAX, |n| n.saturating_mul(parts)),
            width: size / parts,
            class,
        }
    }
}
