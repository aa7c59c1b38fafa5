//! The findings of a trace that its suppressions set aside.

use rules::{Report, Suppressed};

use crate::pages::grid::{Cell, Column, Grid, Row};

const SHOWN: usize = 200;

pub fn table(report: &Report) -> Option<Grid> {
    let all = report.suppressed.as_ref().filter(|all| !all.is_empty())?;
    let row = |Suppressed { finding, reason }: &Suppressed| {
        let place = |at: &rules::Location| Cell::Data(format!("{}:{}", at.file, at.line));
        Row::new(vec![
            Cell::text(finding.rule.id()),
            Cell::or_blank(finding.location.as_ref(), place),
            Cell::text(&finding.message),
            Cell::text(reason),
        ])
    };
    let columns = ["Rule", "Where", "Finding", "Reason"].map(Column::text);
    let rows = all.iter().take(SHOWN).map(row).collect();
    let grid = Grid::new("suppressed", "Suppressed", columns.into(), rows);
    Some(grid.noted("These do not count for the verdict."))
}
