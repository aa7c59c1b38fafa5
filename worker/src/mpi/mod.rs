//! A small safe layer over `mpi::ffi`. The crate's own collectives panic on an intercommunicator.

mod connect;
mod connection;
pub mod datatype;
mod heartbeat;
mod master;
mod request;
mod subset;
mod worker;

use std::ffi::{CStr, c_int, c_void};

use ::mpi::ffi;
use anyhow::{Result, ensure};

use self::datatype::MpiType;
pub use process_tree::host_name;

pub use self::connect::{Side, init};
pub use self::master::{Blocks, Workers};
pub use self::request::Pending;
pub use self::worker::Master;

/// The master is the only rank of its group.
const MASTER: c_int = 0;

fn ok(code: c_int, call: &str) -> Result<()> {
    ensure!(code == 0, "{call} failed with error code {code}.");
    Ok(())
}

/// Null if empty: Rust gives an empty slice the address 1, which is Open MPI's `MPI_IN_PLACE`.
pub fn address(buffer: &[u8]) -> *const c_void {
    buffer
        .first()
        .map_or(std::ptr::null(), |_| buffer.as_ptr().cast())
}

pub fn address_mut(buffer: &mut [u8]) -> *mut c_void {
    if buffer.is_empty() {
        std::ptr::null_mut()
    } else {
        buffer.as_mut_ptr().cast()
    }
}

fn count(len: usize) -> Result<c_int> {
    c_int::try_from(len)
        .map_err(|_| anyhow::anyhow!("A message of {len} elements does not fit MPI's int."))
}

/// An MPI datatype, with the bytes from one element to the next. Its data lies within those.
pub struct Element {
    handle: MpiType,
    pub datatype: mpi_model::Datatype,
    pub extent: usize,
}

impl Element {
    pub fn new(datatype: mpi_model::Datatype) -> Result<Self> {
        let measure = datatype.measure()?;
        let inside =
            measure.true_lb >= 0 && measure.true_lb + measure.true_extent <= measure.extent;
        ensure!(
            measure.extent > 0 && inside,
            "The data of the {datatype} type lies outside its extent."
        );
        Ok(Self {
            handle: MpiType::new(&datatype)?,
            extent: measure.extent as usize,
            datatype,
        })
    }

    pub fn byte() -> Result<Self> {
        Self::new(mpi_model::Datatype::byte())
    }

    /// Has MPI lay the contiguous `from` out in `into`, as one element of this type.
    pub fn spread(&self, from: &[u8], into: &mut [u8]) -> Result<()> {
        ensure!(
            into.len() >= self.extent,
            "The buffer is shorter than the type."
        );
        let byte = Self::byte()?;
        // SAFETY: MPI reads `from` whole, writes within one extent, and keeps no pointer.
        let code = unsafe {
            ffi::MPI_Sendrecv(
                address(from),
                count(from.len())?,
                byte.handle.raw(),
                0,
                0,
                address_mut(into),
                1,
                self.handle.raw(),
                0,
                0,
                ffi::RSMPI_COMM_SELF,
                ffi::RSMPI_STATUS_IGNORE,
            )
        };
        ok(code, "MPI_Sendrecv")
    }
}

/// The MPI library's name and version.
pub fn library() -> String {
    let (mut text, mut len) = (
        vec![0u8; ffi::MPI_MAX_LIBRARY_VERSION_STRING as usize + 1],
        0,
    );
    // SAFETY: `text` has room for the longest answer. The call is legal at any time.
    unsafe { ffi::MPI_Get_library_version(text.as_mut_ptr().cast(), &mut len) };
    let text = CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy();
    text.split([',', '\n'])
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
