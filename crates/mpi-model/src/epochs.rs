//! Which epochs one process has open on a window, and which one-sided calls they allow.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Rank;

/// A call that opens, closes or uses an epoch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EpochCall {
    /// With the assertions `MPI_MODE_NOPRECEDE` and `MPI_MODE_NOSUCCEED`.
    Fence {
        no_precede: bool,
        no_succeed: bool,
    },
    /// Here and below, `None` stands for all ranks, as in `MPI_Win_lock_all`.
    Lock(Option<Rank>),
    Unlock(Option<Rank>),
    /// If `local`, the calls are complete only at the origin.
    Flush {
        target: Option<Rank>,
        local: bool,
    },
    Start(Vec<Rank>),
    Complete,
    Post(Vec<Rank>),
    /// `MPI_Win_wait`, or an `MPI_Win_test` that succeeded.
    Wait,
    /// A put, get or accumulate.
    Access(Rank),
    Free,
}

/// The function that opened an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Opener {
    Fence,
    Lock,
    LockAll,
    Start,
    Post,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EpochMisuse {
    /// No open epoch allows an access to this rank.
    NoEpoch(Rank),
    /// The call closes or flushes an epoch that is not open.
    NotOpen(Opener),
    /// The call may not be made until this epoch is closed.
    StillOpen(Opener),
    /// A fence asserts `MPI_MODE_NOPRECEDE`, and yet completes one-sided calls.
    Precedes,
}

#[derive(Default)]
pub struct Epochs {
    /// The last fence lets one-sided calls follow it.
    after_fence: bool,
    /// One has. Only that makes the fence the start of an epoch.
    in_fence: bool,
    locked: BTreeSet<Rank>,
    all_locked: bool,
    started: Option<BTreeSet<Rank>>,
    posted: bool,
}

impl Epochs {
    /// Fails if one of these kinds of epoch is open.
    fn forbid(&self, openers: &[Opener]) -> Result<(), EpochMisuse> {
        let is_open = |opener: &&Opener| match opener {
            Opener::Fence => self.in_fence,
            Opener::Lock => !self.locked.is_empty(),
            Opener::LockAll => self.all_locked,
            Opener::Start => self.started.is_some(),
            Opener::Post => self.posted,
        };
        let open = openers.iter().find(is_open);
        open.map_or(Ok(()), |&opener| Err(EpochMisuse::StillOpen(opener)))
    }

    fn is_locked(&self, target: Option<Rank>) -> bool {
        self.all_locked
            || target.map_or(!self.locked.is_empty(), |rank| self.locked.contains(&rank))
    }

    /// Whether an access to `target` now belongs to an epoch between fences.
    pub fn is_fenced(&self, target: Rank) -> bool {
        self.after_fence && self.started.is_none() && !self.is_locked(Some(target))
    }

    /// Takes the next call. A wrong one has its effect all the same, so that one mistake fails only once.
    pub fn apply(&mut self, call: &EpochCall) -> Result<(), EpochMisuse> {
        use {EpochMisuse::*, Opener::*};
        let require = |holds: bool, misuse| holds.then_some(()).ok_or(misuse);
        match *call {
            EpochCall::Fence {
                no_precede,
                no_succeed,
            } => {
                self.after_fence = !no_succeed;
                require(
                    !(std::mem::take(&mut self.in_fence) && no_precede),
                    Precedes,
                )?;
                self.forbid(&[Lock, LockAll, Start, Post])
            }
            EpochCall::Lock(Some(rank)) => {
                require(self.locked.insert(rank), StillOpen(Lock))?;
                self.forbid(&[Fence, LockAll, Start])
            }
            EpochCall::Lock(None) => {
                let allowed = self.forbid(&[Fence, Lock, LockAll, Start]);
                self.all_locked = true;
                allowed
            }
            EpochCall::Unlock(Some(rank)) => require(self.locked.remove(&rank), NotOpen(Lock)),
            EpochCall::Unlock(None) => {
                require(std::mem::take(&mut self.all_locked), NotOpen(LockAll))
            }
            EpochCall::Flush { target, .. } => require(self.is_locked(target), NotOpen(Lock)),
            EpochCall::Start(ref targets) => {
                let allowed = self.forbid(&[Fence, Lock, LockAll, Start]);
                self.started = Some(targets.iter().copied().collect());
                allowed
            }
            EpochCall::Complete => require(self.started.take().is_some(), NotOpen(Start)),
            EpochCall::Post(_) => {
                require(!std::mem::replace(&mut self.posted, true), StillOpen(Post))
            }
            EpochCall::Wait => require(std::mem::take(&mut self.posted), NotOpen(Post)),
            EpochCall::Access(target) => {
                let is_fenced = self.is_fenced(target);
                let is_started = self
                    .started
                    .as_ref()
                    .is_some_and(|targets| targets.contains(&target));
                self.in_fence |= is_fenced;
                require(
                    is_fenced || is_started || self.is_locked(Some(target)),
                    NoEpoch(target),
                )
            }
            EpochCall::Free => self.forbid(&[Fence, Lock, LockAll, Start, Post]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EpochCall::*;
    use super::EpochMisuse::*;
    use super::*;

    #[test]
    fn each_call_needs_its_epoch_and_no_other() {
        let fence = |no_precede, no_succeed| Fence {
            no_precede,
            no_succeed,
        };
        let (open, one, two) = (fence(false, false), Rank(1), Rank(2));
        let flush = Flush {
            target: Some(one),
            local: false,
        };
        let cases = [
            (
                vec![open.clone(), Access(one), fence(false, true), Free],
                None,
            ),
            (
                vec![
                    open.clone(),
                    Lock(Some(one)),
                    Access(one),
                    Unlock(Some(one)),
                    Free,
                ],
                None,
            ),
            (
                vec![Lock(None), Access(two), flush.clone(), Unlock(None)],
                None,
            ),
            (
                vec![
                    Post(vec![two]),
                    Start(vec![one]),
                    Access(one),
                    Complete,
                    Wait,
                    Free,
                ],
                None,
            ),
            (vec![Access(one)], Some(NoEpoch(one))),
            (vec![fence(false, true), Access(one)], Some(NoEpoch(one))),
            (vec![Lock(Some(two)), Access(one)], Some(NoEpoch(one))),
            (vec![Start(vec![two]), Access(one)], Some(NoEpoch(one))),
            (
                vec![open.clone(), Access(one), fence(true, false)],
                Some(Precedes),
            ),
            (
                vec![open.clone(), Access(one), Free],
                Some(StillOpen(Opener::Fence)),
            ),
            (
                vec![open.clone(), Access(one), Lock(None)],
                Some(StillOpen(Opener::Fence)),
            ),
            (
                vec![Lock(Some(one)), Lock(Some(one))],
                Some(StillOpen(Opener::Lock)),
            ),
            (
                vec![Lock(Some(one)), open.clone()],
                Some(StillOpen(Opener::Lock)),
            ),
            (
                vec![Lock(None), Unlock(Some(one))],
                Some(NotOpen(Opener::Lock)),
            ),
            (vec![open, flush], Some(NotOpen(Opener::Lock))),
            (vec![Complete], Some(NotOpen(Opener::Start))),
            (vec![Post(vec![one]), Free], Some(StillOpen(Opener::Post))),
        ];
        for (calls, expected) in cases {
            let mut epochs = Epochs::default();
            let misuses = calls.iter().filter_map(|call| epochs.apply(call).err());
            assert_eq!(
                Vec::from_iter(misuses),
                Vec::from_iter(expected),
                "{calls:?}"
            );
        }
    }
}
