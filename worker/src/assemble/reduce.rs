//! Reduces the slices' arrays element by element, in slice order, so that the same split always
//! rounds the same way.

use std::io::Read;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail};
use rules::words::counted;
use table::element::{Column, Scalar};
use wire::spec::Reduce;

use super::job::Job;

pub fn assemble(job: &mut Job<'_>, op: Reduce) -> Result<String> {
    let element = job.element()?;
    let window = (job.plan.tuning.piece_bytes / element.extent).max(1) * element.extent;
    let total = tempfile::tempfile()?;
    let (mut sums, mut next) = (Vec::new(), Vec::new());
    // The rank and the length of the first array.
    let mut first: Option<(u32, u64)> = None;
    for &(slice, rank) in &job.slices {
        let (mut source, mut offset) = (job.output(slice), 0);
        loop {
            next.clear();
            if source.by_ref().take(window as u64).read_to_end(&mut next)? == 0 {
                break;
            }
            if first.is_some_and(|(_, bytes)| offset + next.len() as u64 <= bytes) {
                sums.resize(next.len(), 0);
                total.read_exact_at(&mut sums, offset)?;
                element
                    .columns
                    .iter()
                    .try_for_each(|column| fold(column, element.extent, op, &mut next, &sums))?;
            }
            total.write_all_at(&next, offset)?;
            offset += next.len() as u64;
        }
        let (first_rank, bytes) = *first.get_or_insert((rank, offset));
        if offset != bytes {
            let [own, other] =
                [offset, bytes].map(|bytes| counted(bytes / element.extent as u64, "element"));
            bail!(
                "Rank {rank} wrote {own}, but rank {first_rank} wrote {other}. Arrays to be reduced must be of one length."
            );
        }
    }
    let bytes = first.map_or(0, |first| first.1);
    for offset in (0..bytes).step_by(window) {
        sums.resize((bytes - offset).min(window as u64) as usize, 0);
        total.read_exact_at(&mut sums, offset)?;
        job.push(&sums, (sums.len() / element.extent) as u64, None);
    }
    let elements = job.finish(vec![0; job.plan.slices.len()]);
    let name = format!("{op:?}").to_lowercase();
    Ok(format!(
        "Took the {name} of {} of {}.",
        counted(job.slices.len() as u64, "array"),
        counted(elements, "element")
    ))
}

/// Combines one column of `earlier` into `later`. As in NumPy, integers wrap and NaN spreads.
fn fold(
    column: &Column,
    extent: usize,
    op: Reduce,
    later: &mut [u8],
    earlier: &[u8],
) -> Result<()> {
    macro_rules! fold_as {
        ($number:ty, $add:expr) => {
            for (later, earlier) in later
                .chunks_exact_mut(extent)
                .zip(earlier.chunks_exact(extent))
            {
                let cell = column.offset..column.offset + size_of::<$number>();
                let a = <$number>::from_le_bytes(earlier[cell.clone()].try_into()?);
                let b = <$number>::from_le_bytes(later[cell.clone()].try_into()?);
                let value = match (op, a.partial_cmp(&b)) {
                    (Reduce::Sum, _) | (_, None) => $add(a, b),
                    (Reduce::Min, Some(order)) if order.is_le() => a,
                    (Reduce::Max, Some(order)) if order.is_ge() => a,
                    _ => b,
                };
                later[cell].copy_from_slice(&value.to_le_bytes());
            }
        };
    }
    match (column.scalar, column.size) {
        (Scalar::Float, 4) => fold_as!(f32, std::ops::Add::add),
        (Scalar::Float, 8) => fold_as!(f64, std::ops::Add::add),
        (Scalar::Signed, 1) => fold_as!(i8, i8::wrapping_add),
        (Scalar::Signed, 2) => fold_as!(i16, i16::wrapping_add),
        (Scalar::Signed, 4) => fold_as!(i32, i32::wrapping_add),
        (Scalar::Signed, 8) => fold_as!(i64, i64::wrapping_add),
        (Scalar::Unsigned, 1) => fold_as!(u8, u8::wrapping_add),
        (Scalar::Unsigned, 2) => fold_as!(u16, u16::wrapping_add),
        (Scalar::Unsigned, 4) => fold_as!(u32, u32::wrapping_add),
        (Scalar::Unsigned, 8) => fold_as!(u64, u64::wrapping_add),
        _ => bail!(
            "The column `{}` cannot be reduced. Write integers or floats of up to 64 bits.",
            column.name
        ),
    }
    Ok(())
}
