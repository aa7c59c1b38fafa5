//! NumPy's `.npy` files, versions 1 to 3.

mod dtype;
mod error;
mod literal;
mod reorder;

use std::io::Read;

use mpi_model::{Datatype, Order};

pub use self::error::NpyError;
use self::literal::Literal;
pub use self::reorder::copy_in_c_order;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// Of one item; its extent is `item_bytes`.
    pub datatype: Datatype,
    pub item_bytes: u64,
    pub big_endian: bool,
    pub shape: Vec<u64>,
    pub order: Order,
    pub data_offset: u64,
    pub data_bytes: u64,
}

impl Header {
    /// Whether the data is little-endian and in C order already.
    pub fn is_plain(&self) -> bool {
        !self.big_endian && !self.is_transposed()
    }

    fn is_transposed(&self) -> bool {
        self.order == Order::Fortran && self.shape.iter().filter(|&&length| length > 1).count() > 1
    }
}

/// Reads the header and nothing more, so `source` is left at the data.
pub fn read_header(source: &mut impl Read) -> Result<Header, NpyError> {
    let mut start = Vec::new();
    source.take(8).read_to_end(&mut start)?;
    let (version, length_bytes) = match start.strip_prefix(MAGIC) {
        Some([1, _]) => (1, 2),
        Some(&[version @ (2 | 3), _]) => (version, 4),
        Some(&[version, _]) => return Err(NpyError::Version(version)),
        _ if start.starts_with(b"PK\x03\x04") => return Err(NpyError::Archive),
        _ => return Err(NpyError::NotNpy),
    };
    let mut length = [0; 4];
    source.read_exact(&mut length[..length_bytes])?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        return Err(NpyError::Damaged("it is longer than 1 MiB"));
    }
    let mut bytes = vec![0; length];
    source.read_exact(&mut bytes)?;
    let text = match version {
        3 => String::from_utf8(bytes).map_err(|_| NpyError::Damaged("it is not UTF-8"))?,
        _ => bytes.into_iter().map(char::from).collect(),
    };
    let dict = Literal::parse(&text).ok_or(NpyError::Damaged("it is not a Python dictionary"))?;
    let descr = dict
        .get("descr")
        .ok_or(NpyError::Damaged("it has no `descr`"))?;
    let shape = dict
        .get("shape")
        .and_then(Literal::as_shape)
        .ok_or(NpyError::Damaged("it has no valid `shape`"))?;
    let order = match dict.get("fortran_order") {
        Some(Literal::Bool(true)) => Order::Fortran,
        Some(Literal::Bool(false)) => Order::C,
        _ => return Err(NpyError::Damaged("it has no valid `fortran_order`")),
    };
    let (datatype, big_endian) = dtype::read(descr)?;
    let item_bytes = datatype.measure()?.extent as u64;
    if item_bytes == 0 {
        return Err(NpyError::Damaged("its items have no bytes"));
    }
    // Axes of length zero are passed over, so that no product of the others can overflow either.
    let bytes = shape
        .iter()
        .try_fold(item_bytes, |bytes, &length| {
            bytes.checked_mul(length.max(1))
        })
        .filter(|&bytes| bytes < 1 << 62)
        .ok_or(NpyError::Damaged("its shape is larger than any file"))?;
    let data_bytes = if shape.contains(&0) { 0 } else { bytes };
    let data_offset = (8 + length_bytes + length) as u64;
    Ok(Header {
        datatype,
        item_bytes,
        big_endian,
        shape,
        order,
        data_offset,
        data_bytes,
    })
}

/// The bytes that `numpy.save` puts before a C-order array of `shape` elements of `datatype`.
/// An element that is itself an array adds its axes to the shape.
pub fn header(datatype: &Datatype, shape: &[u64]) -> Result<Vec<u8>, NpyError> {
    let (descr, inner) = dtype::write(datatype)?;
    let shape = [shape, &inner].concat();
    let mut text = format!(
        "{{'descr': {descr}, 'fortran_order': False, 'shape': {}, }}",
        Literal::from_shape(&shape)
    );
    // NumPy leaves room for the first axis to grow to 21 digits.
    text += &" ".repeat(
        shape
            .first()
            .map_or(0, |length| 21 - length.to_string().len()),
    );
    let latin1: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    let padded = |bytes: &[u8], start: usize| bytes.len() + 1 + 64 - (start + bytes.len() + 1) % 64;
    let (version, length_bytes, bytes) = match latin1 {
        Some(bytes) if padded(&bytes, 10) <= u16::MAX.into() => (1, 2, bytes),
        Some(bytes) => (2, 4, bytes),
        None => (3, 4, text.into_bytes()),
    };
    let length = padded(&bytes, 8 + length_bytes);
    let mut out = [
        MAGIC,
        &[version, 0],
        &(length as u32).to_le_bytes()[..length_bytes],
        &bytes,
    ]
    .concat();
    out.resize(8 + length_bytes + length - 1, b' ');
    out.push(b'\n');
    Ok(out)
}

/// The dtype as a header spells it, without quotes if it is a plain one: `<f8`.
pub fn dtype_name(datatype: &Datatype) -> Result<String, NpyError> {
    Ok(match dtype::write(datatype)?.0 {
        Literal::Text(name) => name,
        fields => fields.to_string(),
    })
}
