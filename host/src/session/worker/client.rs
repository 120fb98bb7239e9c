//! The parent's side: starts a worker, waits for its answers, and kills it when it hangs.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::protocol::{Reply, send};
use super::watchdog::{Event, ProcessGroup, Watchdog};
use crate::base::embedding::embedding;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::module::{Module, ModuleId};
use crate::gpu::Step;
use crate::results::Device;
use crate::session::executor::{Request, RequestFailure};

/// After Ctrl-C, a worker has this long to hand over what it has.
const GRACE: Duration = Duration::from_secs(1);
/// What a driver answers when another process has the GPU: "device unavailable", and in older releases "invalid
/// device". A wrong ordinal never gets that far.
const TAKEN: [u32; 2] = [46, 101];
/// The driver may still be clearing up after a worker that has ended.
const RETRIES: usize = 5;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// How to start a worker.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spawn {
    pub device: u32,
    /// The longest that one launch may take.
    pub timeout: Duration,
    pub env: Vec<(&'static str, OsString)>,
    /// A program that runs the worker, and its arguments.
    pub wrapper: Vec<OsString>,
}

pub(crate) struct Worker {
    pub device: Device,
    child: ProcessGroup,
    socket: UnixStream,
    watchdog: Watchdog<Reply>,
    /// The longest that one launch may take.
    pub timeout: Duration,
    sent: HashSet<ModuleId>,
    usable: bool,
}

/// A worker that has said what its GPU is, and is still making a context on it.
pub(crate) struct Starting(Worker);

impl Starting {
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub fn wait(mut self) -> Result<Worker> {
        self.0.answer::<()>()?;
        Ok(self.0)
    }
}

impl Spawn {
    /// `begun` is the first attempt, if one has been made.
    pub fn start(&self, mut begun: Option<Starting>) -> Result<Worker> {
        let mut retries = 0..RETRIES;
        loop {
            match begun.take().map_or_else(|| self.begin(), Ok).and_then(Starting::wait) {
                Err(error) if error.driver_code().is_some_and(|code| TAKEN.contains(&code)) => {
                    if retries.next().is_none() {
                        return Err(error.with_cure(
                            "the GPU may be in exclusive-process mode, with another process on it; wait for that one, \
                             or choose another --device",
                        ));
                    }
                }
                other => return other,
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }

    pub fn begin(&self) -> Result<Starting> {
        let unstarted = |cause| Error::gpu(format!("can't start the GPU worker: {cause}"));
        let mut words = self.wrapper.clone();
        match embedding() {
            Some(python) => words.extend([&python.interpreter, &python.script].map(OsString::from)),
            None => words.push(std::env::current_exe().map_err(unstarted)?.into()),
        }
        words.extend(["worker".into(), self.device.to_string().into()]);
        let (socket, theirs) = UnixStream::pair().map_err(unstarted)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(self.env.clone()).stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        // The worker runs one stream, and each further queue costs host memory and start-up time.
        command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
        let mut worker = Worker {
            device: Device::default(),
            child: ProcessGroup::spawn(command).map_err(unstarted)?,
            watchdog: Watchdog::listen(&socket).map_err(unstarted)?,
            socket,
            timeout: self.timeout,
            sent: HashSet::new(),
            usable: true,
        };
        worker.device = worker.answer()?;
        Ok(Starting(worker))
    }
}

impl Worker {
    pub fn is_usable(&self) -> bool {
        self.usable
    }

    /// Sends those of the modules that the worker doesn't have yet.
    pub fn supply(&mut self, modules: Vec<&Module>) -> Result<()> {
        for module in modules {
            if self.sent.insert(module.id) {
                self.ask::<()>(&Request::Add(module.clone()))?;
            }
        }
        Ok(())
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, RequestFailure> {
        match send(&self.socket, request) {
            Ok(()) => self.answer(),
            Err(cause) => {
                Err(self.abandon(Error::gpu(format!("can't reach the GPU worker: {cause}")), Step::Preparing))
            }
        }
    }

    /// Lets the worker end by itself, so that a wrapper can write its report.
    pub fn dismiss(mut self) {
        self.socket.shutdown(std::net::Shutdown::Write).ok();
        self.child.wait(self.timeout);
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T, RequestFailure> {
        self.watchdog.begin(Step::Preparing);
        let presses = interrupt::presses();
        let mut interrupted_at = None;
        loop {
            let step = self.watchdog.step();
            match self.watchdog.next(self.timeout) {
                Event::Message(Reply::Step(next)) => self.watchdog.begin(next),
                Event::Message(Reply::Done(value)) => {
                    let garbled =
                        |cause| Error::gpu(format!("the GPU worker's answer can't be read: {cause}"));
                    return serde_json::from_value(value)
                        .map_err(|cause| RequestFailure::during(step, garbled(cause)));
                }
                Event::Message(Reply::Failed { error, usable: true }) => {
                    return Err(RequestFailure::during(step, error));
                }
                Event::Message(Reply::Failed { error, usable: false }) => {
                    return Err(self.abandon(error, step));
                }
                Event::TimedOut(error) => {
                    return Err(RequestFailure { timed_out: true, ..self.abandon(error, step) });
                }
                Event::Closed => {
                    let status = self.child.kill().map(|status| status.to_string()).unwrap_or_default();
                    return Err(self.abandon(Error::gpu(format!("the GPU worker ended ({status})")), step));
                }
                Event::Quiet => {}
            }
            if interrupt::presses() > presses && interrupted_at.is_none() {
                self.child.signal(Signal::INT);
                interrupted_at = Some(Instant::now());
            }
            if interrupt::presses() > presses + 1
                || interrupted_at.is_some_and(|at| at.elapsed() > GRACE + self.watchdog.expected())
            {
                return Err(self.abandon(Error::Interrupted, self.watchdog.step()));
            }
        }
    }

    fn abandon(&mut self, error: Error, step: Step) -> RequestFailure {
        self.usable = false;
        self.child.kill();
        RequestFailure::during(step, error)
    }
}
