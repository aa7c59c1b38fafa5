//! One traced process: its definitions, and what each of its records means.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::function::{Function, Kind};
use mpi_model::memory::{Class, DeclaredType, Memory, Pointer, PythonClass, Region, Storage};
use mpi_model::{Call, Consequence, Contents, DecodedType};
use rules::Rule;
use trace_format::{
    CallId, CommSlot, DatatypeId, Fault, Reader, Record, SiteId, Waiting, Word, WorldKey,
};

use super::matching::Seat;
use super::model::{Buffer, Made, Site, Who, capital};
use super::source::Spot;
use super::{Analysis, Shared, violations};

pub struct Identity {
    pub who: Who,
    pub world_size: u32,
    pub host: String,
    pub program: String,
}

pub struct Process {
    pub reader: Reader,
    /// `None` until it has said who it is.
    pub identity: Option<Identity>,
    places: Vec<Rc<Spot>>,
    pub sites: Vec<Rc<Site>>,
    types: Vec<Arc<DecodedType>>,
    calls: HashMap<CallId, Rc<Made>>,
    pub seats: HashMap<CommSlot, Seat>,
    /// The call that stands for each site, by the site's id.
    pub samples: HashMap<u32, Rc<Made>>,
    /// Faults that count only if the run goes wrong there.
    pub doubts: Vec<(Rc<Site>, Fault)>,
    snapshot: Option<Waiting>,
    pub finalized: bool,
    /// Where it called MPI_Abort, and with which code.
    pub aborted: Option<(Rc<Spot>, i32)>,
}

impl Process {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            identity: None,
            places: Vec::new(),
            sites: Vec::new(),
            types: Vec::new(),

            calls: HashMap::new(),
            seats: HashMap::new(),
            samples: HashMap::new(),
            doubts: Vec::new(),
            snapshot: None,
            finalized: false,
            aborted: None,
        }
    }

    pub fn who(&self) -> Option<Who> {
        self.identity.as_ref().map(|identity| identity.who)
    }

    /// The call that it is in.
    pub fn inside(&self) -> Option<&Rc<Site>> {
        self.sites.get(self.reader.status.current()?.0 as usize)
    }

    pub fn is_finalizing(&self) -> bool {
        self.inside()
            .is_some_and(|site| site.function.kind == Kind::Finalize)
    }

    /// It ended of its own accord, and left MPI_Finalize out.
    pub fn left_early(&self) -> bool {
        self.reader.status[Word::Exited] != 0
            && !self.finalized
            && self.aborted.is_none()
            && self.inside().is_none()
    }

    pub fn is_halted(&self) -> bool {
        self.reader.status[Word::Halted] != 0
    }

    /// What it waits for, if it has been waiting a while and still is.
    pub fn waiting(&self) -> Option<&Waiting> {
        self.snapshot
            .as_ref()
            .filter(|snapshot| !self.finalized && snapshot.epoch == self.reader.status[Word::Epoch])
    }

    fn define_call(&self, site: SiteId, call: &Call<DatatypeId>, serial: u64) -> Option<Made> {
        let site = self.sites.get(site.0 as usize)?.clone();
        let mut call = call.map_datatypes(|id| self.types.get(id.0 as usize).cloned())?;
        let send = call.send.take().map(|side| self.buffer(&site, side, false));
        let receive = call
            .receive
            .take()
            .map(|side| self.buffer(&site, side, true));
        Some(Made {
            serial,
            who: self.who()?,
            site,
            call,
            send,
            receive,
        })
    }

    fn buffer(&self, site: &Site, side: mpi_model::Buffer, writes: bool) -> Buffer {
        let (description, element) = match &side.memory {
            Memory::Untouched => ("not used".into(), None),
            Memory::Unknown(_) => ("memory of unknown size".into(), None),
            Memory::Known(region) => self.describe(site, region),
        };
        let pointer = side.region().and_then(|region| match &region.storage {
            Storage::Stack(variable) | Storage::Static(variable) => (region.offset.0 == 0
                && variable.element.as_ref()?.is_pointer)
                .then(|| variable.name.clone()),
            _ => None,
        });
        let used = side.region().and_then(|region| match &region.storage {
            Storage::Python(array) => array.view_end,
            Storage::Heap { pointers, .. } => (pointers
                .iter()
                .filter(|pointer| site.names(&pointer.variable)))
            .map(|pointer| pointer.used.unwrap_or(region.bytes))
            .max(),
            _ => None,
        });
        Buffer {
            pointer,
            used: used.map(|used| used.0),
            side,
            writes,
            description,
            element,
        }
    }

    fn describe(&self, site: &Site, region: &Region) -> (String, Option<DeclaredType>) {
        let (allocated, pointers) = match &region.storage {
            Storage::Python(array) => {
                let description = match &array.class {
                    PythonClass::NumPy => "a NumPy array".to_owned(),
                    PythonClass::Other(class) => format!("a Python `{class}`"),
                };
                return (description, array.element.clone());
            }
            Storage::Stack(variable) => {
                return (
                    format!("the stack variable `{}`", variable.name),
                    variable.element.clone(),
                );
            }
            Storage::Static(variable) => {
                return (
                    format!("the static variable `{}`", variable.name),
                    variable.element.clone(),
                );
            }
            Storage::Heap {
                allocated,
                pointers,
            } => (self.places.get(allocated.0 as usize), pointers),
        };
        // A stale pointer may hold the same address, so only one that the call names is believed.
        let statement = &site.spot.statement;
        let variables = pointers.iter().map(|Pointer { variable, .. }| variable);
        let variables: Vec<_> = variables.filter(|variable| site.names(variable)).collect();
        let name = variables
            .first()
            .map_or(String::new(), |variable| format!(" `{}`", variable.name));
        let description = match allocated.filter(|spot| spot.location.is_some()) {
            Some(spot) => format!("the heap block{name} allocated at {}", spot.text),
            None if name.is_empty() => "a heap block".to_owned(),
            None => format!("the heap block{name}"),
        };
        // Heap memory has no declared type: a cast may change it, and a struct or row pointers may have data after them.
        let casts = statement.replace(' ', "").replace("void*", "");
        let element = variables
            .first()
            .and_then(|variable| variable.element.clone())
            .filter(|element| {
                !casts.contains("*)")
                    && !casts.contains("*>(")
                    && (region.offset.0 == 0
                        || matches!(element.fields[..], [only] if only.class != Class::Pointer))
                    && region.bytes.0 % element.bytes.0.max(1) == 0
                    && variables
                        .iter()
                        .all(|other| other.element.as_ref() == Some(element))
            });
        (description, element)
    }

    fn fault(&mut self, site: SiteId, fault: Fault, shared: &mut Shared) -> Option<()> {
        let (who, site) = (self.who()?, self.sites.get(site.0 as usize)?.clone());
        let mut in_flight = |deed: &str| {
            let message = format!(
                "{} {deed} before this {} has completed. Wait for its request first, or use another buffer.",
                capital(who),
                site.function
            );
            shared
                .findings
                .error(&site, Rule::InFlightReuse, [who], message);
        };
        match &fault {
            Fault::Violation { violation, .. }
                if violation.consequence() != Consequence::Suspected =>
            {
                violations::report(violation, &site, who, &mut shared.findings);
            }
            // The place of a free would be the interpreter's, and NumPy hands a small block on without one.
            Fault::BufferChanged if site.is_python() => {
                in_flight("changes or drops the send buffer")
            }
            Fault::BufferFreed(_) if site.is_python() => {
                in_flight("drops the last reference to the buffer")
            }
            Fault::BufferChanged => in_flight("changes the send buffer"),
            Fault::BufferFreed(place) => in_flight(&format!(
                "frees the buffer, at {},",
                self.places.get(place.0 as usize)?.text
            )),
            Fault::BufferPassed(other) => in_flight(&format!(
                "passes the same bytes to {}",
                self.sites.get(other.0 as usize)?
            )),
            Fault::Leaked => {
                shared
                    .findings
                    .error(&site, Rule::RequestLeak, [who], leak_message(who, &site))
            }
            Fault::BufferUnwatched => {
                let reason = "The send buffer of {} lies in memory of unknown extent, so changes to it were not looked for.";
                shared.findings.skip(&[Rule::InFlightReuse], &site, reason);
            }
            Fault::Violation { .. } | Fault::Failed(_) | Fault::PendingAtFinalize => {
                self.doubts.push((site, fault))
            }
        }
        Some(())
    }
}

pub fn leak_message(who: Who, site: &Site) -> String {
    format!(
        "{} reaches MPI_Finalize without completing this {}. Keep each request, and pass it to MPI_Wait or MPI_Test.",
        capital(who),
        site.function
    )
}

impl Shared {
    fn site(&mut self, function: &'static Function, spot: Rc<Spot>) -> Rc<Site> {
        let spot = self.sources.call(function.name, spot);
        let key = (function.name, spot.text.clone());
        if let Some(&id) = self.site_ids.get(&key) {
            return self.sites[id].clone();
        }

        let site = Rc::new(Site {
            id: self.sites.len() as u32,
            function,
            spot,
        });
        self.site_ids.insert(key, self.sites.len());
        self.sites.push(site.clone());
        site
    }

    pub fn world(&mut self, key: WorldKey) -> u32 {
        let next = self.worlds.len() as u32;
        *self.worlds.entry(key).or_insert(next)
    }
}

impl Analysis {
    /// `None` if the record makes no sense, after which nothing from that process is believed.
    pub(super) fn absorb(&mut self, index: usize, record: Record) -> Option<()> {
        let (process, shared) = (&mut self.processes[index], &mut self.shared);
        match record {
            Record::Collective { call, comm } => {
                self.groups.made(
                    process.seats.get(&comm)?,
                    process.calls.get(&call)?.clone(),
                    &mut shared.findings,
                );
            }
            Record::Header(header) => {
                let who = Who {
                    world: shared.world(header.world),
                    rank: header.rank.0,
                };
                // A second MPI program under the same launch would pose as the first.
                shared.introduced.insert(who).then_some(())?;
                process.identity = Some(Identity {
                    who,
                    world_size: header.world_size,
                    host: header.host,
                    program: header.command,
                });
            }
            Record::UnknownMpi { found, expected } => {
                let found = found.unwrap_or_else(|| "an MPI that does not give its version".into());
                shared.refusal = Some(super::refusal(&found, &expected))
            }
            Record::Place(place) => process.places.push(shared.sources.spot(place)),
            Record::Site { function, place } => {
                process
                    .sites
                    .push(shared.site(function, process.places.get(place.0 as usize)?.clone()));
            }
            Record::Datatype(Contents {
                measure,
                combiner,
                numbers,
                of,
            }) => {
                let inner = of
                    .iter()
                    .map(|id| Some(&**process.types.get(id.0 as usize)?));
                let inner: Vec<&DecodedType> = inner.collect::<Option<_>>()?;
                let of = inner.iter().copied().map(std::ptr::from_ref).collect();
                let known = shared
                    .types
                    .entry(Contents {
                        measure,
                        combiner,
                        numbers,
                        of,
                    })
                    .or_insert_with_key(|contents| Arc::new(DecodedType::new(contents, &inner)));
                process.types.push(known.clone());
            }
            Record::Comm { slot, comm } => {
                let seat = self.groups.join(comm, index, process.who()?)?;
                process.seats.insert(slot, seat);
            }
            Record::CommFreed(slot) => self.groups.leave(&process.seats.remove(&slot)?),
            Record::Call { id, site, call } => {
                shared.serial += 1;
                let made = Rc::new(process.define_call(site, &call, shared.serial)?);
                let sample = process
                    .samples
                    .entry(made.site.id)
                    .or_insert_with(|| made.clone());
                if sample.interest() < made.interest() {
                    *sample = made.clone();
                }
                process.calls.insert(id, made);
            }
            Record::Fault { site, fault } => process.fault(site, fault, shared)?,
            Record::Waiting(snapshot) => process.snapshot = Some(snapshot),
            Record::Spawned(world) => _ = shared.world(world),
            Record::Finalized => process.finalized = true,
            Record::Aborted { place, code } => {
                let spot = process.places.get(place.0 as usize)?.clone();
                process.aborted = Some((shared.sources.call("MPI_Abort", spot), code));
            }
        }
        Some(())
    }
}
