//! A datatype of a running program: its description, and the measures that its own MPI gives.

use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Datatype, Field, Measure, Order, Runs, Typemap};

/// The constructor that made a datatype.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combiner {
    /// Predefined, with MPI's name for it.
    Named(String),
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray(Order),
    Resized,
    /// One that cannot be described, such as a distributed array.
    Other,
}

/// What `MPI_Type_get_contents` and the measuring functions answer. `T` stands for an inner type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contents<T> {
    pub measure: Measure,
    pub combiner: Combiner,
    /// The constructor's numeric arguments, in the order in which it takes them.
    pub numbers: Vec<i64>,
    pub of: Vec<T>,
}

#[derive(Debug)]
pub struct DecodedType {
    /// The program's MPI has the last word on these, as libraries differ in how they pad.
    pub measure: Measure,
    /// MPI's name, for a predefined type.
    pub name: Option<String>,
    /// `None` if only the measures are known.
    pub description: Option<Datatype>,
    /// Its offsets were given in bytes, so they may be the distances between separate variables.
    pub has_byte_offsets: bool,
    typemap: OnceLock<Option<Typemap>>,
}

impl DecodedType {
    /// `inner` has the type for each entry of `contents.of`.
    pub fn new<T>(contents: &Contents<T>, inner: &[&Self]) -> Self {
        let own_byte_offsets = match (&contents.combiner, &contents.numbers[..], inner) {
            (Combiner::Hvector, [_, _, stride], [of]) => {
                stride.checked_rem(of.measure.extent) != Some(0)
            }
            (Combiner::Hindexed | Combiner::HindexedBlock | Combiner::Struct, ..) => true,
            _ => false,
        };
        Self {
            measure: contents.measure,
            name: match &contents.combiner {
                Combiner::Named(name) => Some(name.clone()),
                _ => None,
            },
            description: match &contents.combiner {
                // One that this MPI lays out in its own way is left undescribed.
                Combiner::Named(name) => Datatype::named(name)
                    .ok()
                    .filter(|named| named.measure().is_ok_and(|own| own == contents.measure)),
                _ => describe(contents, inner).and_then(|own| with_measure(own, contents.measure)),
            },
            has_byte_offsets: own_byte_offsets || inner.iter().any(|of| of.has_byte_offsets),
            typemap: OnceLock::new(),
        }
    }

    pub fn is_predefined(&self) -> bool {
        self.name.is_some()
    }

    pub fn is_byte(&self) -> bool {
        self.description == Some(Datatype::byte())
    }

    /// Its items leave no gap, within or between them.
    pub fn is_contiguous(&self) -> bool {
        self.measure.size == self.measure.true_extent && self.measure.size == self.measure.extent
    }

    pub fn typemap(&self) -> Option<&Typemap> {
        let make = || Typemap::new(self.description.as_ref()?).ok();
        self.typemap.get_or_init(make).as_ref()
    }

    /// The values in `count` items, the first of which is at byte `offset`.
    pub fn runs(&self, offset: i128, count: i128) -> Option<Runs<'_>> {
        Some(
            self.typemap()?
                .runs(offset, count, self.measure.extent.into()),
        )
    }
}

/// A datatype on the machine that its measures are modelled on.
impl TryFrom<Datatype> for DecodedType {
    type Error = crate::LayoutError;

    fn try_from(datatype: Datatype) -> Result<Self, Self::Error> {
        Ok(Self {
            measure: datatype.measure()?,
            name: datatype.is_predefined().then(|| datatype.name().into()),
            description: Some(datatype),
            has_byte_offsets: false,
            typemap: OnceLock::new(),
        })
    }
}

impl fmt::Display for DecodedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.description) {
            (Some(name), _) => f.write_str(name),
            (None, Some(description)) => description.fmt(f),
            (None, None) => write!(f, "a datatype of {} bytes", self.measure.size),
        }
    }
}

fn describe<T>(contents: &Contents<T>, inner: &[&DecodedType]) -> Option<Datatype> {
    let of = || inner.first()?.description.clone().map(Box::new);
    // The arrays that follow the first argument, which gives their length.
    let arrays = |wanted: usize| {
        let (&length, rest) = contents.numbers.split_first()?;
        let length = usize::try_from(length).ok()?;
        (length.checked_mul(wanted)? <= rest.len()).then_some(())?;
        Some(move |nth: usize| rest[nth * length..][..length].to_vec())
    };
    Some(match (&contents.combiner, &contents.numbers[..]) {
        (Combiner::Contiguous, &[count]) => Datatype::Contiguous { count, of: of()? },
        (Combiner::Vector, &[count, blocklength, stride]) => Datatype::Vector {
            count,
            blocklength,
            stride,
            of: of()?,
        },
        (Combiner::Hvector, &[count, blocklength, stride_bytes]) => Datatype::Hvector {
            count,
            blocklength,
            stride_bytes,
            of: of()?,
        },
        (Combiner::Indexed, _) => Datatype::Indexed {
            blocklengths: arrays(2)?(0),
            displs: arrays(2)?(1),
            of: of()?,
        },
        (Combiner::Hindexed, _) => Datatype::Hindexed {
            blocklengths: arrays(2)?(0),
            offsets: arrays(2)?(1),
            of: of()?,
        },
        (Combiner::IndexedBlock, [_, blocklength, displs @ ..]) => Datatype::Indexed {
            blocklengths: vec![*blocklength; displs.len()],
            displs: displs.to_vec(),
            of: of()?,
        },
        (Combiner::HindexedBlock, [_, blocklength, offsets @ ..]) => Datatype::Hindexed {
            blocklengths: vec![*blocklength; offsets.len()],
            offsets: offsets.to_vec(),
            of: of()?,
        },
        (Combiner::Struct, _) => {
            let blocks = arrays(2)?(0).into_iter().zip(arrays(2)?(1));
            let fields = blocks.zip(inner).map(|((count, offset), of)| {
                Some(Field {
                    name: String::new(),
                    offset,
                    count,
                    of: of.description.clone()?,
                })
            });
            Datatype::Struct {
                fields: fields.collect::<Option<_>>()?,
            }
        }
        (&Combiner::Subarray(order), _) => Datatype::Subarray {
            sizes: arrays(3)?(0),
            subsizes: arrays(3)?(1),
            starts: arrays(3)?(2),
            order,
            of: of()?,
        },
        (Combiner::Resized, &[lb, extent]) => Datatype::Resized {
            lb,
            extent,
            of: of()?,
        },
        _ => return None,
    })
}

/// Resizes `datatype` if MPI pads it otherwise than the model does. `None` if even the sizes differ.
fn with_measure(datatype: Datatype, real: Measure) -> Option<Datatype> {
    let modelled = datatype
        .measure()
        .ok()
        .filter(|own| own.size == real.size)?;
    if (modelled.lb, modelled.extent) == (real.lb, real.extent) {
        return Some(datatype);
    }
    Some(Datatype::Resized {
        lb: real.lb,
        extent: real.extent,
        of: Box::new(datatype),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Primitive;

    fn of_ints(combiner: Combiner, numbers: &[i64], size: i64, extent: i64) -> DecodedType {
        let int = DecodedType::try_from(Datatype::from(Primitive::Int)).unwrap();
        let contents = Contents {
            measure: Measure {
                size,
                extent,
                ..Measure::default()
            },
            combiner,
            numbers: numbers.to_vec(),
            of: vec![(); 2],
        };
        let inner = if contents.combiner == Combiner::Struct {
            2
        } else {
            1
        };
        DecodedType::new(&contents, &vec![&int; inner])
    }

    #[test]
    fn each_constructor_places_its_values_as_mpi_does() {
        use Combiner::*;
        // Two blocks of two ints: where they start, and whether offsets in bytes placed them.
        type Case = (Combiner, &'static [i64], i64, [i128; 2], bool);
        let cases: [Case; 10] = [
            (Vector, &[2, 2, 3], 20, [0, 12], false),
            (Hvector, &[2, 2, 12], 20, [0, 12], false),
            (Hvector, &[2, 2, 10], 20, [0, 10], true),
            (Indexed, &[2, 2, 2, 3, 0], 20, [12, 0], false),
            (Hindexed, &[2, 2, 2, 12, 0], 20, [12, 0], true),
            (IndexedBlock, &[2, 2, 0, 3], 20, [0, 12], false),
            (HindexedBlock, &[2, 2, 0, 12], 20, [0, 12], true),
            (Struct, &[2, 2, 2, 0, 12], 20, [0, 12], true),
            (
                Subarray(Order::C),
                &[2, 3, 4, 2, 2, 1, 2],
                48,
                [24, 40],
                false,
            ),
            (
                Subarray(Order::Fortran),
                &[2, 3, 4, 2, 2, 1, 2],
                48,
                [28, 40],
                false,
            ),
        ];
        for (combiner, numbers, extent, starts, in_bytes) in cases {
            let decoded = of_ints(combiner.clone(), numbers, 16, extent);
            let runs = decoded
                .runs(0, 1)
                .unwrap()
                .map(|run| (run.offset, run.values));
            assert_eq!(
                Vec::from_iter(runs),
                starts.map(|start| (start, 2)),
                "{combiner:?}"
            );
            assert_eq!(decoded.has_byte_offsets, in_bytes, "{combiner:?}");
        }
    }

    #[test]
    fn the_programs_mpi_has_the_last_word() {
        let padded = of_ints(Combiner::Contiguous, &[3], 12, 16);
        assert_eq!(padded.description.unwrap().measure().unwrap().extent, 16);
        assert_eq!(
            of_ints(Combiner::Contiguous, &[3], 24, 24).description,
            None
        );
        assert_eq!(of_ints(Combiner::Indexed, &[9, 1], 4, 4).description, None);
    }
}
