//! Reduction operations, and the datatypes that each is defined on.

use crate::{Datatype, Kind, Primitive};

named_enum! {
    pub enum ReduceOp: as_str {
        Sum "MPI_SUM",
        Prod "MPI_PROD",
        Min "MPI_MIN",
        Max "MPI_MAX",
        Land "MPI_LAND",
        Lor "MPI_LOR",
        Lxor "MPI_LXOR",
        Band "MPI_BAND",
        Bor "MPI_BOR",
        Bxor "MPI_BXOR",
        Minloc "MPI_MINLOC",
        Maxloc "MPI_MAXLOC",
        /// One made by `MPI_Op_create`.
        User "user",
    }
}

/// Whether an operation can reduce a datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Valid,
    /// The MPI standard rules it out, but Open MPI computes it.
    Nonstandard,
    Undefined,
}

/// The groups of datatypes in MPI 4.1, §6.9.2.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    CInteger,
    FortranInteger,
    FloatingPoint,
    Logical,
    Complex,
    Byte,
    Pair,
}

impl Group {
    fn of(datatype: &Datatype) -> Option<Self> {
        use Primitive::*;
        let primitive = match datatype {
            Datatype::Pair(_) => return Some(Self::Pair),
            other => other.as_primitive()?,
        };
        Some(match (primitive, primitive.kind()) {
            (Integer | Integer1 | Integer2 | Integer4 | Integer8 | Integer16, _) => {
                Self::FortranInteger
            }
            // This is wider than the standard in two ways that Open MPI and MPICH share and programs
            // rely on: MPI_CHAR is an integer, and MPI_AINT, MPI_OFFSET and MPI_COUNT take MPI_LAND.
            (Char, _) | (_, Kind::Signed | Kind::Unsigned) => Self::CInteger,
            (_, Kind::Float) => Self::FloatingPoint,
            (_, Kind::Complex) => Self::Complex,
            (_, Kind::Bool) => Self::Logical,
            (Byte, _) => Self::Byte,
            (_, Kind::Char | Kind::Byte) => return None,
        })
    }
}

/// The types that Open MPI reduces as it does C's integers, whatever their group.
fn is_integer_in_open_mpi(primitive: Primitive) -> bool {
    use Primitive::*;
    matches!(primitive, Byte | Character | Integer1 | Integer2 | Integer8)
        || matches!(primitive, Logical1 | Logical2 | Logical4 | Logical8)
}

impl ReduceOp {
    fn groups(self) -> &'static [Group] {
        use Group::*;
        match self {
            Self::Min | Self::Max => &[CInteger, FortranInteger, FloatingPoint],
            Self::Sum | Self::Prod => &[CInteger, FortranInteger, FloatingPoint, Complex],
            Self::Land | Self::Lor | Self::Lxor => &[CInteger, Logical],
            Self::Band | Self::Bor | Self::Bxor => &[CInteger, FortranInteger, Byte],
            Self::Minloc | Self::Maxloc => &[Pair],
            Self::User => &[],
        }
    }

    /// A derived datatype fits only an operation of the user's own.
    pub fn fit(self, datatype: &Datatype) -> Fit {
        let takes = |group| self.groups().contains(&group);
        if self == Self::User || Group::of(datatype).is_some_and(takes) {
            Fit::Valid
        } else if takes(Group::CInteger)
            && datatype.as_primitive().is_some_and(is_integer_in_open_mpi)
        {
            Fit::Nonstandard
        } else {
            Fit::Undefined
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_fit_the_types_that_the_standard_lists() {
        use ReduceOp::*;
        // For MPI_SUM, MPI_MAX, MPI_LAND, MPI_BOR and MPI_MAXLOC: valid, nonstandard or undefined.
        let table = [
            ("MPI_INT", "vvvv-"),
            ("MPI_CHAR", "vvvv-"),
            ("MPI_AINT", "vvvv-"),
            ("MPI_INTEGER", "vv-v-"),
            ("MPI_INTEGER4", "vv-v-"),
            ("MPI_INTEGER8", "vvnv-"),
            ("MPI_DOUBLE", "vv---"),
            ("MPI_COMPLEX", "v----"),
            ("MPI_LOGICAL", "--v--"),
            ("MPI_C_BOOL", "--v--"),
            ("MPI_LOGICAL1", "nnvn-"),
            ("MPI_BYTE", "nnnv-"),
            ("MPI_CHARACTER", "nnnn-"),
            ("MPI_WCHAR", "-----"),
            ("MPI_PACKED", "-----"),
            ("MPI_2INT", "----v"),
        ];
        for (name, expected) in table {
            let datatype = Datatype::named(name).unwrap();
            let letter = |op: ReduceOp| match op.fit(&datatype) {
                Fit::Valid => 'v',
                Fit::Nonstandard => 'n',
                Fit::Undefined => '-',
            };
            let fits = String::from_iter([Sum, Max, Land, Bor, Maxloc].map(letter));
            assert_eq!(fits, expected, "{name}");
            assert_eq!(User.fit(&datatype), Fit::Valid);
        }
    }
}
