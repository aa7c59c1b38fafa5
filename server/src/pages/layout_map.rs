//! Turns a layout into a buffer map.

use mpi_model::{LayoutError, Rank};
use rules::{Buffer, BufferMap, Finding, Layout, MapRequest, Rule, Span, buffer_map};

use super::address::{Address, Choice};
use super::chart::map::{Mark, MarkKind, PIECES, Piece, Scene, Spotlight, Unit};
use super::figure::{Figure, Subject};
use super::words;

/// Whether a finding has bytes that a map can light.
pub fn is_drawable(finding: &Finding) -> bool {
    finding.buffer.is_some() && finding.bytes.is_some_and(|span| span.start < span.end)
}

fn key(buffer: Buffer) -> String {
    match buffer {
        Buffer::Root(rank) => format!("root-{rank}"),
        Buffer::Rank(rank) => format!("rank-{rank}"),
    }
}

fn from_key(key: &str) -> Option<Buffer> {
    match key.split_once('-')? {
        ("root", rank) => rank.parse().ok().map(Rank).map(Buffer::Root),
        ("rank", rank) => rank.parse().ok().map(Rank).map(Buffer::Rank),
        _ => None,
    }
}

pub fn name(layout: &Layout, buffer: Buffer) -> String {
    let call = layout.collective;
    match buffer {
        Buffer::Root(_) if call.has_root() => "Root's buffer".into(),
        Buffer::Root(rank) if call.is_alltoall() => format!("Rank {rank}'s receive buffer"),
        Buffer::Root(_) => "Receive buffer".into(),
        Buffer::Rank(rank) if call.root_sends() => format!("Rank {rank}'s receive buffer"),
        Buffer::Rank(rank) => format!("Rank {rank}'s send buffer"),
    }
}

/// The buffer asked for, or else that of the selected finding, or else of the worst.
fn chosen(address: &Address, findings: &[Finding]) -> Option<Buffer> {
    let selected = address
        .get("finding")
        .and_then(|at: usize| findings.get(at));
    let drawable = findings.iter().filter(|finding| is_drawable(finding));
    let worst = drawable.min_by_key(|finding| finding.severity);
    from_key(address.text("buffer")).or(selected.or(worst).and_then(|finding| finding.buffer))
}

/// A few buffers worth a look: this one, the root's, those with findings, and the first ranks'.
fn buffers(
    address: &Address,
    layout: &Layout,
    map: &BufferMap,
    findings: &[Finding],
) -> Vec<Choice> {
    let receivers = if layout.collective.is_alltoall() {
        map.ranks
    } else {
        1
    };
    let wanted = [map.buffer].into_iter();
    let wanted = wanted.chain(
        (receivers == 1 && !matches!(map.buffer, Buffer::Root(_))).then_some(Buffer::Root(Rank(0))),
    );
    let faulty = findings.iter().filter_map(|finding| finding.buffer);
    let others = (0..receivers)
        .filter(|_| receivers > 1)
        .map(Rank)
        .map(Buffer::Root);
    let mut buffers: Vec<Buffer> = Vec::new();
    for buffer in wanted.chain(faulty).chain(others).take(100) {
        let same = |other: &Buffer| name(layout, *other) == name(layout, buffer);
        if buffers.len() < 4 && !buffers.iter().any(same) {
            buffers.push(buffer);
        }
    }
    buffers.sort_by_key(|buffer| match *buffer {
        Buffer::Root(rank) => (0, rank),
        Buffer::Rank(rank) => (1, rank),
    });
    let choice = |&buffer: &Buffer| Choice {
        label: name(layout, buffer)
            .replace("'s buffer", "")
            .replace(" buffer", "")
            .replace("'s", ""),
        href: address.with(&[
            ("buffer", &key(buffer)),
            ("from", ""),
            ("to", ""),
            ("finding", ""),
        ]),
        current: buffer == map.buffer,
    };
    buffers
        .iter()
        .filter(|_| address.is_live())
        .map(choice)
        .collect()
}

fn scene(map: &BufferMap, window: Span, findings: &[Finding]) -> Scene {
    let piece = |piece: &rules::Piece| Piece {
        span: piece.bytes,
        first_rank: piece.first_rank,
        last_rank: piece.last_rank,
        woven: !piece.solid,
    };
    let mark = |mark: &rules::Mark| {
        let mut ranks = mark.ranks.map(Vec::from).unwrap_or_default();
        ranks.dedup();
        let explains =
            |finding: &Finding| finding.rule == mark.rule && finding.buffer == Some(map.buffer);
        Mark {
            kind: match mark.rule {
                Rule::Gap => MarkKind::Gap,
                Rule::BufferOverrun => MarkKind::Overrun,
                _ => MarkKind::Overlap,
            },
            severity: mark.rule.severity(),
            span: mark.bytes,
            ranks,
            finding: findings.iter().position(explains),
        }
    };
    Scene {
        window,
        room: map.allocation,
        pieces: map.pieces.iter().map(piece).collect(),
        marks: map.marks.iter().map(mark).collect(),
        stacked: false,
    }
}

/// The root's buffer in a few pieces, for a row of the job list.
pub fn outline(layout: &Layout) -> Option<Scene> {
    let request = MapRequest {
        budget: 24,
        ..MapRequest::default()
    };
    let map = buffer_map(layout, &request).ok()?;
    (map.whole.start < map.whole.end).then(|| scene(&map, map.whole, &[]))
}

/// `MPI_Gatherv of MPI_INT, 4 ranks`.
pub fn caption(layout: &Layout, ranks: u32) -> String {
    let ranks = words::counted(ranks, "rank");
    format!(
        "{} of {}, {ranks}",
        layout.collective.mpi_name(),
        layout.datatype.name()
    )
}

/// `damage` is what a real run did to the guard zones, each with the buffer that it lies around.
pub fn figure(
    address: &Address,
    layout: &Layout,
    findings: &[Finding],
    damage: &[(Buffer, Mark)],
) -> Result<Figure, LayoutError> {
    let look = |buffer, window| {
        buffer_map(
            layout,
            &MapRequest {
                buffer,
                window,
                budget: PIECES,
            },
        )
    };
    let all = look(chosen(address, findings), None).or_else(|_| look(None, None))?;
    let spotlight = |(index, finding): (usize, &Finding)| {
        let span = finding
            .bytes
            .filter(|_| finding.buffer == Some(all.buffer))?;
        let listed = finding.rank_total.is_none() && !layout.collective.is_alltoall();
        let ranks = if listed {
            finding.ranks.iter().map(|rank| rank.0).collect()
        } else {
            Vec::new()
        };
        Some(Spotlight {
            finding: index,
            span,
            ranks,
        })
    };
    let element = all.element.as_ref().map(|element| Unit {
        size: element.size,
        noun: "element",
    });
    let subject = Subject {
        caption: caption(layout, all.ranks),
        room_name: name(layout, all.buffer),
        whole: all.whole,
        units: element
            .filter(|unit| unit.size > 0)
            .into_iter()
            .chain([Unit::BYTE])
            .collect(),
        ranks: match all.buffer {
            Buffer::Root(_) if all.pieces.len() > 1 => all.ranks,
            _ => 0,
        },
        spotlights: findings
            .iter()
            .enumerate()
            .filter_map(spotlight)
            .take(50)
            .collect(),
        buffers: buffers(address, layout, &all, findings),
        rank_pages: String::new(),
    };
    let draw = |map: &BufferMap, window| {
        let mut scene = scene(map, window, findings);
        let here = damage.iter().filter(|(buffer, _)| *buffer == all.buffer);
        for (_, seen) in here {
            // What was seen takes the place of the same prediction.
            match scene
                .marks
                .iter_mut()
                .find(|mark| mark.kind == MarkKind::Overrun && mark.span == seen.span)
            {
                Some(predicted) => predicted.kind = seen.kind,
                None => scene.marks.push(seen.clone()),
            }
        }
        scene
    };
    let zoomed =
        |window| Ok::<_, LayoutError>(draw(&look(Some(all.buffer), Some(window))?, window));
    let main = match subject.window(address) {
        window if window == all.window => draw(&all, window),
        window => zoomed(window)?,
    };
    Ok(subject.figure(address, &main, |window| zoomed(window).ok()))
}
