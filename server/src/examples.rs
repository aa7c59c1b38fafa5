//! The examples that travel in the binary, for a first start and for the new-job page.

use std::convert::Infallible;
use std::process::Stdio;
use std::sync::LazyLock;

use bytes::Bytes;
use serde::Deserialize;
use wire::spec::JobSpec;

use crate::app::App;
use crate::error::{Problem, Result};
use crate::{jobs, uploads};

#[derive(rust_embed::Embed)]
#[folder = "../examples"]
struct Files;

/// An entry of `examples/index.json`. Its spec names files by their paths under `examples/`.
#[derive(Deserialize)]
pub struct Example {
    pub id: String,
    pub about: String,
    /// Whether a first start runs it.
    #[serde(default)]
    pub first: bool,
    /// A command that must succeed on the service's host, for a first start to run it.
    #[serde(default)]
    needs: Vec<String>,
    pub spec: JobSpec,
}

pub static ALL: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let index = Files::get("index.json").expect("the index is embedded");
    serde_json::from_slice(&index.data).expect("the index is valid")
});

impl Example {
    pub fn find(id: &str) -> Result<&'static Self> {
        let missing = || Problem::not_found("There is no such example.");
        ALL.iter()
            .find(|example| example.id == id)
            .ok_or_else(missing)
    }

    async fn can_run_here(&self) -> bool {
        let Some((program, arguments)) = self.needs.split_first() else {
            return true;
        };
        let mut trial = tokio::process::Command::new(program);
        let trial = trial.args(arguments).stdin(Stdio::null()).output().await;
        trial.is_ok_and(|trial| trial.status.success())
    }

    /// Uploads the example's files, and gives its spec with their ids.
    pub async fn install(&self, app: &App) -> Result<JobSpec> {
        let mut spec = self.spec.clone();
        for path in spec
            .files
            .iter_mut()
            .chain(spec.input.as_mut().map(|input| &mut input.file))
        {
            let content = Files::get(path)
                .ok_or_else(|| Problem::internal(format!("no example file {path}")))?;
            let body = futures_util::stream::iter([Ok::<_, Infallible>(Bytes::from(
                content.data.into_owned(),
            ))]);
            *path = uploads::save(app, path.rsplit('/').next().unwrap_or(path), body)
                .await?
                .id;
        }
        Ok(spec)
    }
}

/// An example that this service refuses, as it does one with too many ranks, is left out.
pub async fn submit_first(app: &App) -> Result<()> {
    for example in ALL.iter().filter(|example| example.first) {
        if !example.can_run_here().await {
            let needs = example.needs.join(" ");
            tracing::info!(example = example.id, "left out, because `{needs}` fails");
            continue;
        }
        match jobs::submit(app, example.install(app).await?, None).await {
            Err(problem) if problem.status >= 500 => return Err(problem),
            Err(problem) => tracing::info!(example = example.id, "left out: {problem}"),
            Ok(_) => {}
        }
    }
    Ok(())
}
