//! `count-mismatch`

use std::sync::Arc;

use mpi_model::Rank;

use super::exchange::Exchange;
use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, MatchedCollective, TracedCall};
use crate::{Cause, Finding, Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "More or less sent than expected",
    what: "The two sides of a transfer agree on the base types, but not on how many values there are. It is a note if a point-to-point message ends in the middle of an item of its receive's datatype.",
    why: "A point-to-point receive may be longer than its message; a collective's may not. Too much is truncated or aborts the job, and too little leaves stale data or hangs.",
    example: Example::Layout(
        r#"{"collective": "gather", "datatype": "MPI_INT", "count": 12, "ranks": 4,
 "buffer_len": 12, "rank_counts": [3, 3, 3, 3]}"#,
    ),
    remedy: "Pass the amount per rank, in items, on both sides. If amounts differ between ranks, gather them first and use the operation's v form.",
    standard: "MPI 4.1, §6.1 Introduction and Overview: the amount sent must exactly match the amount that the receiver specifies.",
};

/// `v_form` is the function to suggest, if the ranks' amounts differ and the call takes only one.
pub(super) fn finding(exchange: &Exchange, v_form: Option<String>) -> Finding {
    let [sent, expected] = exchange.ends.each_ref().map(|end| end.bytes);
    let fix = match v_form {
        Some(function) => format!("Use one amount on every rank, or call {function}."),
        None => "Make the two sides' counts agree.".into(),
    };
    Rule::CountMismatch.finding(format!("{exchange}: {sent} bytes against {expected}."), fix)
}

/// The ranks of each group must pass the same counts to a reduce-scatter.
pub(super) fn check_shares(matched: &MatchedCollective) -> Option<Found> {
    let groups = [0, matched.comm.sizes[0]].map(|member| matched.comm.group_of(member));
    let (group, shares) = groups.into_iter().find_map(|group| {
        let shares = matched.disagreement(|one| {
            let arguments = &one.call.arguments;
            (arguments.complete && group.contains(&one.index)).then_some(&arguments.shares)
        })?;
        Some((group, shares))
    })?;
    let pairs = shares.values[0].iter().zip(shares.values[1]);
    let (rank, (ours, theirs)) = pairs
        .enumerate()
        .find(|(_, (ours, theirs))| ours != theirs)?;
    let owner = matched.comm.ranks(group).name(&[Rank::at(rank)]);
    let [these, those] = shares.names();
    Some(shares.found(Rule::CountMismatch.finding(
        format!("The share of {owner} is {ours} on {these}, but {theirs} on {those}."),
        "Pass the same counts on every rank.",
    )))
}

/// Moves a truncation to its send, if the count there is the receive's number of bytes.
pub(super) fn sent_in_bytes(mut found: Found, sender: &TracedCall, receiver: &TracedCall) -> Found {
    let Some((sent, room)) = sender.send.as_ref().zip(receiver.receive.as_ref()) else {
        return found;
    };
    // With room for one item, any small count would be some datatype's size.
    let items = room.count(0).0;
    let is_same_type = Arc::ptr_eq(sent.datatype(0), room.datatype(0));
    if items < 2 || sent.count(0).0 != room.bytes().0 || !is_same_type {
        return found;
    }
    found.finding.cause = Some(Cause::CountsInBytes);
    found.finding.fix = Some(format!("A count is in elements, not bytes: send {items}."));
    let mut at_send = Found::new(&sender.site, found.blamed, found.finding);
    at_send.relate_call("received", receiver);
    at_send
}

/// A message may be shorter than its receive. One that ends inside an item is legal too, but is seldom meant.
pub(super) fn part_of_an_item(sender: &TracedCall, receiver: &TracedCall) -> Option<Found> {
    let (sent, received) = (sender.send.as_ref()?, receiver.receive.as_ref()?);
    let item = received.datatype(0).measure.size;
    let rest = sent.bytes().0.checked_rem(item).filter(|&rest| rest != 0)?;
    let message = format!(
        "{} sends {}, which fills only {rest} of the {item} bytes of an item of {}'s datatype, {}.",
        sender.subject(),
        sent.amount(0),
        words::process(receiver.process),
        received.datatype(0)
    );
    let finding = Rule::CountMismatch.finding(
        message,
        "That is legal, but look whether the two datatypes should be the same.",
    );
    let mut found = Found::new(
        &receiver.site,
        [sender.process, receiver.process],
        finding.with_severity(Severity::Note),
    );
    found.relate_call("sent", sender);
    Some(found)
}
