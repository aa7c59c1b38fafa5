//! `gatherboard doctor`: tries what a job needs, and says what to mend.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::ConnectOptions;

use super::client::Client;
use crate::launch::{self, Process, local};
use crate::postgres::Tools;
use crate::store::JobPage;

const PATIENCE: Duration = Duration::from_secs(30);

pub fn run(data_dir: &Path) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let trials = [
        (
            "worker",
            launch::find_worker().map(|path| path.display().to_string()),
        ),
        ("MPI", runtime.block_on(spawn())),
        ("Postgres", runtime.block_on(postgres(data_dir))),
    ];
    for (name, outcome) in &trials {
        match outcome {
            Ok(found) => println!("ok    {name}: {found}"),
            Err(fault) => println!("MEND  {name}: {fault:#}"),
        }
    }
    match Client::find(data_dir)
        .and_then(|client| client.get::<JobPage>("/jobs?limit=1").map(|_| client.url))
    {
        Ok(url) => println!("ok    service: {url}"),
        Err(fault) => println!("note  service: {fault:#}"),
    }
    Ok(ExitCode::from(u8::from(
        trials.iter().any(|trial| trial.1.is_err()),
    )))
}

async fn spawn() -> Result<String> {
    let scratch = tempfile::TempDir::with_prefix("gatherboard-doctor-")?;
    let command = [
        local::mpiexec(1),
        vec![launch::find_worker()?.into(), "doctor".into()],
    ]
    .concat();
    let mut process = Process::start(
        &command,
        &local::mpi_env(scratch.path()),
        scratch,
        Duration::ZERO,
    )?;
    let hung = tokio::time::timeout(PATIENCE, process.exited())
        .await
        .is_err();
    process.stop().await;
    let output = process.output();
    if let Some(found) = output.lines().find_map(|line| line.strip_prefix("ok ")) {
        return Ok(found.into());
    }
    let remedy = match &output {
        _ if hung => "the spawn hung. Check that the loopback interface is up",
        said if said.contains("cannot start mpiexec") => {
            "mpiexec is not on PATH. Install it: apt-get install openmpi-bin"
        }
        said if said.contains("plm_rsh_agent") => {
            "Open MPI needs ssh on PATH, even on one host: apt-get install openssh-client"
        }
        _ => "a spawn failed. mpiexec must be of the MPI that gatherboard-worker was built with",
    };
    bail!("{remedy}\n{}", output.trim())
}

async fn postgres(data_dir: &Path) -> Result<String> {
    let Some(url) = std::env::var("DATABASE_URL")
        .ok()
        .filter(|url| !url.is_empty())
    else {
        let tools = Tools::find(&std::path::absolute(data_dir)?.join("postgres"))?;
        return Ok(format!(
            "a private cluster in {}, from {}",
            data_dir.display(),
            tools.bin.display()
        ));
    };
    let options = url.parse().context("DATABASE_URL cannot be read")?;
    sqlx::postgres::PgConnectOptions::connect(&options)
        .await
        .context("the server in DATABASE_URL does not answer")?;
    Ok("the server in DATABASE_URL answers".into())
}
