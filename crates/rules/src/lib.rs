//! The rules, and the two things that they judge: a described layout, and a running program's calls.

#![forbid(unsafe_code)]

pub mod geometry;
mod json;
mod layout;
pub mod limits;
mod map;
pub mod model;
mod repair;
mod report;
mod rule;
mod rules;
mod suppression;
mod text;
pub mod traced;
pub mod words;

use mpi_model::LayoutError;

pub use layout::{Counts, Layout};
pub use map::{BufferMap, MapRequest, Mark, Piece, buffer_map};
pub use report::{
    Buffer, Cause, Check, Coverage, ElementSpan, Finding, Frame, Location, Outcome, Related,
    Report, Span, Suppressed, Verdict,
};
pub use rule::{Rule, Severity};
pub use rules::{
    AlteredBlock, AlteredData, AlteredValues, Awaited, BufferingDeadlock, ChangedProgram,
    Checksums, DamagedGuard, DifferingRow, EarlierRows, Example, FreedHandle, FreedReceive,
    GuardBytes, GuardWrite, InFlightReuse, Judged, LeftBehind, MessageRace, Positions,
    PrintedNumbers, RefusedCall, RequestLeak, ResourceLeak, Reuse, RewrittenInput, RmaRace,
    RuleDoc, SkippedCollective, SplitSign, Stall, Starts, TwoResults, UnmatchedMessage, Wait,
    WindowOverrun, WrongArgument, rules_markdown,
};
pub use suppression::Suppression;
pub use text::{Language, LayoutForm, as_code, parse_array, parse_number};

/// Judges a layout by every rule that applies to it, names the causes, and corrects it.
pub fn check(layout: &Layout) -> Result<Report, LayoutError> {
    let mut report = rules::judge(&model::Model::new(layout)?);
    repair::explain(layout, &mut report);
    Ok(report)
}
