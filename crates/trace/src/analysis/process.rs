//! One traced process: its definitions, and what each of its records means.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use record::functions::{Function, Kind};
use record::{
    Call, Class, Element, Fault, Memory, Record, Region, Side, Snapshot, Storage, Touch, Variable,
    status,
};
use rules::{Cause, Finding, Rule};

use super::findings::Aspect;
use super::matching::Seat;
use super::model::{Buffer, Made, NUMPY_ARRAY, Site, Type, Who, capital};
use super::reader::Reader;
use super::source::Spot;
use super::{Analysis, Shared};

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
    types: Vec<Rc<Type>>,
    variables: Vec<Arc<Variable>>,
    calls: HashMap<u32, Rc<Made>>,
    pub seats: HashMap<u32, Seat>,
    /// The call that stands for each site, by the site's id.
    pub samples: HashMap<u32, Rc<Made>>,
    /// Faults that count only if the run goes wrong there.
    pub doubts: Vec<(Rc<Site>, Fault)>,
    snapshot: Option<Snapshot>,
    pub finalized: bool,
    /// Where it called MPI_Abort, and with which code.
    pub aborted: Option<(Rc<Spot>, i64)>,
}

impl Process {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            identity: None,
            places: Vec::new(),
            sites: Vec::new(),
            types: Vec::new(),
            variables: Vec::new(),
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
        self.sites
            .get(self.reader.get(status::CURRENT).checked_sub(1)? as usize)
    }

    pub fn is_finalizing(&self) -> bool {
        self.inside()
            .is_some_and(|site| site.function.kind == Kind::Finalize)
    }

    /// It ended of its own accord, and left MPI_Finalize out.
    pub fn left_early(&self) -> bool {
        self.reader.get(status::EXITED) != 0
            && !self.finalized
            && self.aborted.is_none()
            && self.inside().is_none()
    }

    pub fn is_halted(&self) -> bool {
        self.reader.get(status::HALTED) != 0
    }

    /// What it waits for, if it has been waiting a while and still is.
    pub fn waiting(&self) -> Option<&Snapshot> {
        self.snapshot
            .as_ref()
            .filter(|snapshot| !self.finalized && snapshot.epoch == self.reader.get(status::EPOCH))
    }

    fn define_call(&self, mut call: Call, serial: u64) -> Option<Made> {
        let site = self.sites.get(call.site as usize)?.clone();
        let buffer = |side: Option<Side>, writes| match side {
            Some(side) => self.buffer(&site, side, writes).map(Some),
            None => Some(None),
        };
        let (send, receive) = (
            buffer(call.send.take(), false)?,
            buffer(call.receive.take(), true)?,
        );
        Some(Made {
            serial,
            who: self.who()?,
            site,
            call,
            send,
            receive,
        })
    }

    fn buffer(&self, site: &Site, side: Side, writes: bool) -> Option<Buffer> {
        let types: Vec<_> = side
            .datatypes
            .iter()
            .map(|&id| self.types.get(id as usize).cloned())
            .collect::<Option<_>>()?;
        (!types.is_empty() && !side.counts.is_empty()).then_some(())?;
        let (description, element) = match &side.memory {
            Memory::Untouched => ("not used".into(), None),
            Memory::Unknown { .. } => ("memory of unknown size".into(), None),
            Memory::Known { region } => self.describe(site, region)?,
        };
        let pointer = side
            .region()
            .filter(|region| region.storage != Storage::Heap && region.offset == 0)
            .filter(|_| element.as_ref().is_some_and(|element| element.is_pointer))
            .and_then(|region| self.variables.get(*region.variables.first()? as usize))
            .map(|variable| variable.name.clone());
        let used = side.region().and_then(|region| {
            if let Storage::Array { .. } = region.storage {
                return region.used.first().copied();
            }
            let named = |&(&id, _): &(&u32, &i64)| {
                self.variables
                    .get(id as usize)
                    .is_some_and(|variable| site.names(variable))
            };
            region
                .variables
                .iter()
                .zip(&region.used)
                .filter(named)
                .map(|(_, &used)| used)
                .max()
        });
        Some(Buffer {
            pointer,
            used,
            side,
            types,
            writes,
            per_peer: site.is_per_peer(),
            description,
            element,
        })
    }

    fn describe(&self, site: &Site, region: &Region) -> Option<(String, Option<Element>)> {
        let variables = region
            .variables
            .iter()
            .map(|&id| self.variables.get(id as usize));
        let mut variables: Vec<_> = variables.collect::<Option<_>>()?;
        if let Storage::Array { .. } = region.storage {
            let array = variables.first()?;
            let description = match &*array.name {
                "ndarray" => NUMPY_ARRAY.to_owned(),
                class => format!("a Python `{class}`"),
            };
            return Some((description, array.element.clone()));
        }
        if region.storage != Storage::Heap {
            let storage = if region.storage == Storage::Stack {
                "stack"
            } else {
                "static"
            };
            let variable = variables.first()?;
            return Some((
                format!("the {storage} variable `{}`", variable.name),
                variable.element.clone(),
            ));
        }
        // A stale pointer may hold the same address, so only one that the call names is believed.
        let statement = &site.spot.statement;
        variables.retain(|variable| site.names(variable));
        let name = variables
            .first()
            .map_or(String::new(), |variable| format!(" `{}`", variable.name));
        let allocated = region
            .allocated
            .and_then(|place| self.places.get(place as usize));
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
                    && (region.offset == 0
                        || matches!(element.fields[..], [only] if only.class != Class::Pointer))
                    && region.bytes % element.bytes.max(1) == 0
                    && variables
                        .iter()
                        .all(|other| other.element.as_ref() == Some(element))
            });
        Some((description, element))
    }

    fn fault(&mut self, site: u32, fault: Fault, shared: &mut Shared) -> Option<()> {
        let (who, site) = (self.who()?, self.sites.get(site as usize)?.clone());
        let subject = capital(who);
        match fault {
            Fault::Broke { rule, message } => {
                let mut finding =
                    Finding::new(public(rule), Vec::new(), format!("{subject} {message}"));
                finding.cause = (rule == record::Rule::WideArray).then_some(Cause::WideArray);
                shared.findings.add(&site, Aspect::Call, [who], finding);
            }
            Fault::InFlight { how, by } => {
                let deed = match how {
                    // The place of a free would be the interpreter's, and NumPy hands a small block on without one.
                    Touch::Changed if site.is_python() => {
                        "changes or drops the send buffer".to_owned()
                    }
                    Touch::Freed if site.is_python() => {
                        "drops the last reference to the buffer".to_owned()
                    }
                    Touch::Changed => "changes the send buffer".to_owned(),
                    Touch::Freed => format!(
                        "frees the buffer, at {},",
                        self.places.get(by? as usize)?.text
                    ),
                    Touch::Passed => {
                        format!("passes the same bytes to {}", self.sites.get(by? as usize)?)
                    }
                };
                let message = format!(
                    "{subject} {deed} before this {} has completed. Wait for its request first, or use another buffer.",
                    site.name
                );
                shared
                    .findings
                    .error(&site, Rule::InFlightReuse, [who], message);
            }
            Fault::Leaked => {
                shared
                    .findings
                    .error(&site, Rule::RequestLeak, [who], leak_message(who, &site))
            }
            Fault::Unwatched => {
                let reason = "The send buffer of {} lies in memory of unknown extent, so changes to it were not looked for.";
                shared.findings.skip(&[Rule::InFlightReuse], &site, reason);
            }
            Fault::Suspect { .. } | Fault::Failed { .. } | Fault::Unfinished => {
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
        site.name
    )
}

fn public(rule: record::Rule) -> Rule {
    match rule {
        record::Rule::InvalidArgument => Rule::InvalidArgument,
        record::Rule::InvalidRoot => Rule::InvalidRoot,
        record::Rule::NegativeCount => Rule::NegativeCount,
        record::Rule::ArrayLength => Rule::ArrayLength,
        record::Rule::WideArray => Rule::TypeMismatch,
        record::Rule::BufferAlias => Rule::BufferAlias,
        record::Rule::InPlaceMisuse => Rule::InPlaceMisuse,
    }
}

impl Shared {
    fn site(&mut self, name: String, spot: Rc<Spot>) -> Option<Rc<Site>> {
        let spot = self.sources.call(&name, spot);
        let key = (name, spot.text.clone());
        if let Some(&id) = self.site_ids.get(&key) {
            return Some(self.sites[id].clone());
        }
        let (function, form) = Function::named(&key.0)?;
        let site = Rc::new(Site {
            id: self.sites.len() as u32,
            name: key.0.clone(),
            function,
            form,
            spot,
        });
        self.site_ids.insert(key, self.sites.len());
        self.sites.push(site.clone());
        Some(site)
    }

    pub fn world(&mut self, key: u64) -> u32 {
        let next = self.worlds.len() as u32;
        *self.worlds.entry(key).or_insert(next)
    }
}

impl Analysis {
    /// `None` if the record makes no sense, after which nothing from that process is believed.
    pub(super) fn absorb(&mut self, index: usize, record: Record) -> Option<()> {
        let (process, shared) = (&mut self.processes[index], &mut self.shared);
        match record {
            Record::Made { call, comm } => {
                self.groups.made(
                    process.seats.get(&comm)?,
                    process.calls.get(&call)?.clone(),
                    &mut shared.findings,
                );
            }
            Record::Hello {
                world,
                rank,
                size,
                host,
                program,
            } => {
                let who = Who {
                    world: shared.world(world),
                    rank,
                };
                // A second MPI program under the same launch would pose as the first.
                shared.introduced.insert(who).then_some(())?;
                process.identity = Some(Identity {
                    who,
                    world_size: size,
                    host,
                    program,
                });
            }
            Record::Refused { found, expected } => {
                shared.refusal = Some(super::refusal(&found, &expected))
            }
            Record::Place { place } => process.places.push(shared.sources.spot(place)),
            Record::Site { function, place } => {
                process
                    .sites
                    .push(shared.site(function, process.places.get(place as usize)?.clone())?);
            }
            Record::Datatype { datatype } => {
                let known = shared
                    .types
                    .entry(datatype)
                    .or_insert_with_key(|decoded| Rc::new(Type::new(decoded.clone())));
                process.types.push(known.clone());
            }
            Record::Variable { variable } => process.variables.push(variable),
            Record::Comm { slot, comm } => {
                let seat = self.groups.join(comm, index, process.who()?)?;
                process.seats.insert(slot, seat);
            }
            Record::CommFreed { slot } => self.groups.leave(&process.seats.remove(&slot)?),
            Record::Call { id, call } => {
                shared.serial += 1;
                let made = Rc::new(process.define_call(call, shared.serial)?);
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
            Record::Waiting { snapshot } => process.snapshot = Some(snapshot),
            Record::Spawned { world } => _ = shared.world(world),
            Record::Finalized => process.finalized = true,
            Record::Aborted { place, code } => {
                let spot = process.places.get(place as usize)?.clone();
                process.aborted = Some((shared.sources.call("MPI_Abort", spot), code));
            }
        }
        Some(())
    }
}
