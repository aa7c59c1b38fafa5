//! Finds a call that mixes Python arrays in C's order with ones in Fortran's, which mpi4py accepts alike.

use layout::{Finding, Rule, Severity};
use record::Order;

use super::findings::{Aspect, Findings};
use super::meeting::Meeting;
use super::model::capital;

/// Only a warning, since a program may undo the mix later. Last axes that differ are taken for a wanted transposition.
pub fn judge(meeting: &Meeting, findings: &mut Findings) -> Option<()> {
    let arrays = meeting.sound().flat_map(|attendee| {
        let (made, own) = (attendee.made, attendee.made.buffers());
        let own = own.filter(|buffer| buffer.has_only_predefined_types());
        own.filter_map(move |buffer| Some((made, buffer.writes, buffer.array_order()?)))
    });
    let is_by_columns = |(.., order): &(_, _, Order)| matches!(order, Order::Columns { .. });
    let (odd, writes, Order::Columns { last_axis }) = arrays.clone().find(is_by_columns)? else {
        return None;
    };
    let (usual, other_writes, _) = arrays
        .clone()
        .find(|(.., order)| *order == Order::Rows { last_axis })?;
    let verb = |writes| if writes { "receives into" } else { "sends" };
    let message = format!(
        "{} {} an array in Fortran order, such as a transpose, but {} {} one in C order. \
         MPI copies memory as it lies, so values change rows and columns. Make both with numpy.ascontiguousarray.",
        capital(odd.who),
        verb(writes),
        usual.who,
        verb(other_writes),
    );
    let finding = Finding {
        severity: Severity::Warning,
        ..Finding::new(Rule::TypeMismatch, Vec::new(), message)
    };
    findings.add(&odd.site, Aspect::Call, [odd.who, usual.who], finding);
    Some(())
}
