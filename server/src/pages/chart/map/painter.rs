//! Lays a scene out: the allocation's bracket, the strip, flags on faults, a lane per rank, the axis.

use rules::Span;

use super::{Mark, MarkKind, PIECES, Piece, SLIVER, Scene, Style, length};
use crate::pages::chart::{Across, Canvas, LabelRow, Rect, Shape, axis, fits_from, lane_name};
use crate::pages::words;

const LANE_PITCH: f64 = 20.0;

pub fn paint(scene: &Scene, style: &Style) -> Canvas {
    let mut painter = Painter {
        scene,
        style,
        lanes: scene.lanes(style.ranks),
        top: if style.compact { 12.0 } else { 28.0 },
        height: if style.compact { 36.0 } else { 58.0 },
        canvas: Canvas::default(),
    };
    let bottom = painter.paint();
    let ticks = axis::whole_ticks(scene.window.start, scene.window.end, style.unit.size);
    axis::draw(
        &mut painter.canvas,
        &ticks,
        style.unit.noun,
        painter.top,
        bottom,
    );
    painter.canvas
}

/// Overruns that touch share one flag, which then tells how far they reach together.
fn flagged(marks: &[(&Mark, (f64, f64))]) -> Vec<Mark> {
    let mut flagged: Vec<Mark> = marks.iter().map(|&(mark, _)| mark.clone()).collect();
    flagged.sort_by_key(|mark| (std::cmp::Reverse(mark.kind), mark.span.start));
    flagged.dedup_by(|next, kept| {
        let joins =
            [next.kind, kept.kind] == [MarkKind::Overrun; 2] && next.span.start <= kept.span.end;
        if joins {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        joins
    });
    flagged
}

struct Painter<'a> {
    scene: &'a Scene,
    style: &'a Style<'a>,
    lanes: Vec<u32>,
    top: f64,
    height: f64,
    canvas: Canvas,
}

impl Painter<'_> {
    /// Returns where the axis goes.
    fn paint(&mut self) -> f64 {
        let marks = self.scene.visible_marks();
        let lanes_top = self.top + self.height + if marks.is_empty() { 12.0 } else { 34.0 };
        let lanes = if self.style.compact {
            0
        } else {
            self.lanes.len()
        };
        let bottom = lanes_top + lanes as f64 * LANE_PITCH;
        self.room();
        self.strip();
        if lanes > 0 {
            self.lanes(lanes_top, &marks);
        }
        self.cells();
        self.limits(lanes_top, bottom);
        self.marks(&marks);
        self.labels();
        self.spotlights(bottom);
        let mut brush = Rect::new((0.0, 0.0), self.top, bottom - self.top, "brush");
        brush.width = Across(0.0);
        self.canvas.rect(brush);
        bottom
    }

    /// How much a piece or a mark holds. One that ends where a zoomed window does may go on beyond it.
    fn amount(&self, span: Span) -> String {
        let (window, whole) = (self.scene.window, self.style.whole);
        let is_cut = span.start == window.start && window.start > whole.start
            || span.end == window.end && window.end < whole.end;
        let bound = if is_cut { "at least " } else { "" };
        format!("{bound}{}", self.style.unit.amount(span))
    }

    fn room(&mut self) {
        let Some(room) = self.scene.room else {
            return;
        };
        let Some(across) = self.scene.across(room) else {
            return;
        };
        self.canvas
            .rect(Rect::new(across, self.top, self.height, "room"));
        if self.style.compact {
            return;
        }
        let text = format!("{}: {}", self.style.room_name, self.style.unit.amount(room));
        self.canvas.horizontal(across, 20.5, "bracket");
        let (x, anchor) = match (across.0 + across.1) / 2.0 {
            ..0.3 => (across.0, ""),
            0.7.. => (across.1, "end"),
            middle => (middle, "mid"),
        };
        self.canvas.text(x, 12.0, format!("strong {anchor}"), text);
    }

    /// The allocation's ends, down through every lane.
    fn limits(&mut self, lanes_top: f64, bottom: f64) {
        for end in self.scene.room.iter().flat_map(|r| [r.start, r.end]) {
            let x = self.scene.at(end);
            if (0.0..=1.0).contains(&x) {
                if end > self.scene.window.start && end < self.scene.window.end {
                    let strip = (self.top - 12.0, self.top + self.height + 2.0);
                    self.canvas.vertical(x, strip, "limit");
                    self.canvas.vertical(x, (lanes_top - 4.0, bottom), "limit");
                } else if !self.style.compact {
                    self.canvas.vertical(x, (16.0, 25.0), "bracket");
                }
            }
        }
    }

    fn is_dimmed(&self, piece: &Piece) -> bool {
        let mut lights = self.style.spotlights.iter();
        let lit = lights.find(|light| Some(light.finding) == self.style.selected);
        let within = |rank: &u32| (piece.first_rank..=piece.last_rank).contains(rank);
        lit.is_some_and(|light| !light.ranks.is_empty() && !light.ranks.iter().any(within))
    }

    fn piece(&mut self, index: usize, y: f64, height: f64, stop: &str) {
        let piece = &self.scene.pieces[index];
        let Some(across) = self.scene.across(piece.span) else {
            return;
        };
        let fit = match across.1 - across.0 {
            ..0.001 => " sliver",
            0.012.. => " apart",
            _ => "",
        };
        let dim = if self.is_dimmed(piece) { " dim" } else { "" };
        let class = format!("piece {}{fit}{dim}{stop}", piece.colour(index));
        let who = words::capitalised(&words::rank_range(piece.first_rank, piece.last_rank));
        let unit = self.style.unit;
        let tip = match piece.woven {
            true => format!("{who}\nspread over {}", unit.range(piece.span)),
            false => format!(
                "{who}\n{} ({})",
                unit.range(piece.span),
                self.amount(piece.span)
            ),
        };
        self.canvas.rect(Rect {
            rank: piece.rank(),
            tip,
            ..Rect::new(across, y, height, class)
        });
        if piece.woven {
            self.canvas
                .rect(Rect::new(across, y, height, "texture woven"));
        }
    }

    fn strip(&mut self) {
        for (index, piece) in self.scene.pieces.iter().enumerate() {
            let lane = self.lanes.binary_search(&piece.first_rank).ok();
            // Woven pieces share their bytes' range, so each takes a band and none hides another.
            match lane.filter(|_| piece.woven || self.scene.stacked) {
                Some(lane) => {
                    let band = self.height / self.lanes.len() as f64;
                    self.piece(index, self.top + band * lane as f64, band, " stop");
                }
                None => self.piece(index, self.top, self.height, " stop"),
            }
        }
    }

    fn lanes(&mut self, top: f64, marks: &[(&Mark, (f64, f64))]) {
        let scene = self.scene;
        for (lane, rank) in self.lanes.clone().into_iter().enumerate() {
            let y = top + lane as f64 * LANE_PITCH;
            self.canvas.text(0.0, y + 11.0, "gutter", lane_name(rank));
            self.canvas.horizontal((0.0, 1.0), y + 7.5, "grid");
            let own = |&index: &usize| scene.pieces[index].first_rank == rank;
            let pieces: Vec<usize> = (0..scene.pieces.len()).filter(own).collect();
            for &index in &pieces {
                self.piece(index, y, 14.0, "");
            }
            let faults = marks.iter().map(|&(mark, _)| mark);
            let faults =
                faults.filter(|mark| mark.kind != MarkKind::Gap && mark.ranks.contains(&rank));
            let shared = |mark: &Mark, index: usize| {
                let start = scene.pieces[index].span.start.max(mark.span.start);
                let end = scene.pieces[index].span.end.min(mark.span.end);
                scene.across(Span { start, end }).filter(|_| start < end)
            };
            let pairs = faults.flat_map(|mark| pieces.iter().map(move |&index| (mark, index)));
            let parts = pairs.filter_map(|(mark, index)| Some((mark, shared(mark, index)?)));
            for (mark, across) in parts.take(PIECES / self.lanes.len()) {
                self.mark(mark, across, y, 14.0, "");
            }
        }
    }

    /// A hairline between elements, once they are wide enough to count.
    fn cells(&mut self) {
        let (window, size) = (self.scene.window, self.style.unit.size);
        if length(window) / i128::from(size) > 64 {
            return;
        }
        for cell in window.start.div_euclid(size) + 1..=(window.end - 1).div_euclid(size) {
            let y = (self.top, self.top + self.height);
            self.canvas.vertical(self.scene.at(cell * size), y, "cells");
        }
    }

    fn mark(&mut self, mark: &Mark, across: (f64, f64), y: f64, height: f64, stop: &str) {
        let sliver = if across.1 - across.0 < SLIVER / 2.0 {
            " sliver"
        } else {
            ""
        };
        let class = format!("mark {} {}{sliver}{stop}", mark.kind.class(), mark.severity);
        let unit = self.style.unit;
        let tip = format!(
            "{}: {}\n{}\n{}",
            mark.kind.name(),
            self.amount(mark.span),
            unit.range(mark.span),
            words::rank_list(&mark.ranks, mark.ranks.len()),
        );
        self.canvas.rect(Rect {
            finding: mark.finding,
            tip: tip.trim_end().to_owned(),
            ..Rect::new(across, y, height, class)
        });
    }

    fn marks(&mut self, marks: &[(&Mark, (f64, f64))]) {
        for &(mark, across) in marks.iter().rev() {
            self.mark(mark, across, self.top, self.height, " stop");
        }
        let (mut flags, y) = (LabelRow::default(), self.top + self.height + 4.0);
        for mark in flagged(marks).iter().take(24) {
            let Some((left, right)) = self.scene.across(mark.span) else {
                continue;
            };
            let amount = self.amount(mark.span);
            let outside = |room: Span| mark.span.start >= room.end;
            let text = match mark.kind {
                MarkKind::Gap => format!("gap of {amount}"),
                MarkKind::Overlap => format!("{amount} shared"),
                MarkKind::Damage => format!("{amount} of guard overwritten"),
                MarkKind::Failure => words::rank_list(&mark.ranks, 1) + " failed",
                MarkKind::Altered => words::rank_list(&mark.ranks, 1) + ": altered",
                MarkKind::Overrun if self.scene.room.is_some_and(outside) => {
                    format!("{amount} past the end")
                }
                MarkKind::Overrun => format!("{amount} before the start"),
            };
            let middle = (left + right) / 2.0;
            let labels = flags.place(middle, &text);
            if !labels.is_empty() || mark.kind != MarkKind::Gap {
                let (x, class) = (Across(middle), format!("pin {}", mark.severity));
                self.canvas.shapes.push(Shape::Pin { x, y, class });
            }
            for class in labels {
                let class = format!("flag {} {class}", mark.severity);
                self.canvas.text(middle, y + 20.0, class, &text);
            }
        }
    }

    /// The widest part of a piece that no fault and no later piece covers.
    fn clear_part(&self, index: usize) -> Option<(f64, f64)> {
        let mut span = self.scene.pieces[index].span;
        let later = self.scene.pieces[index + 1..]
            .iter()
            .map(|piece| piece.span);
        let faults = self.scene.marks.iter().filter(|m| m.kind != MarkKind::Gap);
        for cover in later.chain(faults.map(Mark::span)) {
            if cover.start < span.end && cover.end > span.start {
                let before = Span {
                    end: cover.start,
                    ..span
                };
                let after = Span {
                    start: cover.end,
                    ..span
                };
                span = std::cmp::max_by_key(before, after, |part| length(*part));
            }
        }
        self.scene.across(span).filter(|_| span.start < span.end)
    }

    fn labels(&mut self) {
        for (index, piece) in self.scene.pieces.iter().enumerate() {
            let Some((left, right)) = self
                .clear_part(index)
                .filter(|_| !piece.woven && !self.scene.stacked)
            else {
                continue;
            };
            let (x, y) = ((left + right) / 2.0, self.top + self.height / 2.0);
            let dim = if self.is_dimmed(piece) { " dim" } else { "" };
            let class = format!("on-piece {}{dim}", piece.colour(index));
            let name = words::rank_range(piece.first_rank, piece.last_rank);
            let amount = self.amount(piece.span);
            let name_from = fits_from(&name, right - left);
            let both_from = fits_from(&amount, right - left)
                .zip(name_from)
                .map(|(amount, name)| amount.max(name))
                .filter(|_| !self.style.compact);
            let mut label = |text: &str, from: Option<usize>, until: Option<usize>, y, more| {
                let Some(from) = from.filter(|&from| until.is_none_or(|until| from < until)) else {
                    return;
                };
                let until = until.map_or(String::new(), |step| format!(" under-w{step}"));
                self.canvas
                    .text(x, y, format!("{class} w{from}{until}{more}"), text);
            };
            if let Some(rank) = piece.rank().map(|rank| rank.to_string()) {
                label(
                    &rank,
                    fits_from(&rank, right - left),
                    name_from,
                    y + 4.0,
                    "",
                );
            }
            label(&name, name_from, both_from, y + 4.0, "");
            label(&name, both_from, None, y - 3.0, "");
            label(&amount, both_from, None, y + 13.0, " second");
        }
    }

    fn spotlights(&mut self, bottom: f64) {
        for light in self.style.spotlights {
            let Some((left, right)) = self.scene.across(light.span) else {
                continue;
            };
            let class = match Some(light.finding) == self.style.selected {
                true => "spotlight lit selected",
                false => "spotlight",
            };
            let (across, y) = ((left - 0.003, right + 0.003), self.top - 4.0);
            self.canvas.rect(Rect {
                finding: Some(light.finding),
                ..Rect::new(across, y, bottom - y, class)
            });
        }
    }
}

impl Scene {
    pub fn draw(&self, style: &Style) -> Canvas {
        let mut canvas = paint(self, style);
        canvas.label = self.description(style.unit);
        canvas
    }
}
