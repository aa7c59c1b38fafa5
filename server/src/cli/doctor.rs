//! `gatherboard doctor`: tries what a job needs, and says what to mend.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use super::client::Client;
use super::printable;
use crate::api::types::JobPage;
use crate::launch::{self, LaunchOptions, Launcher, LauncherKind, Launchers, StartWorkers};
use crate::postgres::{Server, Tools};
use crate::store::connection;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A reader that has gone, as `head` does, leaves the exit code as it is.
fn say(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

pub fn run(
    data_dir: &Path,
    options: &LaunchOptions,
    database_url: Option<&str>,
) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let mut must_mend = false;
    let mut tell = |name: &str, outcome: Result<String>| {
        must_mend |= outcome.is_err();
        match outcome {
            Ok(found) => say(format_args!("ok    {name}: {}", printable(&found))),
            Err(fault) => say(format_args!(
                "MEND  {name}: {}",
                printable(&format!("{fault:#}"))
            )),
        }
    };
    let worker = launch::find_worker().map(|path| path.display().to_string());
    let has_worker = worker.is_ok();
    tell("worker", worker);
    match Launchers::load(options, 0) {
        Ok(launchers) => {
            for (name, launcher) in launchers.all() {
                let name = if name == "local" {
                    "MPI".into()
                } else {
                    format!("launcher {name}")
                };
                tell(&name, runtime.block_on(examine(&launchers, launcher)));
            }
        }
        Err(fault) if has_worker => tell("launchers", Err(fault)),
        Err(_) => {}
    }
    tell(
        "Postgres",
        runtime.block_on(postgres(data_dir, database_url)),
    );
    match Client::find(data_dir)
        .and_then(|client| client.get::<JobPage>("/jobs?limit=1").map(|_| client.url))
    {
        Ok(url) => say(format_args!("ok    service: {url}")),
        Err(fault) => say(format_args!("note  service: {fault:#}")),
    }
    Ok(ExitCode::from(u8::from(must_mend)))
}

async fn examine(launchers: &Launchers, launcher: &Launcher) -> Result<String> {
    let way = launchers.start_workers(launcher);
    let said = match attempt(launchers, launcher, way).await? {
        Ok(found) => return Ok(found),
        Err(said) => said,
    };
    let remedy = match &said {
        _ if launcher.kind == LauncherKind::Slurm => "sbatch would not take a job of 2 ranks",
        said if said.contains("cannot start mpiexec") => {
            "mpiexec is not on PATH. Install it: apt-get install openmpi-bin"
        }
        said if said.contains("plm_rsh_agent") => {
            "Open MPI needs ssh on PATH, even on one host: apt-get install openssh-client"
        }
        _ if way == StartWorkers::Spawn
            && attempt(launchers, launcher, StartWorkers::Together)
                .await?
                .is_ok() =>
        {
            "spawn is unavailable, but starting workers together works. Serve with `--start-workers together`"
        }
        _ if launcher.kind == LauncherKind::Hostfile => {
            "2 workers did not start. That takes 3 slots, ssh without a password, and gatherboard-worker and its MPI on each host"
        }
        _ => {
            "2 workers did not start. mpiexec must be of the MPI that gatherboard-worker was built with, and the loopback interface up"
        }
    };
    bail!("{remedy}\n{said}")
}

/// What a trial found, or else how it failed.
async fn attempt(
    launchers: &Launchers,
    launcher: &Launcher,
    way: StartWorkers,
) -> Result<Result<String, String>> {
    let mut process = launchers.trial(launcher, way)?;
    let exited = tokio::time::timeout(TIMEOUT, process.exited()).await;
    process.stop().await;
    let output = process.output();
    let found = output.lines().find_map(|line| match launcher.kind {
        LauncherKind::Slurm => line
            .contains(" to start at ")
            .then(|| format!("it would take a job ({line})")),
        _ => Some(format!("{} ({})", line.strip_prefix("ok ")?, way.as_str())),
    });
    let hung = format!("It hung for {} s. {}", TIMEOUT.as_secs(), output.trim());
    Ok(found.ok_or(exited.unwrap_or(hung)))
}

async fn postgres(data_dir: &Path, url: Option<&str>) -> Result<String> {
    let Some(url) = url else {
        let tools = Tools::find(&std::path::absolute(data_dir)?.join("postgres"))?;
        return Ok(format!(
            "a private cluster in {}, from {}",
            data_dir.display(),
            tools.bin.display()
        ));
    };
    let server = Server::at(url)?;
    let warnings = connection::check(&server).await?.warnings;
    let notes = warnings.iter().map(|warning| format!("\nnote  {warning}"));
    Ok(format!(
        "the server in the database URL will do{}",
        String::from_iter(notes)
    ))
}
