//! Puts tiles together, a band of the first axis at a time, with MPI's subarray datatypes.

use std::io::Seek;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use mpi_model::{Datatype, Order};
use rules::words::counted;
use table::split::Tile;
use wire::frame::{Frame, Heading};

use super::job::Job;
use crate::mpi;

const BAND_BYTES: u64 = 4 << 20;

pub fn assemble(job: &mut Job<'_>) -> Result<String> {
    let plan = job.plan;
    let shape = &plan.array.as_ref().context("Tiles need an array.")?.shape;
    let extent = job.element()?.extent as u64;
    job.uplink.send(
        &Frame::Heading(Heading {
            shape: Some(shape.clone()),
            ..job.heading.clone()
        }),
        &[],
    );
    let tiles = job
        .slices
        .iter()
        .filter_map(|&(slice, rank)| Some((slice, rank, plan.slices[slice].tile.as_ref()?)));
    let tiles: Vec<_> = tiles.filter(|(.., tile)| tile.elements() > 0).collect();
    let layer = |sizes: &[u64]| sizes[1..].iter().product::<u64>() * extent;
    let (mut band, mut part) = (Vec::new(), Vec::new());
    for side_by_side in tiles.chunk_by(|a, b| a.2.start[0] == b.2.start[0]) {
        let mut spool = tempfile::tempfile()?;
        let mut offsets = Vec::new();
        for &(slice, ..) in side_by_side {
            offsets.push(spool.stream_position()?);
            std::io::copy(&mut job.output(slice), &mut spool)
                .context("The master could not read a tile back")?;
        }
        let (height, step) = (
            side_by_side[0].2.size[0],
            (BAND_BYTES / layer(shape)).max(1),
        );
        let runs = owners(side_by_side, shape);
        for top in (0..height).step_by(step as usize) {
            let layers = step.min(height - top);
            band.resize((layers * layer(shape)) as usize, 0);
            for (&(.., tile), offset) in side_by_side.iter().zip(&offsets) {
                part.resize((layers * layer(&tile.size)) as usize, 0);
                spool.read_exact_at(&mut part, offset + top * layer(&tile.size))?;
                subarray(shape, tile, layers, extent)?.spread(&part, &mut band)?;
            }
            let mut rest = band.as_slice();
            for &(rank, elements) in (0..layers).flat_map(|_| &runs) {
                let run;
                (run, rest) = rest.split_at((elements * extent) as usize);
                job.push(run, elements, Some(rank));
            }
        }
    }
    let flat = |tile: &Tile| {
        tile.start
            .iter()
            .zip(shape)
            .fold(0, |index, (start, length)| index * length + start)
            .cast_signed()
    };
    job.finish(
        plan.slices
            .iter()
            .map(|slice| slice.tile.as_ref().map_or(0, flat))
            .collect(),
    );
    let shape = shape
        .iter()
        .map(u64::to_string)
        .collect::<Vec<_>>()
        .join("×");
    Ok(format!(
        "Put {} together into an array of {shape}.",
        counted(tiles.len() as u64, "tile")
    ))
}

/// Where `layers` of a tile lie in a band of that height.
fn subarray(shape: &[u64], tile: &Tile, layers: u64, extent: u64) -> Result<mpi::Element> {
    let axes = |first: u64, all: &[u64]| {
        [first]
            .iter()
            .chain(&all[1..])
            .map(|length| length.cast_signed())
            .collect()
    };
    mpi::Element::new(Datatype::Subarray {
        sizes: axes(layers, shape),
        subsizes: axes(layers, &tile.size),
        starts: axes(0, &tile.start),
        order: Order::C,
        of: Box::new(Datatype::Contiguous {
            count: extent.cast_signed(),
            of: Box::new(Datatype::byte()),
        }),
    })
}

/// The ranks along one layer of the array, as runs of elements.
fn owners(tiles: &[(usize, u32, &Tile)], shape: &[u64]) -> Vec<(u32, u64)> {
    let last = shape.len() - 1;
    let lines = if last == 2 { shape[1] } else { 1 };
    let on_line = |line: u64| {
        tiles.iter().filter(move |(.., tile)| {
            last == 1 || (tile.start[1]..tile.start[1] + tile.size[1]).contains(&line)
        })
    };
    (0..lines)
        .flat_map(on_line)
        .map(|&(_, rank, tile)| (rank, tile.size[last]))
        .collect()
}
