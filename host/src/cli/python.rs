//! `warpwatch compare kernels.py`: runs a Python file, and gathers the comparisons that it makes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::base::embedding::embedding;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::progress::Progress;
use crate::gpu::Step;
use crate::measure::Settings;
use crate::results::Results;
use crate::session::supervision::{KnownFailures, Report, RunConfig, Running, SOCKET_VARIABLE};
use crate::session::worker::{receive, send};

const POLL: Duration = Duration::from_millis(20);
/// A function may compile and tune its kernels in its first call, which gets this many timeouts.
const FIRST_CALL_PATIENCE: u32 = 10;

pub struct Script<'a> {
    pub path: &'a Path,
    /// Puts the command's flags over the file's own options.
    pub settings: &'a dyn Fn(Settings) -> Settings,
    pub explains: bool,
    pub timeout: Duration,
    pub progress: &'a dyn Progress,
}

/// Ends the whole process group when it is dropped.
struct Program(Child);

/// How one comparison ended.
enum Ending {
    Done(Box<Results>),
    /// The program gave it up with an exception, or had its results already.
    Left,
    Failed {
        step: Step,
        running: Option<Running>,
        reason: String,
    },
}

/// A comparison, by its place among those that the file makes.
#[derive(Default)]
struct Known {
    known: KnownFailures,
    results: Option<Results>,
}

impl Script<'_> {
    /// What was finished, and why the rest wasn't.
    pub fn run(&self) -> (Option<Results>, Result<()>) {
        interrupt::catch();
        let mut known = Vec::new();
        let ran = loop {
            match self.run_once(&mut known) {
                Ok(true) => break Ok(()),
                Ok(false) => {}
                Err(error) => break Err(error),
            }
        };
        let all = known.into_iter().filter_map(|each| each.results).reduce(|mut all, later| {
            all.append(later);
            all
        });
        let makes_none =
            || Error::in_file(self.path, "it makes no comparison; call `warpwatch.compare` in it");
        let ran = ran.and_then(|()| all.as_ref().map(drop).ok_or_else(makes_none));
        (all.map(|all| Results { interrupted: interrupt::presses() > 0, ..all }), ran)
    }

    /// False if a candidate has failed, and the file is to be run again without it.
    fn run_once(&self, known: &mut Vec<Known>) -> Result<bool> {
        let unstarted = |cause: std::io::Error| Error::in_file(self.path, format!("can't be run: {cause}"));
        self.path.metadata().map_err(unstarted)?;
        let folder = tempfile::tempdir().map_err(unstarted)?;
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).map_err(unstarted)?;
        listener.set_nonblocking(true).map_err(unstarted)?;
        let python = embedding().map_or(OsString::from("python3"), |host| host.interpreter.clone().into());
        let mut command = Command::new(&python);
        command
            .arg("--")
            .arg(self.path)
            .env(SOCKET_VARIABLE, &socket)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let unfound =
            |cause| Error::in_file(self.path, format!("can't be run with {}: {cause}", python.display()));
        let mut program = Program(command.process_group(0).spawn().map_err(unfound)?);

        for place in 0.. {
            let connection = loop {
                let ended = program.ended();
                match (listener.accept(), ended) {
                    _ if interrupt::presses() > 0 => return Err(Error::Interrupted),
                    (Ok((connection, _)), _) => break connection,
                    (Err(cause), _) if cause.kind() != ErrorKind::WouldBlock => return Err(unstarted(cause)),
                    (_, Some(status)) if status.success() => return Ok(true),
                    (_, Some(status)) => {
                        let problem =
                            format!("Python ended outside a comparison ({status}); see its message above");
                        return Err(Error::in_file(self.path, problem));
                    }
                    (_, None) => std::thread::sleep(POLL),
                }
            };
            known.resize_with(known.len().max(place + 1), Known::default);
            match self.follow(connection, &known[place], &mut program)? {
                Ending::Done(results) => {
                    known[place].results = Some(*results);
                    self.progress.advance();
                }
                Ending::Left => {}
                Ending::Failed { step, running, reason } => {
                    let has_learnt = known[place].known.learn(step, running, reason.clone());
                    return if has_learnt { Ok(false) } else { Err(Error::gpu(reason)) };
                }
            }
        }
        unreachable!("the loop has no end")
    }

    fn follow(&self, connection: UnixStream, known: &Known, program: &mut Program) -> Result<Ending> {
        let incoming = connection.try_clone().map_err(Error::gpu)?;
        let (sender, reports) = mpsc::channel();
        std::thread::spawn(move || receive(incoming).try_for_each(|report| sender.send(report)).ok());
        let mut step = Step::Preparing;
        let mut running = None;
        let mut since = Instant::now();
        let reason = loop {
            match reports.recv_timeout(POLL) {
                _ if interrupt::presses() > 0 => return Err(Error::Interrupted),
                Ok(Report::Begin(own)) => {
                    let config = RunConfig {
                        settings: (self.settings)(own),
                        explains: self.explains,
                        known: known.known.clone(),
                        finished: known.results.clone(),
                    };
                    send(&connection, &config).ok();
                }
                Ok(Report::Step(next, by)) => {
                    (step, running, since) = (next, by, Instant::now());
                    if let (Step::FirstCall(_), Some(Running { candidate, .. })) = (step, &running) {
                        self.progress.announce(candidate);
                    }
                }
                Ok(Report::Done(results)) => return Ok(Ending::Done(results)),
                Ok(Report::Lost(reason)) => break reason,
                Err(RecvTimeoutError::Disconnected) if step == Step::Preparing => return Ok(Ending::Left),
                Err(RecvTimeoutError::Disconnected) => {
                    break format!("it ended the process ({})", program.end());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let patience = match step {
                Step::Preparing => Duration::MAX,
                Step::FirstCall(_) => self.timeout * FIRST_CALL_PATIENCE,
                Step::Sampling(expected) => self.timeout + 2 * expected,
                Step::Launching(_) | Step::Recording(_) => self.timeout,
            };
            if since.elapsed() > patience {
                let seconds = patience.as_secs_f64();
                break format!(
                    "timed out: still running after {seconds} s, so it was stopped; if it is just slow, raise --timeout"
                );
            }
        };
        Ok(Ending::Failed { step, running, reason })
    }
}

impl Program {
    fn ended(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten()
    }

    /// A process whose socket has closed may be a moment from its end.
    fn end(&mut self) -> String {
        let deadline = Instant::now() + Duration::from_secs(5);
        while self.ended().is_none() && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
        self.ended().map_or("it stopped answering".into(), |status| status.to_string())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Once the child has been waited for, its number may be another process's.
        if self.ended().is_none() {
            kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
            self.0.wait().ok();
        }
    }
}
