//! The small cards that job pages are put together from.

use askama::Template;

use super::address::Choice;
use super::chart::{Canvas, colour};
use super::findings::Look;

/// A chart with its title and legend.
#[derive(Default, Template)]
#[template(path = "parts/chart_card.html")]
pub struct ChartCard {
    pub id: &'static str,
    pub title: String,
    pub note: String,
    pub views: Vec<Choice>,
    pub canvas: Canvas,
    /// The classes of a swatch, and what it stands for.
    pub legend: Vec<(String, String)>,
    pub footnote: String,
    pub rank_pages: String,
}

impl ChartCard {
    /// A swatch per rank, while each has a colour of its own.
    pub fn rank_legend(ranks: u32) -> Vec<(String, String)> {
        let swatch = |rank: u32| {
            let name = match ranks {
                ..=8 => format!("rank {rank}"),
                _ if rank + 8 < ranks => format!("{rank}, {}, …", rank + 8),
                _ => rank.to_string(),
            };
            (format!("piece {}", colour(rank)), name)
        };
        (0..ranks.min(8)).map(swatch).collect()
    }
}

/// Headline figures.
#[derive(Template)]
#[template(path = "parts/stats.html")]
pub struct Stats(pub Vec<(&'static str, String)>);

/// What a job was given, and its spec as JSON.
#[derive(Template)]
#[template(path = "parts/facts.html")]
pub struct Facts {
    pub facts: Vec<(&'static str, String)>,
    pub spec: String,
}

/// What a program wrote.
#[derive(Default, Template)]
#[template(path = "parts/log.html")]
pub struct Log {
    pub id: String,
    pub title: String,
    pub note: String,
    pub text: String,
    /// Each a label and an address.
    pub links: Vec<(String, String)>,
}

/// The verdict, or how far the job has come.
#[derive(Template)]
#[template(path = "parts/banner.html")]
pub struct Banner {
    pub look: Look,
    pub sentence: String,
    /// What a program or a launcher said.
    pub more: String,
    pub detail: String,
    pub progress: Option<(u32, u32)>,
}

impl Banner {
    /// The bold start and the rest. A sentence that starts with the label does not get it twice.
    fn words(&self) -> (String, String) {
        let label = self.look.label;
        match self.sentence.strip_prefix(label) {
            Some(rest) if rest.starts_with(' ') => (label.into(), rest.into()),
            Some(rest) if rest.starts_with('.') => (format!("{label}."), rest[1..].into()),
            _ => (format!("{label}."), format!(" {}", self.sentence)),
        }
    }
}

/// The heading of a page about one rank, round or call site.
#[derive(Default, Template)]
#[template(path = "parts/subhead.html")]
pub struct Subhead {
    pub title: String,
    pub rank: Option<u32>,
    pub previous: String,
    pub next: String,
}

/// Rendered cards, in order. Only templates get in, so all of it is escaped.
#[derive(Default)]
pub struct Parts(Vec<String>);

impl Parts {
    pub fn add(&mut self, part: impl Template) {
        self.0.push(part.to_string());
    }

    pub fn add_any(&mut self, part: Option<impl Template>) {
        self.0.extend(part.map(|part| part.to_string()));
    }

    /// Side by side, where there is room.
    pub fn add_pair(&mut self, left: impl Template, right: impl Template) {
        self.0
            .push(format!("<div class=\"columns even\">{left}{right}</div>"));
    }

    pub fn rendered(&self) -> &[String] {
        &self.0
    }
}
