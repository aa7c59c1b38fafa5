//! Finds an MPI call that an optimiser turned into a jump, which leaves no return address of its own.

use std::collections::HashMap;
use std::sync::Arc;

use gimli::{self, AttributeValue, DebuggingInformationEntry, Dwarf, UnitRef};

use crate::elf::DwarfReader as Reader;

/// One object's calls, as far as its DWARF describes them.
pub struct Calls {
    dwarf: Arc<Dwarf<Reader>>,
    index: Option<Index>,
}

#[derive(Default)]
struct Index {
    /// The function called, by return address.
    callees: HashMap<u64, &'static [u8]>,
    /// For each function, the MPI functions that it jumps to, and the address after each jump.
    jumps: HashMap<&'static [u8], Vec<(&'static [u8], u64)>>,
}

fn name(
    unit: UnitRef<Reader>,
    entry: &DebuggingInformationEntry<Reader>,
    depth: u8,
) -> Option<&'static [u8]> {
    let attribute = |name| entry.attr_value(name).ok().flatten();
    if let Some(name) =
        attribute(gimli::DW_AT_linkage_name).or_else(|| attribute(gimli::DW_AT_name))
    {
        return Some(unit.attr_string(name).ok()?.slice());
    }
    match [
        gimli::DW_AT_call_origin,
        gimli::DW_AT_abstract_origin,
        gimli::DW_AT_specification,
    ]
    .into_iter()
    .find_map(attribute)?
    {
        AttributeValue::UnitRef(offset) => {
            name(unit, &unit.entry(offset).ok()?, depth.checked_sub(1)?)
        }
        _ => None,
    }
}

impl Index {
    fn add(&mut self, unit: UnitRef<Reader>) -> Option<()> {
        let (mut entries, mut function) = (unit.entries(), None);
        while let Some((_, entry)) = entries.next_dfs().ok()? {
            let attribute = |names: [gimli::DwAt; 2]| {
                names
                    .into_iter()
                    .find_map(|name| entry.attr_value(name).ok().flatten())
            };
            if entry.tag() == gimli::DW_TAG_subprogram
                && attribute([gimli::DW_AT_low_pc, gimli::DW_AT_ranges]).is_some()
            {
                function = name(unit, entry, 4);
            } else if [gimli::DW_TAG_call_site, gimli::DW_TAG_GNU_call_site].contains(&entry.tag())
                && let Some(callee) = name(unit, entry, 4)
                && let Some(after) = attribute([gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc])
                && let Ok(Some(after)) = unit.attr_address(after)
            {
                if attribute([gimli::DW_AT_call_tail_call, gimli::DW_AT_GNU_tail_call]).is_none() {
                    self.callees.insert(after, callee);
                } else if let Some(function) = function.filter(|_| callee.starts_with(b"MPI_")) {
                    self.jumps
                        .entry(function)
                        .or_default()
                        .push((callee, after));
                }
            }
        }
        Some(())
    }
}

impl Calls {
    pub fn new(dwarf: Arc<Dwarf<Reader>>) -> Self {
        Self { dwarf, index: None }
    }

    /// The address after the jump to `function`, if the call that returns to `returns_to` leads to just one.
    pub fn tail_call(&mut self, returns_to: u64, function: &str) -> Option<u64> {
        let index = self.index.get_or_insert_with(|| {
            let (mut index, mut headers) = (Index::default(), self.dwarf.units());
            while let Ok(Some(header)) = headers.next() {
                self.dwarf
                    .unit(header)
                    .ok()
                    .and_then(|unit| index.add(unit.unit_ref(&self.dwarf)));
            }
            index
        });
        let jumps = index.jumps.get(index.callees.get(&returns_to)?)?;
        let mut candidates = jumps
            .iter()
            .filter(|(callee, _)| *callee == function.as_bytes());
        candidates
            .next()
            .filter(|_| candidates.next().is_none())
            .map(|(_, after)| *after)
    }
}
