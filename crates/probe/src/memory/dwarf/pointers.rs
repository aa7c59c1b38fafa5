//! Finds the variables and members that point to a heap block, by following the program's objects.
//!
//! A large program's types lead to one another without end, so only pointers that are set are
//! followed, the nearest first, and each type is read once.

use std::cell::RefCell;
use std::collections::VecDeque;

use std::sync::Arc;

use gimli::constants::*;
use mpi_model::Bytes;
use mpi_model::memory::{DeclaredType, Pointer, Variable};
use rustc_hash::FxHashMap;

use super::die::{DebugInfo, Die, Key};
use crate::abi::Readable;
use crate::memory::heap;

const WORD: usize = size_of::<usize>();
/// Pointers followed from a variable: `this->grid->u` takes two.
const MAX_HOPS: usize = 3;
/// Structs within structs.
const MAX_DEPTH: usize = 8;
const MAX_FIELDS: usize = 1024;
/// Words read in one search.
const MAX_WORDS: usize = 4096;

/// A word in an object that holds an address: a pointer, a reference, a descriptor or a vector.
#[derive(Clone)]
struct AddressField {
    offset: usize,
    /// From the object, such as `.field.u`; empty if it is the object.
    path: String,
    datatype: Key,
    /// The next word is the address of its end.
    is_vector: bool,
    /// The type at that address, if it may hold more, and whether `->` leads into it.
    target_type: Option<(Key, bool)>,
}

/// What has been read of one program's types.
#[derive(Default)]
pub struct Types {
    fields: RefCell<FxHashMap<Key, Arc<[AddressField]>>>,
    pointees: RefCell<FxHashMap<Key, Option<DeclaredType>>>,
}

/// A variable of the calling function, or an object that one leads to.
pub struct Object {
    pub name: String,
    pub datatype: Key,
    pub place: usize,
    /// It is in a register, and `place` is its value.
    pub is_value: bool,
}

fn is_struct(die: Die) -> bool {
    [DW_TAG_structure_type, DW_TAG_class_type].contains(&die.tag)
}

impl Types {
    pub fn holds_addresses(&self, datatype: Die) -> bool {
        !self.fields(datatype, 0).is_empty()
    }

    fn fields(&self, datatype: Die, depth: usize) -> Arc<[AddressField]> {
        if let Some(known) = self.fields.borrow().get(&datatype.key()) {
            return known.clone();
        }
        let found: Arc<[AddressField]> = self.read(datatype, depth).unwrap_or_default().into();
        self.fields
            .borrow_mut()
            .insert(datatype.key(), found.clone());
        found
    }

    fn read(&self, datatype: Die, depth: usize) -> Option<Vec<AddressField>> {
        let die = datatype.plain().filter(|_| depth < MAX_DEPTH)?;
        let target_type = match die.tag {
            DW_TAG_reference_type | DW_TAG_rvalue_reference_type => Some((die.of()?.key(), false)),
            DW_TAG_pointer_type => {
                let target = die.of()?.plain().filter(|target| is_struct(*target));
                target.map(|target| (target.key(), true))
            }
            _ if die.is_descriptor() || die.is_vector() => None,
            _ if is_struct(die) => return Some(self.members(die, depth)),
            _ => return None,
        };
        Some(vec![AddressField {
            offset: 0,
            path: String::new(),
            datatype: die.key(),
            is_vector: is_struct(die),
            target_type,
        }])
    }

    fn members(&self, of: Die, depth: usize) -> Vec<AddressField> {
        let joint = if of.is_fortran() { '%' } else { '.' };
        let mut found = Vec::new();
        for member in of.children() {
            let Some((at, datatype)) = member.number(DW_AT_data_member_location).zip(member.of())
            else {
                continue;
            };
            let step = match member.name() {
                // The compiler's and the standard library's own, which no call names.
                Some(name) if name.starts_with("_M_") || name.starts_with("_vptr") => continue,
                Some(name) => format!("{joint}{name}"),
                // A base class.
                None => String::new(),
            };
            let inner = self.fields(datatype, depth + 1);
            found.extend(
                inner
                    .iter()
                    .take(MAX_FIELDS - found.len())
                    .map(|field| AddressField {
                        offset: field.offset.wrapping_add(at as usize),
                        path: format!("{step}{}", field.path),
                        ..*field
                    }),
            );
        }
        found
    }

    /// Any word may be unset or stale, so only the heap's live blocks and `readable` are read.
    pub fn pointing_to(
        &self,
        debug: &DebugInfo,
        variables: impl Iterator<Item = Object>,
        readable: &[Readable],
        block: usize,
    ) -> Vec<Pointer> {
        let mut queue: VecDeque<_> = variables.map(|object| (object, 0, false)).collect();
        let (mut found, mut budget) = (Vec::new(), MAX_WORDS);
        while let Some((object, hops, by_arrow)) = queue.pop_front() {
            let Some(fields) = self.fields_by_key(debug, object.datatype) else {
                continue;
            };
            let on_heap = heap::find(object.place).map(|own| own.memory);
            let readable = on_heap.as_ref().map_or(readable, std::slice::from_ref);
            let word = |offset: usize| match object.is_value {
                true => (offset == 0).then_some(object.place),
                false => Readable::load(readable, object.place.wrapping_add(offset), WORD),
            };
            for field in fields.iter().take(budget) {
                budget -= 1;
                let Some(target @ 1..) = word(field.offset) else {
                    continue;
                };
                let name = || match (&*object.name, field.path.strip_prefix('.')) {
                    ("this", Some(member)) => member.to_owned(),
                    (name, Some(member)) if by_arrow => format!("{name}->{member}"),
                    (name, _) => format!("{name}{}", field.path),
                };
                if target == block
                    && let element @ Some(_) = self.pointee(debug, field.datatype)
                {
                    let end = word(field.offset.wrapping_add(WORD)).filter(|_| field.is_vector);
                    let variable = Variable {
                        name: name(),
                        element,
                        is_shared: false,
                    };
                    let used = end.and_then(|end| end.checked_sub(block));
                    found.push(Pointer {
                        variable: Arc::new(variable),
                        used: used.map(|used| Bytes(used as i64)),
                    });
                }
                if let Some((datatype, arrow)) = field.target_type.filter(|_| hops < MAX_HOPS) {
                    let next = Object {
                        name: name(),
                        datatype,
                        place: target,
                        is_value: false,
                    };
                    queue.push_back((next, hops + 1, arrow));
                }
            }
        }
        found
    }

    fn fields_by_key(&self, debug: &DebugInfo, key: Key) -> Option<Arc<[AddressField]>> {
        let known = self.fields.borrow().get(&key).cloned();
        known.or_else(|| Some(self.fields(debug.die(key)?, 0)))
    }

    fn pointee(&self, debug: &DebugInfo, key: Key) -> Option<DeclaredType> {
        let mut known = self.pointees.borrow_mut();
        known
            .entry(key)
            .or_insert_with(|| debug.die(key)?.pointee())
            .clone()
    }
}
