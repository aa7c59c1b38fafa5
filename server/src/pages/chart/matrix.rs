//! How much each rank sent to each other: a row for each sender, and a column for each destination.

use std::collections::BTreeMap;

use super::{Canvas, Rect, fits_from, lane_name};

/// With more ranks than this, a cell stands for a block of them.
const MAX_CELLS: u32 = 64;
const SHADES: u32 = 5;
const TOP: f64 = 20.0;

pub struct Matrix {
    ranks: u32,
    /// The ranks in one row or column.
    pub block: u32,
    /// By row and column: messages, and bytes.
    cells: BTreeMap<(u32, u32), [u64; 2]>,
}

impl Matrix {
    /// `pairs` has each sender and destination, with their messages and bytes.
    pub fn new(ranks: u32, pairs: impl Iterator<Item = (u32, u32, [u64; 2])>) -> Self {
        let (block, mut cells) = (ranks.div_ceil(MAX_CELLS).max(1), BTreeMap::new());
        for (from, to, more) in pairs.filter(|&(from, to, _)| from.max(to) < ranks) {
            let cell: &mut [u64; 2] = cells.entry((from / block, to / block)).or_default();
            *cell = std::array::from_fn(|index| cell[index].saturating_add(more[index]));
        }
        Self {
            ranks,
            block,
            cells,
        }
    }

    fn name(&self, index: u32) -> String {
        match (
            index * self.block,
            ((index + 1) * self.block).min(self.ranks) - 1,
        ) {
            (first, last) if first == last => format!("rank {first}"),
            (first, last) => format!("ranks {first} to {last}"),
        }
    }

    /// The greatest value of each shade. Each is four times the one before.
    fn steps(&self, shown: usize) -> impl Iterator<Item = u64> + Clone + use<> {
        let greatest = self
            .cells
            .values()
            .map(|cell| cell[shown])
            .max()
            .unwrap_or(0);
        (0..SHADES)
            .rev()
            .map(move |lighter| greatest >> (2 * lighter))
    }

    /// A swatch's classes and name, for each shade that a cell has.
    pub fn legend(&self, shown: usize, words: [fn(u64) -> String; 2]) -> Vec<(String, String)> {
        let steps = self.steps(shown);
        let is_used = |&(shade, _): &(usize, u64)| {
            self.cells
                .values()
                .any(|cell| steps.clone().position(|step| cell[shown] <= step) == Some(shade))
        };
        let swatch = |(shade, step)| {
            (
                format!("shade s{shade}"),
                format!("up to {}", words[shown](step)),
            )
        };
        steps
            .clone()
            .enumerate()
            .filter(is_used)
            .map(swatch)
            .collect()
    }

    /// `shown` is 0 for messages and 1 for bytes, and `words` writes each.
    pub fn draw(&self, shown: usize, words: [fn(u64) -> String; 2]) -> Canvas {
        let count = self.ranks.div_ceil(self.block);
        let (width, pitch) = (
            1.0 / f64::from(count),
            (384.0 / f64::from(count)).clamp(6.0, 36.0).floor(),
        );
        let mut canvas = Canvas {
            height: TOP + pitch * f64::from(count) + 4.0,
            label: "What each rank sent to each other. Rows are senders, and columns destinations."
                .into(),
            ..Canvas::default()
        };
        canvas.rect(Rect::new((0.0, 1.0), TOP, pitch * f64::from(count), "room"));
        for index in (0..count).step_by(count.div_ceil(16) as usize) {
            let middle = f64::from(index) + 0.5;
            canvas.text(
                0.0,
                TOP + middle * pitch + 4.0,
                "gutter",
                lane_name(index * self.block),
            );
        }
        for index in
            (0..count).step_by(count.div_ceil(if self.ranks > 100 { 4 } else { 8 }) as usize)
        {
            canvas.text(
                (f64::from(index) + 0.5) * width,
                TOP - 7.0,
                "mid",
                (index * self.block).to_string(),
            );
        }
        let steps = self.steps(shown);
        for (&(row, column), cell) in &self.cells {
            let (left, top) = (f64::from(column) * width, TOP + f64::from(row) * pitch);
            let shade = steps
                .clone()
                .position(|step| cell[shown] <= step)
                .unwrap_or(0);
            let apart = if count <= 16 { " apart" } else { "" };
            canvas.rect(Rect {
                tip: format!(
                    "From {} to {}\n{}, {}",
                    self.name(row),
                    self.name(column),
                    words[0](cell[0]),
                    words[1](cell[1])
                ),
                ..Rect::new(
                    (left, left + width),
                    top,
                    pitch,
                    format!("shade s{shade}{apart}"),
                )
            });
            let text = words[shown](cell[shown]);
            if let Some(step) = fits_from(&text, width).filter(|_| pitch >= 20.0) {
                canvas.text(
                    left + width / 2.0,
                    top + pitch / 2.0 + 4.0,
                    format!("mid on-shade s{shade} w{step}"),
                    text,
                );
            }
        }
        canvas
    }
}

#[cfg(test)]
mod tests {
    use super::super::Shape;
    use super::*;

    #[test]
    fn many_ranks_are_summed_in_blocks_and_a_silent_block_is_not_drawn() {
        let ring = (0..4096).map(|rank| (rank, (rank + 1) % 4096, [1, 8]));
        let canvas = Matrix::new(4096, ring).draw(1, [|number| number.to_string(); 2]);
        let tips = Vec::from_iter(canvas.shapes.iter().filter_map(|shape| match shape {
            Shape::Rect(rect) if !rect.tip.is_empty() => Some(&*rect.tip),
            _ => None,
        }));
        assert_eq!(tips.len(), 2 * 64);
        assert_eq!(
            tips[..2],
            [
                "From ranks 0 to 63 to ranks 0 to 63\n63, 504",
                "From ranks 0 to 63 to ranks 64 to 127\n1, 8"
            ]
        );
    }
}
