//! `type-mismatch`: between the two ends of a transfer, or between a datatype and its variable.

mod array_order;
mod declared;
mod pointer_member;

use mpi_model::function::Role;
use mpi_model::{Datatype, Primitive};

use super::exchange::Exchange;
use super::parameter::name;
use super::{Example, Rule, RuleDoc};
use crate::words::TAKE_LINES;
use crate::{Cause, Finding, Severity};
pub(super) use array_order::check_array_orders;
pub(super) use declared::{Misfit, check_declared_types};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Different base types on the two sides",
    what: "The sequence of base types sent differs from the one expected. Constructors and strides do not matter: a column of 5 doubles matches 5 adjacent doubles. Names for the same representation, such as MPI_INT and MPI_INT32_T, are taken to match, and MPI_PACKED matches anything.",
    why: "MPI copies bytes and converts nothing, so the receiver gets nonsense, or a message of the wrong size.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_INT", "counts": [2, 3], "displs": [0, 2],
 "buffer_len": 5, "rank_datatype": "MPI_INT64_T"}"#,
    ),
    remedy: "Use the type that the arrays are declared with, on both sides. NumPy's integers have 64 bits unless you ask otherwise.",
    standard: "MPI 4.1, §6.5 Gather: the type signatures of the two sides must be equal. §3.3.1 Type Matching Rules.",
};

/// The signatures first differ at the value with this `index`, whose types are `values`.
pub(super) fn finding(exchange: &Exchange, index: i128, values: [Primitive; 2]) -> Finding {
    let mut message = format!("{exchange}.");
    if exchange.ends.iter().any(|end| !end.is_predefined) {
        let [sent, expected] = values.map(Primitive::name);
        message += &format!(" Value {index} is sent as {sent} and received as {expected}.");
    }
    Rule::TypeMismatch.finding(message, "Use the same base types on both sides.")
}

/// An array of counts or displacements whose entries have 8 bytes.
pub(super) fn wide_array(
    subject: &str,
    role: Role,
    variable: &str,
    declared: Option<&str>,
) -> Finding {
    let message = format!(
        "{subject} passes the array `{variable}` of {} as the {}, but MPI reads 4-byte integers there.",
        declared.unwrap_or("8-byte values"),
        name(role)
    );
    Finding {
        cause: Some(Cause::WideArray),
        ..Rule::TypeMismatch.finding(message, "Declare it so.")
    }
}

/// A run's output that was taken for binary numbers, because its length happened to fit.
pub struct PrintedNumbers<'a> {
    pub datatype: &'a Datatype,
    pub line: &'a str,
}

impl PrintedNumbers<'_> {
    pub fn finding(&self) -> Finding {
        let message = format!(
            "The output was taken for {} values, but it reads as text: `{}`. Write the values' bytes, or {TAKE_LINES}.",
            self.datatype, self.line
        );
        Finding::new(Rule::TypeMismatch, Vec::new(), message).with_severity(Severity::Warning)
    }
}
