//! Questions to the program's MPI. A wild handle faults here, as it would in the program's own call.

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;

use mpi_model::{Comm, CommOrigin, Rank};
use trace_format::Failure;

use super::library::text;
use super::{Handle, abi};

/// The MPI's make and version, such as `Open MPI v4.1.4`. It may be asked before MPI_Init.
pub fn version() -> Option<String> {
    let (mut buffer, mut length) = (vec![0u8; 1 << 16], 0);
    // SAFETY: no MPI's version string is as long as the buffer.
    let known = unsafe {
        pmpi!(
            c"PMPI_Get_library_version",
            [buffer.as_mut_ptr(), &raw mut length]
        )
    };
    Some(
        known
            .then(|| text(&buffer))?
            .split([',', '\n'])
            .next()?
            .to_owned(),
    )
}

pub fn is_initialized() -> bool {
    let mut flag = 0;
    // SAFETY: MPI writes one int.
    unsafe { pmpi!(c"PMPI_Initialized", [&raw mut flag]) };
    flag != 0
}

/// Calls MPI_Init for a program that has not.
pub fn initialize() -> bool {
    // SAFETY: MPI takes null for both arguments.
    unsafe { pmpi!(c"PMPI_Init", [0, 0]) }
}

pub fn greatest_tag() -> Option<i32> {
    let (mut value, mut found) = (std::ptr::null::<i32>(), 0);
    let (world, key) = (abi().MPI_COMM_WORLD, abi().MPI_TAG_UB);
    // SAFETY: MPI writes the address of an int of its own, and a flag.
    unsafe {
        pmpi!(
            c"PMPI_Comm_get_attr",
            [world, key, &raw mut value, &raw mut found]
        );
        value.as_ref().copied()
    }
}

/// Whether any thread may call MPI at any time.
pub fn is_thread_multiple() -> bool {
    let mut level = 0;
    // SAFETY: MPI writes one int.
    let known = unsafe { pmpi!(c"PMPI_Query_thread", [&raw mut level]) };
    known && level == abi().MPI_THREAD_MULTIPLE
}

pub fn failure(code: c_int) -> Failure {
    let (mut buffer, mut length, mut class) = ([0u8; 4096], 0, 0);
    // SAFETY: the buffer is longer than any MPI's MPI_MAX_ERROR_STRING, and the others are ints.
    unsafe {
        pmpi!(
            c"PMPI_Error_string",
            [code, buffer.as_mut_ptr(), &raw mut length]
        );
        pmpi!(c"PMPI_Error_class", [code, &raw mut class]);
    }
    Failure::Error {
        truncated: class == abi().MPI_ERR_TRUNCATE,
        text: text(&buffer).lines().next().unwrap_or_default().to_owned(),
    }
}

pub fn info_value(info: Handle, key: &CStr) -> Option<String> {
    (info != abi().MPI_INFO_NULL).then_some(())?;
    let (mut value, mut found) = ([0u8; 1025], 0i32);
    let (start, flag) = (value.as_mut_ptr(), &raw mut found);
    // SAFETY: the buffer holds the length given and its terminator.
    let read = unsafe { pmpi!(c"PMPI_Info_get", [info, key.as_ptr(), 1024, start, flag]) };
    (read && found != 0).then(|| text(&value))
}

/// The intercommunicator with the processes that spawned this one.
pub fn parent() -> Option<Handle> {
    let mut handle: Handle = 0;
    // SAFETY: MPI writes one handle.
    let known = unsafe { pmpi!(c"PMPI_Comm_get_parent", [&raw mut handle]) };
    (known && handle != abi().MPI_COMM_NULL).then_some(handle)
}

/// The communicator's rank and sizes. It has no id yet.
pub fn comm(handle: Handle, origin: CommOrigin) -> Option<Comm> {
    let (mut rank, mut size, mut inter, mut remote_size) = (0u32, 0u32, 0u32, 0u32);
    // SAFETY: each call writes one int.
    let known = unsafe {
        pmpi!(c"PMPI_Comm_rank", [handle, &raw mut rank])
            && pmpi!(c"PMPI_Comm_size", [handle, &raw mut size])
            && pmpi!(c"PMPI_Comm_test_inter", [handle, &raw mut inter])
            && (inter == 0 || pmpi!(c"PMPI_Comm_remote_size", [handle, &raw mut remote_size]))
    };
    known.then_some(Comm {
        id: None,
        origin,
        second_group: false,
        rank: Rank(rank),
        size,
        remote_size,
    })
}

/// A group, which is freed when this is dropped.
pub struct Group(Handle);

impl Group {
    /// One of the program's own, which stays the program's to free.
    pub fn borrowed(handle: Handle) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(handle))
    }

    /// All processes that were launched with this one.
    pub fn of_session(session: Handle) -> Option<Self> {
        let (mut handle, name): (Handle, _) = (0, c"mpi://WORLD".as_ptr());
        // SAFETY: MPI reads a string, and writes one handle.
        unsafe {
            pmpi!(
                c"PMPI_Group_from_session_pset",
                [session, name, &raw mut handle]
            )
        }
        .then(|| Self(handle))
    }

    pub fn of_window(window: Handle) -> Self {
        let mut group = Self(0);
        // SAFETY: MPI writes one handle.
        unsafe { pmpi!(c"PMPI_Win_get_group", [window, &raw mut group.0]) };
        group
    }

    pub fn size(&self) -> u32 {
        let mut size = 0;
        // SAFETY: MPI writes one int.
        unsafe { pmpi!(c"PMPI_Group_size", [self.0, &raw mut size]) };
        size
    }

    pub fn rank(&self) -> Rank {
        let mut rank = 0;
        // SAFETY: MPI writes one int.
        unsafe { pmpi!(c"PMPI_Group_rank", [self.0, &raw mut rank]) };
        Rank(rank)
    }

    pub fn local(comm: Handle) -> Self {
        let mut group = Self(0);
        // SAFETY: MPI writes one handle.
        unsafe { pmpi!(c"PMPI_Comm_group", [comm, &raw mut group.0]) };
        group
    }

    pub fn remote(comm: Handle) -> Self {
        let mut group = Self(0);
        // SAFETY: MPI writes one handle.
        unsafe { pmpi!(c"PMPI_Comm_remote_group", [comm, &raw mut group.0]) };
        group
    }

    /// The ranks in `other` of its first `count` members. `None` if one of them is not there.
    pub fn ranks_in(&self, other: &Self, count: u32) -> Option<Vec<i32>> {
        let ranks: Vec<i32> = (0..count as i32).collect();
        let mut translated = vec![abi().MPI_UNDEFINED; ranks.len()];
        let (from, to) = (ranks.as_ptr(), translated.as_mut_ptr());
        // SAFETY: both arrays have `count` entries.
        unsafe {
            pmpi!(
                c"PMPI_Group_translate_ranks",
                [self.0, count, from, other.0, to]
            )
        };
        (!translated.contains(&abi().MPI_UNDEFINED)).then_some(translated)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the reference is the probe's own.
        unsafe { pmpi!(c"PMPI_Group_free", [&raw mut self.0]) };
    }
}
