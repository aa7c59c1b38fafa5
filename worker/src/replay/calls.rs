//! Makes a plan's collective calls on a process's arenas.

use std::ffi::{c_int, c_void};
use std::time::Instant;

use ::mpi::ffi;
use anyhow::{Result, ensure};
use mpi_model::{Collective, ReduceOp};
use replay::{Arena, Arguments, Call, Plan, Process};

use crate::mpi::datatype::{MpiType, is_mpich};

/// The root's datatype and a process's own.
pub struct Types([MpiType; 2]);

impl Types {
    pub fn new(plan: &Plan, process: usize) -> Result<Self> {
        Ok(Self([
            MpiType::new(&plan.layout().datatype)?,
            MpiType::new(plan.own_datatype(process))?,
        ]))
    }
}

/// One side of a call, as MPI takes it.
#[derive(Clone, Copy)]
struct Side {
    buffer: *mut c_void,
    count: c_int,
    counts: *const c_int,
    displs: *const c_int,
    datatype: ffi::MPI_Datatype,
}

impl Side {
    fn new(
        arena: &mut Option<Arena>,
        arguments: &Arguments,
        datatype: &MpiType,
        otherwise: *mut c_void,
    ) -> Self {
        Self {
            buffer: arena
                .as_mut()
                .map_or(otherwise, |arena| arena.pointer(arguments.offset).cast()),
            count: arguments.counts[0],
            counts: arguments.counts.as_ptr(),
            displs: arguments.displs.as_ptr(),
            datatype: datatype.raw(),
        }
    }
}

/// Makes every call of the plan and returns the seconds that each took. `workers` holds the plan's
/// processes in order, and all of them must call this.
pub fn run(
    plan: &Plan,
    index: usize,
    process: &mut Process,
    types: &Types,
    workers: ffi::MPI_Comm,
) -> Result<Vec<f64>> {
    let layout = plan.layout();
    let inter = layout
        .inter
        .then(|| Intercomm::new(workers, index, plan.ranks()))
        .transpose()?;
    let root = match &inter {
        None => layout.root as c_int,
        Some(_) if index < plan.ranks() => 0,
        Some(_) => ffi::MPI_ROOT,
    };
    let in_place = std::ptr::without_provenance_mut(if is_mpich() { usize::MAX } else { 1 });
    let op = operation(layout.reduce_op.unwrap_or(ReduceOp::Sum));
    let timed = |call: Call| {
        // On an intercommunicator, both groups of an allreduce send and receive, though a layout describes one direction.
        let both_ways = layout.inter && layout.collective == Collective::Allreduce;
        let items = if both_ways {
            call.root.counts[0].max(call.own.counts[0]) as usize
        } else {
            0
        };
        let mut spare = vec![
            0u128;
            (items * layout.datatype.measure()?.extent as usize)
                .div_ceil(size_of::<u128>())
                + 1
        ];
        let spare = spare.as_mut_ptr().cast();
        let roots = Side::new(&mut process.root, &call.root, &types.0[0], spare);
        let own = Side::new(
            &mut process.own,
            &call.own,
            &types.0[1],
            if layout.inter { spare } else { in_place },
        );
        let comm = inter.as_ref().map_or(workers, |inter| inter.both);
        let start = Instant::now();
        // SAFETY: the plan sized each arena to hold every byte that its counts, displacements and
        // type reach, and `MpiType` has checked that the library measures the types alike. A side
        // with no arena is in place, is ignored by MPI, has counts of 0, or fits `spare`.
        let code = unsafe {
            make(
                call.collective,
                roots,
                own,
                process.root.is_some(),
                root,
                op,
                comm,
            )
        };
        ensure!(
            code == 0,
            "{} failed with MPI error {code}",
            call.collective.mpi_name()
        );
        Ok(start.elapsed().as_secs_f64())
    };
    plan.calls(index).map(timed).collect()
}

/// # Safety
/// Each side's buffer must hold all that MPI reaches through it, and its arrays an entry per process.
unsafe fn make(
    collective: Collective,
    r: Side,
    o: Side,
    holds_root: bool,
    root: c_int,
    op: ffi::MPI_Op,
    comm: ffi::MPI_Comm,
) -> c_int {
    let single = if holds_root { r } else { o };
    // SAFETY: the caller's promise. A request is waited for before its buffers can be touched.
    unsafe {
        let (mut inter, mut request) = (0, ffi::RSMPI_REQUEST_NULL);
        ffi::MPI_Comm_test_inter(comm, &mut inter);
        // On an intercommunicator, Open MPI's blocking Scatterv reads the root's counts in the ranks' type, and aborts.
        macro_rules! call {
            ($blocking:ident, $nonblocking:ident: $($argument:expr),*) => {
                if inter == 0 {
                    ffi::$blocking($($argument),*, comm)
                } else {
                    match ffi::$nonblocking($($argument),*, comm, &mut request) {
                        0 => ffi::MPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE),
                        code => code,
                    }
                }
            };
        }
        match collective {
            Collective::Gather => {
                call!(MPI_Gather, MPI_Igather: o.buffer, o.count, o.datatype, r.buffer, r.count, r.datatype, root)
            }
            Collective::Gatherv => {
                call!(MPI_Gatherv, MPI_Igatherv: o.buffer, o.count, o.datatype, r.buffer, r.counts, r.displs, r.datatype, root)
            }
            Collective::Scatter => {
                call!(MPI_Scatter, MPI_Iscatter: r.buffer, r.count, r.datatype, o.buffer, o.count, o.datatype, root)
            }
            Collective::Scatterv => {
                call!(MPI_Scatterv, MPI_Iscatterv: r.buffer, r.counts, r.displs, r.datatype, o.buffer, o.count, o.datatype, root)
            }
            Collective::Allgather => {
                call!(MPI_Allgather, MPI_Iallgather: o.buffer, o.count, o.datatype, r.buffer, r.count, r.datatype)
            }
            Collective::Allgatherv => {
                call!(MPI_Allgatherv, MPI_Iallgatherv: o.buffer, o.count, o.datatype, r.buffer, r.counts, r.displs, r.datatype)
            }
            Collective::Alltoall => {
                call!(MPI_Alltoall, MPI_Ialltoall: o.buffer, o.count, o.datatype, r.buffer, r.count, r.datatype)
            }
            Collective::Alltoallv => {
                call!(MPI_Alltoallv, MPI_Ialltoallv: o.buffer, o.counts, o.displs, o.datatype, r.buffer, r.counts, r.displs, r.datatype)
            }
            Collective::Bcast => {
                call!(MPI_Bcast, MPI_Ibcast: single.buffer, single.count, single.datatype, root)
            }
            Collective::Reduce => {
                call!(MPI_Reduce, MPI_Ireduce: o.buffer, r.buffer, single.count, r.datatype, op, root)
            }
            Collective::Allreduce => {
                call!(MPI_Allreduce, MPI_Iallreduce: o.buffer, r.buffer, single.count, r.datatype, op)
            }
        }
    }
}

fn operation(op: ReduceOp) -> ffi::MPI_Op {
    // SAFETY: these are the library's constants. The `mpi` crate lacks the last two, so they are
    // taken by their Fortran handles, which are part of each library's binary interface.
    unsafe {
        match op {
            // A plan refuses a user's operation.
            ReduceOp::Sum | ReduceOp::User => ffi::RSMPI_SUM,
            ReduceOp::Prod => ffi::RSMPI_PROD,
            ReduceOp::Min => ffi::RSMPI_MIN,
            ReduceOp::Max => ffi::RSMPI_MAX,
            ReduceOp::Land => ffi::RSMPI_LAND,
            ReduceOp::Lor => ffi::RSMPI_LOR,
            ReduceOp::Lxor => ffi::RSMPI_LXOR,
            ReduceOp::Band => ffi::RSMPI_BAND,
            ReduceOp::Bor => ffi::RSMPI_BOR,
            ReduceOp::Bxor => ffi::RSMPI_BXOR,
            ReduceOp::Minloc => ffi::RSMPI_Op_f2c(if is_mpich() { 0x5800_000b } else { 12 }),
            ReduceOp::Maxloc => ffi::RSMPI_Op_f2c(if is_mpich() { 0x5800_000c } else { 11 }),
        }
    }
}

/// An intercommunicator between the first `ranks` workers and the rest.
struct Intercomm {
    local: ffi::MPI_Comm,
    both: ffi::MPI_Comm,
}

impl Intercomm {
    fn new(workers: ffi::MPI_Comm, index: usize, ranks: usize) -> Result<Self> {
        const TAG: c_int = 1;
        let (group, other_leader) = if index < ranks {
            (0, ranks as c_int)
        } else {
            (1, 0)
        };
        let (mut local, mut both) = (workers, workers);
        // SAFETY: `workers` is live, and all of its processes make these two calls.
        let made = unsafe {
            ffi::MPI_Comm_split(workers, group, index as c_int, &mut local) == 0
                && ffi::MPI_Intercomm_create(local, 0, workers, other_leader, TAG, &mut both) == 0
        };
        ensure!(made, "MPI could not make an intercommunicator");
        Ok(Self { local, both })
    }
}

impl Drop for Intercomm {
    fn drop(&mut self) {
        // SAFETY: both handles are live and ours alone, and no call on them is pending.
        unsafe {
            ffi::MPI_Comm_free(&mut self.both);
            ffi::MPI_Comm_free(&mut self.local);
        }
    }
}
