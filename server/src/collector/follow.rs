//! Runs a program under the probe, follows its records, and ends it if it hangs or is about to do harm.

use std::io::{self, Read};

use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use process_tree::tree::{HungLauncher, Signal, end_with_parent, signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use trace::analysis::{Ending, LiveAnalysis};
use trace::{CapturedCall, Outcome};
use wire::frame::Stream;

use super::launch::Launch;
use super::mpiexec::LastWords;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// Progress is sent this often, and whenever something is found, so that a kill loses little.
const PROGRESS: Duration = Duration::from_secs(2);
/// How long a launcher gets to end its ranks, and its pipes to empty.
const GRACE: Duration = Duration::from_secs(3);

/// Where a trace's output and findings go while it runs.
pub trait Outlet {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result<()>;
    /// Each outcome replaces the one before.
    fn outcome(&mut self, outcome: &Outcome) -> Result<()>;
    /// An error is one of reading the call's data. Only a job has a result to keep it in.
    fn captured(&mut self, _call: CapturedCall) -> io::Result<()> {
        Ok(())
    }
}

struct WithoutLastWords<'a> {
    outlet: &'a mut dyn Outlet,
    filters: [(Stream, LastWords); 2],
}

impl Outlet for WithoutLastWords<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let mut own = self.filters.iter_mut().filter(|(own, _)| *own == stream);
        own.try_for_each(|(_, words)| self.outlet.output(stream, &words.filter(bytes)))
    }

    fn outcome(&mut self, outcome: &Outcome) -> Result<()> {
        self.outlet.outcome(outcome)
    }
}

struct Launcher {
    child: Child,
    output: Receiver<(Stream, Vec<u8>)>,
}

impl Launcher {
    fn start(launch: &Launch) -> Result<Self> {
        let mut command = launch.prepare()?;
        command
            .env_remove(wire::plan::JOB_URL)
            .env_remove(wire::plan::JOB_TOKEN);
        end_with_parent(&mut command, Signal::TERM);
        let started = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = started.with_context(|| {
            format!(
                "The launcher `{}` cannot be started",
                command.get_program().display()
            )
        })?;
        let (sender, output) = mpsc::sync_channel(16);
        let pipes: [(Stream, Box<dyn Read + Send>); 2] = [
            (
                Stream::Stdout,
                Box::new(child.stdout.take().context("no stdout")?),
            ),
            (
                Stream::Stderr,
                Box::new(child.stderr.take().context("no stderr")?),
            ),
        ];
        for (stream, mut pipe) in pipes {
            let sender = sender.clone();
            std::thread::spawn(move || {
                let mut buffer = vec![0; 64 << 10];
                while let Ok(length @ 1..) = pipe.read(&mut buffer)
                    && sender.send((stream, buffer[..length].to_vec())).is_ok()
                {}
            });
        }
        Ok(Self { child, output })
    }

    /// Passes output on for a while. Returns false at once if there will be no more.
    fn relay(&self, time: Duration, outlet: &mut dyn Outlet) -> Result<bool> {
        let until = Instant::now() + time;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            match self.output.recv_timeout(left) {
                Ok((stream, bytes)) => outlet.output(stream, &bytes)?,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Asks the launcher to end its ranks, since only it can reach other hosts. What it leaves is the supervisor's.
    fn end(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        if self.child.try_wait()?.is_some() {
            return self.drain(outlet);
        }
        // What the program has written by now is all its own.
        self.relay(SHORTEST_PAUSE, outlet)?;
        signal(self.child.id() as i32, Signal::TERM);
        let streams = [Stream::Stdout, Stream::Stderr];
        let mut filtered = WithoutLastWords {
            outlet,
            filters: streams.map(|stream| (stream, LastWords::new(self.child.id()))),
        };
        self.drain(&mut filtered)?;
        (streams.into_iter()).try_for_each(|stream| filtered.output(stream, &[]))
    }

    fn drain(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        if self.relay(GRACE, outlet)? {
            // A slow reader must not cost the output that is already in the pipes.
            for (stream, bytes) in
                std::iter::from_fn(|| self.output.recv_timeout(SHORTEST_PAUSE).ok()).take(64)
            {
                outlet.output(stream, &bytes)?;
            }
        }
        let until = Instant::now() + GRACE;
        while self.child.try_wait()?.is_none() && Instant::now() < until {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Traces the program to its end. The outcome returned has also been given to `outlet`.
pub fn collect(launch: &Launch, outlet: &mut dyn Outlet) -> Result<Outcome> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for number in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(number, interrupted.clone())?;
    }
    let stall = Duration::from_secs_f64(launch.spec.stall_s);
    let base = launch
        .cwd
        .canonicalize()
        .unwrap_or_else(|_| launch.cwd.clone());
    let mut analysis = LiveAnalysis::new(launch.folder.clone(), base, stall)
        .suppressing(launch.spec.suppress.clone())
        .capturing(launch.spec.capture.as_deref())
        .with_result_limit(Some(launch.spec.max_result_bytes))
        .with_uploads(launch.uploads.clone());
    let mut launcher = Launcher::start(launch)
        .map_err(|error| analysis.refuse(format!("{error:#}")))
        .ok();
    let ending = match &mut launcher {
        Some(launcher) => follow(
            launcher,
            &mut analysis,
            launch.spec.program.timeout_s.map(Duration::from_secs_f64),
            &interrupted,
            outlet,
        )?,
        None => Ending::Halted,
    };
    // An interrupted collector has no time to send more.
    if ending != Ending::Interrupted {
        analysis.deliver_captured(true, &mut |call| outlet.captured(call));
    }
    // Taken before the ranks are ended, so that it shows where they were.
    let outcome = analysis.outcome(&ending);
    outlet.outcome(&outcome)?;
    launcher
        .iter_mut()
        .try_for_each(|launcher| launcher.end(outlet))?;
    Ok(outcome)
}

fn follow(
    launcher: &mut Launcher,
    analysis: &mut LiveAnalysis,
    timeout: Option<Duration>,
    interrupted: &AtomicBool,
    outlet: &mut dyn Outlet,
) -> Result<Ending> {
    let began = Instant::now();
    let mut hang = HungLauncher::new(launcher.child.id());
    let (mut next_progress, mut found) = (Instant::now() + PROGRESS, 0);
    loop {
        let (exited, started) = (launcher.child.try_wait()?, Instant::now());
        let exited = exited
            .map(|status| status.code())
            .or_else(|| hang.check().map(|code| Some(code.into())));
        analysis.read();
        analysis.release_suppressed();
        let ending = match exited {
            _ if interrupted.load(Relaxed) && !analysis.is_halted() => Ending::Interrupted,
            Some(_) if analysis.is_halted() => Ending::Halted,
            Some(code) => Ending::Exited(analysis.exit_code(code)),
            None => match (analysis.ending(), timeout) {
                (Ending::Running, Some(limit)) if began.elapsed() > limit => {
                    Ending::TimedOut(limit)
                }
                (ending, _) => ending,
            },
        };
        if ending != Ending::Running {
            return Ok(ending);
        }
        // The collector keeps to a small share of one core, however many ranks there are.
        let pause = (started.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        analysis.deliver_captured(false, &mut |call| outlet.captured(call));
        if analysis.found() > found || started >= next_progress {
            let started = Instant::now();
            outlet.outcome(&analysis.outcome(&ending))?;
            (next_progress, found) = (
                Instant::now() + PROGRESS.max(started.elapsed() * 20),
                analysis.found(),
            );
        }
        if !launcher.relay(pause, outlet)? && launcher.child.try_wait()?.is_none() {
            std::thread::sleep(SHORTEST_PAUSE / 5);
        }
    }
}
