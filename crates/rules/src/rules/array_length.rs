//! `array-length`

use mpi_model::Rank;
use mpi_model::function::Role;

use super::parameter::name;
use super::{Example, Judgement, Rule, RuleDoc};
use crate::model::Model;
use crate::{Check, Finding};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "An array without one entry per rank",
    what: "The counts, the displacements or another per-rank array has a different length from the group.",
    why: "MPI is never told an array's length. It reads one entry per rank, so it takes whatever follows a short array for counts, and ignores the end of a long one.",
    example: Example::Layout(
        r#"{"collective": "scatterv", "datatype": "MPI_INT", "ranks": 4,
 "counts": [2, 2, 2], "displs": [0, 2, 4], "buffer_len": 8}"#,
    ),
    remedy: "Size the arrays by MPI_Comm_size, or by MPI_Comm_remote_size on an intercommunicator.",
    standard: "MPI 4.1, §6.5 Gather and §6.6 Scatter: counts and displacements are arrays of length group size.",
};

const FIX: &str = "Size the arrays by the communicator's size.";

pub(super) fn check(model: &Model, out: &mut Judgement) {
    const NAMED_ARRAYS: usize = 4;
    if let Some(first) = model.wrong_lengths.first() {
        let alike: Vec<_> = model
            .wrong_lengths
            .iter()
            .filter(|wrong| wrong.expected == first.expected)
            .collect();
        let mut lengths: Vec<String> = alike
            .iter()
            .take(NAMED_ARRAYS)
            .map(|wrong| format!("{} has {}", wrong.field, wrong.len))
            .collect();
        if alike.len() > NAMED_ARRAYS {
            lengths.push(format!("{} more arrays differ", alike.len() - NAMED_ARRAYS));
        }
        let ranks = first.expected;
        let message = format!(
            "Each array needs one entry per rank, {ranks} in all, but {}.",
            lengths.join(" and ")
        );
        let shortest = alike.iter().map(|wrong| wrong.len).min().unwrap_or(ranks);
        let left_out = (shortest..ranks).map(Rank::at);
        out.add(Rule::ArrayLength.finding(message, FIX).naming(left_out));
    }
    out.close(Check::passed(Rule::ArrayLength));
}

/// A program's array has room for fewer entries than MPI reads.
pub(super) fn finding(
    subject: &str,
    role: Role,
    variable: Option<&str>,
    entries: u32,
    needed: u32,
) -> Finding {
    let variable = variable.map_or(String::new(), |name| format!(" `{name}`"));
    let (each, fix) = match role {
        Role::Counts(_) | Role::Displs(_) | Role::AddressDispls(_) | Role::Datatypes(_) => {
            (", one for each rank", FIX)
        }
        _ => ("", "Pass the array's own length as the count."),
    };
    let message = format!(
        "{subject} passes an array{variable} with room for {entries} as the {}, but MPI reads {needed} entries{each}.",
        if role == Role::Requests {
            "requests".into()
        } else {
            name(role)
        }
    );
    Rule::ArrayLength.finding(message, fix)
}
