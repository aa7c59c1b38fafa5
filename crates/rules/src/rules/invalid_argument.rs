//! `invalid-argument`

use std::fmt::Display;
use std::rc::Rc;

use mpi_model::function::Role;
use mpi_model::{Bytes, Fit, ProcessId, Rank, ReduceOp};

use super::argument::name;
use super::{Example, Judgement, Rule, RuleDoc, THE_CALL};
use crate::model::Model;
use crate::traced::{Found, Site};
use crate::{Check, Finding, Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "An argument that MPI cannot use",
    what: "A buffer, array, datatype, operation or communicator is null, freed or not committed, or the operation is not defined on the datatype. Logical operations take C's integers and logicals, but not MPI_INTEGER; none takes MPI_WCHAR or MPI_PACKED. MPI_CHAR counts as an integer. It is a warning where Open MPI computes what the standard rules out, such as a sum of MPI_BYTE.",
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
        _ => "Pass the address of a variable.",
    }
}

pub(super) fn null_pointer(subject: &str, role: Role) -> Finding {
    let message = format!("{subject} passes a null pointer as the {}.", name(role));
    finding(message, valid(role))
}

pub(super) fn null_handle(subject: &str, role: Role) -> Finding {
    let handle = match role {
        Role::Comm => "MPI_COMM_NULL",
        Role::Op => "MPI_OP_NULL",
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

pub(super) fn tag(subject: &str, role: Role, tag: i32) -> Finding {
    let message = format!("{subject} passes {tag} as the {}.", name(role));
    finding(
        message,
        "Tags are 0 or more. Only a receive may pass MPI_ANY_TAG.",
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
