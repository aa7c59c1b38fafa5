//! Compares the type signatures at the two ends of each transfer, for `type-mismatch` and `count-mismatch`.

use std::sync::Arc;

use mpi_model::function::{Kind, Pattern, Side};
use mpi_model::{Agreement, Collective, Comparison, Displs, Rank};

use super::exchange::{Amount, Exchange};
use super::type_mismatch::Misfit;
use super::{Judgement, Rule, count_mismatch, type_mismatch};
use crate::model::{Model, Shape, Transfer};
use crate::traced::{BufferView, End, Findings, Found, MatchedCollective, Participant};
use crate::{Check, Finding, words};

impl Exchange {
    /// `None` if the ends agree.
    fn finding(&self, agreement: Agreement, v_form: Option<String>) -> Option<Finding> {
        match agreement {
            Agreement::Same => None,
            Agreement::Lengths(..) => Some(count_mismatch::finding(self, v_form)),
            Agreement::Types {
                index,
                first,
                second,
            } => Some(type_mismatch::finding(self, index, [first, second])),
        }
    }
}

/// The transfers of a call that break one rule. `T` is a transfer.
struct Mismatches<T> {
    first: (T, Agreement),
    all: Vec<T>,
}

/// Keeps those that differ in type, then those that differ in length alone.
fn sort_into<T: Copy>(
    mismatches: &mut [Option<Mismatches<T>>; 2],
    transfer: T,
    agreement: Agreement,
) {
    let kind = match agreement {
        Agreement::Same => return,
        Agreement::Types { .. } => &mut mismatches[0],
        Agreement::Lengths(..) => &mut mismatches[1],
    };
    let first = (transfer, agreement);
    kind.get_or_insert_with(|| Mismatches {
        first,
        all: Vec::new(),
    })
    .all
    .push(transfer);
}

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let roots = &model.root_shape().typemap;
    let compare = |own: &Shape| match model.layout.collective.root_sends() {
        true => Comparison::new(roots, &own.typemap),
        false => Comparison::new(&own.typemap, roots),
    };
    let comparisons: Vec<_> = model.shapes.iter().map(compare).collect();
    let (mut mismatches, mut incomparable) = ([None, None], None);
    for transfer in model.transfers() {
        let [sent, expected] = in_order(model, [transfer.rank_count, transfer.root_count]);
        if sent.min(expected) < 0 {
            incomparable = Some("A negative count cannot be compared.");
            continue;
        }
        let agreement =
            comparisons[model.sent_shape_index(transfer.rank)].of_counts(sent, expected);
        sort_into(&mut mismatches, transfer, agreement);
    }
    if mismatches[0].is_some() {
        incomparable = Some("Counts of different base types cannot be compared.");
    }
    for mismatches in mismatches.iter().flatten() {
        out.add_any(layout_finding(model, mismatches));
    }
    out.close(Check::passed(Rule::TypeMismatch));
    out.close(match incomparable {
        Some(reason) => Check::unchecked(Rule::CountMismatch, reason),
        None => Check::passed(Rule::CountMismatch),
    });
}

/// Puts what belongs to a rank's own side and to the root's in the order of sender and receiver.
fn in_order<T>(model: &Model, [own, roots]: [T; 2]) -> [T; 2] {
    if model.layout.collective.root_sends() {
        [roots, own]
    } else {
        [own, roots]
    }
}

fn layout_finding(model: &Model, mismatches: &Mismatches<Transfer>) -> Option<Finding> {
    use Collective::*;
    let (collective, (first, agreement)) = (model.layout.collective, mismatches.first);
    let amount = |party, count: i64, shape: &Shape| Amount {
        party,
        items: format!("{count} × {}", shape.datatype),
        bytes: shape.size() * i128::from(count),
        is_predefined: shape.datatype.is_predefined(),
    };
    let root = match collective {
        Alltoallv => format!("rank {}", first.root),
        _ if collective.has_root() => "the root".into(),
        _ => "each receiver".into(),
    };
    let own = amount(
        format!("rank {}", first.rank),
        first.rank_count,
        model.sent_shape(first.rank),
    );
    let ends = in_order(
        model,
        [own, amount(root, first.root_count, model.root_shape())],
    );
    let varies = mismatches.all.len() < model.ranks
        || (mismatches.all.iter()).any(|other| other.rank_count != first.rank_count);
    let v_form = (varies && matches!(collective, Gather | Scatter | Allgather | Alltoall))
        .then(|| format!("{}v", collective.mpi_name()));
    let finding = Exchange {
        ends,
        reduces: false,
    }
    .finding(agreement, v_form)?;
    // A root that all ranks share is not blamed.
    let blames_receiver = collective == Alltoallv && !model.layout.inter;
    let ranks = (mismatches.all.iter()).flat_map(|one| {
        [one.rank]
            .into_iter()
            .chain(blames_receiver.then_some(one.root))
    });
    let named = 1 + usize::from(blames_receiver && first.rank != first.root);
    Some(model.mark_block(finding.blaming(ranks.map(Rank::at), named), first))
}

/// The participants must agree on the root.
pub(super) fn check_matched<'a>(
    matched: &'a MatchedCollective<'a>,
    pattern: Pattern,
    findings: &mut Findings,
) -> Vec<Found> {
    let (mut mismatches, mut transfers) = ([None, None], 0);
    let mut compare = |from: Participant<'a>, to: Participant<'a>| {
        if let Some(ends) = matched.sent(from, to).zip(matched.expected(from, to)) {
            transfers += 1;
            sort_into(&mut mismatches, ends, compare_ends(ends, findings));
        }
    };
    let root = matched.complete().find(|&one| matched.is_root(one));
    match (pattern, root) {
        (Pattern::Bcast | Pattern::Scatter, Some(root)) => {
            matched.peers(root).for_each(|to| compare(root, to))
        }
        (Pattern::Gather | Pattern::Reduce, Some(root)) => {
            matched.peers(root).for_each(|from| compare(from, root))
        }
        (Pattern::Allgather | Pattern::Alltoall, _) => {
            for to in matched.complete() {
                matched.peers(to).for_each(|from| compare(from, to));
            }
        }
        // All operands must be alike, so each is compared with the first.
        (Pattern::Allreduce | Pattern::Scan | Pattern::Exscan | Pattern::ReduceScatter, _) => {
            for to in matched.complete().take(1) {
                matched.complete().for_each(|from| compare(from, to));
            }
        }
        _ => {}
    }
    let found = mismatches.iter().flatten();
    found
        .filter_map(|found| traced_finding(matched, pattern, found, transfers))
        .collect()
}

/// Compares the two ends of one transfer, and lays a finding at the receiving one.
/// If it `may_be_short`, that may have room for more than is sent.
pub(super) fn check_pair(
    from: End,
    to: End,
    may_be_short: bool,
    findings: &mut Findings,
) -> Option<Found> {
    let agreement = match compare_ends((from, to), findings) {
        Agreement::Same => return None,
        Agreement::Lengths(sent, room) if may_be_short && sent < room => return None,
        agreement => agreement,
    };
    let ends = [from, to].map(
        |End {
             participant,
             buffer,
             block,
         }| Amount {
            party: match (buffer.side, participant.call.site.function.kind) {
                (Side::Target, Kind::OneSided(_)) => "the target".into(),
                (Side::Target, _) => "the file's view".into(),
                _ => words::process(participant.call.process),
            },
            items: buffer.amount(block),
            bytes: buffer.block(block).bytes().0.into(),
            is_predefined: buffer.datatype(block).is_predefined(),
        },
    );
    let finding = Exchange {
        ends,
        reduces: false,
    }
    .finding(agreement, None)?;
    let (sender, receiver) = (from.participant.call, to.participant.call);
    let mut found = Found::new(&receiver.site, [sender.process, receiver.process], finding);
    found.relate_call("sent", sender);
    Some(found)
}

fn compare_ends((from, to): (End, End), findings: &mut Findings) -> Agreement {
    let (sent, expected) = (from.buffer.block(from.block), to.buffer.block(to.block));
    let Some((ours, theirs)) = sent.datatype.typemap().zip(expected.datatype.typemap()) else {
        findings.skip_undecoded(&from.participant.call.site);
        return match sent.bytes() == expected.bytes() {
            true => Agreement::Same,
            false => Agreement::Lengths(sent.bytes().0.into(), expected.bytes().0.into()),
        };
    };
    if sent.count == expected.count
        && Arc::ptr_eq(
            from.buffer.datatype(from.block),
            to.buffer.datatype(to.block),
        )
    {
        return Agreement::Same;
    }
    // An end whose datatype is not its variable's has a finding already, and the fix for that mends this too.
    let meant =
        |end: End, passed| Misfit::fitting(end.participant.call, end.buffer).unwrap_or(passed);
    match ours.compare(sent.count.0, theirs, expected.count.0) {
        Agreement::Types { first, second, .. }
            if meant(from, first).matches(meant(to, second)) && sent.count == expected.count =>
        {
            Agreement::Same
        }
        agreement => agreement,
    }
}

fn traced_finding<'a>(
    matched: &'a MatchedCollective<'a>,
    pattern: Pattern,
    mismatches: &Mismatches<(End<'a>, End<'a>)>,
    transfers: usize,
) -> Option<Found> {
    let ((from, to), agreement) = mismatches.first;
    let root_sends = matches!(pattern, Pattern::Bcast | Pattern::Scatter);
    let has_root = root_sends || matches!(pattern, Pattern::Gather | Pattern::Reduce);
    // As in a layout: the end on the root's side, and the one on a rank's own.
    let sides = |(from, to): (End<'a>, End<'a>)| if root_sends { [from, to] } else { [to, from] };
    let [root, own] = sides((from, to));
    let amount = |end: End, is_root: bool| Amount {
        party: if is_root {
            "the root".into()
        } else {
            words::process(end.participant.call.process)
        },
        items: end.buffer.amount(end.block),
        bytes: end.buffer.block(end.block).bytes().0.into(),
        is_predefined: end.buffer.datatype(end.block).is_predefined(),
    };
    let ends = [
        amount(from, root_sends),
        amount(to, has_root && !root_sends),
    ];
    let has_v_form = matches!(
        pattern,
        Pattern::Gather | Pattern::Scatter | Pattern::Allgather | Pattern::Alltoall
    );
    let count = |end: End| end.buffer.count(end.block);
    let varies = mismatches.all.len() < transfers
        || (mismatches.all.iter()).any(|&ends| count(sides(ends)[1]) != count(own));
    let v_form = (varies && has_v_form && root.buffer.displs == Displs::Consecutive).then(|| {
        let name = root.participant.call.site.function.name;
        name.strip_suffix("_init")
            .map_or(format!("{name}v"), |stem| format!("{stem}v_init"))
    });
    let reduces = !has_root && !has_v_form;
    let mut finding = Exchange { ends, reduces }.finding(agreement, v_form)?;
    if let Some(view) = BufferView::new(matched, root.participant, root.buffer) {
        let side = view.side();
        finding = side.mark(finding, side.reach(side.block(root.block)));
    }
    let blamed = |ends| {
        sides(ends)
            .into_iter()
            .skip(has_root.into())
            .map(|end| end.participant.call.process)
    };
    let site = &if has_root { root } else { own }.participant.call.site;
    let mut found = Found::new(site, blamed((from, to)), finding);
    for &(from, to) in &mismatches.all {
        found.relate_call(
            if reduces { "reduced" } else { "sent" },
            from.participant.call,
        );
        found.relate_call(
            if reduces { "reduced" } else { "received" },
            to.participant.call,
        );
        found
            .alike
            .extend(blamed((from, to)).filter(|process| !found.blamed.contains(process)));
    }
    Some(found)
}
