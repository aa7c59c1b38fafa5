//! Takes in the records that begin and end a process's operations.

use std::cell::OnceCell;
use std::rc::Rc;

use mpi_model::function::{Kind, Mode};
use mpi_model::{Comm, CommId, ProcessId, Rank};
use rules::traced::Findings;
use rustc_hash::FxHashMap;
use trace_format::Completion;

use super::messages::Messages;
use super::operations::{LogId, NumberedCall, Open, Posted, Receive, ReceiveState, Send};

/// A process's latest receives are forgotten once they are from so many sources.
const MAX_SOURCES: usize = 256;

/// One process's operations.
#[derive(Default)]
pub struct Operations {
    begun: u64,
    /// By their number, from 1.
    open: FxHashMap<u64, Open>,
    /// The send of an MPI_Sendrecv, which is not waited for until its receive is posted.
    sending: Option<Open>,
    /// Whether the probe before the next receive had MPI_ANY_SOURCE, and MPI_ANY_TAG.
    pub probed: Option<(bool, bool)>,
    /// Its latest receive from each source.
    latest_receives: FxHashMap<(Option<CommId>, Rank), Posted>,
}

/// What one record is taken into.
pub struct Intake<'a> {
    pub log: LogId,
    pub own: &'a mut Operations,
    pub messages: &'a mut Messages,
    pub findings: &'a mut Findings,
}

fn has_request(operation: &Open) -> bool {
    let function = operation.call().call.site.function;
    // Making a persistent collective is a blocking collective of its own.
    function.is_nonblocking()
        || (function.is_persistent() && matches!(function.kind, Kind::PointToPoint(_)))
}

impl Intake<'_> {
    /// `None` for an operation that cannot be matched with other ranks'.
    pub fn begin(&mut self, operation: Option<Open>) {
        self.own.begun += 1;
        let Some(operation) = operation else {
            return self
                .messages
                .unbuffered
                .stop("Not all calls could be paired with the other ranks'.");
        };
        let (replay, has_request) = (&mut self.messages.unbuffered, has_request(&operation));
        replay.begin(self.log, operation.clone());
        let has_more = match &operation {
            Open::Receive(receive) => {
                receive.state.get() == ReceiveState::Posted || receive.buffer_call.get().is_none()
            }
            _ => has_request,
        };
        if has_more {
            self.own.open.insert(self.own.begun, operation.clone());
        }
        match &operation {
            _ if has_request => {}
            Open::Send(send) if send.call.call.receive.is_some() => {
                self.own.sending = Some(operation)
            }
            _ => (self.own.sending.take().into_iter().chain([operation]))
                .for_each(|own| replay.complete(self.log, own, true)),
        }
    }

    /// `destination` is the process behind the rank `to`, if that is known yet.
    pub fn send(
        &mut self,
        comm: &Comm,
        call: Rc<NumberedCall>,
        (to, destination): (Rank, Option<ProcessId>),
        tag: u32,
    ) {
        let send = self
            .messages
            .inbox(comm, comm.is_inter() && !comm.second_group, to)
            .map(|inbox| {
                Rc::new(Send {
                    log: self.log,
                    call,
                    inbox,
                    destination,
                    source: comm.rank,
                    tag,
                    reverse: self.own.latest_receives.get(&(comm.id, to)).cloned(),
                    receiver: OnceCell::new(),
                    began: OnceCell::new(),
                    receive_began: OnceCell::new(),
                })
            });
        self.begin(send.clone().map(Open::Send));
        send.into_iter()
            .for_each(|send| self.messages.send(send, self.findings));
    }

    pub fn receive(
        &mut self,
        comm: &Comm,
        call: Rc<NumberedCall>,
        source: Option<Rank>,
        tag: Option<u32>,
    ) {
        let (function, probed) = (call.call.site.function, self.own.probed.take());
        self.messages.has_wildcards |=
            source.is_none() || probed.is_some_and(|(any_source, _)| any_source);
        if let Some(source) = source {
            let latest = &mut self.own.latest_receives;
            if latest.len() == MAX_SOURCES {
                latest.clear();
            }
            latest.insert((comm.id, source), (call.clone(), tag));
        }
        let is_certain =
            source.zip(tag).is_some() && !function.is_nonblocking() && !function.is_persistent();
        let receive = self
            .messages
            .inbox(comm, comm.second_group, comm.rank)
            .map(|inbox| {
                Rc::new(Receive {
                    log: self.log,
                    tick: self.own.begun + 1,
                    buffer_call: match function.kind {
                        Kind::PointToPoint(Mode::MatchedProbe) => OnceCell::new(),
                        _ => call.clone().into(),
                    },
                    call,
                    inbox,
                    source: source.into(),
                    tag: tag.into(),
                    any_source: source.is_none()
                        || probed.is_some_and(|(any_source, _)| any_source),
                    any_tag: tag.is_none() || probed.is_some_and(|(_, any_tag)| any_tag),
                    is_polled: probed.is_some() || function.is_poll(),
                    has_status: probed.is_some().into(),
                    state: if is_certain {
                        ReceiveState::Confirmed
                    } else {
                        ReceiveState::Posted
                    }
                    .into(),
                    send: OnceCell::new(),
                    began: OnceCell::new(),
                })
            });
        self.begin(receive.clone().map(Open::Receive));
        receive
            .into_iter()
            .for_each(|receive| self.messages.post(receive, self.findings));
    }

    fn take(&mut self, later: u64) -> Option<Open> {
        self.own.open.remove(&self.own.begun.checked_sub(later)?)
    }

    fn take_receive(&mut self, later: u64) -> Option<Rc<Receive>> {
        match self.take(later)? {
            Open::Receive(receive) => Some(receive),
            _ => None,
        }
    }

    fn settle(&mut self, receive: &Receive, state: ReceiveState) {
        if receive.state.replace(state) == ReceiveState::Posted {
            self.messages.settle_receive(receive, self.findings);
        }
    }

    pub fn received(
        &mut self,
        later: u64,
        (source, tag): (Rank, u32),
        has_status: bool,
    ) -> Option<()> {
        let receive = self.take_receive(later)?;
        receive.source.set(Some(source));
        receive.tag.set(Some(tag));
        receive
            .has_status
            .set(has_status || receive.has_status.get());
        self.settle(&receive, ReceiveState::Confirmed);
        let (has_buffer, operation) = (receive.buffer_call.get().is_some(), Open::Receive(receive));
        if has_request(&operation) || !has_buffer {
            self.own.open.insert(self.own.begun - later, operation);
        }
        Some(())
    }

    pub fn receive_matched(&mut self, later: u64, call: Rc<NumberedCall>) -> Option<()> {
        let receive = self.take_receive(later)?;
        receive.buffer_call.get_or_init(|| call);
        self.messages.judge(&receive, self.findings)
    }

    pub fn complete(&mut self, later: u64, how: Completion) -> Option<()> {
        let operation = self.take(later)?;
        match (&operation, how) {
            (Open::Receive(receive), Completion::Cancelled) => {
                self.settle(receive, ReceiveState::Cancelled)
            }
            (Open::Receive(receive), Completion::Unknown) => {
                self.messages.give_up(Some(receive.inbox.comm))
            }
            (Open::Send(send), Completion::Cancelled | Completion::Unknown) => {
                self.messages.give_up(Some(send.inbox.comm))
            }
            (Open::Receive(receive), _) => self.settle(receive, ReceiveState::Confirmed),
            _ => {}
        }
        if matches!(how, Completion::Waited | Completion::Tested) {
            self.messages
                .unbuffered
                .complete(self.log, operation, how == Completion::Waited);
        }
        Some(())
    }
}
