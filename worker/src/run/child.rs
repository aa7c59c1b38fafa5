//! One process of the user's program at a time: starts it, times it, kills it and says how it ended.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use process_tree::{access, scratch};
use wire::program_files;
use wire::valid::RunSpec;

use super::pipes::ReadCheck;
use super::protocol::{Exit, Failure};

/// A longer gap between rounds means that the store or the cluster holds the job up, which is not
/// counted against the program.
const LONGEST_TICK: Duration = Duration::from_secs(1);
/// A cluster that ends a job signals all its processes. Waiting this long before such a death is
/// reported lets the rank go too, so that the two do not cost an attempt each.
const AFTER_SIGNAL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    /// Until it is reaped.
    pid: Option<i32>,
    /// Why this process was killed.
    killed: Option<Failure>,
    /// Why no other may start.
    stopped: Option<Failure>,
    /// How long it has run, and when that was last worked out.
    clock: Option<(Duration, Instant)>,
    stdin: Option<ReadCheck>,
    /// How long it was seen to run without reading its stdin.
    startup: Duration,
}

impl State {
    fn kill(&mut self, why: Failure) {
        self.killed.get_or_insert(why);
        if let Some(pid) = self.pid {
            // SAFETY: kill touches no memory. The group's leader is our child, and not yet reaped.
            unsafe { libc::kill(-pid, libc::SIGKILL) };
        }
    }
}

pub struct Child {
    state: Mutex<State>,
    timeout_s: Option<f64>,
    is_retried: bool,
}

impl Child {
    pub fn new(spec: &RunSpec) -> Self {
        Self {
            state: Mutex::default(),
            timeout_s: spec.slice_timeout_s,
            is_retried: spec.retries > 0,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Its stderr is a pipe. `stdin` is there if that is a pipe too.
    pub fn spawn(
        &self,
        mut command: Command,
        stdin: Option<ReadCheck>,
    ) -> Result<process::Child, Failure> {
        let mut state = self.state();
        if let Some(why) = &state.stopped {
            return Err(why.clone());
        }
        let child = command.stderr(Stdio::piped()).process_group(0).spawn();
        let child = child.map_err(|error| cannot_start(&command, &error))?;
        *state = State {
            pid: Some(child.id().cast_signed()),
            clock: Some((Duration::ZERO, Instant::now())),
            stdin,
            ..State::default()
        };
        Ok(child)
    }

    /// Kills the process that runs now.
    pub fn kill(&self, why: Failure) {
        self.state().kill(why);
    }

    /// Kills it, and lets no other start.
    pub fn stop(&self, why: Failure) {
        let mut state = self.state();
        state.kill(why.clone());
        state.stopped.get_or_insert(why);
    }

    pub fn stopped(&self) -> Option<Failure> {
        self.state().stopped.clone()
    }

    /// Called in every round. Kills a process whose time is up.
    pub fn tick(&self) {
        let mut state = self.state();
        let Some((ran, since)) = state.clock else {
            return;
        };
        let ran = ran + since.elapsed().min(LONGEST_TICK);
        state.clock = Some((ran, Instant::now()));
        if state
            .stdin
            .as_ref()
            .is_some_and(ReadCheck::nothing_was_read)
        {
            state.startup = ran;
        }
        if let Some(limit) = self.timeout_s.filter(|&limit| ran.as_secs_f64() > limit) {
            state.kill(Failure::new(
                format!("ran past the slice timeout of {limit} s"),
                "",
            ));
        }
    }

    /// Gives a streamed program the whole of its time again.
    pub fn reset_clock(&self) {
        let mut state = self.state();
        state.clock = state.pid.map(|_| (Duration::ZERO, Instant::now()));
    }

    /// Called while a streamed program has nothing to do. Once its input has ended, it has to exit.
    pub fn pause_clock(&self) {
        if self.state().stdin.as_ref().is_some_and(ReadCheck::is_open) {
            self.reset_clock();
        }
    }

    pub fn has_read_all(&self) -> bool {
        self.state()
            .stdin
            .as_ref()
            .is_some_and(ReadCheck::all_was_read)
    }

    /// How long the process took to read its stdin; None if it never did. Whoever still writes to
    /// that pipe is then let go.
    pub fn close_stdin(&self) -> Option<Duration> {
        let mut state = self.state();
        let is_unread = state
            .stdin
            .take()
            .is_some_and(|stdin| stdin.nothing_was_read());
        (!is_unread).then_some(state.startup)
    }

    /// Waits for the process to end, ends what it left running, and notes what it used.
    pub fn reap(&self, pid: u32) -> Exit {
        has_exited(pid, true);
        let (mut state, mut status) = (self.state(), 0);
        (state.pid, state.clock) = (None, None);
        // SAFETY: `usage` is plain numbers, and a valid place to write. The child is a zombie, so
        // its id names our own group until `wait4`.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::kill(-pid.cast_signed(), libc::SIGKILL);
            (libc::wait4(pid.cast_signed(), &mut status, 0, &mut usage) > 0).then_some(usage)
        };
        let ms = |time: libc::timeval| (time.tv_sec * 1000 + time.tv_usec / 1000).cast_unsigned();
        usage.map_or_else(Exit::default, |usage| Exit {
            code: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
            signal: libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)),
            cpu_ms: Some(ms(usage.ru_utime) + ms(usage.ru_stime)),
            peak_memory_bytes: Some(usage.ru_maxrss.cast_unsigned() * 1024),
            stderr_end: String::new(),
        })
    }

    /// Whether the process that was reaped last succeeded. To notice a full disk, this must be
    /// asked while the files of its stdin and stdout still take their space.
    pub fn judge(&self, exit: &Exit) -> Result<(), Failure> {
        if let Some(why) = self.state().killed.take() {
            return Err(why);
        }
        if self.is_retried && matches!(exit.signal, Some(libc::SIGTERM | libc::SIGKILL)) {
            std::thread::sleep(AFTER_SIGNAL);
        }
        let what = match (exit.code, exit.signal) {
            (_, Some(signal)) => format!("was killed by signal {signal}{}", signal_name(signal)),
            (Some(0), _) => return Ok(()),
            (code, _) => format!("exited with code {}", code.unwrap_or(-1)),
        };
        Err(match scratch::is_full(&tempfile::env::temp_dir()) {
            true => out_of_space(&what),
            false => Failure::new(what, ""),
        })
    }
}

/// Leaves the child to be reaped.
pub fn has_exited(pid: u32, wait: bool) -> bool {
    let options = libc::WEXITED | libc::WNOWAIT | if wait { 0 } else { libc::WNOHANG };
    // SAFETY: `info` is plain numbers, and a valid place to write.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while libc::waitid(libc::P_PID, pid, &mut info, options) != 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return true;
            }
        }
        info.si_pid() != 0
    }
}

pub fn no_scratch(error: io::Error) -> Failure {
    match scratch::is_out_of_space(&error) {
        true => out_of_space("could not write its input or output to a file"),
        false => Failure::new("could not use its scratch folder", error.to_string()),
    }
}

fn out_of_space(what: &str) -> Failure {
    let message = scratch::full_message(&tempfile::env::temp_dir());
    Failure::new(
        what,
        message.replacen("The", "the", 1).trim_end_matches('.'),
    )
}

pub fn cannot_start(command: &Command, error: &io::Error) -> Failure {
    let cwd = command.get_current_dir().unwrap_or(Path::new("."));
    let places = program_files::search_path(command);
    let why = match error.kind() {
        _ if let Some(why) = access::folder_problem(cwd) => format!("the folder {} {why}", cwd.display()),
        io::ErrorKind::PermissionDenied
            if !places.iter().any(|place| place.exists())
                && let Some(closed) = places.iter().find(|place| access::is_closed(place)) =>
        {
            let folder = closed.parent().unwrap_or(closed).display();
            format!("it was not found, and {folder} {}", access::CLOSED)
        }
        io::ErrorKind::NotFound if command.get_program().as_encoded_bytes().contains(&b' ') => {
            "no shell reads the command; give each word by itself, or use sh -c '…'".into()
        }
        io::ErrorKind::NotFound => "the program (or the interpreter on its first line) was not found; check its name and PATH".into(),
        io::ErrorKind::PermissionDenied => "it is not executable; use chmod +x, or name its interpreter first".into(),
        io::ErrorKind::InvalidInput => "a program cannot be given a NUL character".into(),
        _ => error.to_string(),
    };
    Failure::new(
        format!("could not start `{}`", command.get_program().display()),
        why,
    )
}

fn signal_name(signal: i32) -> &'static str {
    match signal {
        libc::SIGSEGV => " (SIGSEGV, a segmentation fault)",
        libc::SIGKILL => " (SIGKILL, often for want of memory)",
        libc::SIGABRT => " (SIGABRT)",
        libc::SIGBUS => " (SIGBUS)",
        libc::SIGFPE => " (SIGFPE)",
        libc::SIGILL => " (SIGILL)",
        libc::SIGINT => " (SIGINT)",
        libc::SIGPIPE => " (SIGPIPE)",
        libc::SIGTERM => " (SIGTERM)",
        _ => "",
    }
}
