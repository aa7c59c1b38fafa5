//! Type names as people write them in C, Fortran, mpi4py, NumPy and Rust.

use super::{Datatype, Pair, Primitive};
use crate::LayoutError;
use crate::quoted;

pub(super) fn named(text: &str) -> Result<Datatype, LayoutError> {
    lookup(text).ok_or_else(|| {
        let message = format!(
            "{} is not a known datatype. Use an MPI name such as MPI_INT or MPI_DOUBLE, \
             or a C, Fortran or NumPy name such as int, real(8) or float64.",
            quoted(text)
        );
        LayoutError::invalid("", message)
    })
}

fn lookup(text: &str) -> Option<Datatype> {
    if let Some(found) = by_mpi_name(text.strip_prefix("MPI_").unwrap_or("")) {
        return Some(found);
    }
    let text = text
        .trim()
        .trim_matches(['"', '\'', '`'])
        .to_ascii_lowercase();
    let words = text.split_whitespace().collect::<Vec<_>>().join("_");
    if let Some(rest) = ["mpi_", "mpi.", "mpi::"]
        .iter()
        .find_map(|p| words.strip_prefix(p))
    {
        return by_mpi_name(rest).or_else(|| mpi_synonym(rest).map(Datatype::Primitive));
    }
    let bare = ["np.", "numpy.", "std::", "<", "="]
        .iter()
        .find_map(|prefix| words.strip_prefix(prefix))
        .unwrap_or(&words);
    // These come first: NumPy's complex64 counts bits, where MPI_COMPLEX8 counts bytes.
    language_name(bare)
        .or_else(|| mpi_synonym(bare))
        .map(Datatype::Primitive)
        .or_else(|| by_mpi_name(bare))
        .or_else(|| fortran_kind(&bare.replace('_', "")))
}

fn by_mpi_name(suffix: &str) -> Option<Datatype> {
    let is = |name: &str| name["MPI_".len()..].eq_ignore_ascii_case(suffix);
    let primitive = Primitive::ALL.iter().find(|p| is(p.name()));
    let pair = || Pair::ALL.iter().find(|p| is(p.name()));
    primitive
        .map(|&p| p.into())
        .or_else(|| pair().map(|&p| Datatype::Pair(p)))
        .or_else(|| {
            let two_int = ["twoint", "int_int"]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(suffix));
            two_int.then_some(Datatype::Pair(Pair::TwoInt))
        })
}

/// The standard's synonyms and mpi4py's.
fn mpi_synonym(name: &str) -> Option<Primitive> {
    use Primitive::*;
    Some(match name {
        "long_long_int" | "signed_long_long" => LongLong,
        "c_complex" => CFloatComplex,
        "cxx_complex" => CxxFloatComplex,
        "bool" => CBool,
        "unsigned_int" => Unsigned,
        "signed_short" => Short,
        "signed_int" => Int,
        "signed_long" => Long,
        "f_bool" => Logical,
        "f_int" => Integer,
        "f_float" => Real,
        "f_double" => DoublePrecision,
        "f_complex" | "f_float_complex" => Complex,
        "f_double_complex" => DoubleComplex,
        _ => return None,
    })
}

fn language_name(name: &str) -> Option<Primitive> {
    use Primitive::*;
    Some(match name {
        "int8" | "i1" => Int8,
        "int16" | "i2" | "i16" => Int16,
        "int32" | "i4" | "i32" => Int32,
        // NumPy's i8 and u8 are eight bytes, and Rust's eight bits, so neither is taken.
        "int64" | "i64" => Int64,
        "uint8" | "u1" => Uint8,
        "uint16" | "u2" | "u16" => Uint16,
        "uint32" | "u4" | "u32" => Uint32,
        "uint64" | "u64" => Uint64,
        "float32" | "f4" | "f32" | "single" => Float,
        "float64" | "f8" | "f64" => Double,
        "longdouble" | "float128" => LongDouble,
        "complex64" | "float_complex" | "float__complex" => CFloatComplex,
        "complex128" | "double__complex" => CDoubleComplex,
        "complex256" | "long_double_complex" => CLongDoubleComplex,
        "complex<float>" => CxxFloatComplex,
        "complex<double>" => CxxDoubleComplex,
        "_bool" | "bool_" => CBool,
        "intc" | "signed" => Int,
        "uint" | "uintc" => Unsigned,
        "short_int" => Short,
        "long_int" | "ptrdiff_t" | "ssize_t" => Long,
        "longlong" => LongLong,
        "unsigned_short_int" => UnsignedShort,
        "unsigned_long_int" | "size_t" | "usize" => UnsignedLong,
        "unsigned_long_long_int" => UnsignedLongLong,
        "wchar_t" => Wchar,
        _ => return None,
    })
}

/// `real*8`, `real(8)`, `real(kind=real64)` and their like.
fn fortran_kind(text: &str) -> Option<Datatype> {
    let (base, kind) = text.split_once(['*', '('])?;
    let bytes: usize = match kind.trim_end_matches(')').trim_start_matches("kind=") {
        "int8" => 1,
        "int16" => 2,
        "int32" | "real32" => 4,
        "int64" | "real64" => 8,
        "real128" => 16,
        digits => digits.parse::<u8>().ok()?.into(),
    };
    // complex(8) has two parts of 8 bytes; complex*8 has 8 in all.
    let parts = if base == "complex" && text.contains('(') {
        2
    } else {
        1
    };
    ["integer", "real", "complex", "logical"]
        .contains(&base)
        .then(|| by_mpi_name(&format!("{base}{}", bytes * parts)))?
}
