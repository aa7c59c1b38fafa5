//! The drawing data stays small and loses nothing that matters.

use gatherboard_rules::{Buffer, BufferMap, MapRequest, Rule, Span, buffer_map};
use mpi_model::Rank;
use serde_json::{Value, json};

use crate::layout;

fn marks(map: &BufferMap, rule: Rule) -> Vec<(i64, i64)> {
    map.marks
        .iter()
        .filter(|mark| mark.rule == rule)
        .map(|mark| (mark.bytes.start, mark.bytes.end))
        .collect()
}

fn pieces(map: &BufferMap) -> Vec<(i64, i64, u32)> {
    map.pieces
        .iter()
        .map(|piece| (piece.bytes.start, piece.bytes.end, piece.first_rank))
        .collect()
}

fn draw(json: &Value, request: MapRequest) -> BufferMap {
    buffer_map(&layout(json.clone()), &request).unwrap()
}

#[test]
fn a_small_layout_is_drawn_exactly() {
    let given = json!({"collective": "gatherv", "datatype": "int", "counts": [2, 2, 3], "displs": [0, 1, 4], "buffer_len": 6});
    let map = draw(&given, MapRequest::default());
    assert_eq!(pieces(&map), [(0, 8, 0), (4, 12, 1), (16, 28, 2)]);
    assert_eq!(
        [Rule::WriteOverlap, Rule::Gap, Rule::BufferOverrun].map(|rule| marks(&map, rule)),
        [[(4, 8)], [(12, 16)], [(24, 28)]]
    );
}

#[test]
fn one_element_too_many_shows_among_billions() {
    let displs: Vec<i64> = (0..100_000).map(|rank| rank * 20_000).collect();
    let given = json!({"collective": "gatherv", "datatype": "char", "counts": vec![20_000; 100_000], "displs": displs, "buffer_len": 1_999_999_999});
    let map = draw(&given, MapRequest::default());
    assert!(map.folded && map.pieces.len() <= 1500);
    assert_eq!(map.pieces.last().unwrap().last_rank, 99_999);
    assert_eq!(
        marks(&map, Rule::BufferOverrun),
        [(1_999_999_999, 2_000_000_000)]
    );
}

#[test]
fn a_window_resolves_a_stride() {
    let column = json!({"resized": {"lb": 0, "extent": 8, "of": {"vector": {"count": 1_000_000_000, "blocklength": 1, "stride": 2, "of": "double"}}}});
    let given = json!({"collective": "gather", "datatype": column, "count": 1, "ranks": 2});
    assert!(
        draw(&given, MapRequest::default())
            .pieces
            .iter()
            .all(|piece| !piece.solid)
    );
    let window = Some(Span {
        start: 8_000_000_004,
        end: 8_000_000_024,
    });
    let map = draw(
        &given,
        MapRequest {
            window,
            ..MapRequest::default()
        },
    );
    assert_eq!(
        pieces(&map),
        [
            (8_000_000_004, 8_000_000_008, 0),
            (8_000_000_008, 8_000_000_016, 1),
            (8_000_000_016, 8_000_000_024, 0)
        ]
    );
}

#[test]
fn each_rank_of_an_alltoallv_has_its_own_buffers() {
    let given = json!({"collective": "alltoallv", "datatype": "char", "counts": [[1, 2], [3, 4]], "displs": [[0, 1], [4, 0]]});
    let of = |buffer| {
        pieces(&draw(
            &given,
            MapRequest {
                buffer: Some(buffer),
                ..MapRequest::default()
            },
        ))
    };
    assert_eq!(of(Buffer::Root(Rank(1))), [(0, 4, 1), (4, 7, 0)]);
    assert_eq!(of(Buffer::Rank(Rank(1))), [(0, 2, 0), (2, 6, 1)]);
}
