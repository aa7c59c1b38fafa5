//! The buffer map with its controls, as job pages and `/check` all show it.

use askama::Template;
use rules::Span;

use super::address::{Address, Choice};
use super::chart::Canvas;
use super::chart::map::{MarkKind, Scene, Spotlight, Style, Unit, length};

/// The names in a query that choose what the map shows.
pub const VIEW: [&str; 5] = ["from", "to", "unit", "finding", "buffer"];

const WOVEN: &str = "texture woven";

/// A buffer that can be drawn.
#[derive(Default)]
pub struct Subject {
    pub caption: String,
    pub room_name: String,
    /// Covers the allocation and every block.
    pub whole: Span,
    /// The default first.
    pub units: Vec<Unit>,
    pub ranks: u32,
    pub spotlights: Vec<Spotlight>,
    /// The call's other buffers.
    pub buffers: Vec<Choice>,
    /// The address of a rank's page, less the rank; empty if ranks have none.
    pub rank_pages: String,
}

pub struct Move {
    pub name: &'static str,
    pub icon: &'static str,
    pub label: &'static str,
    pub href: String,
}

/// A close-up of a fault that is too small to read in the map.
pub struct Lens {
    pub caption: String,
    pub href: String,
    pub canvas: Canvas,
}

#[derive(Template)]
#[template(path = "parts/figure.html")]
pub struct Figure {
    subject: Subject,
    canvas: Canvas,
    lens: Option<Lens>,
    window: Span,
    href: String,
    moves: Vec<Move>,
    units: Vec<Choice>,
    legend: Vec<(String, &'static str)>,
    check_href: String,
}

impl Figure {
    /// With a link that opens its layout in `/check`.
    pub fn linked(self, check_href: String) -> Self {
        Self { check_href, ..self }
    }

    /// Where a piece's holes are positions that nobody wrote, and not other ranks' data.
    pub fn with_unwritten_holes(mut self) -> Self {
        for (_, name) in self.legend.iter_mut().filter(|entry| entry.0 == WOVEN) {
            *name = "Has gaps too fine to draw: zoom in to see them";
        }
        self
    }

    /// With the place in the source where its call is made.
    pub fn at(mut self, place: &str) -> Self {
        self.subject.caption += &format!(", at {place}");
        self
    }
}

fn zoom(address: &Address, span: Span) -> String {
    let (from, to) = (span.start.to_string(), span.end.to_string());
    address.with(&[("from", &from), ("to", &to)])
}

impl Subject {
    fn unit(&self, address: &Address) -> Unit {
        let named = |unit: &&Unit| unit.noun == address.text("unit");
        let unit = self.units.iter().find(named).or(self.units.first());
        unit.copied().unwrap_or(Unit::BYTE)
    }

    /// A window of whole elements, about `length` long from `start`, moved to lie within the buffer.
    fn fit(&self, start: i128, length: i128) -> Span {
        let size = i128::from(self.units.first().map_or(1, |unit| unit.size));
        let low = i128::from(self.whole.start).min(i128::from(i64::MAX) - 1);
        let high = i128::from(self.whole.end).max(low + 1);
        let length = length.max(size).min(high - low);
        let start = start.clamp(low, high - length);
        Span {
            start: (start.div_euclid(size) * size).max(low) as i64,
            end: ((start + length + size - 1).div_euclid(size) * size).min(high) as i64,
        }
    }

    /// The part that `address` asks to see.
    pub fn window(&self, address: &Address) -> Span {
        let start = address.get("from").unwrap_or(self.whole.start);
        let end = address.get("to").unwrap_or(self.whole.end);
        self.fit(start.into(), length(Span { start, end }))
    }

    fn around(&self, span: Span) -> Span {
        let size = self.units.first().map_or(1, |unit| unit.size);
        let margin = (length(span) * 2).max(8 * i128::from(size));
        self.fit(i128::from(span.start) - margin, length(span) + 2 * margin)
    }

    fn moves(&self, address: &Address, window: Span) -> Vec<Move> {
        let (start, width) = (i128::from(window.start), length(window));
        let whole = self.fit(self.whole.start.into(), length(self.whole));
        let closer = self.fit(start + width / 3, width / 3);
        let targets = [
            (
                "left",
                "left",
                "Move left",
                self.fit(start - (width + 1) / 2, width),
            ),
            (
                "right",
                "right",
                "Move right",
                self.fit(start + (width + 1) / 2, width),
            ),
            (
                "out",
                "minus",
                "Zoom out",
                self.fit(start - width, width * 3),
            ),
            ("in", "plus", "Zoom in", closer),
            ("all", "all", "Show the whole buffer", whole),
        ];
        let link = |(name, icon, label, target): (_, _, _, Span)| Move {
            name,
            icon,
            label,
            href: match target {
                _ if target == window => String::new(),
                _ if target == whole => address.with(&[("from", ""), ("to", "")]),
                _ => zoom(address, target),
            },
        };
        let live = targets.into_iter().filter(|_| address.is_live());
        live.map(link).collect()
    }

    /// `scene` is what lies in `self.window(address)`; `look` gives the same for a smaller window.
    pub fn figure(
        self,
        address: &Address,
        scene: &Scene,
        look: impl FnOnce(Span) -> Option<Scene>,
    ) -> Figure {
        let style = Style {
            whole: self.whole,
            unit: self.unit(address),
            room_name: &self.room_name,
            ranks: self.ranks,
            spotlights: &self.spotlights,
            selected: address.get("finding"),
            compact: false,
        };
        let mut canvas = scene.draw(&style);
        canvas.focusable = address.is_live();
        let selected = self
            .spotlights
            .iter()
            .find(|light| Some(light.finding) == style.selected);
        let speck = selected
            .map(|light| light.span)
            .filter(|&span| scene.is_speck(span));
        let lens = speck.or(scene.speck()).and_then(|span| {
            let close = look(self.around(span))?;
            Some(Lens {
                caption: format!("Close-up of {}", style.unit.range(span)),
                href: zoom(address, close.window),
                canvas: close.draw(&Style {
                    compact: true,
                    ..style
                }),
            })
        });
        let labels: Vec<String> = self.units.iter().map(|u| format!("{}s", u.noun)).collect();
        let units = self.units.iter().zip(&labels);
        let units: Vec<(&str, &str)> = units.map(|(unit, label)| (unit.noun, &**label)).collect();
        Figure {
            canvas,
            lens,
            window: scene.window,
            href: address.href(),
            moves: self.moves(address, scene.window),
            units: address.choices("unit", &units),
            legend: legend(scene),
            check_href: String::new(),
            subject: self,
        }
    }
}

/// The classes and the name of each pattern in the scene.
fn legend(scene: &Scene) -> Vec<(String, &'static str)> {
    let mut marks = scene.visible_marks();
    marks.dedup_by_key(|(mark, _)| mark.kind);
    let entry =
        |kind: MarkKind, severity| (format!("mark {} {severity}", kind.class()), kind.name());
    let mut legend: Vec<_> = marks
        .iter()
        .map(|(m, _)| entry(m.kind, m.severity))
        .collect();
    if scene.pieces.iter().any(|piece| piece.woven) {
        legend.push((WOVEN.into(), "Interleaved: zoom in to see the blocks"));
    }
    if scene
        .pieces
        .iter()
        .any(|piece| piece.first_rank != piece.last_rank)
    {
        legend.push(("piece many0".into(), "Several ranks: zoom in to part them"));
    }
    legend
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(whole: Span, query: &str) -> (i64, i64) {
        let subject = Subject {
            whole,
            units: vec![Unit {
                size: 4,
                noun: "element",
            }],
            ..Subject::default()
        };
        let window = subject.window(&Address::new("/".into(), query));
        (window.start, window.end)
    }

    #[test]
    fn a_window_is_whole_elements_inside_the_buffer() {
        let whole = Span { start: -8, end: 40 };
        assert_eq!(window(whole, ""), (-8, 40));
        assert_eq!(window(whole, "from=5&to=11"), (4, 12));
        assert_eq!(window(whole, "from=100&to=108"), (32, 40));
        assert_eq!(window(whole, "from=20&to=-3"), (20, 24));
        assert_eq!(window(Span::default(), "from=x"), (0, 1));
    }

    #[test]
    fn the_widest_window_does_not_overflow() {
        let (start, end) = (i64::MIN, i64::MAX);
        assert_eq!(window(Span { start, end }, ""), (start, end));
    }
}
