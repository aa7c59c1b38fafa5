//! Tells a hang from a long wait: a process is stuck only if everyone who could release it is stuck too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rules::Rule;
use trace_format::{CommSlot, Operation, Waiting, Word};

use super::Analysis;
use super::findings::Findings;
use super::matching::Group;
use super::model::{Who, capital, name_all};

/// A transfer is given this long for its size, on top of the patience.
const SLOWEST_BYTES_PER_SECOND: u64 = 20 << 20;
/// The most that one look counts for, so that a job that was suspended is not taken to have waited.
const LONGEST_STEP: Duration = Duration::from_millis(400);
const MAX_SENTENCES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// A process that is still running could meet it.
    Open,
    /// Its counterpart has been called, so it is a matter of time.
    Matched,
    Hopeless,
}

/// For each stuck process: its epoch, its clock at the last look, and how long it has been seen stuck.
#[derive(Default)]
pub struct Watch(BTreeMap<usize, (u64, u64, Duration)>);

impl Analysis {
    fn group(&self, process: usize, slot: CommSlot) -> Option<&Group> {
        self.groups.get(self.processes[process].seats.get(&slot)?)
    }

    /// The processes that could meet a need; `None` if not all of them are known.
    fn awaited(&self, process: usize, need: Operation) -> Option<Vec<usize>> {
        match need {
            Operation::Collective { comm, index } => {
                let members: Vec<_> = self
                    .group(process, comm)?
                    .members
                    .iter()
                    .map(Option::as_ref)
                    .collect::<Option<_>>()?;
                Some(
                    members
                        .iter()
                        .filter(|member| member.made <= index)
                        .map(|member| member.process)
                        .collect(),
                )
            }
            Operation::Send { comm, peer, .. } | Operation::Receive { comm, peer, .. } => {
                let peers = &self.group(process, comm)?.members
                    [self.processes[process].seats.get(&comm)?.peers()];
                let named = match peer {
                    None => peers,
                    Some(peer) => peers.get(peer.0 as usize..=peer.0 as usize)?,
                };
                named
                    .iter()
                    .map(|member| Some(member.as_ref()?.process))
                    .collect()
            }
            Operation::Finalize => {
                let others = self.processes.iter().enumerate();
                let world = self.processes[process].who()?.world;
                let busy =
                    others.filter(|(_, other)| other.who().is_some_and(|who| who.world == world));
                Some(
                    busy.filter(|(_, other)| !other.finalized && !other.is_finalizing())
                        .map(|(index, _)| index)
                        .collect(),
                )
            }
            Operation::Unknown => None,
        }
    }

    /// Whether `other` has begun the send or receive that pairs with this one.
    fn is_offered(&self, process: usize, need: Operation, other: usize) -> bool {
        let seat = |process: usize, slot| self.processes[process].seats.get(&slot);
        let pairs = |offer: &Operation| {
            let ((
                Operation::Send { comm, tag, .. },
                Operation::Receive {
                    comm: theirs,
                    peer,
                    tag: their_tag,
                },
            )
            | (
                Operation::Receive { comm, tag, .. },
                Operation::Send {
                    comm: theirs,
                    peer,
                    tag: their_tag,
                },
            )) = (need, *offer)
            else {
                return false;
            };
            let (Some(ours), Some(theirs)) = (seat(process, comm), seat(other, theirs)) else {
                return false;
            };
            ours.comm.id == theirs.comm.id
                && peer.is_none_or(|peer| peer == ours.comm.rank)
                && (tag == their_tag || tag.is_none() || their_tag.is_none())
        };
        self.processes[other]
            .waiting()
            .is_some_and(|snapshot| snapshot.pending.iter().any(pairs))
    }

    fn prospect(&self, process: usize, need: Operation, stuck: &BTreeSet<usize>) -> Prospect {
        let is_running = |other: usize| !stuck.contains(&other) && !self.processes[other].finalized;
        let Some(awaited) = self
            .awaited(process, need)
            .filter(|awaited| !awaited.iter().any(|&other| is_running(other)))
        else {
            return Prospect::Open;
        };
        match need {
            Operation::Collective { comm, .. } if awaited.is_empty() => {
                match self.group(process, comm) {
                    Some(group)
                        if group
                            .members
                            .iter()
                            .flatten()
                            .any(|member| is_running(member.process)) =>
                    {
                        Prospect::Open
                    }
                    Some(group) if group.tainted => Prospect::Hopeless,
                    _ => Prospect::Matched,
                }
            }
            Operation::Finalize if awaited.is_empty() => Prospect::Matched,
            _ if awaited
                .iter()
                .any(|&other| self.is_offered(process, need, other)) =>
            {
                Prospect::Matched
            }
            _ => Prospect::Hopeless,
        }
    }

    /// A process that polls, or has other threads, may be computing as well. It counts as waiting only for a
    /// collective that has already gone wrong.
    fn is_blocked(&self, process: usize, snapshot: &Waiting) -> bool {
        let is_doomed = |&need: &Operation| {
            let Operation::Collective { comm, .. } = need else {
                return false;
            };
            let has_left = |&other: &usize| {
                self.processes[other].finalized || self.processes[other].is_finalizing()
            };
            self.group(process, comm)
                .is_some_and(|group| group.tainted && group.is_adrift())
                || self
                    .awaited(process, need)
                    .is_some_and(|awaited| awaited.iter().any(has_left))
        };
        // Once MPI_Finalize is called, the other threads must have done with MPI.
        let may_be_busy = snapshot.polling
            || (snapshot.other_threads && !self.processes[process].is_finalizing());
        !self.processes[process].is_halted()
            && (!may_be_busy || snapshot.awaited.iter().any(is_doomed))
    }

    fn stuck(&self) -> BTreeSet<usize> {
        let waiting = |index: usize| {
            self.processes[index]
                .waiting()
                .filter(|snapshot| self.is_blocked(index, snapshot))
        };
        let mut stuck: BTreeSet<usize> = (0..self.processes.len())
            .filter(|&index| waiting(index).is_some())
            .collect();
        loop {
            let before = stuck.len();
            for index in stuck.clone() {
                let Some(snapshot) = self.processes[index].waiting() else {
                    continue;
                };
                let prospects: Vec<_> = snapshot
                    .awaited
                    .iter()
                    .map(|&need| self.prospect(index, need, &stuck))
                    .collect();
                // Some of a Waitall's requests may be complete already, so a hopeless one alone proves nothing.
                let may_go_on = prospects.contains(&Prospect::Open)
                    || !prospects.contains(&Prospect::Hopeless)
                    || (snapshot.any && prospects.contains(&Prospect::Matched));
                if may_go_on {
                    stuck.remove(&index);
                }
            }
            if stuck.len() == before {
                return stuck;
            }
        }
    }

    /// Whether the same processes have now been stuck for longer than any message could be on its way.
    pub(super) fn is_stalled(&mut self) -> bool {
        let stuck = self.stuck();
        let word = |index: usize, word| self.processes[index].reader.status[word];
        let now = stuck.iter().map(|&index| (index, word(index, Word::Epoch)));
        if !now
            .clone()
            .eq(self.watch.0.iter().map(|(&index, seen)| (index, seen.0)))
        {
            self.watch.0 = now
                .map(|(index, epoch)| (index, (epoch, word(index, Word::Clock), Duration::ZERO)))
                .collect();
        }
        for (&index, (_, clock, waited)) in &mut self.watch.0 {
            let step = word(index, Word::Clock).saturating_sub(*clock);
            (*clock, *waited) = (
                *clock + step,
                *waited + Duration::from_nanos(step).min(LONGEST_STEP),
            );
        }
        let bytes = stuck
            .iter()
            .filter_map(|&index| self.processes[index].waiting())
            .map(|snapshot| snapshot.bytes.0 as u64)
            .max();
        let needed = self.patience.saturating_add(Duration::from_secs(
            bytes.unwrap_or(0) / SLOWEST_BYTES_PER_SECOND,
        ));
        !stuck.is_empty() && self.watch.0.values().all(|seen| seen.2 >= needed)
    }

    /// What one stuck process waits for, to follow "waits in MPI_Recv at a.c:7".
    fn awaiting(
        &self,
        process: usize,
        snapshot: &Waiting,
        stuck: &BTreeSet<usize>,
    ) -> (String, Vec<Who>) {
        let hopeless =
            |&&need: &&Operation| self.prospect(process, need, stuck) == Prospect::Hopeless;
        let need = snapshot
            .awaited
            .iter()
            .find(hopeless)
            .copied()
            .unwrap_or(Operation::Unknown);
        let awaited = self.awaited(process, need).unwrap_or_default();
        let who: Vec<Who> = awaited
            .iter()
            .filter_map(|&other| self.processes[other].who())
            .collect();
        let names = name_all(who.iter().copied());
        let tagged = |tag: Option<u32>| tag.map_or(String::new(), |tag| format!(" with tag {tag}"));
        let text = match need {
            Operation::Collective { .. } if who.is_empty() => {
                ", where the ranks' calls do not match".to_owned()
            }
            Operation::Collective { .. } => format!(" for {names}, which never came"),
            Operation::Receive {
                peer: None, tag, ..
            } => {
                format!(" for a message{} from any rank", tagged(tag))
            }
            Operation::Receive { tag, .. } => format!(" for a message{} from {names}", tagged(tag)),
            Operation::Send { tag, .. } => {
                format!(" for {names} to receive its message{}", tagged(tag))
            }
            Operation::Finalize | Operation::Unknown => String::new(),
        };
        (text, who)
    }

    pub(super) fn report_stall(&self, findings: &mut Findings) {
        let stuck: BTreeSet<usize> = self.watch.0.keys().copied().collect();
        // Those that wait alike are named together; those in MPI_Finalize come last.
        let mut waits: BTreeMap<(bool, u32, String), Vec<Who>> = BTreeMap::new();
        let mut involved = Vec::new();
        for &index in &stuck {
            let process = &self.processes[index];
            let (Some(who), Some(snapshot)) = (process.who(), process.waiting()) else {
                continue;
            };
            let Some(site) = process.sites.get(snapshot.site.0 as usize) else {
                continue;
            };
            let (text, awaited) = self.awaiting(index, snapshot, &stuck);
            waits
                .entry((process.is_finalizing(), site.id, text))
                .or_default()
                .push(who);
            involved.extend(awaited.into_iter().chain([who]));
        }
        let Some(&(_, first, _)) = waits.keys().next() else {
            return;
        };
        let mut sentences: Vec<String> = waits
            .iter()
            .take(MAX_SENTENCES)
            .map(|((_, site, text), who)| {
                let verb = if who.len() > 1 { "wait" } else { "waits" };
                format!(
                    "{} {verb} in {}{text}.",
                    capital(name_all(who.iter().copied())),
                    self.shared.sites[*site as usize]
                )
            })
            .collect();
        let rest: Vec<Who> = waits
            .values()
            .skip(MAX_SENTENCES)
            .flatten()
            .copied()
            .collect();
        sentences.extend((!rest.is_empty()).then(|| format!("Also stuck: {}.", name_all(rest))));
        let ended = self
            .processes
            .iter()
            .filter(|process| process.finalized)
            .filter_map(|process| process.who());
        let ended: Vec<Who> = ended.filter(|who| involved.contains(who)).collect();
        sentences.extend(
            (!ended.is_empty())
                .then(|| format!("{} had already finished.", capital(name_all(ended)))),
        );
        sentences.push("None of them can go on. Look for a call that one rank skips, or makes in another order.".into());
        findings.error(
            &self.shared.sites[first as usize],
            Rule::Stall,
            involved,
            sentences.join(" "),
        );
    }
}
