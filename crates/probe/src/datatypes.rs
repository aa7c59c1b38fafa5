//! Decodes datatypes by asking MPI how they were made.

use std::sync::Arc;

use record::{Block, Datatype, Fault, Record, Rule, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::mpi::{self, Handle};
use crate::probe::Probe;

#[derive(Clone)]
pub struct Decoded {
    pub id: u32,
    pub datatype: Arc<Datatype>,
}

#[derive(Default)]
pub struct Datatypes {
    decoded: FxHashMap<Handle, Decoded>,
    committed: FxHashSet<Handle>,
}

impl Datatypes {
    /// Notes a commit or a free. After either, the handle may stand for something new.
    pub fn note(&mut self, handle: Option<Handle>, committed: bool) {
        let Some(handle) = handle else { return };
        self.decoded.remove(&handle);
        if committed {
            self.committed.insert(handle);
        } else {
            self.committed.remove(&handle);
        }
    }
}

impl Probe {
    /// `None` (and a fault) for a null datatype. `side` is how the message names the argument.
    pub fn datatype(&mut self, site: u32, handle: Handle, side: &str) -> Option<Decoded> {
        if let Some(decoded) = self.datatypes.decoded.get(&handle) {
            return Some(decoded.clone());
        }
        if handle == 0 || handle == mpi::DATATYPE_NULL.get() {
            let what = if handle == 0 {
                "a null pointer"
            } else {
                "MPI_DATATYPE_NULL"
            };
            let message = format!(
                "passes {what} as the {side}datatype. Pass the type of the buffer's elements."
            );
            return self.reject(site, Rule::InvalidArgument, message);
        }
        let (datatype, predefined) = decode(handle)?;
        if !predefined && !self.datatypes.committed.contains(&handle) {
            // Only a suspicion: MPI_File_get_view, for one, gives a committed type without a commit.
            let message = format!(
                "passes a {side}datatype that is not committed. Call MPI_Type_commit on it first."
            );
            self.fault(site, Fault::Suspect { message });
        }
        let (id, new) = self.known.datatypes.of(&datatype);
        if new {
            self.log.write(&Record::Datatype {
                datatype: datatype.clone(),
            });
        }
        self.datatypes.decoded.insert(
            handle,
            Decoded {
                id,
                datatype: datatype.clone(),
            },
        );
        Some(Decoded { id, datatype })
    }
}

/// How a datatype was made.
struct Contents {
    combiner: i32,
    /// The constructor's numeric arguments, in the order in which it takes them.
    numbers: Vec<i64>,
    of: Vec<Arc<Datatype>>,
}

fn is_predefined(combiner: i32) -> bool {
    use mpi::*;
    [
        COMBINER_NAMED,
        COMBINER_F90_REAL,
        COMBINER_F90_COMPLEX,
        COMBINER_F90_INTEGER,
    ]
    .contains(&combiner)
}

fn contents(handle: Handle) -> Option<Contents> {
    let (mut combiner, mut lengths) = (0i32, [0usize; 4]);
    let [ints, addresses, larges, types] = lengths.each_mut().map(|length| &raw mut *length);
    // SAFETY: each pointer is to a zeroed word, which on these little-endian machines serves for an int too.
    let large = unsafe {
        pmpi!(
            Type_get_envelope_c,
            handle,
            ints,
            addresses,
            larges,
            types,
            &raw mut combiner
        )
    };
    // SAFETY: as above. An MPI that has the large form refuses the plain one for types made with large counts.
    let known = large
        || unsafe {
            pmpi!(
                Type_get_envelope,
                handle,
                ints,
                addresses,
                types,
                &raw mut combiner
            )
        };
    known.then_some(())?;
    if is_predefined(combiner) {
        return Some(Contents {
            combiner,
            numbers: Vec::new(),
            of: Vec::new(),
        });
    }
    let [int_count, address_count, large_count, type_count] = lengths;
    let (mut ints, mut addresses) = (vec![0i32; int_count], vec![0i64; address_count]);
    let (mut larges, mut types) = (vec![0i64; large_count], vec![0usize; type_count]);
    let (i, a, l, t) = (
        ints.as_mut_ptr(),
        addresses.as_mut_ptr(),
        larges.as_mut_ptr(),
        types.as_mut_ptr(),
    );
    // SAFETY: the arrays have the lengths that the envelope gave.
    let read = unsafe {
        if large {
            pmpi!(
                Type_get_contents_c,
                handle,
                int_count,
                address_count,
                large_count,
                type_count,
                i,
                a,
                l,
                t
            )
        } else {
            pmpi!(
                Type_get_contents,
                handle,
                int_count,
                address_count,
                type_count,
                i,
                a,
                t
            )
        }
    };
    read.then_some(())?;
    let of = (0..type_count).map(|index| {
        // SAFETY: MPI filled the array. The derived types in it are new references, which are ours to free.
        unsafe {
            let mut inner = mpi::handle_at(t as usize, index);
            let (datatype, predefined) = decode(inner)?;
            let _ = predefined || pmpi!(Type_free, &raw mut inner);
            Some(datatype)
        }
    });
    let mut numbers: Vec<i64> = ints
        .into_iter()
        .map(i64::from)
        .chain(addresses)
        .chain(larges)
        .collect();
    if combiner == mpi::COMBINER_SUBARRAY && large_count > 0 {
        // The order stays among the ints, ahead of the sizes.
        numbers.get_mut(1..)?.rotate_left(1);
    }
    Some(Contents {
        combiner,
        numbers,
        of: of.collect::<Option<_>>()?,
    })
}

/// The datatype, and whether it is predefined.
fn decode(handle: Handle) -> Option<(Arc<Datatype>, bool)> {
    let (mut size, mut lb, mut extent, mut true_lb, mut true_extent) =
        (0i64, 0i64, 0i64, 0i64, 0i64);
    // SAFETY: each pointer is to an MPI_Count. A wild handle faults here as it would in the program's own call.
    let measured = unsafe {
        pmpi!(Type_size_x, handle, &raw mut size)
            && pmpi!(Type_get_extent_x, handle, &raw mut lb, &raw mut extent)
            && pmpi!(
                Type_get_true_extent_x,
                handle,
                &raw mut true_lb,
                &raw mut true_extent
            )
    };
    measured.then_some(())?;
    let contents = contents(handle)?;
    let predefined = is_predefined(contents.combiner);
    let shape = match contents.combiner {
        mpi::COMBINER_NAMED => Shape::Named { name: name(handle) },
        mpi::COMBINER_F90_REAL => Shape::Named {
            name: format!("MPI_REAL{size}"),
        },
        mpi::COMBINER_F90_COMPLEX => Shape::Named {
            name: format!("MPI_COMPLEX{size}"),
        },
        mpi::COMBINER_F90_INTEGER => Shape::Named {
            name: format!("MPI_INTEGER{size}"),
        },
        mpi::COMBINER_DUP => return Some((contents.of.first()?.clone(), false)),
        _ => derived(contents).unwrap_or(Shape::Opaque),
    };
    if size == 0 {
        (true_lb, true_extent) = (0, 0);
    }
    Some((
        Arc::new(Datatype {
            size,
            lb,
            extent,
            true_lb,
            true_extent,
            shape,
        }),
        predefined,
    ))
}

fn name(handle: Handle) -> String {
    let (mut buffer, mut length) = ([0u8; 512], 0);
    // SAFETY: the buffer is longer than any MPI's MPI_MAX_OBJECT_NAME.
    let _ = unsafe { pmpi!(Type_get_name, handle, buffer.as_mut_ptr(), &raw mut length) };
    mpi::text(&buffer)
}

fn derived(
    Contents {
        combiner,
        numbers,
        of: types,
    }: Contents,
) -> Option<Shape> {
    use mpi::*;
    let of = types.first()?.clone();
    let (&count, rest) = numbers.split_first()?;
    let in_extents =
        [COMBINER_VECTOR, COMBINER_INDEXED, COMBINER_INDEXED_BLOCK].contains(&combiner);
    let unit = if in_extents { of.extent } else { 1 };
    let blocks = |lengths: usize| {
        let (lengths, offsets) = rest.split_at_checked(lengths)?;
        let pairs = offsets.iter().zip(lengths.iter().cycle());
        let blocks = pairs
            .map(|(offset, &count)| Block {
                offset: offset.wrapping_mul(unit),
                count,
            })
            .collect();
        Some(Shape::Blocks {
            blocks,
            of: types.clone(),
            addressed: !in_extents,
        })
    };
    match combiner {
        COMBINER_CONTIGUOUS => Some(Shape::Vector {
            count: 1,
            blocklength: count,
            stride: 0,
            of,
        }),
        COMBINER_VECTOR | COMBINER_HVECTOR => Some(Shape::Vector {
            count,
            blocklength: *rest.first()?,
            stride: rest.get(1)?.wrapping_mul(unit),
            of,
        }),
        COMBINER_INDEXED | COMBINER_HINDEXED | COMBINER_STRUCT => blocks(count as usize),
        COMBINER_INDEXED_BLOCK | COMBINER_HINDEXED_BLOCK => blocks(1),
        COMBINER_SUBARRAY if count > 0 => {
            let mut arrays = rest.chunks(count as usize).map(<[i64]>::to_vec);
            let (sizes, subsizes, starts) = (arrays.next()?, arrays.next()?, arrays.next()?);
            Some(Shape::Subarray {
                sizes,
                subsizes,
                starts,
                fortran: *rest.last()? == ORDER_FORTRAN.into(),
                of,
            })
        }
        COMBINER_RESIZED => Some(Shape::Resized { of }),
        _ => None,
    }
}
