//! Starts the program once for a slice, which it reads on stdin.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use super::child::{Child, cannot_start, no_scratch};
use super::cutter::Cutter;
use super::environment::Setting;
use super::feed;
use super::pipes::{self, ReadCheck};
use super::protocol::Failure;
use super::sink::{Reader, Sink};

pub fn run(setting: &Setting, child: &Child, slice: usize, input: feed::Receiver, mut sink: Sink) {
    let mut reader = Reader::new(Cutter::new(&setting.plan, slice));
    let done = drive(setting, child, slice, input, &mut reader, &mut sink);
    reader.flush(&mut sink);
    let done = setting.folder().collect(done, None, &mut sink);
    sink.end(done.err());
}

fn drive(
    setting: &Setting,
    child: &Child,
    slice: usize,
    input: feed::Receiver,
    reader: &mut Reader,
    sink: &mut Sink,
) -> Result<(), Failure> {
    let (plan, slice) = (&setting.plan, &setting.plan.slices[slice]);
    let mut command = setting.command(&setting.words, Some(slice));
    let mut read_all = |stdout: &mut File, sink: &mut Sink| {
        while reader.read_into(sink, stdout)? {
            reader.cut_into(sink, false)?;
        }
        Ok(())
    };
    // NumPy cannot load from or save to a pipe, so arrays come and go as files.
    if slice.tile.is_some() || plan.array.as_ref().is_some_and(|array| array.npy) {
        let (_stdin, mut stdout) = use_files(&mut command, input, sink).map_err(no_scratch)?;
        follow(setting, child, command, None, sink, &mut read_all)?;
        stdout.rewind().map_err(no_scratch)?;
        read_all(&mut stdout, sink)?;
    } else {
        let stdin = use_pipes(&mut command, input)?;
        follow(setting, child, command, Some(stdin), sink, read_all)?;
    }
    // A last row with no newline counts only if the program succeeded.
    reader.cut_into(sink, true)
}

/// Has a thread write the input to the program's stdin.
pub fn use_pipes(command: &mut Command, input: feed::Receiver) -> Result<ReadCheck, Failure> {
    let (stdin, mut writer, check) =
        pipes::stdin().map_err(|error| cannot_start(command, &error))?;
    thread::spawn(move || input.copy_to(&mut writer));
    command.stdin(stdin).stdout(Stdio::piped());
    Ok(check)
}

/// Puts all the input in a file, and gives the files that are the program's stdin and stdout.
fn use_files(
    command: &mut Command,
    input: feed::Receiver,
    sink: &mut Sink,
) -> io::Result<(File, File)> {
    let (mut stdin, stdout, started) =
        (tempfile::tempfile()?, tempfile::tempfile()?, Instant::now());
    input.copy_to(&mut stdin)?;
    sink.waited += started.elapsed();
    stdin.rewind()?;
    command
        .stdin(stdin.try_clone()?)
        .stdout(stdout.try_clone()?);
    Ok((stdin, stdout))
}

/// Runs the command to its end. If its stdout is a pipe, `read_all` reads that meanwhile.
pub fn follow(
    setting: &Setting,
    child: &Child,
    command: Command,
    stdin: Option<ReadCheck>,
    sink: &mut Sink,
    read_all: impl FnOnce(&mut File, &mut Sink) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut process = child.spawn(command, stdin)?;
    let stderr = setting.stderr.clone();
    let stderr_end = process
        .stderr
        .take()
        .map(|pipe| thread::spawn(move || stderr.collect(pipe)));
    if let Some(stdout) = process.stdout.take() {
        pipes::widen(&stdout);
        if let Err(failure) = read_all(&mut OwnedFd::from(stdout).into(), sink) {
            child.kill(failure);
        }
    }
    let outcome = &mut sink.outcome;
    outcome.exit = child.reap(process.id());
    let startup = child.close_stdin();
    outcome.ignored_stdin = startup.is_none();
    outcome.startup_ms = startup.unwrap_or_default().as_millis() as u64;
    outcome.exit.stderr_end = stderr_end
        .and_then(|thread| thread.join().ok())
        .unwrap_or_default();
    child.judge(&outcome.exit)
}
