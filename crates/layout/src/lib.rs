//! MPI datatypes, buffer layouts and the rules that judge them.

#[macro_use]
mod named;

mod datatype;
mod error;
mod layout;
pub mod limits;
mod report;
mod rules;

pub use datatype::{Datatype, Field, Kind, Measure, Order, Pair, Primitive};
pub use error::LayoutError;
pub use layout::{Collective, Counts, Layout, ReduceOp};
pub use report::{
    Buffer, Cause, Check, Finding, Location, Outcome, Report, Severity, Span, Verdict,
};
pub use rules::Rule;

/// Judges a layout by every rule that applies to it.
pub fn check(layout: &Layout) -> Result<Report, LayoutError> {
    layout.datatype.measure()?;
    let check = Check::unchecked(Rule::BufferOverrun, "This build has no rules.");
    Ok(Report::new(Vec::new(), vec![check]))
}
