//! Lets the command watch over a program that makes comparisons, so that a crash or a hang loses one candidate.
//!
//! The program says what it is about to launch. When it ends badly, the command runs it again: comparisons that were
//! finished get their results back at once, and the one in hand goes on without the candidate at fault.

use std::os::unix::net::UnixStream;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::worker::{receive, send};
use crate::base::error::{Error, Result};
use crate::check::Trial;
use crate::gpu::Step;
use crate::measure::Settings;
use crate::results::Results;

/// Holds the path of the command's socket.
pub(crate) const SOCKET_VARIABLE: &str = "WARPWATCH_SUPERVISOR";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Running {
    pub candidate: String,
    /// It runs with probes, or as a what-if.
    pub is_rewritten: bool,
    pub trial: Option<Trial>,
}

/// From the program. Each comparison has a connection of its own, which starts with `Begin`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    Begin(Settings),
    Step(Step, Option<Running>),
    /// The GPU can't be used again, for this reason.
    Lost(String),
    Done(Box<Results>),
}

/// The command's answer to `Begin`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunConfig {
    pub settings: Settings,
    pub explains: bool,
    pub known: KnownFailures,
    /// From an earlier run of the program.
    pub finished: Option<Results>,
}

/// What earlier attempts at one comparison have shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownFailures {
    /// Each with its reason.
    pub left_out: IndexMap<String, String>,
    /// Candidates that failed only when they were rewritten.
    pub not_rewritten: IndexMap<String, String>,
    /// Candidates that failed only in a trial, each with that trial and its reason.
    pub stopped: Vec<(String, Trial, String)>,
    /// Every sample is launched alone, since one of them failed.
    pub one_at_a_time: bool,
}

impl KnownFailures {
    /// False if there is nothing to learn, so that another attempt would end the same way.
    pub fn learn(&mut self, step: Step, running: Option<Running>, reason: String) -> bool {
        match (running, step) {
            (Some(Running { candidate, is_rewritten: true, .. }), _) => {
                self.not_rewritten.insert(candidate, reason).is_none()
            }
            (Some(Running { candidate, trial: Some(trial), .. }), _) => {
                let is_new = self.why_stopped(&candidate, trial).is_none();
                self.stopped.push((candidate, trial, reason));
                is_new
            }
            (Some(Running { candidate, .. }), _) => self.left_out.insert(candidate, reason).is_none(),
            (None, Step::Sampling(_)) => !std::mem::replace(&mut self.one_at_a_time, true),
            (None, _) => false,
        }
    }

    pub fn why_stopped(&self, candidate: &str, trial: Trial) -> Option<&str> {
        Some(&self.stopped.iter().find(|each| each.0 == candidate && each.1 == trial)?.2)
    }
}

/// The program's side of one comparison.
pub(crate) struct Supervisor {
    socket: UnixStream,
    pub known: KnownFailures,
}

impl Supervisor {
    /// None unless the command started this program.
    pub fn find(settings: Settings) -> Result<Option<(Rc<Self>, RunConfig)>> {
        let Some(path) = std::env::var_os(SOCKET_VARIABLE) else { return Ok(None) };
        let unreachable = |cause| {
            Error::Input(format!("the command that {SOCKET_VARIABLE} names can't be reached: {cause}"))
        };
        let socket = UnixStream::connect(path).map_err(unreachable)?;
        send(&socket, &Report::Begin(settings)).map_err(unreachable)?;
        let config = receive::<RunConfig>(socket.try_clone().map_err(unreachable)?).next();
        let config = config.ok_or_else(|| {
            Error::Input("the warpwatch command and the Python package are of different versions".into())
        })?;
        Ok(Some((Rc::new(Self { socket, known: config.known.clone() }), config)))
    }

    pub fn announce(&self, step: Step, running: Option<Running>) {
        self.tell(&Report::Step(step, running));
    }

    /// The command ends this process when it hears it.
    pub fn give_up(&self, fault: &Error) {
        self.tell(&Report::Lost(fault.to_string()));
        self.socket.try_clone().into_iter().flat_map(receive::<()>).for_each(drop);
    }

    pub fn finish(&self, results: &Results) {
        self.tell(&Report::Done(Box::new(results.clone())));
    }

    /// If the command has gone, so will this process.
    fn tell(&self, report: &Report) {
        send(&self.socket, report).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_failure_teaches_something_once() {
        let running = |is_rewritten, trial| Some(Running { candidate: "b".into(), is_rewritten, trial });
        let mut known = KnownFailures::default();
        for (step, running) in [
            (Step::Sampling(Duration::ZERO), None),
            (Step::Preparing, running(true, None)),
            (Step::Preparing, running(false, Some(Trial::State))),
            (Step::Preparing, running(false, None)),
        ] {
            assert!(known.learn(step, running.clone(), "fault".into()));
            assert!(!known.learn(step, running, "fault".into()));
        }
        assert!(
            known.one_at_a_time && known.left_out.contains_key("b") && known.not_rewritten.contains_key("b")
        );
        assert!(!known.learn(Step::Preparing, None, "fault".into()));
    }
}
