//! The variables that DWARF knows at one place in the code, and the static ones.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use gimli::constants::*;
use gimli::{AttributeValue, Dwarf, Expression, Operation, Unit, UnitOffset, UnitSectionOffset};
use record::image::{Image, Reader};
use record::{Storage, Variable};
use rustc_hash::FxHashMap;

use super::formula::Formula;
use super::holders::{Object, Pointing, Types};
use crate::access::Span;
use crate::memory::Home;
use crate::stack::Frame;

/// One object's DWARF.
pub struct Debug {
    dwarf: Dwarf<Reader>,
    units: Vec<Unit<Reader>>,
    bias: usize,
    /// Address, unit and entry, in order of address.
    statics: OnceCell<Vec<(usize, usize, UnitOffset)>>,
    described: RefCell<FxHashMap<i128, Arc<[Home]>>>,
    types: Types,
}

/// Names an entry without borrowing it: where its unit starts, and its place in that.
pub type Key = (UnitSectionOffset, UnitOffset);

/// One debugging entry.
#[derive(Clone, Copy)]
pub struct Die<'a> {
    debug: &'a Debug,
    unit: &'a Unit<Reader>,
    offset: UnitOffset,
    pub tag: DwTag,
}

/// A place in a function.
pub struct Position {
    address: u64,
    frame_base: Option<Formula>,
}

struct Local {
    variable: Arc<Variable>,
    in_scope: bool,
    location: Formula,
    /// `None` unless the variable owns its bytes.
    bytes: Option<Formula>,
    is_array: bool,
    /// Its type, if it is in scope and may lead to the heap.
    holder: Option<Key>,
}

/// A function's variables at one of its calls.
pub struct Scope {
    locals: Vec<Local>,
    optimised: bool,
}

impl<'a> Die<'a> {
    fn at(debug: &'a Debug, unit: &'a Unit<Reader>, offset: UnitOffset) -> Option<Self> {
        Some(Self {
            debug,
            unit,
            offset,
            tag: unit.entry(offset).ok()?.tag(),
        })
    }

    pub fn key(self) -> Key {
        (self.unit.header.offset(), self.offset)
    }

    pub fn value(self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.unit.entry(self.offset).ok()?.attr_value(name).ok()?
    }

    pub fn number(self, name: DwAt) -> Option<i64> {
        match self.value(name)? {
            AttributeValue::Sdata(number) => Some(number),
            AttributeValue::Encoding(encoding) => Some(encoding.0.into()),
            other => other.udata_value().map(|number| number as i64),
        }
    }

    fn target(self, name: DwAt) -> Option<Self> {
        match self.value(name)? {
            AttributeValue::UnitRef(offset) => Self::at(self.debug, self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let units = &self.debug.units;
                let before = units.partition_point(|unit| {
                    unit.header.offset() <= UnitSectionOffset::from(offset)
                });
                let unit = units[..before].last()?;
                Self::at(self.debug, unit, offset.to_unit_offset(&unit.header)?)
            }
            _ => None,
        }
    }

    /// This entry, then those that it is an instance or the definition of.
    fn origins(self) -> impl Iterator<Item = Self> {
        let origin = |die: &Self| {
            die.target(DW_AT_abstract_origin)
                .or_else(|| die.target(DW_AT_specification))
        };
        std::iter::successors(Some(self), origin).take(4)
    }

    pub fn follow(self, name: DwAt) -> Option<Self> {
        self.origins().find_map(|die| die.target(name))
    }

    fn text(self, name: DwAt) -> Option<String> {
        Some(
            self.debug
                .dwarf
                .attr_string(self.unit, self.value(name)?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    pub fn name(self) -> Option<String> {
        self.origins().find_map(|die| die.text(DW_AT_name))
    }

    fn root(self) -> Self {
        Self {
            offset: UnitOffset(self.unit.header.header_size()),
            tag: DW_TAG_compile_unit,
            ..self
        }
    }

    pub fn is_fortran(self) -> bool {
        let Some(AttributeValue::Language(language)) = self.root().value(DW_AT_language) else {
            return false;
        };
        language.default_lower_bound() == Some(1)
    }

    pub fn children(self) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit.entries_tree(Some(self.offset))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(Self {
                    offset: child.entry().offset(),
                    tag: child.entry().tag(),
                    ..self
                });
            }
        }
        found
    }

    /// Whether its code includes `address`; `None` if it names no code.
    fn covers(self, address: u64) -> Option<bool> {
        let mut ranges = self
            .debug
            .dwarf
            .die_ranges(self.unit, &self.unit.entry(self.offset).ok()?)
            .ok()?;
        let mut covers = None;
        while let Ok(Some(range)) = ranges.next() {
            *covers.get_or_insert(false) |= (range.begin..range.end).contains(&address);
        }
        covers
    }

    pub fn compile(self, expression: Expression<Reader>, at: Option<&Position>) -> Option<Formula> {
        let address = |operation| match operation {
            Operation::Address { address } => Some(address),
            Operation::AddressIndex { index } => self.debug.dwarf.address(self.unit, index).ok(),
            _ => None,
        };
        let loaded = |operation| {
            address(operation).map(|address| self.debug.bias.wrapping_add(address as usize))
        };
        Formula::compile(
            expression,
            self.unit.encoding(),
            at.and_then(|at| at.frame_base.as_ref()),
            &loaded,
        )
    }

    pub fn location(self, name: DwAt, at: Option<&Position>) -> Option<Formula> {
        let value = self.value(name)?;
        if let Some(expression) = value.exprloc_value() {
            return self.compile(expression, at);
        }
        let address = at?.address;
        let mut list = self.debug.dwarf.attr_locations(self.unit, value).ok()??;
        while let Some(entry) = list.next().ok()? {
            if (entry.range.begin..entry.range.end).contains(&address) {
                return self.compile(entry.data, at);
            }
        }
        None
    }

    fn local(self, at: &Position, in_scope: bool) -> Option<Local> {
        let location = self.location(DW_AT_location, Some(at))?;
        let (name, of) = (self.name()?, self.of()?);
        let is_array = of
            .plain()
            .is_some_and(|of| of.tag == DW_TAG_array_type && !of.is_descriptor());
        // A Fortran dummy argument is a view of its caller's bytes, and may be declared with any bounds.
        let borrowed = self.tag == DW_TAG_formal_parameter
            && (is_array || location.loads() || self.is_fortran());
        Some(Local {
            holder: (in_scope && self.debug.types.holds_addresses(of)).then(|| of.key()),
            variable: Arc::new(Variable {
                name,
                element: of.element(),
            }),
            bytes: if borrowed || location.is_value {
                None
            } else {
                of.bytes(Some(at))
            },
            in_scope,
            location,
            is_array,
        })
    }

    fn add_locals(self, at: &Position, in_scope: bool, locals: &mut Vec<Local>) {
        for child in self.children() {
            match child.tag {
                DW_TAG_variable | DW_TAG_formal_parameter => {
                    locals.extend(child.local(at, in_scope))
                }
                DW_TAG_lexical_block | DW_TAG_inlined_subroutine => {
                    child.add_locals(
                        at,
                        in_scope && child.covers(at.address) == Some(true),
                        locals,
                    );
                }
                DW_TAG_module | DW_TAG_namespace => child.add_locals(at, in_scope, locals),
                _ => {}
            }
        }
    }
}

impl Debug {
    pub fn read(image: &Image, bias: usize) -> Option<Self> {
        let dwarf = image.dwarf();
        let (mut headers, mut units) = (dwarf.units(), Vec::new());
        while let Ok(Some(header)) = headers.next() {
            units.extend(dwarf.unit(header));
        }
        (!units.is_empty()).then(|| Self {
            dwarf,
            units,
            bias,
            statics: OnceCell::new(),
            described: Default::default(),
            types: Types::default(),
        })
    }

    pub fn die(&self, (unit, offset): Key) -> Option<Die<'_>> {
        let found = self
            .units
            .binary_search_by_key(&unit, |unit| unit.header.offset());
        Die::at(self, &self.units[found.ok()?], offset)
    }

    fn tagged<'a>(&'a self, unit: &'a Unit<Reader>, tag: DwTag) -> impl Iterator<Item = Die<'a>> {
        let mut entries = unit.entries();
        let all = std::iter::from_fn(move || {
            let (_, entry) = entries.next_dfs().ok()??;
            Some(Die {
                debug: self,
                unit,
                offset: entry.offset(),
                tag: entry.tag(),
            })
        });
        all.filter(move |die| die.tag == tag)
    }

    pub fn scope(&self, address: u64) -> Option<Scope> {
        let covers = |die: &Die| die.covers(address) == Some(true);
        let roots = self
            .units
            .iter()
            .filter_map(|unit| Die::at(self, unit, UnitOffset(unit.header.header_size())));
        let function = roots
            .filter(covers)
            .find_map(|root| self.tagged(root.unit, DW_TAG_subprogram).find(covers))?;
        let mut at = Position {
            address,
            frame_base: None,
        };
        at.frame_base = function.location(DW_AT_frame_base, Some(&at));
        let mut locals = Vec::new();
        function.add_locals(&at, true, &mut locals);
        let own = locals.len();
        function.root().add_locals(&at, true, &mut locals);
        // The file's own variables matter here only as pointers.
        let shared = locals.split_off(own);
        locals.extend(shared.into_iter().filter(|local| local.holder.is_some()));
        // Only GCC records its switches, so any other compiler is taken to optimise.
        let producer = function.root().text(DW_AT_producer).unwrap_or_default();
        let level = producer.split(' ').rfind(|switch| switch.starts_with("-O"));
        Some(Scope {
            locals,
            optimised: !producer.contains(" -g") || level.is_some_and(|level| level != "-O0"),
        })
    }

    /// The static variables that start within one symbol.
    pub fn statics_within(&self, symbol: &Span) -> Arc<[Home]> {
        let index = self.statics.get_or_init(|| {
            let mut index = Vec::new();
            for (number, unit) in self.units.iter().enumerate() {
                index.extend(self.tagged(unit, DW_TAG_variable).filter_map(|die| {
                    let location = die
                        .location(DW_AT_location, None)
                        .filter(|location| !location.is_value)?;
                    Some((location.constant()?, number, die.offset))
                }));
            }
            index.sort_unstable();
            index
        });
        let describe = |&(address, unit, offset): &(usize, usize, UnitOffset)| {
            let die = Die::at(self, &self.units[unit], offset)?;
            let variable = Arc::new(Variable {
                name: die.name()?,
                element: die.of()?.element(),
            });
            Some(Home::named(
                Storage::Static,
                address,
                die.of()?.bytes(None)?.constant()?,
                variable,
            ))
        };
        let [first, end] = [symbol.start, symbol.end]
            .map(|bound| index.partition_point(|entry| (entry.0 as i128) < bound));
        let mut described = self.described.borrow_mut();
        described
            .entry(symbol.start)
            .or_insert_with(|| index[first..end].iter().filter_map(describe).collect())
            .clone()
    }
}

impl Scope {
    /// The variable at `address`. Compilers let variables share a slot, so any doubt is settled in the program's
    /// favour.
    pub fn variable_at(&self, frame: &Frame, address: usize, span: &Span) -> Option<Home> {
        let within = frame.bottom..frame.top;
        let evaluate =
            |formula: &Formula| formula.evaluate(Some(frame), std::slice::from_ref(&within));
        let mut here: Vec<(&Local, Home)> = Vec::new();
        for local in self
            .locals
            .iter()
            .filter(|local| local.in_scope || self.optimised)
        {
            if let Some(bytes) = &local.bytes
                && let Some(start) = evaluate(&local.location)
                    .filter(|start| (within.start..=address).contains(start))
                && let Some(bytes) = evaluate(bytes)
                    .filter(|&bytes| address - start < bytes && bytes <= within.end - start)
            {
                here.push((
                    local,
                    Home::named(Storage::Stack, start, bytes, local.variable.clone()),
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
        let live = here
            .iter()
            .filter(|(local, _)| local.in_scope)
            .map(|(_, home)| home);
        let best = live.max_by_key(|home| (home.holds(span), home.span.end))?;
        if !best.holds(span) && here.iter().any(|(_, home)| home.holds(span)) {
            return None;
        }
        let element = |home: &Home| {
            home.variable
                .as_ref()
                .and_then(|variable| variable.element.clone())
        };
        let agreed = here.len() == 1 || here.iter().all(|(_, home)| element(home) == element(best));
        Some(if agreed {
            best.clone()
        } else {
            best.clone().untyped()
        })
    }

    pub fn pointers_to(
        &self,
        debug: &Debug,
        frame: &Frame,
        readable: &[Range<usize>],
        block: usize,
    ) -> Vec<Pointing> {
        let placed = self
            .locals
            .iter()
            .filter(|local| local.in_scope)
            .filter_map(|local| Some((local, local.location.evaluate(Some(frame), readable)?)));
        let arrays = placed
            .clone()
            .filter(|&(local, place)| local.is_array && !local.location.is_value && place == block)
            .map(|(local, _)| (local.variable.clone(), None));
        let objects = placed.filter_map(|(local, place)| {
            Some(Object {
                datatype: local.holder?,
                name: local.variable.name.clone(),
                place,
                is_value: local.location.is_value,
            })
        });
        arrays
            .chain(debug.types.pointing_to(debug, objects, readable, block))
            .collect()
    }
}
