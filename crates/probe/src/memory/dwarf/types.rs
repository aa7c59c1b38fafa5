//! A variable's size and element type, from its DWARF type.

use gimli::constants::*;
use gimli::{AttributeValue, DwAte};
use mpi_model::memory::{Class, DeclaredType, Values};
use mpi_model::{Bytes, Kind};

use super::die::{Die, Position};
use super::formula::{Formula, Step};

/// A struct with more separate fields than this is not compared with datatypes.
const MAX_FIELDS: usize = 512;
const MAX_DEPTH: usize = 16;

impl<'a> Die<'a> {
    /// The type of this variable or member, or the one that this type is made from.
    pub fn of(self) -> Option<Self> {
        self.follow(DW_AT_type)
    }

    /// Without typedefs and qualifiers.
    pub fn plain(self) -> Option<Self> {
        let mut chain = std::iter::successors(Some(self), |die| die.of()).take(4 * MAX_DEPTH);
        chain.find(|die| {
            ![
                DW_TAG_typedef,
                DW_TAG_const_type,
                DW_TAG_volatile_type,
                DW_TAG_restrict_type,
                DW_TAG_atomic_type,
            ]
            .contains(&die.tag)
        })
    }

    /// A Fortran allocatable, pointer or assumed-shape array: the variable is a descriptor, not the data.
    pub fn is_descriptor(self) -> bool {
        self.value(DW_AT_data_location).is_some()
    }

    /// A `std::vector` that has its values one after another.
    pub fn is_vector(self) -> bool {
        [DW_TAG_class_type, DW_TAG_structure_type].contains(&self.tag)
            && self
                .name()
                .is_some_and(|name| name.starts_with("vector<") && !name.starts_with("vector<bool"))
    }

    /// This type's size. That of a variable-length array can be had only `at` a place in its function.
    pub fn bytes(self, at: Option<&Position>) -> Option<Formula> {
        let die = self.plain().filter(|die| !die.is_descriptor())?;
        if let Some(bytes) = die.number(DW_AT_byte_size) {
            return Some(Formula::number(bytes as usize));
        }
        match die.tag {
            DW_TAG_pointer_type => Some(Formula::number(size_of::<usize>())),
            DW_TAG_array_type => {
                let axes = die.children();
                (!axes.is_empty()).then_some(())?;
                axes.into_iter()
                    .try_fold(die.of()?.bytes(at)?, |bytes, axis| {
                        Some(bytes.combine(Step::Multiply, axis.length(at)?))
                    })
            }
            _ => None,
        }
    }

    fn length(self, at: Option<&Position>) -> Option<Formula> {
        if self.value(DW_AT_count).is_some() {
            return self.bound(DW_AT_count, at);
        }
        let lower = match self.value(DW_AT_lower_bound) {
            Some(_) => self.bound(DW_AT_lower_bound, at)?,
            None => Formula::number(self.is_fortran().into()),
        };
        Some(
            self.bound(DW_AT_upper_bound, at)?
                .combine(Step::Subtract, lower)
                .combine(Step::Add, Formula::number(1)),
        )
    }

    fn bound(self, name: DwAt, at: Option<&Position>) -> Option<Formula> {
        if let Some(number) = self.number(name) {
            return Some(Formula::number(number as usize));
        }
        if let AttributeValue::Exprloc(expression) = self.value(name)? {
            return self.compile(expression, at);
        }
        let holder = self.follow(name)?;
        let mut formula = holder.location(DW_AT_location, at)?;
        if !formula.is_value {
            formula.steps.push(Step::Load(
                holder.of()?.bytes(None)?.constant()?.min(8) as u8
            ));
        }
        Some(formula)
    }

    /// What this type is, or is an array of.
    pub fn element(self) -> Option<DeclaredType> {
        let inner = |die: &Self| die.plain().filter(|die| die.tag == DW_TAG_array_type)?.of();
        let die = std::iter::successors(Some(self), inner)
            .take(MAX_DEPTH)
            .last()?;
        let bytes = die.bytes(None)?.constant().filter(|&bytes| bytes > 0)? as i64;
        let mut fields = Vec::new();
        die.add_fields(0, 1, &mut fields, 0)?;
        let names = std::iter::successors(Some(die), |die| die.of())
            .take(MAX_DEPTH)
            .filter_map(Die::name);
        // A template's inner typedefs, such as `value_type`, would tell the reader nothing.
        let name = names.into_iter().find(|name| !name.ends_with("_type"));
        let is_c_struct = die.tag == DW_TAG_structure_type && !die.is_fortran();
        Some(DeclaredType {
            name: name.map(|name| {
                if is_c_struct {
                    format!("struct {name}")
                } else {
                    name
                }
            }),
            bytes: Bytes(bytes),
            fields,
            scalar: die.scalar(),
            is_struct: die.plain().is_some_and(|own| {
                !own.members().is_empty()
                    && !own.name().is_some_and(|name| name.starts_with("complex<"))
            }),
            is_fortran: die.is_fortran(),
            is_pointer: self
                .plain()
                .is_some_and(|own| own.tag == DW_TAG_pointer_type),
        })
    }

    /// The kind of number that this type is. A struct of one member, as `std::complex` is, counts as that member.
    fn scalar(self) -> Option<Kind> {
        let only_member = |die: &Self| match die.members()[..] {
            [only] => only.of()?.plain(),
            _ => None,
        };
        let die = std::iter::successors(self.plain(), only_member)
            .take(MAX_DEPTH)
            .last()?;
        Some(match DwAte(die.number(DW_AT_encoding)? as u8) {
            DW_ATE_boolean => Kind::Bool,
            DW_ATE_float => Kind::Float,
            DW_ATE_complex_float => Kind::Complex,
            DW_ATE_signed => Kind::Signed,
            DW_ATE_unsigned => Kind::Unsigned,
            DW_ATE_signed_char | DW_ATE_unsigned_char => Kind::Char,
            _ => return None,
        })
    }

    /// A struct's base classes and data members, but for static ones.
    fn members(self) -> Vec<Self> {
        let mut members = self.children();
        members.retain(|member| {
            [DW_TAG_member, DW_TAG_inheritance].contains(&member.tag)
                && member.value(DW_AT_declaration).is_none()
        });
        members
    }

    /// What the first word of a variable of this type points to: for pointers, descriptors and `std::vector`.
    pub fn pointee(self) -> Option<DeclaredType> {
        let die = self.plain()?;
        match die.tag {
            DW_TAG_pointer_type => die.of()?.element(),
            DW_TAG_array_type if die.is_descriptor() => die.element(),
            _ if die.is_vector() => die
                .children()
                .into_iter()
                .find(|child| child.tag == DW_TAG_template_type_parameter)?
                .of()?
                .element(),
            _ => None,
        }
    }

    /// Appends the values in `count` objects of this type at `offset`.
    fn add_fields(
        self,
        offset: i64,
        count: i64,
        fields: &mut Vec<Values>,
        depth: usize,
    ) -> Option<()> {
        (depth < MAX_DEPTH && fields.len() < MAX_FIELDS).then_some(())?;
        let die = self.plain()?;
        let bytes = die.bytes(None)?.constant()? as i64;
        let (parts, class) = match die.tag {
            DW_TAG_base_type if bytes > 0 => match DwAte(die.number(DW_AT_encoding)? as u8) {
                DW_ATE_boolean => (1, Class::Logical),
                // Arrays of bytes are the usual storage for anything.
                _ if bytes == 1 => (1, Class::Raw),
                DW_ATE_float => (1, Class::Float),
                DW_ATE_complex_float => (2, Class::Float),
                DW_ATE_signed => (1, Class::Signed),
                DW_ATE_unsigned => (1, Class::Unsigned),
                _ => (bytes, Class::Raw),
            },
            // An array of `void *` may be aligned storage for anything.
            DW_TAG_pointer_type if die.of().is_some() => (1, Class::Pointer),
            DW_TAG_enumeration_type if bytes > 1 => (1, Class::Integer),
            DW_TAG_array_type => {
                let each = die.of()?.bytes(None)?.constant()? as i64;
                return die.of()?.add_fields(
                    offset,
                    count.checked_mul(bytes.checked_div(each)?)?,
                    fields,
                    depth + 1,
                );
            }
            DW_TAG_structure_type | DW_TAG_class_type => {
                let members = die.members();
                if !members.is_empty()
                    && members
                        .iter()
                        .all(|member| member.value(DW_AT_bit_size).is_none())
                {
                    return (0..count).try_for_each(|item| {
                        members.iter().try_for_each(|member| {
                            let at = offset
                                + item * bytes
                                + member.number(DW_AT_data_member_location)?;
                            member.of()?.add_fields(at, 1, fields, depth + 1)
                        })
                    });
                }
                (bytes, Class::Raw)
            }
            _ => (bytes, Class::Raw),
        };
        let run = Values {
            offset,
            count: count.checked_mul(parts)?,
            width: bytes.checked_div(parts)?,
            class,
        };
        match fields.last_mut() {
            Some(last) if (last.end(), last.width, last.class) == (offset, run.width, class) => {
                last.count += run.count
            }
            _ => fields.push(run),
        }
        Some(())
    }
}
