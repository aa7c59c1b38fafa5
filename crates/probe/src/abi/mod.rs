//! The binary interfaces that the probe meets: MPI's, the loader's and Python's.
//!
//! The probe links to no MPI. All that differs between MPIs is in [`Abi`], which is chosen at MPI_Init.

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

use std::sync::OnceLock;

pub use invocation::{Entry, Invocation, has_tool, tool_functions};
pub use library::address_in_mpi;
use mpi_model::ReduceOp;
pub use readable::Readable;

/// A communicator, datatype, operation, request or info, whether this MPI's are numbers or pointers.
pub type Handle = usize;

/// One MPI's constants.
#[allow(non_snake_case, reason = "they have MPI's names")]
pub struct Abi {
    pub handle_bytes: usize,
    /// The size of an MPI_Status, and where its fields are.
    status_bytes: usize,
    source_offset: usize,
    tag_offset: usize,
    pub MPI_COMM_WORLD: Handle,
    pub MPI_COMM_SELF: Handle,
    pub MPI_COMM_NULL: Handle,
    pub MPI_DATATYPE_NULL: Handle,
    pub MPI_REQUEST_NULL: Handle,
    pub MPI_INFO_NULL: Handle,
    pub MPI_OP_NULL: Handle,
    pub MPI_IN_PLACE: usize,
    pub MPI_BYTE: Handle,
    pub MPI_REPLACE: Handle,
    pub MPI_NO_OP: Handle,
    pub MPI_ROOT: i32,
    pub MPI_PROC_NULL: i32,
    pub MPI_ANY_SOURCE: i32,
    pub MPI_ANY_TAG: i32,
    MPI_STATUS_IGNORE: usize,
    MPI_STATUSES_IGNORE: usize,
    MPI_MAX: Handle,
    MPI_MIN: Handle,
    MPI_SUM: Handle,
    MPI_PROD: Handle,
    MPI_LAND: Handle,
    MPI_BAND: Handle,
    MPI_LOR: Handle,
    MPI_BOR: Handle,
    MPI_LXOR: Handle,
    MPI_BXOR: Handle,
    MPI_MAXLOC: Handle,
    MPI_MINLOC: Handle,
    MPI_UNDEFINED: i32,
    MPI_THREAD_MULTIPLE: i32,
    MPI_ORDER_FORTRAN: i32,
    MPI_ERR_TRUNCATE: i32,
    MPI_COMBINER_NAMED: i32,
    MPI_COMBINER_DUP: i32,
    MPI_COMBINER_CONTIGUOUS: i32,
    MPI_COMBINER_VECTOR: i32,
    MPI_COMBINER_HVECTOR: i32,
    MPI_COMBINER_INDEXED: i32,
    MPI_COMBINER_HINDEXED: i32,
    MPI_COMBINER_INDEXED_BLOCK: i32,
    MPI_COMBINER_HINDEXED_BLOCK: i32,
    MPI_COMBINER_STRUCT: i32,
    MPI_COMBINER_SUBARRAY: i32,
    MPI_COMBINER_RESIZED: i32,
    MPI_COMBINER_F90_REAL: i32,
    MPI_COMBINER_F90_COMPLEX: i32,
    MPI_COMBINER_F90_INTEGER: i32,
}

/// MPIs that share an [`Abi`].
pub struct Family {
    /// How one of them names itself. Those of the same make and major version belong to the family.
    pub version: &'static str,
    /// Called once the MPI is loaded, since a constant may be the address of one of its globals.
    abi: fn() -> Abi,
}

/// `abi.c` prints the row of the MPI that the probe is built with.
pub static FAMILIES: [Family; 1] = [include!(concat!(env!("OUT_DIR"), "/family.rs"))];

static CHOSEN: OnceLock<Abi> = OnceLock::new();

/// Chooses the constants of the MPI that names itself so. Returns false if it is of no known family.
pub fn choose(version: &str) -> bool {
    let is_its = |family: &&Family| family.version.split('.').next() == version.split('.').next();
    let family = FAMILIES.iter().find(is_its);
    family
        .map(|family| CHOSEN.get_or_init(family.abi))
        .is_some()
}

pub fn abi() -> &'static Abi {
    CHOSEN.get().expect("no call is followed before MPI_Init")
}

impl Abi {
    /// Any handle that is not one of MPI's reductions is taken for the user's own.
    pub fn reduce_op(&self, handle: Handle) -> ReduceOp {
        let predefined = [
            (self.MPI_SUM, ReduceOp::Sum),
            (self.MPI_MAX, ReduceOp::Max),
            (self.MPI_MIN, ReduceOp::Min),
            (self.MPI_PROD, ReduceOp::Prod),
            (self.MPI_LAND, ReduceOp::Land),
            (self.MPI_LOR, ReduceOp::Lor),
            (self.MPI_LXOR, ReduceOp::Lxor),
            (self.MPI_BAND, ReduceOp::Band),
            (self.MPI_BOR, ReduceOp::Bor),
            (self.MPI_BXOR, ReduceOp::Bxor),
            (self.MPI_MAXLOC, ReduceOp::Maxloc),
            (self.MPI_MINLOC, ReduceOp::Minloc),
        ];
        let found = predefined.into_iter().find(|&(known, _)| known == handle);
        found.map_or(ReduceOp::User, |(_, op)| op)
    }

    /// # Safety
    /// `array` must hold more than `index` handles.
    unsafe fn handle_at(&self, array: usize, index: usize) -> Handle {
        // SAFETY: the caller vouches for the array.
        unsafe {
            match self.handle_bytes {
                4 => (array as *const u32).add(index).read_unaligned() as Handle,
                _ => (array as *const Handle).add(index).read_unaligned(),
            }
        }
    }
}
