//! `invalid-root`, `in-place-misuse` and `invalid-argument`, as far as a layout shows them.

use super::{ALL_NAMED, Example, Judgement, Rule, RuleDoc};
use crate::Check;
use crate::model::Model;
use mpi_model::{Collective, Fit, ReduceOp};

pub(super) const INVALID_ROOT: RuleDoc = RuleDoc {
    title: "A root that is no rank",
    what: "The root is not a rank of the communicator, or MPI_ROOT or MPI_PROC_NULL is passed where it does not belong.",
    why: "The call aborts, or ranks wait for a root that does not exist.",
    example: Example::Layout(
        r#"{"collective": "bcast", "datatype": "MPI_INT", "count": 1, "ranks": 4, "root": 4}"#,
    ),
    remedy: "Pass a rank from 0 to the size less one. On an intercommunicator the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank.",
    standard: "MPI 4.1, §6.4 Broadcast and §6.2.3 Specifics for Inter-Communicator Collective Operations.",
};

pub(super) const IN_PLACE_MISUSE: RuleDoc = RuleDoc {
    title: "MPI_IN_PLACE where it is not allowed",
    what: "MPI_IN_PLACE is passed for the wrong buffer, by a rank that may not use it, by only some of the ranks that must, or on an intercommunicator.",
    why: "It is a marker and not an address. Where the library does not expect it, it aborts or follows it as a pointer.",
    example: Example::Layout(
        r#"{"collective": "gather", "datatype": "MPI_INT", "count": 1, "ranks": 4,
 "inter": true, "in_place": true}"#,
    ),
    remedy: "In a gather or reduce, only the root passes it, as the send buffer; in a scatter, as the receive buffer. Where there is no root, every rank passes it as the send buffer.",
    standard: "MPI 4.1, §6.2.1 Specifics for Intra-Communicator Collective Operations and §6.2.3, on inter-communicators.",
};

pub(super) const INVALID_ARGUMENT: RuleDoc = RuleDoc {
    title: "An argument that MPI cannot use",
    what: "A buffer, array, datatype, operation or communicator is null, freed or not committed, or the operation is not defined on the datatype.",
    why: "Libraries check some of these and abort. The rest crash inside MPI, far from the mistake.",
    example: Example::Layout(
        r#"{"collective": "allreduce", "datatype": "MPI_DOUBLE", "count": 8, "ranks": 4,
 "reduce_op": "MPI_BXOR"}"#,
    ),
    remedy: "Pass a valid object. Commit a derived type before its first use, and reduce one with an operation from MPI_Op_create.",
    standard: "MPI 4.1, §5.1.9 Commit and Free, and §6.9.2 Predefined Reduction Operations.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let layout = model.layout;
    let collective = layout.collective;
    if collective.has_root() && !layout.inter {
        if layout.root as usize >= model.ranks {
            let message = format!(
                "The root is {}, but the last rank is {}.",
                layout.root,
                model.ranks - 1
            );
            out.find(
                Rule::InvalidRoot,
                Vec::new(),
                ALL_NAMED,
                message,
                "Ranks count from 0.",
            );
        }
        out.close(Check::passed(Rule::InvalidRoot));
    }
    if layout.in_place {
        if layout.inter || collective == Collective::Bcast {
            let place = if layout.inter {
                "on an intercommunicator"
            } else {
                "in MPI_Bcast"
            };
            let ranks = collective
                .has_root()
                .then_some(layout.root)
                .into_iter()
                .collect();
            out.find(
                Rule::InPlaceMisuse,
                ranks,
                ALL_NAMED,
                format!("MPI_IN_PLACE is not allowed {place}."),
                "Pass a real buffer.",
            );
        }
        out.close(Check::passed(Rule::InPlaceMisuse));
    }
    if collective.is_reduction() {
        let op = layout.reduce_op.unwrap_or(ReduceOp::Sum);
        let mut check = Check::passed(Rule::InvalidArgument);
        let fit = op.fit(&layout.datatype);
        if fit != Fit::Valid {
            let message = format!("{op} is not defined on {}.", layout.datatype);
            check = Check::unchecked(
                Rule::InvalidArgument,
                format!("No reduce_op is given, and {message}"),
            );
            if layout.reduce_op.is_some() {
                let remedy = "Choose another operation or a predefined type, or make an operation with MPI_Op_create.";
                out.find(
                    Rule::InvalidArgument,
                    (0..model.ranks as u32).collect(),
                    ALL_NAMED,
                    message,
                    remedy,
                )
                .severity = match fit {
                    Fit::Nonstandard => crate::Severity::Warning,
                    _ => crate::Severity::Error,
                };
            }
        }
        out.close(check);
    }
}
