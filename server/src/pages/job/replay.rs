//! What a replay saw, beside what the rules predicted.

use replay::{Delivery, GuardHit, Replay, ReplayPiece};
use rules::{Buffer, Layout, Severity, Verdict};

use crate::pages::address::Address;
use crate::pages::chart::map::{Mark, MarkKind};
use crate::pages::findings::{byte_range, element_range};
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::{layout_map, words};

const PAGE: u64 = 25;

/// The guard bytes that were written, for the map.
pub fn damage(replay: &Replay) -> Vec<(Buffer, Mark)> {
    let mark = |hit: &GuardHit| Mark {
        kind: MarkKind::Damage,
        severity: Severity::Error,
        span: hit.bytes,
        ranks: hit.rank.iter().map(|rank| rank.0).collect(),
        finding: None,
    };
    let written = replay.observed_hits.iter().filter(|hit| hit.written);
    written.map(|hit| (hit.buffer, mark(hit))).collect()
}

fn touch(hit: Option<&GuardHit>) -> Cell {
    let Some(hit) = hit else {
        return Cell::text("nothing");
    };
    let verb = if hit.written { "written" } else { "read" };
    let elements = hit.elements.map(|span| element_range(span) + ", ");
    let (amount, bytes) = (words::counted(hit.touched, "byte"), byte_range(hit.bytes));
    Cell::text(format!(
        "{amount} {verb}: {}{bytes}",
        elements.unwrap_or_default()
    ))
}

fn agreement(same: bool) -> Cell {
    match same {
        true => Cell::text("as predicted"),
        false => Cell::Status(Verdict::Warnings.into(), "differs".into()),
    }
}

pub fn guards(address: &Address, layout: &Layout, replay: &Replay) -> Grid {
    let mut observed: Vec<&GuardHit> = replay.observed_hits.iter().collect();
    let mut pairs = Vec::new();
    for predicted in &replay.predicted_hits {
        let same = |seen: &&GuardHit| {
            (seen.buffer, seen.rank, seen.written, seen.bytes.start < 0)
                == (
                    predicted.buffer,
                    predicted.rank,
                    predicted.written,
                    predicted.bytes.start < 0,
                )
        };
        let seen = observed.iter().position(same).map(|at| observed.remove(at));
        pairs.push((predicted, Some(predicted), seen));
    }
    pairs.extend(observed.into_iter().map(|seen| (seen, None, Some(seen))));
    let row = |&(hit, predicted, seen): &(&GuardHit, Option<&GuardHit>, Option<&GuardHit>)| {
        Row::new(vec![
            Cell::or_blank(hit.rank, |rank| Cell::Rank(rank.0, String::new())),
            Cell::text(layout_map::name(layout, hit.buffer)),
            touch(predicted),
            touch(seen),
            agreement(predicted.map(|hit| hit.bytes) == seen.map(|hit| hit.bytes)),
        ])
        .faulty(seen.is_some())
    };
    let columns = ["By rank", "Outside", "Predicted", "Observed", "Outcome"].map(Column::text);
    let rows = address.page(&pairs, "hit", PAGE).iter().map(row).collect();
    Grid {
        empty: "No byte outside a buffer was touched, and none was predicted.",
        ..Grid::new("guards", "Guard bytes", columns.into(), rows)
    }
    .noted("The replay ran inside an arena, with guard zones around every buffer.")
    .paged(address.pager("hit", PAGE, pairs.len() as u64, "hit"))
}

pub fn deliveries(address: &Address, replay: &Replay) -> Grid {
    let mut deliveries: Vec<&Delivery> = replay.deliveries.iter().collect();
    deliveries.sort_by_key(|delivery| delivery.is_intact());
    let row = |delivery: &&Delivery| {
        let observed = match (delivery.values, delivery.wrong) {
            (0, _) => Cell::text("no values"),
            _ if delivery.is_misread() => {
                Cell::Status(Verdict::Errors.into(), "read as another type".into())
            }
            (_, 0) => Cell::Status(Verdict::Passed.into(), "all intact".into()),
            (_, wrong) => Cell::Status(
                Verdict::Errors.into(),
                format!("{} wrong", words::number(wrong)),
            ),
        };
        Row::new(vec![
            Cell::Rank(delivery.rank.0, String::new()),
            Cell::number(delivery.values),
            Cell::text(delivery.prediction()),
            observed,
            Cell::number(delivery.sample_start),
            Cell::Data(delivery.expected.join(", ")),
            Cell::Data(delivery.observed.join(", ")),
        ])
        .faulty(!delivery.is_intact())
    };
    let columns = vec![
        Column::text("Rank"),
        Column::number("Values"),
        Column::text("Predicted"),
        Column::text("Observed"),
        Column::number("Sample from"),
        Column::text("Should be"),
        Column::text("Found"),
    ];
    let rows = address
        .page(&deliveries, "delivery", PAGE)
        .iter()
        .map(row)
        .collect();
    Grid::new("deliveries", "Observed beside predicted", columns, rows)
        .noted("Every value is compared with what was sent.")
        .paged(address.pager("delivery", PAGE, deliveries.len() as u64, "rank"))
}

pub fn pieces(address: &Address, replay: &Replay) -> Grid {
    let pieces: Vec<(u64, &ReplayPiece)> = (1..).zip(&replay.pieces).collect();
    let row = |&(number, piece): &(u64, &ReplayPiece)| {
        Row::new(vec![
            Cell::number(number),
            Cell::text(&piece.call),
            Cell::text(words::rank_range(piece.first_rank, piece.last_rank)),
            Cell::number(piece.first_item),
            Cell::number(piece.items),
            Cell::bytes(piece.bytes),
            Cell::seconds(piece.seconds),
        ])
    };
    let columns = [
        Column::number("Piece").fitted(),
        Column::text("Call"),
        Column::text("Data of"),
    ];
    let columns = columns
        .into_iter()
        .chain(["First item", "Items", "Bytes", "Time"].map(Column::number));
    let rows = address
        .page(&pieces, "piece", PAGE)
        .iter()
        .map(row)
        .collect();
    let note = match pieces.len() as u64 {
        1 => "One MPI call carried it all.".into(),
        count => format!(
            "Split into {}, so that each one's bytes fit an int.",
            words::counted(count, "call")
        ),
    };
    Grid::new("pieces", "Pieces", columns.collect(), rows)
        .noted(note)
        .paged(address.pager("piece", PAGE, pieces.len() as u64, "piece"))
}
