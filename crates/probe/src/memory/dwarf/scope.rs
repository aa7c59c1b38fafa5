//! The variables that DWARF knows at one place in the code, and the static ones.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use gimli::constants::*;
use mpi_model::ByteRange;
use mpi_model::memory::{Pointer, Variable};
use rustc_hash::FxHashMap;
use trace_format::elf::ElfFile;

use super::die::{DebugInfo, Die, Key, Position};
use super::formula::Formula;
use super::pointers::{Object, Types};
use crate::abi::Readable;
use crate::memory::allocation::{Allocation, Kind};
use crate::memory::stack::Frame;

/// One object's variables. Each is read when it is first needed.
pub struct Variables {
    debug: DebugInfo,
    types: Types,
    /// By return address.
    scopes: RefCell<FxHashMap<usize, Option<Arc<Scope>>>>,
    /// Each static variable's address and entry, in order of address.
    statics: OnceCell<Vec<(usize, Key)>>,
    /// By the address of their symbol.
    described: RefCell<FxHashMap<i128, Arc<[Allocation]>>>,
}

struct Local {
    variable: Arc<Variable>,
    in_scope: bool,
    location: Formula,
    /// `None` unless the variable owns its bytes.
    bytes: Option<Formula>,
    is_array: bool,
    /// Its type, if it is in scope and may lead to the heap.
    pointer_type: Option<Key>,
}

/// A function's variables at one of its calls.
pub struct Scope {
    locals: Vec<Local>,
    optimised: bool,
    /// The variables' places and sizes are the same whenever the frame is, as a variable-length array's are not.
    pub has_fixed_places: bool,
}

impl Variables {
    pub fn read(file: &ElfFile, bias: usize) -> Option<Self> {
        Some(Self {
            debug: DebugInfo::read(file, bias)?,
            types: Types::default(),
            scopes: RefCell::default(),
            statics: OnceCell::new(),
            described: RefCell::default(),
        })
    }

    fn local(&self, die: Die, at: &Position, in_scope: bool) -> Option<Local> {
        let location = die.location(DW_AT_location, Some(at))?;
        let (name, of) = (die.name()?, die.of()?);
        let is_array = of
            .plain()
            .is_some_and(|of| of.tag == DW_TAG_array_type && !of.is_descriptor());
        // A Fortran dummy argument is a view of its caller's bytes, and may be declared with any bounds.
        let borrowed = die.tag == DW_TAG_formal_parameter
            && (is_array || location.loads() || die.is_fortran());
        Some(Local {
            pointer_type: (in_scope && self.types.holds_addresses(of)).then(|| of.key()),
            variable: Arc::new(Variable {
                name,
                element: of.element(),
                is_shared: false,
            }),
            bytes: (!borrowed && !location.is_value)
                .then(|| of.bytes(Some(at)))
                .flatten(),
            in_scope,
            location,
            is_array,
        })
    }

    fn add_locals(&self, parent: Die, at: &Position, in_scope: bool, locals: &mut Vec<Local>) {
        for child in parent.children() {
            match child.tag {
                DW_TAG_variable | DW_TAG_formal_parameter => {
                    locals.extend(self.local(child, at, in_scope))
                }
                DW_TAG_lexical_block | DW_TAG_inlined_subroutine => {
                    let in_scope = in_scope && child.covers(at.address) == Some(true);
                    self.add_locals(child, at, in_scope, locals);
                }
                DW_TAG_module | DW_TAG_namespace => self.add_locals(child, at, in_scope, locals),
                _ => {}
            }
        }
    }

    pub fn scope(&self, frame: &Frame) -> Option<Arc<Scope>> {
        // The return address may already belong to the next block.
        let read = || {
            self.read_scope((frame.return_address - 1 - self.debug.bias) as u64)
                .map(Arc::new)
        };
        self.scopes
            .borrow_mut()
            .entry(frame.return_address)
            .or_insert_with(read)
            .clone()
    }

    fn read_scope(&self, address: u64) -> Option<Scope> {
        let covers = |die: &Die| die.covers(address) == Some(true);
        let mut roots = self.debug.roots().filter(covers);
        let function =
            roots.find_map(|root| root.all_in_unit(DW_TAG_subprogram).into_iter().find(covers))?;
        let mut at = Position {
            address,
            frame_base: None,
        };
        at.frame_base = function.location(DW_AT_frame_base, Some(&at));
        let (mut locals, mut of_the_file) = (Vec::new(), Vec::new());
        self.add_locals(function, &at, true, &mut locals);
        self.add_locals(function.root(), &at, true, &mut of_the_file);
        // The file's own variables matter here only as pointers.
        locals.extend(
            of_the_file
                .into_iter()
                .filter(|local| local.pointer_type.is_some()),
        );
        // Only GCC records its switches, so any other compiler is taken to optimise.
        let producer = function.root().text(DW_AT_producer).unwrap_or_default();
        let level = producer.split(' ').rfind(|switch| switch.starts_with("-O"));
        let optimised = !producer.contains(" -g") || level.is_some_and(|level| level != "-O0");
        let is_fixed = |local: &Local| {
            (local.bytes.as_ref()).is_none_or(|bytes| {
                bytes.constant().is_some() && local.location.is_fixed_in_frame()
            })
        };
        let has_fixed_places = locals.iter().all(is_fixed);
        Some(Scope {
            locals,
            optimised,
            has_fixed_places,
        })
    }

    /// The static variables that start within one symbol.
    pub fn statics_within(&self, symbol: &ByteRange) -> Arc<[Allocation]> {
        let index = self.statics.get_or_init(|| {
            let all = self
                .debug
                .roots()
                .flat_map(|root| root.all_in_unit(DW_TAG_variable));
            let mut index = Vec::from_iter(all.filter_map(|die| {
                let location = die
                    .location(DW_AT_location, None)
                    .filter(|location| !location.is_value)?;
                Some((location.constant()?, die.key()))
            }));
            index.sort_unstable();
            index
        });
        let describe = |&(address, key): &(usize, Key)| {
            let die = self.debug.die(key)?;
            let variable = Variable {
                name: die.name()?,
                element: die.of()?.element(),
                is_shared: false,
            };
            let bytes = die.of()?.bytes(None)?.constant()?;
            Some(Allocation::new(
                address,
                bytes,
                Kind::Static(Arc::new(variable)),
            ))
        };
        let [first, end] = [symbol.start, symbol.end]
            .map(|bound| index.partition_point(|entry| (entry.0 as i128) < bound));
        let read = || index[first..end].iter().filter_map(describe).collect();
        self.described
            .borrow_mut()
            .entry(symbol.start)
            .or_insert_with(read)
            .clone()
    }

    /// The variables in this frame's scope that point to `block`.
    pub fn pointers_to(
        &self,
        frame: &Frame,
        readable: &[Readable],
        block: usize,
    ) -> Option<Vec<Pointer>> {
        let scope = self.scope(frame)?;
        let placed = (scope.locals.iter().filter(|local| local.in_scope))
            .filter_map(|local| Some((local, local.location.evaluate(Some(frame), readable)?)));
        let arrays = placed
            .clone()
            .filter(|&(local, place)| local.is_array && !local.location.is_value && place == block)
            .map(|(local, _)| Pointer {
                variable: local.variable.clone(),
                used: None,
            });
        let objects = placed.filter_map(|(local, place)| {
            Some(Object {
                datatype: local.pointer_type?,
                name: local.variable.name.clone(),
                place,
                is_value: local.location.is_value,
            })
        });
        Some(
            arrays
                .chain(
                    self.types
                        .pointing_to(&self.debug, objects, readable, block),
                )
                .collect(),
        )
    }
}

impl Scope {
    /// The variable at `address`. Compilers let variables share a slot, so any doubt is settled in the program's
    /// favour.
    pub fn variable_at(
        &self,
        frame: &Frame,
        address: usize,
        span: &ByteRange,
    ) -> Option<Allocation> {
        let memory = [frame.memory()];
        let evaluate = |formula: &Formula| formula.evaluate(Some(frame), &memory);
        let mut here: Vec<(&Local, Allocation)> = Vec::new();
        for local in self
            .locals
            .iter()
            .filter(|local| local.in_scope || self.optimised)
        {
            if let Some(bytes) = &local.bytes
                && let Some(start) = evaluate(&local.location)
                    .filter(|&start| start <= address && memory[0].contains(start))
                && let Some(bytes) = evaluate(bytes).filter(|&bytes| address - start < bytes)
                && start as i128 + bytes as i128 <= memory[0].span().end
            {
                here.push((
                    local,
                    Allocation::new(start, bytes, Kind::Stack(local.variable.clone())),
                ));
            }
        }
        // A variable-length array that has not been reached yet has arbitrary bounds.
        if here
            .iter()
            .any(|(local, _)| local.in_scope && !local.location.loads())
        {
            here.retain(|(local, _)| !local.location.loads());
        }
        let mut all = here.iter().map(|(_, own)| own);
        let live = here
            .iter()
            .filter(|(local, _)| local.in_scope)
            .map(|(_, own)| own);
        let best = live.max_by_key(|own| (own.holds(span), own.span.end))?;
        let shared = best.shared_with(all.clone());
        (best.holds(span) || !all.any(|own| own.holds(span))).then_some(shared)
    }
}
