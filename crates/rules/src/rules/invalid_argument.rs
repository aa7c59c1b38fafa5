//! `invalid-argument`

use std::fmt::Display;
use std::rc::Rc;

use mpi_model::function::{Resource, Role};
use mpi_model::{Bytes, Fit, ProcessId, Rank, ReduceOp, ViewMisuse};

use super::parameter::{name, resource};
use super::{Example, Judgement, Rule, RuleDoc, THE_CALL};
use crate::model::Model;
use crate::traced::{Found, Site};
use crate::{Check, Finding, Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "An argument that MPI cannot use",
    what: "A call comes before MPI_Init or after MPI_Finalize; a rank, tag, size or subarray is out of range; a buffer, array or handle is null, freed or not committed; or the operation is not defined on the datatype. Logical operations take C's integers and logicals, but not MPI_INTEGER; none takes MPI_WCHAR or MPI_PACKED. MPI_CHAR counts as an integer. It is a warning where Open MPI computes what the standard rules out, such as a sum of MPI_BYTE.",
    why: "Libraries check some of these and abort. The rest crash inside MPI, far from the mistake.",
    example: Example::Layout(
        r#"{"collective": "allreduce", "datatype": "MPI_DOUBLE", "count": 8, "ranks": 4,
 "reduce_op": "MPI_BXOR"}"#,
    ),
    remedy: "Pass a valid object. Commit a derived type before its first use, and reduce one with an operation from MPI_Op_create.",
    standard: "MPI 4.1, §5.1.9 Commit and Free, and §6.9.2 Predefined Reduction Operations.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let (layout, rule) = (model.layout, Rule::InvalidArgument);
    if !layout.collective.is_reduction() {
        return;
    }
    let (op, datatype) = (layout.reduce_op.unwrap_or(ReduceOp::Sum), &layout.datatype);
    let another_op_may_fit = || {
        let fits =
            |&other: &ReduceOp| other != ReduceOp::User && other.fit(datatype) != Fit::Undefined;
        !datatype.is_predefined() || ReduceOp::ALL.iter().any(fits)
    };
    let invalid = match op.fit(datatype) {
        Fit::Valid => return out.close(Check::passed(rule)),
        _ if layout.reduce_op.is_none() && another_op_may_fit() => {
            let reason = format!("No reduce_op is given, and {op} is not defined on {datatype}.");
            return out.close(Check::unchecked(rule, reason));
        }
        _ if !datatype.is_predefined() => derived_reduction(THE_CALL, op),
        fit => undefined_op(THE_CALL, op, datatype, fit),
    };
    out.add(invalid.naming((0..model.ranks).map(Rank::at)));
    out.close(Check::passed(rule));
}

fn finding(message: String, fix: &str) -> Finding {
    Rule::InvalidArgument.finding(message, fix)
}

pub(super) fn undefined_op(
    subject: &str,
    op: ReduceOp,
    datatype: &dyn Display,
    fit: Fit,
) -> Finding {
    use ReduceOp::*;
    let defined_on = match op {
        Min | Max => "integers and real numbers",
        Land | Lor | Lxor => "C's integers and on logicals",
        Band | Bor | Bxor => "integers and MPI_BYTE",
        Minloc | Maxloc => "pairs, such as MPI_DOUBLE_INT",
        Sum | Prod | User => "numbers",
    };
    let message =
        format!("{subject} reduces {datatype} with {op}, which is defined only on {defined_on}.");
    let fix = "Choose another operation or datatype, or make an operation with MPI_Op_create.";
    match fit {
        Fit::Nonstandard => finding(
            message + " Open MPI computes it, but another MPI need not.",
            fix,
        )
        .with_severity(Severity::Warning),
        _ => finding(message, fix),
    }
}

pub(super) fn derived_reduction(subject: &str, op: ReduceOp) -> Finding {
    let message = format!("{subject} reduces a derived datatype with {op}.");
    finding(message, "Use a predefined datatype, or MPI_Op_create.")
}

pub(super) fn one_sided_op(subject: &str, op: &str) -> Finding {
    let message = format!("{subject} reduces with {op}, which is only for one-sided calls.");
    finding(message, valid(Role::Op))
}

/// What to pass in place of a null argument.
fn valid(role: Role) -> &'static str {
    match role {
        Role::Comm => "Call it only on ranks that are in one.",
        Role::Op => "Pass an operation such as MPI_SUM.",
        Role::Datatype(_) => "Pass the type of the buffer's elements.",
        Role::Counts(_) | Role::Displs(_) | Role::AddressDispls(_) | Role::Datatypes(_) => {
            "Pass an array with an entry for each rank."
        }
        Role::Freed(_) => "Free each object once, and only if it was made.",
        Role::BlockLengths | Role::BlockDispls | Role::BlockOffsets | Role::OldTypes => {
            "Pass an array with an entry for each block."
        }
        _ if resource(role).is_some() => "Pass one that has been made, and not yet freed.",
        _ => "Pass the address of a variable.",
    }
}

pub(super) fn null_pointer(subject: &str, role: Role) -> Finding {
    let message = format!("{subject} passes a null pointer as the {}.", name(role));
    finding(message, valid(role))
}

pub(super) fn null_handle(subject: &str, role: Role) -> Finding {
    let handle = match resource(role) {
        Some(Resource::Comm) => "MPI_COMM_NULL",
        Some(Resource::Op) => "MPI_OP_NULL",
        Some(Resource::Group) => "MPI_GROUP_NULL",
        Some(Resource::Window) => "MPI_WIN_NULL",
        Some(Resource::File) => "MPI_FILE_NULL",
        _ => "MPI_DATATYPE_NULL",
    };
    let message = format!("{subject} passes {handle} as the {}.", name(role));
    finding(message, valid(role))
}

pub(super) fn null_buffer(subject: &str, role: Role, writes: bool, bytes: Bytes) -> Finding {
    let verb = if writes { "write" } else { "read" };
    let message = format!(
        "{subject} passes a null pointer as the {}, where MPI will {verb} {}.",
        name(role),
        words::counted(bytes.0, "byte")
    );
    finding(message, "Allocate it on this rank.")
}

pub(super) fn peer(subject: &str, role: Role, peer: i32, peers: u32) -> Finding {
    let ranks = words::range("rank", 0, peers.into());
    let message = format!(
        "{subject} passes {peer} as the {}, but the communicator has only {ranks} to choose from.",
        name(role)
    );
    finding(
        message,
        "Pass one of them, or MPI_PROC_NULL where there is no neighbour.",
    )
}

pub(super) fn tag(subject: &str, role: Role, tag: i32, greatest: i32) -> Finding {
    let message = format!("{subject} passes {tag} as the {}.", name(role));
    finding(
        message,
        &format!(
            "In this MPI, tags run from 0 to {greatest}. Only a receive may pass MPI_ANY_TAG."
        ),
    )
}

pub(super) fn freed_comm(subject: &str) -> Finding {
    let message = format!("{subject} passes a communicator that has been freed.");
    finding(message, "Free it only after its last use.")
}

pub(super) fn uncommitted(subject: &str, role: Role) -> Finding {
    let message = format!("{subject} passes a {} that is not committed.", name(role));
    finding(message, "Call MPI_Type_commit on it first.")
}

pub(super) fn too_small(subject: &str, role: Role, value: i64, least: i64) -> Finding {
    let message = format!("{subject} passes {value} as the {}.", name(role));
    finding(message, &format!("It is in bytes, and at least {least}."))
}

pub(super) fn subarray(subject: &str, dimension: u32, [start, subsize, size]: [i64; 3]) -> Finding {
    let message = format!(
        "{subject} asks for {subsize} elements from {start} on in dimension {dimension}, where the array has {size}."
    );
    finding(
        message,
        "Count starts from 0, in Fortran too, and give the whole array's sizes.",
    )
}

pub(super) fn before_init(subject: &str) -> Finding {
    finding(
        format!("{subject} makes this call before MPI_Init."),
        "Call MPI_Init first.",
    )
}

pub(super) fn after_finalize(subject: &str) -> Finding {
    let fix = "Call MPI_Finalize last. Look for an object whose destructor runs after it.";
    finding(
        format!("{subject} makes this call after MPI_Finalize."),
        fix,
    )
}

pub(super) fn collective_request(subject: &str) -> Finding {
    let message = format!(
        "{subject} passes the request of a pending collective, which may be neither freed nor cancelled."
    );
    finding(message, "Complete it with MPI_Wait or MPI_Test.")
}

pub(super) fn not_startable(subject: &str) -> Finding {
    let message =
        format!("{subject} starts a request that is still active, or that is not persistent.");
    finding(
        message,
        "Complete it with MPI_Wait before it is started again.",
    )
}

pub(super) fn view(subject: &str, misuse: ViewMisuse) -> Finding {
    let (fault, fix) = match misuse {
        ViewMisuse::OtherType => (
            "that is not made of its etype",
            "Build the filetype from the etype.",
        ),
        ViewMisuse::Decreasing => (
            "whose displacements are negative, or go backwards",
            "Sort them, and put the order into the buffer's datatype instead.",
        ),
    };
    finding(
        format!("{subject} sets a view with a filetype {fault}."),
        fix,
    )
}

/// A handle that is passed at `site`, and that the same process has freed before.
pub struct FreedHandle<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    pub role: Role,
    pub freed: &'a Site,
}

impl From<FreedHandle<'_>> for Found {
    fn from(
        FreedHandle {
            site,
            process,
            role,
            freed,
        }: FreedHandle,
    ) -> Self {
        let subject = words::capital(words::process(process));
        let message = format!(
            "{subject} passes as the {} a handle that it has freed, at {}.",
            name(role),
            freed.place.text
        );
        let fix = "Free it only after its last use. A copy of a handle does not keep its object.";
        let mut found = Self::new(site, [process], finding(message, fix));
        found.relate_site("freed", freed, process);
        found
    }
}

/// A call that MPI refused, and that no rule explains.
pub struct RefusedCall<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    /// MPI's own words. `None` if an error handler threw an exception.
    pub error: Option<&'a str>,
}

impl From<RefusedCall<'_>> for Found {
    fn from(
        RefusedCall {
            site,
            process,
            error,
        }: RefusedCall,
    ) -> Self {
        let (name, error) = (words::process(process), error.unwrap_or("an exception"));
        let message = format!("MPI refused this call on {name}: {error}.");
        Self::new(
            site,
            [process],
            Finding::new(Rule::InvalidArgument, Vec::new(), message),
        )
    }
}
