//! The constants of each family of MPIs. `tests/header.rs` holds them against `mpi.h`.

use std::ffi::CStr;

use crate::ReduceOp;

/// A communicator, datatype or other object, whether this MPI's are numbers or pointers.
pub type Handle = usize;

/// MPIs that share their constants and the sizes of their types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI 4 and 5.
    OpenMpi,
    /// MPICH, and those built on it, such as Intel MPI.
    Mpich,
    /// The standard ABI of MPI 5.
    Standard,
}

/// Each row has a constant's value in each family, in the order of [`Family`].
macro_rules! constants {
    (
        handles { $($handle:ident = $global:literal, $mpich:literal, $standard:literal;)* }
        numbers { $($(#[$meta:meta])* $number:ident: $type:ty = $($value:literal),*;)* }
    ) => {
        /// One MPI's constants.
        #[allow(non_snake_case, reason = "they have MPI's names")]
        pub struct Abi {
            $(pub $handle: Handle,)*
            $($(#[$meta])* pub $number: $type,)*
        }

        impl Abi {
            /// Open MPI's handles are the addresses of its globals, which `global` finds by name.
            pub fn new(family: Family, global: impl Fn(&CStr) -> Handle) -> Self {
                Self {
                    $($handle: match family {
                        Family::OpenMpi => global($global),
                        Family::Mpich => $mpich,
                        Family::Standard => $standard,
                    },)*
                    $($number: [$($value as i64),*][family as usize] as $type,)*
                }
            }

            /// Each constant's name and value.
            pub fn all(&self) -> Vec<(&'static str, i64)> {
                vec![
                    $((stringify!($handle), self.$handle as i64),)*
                    $((stringify!($number), self.$number as i64),)*
                ]
            }
        }
    };
}

constants! {
    handles {
        MPI_COMM_WORLD = c"ompi_mpi_comm_world", 0x4400_0000, 0x101;
        MPI_COMM_SELF = c"ompi_mpi_comm_self", 0x4400_0001, 0x102;
        MPI_COMM_NULL = c"ompi_mpi_comm_null", 0x0400_0000, 0x100;
        MPI_DATATYPE_NULL = c"ompi_mpi_datatype_null", 0x0c00_0000, 0x200;
        MPI_REQUEST_NULL = c"ompi_request_null", 0x2c00_0000, 0x180;
        MPI_INFO_NULL = c"ompi_mpi_info_null", 0x1c00_0000, 0x130;
        MPI_OP_NULL = c"ompi_mpi_op_null", 0x1800_0000, 0x20;
        MPI_WIN_NULL = c"ompi_mpi_win_null", 0x2000_0000, 0x110;
        MPI_FILE_NULL = c"ompi_mpi_file_null", 0, 0x118;
        MPI_GROUP_NULL = c"ompi_mpi_group_null", 0x0800_0000, 0x108;
        MPI_GROUP_EMPTY = c"ompi_mpi_group_empty", 0x4800_0000, 0x109;
        MPI_MESSAGE_NO_PROC = c"ompi_message_no_proc", 0x6c00_0000, 0x129;
        MPI_BYTE = c"ompi_mpi_byte", 0x4c00_010d, 0x247;
        MPI_MAX = c"ompi_mpi_op_max", 0x5800_0001, 0x23;
        MPI_MIN = c"ompi_mpi_op_min", 0x5800_0002, 0x22;
        MPI_SUM = c"ompi_mpi_op_sum", 0x5800_0003, 0x21;
        MPI_PROD = c"ompi_mpi_op_prod", 0x5800_0004, 0x24;
        MPI_LAND = c"ompi_mpi_op_land", 0x5800_0005, 0x30;
        MPI_BAND = c"ompi_mpi_op_band", 0x5800_0006, 0x28;
        MPI_LOR = c"ompi_mpi_op_lor", 0x5800_0007, 0x31;
        MPI_BOR = c"ompi_mpi_op_bor", 0x5800_0008, 0x29;
        MPI_LXOR = c"ompi_mpi_op_lxor", 0x5800_0009, 0x32;
        MPI_BXOR = c"ompi_mpi_op_bxor", 0x5800_000a, 0x2a;
        MPI_MINLOC = c"ompi_mpi_op_minloc", 0x5800_000b, 0x38;
        MPI_MAXLOC = c"ompi_mpi_op_maxloc", 0x5800_000c, 0x39;
        MPI_REPLACE = c"ompi_mpi_op_replace", 0x5800_000d, 0x3c;
        MPI_NO_OP = c"ompi_mpi_op_no_op", 0x5800_000e, 0x3d;
    }
    numbers {
        /// Of every handle but `MPI_File`, which is a pointer in all families.
        handle_bytes: usize = 8, 4, 8;
        /// The size of an `MPI_Status`. The next two say where its fields are.
        status_bytes: usize = 24, 20, 32;
        source_offset: usize = 0, 8, 0;
        tag_offset: usize = 4, 12, 4;
        MPI_IN_PLACE: usize = 1, -1, 1;
        MPI_STATUS_IGNORE: usize = 0, 1, 0;
        MPI_STATUSES_IGNORE: usize = 0, 1, 0;
        MPI_ROOT: i32 = -4, -3, -4;
        MPI_PROC_NULL: i32 = -2, -1, -3;
        MPI_ANY_SOURCE: i32 = -1, -2, -1;
        MPI_ANY_TAG: i32 = -1, -1, -2;
        MPI_UNDEFINED: i32 = -32766, -32766, -32766;
        MPI_THREAD_MULTIPLE: i32 = 3, 3, 4096;
        MPI_ORDER_FORTRAN: i32 = 1, 57, 15;
        MPI_ERR_TRUNCATE: i32 = 15, 14, 15;
        MPI_TAG_UB: i32 = 0, 0x6440_0001, 501;
        MPI_CART: i32 = 1, 2, 211;
        MPI_GRAPH: i32 = 2, 1, 212;
        MPI_DIST_GRAPH: i32 = 3, 3, 213;
        MPI_MODE_NOPRECEDE: i32 = 2, 8192, 2048;
        MPI_MODE_NOSUCCEED: i32 = 16, 16384, 16384;
        MPI_COMBINER_NAMED: i32 = 0, 1, 101;
        MPI_COMBINER_DUP: i32 = 1, 2, 102;
        MPI_COMBINER_CONTIGUOUS: i32 = 2, 3, 103;
        MPI_COMBINER_VECTOR: i32 = 3, 4, 104;
        MPI_COMBINER_HVECTOR: i32 = 5, 6, 105;
        MPI_COMBINER_INDEXED: i32 = 6, 7, 106;
        MPI_COMBINER_HINDEXED: i32 = 8, 9, 107;
        MPI_COMBINER_INDEXED_BLOCK: i32 = 9, 10, 108;
        MPI_COMBINER_HINDEXED_BLOCK: i32 = 18, 19, 109;
        MPI_COMBINER_STRUCT: i32 = 11, 12, 110;
        MPI_COMBINER_SUBARRAY: i32 = 12, 13, 111;
        MPI_COMBINER_RESIZED: i32 = 17, 18, 116;
        MPI_COMBINER_F90_REAL: i32 = 14, 15, 113;
        MPI_COMBINER_F90_COMPLEX: i32 = 15, 16, 114;
        MPI_COMBINER_F90_INTEGER: i32 = 16, 17, 115;
    }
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
}
