//! Words what the probe found wrong with one rank's own arguments.

use mpi_model::function::{Role, Side};
use mpi_model::{InPlaceMisuse, ReduceOp, Root, Violation};
use rules::{Cause, Finding, Rule, Severity};

use super::findings::{Aspect, Findings};
use super::model::{Site, Who, capital};

fn argument(role: Role) -> String {
    let (side, noun) = match role {
        Role::Buffer(side) => (side, "buffer"),
        Role::Count(side) => (side, "count"),
        Role::Counts(side) => (side, "counts"),
        Role::Displs(side) => (side, "displacements"),
        Role::Datatype(side) => (side, "datatype"),
        Role::Datatypes(side) => (side, "datatypes"),
        _ => (Side::Both, "argument"),
    };
    match side {
        Side::Send => format!("send {noun}"),
        Side::Receive => format!("receive {noun}"),
        Side::Both => noun.into(),
    }
}

/// The rule, and a message that goes on from "Rank 3".
fn word(violation: &Violation) -> (Rule, String) {
    use Violation::*;
    let null = |name| {
        if matches!(violation, NullHandle(_)) {
            name
        } else {
            "a null pointer"
        }
    };
    let invalid = |message: String| (Rule::InvalidArgument, message);
    match *violation {
        NullPointer(Role::Comm) | NullHandle(Role::Comm) => invalid(format!(
            "passes {} as the communicator. Call it only on ranks that are in one.", null("MPI_COMM_NULL"))),
        NullPointer(Role::Op) | NullHandle(Role::Op) => invalid(format!(
            "passes {} as the operation. Pass one such as MPI_SUM.", null("MPI_OP_NULL"))),
        NullPointer(role @ Role::Datatype(_)) | NullHandle(role) => invalid(format!(
            "passes {} as the {}. Pass the type of the buffer's elements.", null("MPI_DATATYPE_NULL"), argument(role))),
        NullPointer(Role::NewRequest) => invalid("passes a null pointer for the request. Pass the address of an MPI_Request.".into()),
        NullPointer(role) => invalid(format!(
            "passes a null pointer for the {}. Pass an array with an entry for each rank.", argument(role))),
        NullBuffer { role, writes, bytes } => invalid(format!(
            "passes a null pointer as the {}, where MPI will {} {bytes} bytes. Allocate it on this rank.",
            argument(role), if writes { "write" } else { "read" })),
        InvalidRoot { root, peers, inter } => {
            let (root, last) = (match root {
                Root::Rank(rank) => rank.to_string(),
                Root::Negative(number) => number.to_string(),
                Root::MpiRoot => "MPI_ROOT (which is only for intercommunicators)".into(),
                Root::ProcNull => "MPI_PROC_NULL (which is a root only on intercommunicators)".into(),
            }, peers.saturating_sub(1));
            let rest = match inter {
                true => format!("the other group has ranks 0 to {last}. In the root's own group, pass MPI_ROOT on the root and MPI_PROC_NULL elsewhere."),
                false => format!("the communicator has ranks 0 to {last}. Pass the root's rank in this communicator."),
            };
            (Rule::InvalidRoot, format!("names {root} as the root, but {rest}"))
        }
        NegativeCount { role, count, peer } => {
            let role = if let Role::Counts(side) = role { Role::Count(side) } else { role };
            let whose = peer.map_or(String::new(), |peer| format!(" for rank {peer}"));
            (Rule::NegativeCount, format!(
                "passes {count} as the {}{whose}. Counts are 0 or more; look for an overflow or an unset variable.", argument(role)))
        }
        ShortArray { role, ref variable, entries, needed } => {
            let name = variable.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
            (Rule::ArrayLength, format!(
                "passes an array{name} with room for {entries} as the {}, but MPI reads {needed} entries, one for each rank.", argument(role)))
        }
        WideArray { role, ref variable, ref declared } => (Rule::TypeMismatch, format!(
            "passes the array `{variable}` of {} as the {}, but MPI reads 4-byte integers there. Declare it so.",
            declared.as_deref().unwrap_or("struct"), argument(role))),
        Alias { inter } => (Rule::BufferAlias, format!(
            "sends from and receives into the same bytes. Use separate buffers{}.", if inter { "" } else { ", or pass MPI_IN_PLACE" })),
        InPlace(misuse) => (Rule::InPlaceMisuse, match misuse {
            InPlaceMisuse::Broadcast => "passes MPI_IN_PLACE to a broadcast, which has only one buffer. Pass that buffer.".into(),
            InPlaceMisuse::Intercomm => "passes MPI_IN_PLACE on an intercommunicator, where it is not allowed. Pass a buffer.".into(),
            InPlaceMisuse::WrongSide { allowed } => format!(
                "passes MPI_IN_PLACE as the {} buffer. It can stand only for the {}.",
                if allowed == Side::Send { "receive" } else { "send" }, argument(Role::Buffer(allowed))),
            InPlaceMisuse::NotRoot { side } => format!(
                "passes MPI_IN_PLACE, which only the root may. On the other ranks, pass the {} itself.", argument(Role::Buffer(side))),
        }),
        UndefinedOp { op, ref datatype, .. } => {
            use ReduceOp::*;
            let needs = match op {
                Min | Max => "integers or real numbers",
                Sum | Prod | User => "numbers",
                Land | Lor | Lxor => "C's integers or logicals",
                Band | Bor | Bxor => "integers or bytes",
                Minloc | Maxloc => "a pair type, such as MPI_DOUBLE_INT",
            };
            invalid(format!("reduces {datatype} with {op}, which is defined only for {needs}."))
        }
        OneSidedOp { replace } => invalid(format!(
            "reduces with {}, which is only for one-sided calls. Pass an operation such as MPI_SUM.",
            if replace { "MPI_REPLACE" } else { "MPI_NO_OP" })),
        DerivedReduction(op) => invalid(format!("reduces a derived datatype with {op}. Use a predefined datatype, or MPI_Op_create.")),
        FreedComm => invalid("passes a communicator that has been freed. Free it only after its last use.".into()),
        Uncommitted(role) => invalid(format!("passes a {} that is not committed. Call MPI_Type_commit on it first.", argument(role))),
    }
}

pub fn report(violation: &Violation, site: &Site, who: Who, findings: &mut Findings) {
    let (rule, message) = word(violation);
    let mut finding = Finding::new(rule, Vec::new(), format!("{} {message}", capital(who)));
    match violation {
        Violation::WideArray { .. } => finding.cause = Some(Cause::WideArray),
        Violation::UndefinedOp {
            nonstandard: true, ..
        } => finding.severity = Severity::Warning,
        _ => {}
    }
    findings.add(site, Aspect::Call, [who], finding);
}
