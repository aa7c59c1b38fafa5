//! A table in a card: sortable, paged, and with every cell escaped in one place.

use askama::Template;

use super::address::{Address, Choice, Pager};
use super::chart::{Across, Canvas, colour};
use super::findings::Look;
use super::words;

pub enum Cell {
    Text(String),
    Number(String),
    /// Users' data, shown with its spaces.
    Data(String),
    /// A rank and the address of its page.
    Rank(u32, String),
    Link(String, String),
    /// A link to another view of this page, and the id of the part that it changes.
    View(String, String, &'static str),
    Picture(Canvas),
    /// A fraction of the whole, and the bar's length.
    Share(f64, f64),
    Status(Look, String),
    Blank,
}

impl Cell {
    pub fn number(value: impl Into<i128>) -> Self {
        Self::Number(words::number(value))
    }

    pub fn bytes(count: impl Into<i128>) -> Self {
        Self::Number(words::bytes(count))
    }

    pub fn seconds(seconds: f64) -> Self {
        Self::Number(words::seconds(seconds))
    }

    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(words::clipped(text.as_ref(), 400))
    }

    pub fn or_blank<T>(value: Option<T>, cell: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Blank, cell)
    }

    /// `part` of `total`, with a bar that is full for the `largest` part.
    pub fn share(part: f64, largest: f64, total: f64) -> Self {
        match total > 0.0 {
            true => Self::Share(part / total, (part / largest.max(part)).max(0.0)),
            false => Self::Blank,
        }
    }
}

#[derive(Default)]
pub struct Column {
    pub label: String,
    pub class: &'static str,
    /// Sorts by this column.
    pub href: String,
    /// `ascending`, `descending` or empty.
    pub order: &'static str,
}

impl Column {
    pub fn text(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..Self::default()
        }
    }

    pub fn number(label: impl Into<String>) -> Self {
        Self {
            class: "num",
            ..Self::text(label)
        }
    }

    /// As narrow as its cells allow.
    pub fn fitted(self) -> Self {
        let class = if self.class == "num" {
            "num fit"
        } else {
            "fit"
        };
        Self { class, ..self }
    }

    /// Sorted by `sort=KEY`, or downwards by `sort=-KEY`. Numbers go largest first on the first click.
    pub fn sorted_by(self, key: &str, address: &Address) -> Self {
        let down = format!("-{key}");
        let (order, next) = match address.text("sort") {
            sort if sort == key => ("ascending", &*down),
            sort if sort == down => ("descending", key),
            _ if self.class.starts_with("num") => ("", &*down),
            _ => ("", key),
        };
        let href = address.with(&[("sort", next), ("at", "")]);
        Self {
            href,
            order,
            ..self
        }
    }
}

#[derive(Default)]
pub struct Row {
    /// `faulty`, `chosen` or empty. A jump scrolls to the chosen row.
    pub class: &'static str,
    pub rank: Option<u32>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn new(cells: Vec<Cell>) -> Self {
        let rank = cells.iter().find_map(|cell| match cell {
            Cell::Rank(rank, _) => Some(*rank),
            _ => None,
        });
        Self {
            class: "",
            rank,
            cells,
        }
    }

    pub fn faulty(self, faulty: bool) -> Self {
        let class = if faulty { "faulty" } else { "" };
        Self { class, ..self }
    }
}

/// A form that goes to a row by its number, or to a column by its name.
pub struct Jump {
    pub address: Address,
    pub label: String,
    /// The field's name in the query.
    pub name: &'static str,
    /// The highest number, if it takes a number.
    pub last: Option<u64>,
}

#[derive(Default, Template)]
#[template(path = "parts/grid.html")]
pub struct Grid {
    pub id: &'static str,
    pub title: String,
    pub note: String,
    pub views: Vec<Choice>,
    pub links: Vec<(&'static str, String)>,
    pub jump: Option<Jump>,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub pager: Option<Pager>,
    /// Shown in place of a table without rows.
    pub empty: &'static str,
}

impl Grid {
    pub fn new(
        id: &'static str,
        title: impl Into<String>,
        columns: Vec<Column>,
        rows: Vec<Row>,
    ) -> Self {
        Self {
            id,
            title: title.into(),
            columns,
            rows,
            ..Self::default()
        }
    }

    pub fn noted(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    /// Left out where there is only one page.
    pub fn paged(self, pager: Pager) -> Self {
        let several = pager.several;
        Self {
            pager: Some(pager).filter(|_| several),
            ..self
        }
    }

    fn class(&self, column: usize) -> &'static str {
        self.columns.get(column).map_or("", |column| column.class)
    }
}
