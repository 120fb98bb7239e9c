//! `warpwatch compare kernels.py`: runs a Python file, and gathers the comparisons that it makes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::base::embedding::embedding;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::progress::Progress;
use crate::gpu::Step;
use crate::measure::Settings;
use crate::results::Results;
use crate::session::supervision::{KnownFailures, Report, RunConfig, Running, SOCKET_VARIABLE};
use crate::session::worker::{Event, POLL, ProcessGroup, Watchdog, send};

/// A process whose socket has closed may be this far from its end.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// The current folder is taken off the path, since a file in it could be named as a package is.
const KERNELBENCH: &str = "import sys; sys.path = [each for each in sys.path if each]; import warpwatch._kernelbench as it; it.main()";

pub struct Script<'a> {
    pub path: &'a Path,
    /// With any, the file is a problem in KernelBench's format.
    pub candidates: &'a [PathBuf],
    /// Puts the command's flags over the file's own options.
    pub settings: &'a dyn Fn(Settings) -> Settings,
    pub explains: bool,
    pub timeout: Duration,
    pub progress: &'a dyn Progress,
}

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
    failures: KnownFailures,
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
        let makes_none = || {
            Error::in_file(
                self.path,
                "it makes no comparison; call `warpwatch.compare` in it, or name its candidates after it",
            )
        };
        let ran = ran.and_then(|()| all.as_ref().map(drop).ok_or_else(makes_none));
        (all.map(|all| Results { interrupted: interrupt::presses() > 0, ..all }), ran)
    }

    /// False if a candidate has failed, and the file is to be run again without it.
    fn run_once(&self, known: &mut Vec<Known>) -> Result<bool> {
        let unrunnable = |path, cause: std::io::Error| Error::in_file(path, format!("can't be run: {cause}"));
        let unstarted = |cause| unrunnable(self.path, cause);
        for path in self.candidates.iter().map(PathBuf::as_path).chain([self.path]) {
            path.metadata().map_err(|cause| unrunnable(path, cause))?;
        }
        let folder = tempfile::tempdir().map_err(unstarted)?;
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).map_err(unstarted)?;
        listener.set_nonblocking(true).map_err(unstarted)?;
        let python = embedding().map_or(OsString::from("python3"), |host| host.interpreter.clone().into());
        let mut command = Command::new(&python);
        command
            .args(if self.candidates.is_empty() { &["--"][..] } else { &["-c", KERNELBENCH] })
            .arg(self.path)
            .args(self.candidates)
            .env(SOCKET_VARIABLE, &socket)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let unfound =
            |cause| Error::in_file(self.path, format!("can't be run with {}: {cause}", python.display()));
        let mut program = ProcessGroup::spawn(command).map_err(unfound)?;

        for place in 0.. {
            let connection = loop {
                let ended = program.wait(Duration::ZERO);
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
                    let has_learnt = known[place].failures.learn(step, running, reason.clone());
                    return if has_learnt { Ok(false) } else { Err(Error::gpu(reason)) };
                }
            }
        }
        unreachable!("the loop has no end")
    }

    fn follow(&self, connection: UnixStream, known: &Known, program: &mut ProcessGroup) -> Result<Ending> {
        let mut watchdog = Watchdog::listen(&connection).map_err(Error::gpu)?;
        let mut running = None;
        let reason = loop {
            match watchdog.next(self.timeout) {
                _ if interrupt::presses() > 0 => return Err(Error::Interrupted),
                Event::Message(Report::Begin(own)) => {
                    let config = RunConfig {
                        settings: (self.settings)(own),
                        explains: self.explains,
                        known: known.failures.clone(),
                        finished: known.results.clone(),
                    };
                    send(&connection, &config).ok();
                }
                Event::Message(Report::Step(step, by)) => {
                    watchdog.begin(step);
                    running = by;
                    if let (Step::FirstCall(_), Some(Running { candidate, .. })) = (step, &running) {
                        self.progress.announce(candidate);
                    }
                }
                Event::Message(Report::Done(results)) => return Ok(Ending::Done(results)),
                Event::Message(Report::Lost(reason)) => break reason,
                Event::Closed if watchdog.step() == Step::Preparing => return Ok(Ending::Left),
                Event::Closed => match program.wait(TIME_TO_EXIT) {
                    Some(status) => break format!("it ended the process ({status})"),
                    None => break "it stopped answering".to_owned(),
                },
                Event::TimedOut(error) => break error.to_string(),
                Event::Quiet => {}
            }
        };
        Ok(Ending::Failed { step: watchdog.step(), running, reason })
    }
}
