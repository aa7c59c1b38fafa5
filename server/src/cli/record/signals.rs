//! Gives a watcher's command each signal once.
//!
//! Launchers and terminals signal a whole process group or job step, which holds the command already, while `kill`
//! signals the watcher alone. Nothing in a signal says which it was. So a third process, the witness, sits in the
//! same group with its signals blocked: what is pending there as well is not passed on.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2, SIGXCPU};
use process_tree::tree::{Signal, become_subreaper, end_with_parent, kill_descendants, signal};
use rustix::process::{Resource, Rlimit, setrlimit};
use trace_format::watched::End;

const PASSED_ON: [i32; 10] = [
    SIGHUP,
    SIGINT,
    SIGQUIT,
    libc::SIGABRT,
    SIGUSR1,
    SIGUSR2,
    SIGALRM,
    SIGTERM,
    SIGURG,
    SIGXCPU,
];
/// Slurm signals the processes of a step one after another.
const BROADCAST_TIME: Duration = Duration::from_millis(30);

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: these only fill in the set.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals
            .iter()
            .for_each(|&one| _ = libc::sigaddset(&mut set, one));
        set
    }
}

/// Changes this thread's mask, and gives the one before.
fn mask(how: i32, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of(&[]);
    // SAFETY: both sets are valid. The call is also safe between fork and exec.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

struct Witness(Child);

impl Witness {
    /// It inherits the blocked signals, and waits on a pipe that closes when the watcher ends.
    fn start() -> Option<Self> {
        let mut cat = Command::new("cat");
        cat.env_remove("LD_PRELOAD").stdin(Stdio::piped());
        let silent = cat.stdout(Stdio::null()).stderr(Stdio::null());
        silent.spawn().ok().map(Self)
    }

    /// A bit for each signal that it has been sent.
    fn pending(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let pending = status
            .lines()
            .find_map(|line| line.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(pending.trim(), 16).ok()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Relay {
    awaited: libc::sigset_t,
    /// The mask that the command would have had without a watcher.
    inherited: libc::sigset_t,
    witness: Option<Witness>,
}

impl Relay {
    /// Must come before any other thread starts. It sets no handler, so an ignored signal stays so for the command.
    pub fn start() -> io::Result<Self> {
        let awaited = set_of(&[&PASSED_ON[..], &[SIGCHLD]].concat());
        // SAFETY: sets a default. While SIGCHLD is ignored, there is no telling how a child ended.
        unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
        Ok(Self {
            awaited,
            inherited: mask(libc::SIG_BLOCK, &awaited),
            witness: Witness::start(),
        })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let inherited = self.inherited;
        let restore = move || Ok(_ = mask(libc::SIG_SETMASK, &inherited));
        // SAFETY: between fork and exec this only makes a system call.
        unsafe { end_with_parent(command, Signal::KILL).pre_exec(restore) }.spawn()
    }

    /// Waits for the command's end. It is ended, with exit code 1, if `must_stop` holds after a [`wake`].
    pub fn wait(mut self, mut child: Child, must_stop: impl Fn() -> bool) -> io::Result<End> {
        // A bit for each signal: all that the watcher got, and those known to have reached the command as well.
        let (mut received, mut shared) = (0u64, 0u64);
        let bit = |signal: i32| 1u64 << (signal - 1);
        loop {
            let mut number = 0;
            // SAFETY: the set is valid, and its signals are blocked in every thread.
            unsafe { libc::sigwait(&self.awaited, &mut number) };
            if PASSED_ON.contains(&number) {
                received |= bit(number);
                std::thread::sleep(BROADCAST_TIME);
                if let Some(pending @ 1..) = self.witness.as_ref().and_then(Witness::pending) {
                    shared |= pending;
                    self.witness = Witness::start();
                }
                if shared & bit(number) == 0
                    && let Some(passed) = Signal::from_named_raw(number)
                {
                    signal(child.id().cast_signed(), passed);
                }
                shared &= !bit(number);
            }
            if let Some(status) = child.try_wait()? {
                return Ok(match status.signal() {
                    Some(own) if received & (bit(own) | bit(SIGTERM)) == 0 => End::Killed(own),
                    Some(sent) => End::Terminated(sent),
                    None => End::Exited(status.code().unwrap_or(1)),
                });
            }
            if must_stop() {
                // The halted process may be a script's child.
                self.witness = None;
                become_subreaper();
                kill_descendants();
                return Ok(End::Exited(1));
            }
        }
    }
}

/// Has [`Relay::wait`] look at its `must_stop`.
pub fn wake() {
    signal(std::process::id().cast_signed(), Signal::CHILD);
}

/// Ends this process as the command ended, but without a core file, which would replace the command's.
pub fn die_of(signal: i32) -> ExitCode {
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    // SAFETY: sets a default, and raises the signal.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
        libc::raise(signal);
    }
    ExitCode::from(128u8.wrapping_add(signal as u8))
}
