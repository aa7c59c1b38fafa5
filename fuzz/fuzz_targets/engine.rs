//! The engine, on well-formed layouts whose numbers lie near the edges of 32 and 64 bits.
#![no_main]

use mpi_model::{Collective};
use rules::{Layout};
use serde_json::{Value, json};

/// The fuzzer's bytes as choices; all are 0 once they run out.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.0.next().map_or(0, |&byte| usize::from(byte) % count)
    }

    fn number(&mut self) -> i64 {
        match self.below(16) {
            0..12 => self.below(12) as i64,
            12 => -(self.below(12) as i64),
            13 => self.below(256) as i64 * 8,
            14 => (1i64 << self.below(64)).wrapping_add(self.below(3) as i64 - 1),
            _ => -1 << self.below(64),
        }
    }

    fn numbers(&mut self, count: usize) -> Value {
        (0..count).map(|_| self.number()).collect()
    }

    fn datatype(&mut self, depth: usize) -> Value {
        const NAMES: [&str; 4] = ["MPI_INT", "MPI_CHAR", "MPI_DOUBLE", "MPI_SHORT_INT"];
        let kind = self.below(if depth == 0 { 4 } else { 12 });
        if let Some(name) = NAMES.get(kind) {
            return json!(name);
        }
        let (of, n) = (self.datatype(depth - 1), self.below(4));
        let (a, b, c) = (self.number(), self.number(), self.number());
        match kind {
            4 => json!({"contiguous": {"count": a, "of": of}}),
            5 => json!({"vector": {"count": a, "blocklength": b, "stride": c, "of": of}}),
            6 => json!({"hvector": {"count": a, "blocklength": b, "stride_bytes": c, "of": of}}),
            7 => {
                let (lengths, displs) = (self.numbers(n), self.numbers(n));
                json!({"indexed": {"blocklengths": lengths, "displs": displs, "of": of}})
            }
            8 => {
                let second = json!({"offset": c, "count": n, "of": self.datatype(depth - 1)});
                json!({"struct": {"fields": [{"offset": a, "count": b, "of": of}, second]}})
            }
            9 => json!({"subarray": {
                "sizes": [a, b], "subsizes": [c, n], "starts": self.numbers(2), "order": "c", "of": of,
            }}),
            _ => json!({"resized": {"lb": a, "extent": b, "of": of}}),
        }
    }

    fn layout(&mut self) -> Value {
        let collective = Collective::ALL[self.below(Collective::ALL.len())];
        let ranks = 1 + self.below(4);
        let mut layout = json!({"collective": collective, "datatype": self.datatype(3)});
        if collective == Collective::Alltoallv {
            for name in ["counts", "displs", "rank_counts", "rank_displs"] {
                layout[name] = (0..ranks).map(|_| self.numbers(ranks)).collect();
            }
        } else if collective.is_v() {
            layout["counts"] = self.numbers(ranks);
            layout["displs"] = self.numbers(ranks);
        } else {
            layout["count"] = json!(self.number());
            layout["ranks"] = json!(ranks);
        }
        for _ in 0..self.below(5) {
            let (name, value) = match self.below(10) {
                0 => ("buffer_len", json!(self.number())),
                1 => ("buffer_bytes", json!(self.number())),
                2 => ("buffer_offset_bytes", json!(self.number())),
                3 => ("rank_counts", self.numbers(ranks)),
                4 => ("rank_buffer_lens", self.numbers(ranks)),
                5 => ("rank_datatype", self.datatype(2)),
                6 => ("root", json!(self.below(ranks))),
                7 => ("inter", json!(true)),
                8 => ("in_place", json!(true)),
                _ => ("large_count", json!(true)),
            };
            layout[name] = value;
        }
        layout
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let json = Choices(bytes.iter()).layout().to_string();
    if std::env::var_os("SHOW_LAYOUT").is_some() {
        eprintln!("{json}");
    }
    if let Ok(layout) = Layout::parse(json.as_bytes()) {
        gatherboard_fuzz::judge(&layout);
    }
});
