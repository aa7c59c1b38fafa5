//! Reads a collective's arguments as this rank's role gives them meaning, checks them, and records the call.

use record::functions::{Pattern, form};
use record::{Call, Codec, Comm, Fault, Memory, Need, Record, Region, Root, Rule, Side, Storage};

use crate::access::Access;
use crate::intercept::Context;
use crate::probe::Probe;
use crate::requests::Operation;
use crate::sides::{BROADCAST, Part, RECEIVE, REDUCED, Reading, SEND};
use crate::{heap, mpi};

fn bare(site: u32) -> Call {
    Call {
        site,
        root: Root::None,
        op: None,
        in_place: false,
        send: None,
        receive: None,
        shares: Vec::new(),
        whole: false,
    }
}

/// Whether the memory stays readable until the probe hears that it is freed. Python may unmap its own in silence.
fn is_kept(region: &Region, access: &Access) -> bool {
    let holds = |block: heap::Found| access.span.end <= (block.start + block.bytes) as i128;
    !matches!(region.storage, Storage::Array { .. })
        || heap::find(access.span.start as usize, false).is_some_and(holds)
}

/// The sides that mean something on this rank, before MPI_IN_PLACE is considered.
fn parts(pattern: Pattern, comm: &Comm, root: Root) -> (Option<Part>, Option<Part>) {
    let is_root =
        root == Root::Here || (!comm.is_inter() && root == Root::Rank { rank: comm.rank });
    let is_leaf = matches!(root, Root::Rank { .. });
    let part = |letters, blocks, present: bool| {
        present.then_some(Part {
            letters,
            blocks,
            count: None,
        })
    };
    let peers = comm.peers();
    match pattern {
        Pattern::Barrier => (None, None),
        Pattern::Bcast => (
            part(BROADCAST, 1, is_root),
            part(BROADCAST, 1, is_leaf && !is_root),
        ),
        Pattern::Gather => (part(SEND, 1, is_leaf), part(RECEIVE, peers, is_root)),
        Pattern::Scatter => (part(SEND, peers, is_root), part(RECEIVE, 1, is_leaf)),
        Pattern::Allgather => (part(SEND, 1, true), part(RECEIVE, peers, true)),
        Pattern::Alltoall => (part(SEND, peers, true), part(RECEIVE, peers, true)),
        Pattern::Reduce => (part(SEND, 1, is_leaf), part(REDUCED, 1, is_root)),
        Pattern::Allreduce | Pattern::Scan | Pattern::Exscan | Pattern::ReduceScatter => {
            (part(SEND, 1, true), part(REDUCED, 1, true))
        }
    }
}

impl Probe {
    pub fn collective(&mut self, context: &Context, pattern: Pattern) -> Option<Operation> {
        let comm = &self.comm(context)?.comm;
        let comm = Comm {
            name: String::new(),
            ..*comm
        };
        let mut reading = Reading {
            call: bare(context.site),
            accesses: Vec::new(),
            datatype: None,
        };
        reading.call.whole = self.read(context, pattern, &comm, &mut reading).is_some();
        let Reading { call, accesses, .. } = reading;
        // A buffer that spills into its neighbour is one fault, not two.
        let spills = call
            .send
            .iter()
            .chain(&call.receive)
            .filter_map(Side::region)
            .any(|region| region.overrun);
        if let [sent, received] = &accesses[..]
            && !spills
            && sent.overlaps(received)
        {
            let remedy = if comm.is_inter() {
                ""
            } else {
                ", or pass MPI_IN_PLACE"
            };
            let message = format!(
                "sends from and receives into the same bytes. Use separate buffers{remedy}."
            );
            self.fault(
                context.site,
                Fault::Broke {
                    rule: Rule::BufferAlias,
                    message,
                },
            );
        }
        if !spills {
            self.check_against_requests(context.site, &accesses);
        }
        let readable = call
            .send
            .as_ref()
            .and_then(Side::region)
            .is_some_and(|region| !region.overrun && is_kept(region, &accesses[0]));
        let mut operation = self.made(context, call, &accesses)?;
        operation.bytes = accesses
            .iter()
            .fold(0, |sum, access| access.bytes.saturating_add(sum));
        if context.call.is(form::NONBLOCKING) {
            self.watch(context.site, &mut operation, accesses, readable);
        }
        Some(operation)
    }

    /// Records only the call's place in its communicator's order.
    pub fn in_order(&mut self, context: &Context) -> Option<Operation> {
        self.made(context, bare(context.site), &[])
    }

    fn made(
        &mut self,
        context: &Context,
        mut call: Call,
        accesses: &[Access],
    ) -> Option<Operation> {
        let entry = self.comm(context)?;
        let (comm, index) = (entry.slot, entry.made);
        entry.made += 1;
        let key = self.identity(&mut call);
        self.limit_calls();
        let (id, new) = self.known.calls.of(&key);
        if new {
            for (side, access) in call.send.iter_mut().chain(&mut call.receive).zip(accesses) {
                self.name_pointers(context, access.pointer, &mut side.memory);
            }
            self.log.write(&Record::Call { id, call });
        }
        self.log.write(&Record::Made { call: id, comm });
        let mut operation = Operation::default();
        operation.needs.push(Need::Collective { comm, index });
        Some(operation)
    }

    /// The bytes that tell one call from another. A loop that fills a long array step by step is one call, so
    /// a pointer's place in its allocation counts only if it overruns.
    fn identity(&self, call: &mut Call) -> Vec<u8> {
        let swap_offsets = |call: &mut Call, offsets: &mut [i64; 2]| {
            for (side, offset) in call.send.iter_mut().chain(&mut call.receive).zip(offsets) {
                if let Memory::Known { region } = &mut side.memory
                    && !region.overrun
                {
                    std::mem::swap(&mut region.offset, offset);
                }
            }
        };
        let (mut key, mut offsets) = (Vec::with_capacity(64), [0; 2]);
        swap_offsets(call, &mut offsets);
        call.put(&mut key);
        swap_offsets(call, &mut offsets);
        key
    }

    fn read(
        &mut self,
        context: &Context,
        pattern: Pattern,
        comm: &Comm,
        reading: &mut Reading,
    ) -> Option<()> {
        let (call, site) = (context.call, context.site);
        if let Some(root) = call.int(b'R') {
            reading.call.root = self.root(site, root, comm)?;
        }
        let (mut send, mut receive) = parts(pattern, comm, reading.call.root);
        let in_place = self.in_place(context, pattern, comm, send, receive)?;
        reading.call.in_place = in_place;
        match pattern {
            Pattern::ReduceScatter => {
                let shares = self.counts(context, RECEIVE, comm.size)?;
                let share = |rank: u32| shares[(rank as usize).min(shares.len() - 1)];
                let total = (0..comm.size).map(share).fold(0, i64::saturating_add);
                send.as_mut()?.count = Some(total);
                receive.as_mut()?.count = Some(if in_place { total } else { share(comm.rank) });
                reading.call.shares = shares;
            }
            Pattern::Exscan if comm.rank == 0 && !in_place => receive = None,
            _ => {}
        }
        if in_place {
            *(if pattern == Pattern::Scatter {
                &mut receive
            } else {
                &mut send
            }) = None;
        }
        if let Some(part) = send {
            reading.call.send = Some(self.side(context, part, false, reading)?);
        }
        if let Some(part) = receive {
            reading.call.receive = Some(self.side(context, part, true, reading)?);
        }
        if let (Some(op), Some(datatype)) = (call.handle(b'o'), &reading.datatype) {
            let reduced = Some(&**datatype)
                .filter(|_| reading.accesses.iter().any(|access| access.bytes > 0));
            reading.call.op = Some(self.op(site, op, reduced)?.to_owned());
        }
        Some(())
    }

    fn root(&mut self, site: u32, root: i32, comm: &Comm) -> Option<Root> {
        let last = comm.peers() - 1;
        let message = match (root, comm.is_inter()) {
            (0.., _) if root as u32 <= last => return Some(Root::Rank { rank: root as u32 }),
            (mpi::ROOT, true) => return Some(Root::Here),
            (mpi::PROC_NULL, true) => return Some(Root::Bystander),
            (_, true) => format!(
                "names {root} as the root, but the other group has ranks 0 to {last}. \
                 In the root's own group, pass MPI_ROOT on the root and MPI_PROC_NULL elsewhere."
            ),
            (_, false) => {
                let known_as = match root {
                    mpi::ROOT => " (MPI_ROOT, which is only for intercommunicators)",
                    mpi::PROC_NULL => {
                        " (MPI_PROC_NULL, which is a root only on intercommunicators)"
                    }
                    _ => "",
                };
                format!(
                    "names {root}{known_as} as the root, but the communicator has ranks 0 to {last}. \
                     Pass the root's rank in this communicator."
                )
            }
        };
        self.reject(site, Rule::InvalidRoot, message)
    }

    /// Whether the call is made in place, or `None` (and a fault) if MPI_IN_PLACE stands where it may not.
    fn in_place(
        &mut self,
        context: &Context,
        pattern: Pattern,
        comm: &Comm,
        send: Option<Part>,
        receive: Option<Part>,
    ) -> Option<bool> {
        let marked = |part: Option<Part>| {
            part.is_some_and(|part| {
                context.call.word(part.letters.buffer) == Some(mpi::IN_PLACE.get())
            })
        };
        let (own, other, own_name, other_name) = match pattern {
            Pattern::Scatter => (receive, send, "receive", "send"),
            _ => (send, receive, "send", "receive"),
        };
        let problem = if !marked(own) && !marked(other) {
            return Some(false);
        } else if pattern == Pattern::Bcast {
            "passes MPI_IN_PLACE to a broadcast, which has only one buffer. Pass that buffer."
                .to_owned()
        } else if comm.is_inter() {
            "passes MPI_IN_PLACE on an intercommunicator, where it is not allowed. Pass a buffer."
                .to_owned()
        } else if marked(other) {
            format!(
                "passes MPI_IN_PLACE as the {other_name} buffer. It can stand only for the {own_name} buffer."
            )
        } else if other.is_none() {
            format!(
                "passes MPI_IN_PLACE, which only the root may. On the other ranks, pass the {own_name} buffer itself."
            )
        } else {
            return Some(true);
        };
        self.reject(context.site, Rule::InPlaceMisuse, problem)
    }
}
