//! A job's result: its rows, a summary of each column, and a plot of one.

use table::summary::{ColumnOverview, MAX_COLUMNS, Overview, Point};

use super::contributions::rank_cell;
use super::head::{array_shape, noun};
use super::{Context, ROWS};
use crate::error::Result;
use crate::model::State;
use crate::pages::address::Address;
use crate::pages::chart::picture::Picture;
use crate::pages::chart::plot;
use crate::pages::grid::{Cell, Column, Grid, Jump, Row};
use crate::pages::panel::{ChartCard, Parts};
use crate::pages::words;
use crate::results::{self, Form, Page, View};
use crate::store::Job;

/// Up to here, an `f64` holds every whole number.
const EXACT_WHOLE_NUMBERS: f64 = (1u64 << 53) as f64;
/// The most characters of cells in one page. Escaping can make each five bytes.
const TEXT_BUDGET: usize = 40_000;

/// What `view` calls its rows.
pub fn row_noun(job: &Job, view: &View) -> &'static str {
    if view.width > 1 { "row" } else { noun(job) }
}

/// `title`, and that it is not of a whole result.
pub fn titled(job: &Job, title: &str) -> String {
    match job.state {
        State::Succeeded => title.into(),
        _ => format!("{title} of the partial result"),
    }
}

/// The tiles as an image of the column that the address names.
pub async fn picture(context: &Context, address: &Address) -> Result<Option<Picture>> {
    let column = address.get("column").unwrap_or(0);
    let picture = results::image(&context.app.store, &context.job, column).await?;
    Ok(picture.map(|picture| Picture::new(address, &picture, context.job.slices)))
}

/// The cards of the Results page.
pub async fn parts(context: &Context) -> Result<Parts> {
    let (store, job, asked) = (&context.app.store, &context.job, &context.frame.address);
    let mut parts = Parts::default();
    parts.add_any(super::capture::about(context));
    let view = match asked.text("view") {
        "elements" => View::stored(job),
        _ => View::of(job),
    };
    let Some(view) = view else {
        let grid = Grid::new("rows", "Rows", Vec::new(), Vec::new());
        parts.add(Grid {
            empty: "The elements cannot be shown as columns. Export the exact output.",
            ..grid
        });
        return Ok(parts);
    };
    // A jump becomes the `column` or `row` that links carry on.
    let (names, wanted) = (view.schema.names(), asked.text("find"));
    let found = names.iter().position(|name| name.trim() == wanted.trim());
    let found = found
        .filter(|_| !wanted.is_empty())
        .or(asked.get("find").filter(|&at| at < names.len()));
    let column = found.or(asked.get("column"));
    let jumped: Option<u64> = asked.get("go");
    let row = jumped.or(asked.get("row"));
    let address = &asked.changed(&[
        ("find", ""),
        ("go", ""),
        ("column", &column.map_or(String::new(), |at| at.to_string())),
        ("row", &row.map_or(String::new(), |at| at.to_string())),
    ]);
    parts.add_any(picture(context, address).await?);
    let column = column.unwrap_or(0).min(names.len().saturating_sub(1));
    context.app.running.hurry_digests(job.id);
    let overview = results::overview(store, job, &view, column).await?;
    parts.add_any(plot(context, address, &overview, &view));
    if overview.rows > 0 {
        let mut grid = summaries(address, &overview);
        if found.is_none() && !wanted.is_empty() {
            grid.note = format!("No column is named “{}”.", words::clipped(wanted, 80));
        }
        parts.add(grid);
    }
    let (total, noun) = (job.result_rows / view.width, row_noun(job, &view));
    let (from, first_column) = (
        address.offset("row", ROWS, total),
        View::first_column_with(column),
    );
    let page = view
        .page(store, job, from, ROWS as usize, first_column)
        .await?;
    let title = titled(job, &words::capitalised(&format!("{noun}s")));
    let chosen = row.filter(|row| jumped.is_some() || row % ROWS != 0);
    let mut grid = rows(context, &view, &title, &page, chosen);
    if page.more_columns > 0 {
        grid.note += ". Choose a column above to see its neighbours.";
    }
    grid.jump = (total > ROWS).then(|| Jump {
        address: address.changed(&[("row", "")]),
        label: format!("Go to {noun}"),
        name: "go",
        last: Some(total - 1),
    });
    if View::array(job).is_some() {
        let start = address.changed(&[("row", ""), ("column", "")]);
        grid.views = start.choices("view", &[("", "Rows"), ("elements", "Elements")]);
    }
    parts.add(grid.paged(address.pager("row", ROWS, total, noun)));
    Ok(parts)
}

/// `[2, 0]`: where an element lies in an array.
fn subscripts(shape: &[u64], mut index: u64) -> String {
    let mut places = vec![0; shape.len()];
    for (place, &length) in places.iter_mut().zip(shape).rev() {
        (*place, index) = (index % length.max(1), index / length.max(1));
    }
    format!("{places:?}")
}

/// `chosen` is the row that was jumped to.
pub fn rows(context: &Context, view: &View, title: &str, page: &Page, chosen: Option<u64>) -> Grid {
    let (job, rank_pages) = (&context.job, &context.rank_pages());
    let (noun, shape) = (row_noun(job, view), Form::of(job).shape(job.result_rows));
    let has_subscripts = shape.len() > 1 && view.width == 1;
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
            Some(Cell::number(row.index)),
            has_subscripts.then(|| Cell::Number(subscripts(&shape, row.index))),
            Some(Cell::or_blank(row.rank, |rank| rank_cell(rank, rank_pages))),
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
            cells: lead.into_iter().flatten().chain(cells).collect(),
        }
    };
    let lead = [
        Some(Column::number(words::capitalised(noun)).fitted()),
        has_subscripts.then(|| Column::number("In the array").fitted()),
        Some(Column::text("Rank").fitted()),
    ];
    let columns = lead
        .into_iter()
        .flatten()
        .chain(page.columns.iter().enumerate().map(column));
    let mut note = words::counted(page.total, noun);
    if let Some(shape) = array_shape(job) {
        note += &format!(" of a {shape} array");
    }
    if page.more_columns > 0 {
        let all = words::number((page.columns.len() + page.more_columns) as u64);
        note += &format!("; {} of {all} columns are shown", page.columns.len());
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
        let numbered = overview.columns.iter().enumerate();
        let numbered = numbered.map(|(at, column)| (overview.first_column + at, column));
        numbered.filter(|(_, column)| !column.points.is_empty())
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
        let spread = column
            .max
            .zip(column.min)
            .map_or(0.0, |(max, min)| max - min);
        let figures = [
            (column.min, spread),
            (column.mean, spread),
            (column.max, spread),
            (column.deviation, 0.0),
        ];
        let figures = figures.map(|(figure, spread)| {
            Cell::or_blank(figure, |figure| {
                Cell::Number(words::real_among(figure, spread))
            })
        });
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
    let rows = (overview.first_column..)
        .zip(&overview.columns)
        .map(row)
        .collect();
    let (first, total) = (overview.first_column as u64, overview.total_columns as u64);
    let has_more = overview.columns.len() < overview.total_columns;
    let mut note = String::from("Over all rows.");
    if has_more {
        let [first, last] = [first, first + overview.columns.len() as u64 - 1].map(words::number);
        note += &format!(" Columns {first} to {last} of {}.", words::number(total));
    }
    if overview.columns.iter().any(|column| {
        [column.min, column.max]
            .iter()
            .flatten()
            .any(|figure| figure.abs() >= EXACT_WHOLE_NUMBERS)
    }) {
        note += " Figures and plots keep about 16 digits, so numbers from 2⁵³ on are rounded in them; rows and exports are exact.";
    }
    if address.is_live() && shown.is_some() {
        note += " Choose a column to plot it.";
    }
    let jump = Jump {
        address: address.clone(),
        label: "Go to column".into(),
        name: "find",
        last: None,
    };
    Grid {
        jump: (has_more && address.is_live()).then_some(jump),
        ..Grid::new("columns", "Columns", columns.collect(), rows)
    }
    .noted(note)
    .paged(address.pager("column", MAX_COLUMNS as u64, total, "column"))
}

pub fn plot(
    context: &Context,
    address: &Address,
    overview: &Overview,
    view: &View,
) -> Option<ChartCard> {
    let (ranks, noun) = (context.ranks(), row_noun(&context.job, view));
    let (_, column) = plotted(address, overview)?;
    let name = words::clipped(&column.name, 80);
    let histogram = column
        .histogram
        .as_ref()
        .filter(|_| address.text("plot") == "histogram");
    let folded = histogram.is_none() && column.points.iter().any(|point| point.rows > 1);
    let ranges = || column.points.iter().flat_map(Point::ranges);
    let ranked = ranges().any(|range| range.rank.is_some());
    let mut legend = ChartCard::rank_legend(match histogram {
        Some(_) if ranks <= 32 && column.points[0].rank.is_some() => ranks,
        None if ranked => ranks,
        _ => 0,
    });
    if histogram.is_none() {
        let entries = [
            (
                ranges().any(|range| range.rank.is_none()) && column.points[0].rank.is_some(),
                "piece many0",
                "several ranks",
            ),
            (
                plot::gaps(&column.points, overview.rows).next().is_some(),
                "lacking",
                "no finite number",
            ),
            (
                column.points.iter().any(|point| point.skipped > 0),
                "lacking some",
                "some without a number",
            ),
        ];
        let drawn = entries.into_iter().filter(|entry| entry.0);
        legend.extend(drawn.map(|(_, class, name)| (class.into(), name.into())));
    }
    let mut note = words::counted(column.numbers, "value");
    if context.job.state != State::Succeeded {
        note += " of the partial result";
    }
    if let lacking @ 1.. = overview.rows - column.numbers {
        note += &format!(
            "; left out: {} without a finite number",
            words::counted(lacking, noun)
        );
    }
    Some(ChartCard {
        id: "plot",
        note,
        views: address.choices("plot", &[("", "Line"), ("histogram", "Histogram")]),
        canvas: match histogram {
            Some(histogram) => plot::histogram(&name, histogram),
            None => plot::line(&name, &column.points, overview.rows, noun),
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
