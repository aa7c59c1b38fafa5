//! One round's page: the arrays that MPI was given, drawn and listed.

use rules::Span;

use super::{Context, ROWS, contributions};
use crate::pages::chart::map::{PIECES, Scene, Unit};
use crate::pages::figure::Subject;
use crate::pages::findings::Findings;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::{Parts, Subhead};
use crate::pages::{Page, words};

pub async fn show(context: Context) -> Page {
    let (job, address) = (&context.job, &context.frame.address);
    let number = context.part.ok_or_else(|| context.missing("round"))?;
    let round = context
        .app
        .store
        .rounds(job.id, number.into(), 1)
        .await?
        .pop();
    let round = round.ok_or_else(|| context.missing("round"))?;
    let neighbour = |number: Option<u64>| {
        let number = number.filter(|&number| number < job.rounds);
        number
            .map(|number| context.url(&format!("/rounds/{number}")))
            .unwrap_or_default()
    };
    let title = format!("Round {}", words::number(round.number));
    let mut parts = Parts::default();
    parts.add(Subhead {
        title: title.clone(),
        rank: None,
        previous: neighbour(round.number.checked_sub(1)),
        next: neighbour(Some(round.number + 1)),
    });
    let (caption, unit, pieces) = match round.counts.is_empty() {
        true => (
            "MPI_Iscatterv of MPI_BYTE".into(),
            Unit::BYTE,
            contributions::blocks(&round, &round.input_counts, &round.input_displs),
        ),
        false => (
            match &round.captured {
                Some(call) => format!(
                    "{}: {}, to {}",
                    call.site,
                    round.datatype,
                    rules::words::process(call.root)
                ),
                None => format!("MPI_Igatherv of {}", round.datatype),
            },
            Unit {
                size: 1,
                noun: "element",
            },
            contributions::blocks(&round, &round.counts, &round.displs),
        ),
    };
    let all = Scene::of(pieces);
    let subject = Subject {
        caption,
        whole: all.window,
        units: vec![unit],
        ranks: context.ranks(),
        rank_pages: context.rank_pages(),
        ..Subject::default()
    };
    let window = subject.window(address);
    let within = |span: Span| span.start < window.end && span.end > window.start;
    let pieces = all
        .pieces
        .into_iter()
        .filter(|piece| within(piece.span))
        .collect();
    parts.add(
        subject.figure(
            address,
            &Scene {
                window,
                ..Scene::of(pieces)
            }
            .coarse(PIECES),
            |_| None,
        ),
    );
    parts.add(Findings::new(&context.frame, &round.findings, |_| false));
    let arrays = [
        &round.counts,
        &round.displs,
        &round.input_counts,
        &round.input_displs,
    ];
    // A captured call scatters nothing.
    let (shown, entries) = match &round.captured {
        Some(call) => (2, call.ranks.len() as u32),
        None => (arrays.len(), job.ranks),
    };
    let row = |&entry: &u32| {
        let rank = contributions::rank_of(&round, entry);
        let figures = (arrays[..shown].iter())
            .map(|array| Cell::or_blank(array.get(entry as usize).copied(), Cell::number));
        Row::new(
            [contributions::rank_cell(rank, &context.rank_pages())]
                .into_iter()
                .chain(figures)
                .collect(),
        )
    };
    let figures = [
        "Gathered count",
        "Its displacement",
        "Scattered bytes",
        "Their displacement",
    ];
    let columns = [Column::text("Rank")]
        .into_iter()
        .chain(figures[..shown].iter().copied().map(Column::number))
        .collect();
    let rows = address
        .page(&Vec::from_iter(0..entries), "at", ROWS)
        .iter()
        .map(row)
        .collect();
    parts.add(
        Grid::new("arrays", "Counts and displacements", columns, rows).paged(address.pager(
            "at",
            ROWS,
            entries.into(),
            "rank",
        )),
    );
    context.page(&title, parts)
}
