//! How the time and memory of `check` grow with the number of ranks.
//!
//! `cargo run --release -p gatherboard-rules --example scaling`

use std::alloc::{GlobalAlloc, Layout as Allocation, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gatherboard_rules::{Layout, Outcome, Rule, check};
use serde_json::{Value, json};

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, allocation: Allocation) -> *mut u8 {
        PEAK.fetch_max(
            LIVE.fetch_add(allocation.size(), Relaxed) + allocation.size(),
            Relaxed,
        );
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(allocation) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, allocation: Allocation) {
        LIVE.fetch_sub(allocation.size(), Relaxed);
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(pointer, allocation) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn gatherv(
    datatype: Value,
    count: i64,
    displs: impl Iterator<Item = i64>,
    buffer_len: i64,
) -> Value {
    let displs: Vec<i64> = displs.collect();
    json!({"collective": "gatherv", "datatype": datatype, "counts": vec![count; displs.len()], "displs": displs,
           "buffer_len": buffer_len, "large_count": true})
}

fn layouts(ranks: i64) -> [(&'static str, Value); 5] {
    let resized = |of| json!({"resized": {"lb": 0, "extent": 8, "of": of}});
    let column = resized(
        json!({"vector": {"count": 1000, "blocklength": 1, "stride": 2 * ranks, "of": "double"}}),
    );
    let (height, width) = (ranks / 1000 * 50, 1000 * 50);
    let tile = resized(
        json!({"subarray": {"sizes": [height, width], "subsizes": [50, 50], "starts": [0, 0], "of": "double"}}),
    );
    [
        (
            "packed blocks",
            gatherv(
                "double".into(),
                5000,
                (0..ranks).map(|rank| rank * 5000),
                ranks * 5000,
            ),
        ),
        (
            "shuffled blocks",
            gatherv(
                "double".into(),
                5000,
                (0..ranks).map(|rank| rank * 7919 % ranks * 5000),
                ranks * 5000,
            ),
        ),
        (
            "all overlapping",
            gatherv(
                "double".into(),
                5000,
                (0..ranks).map(|rank| rank * 4000),
                ranks * 4000,
            ),
        ),
        (
            "every other column",
            gatherv(column, 1, (0..ranks).map(|rank| 2 * rank), 2000 * ranks),
        ),
        (
            "tiles",
            gatherv(
                tile,
                1,
                (0..ranks).map(|rank| rank / 1000 * 50 * width + rank % 1000 * 50),
                height * width,
            ),
        ),
    ]
}

/// The best time of several, and the peak heap, to read the JSON and check it.
fn cost(layout: &Value, runs: usize) -> (Duration, usize) {
    let json = layout.to_string();
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let once =
        |_| {
            let start = Instant::now();
            let report = check(&Layout::parse(json.as_bytes()).unwrap()).unwrap();
            assert!(report.checks.iter().all(
                |check| check.rule != Rule::WriteOverlap || check.outcome != Outcome::Unchecked
            ));
            start.elapsed()
        };
    (
        (0..runs).map(once).min().unwrap(),
        PEAK.load(Relaxed) - before,
    )
}

fn main() {
    let few = gatherv("double".into(), 100, (0..4).map(|rank| rank * 100), 400);
    println!("4 ranks: {:.1?}\n", cost(&few, 1000).0);
    println!(
        "| Layout | 100,000 ranks | 1,000,000 ranks | Time ratio | Memory ratio |\n|---|---|---|---|---|"
    );
    for ((name, small), (_, large)) in layouts(100_000).into_iter().zip(layouts(1_000_000)) {
        let (small, large) = (cost(&small, 5), cost(&large, 5));
        let [small_cost, large_cost] = [small, large]
            .map(|(time, bytes)| format!("{} ms, {} MiB", time.as_millis(), bytes >> 20));
        let (time, memory) = (
            large.0.div_duration_f64(small.0),
            large.1 as f64 / small.1 as f64,
        );
        println!("| {name} | {small_cost} | {large_cost} | {time:.1} | {memory:.1} |");
    }
}
