//! Pictures drawn on the server. Each is a list of shapes whose x is a percentage and whose y is in
//! pixels, so it fills any width without a script and without stretching its text.

mod axis;
pub mod map;
pub mod matrix;
pub mod picture;
pub mod plot;
pub mod speed_up;
pub mod timeline;
pub mod waits;

use std::fmt;

use askama::Template;

/// The narrowest canvas, in pixels, at each of the style sheet's four steps (`w0` to `w3`).
const WIDTHS: [f64; 4] = [270.0, 450.0, 730.0, 1060.0];

/// A position across a canvas, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Across(pub f64);

impl fmt::Display for Across {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e5).round() / 1e3)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rect {
    pub x: Across,
    pub width: Across,
    pub y: f64,
    pub height: f64,
    pub class: String,
    pub rank: Option<u32>,
    pub finding: Option<usize>,
    pub tip: String,
}

impl Rect {
    fn new((left, right): (f64, f64), y: f64, height: f64, class: impl Into<String>) -> Self {
        Self {
            x: Across(left),
            width: Across((right - left).max(0.000_01)),
            y: (y * 10.0).round() / 10.0,
            height: (height * 10.0).round() / 10.0,
            class: class.into(),
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub enum Shape {
    Rect(Rect),
    Line {
        x: (Across, Across),
        y: (f64, f64),
        class: &'static str,
    },
    Text {
        x: Across,
        y: f64,
        class: String,
        text: String,
    },
    /// A triangle that points up at its position.
    Pin {
        x: Across,
        y: f64,
        class: String,
    },
    /// `points` has x from 0 to 1000 and y in pixels.
    Path {
        points: String,
        class: String,
    },
}

#[derive(Debug, Default, Template)]
#[template(path = "parts/canvas.html")]
pub struct Canvas {
    pub height: f64,
    /// What the picture shows, for a reader who cannot see it.
    pub label: String,
    /// Takes the keyboard.
    pub focusable: bool,
    pub shapes: Vec<Shape>,
}

impl Canvas {
    fn rect(&mut self, rect: Rect) {
        self.shapes.push(Shape::Rect(rect));
    }

    fn vertical(&mut self, x: f64, y: (f64, f64), class: &'static str) {
        let x = (Across(x), Across(x));
        self.shapes.push(Shape::Line { x, y, class });
    }

    fn horizontal(&mut self, (left, right): (f64, f64), y: f64, class: &'static str) {
        let (x, y) = ((Across(left), Across(right)), (y, y));
        self.shapes.push(Shape::Line { x, y, class });
    }

    fn text(&mut self, x: f64, y: f64, class: impl Into<String>, text: impl Into<String>) {
        let (x, class, text) = (Across(x), class.into(), text.into());
        self.shapes.push(Shape::Text { x, y, class, text });
    }
}

/// The class that gives a rank its colour.
pub fn colour(rank: u32) -> String {
    format!("r{}", rank % 8)
}

/// A rank's name in the gutter, which has room for about eight characters.
fn lane_name(rank: u32) -> String {
    match rank {
        ..1000 => format!("rank {rank}"),
        _ => rank.to_string(),
    }
}

fn text_pixels(text: &str) -> f64 {
    text.chars().count() as f64 * 6.8 + 10.0
}

/// The first step of width at which `text` fits in `fraction` of the canvas.
fn fits_from(text: &str, fraction: f64) -> Option<usize> {
    WIDTHS
        .iter()
        .position(|width| width * fraction >= text_pixels(text))
}

/// A row of labels, each shown only at the widths where it is clear of those placed before it.
#[derive(Default)]
struct LabelRow {
    /// For each step of width, the labels' extents in pixels.
    taken: [Vec<(f64, f64)>; 4],
}

impl LabelRow {
    /// The label's classes for each step of width at which it has room.
    fn place(&mut self, x: f64, text: &str) -> Vec<String> {
        let pixels = text_pixels(text);
        let mut classes = Vec::new();
        for (step, (taken, width)) in self.taken.iter_mut().zip(WIDTHS).enumerate() {
            let (anchor, left) = match x * width {
                at if at < pixels / 2.0 - 40.0 => ("", at),
                at if at > width - pixels / 2.0 + 20.0 => ("end", at - pixels),
                at => ("mid", at - pixels / 2.0),
            };
            let right = left + pixels;
            if taken
                .iter()
                .all(|other| right <= other.0 || other.1 <= left)
            {
                taken.push((left, right));
                classes.push(format!("{anchor} w{step} under-w{}", step + 1));
            }
        }
        classes
    }
}
