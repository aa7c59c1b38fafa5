//! A trace's cards for where its time went, who sent what to whom, and the sizes of one site's messages.

use askama::Template;
use trace::{CallSite, Efficiency, LongestWait, Profile};

use crate::pages::address::Address;
use crate::pages::chart::matrix::Matrix;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::ChartCard;
use crate::pages::words;

#[derive(Template)]
#[template(path = "parts/efficiency.html")]
pub struct Time {
    /// Each a name, a share, and what it means.
    figures: [(&'static str, String, &'static str); 3],
    /// The site's name and the address of its page.
    site: (String, String),
    /// The sentence's end, after the site.
    rest: String,
}

/// `site_pages` is the address of a site's page, less its id.
pub fn time(profile: &Profile, site_pages: &str) -> Option<Time> {
    // A trace without pairs is from a release that counted MPI_Finalize as waiting.
    profile.pairs.as_ref()?;
    let Efficiency {
        load_balance,
        communication,
        parallel,
    } = profile.efficiency()?;
    let LongestWait { site, awaited } = profile.longest_wait()?;
    let href = (!site_pages.is_empty()).then(|| format!("{site_pages}{}", site.id));
    let each =
        words::seconds(site.seconds / (site.ranks.len() + site.ranks_left_out).max(1) as f64);
    Some(Time {
        figures: [
            (
                "Load balance",
                words::percent(load_balance),
                "Mean over greatest computing time",
            ),
            (
                "Communication efficiency",
                words::percent(communication),
                "Greatest computing time over elapsed",
            ),
            (
                "Parallel efficiency",
                words::percent(parallel),
                "Their product",
            ),
        ],
        site: (
            format!("{} at {}", site.call, site.place),
            href.unwrap_or_default(),
        ),
        rest: match awaited {
            Some(process) => format!(
                ", {each} on average, most likely for {}.",
                rules::words::process(process)
            ),
            None => format!(", {each} on average, and no one rank holds the others up there."),
        },
    })
}

pub fn matrix(address: &Address, profile: &Profile) -> Option<ChartCard> {
    let all = profile.pairs.as_ref()?;
    let launched = all.iter().filter(|pair| pair.is_launched());
    let greatest = launched.clone().map(|pair| pair.from.max(pair.to)).max()?;
    let ranks = (profile
        .processes
        .iter()
        .filter(|process| process.world == 0)
        .count() as u32)
        .max(greatest.saturating_add(1));
    let left_out = profile.pairs_left_out + all.len() - launched.clone().count();
    let matrix = Matrix::new(
        ranks,
        launched.map(|pair| (pair.from, pair.to, [pair.messages, pair.bytes])),
    );
    let shown = usize::from(address.text("traffic") != "messages");
    let words = [
        |messages| words::counted(messages, "message"),
        words::bytes as fn(u64) -> String,
    ];
    Some(ChartCard {
        id: "traffic",
        title: "Traffic".into(),
        note: match matrix.block {
            1 => "Point-to-point messages, from each row's rank to each column's.".into(),
            block => {
                format!("Point-to-point messages, from row to column, in blocks of {block} ranks.")
            }
        },
        views: address.choices("traffic", &[("", "Bytes"), ("messages", "Messages")]),
        canvas: matrix.draw(shown, words),
        legend: matrix.legend(shown, words),
        footnote: match left_out {
            0 => String::new(),
            more => format!(
                "Not drawn: {} that are spawned or, in a very large trace, sent least.",
                words::counted(more as u64, "pair")
            ),
        },
        ..ChartCard::default()
    })
}

pub fn sizes(site: &CallSite) -> Option<Grid> {
    let counts = site.sizes.iter().map(|class| class.messages as f64);
    let (largest, total) = (counts.clone().reduce(f64::max)?, counts.sum());
    let rows = site.sizes.iter().map(|class| {
        let size = match class.most_bytes {
            ..=1 => words::bytes(class.most_bytes),
            most => format!(
                "{} to under {}",
                words::bytes(class.least_bytes),
                words::bytes(most + 1)
            ),
        };
        Row::new(vec![
            Cell::text(size),
            Cell::number(class.messages),
            Cell::share(class.messages as f64, largest, total),
        ])
    });
    let columns = vec![
        Column::text("Size"),
        Column::number("Messages"),
        Column::number("Share"),
    ];
    Some(Grid::new("sizes", "Message sizes", columns, rows.collect()))
}
