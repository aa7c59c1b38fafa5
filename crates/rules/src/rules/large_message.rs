//! `large-message`

use mpi_model::Rank;

use super::{Example, Judgement, Rule, RuleDoc};
use crate::model::{Model, Names, Side};
use crate::{Check, Finding};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "More than 2 GiB in one call",
    what: "The root's total is over 2³¹−1 bytes.",
    why: "That is legal, but libraries have computed such sizes in an int inside their own algorithms, and failed. Whether one does depends on its version and on the number of ranks.",
    example: Example::Layout(
        r#"{"collective": "allreduce", "datatype": "MPI_DOUBLE", "count": 300000000, "ranks": 2}"#,
    ),
    remedy: "Move the data in pieces of under 2 GiB each. A replay shows one such split, and verifies it.",
    standard: "MPI 4.1 sets no such limit. §5.1.5 Address and Size Procedures: even MPI_Type_size cannot give such a size in an int.",
};

fn is_large(side: &Side) -> bool {
    side.bytes() > i32::MAX.into()
}

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let large: Vec<Side> = model.root_sides().filter(is_large).collect();
    let largest = large.iter().max_by_key(|side| side.bytes());
    if let Some(finding) = largest.and_then(|side| find(side, model)) {
        out.add(
            match model.roots == 1 && !model.layout.collective.has_root() {
                true => finding.naming((0..model.ranks).map(Rank::at)),
                false => finding.naming(large.iter().map(|side| side.buffer.holder())),
            },
        );
    }
    out.close(Check::passed(Rule::LargeMessage));
}

pub(super) fn find(side: &Side, names: &dyn Names) -> Option<Finding> {
    let bytes = is_large(side).then(|| side.bytes())?;
    let message = format!(
        "The call moves {bytes} bytes ({:.2} GiB) through {}. That is legal, but past 2147483647 some MPI libraries overflow inside.",
        bytes as f64 / f64::from(1 << 30),
        names.buffer(side.buffer)
    );
    let finding = Rule::LargeMessage.finding(
        message,
        "To be safe on all, move it in pieces of under 2 GiB.",
    );
    Some(side.mark(finding, side.hull().unwrap_or_default()))
}
