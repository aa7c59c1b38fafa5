//! `stall`

use std::collections::BTreeMap;
use std::rc::Rc;

use mpi_model::ProcessId;
use mpi_model::function::Kind;

use super::unmatched_message::UnmatchedMessage;
use super::{Example, Rule, RuleDoc, likelier_end};
use crate::traced::{Found, Site};
use crate::words::{capital, processes};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Ranks that wait for ever",
    what: "Ranks wait in a call for others that will never make it, because they have ended or are waiting elsewhere.",
    why: "MPI has no timeouts, so the job spins until it is killed.",
    example: Example::C(
        "if (rank == 0) MPI_Recv(&n, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);\nMPI_Barrier(comm);\nif (rank == 1) MPI_Send(&n, 1, MPI_INT, 0, 0, comm);",
    ),
    remedy: "Follow the ranks that never came: look for an early return, or a call made in a different order.",
    standard: "MPI 4.1, §6.14 Correctness: a program must not deadlock, whether or not collectives synchronise.",
};

const MAX_SENTENCES: usize = 6;

/// Processes of which none can go on.
pub struct Stall {
    pub waits: Vec<Wait>,
    /// The processes that have returned from MPI_Finalize.
    pub finished: Vec<ProcessId>,
}

pub struct Wait {
    pub process: ProcessId,
    pub site: Rc<Site>,
    pub awaited: Awaited,
    /// The processes that could release it. None, in a collective that all have called.
    pub others: Vec<ProcessId>,
}

/// A tag of `None` is MPI_ANY_TAG.
pub enum Awaited {
    Collective,
    Message { any_source: bool, tag: Option<u32> },
    Receiver { tag: Option<u32> },
    Other,
}

impl Wait {
    /// Follows "waits in MPI_Recv at a.c:7".
    fn reason(&self) -> String {
        let others = processes(self.others.iter().copied());
        let tagged = |tag: Option<u32>| tag.map_or(String::new(), |tag| format!(" with tag {tag}"));
        match self.awaited {
            Awaited::Collective if self.others.is_empty() => {
                ", where the ranks' calls do not match".into()
            }
            Awaited::Collective => format!(" for {others}, which never came"),
            Awaited::Message {
                any_source: true,
                tag,
            } => format!(" for a message{} from any rank", tagged(tag)),
            Awaited::Message { tag, .. } => format!(" for a message{} from {others}", tagged(tag)),
            Awaited::Receiver { tag } => {
                format!(" for {others} to receive its message{}", tagged(tag))
            }
            Awaited::Other => String::new(),
        }
    }

    fn is_finalizing(&self) -> bool {
        self.site.function.kind == Kind::Finalize
    }
}

impl Stall {
    /// `None` if nobody waits. If a receive waits for another tag than that of one of `unmatched`, the finding is
    /// laid at that receive or that send, from which the other waits follow.
    pub fn found(&self, unmatched: &[UnmatchedMessage]) -> Option<Found> {
        // Those that wait alike are named together, and those in MPI_Finalize come last.
        let mut groups: BTreeMap<_, Vec<&Wait>> = BTreeMap::new();
        for wait in &self.waits {
            groups
                .entry((wait.is_finalizing(), wait.site.id, wait.reason()))
                .or_default()
                .push(wait);
        }
        let sentence = |((.., reason), waits): (&(_, _, String), &Vec<&Wait>)| {
            let names = capital(processes(waits.iter().map(|wait| wait.process)));
            let verb = if waits.len() > 1 { "wait" } else { "waits" };
            format!("{names} {verb} in {}{reason}.", waits[0].site)
        };
        let mut sentences: Vec<String> = groups.iter().take(MAX_SENTENCES).map(sentence).collect();
        if groups.len() > MAX_SENTENCES {
            let rest = groups.values().skip(MAX_SENTENCES).flatten();
            sentences.push(format!(
                "Also stuck: {}.",
                processes(rest.map(|wait| wait.process))
            ));
        }
        let involved = self
            .waits
            .iter()
            .flat_map(|wait| wait.others.iter().chain([&wait.process]));
        let mut finished = self.finished.clone();
        finished.retain(|process| involved.clone().any(|other| other == process));
        if !finished.is_empty() {
            sentences.push(format!(
                "{} had already finished.",
                capital(processes(finished))
            ));
        }
        let mut site = &groups.values().next()?[0].site;
        let mut fix = "Look for a call that one rank skips, or makes in another order.".to_owned();
        let other_tag = unmatched
            .iter()
            .find_map(|message| Some((message, message.waiting_receive?)));
        if let Some((message, receive)) = other_tag {
            site = &receive.site;
            sentences.insert(0, message.sentence());
            fix = format!("Compare the tags of {} and {site}.", message.call.site);
        }
        let finding = Rule::Stall.finding(sentences.join(" ") + " None of them can go on.", fix);
        let mut found = Found::new(site, involved.copied(), finding);
        if let Some((message, receive)) = other_tag {
            found.relate_call("sent", message.call);
            if let Some(reverse) = message.reverse_receive {
                likelier_end::lay_at_send(&mut found, [message.call, receive, reverse]);
            }
        }
        for wait in groups.values().flatten() {
            found.relate_site("blocked", &wait.site, wait.process);
        }
        Some(found)
    }
}
