//! A job's result: its rows, a summary of each column, and a plot of one.

use table::summary::{ColumnOverview, Overview};

use super::contributions::rank_cell;
use crate::pages::address::Address;
use crate::pages::chart::plot;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::ChartCard;
use crate::pages::words;
use crate::results::Page;

/// The most characters of cells in one page. Escaping can make each five bytes.
const TEXT_BUDGET: usize = 40_000;

/// `chosen` is the row that was jumped to.
pub fn rows(title: &str, page: &Page, rank_pages: &str, chosen: Option<u64>) -> Grid {
    let cells = || page.rows.iter().flat_map(|row| &row.cells);
    let limit = match cells().map(String::len).sum::<usize>() {
        ..=TEXT_BUDGET => usize::MAX,
        _ => TEXT_BUDGET / cells().count(),
    };
    let column = |(at, name): (usize, &String)| {
        let cells = page.rows.iter().filter_map(|row| row.cells.get(at));
        let mut filled = cells.filter(|cell| !cell.is_empty()).peekable();
        let numeric =
            filled.peek().is_some() && filled.all(|cell| cell.trim().parse::<f64>().is_ok());
        let name = words::clipped(name, 80);
        if numeric {
            Column::number(name)
        } else {
            Column::text(name)
        }
    };
    let row = |row: &crate::results::Row| {
        let lead = [
            Cell::number(row.index),
            Cell::or_blank(row.rank, |rank| rank_cell(rank, rank_pages)),
        ];
        let cells = row
            .cells
            .iter()
            .map(|cell| Cell::Data(words::clipped(cell, limit)));
        let class = if chosen == Some(row.index) {
            "chosen"
        } else {
            ""
        };
        Row {
            class,
            rank: None,
            cells: lead.into_iter().chain(cells).collect(),
        }
    };
    let lead = [
        Column::number("Row").fitted(),
        Column::text("Rank").fitted(),
    ];
    let columns = lead
        .into_iter()
        .chain(page.columns.iter().enumerate().map(column));
    let mut note = words::counted(page.total, "row");
    if page.more_columns > 0 {
        note += &format!(
            "; exports have {} more",
            words::counted(page.more_columns as u64, "column")
        );
    }
    Grid {
        empty: "There are no rows.",
        ..Grid::new(
            "rows",
            title,
            columns.collect(),
            page.rows.iter().map(row).collect(),
        )
    }
    .noted(note)
}

/// The column asked for, or else the last of numbers: programs tend to add what they compute at the end.
fn plotted<'a>(address: &Address, overview: &'a Overview) -> Option<(usize, &'a ColumnOverview)> {
    let numeric = || {
        overview
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| !column.points.is_empty())
    };
    let asked = numeric().find(|(at, _)| address.get("column") == Some(*at));
    let mostly = || numeric().rfind(|(_, column)| column.numbers > column.text);
    asked.or_else(mostly)
}

pub fn summaries(address: &Address, overview: &Overview) -> Grid {
    let shown = plotted(address, overview).map(|(at, _)| at);
    let row = |(at, column): (usize, &ColumnOverview)| {
        let href = match column.points.is_empty() {
            true => String::new(),
            false => address.with(&[("column", &at.to_string())]),
        };
        let name = if column.name.is_empty() {
            "(no name)"
        } else {
            &column.name
        };
        let counts =
            [column.numbers, column.missing, column.infinite, column.text].map(Cell::number);
        let figures = [column.min, column.mean, column.max, column.deviation];
        let figures = figures.map(|figure| Cell::or_blank(figure, Cell::real));
        let cells = [Cell::View(words::clipped(name, 80), href, "plot")].into_iter();
        let class = if shown == Some(at) && address.is_live() {
            "chosen"
        } else {
            ""
        };
        Row {
            class,
            rank: None,
            cells: cells.chain(counts).chain(figures).collect(),
        }
    };
    let figures = [
        "Numbers",
        "Missing",
        "Infinite",
        "Text",
        "Minimum",
        "Mean",
        "Maximum",
        "Deviation",
    ];
    let columns = [Column::text("Column")]
        .into_iter()
        .chain(figures.map(Column::number));
    let rows = overview.columns.iter().enumerate().map(row).collect();
    let note = if address.is_live() && shown.is_some() {
        "Over all rows. Choose a column to plot it."
    } else {
        "Over all rows."
    };
    Grid::new("columns", "Columns", columns.collect(), rows).noted(note)
}

pub fn plot(address: &Address, overview: &Overview, ranks: u32) -> Option<ChartCard> {
    let (_, column) = plotted(address, overview)?;
    let name = words::clipped(&column.name, 80);
    let histogram = column
        .histogram
        .as_ref()
        .filter(|_| address.text("plot") == "histogram");
    let folded = histogram.is_none() && column.points.iter().any(|point| point.rows > 1);
    let ranked = column.points.iter().any(|point| point.rank.is_some())
        && (histogram.is_none() || ranks <= 32);
    let mut legend = ChartCard::rank_legend(if ranked { ranks } else { 0 });
    if ranked && histogram.is_none() && column.points.iter().any(|point| point.rank.is_none()) {
        legend.push(("piece many0".into(), "several ranks".into()));
    }
    Some(ChartCard {
        id: "plot",
        note: words::counted(column.numbers, "value"),
        views: address.choices("plot", &[("", "Line"), ("histogram", "Histogram")]),
        canvas: match histogram {
            Some(histogram) => plot::histogram(&name, histogram),
            None => plot::line(&name, &column.points, overview.rows),
        },
        title: format!("Plot of {name}"),
        legend,
        footnote: if folded {
            "Each step spans its rows' least and greatest value."
        } else {
            ""
        }
        .into(),
        ..ChartCard::default()
    })
}
