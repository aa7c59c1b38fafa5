//! What a job was given, and how it was started.

use wire::spec::SplitBy;

use super::Context;
use super::contributions::rank_cell;
use super::head::{array_shape, moment, noun};
use crate::error::Result;
use crate::pages::chart::picture::shape;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::Facts;
use crate::pages::words;
use crate::scheduler::Verification;
use crate::store::Job;

const LONGEST_SPEC: usize = 24_000;
const FILES: usize = 12;

fn split(job: &Job) -> Option<String> {
    job.input.as_ref()?;
    let split = job.spec.split();
    let mut text = match split.by {
        SplitBy::Block => "A block for each rank".into(),
        SplitBy::Dynamic => format!(
            "{}, each to whichever rank is free",
            words::counted(job.slices, "slice")
        ),
        SplitBy::Tiles => format!("{} tiles", shape(&split.grid.unwrap_or_default())),
    };
    if split.halo > 0 {
        text += &format!(", with a halo of {}", words::number(split.halo));
    }
    if job.spec.each {
        text += "; the command runs for each row";
    } else if job.spec.stream {
        text += "; the program starts once for each rank";
    }
    Some(text)
}

async fn file(context: &Context, id: &str) -> Result<String> {
    let file = context.app.store.file(id).await?;
    Ok(file.map_or_else(
        || id.into(),
        |file| format!("{} ({})", file.name, words::bytes(file.bytes)),
    ))
}

/// How the second run of `verify` compared.
pub async fn verification(context: &Context) -> Result<Option<Grid>> {
    let found: Option<Verification> = context
        .app
        .store
        .detail(context.job.id, "verify", 0)
        .await?;
    let Some(found) = found else {
        return Ok(None);
    };
    let rank_pages = context.rank_pages();
    let rows = found.first.iter().map(|difference| {
        Row::new(vec![
            Cell::number(difference.row),
            Cell::or_blank(difference.rank, |rank| rank_cell(rank, &rank_pages)),
            Cell::Data(words::clipped(&difference.first, 200)),
            Cell::Data(words::clipped(&difference.second, 200)),
        ])
    });
    let columns = vec![
        Column::number("Row").fitted(),
        Column::text("Rank").fitted(),
        Column::text("This run"),
        Column::text("Second run"),
    ];
    let [own, other] = found.rows;
    let mut note = format!("The second run used {}. ", found.split);
    note += &match found.differing {
        _ if own != other => format!(
            "It gave {}, and this one {}.",
            words::counted(other, noun(&context.job)),
            words::number(own)
        ),
        0 if found.rounded > 0 => format!(
            "All {} agree, {} of them but for rounding.",
            words::counted(own, noun(&context.job)),
            words::number(found.rounded)
        ),
        0 => format!(
            "All {} are the same.",
            words::counted(own, noun(&context.job))
        ),
        differing => format!(
            "It differs in {} of {}.",
            words::number(differing),
            words::counted(own, noun(&context.job))
        ),
    };
    let second = found.job.map(|id| {
        (
            "Open the second run",
            context.frame.url(&format!("/jobs/{id}")),
        )
    });
    let grid = Grid::new("verify", "Verification", columns, rows.collect()).noted(note);
    Ok(Some(Grid {
        links: second.into_iter().collect(),
        ..grid
    }))
}

pub async fn facts(context: &Context) -> Result<Facts> {
    let (job, spec) = (&context.job, &context.job.spec);
    let mut files = Vec::new();
    for id in spec.files.iter().take(FILES) {
        files.push(file(context, id).await?);
    }
    files.extend(
        (spec.files.len() > FILES).then(|| format!("and {} more", spec.files.len() - FILES)),
    );
    let input = match spec.input.as_ref().zip(job.input.as_ref()) {
        Some((input, about)) => {
            let size = about
                .shape
                .as_deref()
                .map_or_else(|| words::counted(about.rows, "row"), shape);
            Some(format!("{}, {size}", file(context, &input.file).await?))
        }
        None => None,
    };
    let launch = job.launch.clone().unwrap_or_default();
    let start = launch.start_workers.map(|way| match way.as_str() {
        "spawn" => "By the master, with MPI_Comm_spawn".into(),
        "together" => "Together with the master, and joined by MPI_Intercomm_create".into(),
        _ => way,
    });
    let result = format!(
        "{}, {}",
        match array_shape(job) {
            Some(shape) => format!("{shape} elements"),
            None => words::counted(job.result_rows, noun(job)),
        },
        words::bytes(job.result_bytes)
    );
    let facts = [
        ("Command", Some(words::command(&spec.command))),
        ("Folder", spec.cwd.clone()),
        ("Files", Some(files.join(", "))),
        (
            "Variables",
            Some(Vec::from_iter(spec.env.keys().map(String::as_str)).join(", ")),
        ),
        ("Input", input),
        (
            "Input folder",
            spec.input.as_ref().and_then(|input| input.folder.clone()),
        ),
        (
            "Detected",
            job.input.as_ref().map(|about| about.detected.clone()),
        ),
        ("Split", split(job)),
        ("Result", (job.result_rows > 0).then_some(result)),
        ("Time limit", spec.timeout_s.map(words::seconds)),
        ("Slice time limit", spec.slice_timeout_s.map(words::seconds)),
        ("Retries", spec.retries.map(words::number)),
        ("Files to keep", Some(spec.keep.join(", "))),
        ("Launcher", Some(launch.launcher)),
        ("Slurm job", launch.slurm_id),
        ("Workers started", start),
        ("Submitted", Some(moment(&job.created_at))),
        ("Started", job.started_at.as_ref().map(moment)),
        ("Ended", job.finished_at.as_ref().map(moment)),
    ];
    let known = |(name, value): (&'static str, Option<String>)| {
        Some((
            name,
            words::clipped(&value.filter(|value| !value.is_empty())?, 2000),
        ))
    };
    let json = serde_json::to_string_pretty(spec).unwrap_or_default();
    Ok(Facts {
        facts: facts.into_iter().filter_map(known).collect(),
        spec: words::clipped(&json, LONGEST_SPEC),
    })
}
