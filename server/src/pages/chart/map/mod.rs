//! The buffer map: each rank's block at its displacement, against the buffer's real end.

mod painter;

use rules::{Severity, Span};

use super::{Canvas, Rect, colour};
use crate::pages::words;

/// How many pieces a map asks for. More would not be told apart, and would swell the page.
pub const PIECES: usize = 400;
const MARKS: usize = 120;
const MAX_LANES: usize = 16;
/// Below this fraction of the window, a shape is widened so that it can be seen.
const SLIVER: f64 = 0.006;

/// What the axis counts. `size` is in the scene's positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub size: i64,
    pub noun: &'static str,
}

impl Unit {
    pub const BYTE: Self = Self {
        size: 1,
        noun: "byte",
    };

    /// This unit, or bytes if `span` would cut one in two.
    fn exact_for(self, span: Span) -> Self {
        match span.start % self.size == 0 && span.end % self.size == 0 {
            true => self,
            false => Self::BYTE,
        }
    }

    /// `3 elements`.
    pub fn amount(self, span: Span) -> String {
        let unit = self.exact_for(span);
        words::counted(length(span) / i128::from(unit.size), unit.noun)
    }

    /// `elements 10 to 12`.
    pub fn range(self, span: Span) -> String {
        let Self { size, noun } = self.exact_for(span);
        let (first, last) = (span.start / size, (span.end / size).saturating_sub(1));
        match first >= last {
            true => format!("{noun} {}", words::number(first)),
            false => format!(
                "{noun}s {} to {}",
                words::number(first),
                words::number(last)
            ),
        }
    }
}

pub fn length(span: Span) -> i128 {
    i128::from(span.end) - i128::from(span.start)
}

/// Data of one rank or, where the map has no room to part them, of several.
#[derive(Clone, Debug)]
pub struct Piece {
    pub span: Span,
    pub first_rank: u32,
    pub last_rank: u32,
    /// Has holes too fine to draw.
    pub woven: bool,
}

impl Piece {
    pub fn of(rank: u32, span: Span) -> Self {
        Self {
            span,
            first_rank: rank,
            last_rank: rank,
            woven: false,
        }
    }

    fn rank(&self) -> Option<u32> {
        (self.first_rank == self.last_rank).then_some(self.first_rank)
    }

    fn colour(&self, index: usize) -> String {
        self.rank()
            .map_or_else(|| format!("many{}", index % 2), colour)
    }
}

/// In the order of drawing: the worst ends on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    Gap,
    Overlap,
    Overrun,
    /// Guard bytes that a real run changed.
    Damage,
    /// The block, perhaps empty, of a program that failed.
    Failure,
    /// A captured block that its root does not hold as it was sent.
    Altered,
}

impl MarkKind {
    pub fn class(self) -> &'static str {
        match self {
            Self::Gap => "gap",
            Self::Overlap => "overlap",
            Self::Overrun => "overrun",
            Self::Damage => "damage",
            Self::Failure | Self::Altered => "failure",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gap => "Gap",
            Self::Overlap => "Overlap",
            Self::Overrun => "Overrun",
            Self::Damage => "Overrun, seen in the guard zone",
            Self::Failure => "Failed slice",
            Self::Altered => "Not as it was sent",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub kind: MarkKind,
    pub severity: Severity,
    pub span: Span,
    pub ranks: Vec<u32>,
    pub finding: Option<usize>,
}

/// The bytes of a finding, lit when it is selected or pointed at.
#[derive(Clone, Debug)]
pub struct Spotlight {
    pub finding: usize,
    pub span: Span,
    pub ranks: Vec<u32>,
}

/// What lies in one window of a buffer.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub window: Span,
    /// The allocation, where its size is known.
    pub room: Option<Span>,
    pub pieces: Vec<Piece>,
    pub marks: Vec<Mark>,
    /// The pieces rightly cover the same positions, as in a reduction.
    pub stacked: bool,
}

pub struct Style<'a> {
    /// The widest window. A narrower one may cut pieces and marks short.
    pub whole: Span,
    pub unit: Unit,
    /// What the bracket calls the allocation.
    pub room_name: &'a str,
    /// Ranks that get a lane even if they have nothing in the window.
    pub ranks: u32,
    pub spotlights: &'a [Spotlight],
    pub selected: Option<usize>,
    /// The strip alone, without lanes.
    pub compact: bool,
}

impl Scene {
    /// All of `pieces`, from position 0.
    pub fn of(pieces: Vec<Piece>) -> Self {
        let end = pieces.iter().map(|piece| piece.span.end).fold(1, i64::max);
        let window = Span { start: 0, end };
        Self {
            window,
            pieces,
            ..Self::default()
        }
    }

    /// Joins neighbours until about `most` pieces are left.
    pub fn coarse(mut self, most: usize) -> Self {
        let joined = |group: &[Piece]| {
            let join = |a: Piece, b: Piece| Piece {
                span: Span {
                    start: a.span.start.min(b.span.start),
                    end: a.span.end.max(b.span.end),
                },
                first_rank: a.first_rank.min(b.first_rank),
                last_rank: a.last_rank.max(b.last_rank),
                woven: a.woven || b.woven,
            };
            group.iter().cloned().reduce(join)
        };
        let groups = self.pieces.chunks(self.pieces.len().div_ceil(most).max(1));
        self.pieces = groups.filter_map(joined).collect();
        self
    }

    fn at(&self, position: i64) -> f64 {
        let offset = i128::from(position) - i128::from(self.window.start);
        offset as f64 / length(self.window) as f64
    }

    /// The visible part of `span`.
    fn across(&self, span: Span) -> Option<(f64, f64)> {
        let visible = match span.start == span.end {
            true => (self.window.start..=self.window.end).contains(&span.start),
            false => span.start < self.window.end && span.end > self.window.start,
        };
        visible.then(|| (self.at(span.start).max(0.0), self.at(span.end).min(1.0)))
    }

    /// The visible marks, worst first.
    pub fn visible_marks(&self) -> Vec<(&Mark, (f64, f64))> {
        let placed = |mark| Some((mark, self.across(Mark::span(mark))?));
        let mut marks: Vec<_> = self.marks.iter().filter_map(placed).collect();
        marks.sort_by_key(|(mark, _)| std::cmp::Reverse(mark.kind));
        marks.truncate(MARKS);
        marks
    }

    /// In the window, but too small to read at this scale.
    pub fn is_speck(&self, span: Span) -> bool {
        let across = self.across(span);
        across.is_some_and(|(left, right)| right - left < SLIVER)
            && length(span) < length(self.window) / 20
    }

    /// The worst fault, if it is a speck.
    pub fn speck(&self) -> Option<Span> {
        let (mark, _) = *self.visible_marks().first()?;
        (!matches!(
            mark.kind,
            MarkKind::Gap | MarkKind::Failure | MarkKind::Altered
        ) && self.is_speck(mark.span))
        .then_some(mark.span)
    }

    /// The ranks to give a lane each; none when there are too many.
    fn lanes(&self, ranks: u32) -> Vec<u32> {
        let present: Option<Vec<u32>> = self.pieces.iter().map(Piece::rank).collect();
        let Some(mut lanes) = present else {
            return Vec::new();
        };
        if ranks as usize <= MAX_LANES {
            lanes.extend(0..ranks);
        }
        lanes.sort_unstable();
        lanes.dedup();
        if !(2..=MAX_LANES).contains(&lanes.len()) {
            lanes.clear();
        }
        lanes
    }

    /// The strip without words, for a row of a list.
    pub fn miniature(&self) -> Canvas {
        let mut canvas = Canvas::default();
        for (index, piece) in self.pieces.iter().enumerate() {
            if let Some(across) = self.across(piece.span) {
                let class = format!("piece {}", piece.colour(index));
                canvas.rect(Rect::new(across, 0.0, 18.0, class));
            }
        }
        for (mark, (left, right)) in self.visible_marks().into_iter().take(8).rev() {
            let least = if mark.kind == MarkKind::Gap {
                0.0
            } else {
                0.025
            };
            let left = left.min(1.0 - least);
            let class = format!("mark {} {}", mark.kind.class(), mark.severity);
            canvas.rect(Rect::new((left, right.max(left + least)), 0.0, 18.0, class));
        }
        canvas
    }

    fn description(&self, unit: Unit) -> String {
        let mut text = format!("Buffer map of {}.", unit.range(self.window));
        if let Some(room) = self.room {
            text += &format!(" Room for {}.", unit.amount(room));
        }
        for (mark, _) in self.visible_marks().iter().take(3) {
            text += &format!(" {} at {}.", mark.kind.name(), unit.range(mark.span));
        }
        text
    }
}

impl Mark {
    fn span(&self) -> Span {
        self.span
    }
}
