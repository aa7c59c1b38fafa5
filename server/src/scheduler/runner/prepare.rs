//! Makes the plan of a job's next launch.

use std::collections::BTreeMap;

use wire::frame::Remainder;
use wire::plan::{self, Kept, Plan, RunPlan, Tuning};
use wire::valid::{Program, ValidSpec};

use crate::app::App;
use crate::data_dir::random_token;
use crate::error::Result;
use crate::input::Input;
use crate::results::Digester;
use crate::running::Running;
use crate::store::{Job, Store};
use crate::{jobs, uploads};

/// What a run has stored before its master starts.
#[derive(Default)]
struct Progress {
    kept: Vec<Kept>,
    remainders: BTreeMap<usize, Remainder>,
    earlier: plan::EarlierLaunches,
    sequence_base: u64,
}

async fn progress(store: &Store, job: &Job) -> Result<Progress> {
    if job.rerun_of.is_none() && job.spec.retries.unwrap_or(0) == 0 {
        return Ok(Progress::default());
    }
    let kept = |(slice, rank): (i32, i32)| Kept {
        slice: slice.cast_unsigned(),
        rank: rank.cast_unsigned(),
    };
    let (earlier, sequence_base) = store.earlier_launches(job.id).await?;
    Ok(Progress {
        kept: store
            .kept_slices(job.id)
            .await?
            .into_iter()
            .map(kept)
            .collect(),
        remainders: store.remainders(job.id).await?,
        earlier,
        sequence_base,
    })
}

pub async fn prepare(app: &App, job: &Job) -> Result<Running> {
    let resolved = jobs::resolve(app, app.store.secret_spec(job).await?).await?;
    let (slices, input) = (resolved.slices(), resolved.input);
    let files = Vec::from_iter(resolved.files.iter().map(|file| plan::File {
        name: file.name.clone(),
        bytes: file.bytes.cast_unsigned(),
    }));
    let progress = progress(&app.store, job).await?;
    let is_local = app.launchers.is_local(&job.spec);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let takes_every_core = is_local && job.ranks as usize >= cores;
    let plan = match resolved.valid {
        ValidSpec::Run(spec) => Plan::Run(Box::new(RunPlan {
            files,
            slices,
            columns: Vec::from_iter(input.iter().flat_map(|input| input.about.columns.clone())),
            array: input.as_ref().and_then(|input| input.array.clone()),
            header: input
                .as_ref()
                .map(|input| input.header.clone())
                .unwrap_or_default(),
            input_file: input.as_ref().filter(|_| is_local).and_then(Input::file),
            kept: progress.kept,
            remainders: progress.remainders,
            earlier: progress.earlier,
            heading: Some(job.heading.clone()).filter(|heading| *heading != Default::default()),
            tuning: match app.config.test_hooks {
                true => test_tuning(&spec.program),
                false => Tuning::default(),
            },
            spec: *spec,
        })),
        ValidSpec::Replay(spec) => Plan::Replay(spec),
        ValidSpec::Trace(mut spec) => {
            spec.max_result_bytes = app.config.max_result;
            Plan::Trace(spec, files)
        }
    };
    Ok(Running {
        id: job.id,
        token: random_token(),
        kind: job.kind,
        plan,
        digester: Digester::new(resolved.spec.output(), takes_every_core),
        files: Vec::from_iter(resolved.files.iter().map(|file| uploads::path(app, file))),
        input,
        rerun_of: job.rerun_of,
        sequence_base: progress.sequence_base,
        heading: job.heading.clone().into(),
        has_begun: Default::default(),
        heard: Default::default(),
        ending: Default::default(),
    })
}

fn test_tuning(program: &Program) -> Tuning {
    let piece_bytes = program
        .env
        .get("GATHERBOARD_TEST_PIECE_BYTES")
        .and_then(|bytes| bytes.parse().ok());
    let fault = program
        .env
        .get("GATHERBOARD_TEST_FAULT")
        .and_then(|name| serde_json::from_value(name.as_str().into()).ok());
    Tuning {
        piece_bytes: piece_bytes.unwrap_or(Tuning::default().piece_bytes),
        fault,
    }
}
