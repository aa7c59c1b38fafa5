//! What must hold for any layout, however a target came by it.

use replay::Plan;
use mpi_model::Rank;
use rules::{Buffer, Language, Layout, MapRequest, Verdict, as_code, buffer_map, check};

pub fn judge(layout: &Layout) {
    let Ok(report) = check(layout) else { return };
    let json = serde_json::to_vec(layout).unwrap();
    assert_eq!(Layout::parse(&json).as_ref(), Ok(layout));
    if let Some(fixed) = &report.fixed {
        let again = check(fixed).expect("a corrected layout is valid");
        assert_ne!(again.verdict, Verdict::Errors, "{:?}", again.findings);
    }
    for language in [Language::C, Language::Fortran, Language::Python] {
        as_code(layout, report.fixed.as_ref().unwrap_or(layout), language);
    }
    for buffer in [Buffer::Root(Rank(0)), Buffer::Rank(Rank(0))] {
        let request = MapRequest {
            buffer: Some(buffer),
            window: None,
            budget: 20,
        };
        if let Ok(map) = buffer_map(layout, &request) {
            assert!(map.pieces.len() <= request.budget);
            for piece in &map.pieces {
                assert!(map.window.start <= piece.bytes.start && piece.bytes.end <= map.window.end);
            }
        }
    }
    if let Ok(plan) = Plan::new(layout, replay::DEFAULT_PIECE_BYTES) {
        plan.total_memory();
    }
}
