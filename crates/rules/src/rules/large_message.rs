//! `large-message`

use super::{ALL_NAMED, Example, Judgement, Rule, RuleDoc};
use crate::model::Model;
use crate::{Buffer, Check};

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

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let sizes = model.root_sides().map(|side| (side.bytes(), side));
    let large: Vec<_> = sizes
        .filter(|(bytes, _)| *bytes > i32::MAX.into())
        .collect();
    if let Some((bytes, side)) = large.iter().max_by_key(|large| large.0) {
        let message = format!(
            "The call moves {bytes} bytes ({:.2} GiB) through {}. That is legal, but past 2147483647 some MPI libraries overflow inside.",
            *bytes as f64 / f64::from(1 << 30),
            model.name(side.buffer)
        );
        let holders = large.iter().map(|(_, side)| {
            let (Buffer::Root(rank) | Buffer::Rank(rank)) = side.buffer;
            rank
        });
        let shared = model.roots == 1 && !model.layout.collective.has_root();
        let ranks = if shared {
            (0..model.ranks as u32).collect()
        } else {
            holders.collect()
        };
        let finding = out.find(
            Rule::LargeMessage,
            ranks,
            ALL_NAMED,
            message,
            "To be safe on all, move it in pieces of under 2 GiB.",
        );
        side.mark(finding, side.hull().unwrap_or_default());
    }
    out.close(Check::passed(Rule::LargeMessage));
}
