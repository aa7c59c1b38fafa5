//! `type-mismatch`, and the comparison of signatures that `count-mismatch` shares.

use super::{Example, Judgement, Rule, RuleDoc, count_mismatch, ends, exchange};
use crate::Check;
use crate::model::Model;
use mpi_model::Agreement;
use mpi_model::Comparison;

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

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let (mut unequal, mut ranks, mut first) = (Vec::new(), Vec::new(), None);
    let mut counts = Check::passed(Rule::CountMismatch);
    let roots = &model.root_shape().typemap;
    let comparisons: Vec<_> = model
        .shapes
        .iter()
        .map(|own| Comparison::new(&own.typemap, roots))
        .collect();
    for transfer in model.transfers() {
        if transfer.rank_count.min(transfer.root_count) < 0 {
            counts = Check::unchecked(Rule::CountMismatch, "A negative count cannot be compared.");
            continue;
        }
        match comparisons[model.sent_shape_index(transfer.rank)]
            .of_counts(transfer.rank_count, transfer.root_count)
        {
            Agreement::Same => {}
            Agreement::Lengths(..) => unequal.push(transfer),
            Agreement::Types {
                index,
                first: own,
                second: roots,
            } => {
                ranks.extend(ends(model, transfer));
                first = first.or(Some((transfer, index, own, roots)));
            }
        }
    }
    if let Some((transfer, index, own, roots)) = first {
        let mut message = exchange(model, transfer) + ".";
        if !(model.layout.datatype.is_predefined()
            && model.sent_shape(transfer.rank).datatype.is_predefined())
        {
            let (sent, expected) = if model.layout.collective.root_sends() {
                (roots, own)
            } else {
                (own, roots)
            };
            message += &format!(
                " Value {index} is sent as {} and received as {}.",
                sent.name(),
                expected.name()
            );
        }
        let named = if transfer.rank == transfer.root {
            1
        } else {
            ends(model, transfer).count()
        };
        let finding = out.find(
            Rule::TypeMismatch,
            ranks,
            named,
            message,
            "Use the same base types on both sides.",
        );
        count_mismatch::mark_block(model, transfer, finding);
        counts = Check::unchecked(
            Rule::CountMismatch,
            "Counts of different base types cannot be compared.",
        );
    }
    out.close(Check::passed(Rule::TypeMismatch));
    count_mismatch::report(model, &unequal, counts, out);
}
