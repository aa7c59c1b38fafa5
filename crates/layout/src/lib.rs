//! MPI datatypes, buffer layouts and the rules that judge them.

#[macro_use]
mod named;

mod datatype;
mod error;
mod geometry;
mod layout;
pub mod limits;
mod map;
mod model;
mod repair;
pub mod replay;
mod report;
mod rules;
mod text;

pub use datatype::{
    Agreement, Datatype, Element, Field, Kind, Measure, Order, Pair, Primitive, Run, Runs, Typemap,
};
pub use error::LayoutError;
pub use layout::{Collective, Counts, Layout, ReduceOp};
pub use map::{BufferMap, MapRequest, Mark, Piece, buffer_map};
pub use report::{
    Buffer, Cause, Check, Finding, Location, Outcome, Report, Severity, Span, Verdict,
};
pub use rules::{Example, Rule, RuleDoc, rules_markdown};
pub use text::{Language, LayoutForm, as_code, parse_array, parse_number};

/// Judges a layout by every rule that applies to it, names the causes, and corrects it.
pub fn check(layout: &Layout) -> Result<Report, LayoutError> {
    let mut report = rules::judge(&model::Model::new(layout)?);
    repair::explain(layout, &mut report);
    Ok(report)
}
