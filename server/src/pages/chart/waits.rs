//! Who waits for whom: a box for each group of ranks, and an arrow to each group that it waits for.

use super::{Canvas, Rect, Shape, colour};
use crate::pages::words;

const PITCH: f64 = 62.0;
const HEIGHT: f64 = 50.0;
/// Where the boxes end, and the arrows begin.
const EDGE: f64 = 0.82;

pub struct Group {
    /// Its lowest rank, which gives it a colour and a name.
    pub rank: u32,
    pub more_ranks: usize,
    pub title: String,
    pub place: String,
    pub is_stuck: bool,
    /// Indices of other groups.
    pub awaited: Vec<usize>,
}

pub fn draw(groups: &[Group]) -> Canvas {
    let sentences = groups
        .iter()
        .map(|group| format!("{} {}.", group.title, group.place));
    let mut canvas = Canvas {
        height: PITCH * groups.len() as f64,
        label: Vec::from_iter(sentences).join(" "),
        ..Canvas::default()
    };
    for (index, group) in groups.iter().enumerate() {
        let (top, colour) = (4.0 + PITCH * index as f64, colour(group.rank));
        let name = match group.more_ranks {
            0 => super::lane_name(group.rank),
            more => format!("{} ranks", more + 1),
        };
        canvas.text(0.0, top + HEIGHT / 2.0 + 4.0, "gutter strong", name);
        canvas.rect(Rect {
            tip: format!("{}\n{}", group.title, group.place),
            ..Rect::new(
                (0.0, EDGE),
                top,
                HEIGHT,
                if group.is_stuck {
                    format!("stuck {colour}")
                } else {
                    "room".into()
                },
            )
        });
        // Each width of canvas has room for so many characters.
        for (classes, chars) in [("under-w1", 31), ("w1 under-w2", 52), ("w2", 88)] {
            canvas.text(
                0.02,
                top + 21.0,
                format!("strong {classes}"),
                words::clipped(&group.title, chars),
            );
            canvas.text(
                0.02,
                top + 38.0,
                classes,
                words::clipped(&group.place, chars),
            );
        }
        let (edge, start) = (EDGE * 1000.0, top + HEIGHT * 0.7);
        let lane = edge + 40.0 + 135.0 * index as f64 / groups.len() as f64;
        for &other in &group.awaited {
            let end = 4.0
                + PITCH * other as f64
                + 7.0
                + HEIGHT * 0.4 * index as f64 / groups.len() as f64;
            let (tip, back) = (edge + 4.0, edge + 18.0);
            canvas.shapes.push(Shape::Path {
                points: format!("M{edge} {start}H{lane:.0}V{end:.0}H{tip}L{back} {:.0}M{tip} {end:.0}L{back} {:.0}", end - 4.0, end + 4.0),
                class: format!("plot-line {colour}"),
            });
        }
    }
    canvas
}
