//! `root-mismatch`

use mpi_model::Root;

use super::invalid_root::spelt;
use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, MatchedCollective, Participant};
use crate::words;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Ranks that name different roots",
    what: "The ranks in one call do not all pass the same root.",
    why: "Each follows a different pattern of messages. The call hangs, or leaves messages for a later call to take by mistake.",
    example: Example::C("MPI_Bcast(&n, 1, MPI_INT, rank, comm); /* every rank names itself */"),
    remedy: "Pass the same root on every rank. After MPI_Comm_split, it is a rank of the new communicator.",
    standard: "MPI 4.1, §6.4 Broadcast and §6.5 Gather: the root must have the same value on all processes.",
};

pub(super) fn check_matched(matched: &MatchedCollective) -> Option<Found> {
    if matched.comm.is_inter() {
        return check_intercomm(matched);
    }
    let roots = matched.disagreement(|one| one.call.arguments.root)?;
    let [these, those] = roots.names();
    let [ours, theirs] = [0, 1].map(|at| passed(matched, roots.examples[at], roots.values[at]));
    Some(roots.found(Rule::RootMismatch.finding(
        format!("The root is {ours} on {these}, but {theirs} on {those}."),
        "Pass the same root on every rank.",
    )))
}

/// The argument and, where findings know that rank by another number, the process that it means.
fn passed(matched: &MatchedCollective, by: Participant, root: Root) -> String {
    let meant = match root {
        Root::Rank(rank) => (matched.comm.peers_of(by.index).process(rank))
            .filter(|meant| *meant != rank.launched()),
        _ => None,
    };
    match meant {
        Some(meant) => format!("{} (which means {})", spelt(root), words::process(meant)),
        None => spelt(root),
    }
}

fn check_intercomm(matched: &MatchedCollective) -> Option<Found> {
    // Each argument says which group holds the root, and all but MPI_PROC_NULL also say which rank.
    let claims = matched.participants.iter().filter_map(|&one| {
        let root = one.call.arguments.root?;
        let (group, rank) = match root {
            Root::Rank(rank) => (matched.comm.peers_of(one.index).indices, Some(rank)),
            _ => (
                matched.comm.group_of(one.index),
                matched.is_root(one).then(|| matched.rank(one)),
            ),
        };
        Some((one, root, group, rank))
    });
    let with_rank = claims.clone().find(|(.., rank)| rank.is_some());
    let (first, ours, group, rank) = with_rank.or(claims.clone().next())?;
    let (odd, theirs, ..) =
        claims
            .clone()
            .find(|(other, _, their_group, their_rank)| match their_rank {
                _ if *their_group != group => true,
                Some(_) => *their_rank != rank,
                None => rank == Some(matched.rank(*other)),
            })?;
    let message = format!(
        "{} passes {} as the root, and {} passes {}.",
        first.call.subject(),
        passed(matched, first, ours),
        words::process(odd.call.process),
        passed(matched, odd, theirs)
    );
    let fix = "On an intercommunicator the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank.";
    Some(Found::between(
        odd,
        &[first, odd],
        Rule::RootMismatch.finding(message, fix),
    ))
}
