//! The user's program on one slice, with the threads that feed it and read it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use process_tree::scratch;
use wire::Checksum;
use wire::plan::RunPlan;

use super::cutter::Cutter;
use super::protocol::{Failure, Note, Outcome, Piece};
use super::stderr::Stderr;
use super::{environment, pipes, program_files};
use process_tree::access;

/// Pieces that may wait on each side of the program.
const QUEUED_PIECES: usize = 2;
const READ_BYTES: usize = 256 << 10;
/// Rows that come slowly are still sent on this often.
const FLUSH: Duration = Duration::from_millis(250);

pub enum Output {
    Piece(Piece),
    Note(Note),
}

/// The program's process id until it is reaped, and why it was killed.
#[derive(Default)]
struct ChildState {
    pid: Option<i32>,
    killed: Option<Failure>,
}

#[derive(Default)]
struct Shared {
    child_state: Mutex<ChildState>,
    queued_input: AtomicUsize,
    /// Buffers that have been sent. Using them again saves allocating fresh pages.
    spare: Mutex<Vec<Vec<u8>>>,
}

impl Shared {
    fn child_state(&self) -> MutexGuard<'_, ChildState> {
        self.child_state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn kill(&self, why: Failure) {
        let mut child_state = self.child_state();
        child_state.killed.get_or_insert(why);
        if let Some(pid) = child_state.pid {
            // SAFETY: kill touches no memory. The group's leader is our child, and not yet reaped.
            unsafe { libc::kill(-pid, libc::SIGKILL) };
        }
    }

    /// Writes the input to `target`. A program may stop reading, so after an error it is drained.
    fn write_input(&self, input: Receiver<Vec<u8>>, target: &mut impl Write) -> io::Result<()> {
        let mut written = Ok(());
        for bytes in input {
            written = written.and_then(|()| target.write_all(&bytes));
            self.queued_input.fetch_sub(1, Ordering::Relaxed);
        }
        written
    }
}

pub struct Program {
    shared: Arc<Shared>,
    input: Option<Sender<Vec<u8>>>,
    input_left: u64,
    output: Receiver<Output>,
}

impl Program {
    pub fn start(plan: &RunPlan, slice: usize, rank: u32, scratch: &Path, stderr: &Stderr) -> Self {
        let (input, for_stdin) = mpsc::channel();
        let (sender, output) = mpsc::sync_channel(QUEUED_PIECES);
        let shared = Arc::<Shared>::default();
        let driver = Driver {
            shared: shared.clone(),
            cutter: Cutter::new(plan, slice),
            sender,
            piece_bytes: plan.tuning.piece_bytes,
            buffer: Vec::new(),
            unread: 0,
            outcome: Outcome::default(),
            waited: Duration::ZERO,
        };
        // NumPy cannot load from or save to a pipe, so arrays come and go as files.
        let by_file =
            plan.slices[slice].tile.is_some() || plan.array.as_ref().is_some_and(|array| array.npy);
        let (command, stderr) = (
            environment::command(plan, slice, rank, scratch),
            stderr.clone(),
        );
        thread::spawn(move || driver.run(command, for_stdin, stderr, by_file));
        let input_left = plan.slices[slice].stdin_bytes;
        Self {
            shared,
            input: Some(input).filter(|_| input_left > 0),
            input_left,
            output,
        }
    }

    pub fn wants_input(&self) -> bool {
        self.input.is_some() && self.shared.queued_input.load(Ordering::Relaxed) < QUEUED_PIECES
    }

    pub fn feed(&mut self, bytes: Vec<u8>) {
        self.input_left -= bytes.len() as u64;
        self.shared.queued_input.fetch_add(1, Ordering::Relaxed);
        if self
            .input
            .as_ref()
            .is_some_and(|input| input.send(bytes).is_err())
            || self.input_left == 0
        {
            self.input = None;
        }
    }

    pub fn next_output(&self) -> Option<Output> {
        self.output.try_recv().ok()
    }

    /// Takes back a piece that has been sent.
    pub fn recycle(&self, piece: Piece) {
        if !piece.bytes.is_empty() {
            self.shared.spare().push(piece.bytes);
        }
    }

    pub fn kill(&mut self, why: Failure) {
        self.shared.kill(why);
        self.input = None;
    }
}

struct Driver {
    shared: Arc<Shared>,
    cutter: Cutter,
    sender: SyncSender<Output>,
    piece_bytes: usize,
    /// What is read goes in here. Its first `unread` bytes start a row that has not ended yet.
    buffer: Vec<u8>,
    unread: usize,
    outcome: Outcome,
    waited: Duration,
}

impl Driver {
    fn run(mut self, command: Command, input: Receiver<Vec<u8>>, stderr: Stderr, by_file: bool) {
        let started = Instant::now();
        self.outcome.failure = self.drive(command, input, stderr, by_file).err();
        self.flush();
        self.outcome.elapsed_ms = started.elapsed().as_millis() as u64;
        self.outcome.waited_ms = self.waited.as_millis() as u64;
        let _ = self.sender.send(Output::Note(Note::End(self.outcome)));
    }

    fn drive(
        &mut self,
        mut command: Command,
        input: Receiver<Vec<u8>>,
        stderr: Stderr,
        by_file: bool,
    ) -> Result<(), Failure> {
        let no_scratch = |error: io::Error| match scratch::is_out_of_space(&error) {
            true => out_of_space("could not write its input to a file"),
            false => Failure::new("could not use its scratch folder", error.to_string()),
        };
        let (mut spool, mut read_check) = (None, None);
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        if by_file {
            spool = Some(self.spool(&mut command, input).map_err(no_scratch)?);
        } else {
            let (stdin, mut writer, check) =
                pipes::stdin().map_err(|error| cannot_start(&command, &error))?;
            let shared = self.shared.clone();
            thread::spawn(move || shared.write_input(input, &mut writer));
            command.stdin(stdin);
            read_check = Some(check);
        }
        let mut child = {
            let mut child_state = self.shared.child_state();
            if let Some(why) = child_state.killed.take() {
                return Err(why);
            }
            let child = command
                .spawn()
                .map_err(|error| cannot_start(&command, &error))?;
            child_state.pid = Some(child.id().cast_signed());
            child
        };
        drop(command);
        let stderr_end = child
            .stderr
            .take()
            .map(|pipe| thread::spawn(move || stderr.collect(pipe)));
        if let Some(stdout) = child.stdout.take() {
            pipes::widen(&stdout);
            if let Err(failure) = self.read_all(&mut OwnedFd::from(stdout).into()) {
                self.shared.kill(failure);
            }
        }
        self.reap(child.id());
        self.outcome.ignored_stdin = read_check.is_some_and(pipes::ReadCheck::nothing_was_read);
        self.outcome.stderr_end = stderr_end
            .and_then(|thread| thread.join().ok())
            .unwrap_or_default();
        if let Some(why) = self.shared.child_state().killed.take() {
            return Err(why);
        }
        // Looked at while the files of its stdin and stdout still take their space.
        let failed = |what: String| match scratch::is_full(&tempfile::env::temp_dir()) {
            true => out_of_space(&what),
            false => Failure::new(what, ""),
        };
        match (self.outcome.exit_code, self.outcome.signal) {
            (_, Some(signal)) => {
                return Err(failed(format!(
                    "was killed by signal {signal}{}",
                    signal_name(signal)
                )));
            }
            (Some(0), _) => {}
            (code, _) => {
                return Err(failed(format!("exited with code {}", code.unwrap_or(-1))));
            }
        }
        if let Some(mut stdout) = spool {
            stdout.rewind().map_err(no_scratch)?;
            self.read_all(&mut stdout)?;
        }
        // A last row with no newline counts only if the program succeeded.
        self.cut(true)
    }

    /// Puts all the input in a file as the program's stdin, and gives the file that is its stdout.
    fn spool(&mut self, command: &mut Command, input: Receiver<Vec<u8>>) -> io::Result<File> {
        let (mut stdin, stdout, started) =
            (tempfile::tempfile()?, tempfile::tempfile()?, Instant::now());
        self.shared.write_input(input, &mut stdin)?;
        self.waited += started.elapsed();
        stdin.rewind()?;
        command.stdin(stdin).stdout(stdout.try_clone()?);
        Ok(stdout)
    }

    fn read_all(&mut self, stdout: &mut File) -> Result<(), Failure> {
        let mut flushed = Instant::now();
        loop {
            if self.cutter.ready_bytes() >= self.piece_bytes
                || (self.cutter.ready_bytes() > 0
                    && !readable(stdout, FLUSH.checked_sub(flushed.elapsed())))
            {
                self.flush();
                flushed = Instant::now();
            }
            let end = self.unread + READ_BYTES.min(self.piece_bytes);
            self.buffer.resize(self.buffer.len().max(end), 0);
            match stdout.read(&mut self.buffer[self.unread..end]) {
                Ok(0) => return Ok(()),
                Ok(len) => self.unread += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => {
                    return Err(Failure::new("could not be read from", error.to_string()));
                }
            }
            self.cut(false)?;
        }
    }

    fn cut(&mut self, eof: bool) -> Result<(), Failure> {
        let taken = self.cutter.take(&self.buffer[..self.unread], eof);
        if let Some(heading) = self.cutter.take_heading() {
            let _ = self.sender.send(Output::Note(Note::Heading(heading)));
        }
        if let taken @ 1.. = taken? {
            self.buffer.copy_within(taken..self.unread, 0);
            self.unread -= taken;
        }
        if self.unread > table::MAX_ROW_BYTES {
            return Err(Failure::new(
                "printed a row of more than 16 MiB",
                "end each row with a newline and close every quote, or use binary output",
            ));
        }
        Ok(())
    }

    /// Waits while the master is behind, which in turn makes the program wait.
    fn flush(&mut self) {
        if self.cutter.ready_bytes() == 0 {
            return;
        }
        let spare = self.shared.spare().pop();
        let (bytes, rows) = self.cutter.take_ready(spare);
        let checksum = Checksum::of(&bytes);
        self.outcome.rows += rows;
        self.outcome.bytes += bytes.len() as u64;
        self.outcome.checksum = self.outcome.checksum.then(checksum, bytes.len() as u64);
        let started = Instant::now();
        let _ = self.sender.send(Output::Piece(Piece {
            bytes,
            rows,
            checksum,
        }));
        self.waited += started.elapsed();
    }

    /// Waits for the program to end, ends what it left running, and notes what it used.
    fn reap(&mut self, pid: u32) {
        let mut status = 0;
        // SAFETY: both structs are plain numbers, and valid places to write. WNOWAIT leaves the
        // child a zombie, so its id names our own group until `wait4`, which is under the lock.
        let usage = unsafe {
            let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = std::mem::zeroed();
            while libc::waitid(libc::P_PID, pid, &mut info, libc::WEXITED | libc::WNOWAIT) != 0
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
            let mut child_state = self.shared.child_state();
            libc::kill(-pid.cast_signed(), libc::SIGKILL);
            child_state.pid = None;
            (libc::wait4(pid.cast_signed(), &mut status, 0, &mut usage) > 0).then_some(usage)
        };
        let Some(usage) = usage else { return };
        let ms = |time: libc::timeval| (time.tv_sec * 1000 + time.tv_usec / 1000).cast_unsigned();
        self.outcome.cpu_ms = Some(ms(usage.ru_utime) + ms(usage.ru_stime));
        self.outcome.peak_memory_bytes = Some(usage.ru_maxrss.cast_unsigned() * 1024);
        self.outcome.exit_code = libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status));
        self.outcome.signal = libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status));
    }
}

fn out_of_space(what: &str) -> Failure {
    let message = scratch::full_message(&tempfile::env::temp_dir());
    Failure::new(
        what,
        message.replacen("The", "the", 1).trim_end_matches('.'),
    )
}

fn cannot_start(command: &Command, error: &io::Error) -> Failure {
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

/// Whether there is something to read within `timeout`. `None` means that the time is up.
fn readable(source: &File, timeout: Option<Duration>) -> bool {
    timeout.is_some_and(|timeout| pipes::poll(source, libc::POLLIN, timeout.as_millis() as i32))
}
