//! MPI's predefined types, with the sizes they have on 64-bit Linux.

use serde::{Deserialize, Serialize};

/// What the bytes of a primitive mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "schema", schema(as = PrimitiveKind))]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Complex,
    Bool,
    Char,
    Byte,
}

macro_rules! primitives {
    ($($variant:ident $name:literal $size:literal $kind:ident,)*) => {
        /// A predefined type that holds one value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        pub enum Primitive {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Primitive {
            pub const ALL: &[Primitive] = &[$(Self::$variant,)*];

            /// The MPI name, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// In bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }

            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }
        }
    };
}

primitives! {
    Char "MPI_CHAR" 1 Char,
    SignedChar "MPI_SIGNED_CHAR" 1 Signed,
    UnsignedChar "MPI_UNSIGNED_CHAR" 1 Unsigned,
    Wchar "MPI_WCHAR" 4 Char,
    Short "MPI_SHORT" 2 Signed,
    UnsignedShort "MPI_UNSIGNED_SHORT" 2 Unsigned,
    Int "MPI_INT" 4 Signed,
    Unsigned "MPI_UNSIGNED" 4 Unsigned,
    Long "MPI_LONG" 8 Signed,
    UnsignedLong "MPI_UNSIGNED_LONG" 8 Unsigned,
    LongLong "MPI_LONG_LONG" 8 Signed,
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" 8 Unsigned,
    Float "MPI_FLOAT" 4 Float,
    Double "MPI_DOUBLE" 8 Float,
    LongDouble "MPI_LONG_DOUBLE" 16 Float,
    Int8 "MPI_INT8_T" 1 Signed,
    Int16 "MPI_INT16_T" 2 Signed,
    Int32 "MPI_INT32_T" 4 Signed,
    Int64 "MPI_INT64_T" 8 Signed,
    Uint8 "MPI_UINT8_T" 1 Unsigned,
    Uint16 "MPI_UINT16_T" 2 Unsigned,
    Uint32 "MPI_UINT32_T" 4 Unsigned,
    Uint64 "MPI_UINT64_T" 8 Unsigned,
    CBool "MPI_C_BOOL" 1 Bool,
    CFloatComplex "MPI_C_FLOAT_COMPLEX" 8 Complex,
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" 16 Complex,
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" 32 Complex,
    Aint "MPI_AINT" 8 Signed,
    Offset "MPI_OFFSET" 8 Signed,
    Count "MPI_COUNT" 8 Signed,
    Byte "MPI_BYTE" 1 Byte,
    Packed "MPI_PACKED" 1 Byte,
    CxxBool "MPI_CXX_BOOL" 1 Bool,
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" 8 Complex,
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" 16 Complex,
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" 32 Complex,
    Character "MPI_CHARACTER" 1 Char,
    Logical "MPI_LOGICAL" 4 Bool,
    Integer "MPI_INTEGER" 4 Signed,
    Real "MPI_REAL" 4 Float,
    DoublePrecision "MPI_DOUBLE_PRECISION" 8 Float,
    Complex "MPI_COMPLEX" 8 Complex,
    DoubleComplex "MPI_DOUBLE_COMPLEX" 16 Complex,
    Integer1 "MPI_INTEGER1" 1 Signed,
    Integer2 "MPI_INTEGER2" 2 Signed,
    Integer4 "MPI_INTEGER4" 4 Signed,
    Integer8 "MPI_INTEGER8" 8 Signed,
    Integer16 "MPI_INTEGER16" 16 Signed,
    Real2 "MPI_REAL2" 2 Float,
    Real4 "MPI_REAL4" 4 Float,
    Real8 "MPI_REAL8" 8 Float,
    Real16 "MPI_REAL16" 16 Float,
    Complex4 "MPI_COMPLEX4" 4 Complex,
    Complex8 "MPI_COMPLEX8" 8 Complex,
    Complex16 "MPI_COMPLEX16" 16 Complex,
    Complex32 "MPI_COMPLEX32" 32 Complex,
    Logical1 "MPI_LOGICAL1" 1 Bool,
    Logical2 "MPI_LOGICAL2" 2 Bool,
    Logical4 "MPI_LOGICAL4" 4 Bool,
    Logical8 "MPI_LOGICAL8" 8 Bool,
}

impl Primitive {
    /// In bytes. A complex number is aligned as its parts are.
    pub const fn alignment(self) -> usize {
        match self.kind() {
            Kind::Complex => self.size() / 2,
            _ => self.size(),
        }
    }
}

macro_rules! pairs {
    ($($variant:ident $name:literal $value:ident $index:ident,)*) => {
        /// A predefined value and index, as `MPI_MINLOC` and `MPI_MAXLOC` take.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        pub enum Pair {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Pair {
            pub const ALL: &[Pair] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The value's type and the index's.
            pub const fn parts(self) -> [Primitive; 2] {
                match self { $(Self::$variant => [Primitive::$value, Primitive::$index],)* }
            }
        }
    };
}

pairs! {
    FloatInt "MPI_FLOAT_INT" Float Int,
    DoubleInt "MPI_DOUBLE_INT" Double Int,
    LongInt "MPI_LONG_INT" Long Int,
    TwoInt "MPI_2INT" Int Int,
    ShortInt "MPI_SHORT_INT" Short Int,
    LongDoubleInt "MPI_LONG_DOUBLE_INT" LongDouble Int,
    TwoReal "MPI_2REAL" Real Real,
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" DoublePrecision DoublePrecision,
    TwoInteger "MPI_2INTEGER" Integer Integer,
}

impl Pair {
    /// Where the index starts, in bytes.
    pub const fn index_offset(self) -> usize {
        let [value, index] = self.parts();
        value.size().next_multiple_of(index.alignment())
    }
}
