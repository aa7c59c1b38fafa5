//! The binary interfaces that the probe meets: MPI's, the loader's and Python's.
//!
//! The probe links to no MPI. All that differs between MPIs is in [`Abi`], which is chosen at the first call.

#[macro_use]
mod library;

pub mod datatype;
pub mod finalize;
mod invocation;
pub mod loader;
pub mod process;
pub mod python;
pub mod query;
mod readable;
pub mod spawn;
pub mod status;
pub mod topology;

use std::sync::OnceLock;

pub use invocation::{Entry, Invocation, Words, has_tool, tool_functions};
pub use library::address_in_mpi;
pub use mpi_model::abi::Handle;
use mpi_model::abi::{Abi, Family};
pub use readable::Readable;

static CHOSEN: OnceLock<Option<Abi>> = OnceLock::new();

/// File names differ from site to site, so this goes by symbols.
fn family() -> Option<Family> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: MPI writes two ints. It may be asked before MPI_Init.
    unsafe { pmpi!(c"PMPI_Abi_get_version", [&raw mut major, &raw mut minor]) };
    if major > 0 {
        Some(Family::Standard)
    } else if library::global(c"ompi_mpi_comm_self") != 0 {
        Some(Family::OpenMpi)
    } else {
        (library::function(c"MPIR_Dup_fn") != 0).then_some(Family::Mpich)
    }
}

/// Chooses the constants of the program's MPI. Returns false if it is of no known family.
pub fn choose() -> bool {
    let choose = || {
        let family = family()?;
        invocation::withdraw_missing();
        Some(Abi::new(family, library::global))
    };
    CHOSEN.get_or_init(choose).is_some()
}

pub fn abi() -> &'static Abi {
    let chosen = CHOSEN.get().and_then(Option::as_ref);
    chosen.expect("no call is followed before the MPI is known")
}

/// # Safety
/// `array` must hold more than `index` handles, each of so many `bytes`.
unsafe fn handle_at(array: usize, index: usize, bytes: usize) -> Handle {
    // SAFETY: the caller vouches for the array.
    unsafe {
        match bytes {
            4 => (array as *const u32).add(index).read_unaligned() as Handle,
            _ => (array as *const Handle).add(index).read_unaligned(),
        }
    }
}
