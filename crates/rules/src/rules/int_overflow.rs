//! `int-overflow`

use mpi_model::Rank;

use super::{Example, Judgement, Rule, RuleDoc};
use crate::Check;
use crate::model::{Model, rows};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "An argument too large for an int",
    what: "A count, a displacement or a constructor's argument does not fit the 32-bit int that the call takes. It does not apply with large_count.",
    why: "The value wraps on its way into MPI, often to a negative one, and the block lands gigabytes from its place.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_CHAR", "buffer_len": 3600000000,
 "counts": [1200000000, 1200000000, 1200000000], "displs": [0, 1200000000, 2400000000]}"#,
    ),
    remedy: "Call the large-count form, such as MPI_Gatherv_c, from MPI 4.0. Otherwise count in a larger datatype, or move the data in several calls.",
    standard: "MPI 4.1, §6.5 Gather: counts and displacements are int, and MPI_Count and MPI_Aint in the _c forms.",
};

pub(super) fn check(model: &Model, out: &mut Judgement) {
    if !model.layout.large_count {
        inspect(model, out);
    }
    out.close(Check::passed(Rule::IntOverflow));
}

fn inspect(model: &Model, out: &mut Judgement) {
    const LIMIT: &str = "which does not fit an int (at most 2147483647)";
    let layout = model.layout;
    let remedy = || {
        format!(
            "Call {}_c, count in a larger datatype, or move the data in several calls.",
            layout.collective.mpi_name()
        )
    };
    let wide = |value: i64| i32::try_from(value).is_err();
    let (mut ranks, mut first) = (Vec::new(), None);
    for transfer in model.transfers() {
        let (rank, root) = (transfer.rank, transfer.root);
        let own = !model.in_place(rank);
        let arguments = [
            ("count", Some(transfer.root_count)),
            (
                "displacement",
                rows(&layout.displs).get(root).map(|row| row[rank]),
            ),
            ("own count", own.then_some(transfer.rank_count)),
            (
                "send displacement",
                model.send_displ(rank, root).filter(|_| own),
            ),
        ];
        if let Some((name, Some(value))) = arguments
            .into_iter()
            .find(|argument| argument.1.is_some_and(wide))
        {
            ranks.push(Rank::at(rank));
            first = first.or(Some((transfer, name, value)));
        }
    }
    if let Some((transfer, name, value)) = first {
        let finding = |message| Rule::IntOverflow.finding(message, remedy());
        let finding = match layout.count {
            Some(count) if count == value => {
                finding(format!("The count is {count}, {LIMIT}.")).naming(ranks)
            }
            _ => finding(format!(
                "Rank {}'s {name} is {value}, {LIMIT}.",
                transfer.rank
            ))
            .blaming(ranks, 1),
        };
        out.add(model.mark_block(finding, transfer));
    }
    if let Some(value) = model
        .shapes
        .iter()
        .find_map(|shape| shape.datatype.wide_argument())
    {
        let message = format!("A datatype's constructor is given {value}, {LIMIT}.");
        let fix = "Call the constructor's _c form, or nest two constructors.";
        out.add(Rule::IntOverflow.finding(message, fix));
    }
}
