//! What a new job will do: its split, and the same job as curl commands.

use askama::Template;
use rules::Span;
use serde_json::json;
use wire::plan::Slice;
use wire::spec::{JobSpec, SplitBy};

use crate::input::Input;
use crate::pages::chart::Canvas;
use crate::pages::chart::map::{Piece, Scene};
use crate::pages::chart::picture::shape;
use crate::pages::curl::{Curl, json_body, quoted};
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::words;
use crate::store::File;

const SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "parts/preview.html")]
pub struct Preview {
    summary: String,
    detected: String,
    columns: String,
    strip: Option<Canvas>,
    slices: Grid,
}

fn row(by: SplitBy, index: u32, slice: &Slice) -> Row {
    let who = if by == SplitBy::Block {
        Cell::Rank(index, String::new())
    } else {
        Cell::number(index)
    };
    let [place, size, halo] = match (&slice.tile, slice.span.unwrap_or_default()) {
        (Some(tile), _) => [
            format!("{:?}", tile.start),
            shape(&tile.size),
            shape(&tile.size_with_halo()),
        ],
        (None, span) => [
            span.start,
            span.count,
            span.before + span.count + span.after,
        ]
        .map(words::number),
    };
    Row::new(vec![
        who,
        Cell::Number(place),
        Cell::Number(size),
        Cell::Number(halo),
        Cell::bytes(slice.stdin_bytes),
    ])
}

impl Preview {
    pub fn new(spec: &JobSpec, input: &Input) -> Self {
        let (by, about) = (spec.split().by, &input.about);
        let (each, size) = match by {
            SplitBy::Block => ("Rank", "Rows"),
            SplitBy::Dynamic => ("Slice", "Rows"),
            SplitBy::Tiles => ("Tile", "Size"),
        };
        let columns = [Column::text(each)]
            .into_iter()
            .chain(["From", size, "With halo", "Stdin"].map(Column::number));
        let numbered = || (0..).zip(&input.slices);
        let rows = numbered()
            .take(SHOWN)
            .map(|(index, slice)| row(by, index, slice));
        let block = |(index, slice): (u32, &Slice)| {
            let span = slice.span.filter(|span| span.count > 0)?;
            let piece = Piece::of(
                index,
                Span {
                    start: span.start as i64,
                    end: (span.start + span.count) as i64,
                },
            );
            // Which rank takes a dynamic slice is not known yet.
            Some(if by == SplitBy::Block {
                piece
            } else {
                Piece {
                    last_rank: u32::MAX,
                    ..piece
                }
            })
        };
        let blocks: Vec<Piece> = numbered().filter_map(block).collect();
        let slices = Grid::new("slices", "Slices", columns.collect(), rows.collect());
        Self {
            summary: format!(
                "{} in {}, for {}",
                about
                    .shape
                    .as_deref()
                    .map_or_else(|| words::counted(about.rows, "row"), shape),
                words::counted(input.slices.len() as u64, "slice"),
                words::counted(spec.worker_ranks(), "rank"),
            ),
            detected: about.detected.clone(),
            columns: words::clipped(&about.columns.join(", "), 400),
            strip: (!blocks.is_empty()).then(|| Scene::of(blocks).coarse(128).miniature()),
            slices: slices.noted(if input.slices.len() > SHOWN {
                format!("The first {SHOWN}.")
            } else {
                String::new()
            }),
        }
    }
}

/// Commands that upload the files, where the current folder has them, and submit the job. An upload's
/// id follows from its name and content, so the ids in the spec hold for the same files on any service.
pub fn commands<'a>(curl: &Curl, spec: &JobSpec, files: impl Iterator<Item = &'a File>) -> String {
    let upload = |file: &File| {
        let query = serde_urlencoded::to_string([("name", &file.name)]).unwrap_or_default();
        let request = curl.request(&format!("/api/v1/files?{query}"));
        let path = quoted(&format!("./{}", file.name));
        format!("test ! -e {path} || {request} \\\n  --data-binary @{path}\n")
    };
    let submit = format!(
        "{}{}\n",
        curl.request("/api/v1/jobs"),
        json_body(&json!(spec))
    );
    files.map(upload).chain([submit]).collect()
}
