//! Starts the service, and stops it in order.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::app::Service;
use crate::config::{Config, LogFormat};
use crate::data_dir::{Access, DataDir, TOKEN_FILES, access_file, random_token};
use crate::launch::{self, Launchers};
use crate::postgres::{self, Cluster, Server};
use crate::store::Store;
use crate::tokens::Tokens;
use crate::{examples, retention, router, scheduler};

/// How long running jobs get to end, and then downloads, once the service is told to stop.
const STOP_JOBS: Duration = Duration::from_secs(15);
const STOP_REQUESTS: Duration = Duration::from_secs(3);

pub fn serve(config: Config, data_dir: &Path) -> anyhow::Result<()> {
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match config.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    allow_open_files();
    #[cfg(target_env = "gnu")]
    tune_heap();
    let launchers = Launchers::load(&config.launch, config.standby)?;
    let data_dir = DataDir::create(data_dir)?;
    data_dir.remove_access(None);
    let listener = std::net::TcpListener::bind(config.listen).with_context(|| {
        format!(
            "cannot listen on {}; stop what holds it, or choose another with --listen",
            config.listen
        )
    })?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let (cluster, server) = {
        let _inside = runtime.enter();
        postgres::open(config.database_url(), || Cluster::start(data_dir.path()))?
    };
    let served = runtime.block_on(run(
        config,
        data_dir,
        launchers,
        listener,
        server,
        cluster.is_some(),
    ));
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

async fn run(
    config: Config,
    data_dir: DataDir,
    launchers: Launchers,
    listener: std::net::TcpListener,
    database: Server,
    alone: bool,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let store = Store::open(&database).await?;
    let app = Arc::new(Service {
        id: random_token(),
        url: format!("http://{}", reachable(listener.local_addr()?)),
        tokens: Tokens {
            full: data_dir.token(TOKEN_FILES[0])?,
            read_only: data_dir.token(TOKEN_FILES[1])?,
        },
        changes: store.listen().await?,
        running: Default::default(),
        stopping: Default::default(),
        config,
        data_dir,
        store,
        launchers,
    });
    if alone {
        app.launchers
            .remove_scratch(app.data_dir.path(), launch::NO_JOB);
    }
    scheduler::fail_abandoned(&app, alone).await?;
    if app.config.examples && app.store.is_new().await? {
        examples::submit_first(&app).await?;
    }
    let listener = TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let closing = tokio_util::sync::CancellationToken::new();
    let server = axum::serve(listener, router::router(&app)?)
        .with_graceful_shutdown(closing.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    app.launchers.start_ahead(app.data_dir.path()).await;
    let scheduler = tokio::spawn(scheduler::run(app.clone()));
    tokio::spawn(retention::run(app.clone()));

    let Tokens { full, read_only } = &app.tokens;
    let access = Access {
        url: app.url.clone(),
        token: full.clone(),
        read_token: read_only.clone(),
    };
    app.data_dir.write_access(&access)?;
    let origin = app
        .config
        .public_url
        .as_ref()
        .map_or(&app.url, |url| &url.origin);
    tracing::info!(url = app.url, data_dir = %app.data_dir.path().display(), "ready");
    // `systemctl start` waits for this. Without systemd it does nothing.
    let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
    // The journal is no place for a token.
    if !stdout_is_journal() {
        println!(
            "Gatherboard is ready. Sign in at\n\n    {origin}{}/sign-in?token={full}\n",
            app.config.prefix()
        );
    }

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = keep_access(&app.data_dir, &access) => {}
    }
    tracing::info!("stopping");
    app.data_dir.remove_access(Some(&app.url));
    app.stopping.cancel();
    let _ = tokio::time::timeout(STOP_JOBS, scheduler).await;
    closing.cancel();
    let _ = tokio::time::timeout(STOP_REQUESTS, server).await;
    Ok(())
}

/// A desktop's terminals inherit systemd's variable too, so it counts only if it names stdout.
fn stdout_is_journal() -> bool {
    let stdout = rustix::fs::fstat(std::io::stdout());
    let own = stdout.map(|file| format!("{}:{}", file.st_dev, file.st_ino));
    own.is_ok_and(|own| std::env::var_os("JOURNAL_STREAM").is_some_and(|journal| *journal == *own))
}

/// Another service on the same folder takes the access file with it when it stops. Never returns.
async fn keep_access(data_dir: &DataDir, access: &Access) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if !access_file(data_dir.path()).exists() {
            let _ = data_dir.write_access(access);
        }
    }
}

/// Call it while there is one thread.
#[cfg(target_env = "gnu")]
fn tune_heap() {
    // SAFETY: mallopt only sets a parameter, and no other thread runs yet.
    unsafe {
        // glibc gives each thread a heap of its own, and each would keep its largest batch for good.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // The memory of one batch serves the next. Fresh pages would each cost a fault.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// A launcher holds several files for each rank, and the usual soft limit is 1024.
fn allow_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(32_768);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
