//! Finds one object's debugging entries, and reads their attributes.

use gimli::constants::*;
use gimli::{AttributeValue, Dwarf, Expression, Operation, Unit, UnitOffset, UnitSectionOffset};
use trace_format::elf::{DwarfReader, ElfFile};

use super::formula::Formula;

/// One object's DWARF.
pub struct DebugInfo {
    dwarf: Dwarf<DwarfReader>,
    units: Vec<Unit<DwarfReader>>,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
}

/// Names an entry without borrowing it: where its unit starts, and its place in that.
pub type Key = (UnitSectionOffset, UnitOffset);

/// A debugging information entry.
#[derive(Clone, Copy)]
pub struct Die<'a> {
    debug: &'a DebugInfo,
    unit: &'a Unit<DwarfReader>,
    offset: UnitOffset,
    pub tag: DwTag,
}

/// A place in a function.
pub struct Position {
    pub address: u64,
    pub frame_base: Option<Formula>,
}

impl DebugInfo {
    /// `None` for a file built without `-g`.
    pub fn read(file: &ElfFile, bias: usize) -> Option<Self> {
        let dwarf = file.dwarf();
        let (mut headers, mut units) = (dwarf.units(), Vec::new());
        while let Ok(Some(header)) = headers.next() {
            units.extend(dwarf.unit(header));
        }
        (!units.is_empty()).then_some(Self { dwarf, units, bias })
    }

    pub fn die(&self, (unit, offset): Key) -> Option<Die<'_>> {
        let found = self
            .units
            .binary_search_by_key(&unit, |unit| unit.header.offset());
        Die::at(self, &self.units[found.ok()?], offset)
    }

    /// The first entry of each unit.
    pub fn roots(&self) -> impl Iterator<Item = Die<'_>> {
        (self.units.iter())
            .filter_map(|unit| Die::at(self, unit, UnitOffset(unit.header.header_size())))
    }
}

impl<'a> Die<'a> {
    fn at(debug: &'a DebugInfo, unit: &'a Unit<DwarfReader>, offset: UnitOffset) -> Option<Self> {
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

    pub fn value(self, name: DwAt) -> Option<AttributeValue<DwarfReader>> {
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

    pub fn text(self, name: DwAt) -> Option<String> {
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

    pub fn root(self) -> Self {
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
    pub fn covers(self, address: u64) -> Option<bool> {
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

    pub fn compile(
        self,
        expression: Expression<DwarfReader>,
        at: Option<&Position>,
    ) -> Option<Formula> {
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

    /// All entries of its unit that have this tag.
    pub fn all_in_unit(self, tag: DwTag) -> Vec<Self> {
        let (mut entries, mut found) = (self.unit.entries(), Vec::new());
        while let Ok(Some((_, entry))) = entries.next_dfs() {
            if entry.tag() == tag {
                found.push(Self {
                    offset: entry.offset(),
                    tag,
                    ..self
                });
            }
        }
        found
    }
}
