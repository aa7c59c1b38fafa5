//! Asks MPI how a datatype was made. A wild handle faults here, as it would in the program's own call.

use mpi_model::{Combiner, Contents, Measure, Order};

use super::library::text;
use super::{Handle, abi, handle_at};

/// One level of a datatype.
pub enum Construction<T> {
    /// By MPI_Type_dup.
    CopyOf(T),
    Own(Contents<T>),
}

#[derive(Default)]
struct Envelope {
    combiner: i32,
    /// How many ints, addresses, large counts and datatypes its constructor took.
    lengths: [usize; 4],
    /// MPI 4's functions were used, which alone answer for a type made with large counts.
    large: bool,
}

impl Envelope {
    fn of(handle: Handle) -> Option<Self> {
        let mut own = Self::default();
        let [ints, addresses, larges, types] =
            own.lengths.each_mut().map(|length| &raw mut *length);
        let combiner = &raw mut own.combiner;
        // SAFETY: each length is a zeroed word, which on these little-endian machines serves for an int too.
        let known = unsafe {
            own.large = pmpi!(
                c"PMPI_Type_get_envelope_c",
                [handle, ints, addresses, larges, types, combiner]
            );
            own.large
                || pmpi!(
                    c"PMPI_Type_get_envelope",
                    [handle, ints, addresses, types, combiner]
                )
        };
        known.then_some(own)
    }

    /// For a type that Fortran selected by its precision: the start of its equivalent's name.
    fn fortran_prefix(&self) -> Option<&'static str> {
        let kinds = [
            (abi().MPI_COMBINER_F90_REAL, "MPI_REAL"),
            (abi().MPI_COMBINER_F90_COMPLEX, "MPI_COMPLEX"),
            (abi().MPI_COMBINER_F90_INTEGER, "MPI_INTEGER"),
        ];
        Some(kinds.iter().find(|kind| kind.0 == self.combiner)?.1)
    }

    fn is_predefined(&self) -> bool {
        self.combiner == abi().MPI_COMBINER_NAMED || self.fortran_prefix().is_some()
    }

    /// The constructor's numbers, in the order in which MPI gives them, and its datatypes.
    fn arguments(&self, handle: Handle) -> Option<(Vec<i64>, Vec<Handle>)> {
        let [ni, na, nl, nt] = self.lengths;
        let (mut ints, mut addresses) = (vec![0i32; ni], vec![0i64; na]);
        let (mut larges, mut types) = (vec![0i64; nl], vec![0usize; nt]);
        let (i, a) = (ints.as_mut_ptr(), addresses.as_mut_ptr());
        let (l, t) = (larges.as_mut_ptr(), types.as_mut_ptr());
        // SAFETY: the arrays have the lengths that the envelope gave, and a word has room for any handle.
        let types = unsafe {
            let read = match self.large {
                true => pmpi!(
                    c"PMPI_Type_get_contents_c",
                    [handle, ni, na, nl, nt, i, a, l, t]
                ),
                false => pmpi!(c"PMPI_Type_get_contents", [handle, ni, na, nt, i, a, t]),
            };
            read.then(|| {
                (0..nt)
                    .map(|index| handle_at(t as usize, index, abi().handle_bytes))
                    .collect()
            })?
        };
        let numbers = ints
            .into_iter()
            .map(i64::from)
            .chain(addresses)
            .chain(larges);
        Some((numbers.collect(), types))
    }
}

/// How many datatypes MPI_Type_get_contents gives for it.
pub fn inner_count(handle: Handle) -> usize {
    Envelope::of(handle).map_or(0, |envelope| envelope.lengths[3])
}

pub fn is_predefined(handle: Handle) -> bool {
    Envelope::of(handle).is_some_and(|envelope| envelope.is_predefined())
}

fn measure(handle: Handle) -> Option<Measure> {
    let mut m = Measure::default();
    // SAFETY: each pointer is to an MPI_Count.
    let known = unsafe {
        pmpi!(c"PMPI_Type_size_x", [handle, &raw mut m.size])
            && pmpi!(
                c"PMPI_Type_get_extent_x",
                [handle, &raw mut m.lb, &raw mut m.extent]
            )
            && pmpi!(
                c"PMPI_Type_get_true_extent_x",
                [handle, &raw mut m.true_lb, &raw mut m.true_extent]
            )
    };
    if m.size == 0 {
        (m.true_lb, m.true_extent) = (0, 0);
    }
    known.then_some(m)
}

fn name(handle: Handle) -> String {
    let (mut buffer, mut length) = ([0u8; 512], 0);
    // SAFETY: the buffer is longer than any MPI's MPI_MAX_OBJECT_NAME.
    unsafe {
        pmpi!(
            c"PMPI_Type_get_name",
            [handle, buffer.as_mut_ptr(), &raw mut length]
        )
    };
    text(&buffer)
}

/// `inner` is called for each type that this one is made of, whose handle is valid only meanwhile.
pub fn construction<T>(
    handle: Handle,
    mut inner: impl FnMut(Handle) -> Option<T>,
) -> Option<Construction<T>> {
    let (abi, measure, envelope) = (abi(), measure(handle)?, Envelope::of(handle)?);
    let own = |combiner, numbers, of| {
        Some(Construction::Own(Contents {
            measure,
            combiner,
            numbers,
            of,
        }))
    };
    if envelope.is_predefined() {
        let fortran = envelope
            .fortran_prefix()
            .map(|prefix| format!("{prefix}{}", measure.size));
        return own(
            Combiner::Named(fortran.unwrap_or_else(|| name(handle))),
            Vec::new(),
            Vec::new(),
        );
    }
    let (mut numbers, types) = envelope.arguments(handle)?;
    let of = types.into_iter().map(|mut handle| {
        let decoded = inner(handle);
        if !is_predefined(handle) {
            // SAFETY: MPI_Type_get_contents gives a new reference to a derived type, which is the probe's to free.
            unsafe { pmpi!(c"PMPI_Type_free", [&raw mut handle]) };
        }
        decoded
    });
    let mut of: Vec<T> = of.collect::<Option<_>>()?;
    if envelope.combiner == abi.MPI_COMBINER_DUP {
        return of.pop().map(Construction::CopyOf);
    }
    if envelope.combiner == abi.MPI_COMBINER_SUBARRAY {
        // The order is the last of the ints. With large counts the sizes follow it.
        let is_fortran =
            numbers.remove(envelope.lengths[0] - 1) == i64::from(abi.MPI_ORDER_FORTRAN);
        return own(
            Combiner::Subarray(if is_fortran { Order::Fortran } else { Order::C }),
            numbers,
            of,
        );
    }
    let combiners = [
        (abi.MPI_COMBINER_CONTIGUOUS, Combiner::Contiguous),
        (abi.MPI_COMBINER_VECTOR, Combiner::Vector),
        (abi.MPI_COMBINER_HVECTOR, Combiner::Hvector),
        (abi.MPI_COMBINER_INDEXED, Combiner::Indexed),
        (abi.MPI_COMBINER_HINDEXED, Combiner::Hindexed),
        (abi.MPI_COMBINER_INDEXED_BLOCK, Combiner::IndexedBlock),
        (abi.MPI_COMBINER_HINDEXED_BLOCK, Combiner::HindexedBlock),
        (abi.MPI_COMBINER_STRUCT, Combiner::Struct),
        (abi.MPI_COMBINER_RESIZED, Combiner::Resized),
    ];
    let known = combiners
        .into_iter()
        .find(|known| known.0 == envelope.combiner);
    own(known.map_or(Combiner::Other, |known| known.1), numbers, of)
}
