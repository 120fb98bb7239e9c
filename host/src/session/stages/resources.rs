//! What the stages work with, and what they hand on.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::base::error::Error;
use crate::base::interrupt;
use crate::diagnose::{Case, Outcome, Subject, diagnose};
use crate::measure::Settings;
use crate::plan::Comparison;
use crate::results;
use crate::session::code::CodeStore;
use crate::session::connection::Connection;
use crate::session::executor::{Request, RequestFailure};

pub(crate) struct Options {
    pub settings: Settings,
    /// Adds Nsight Compute's figures, from a separate run.
    pub counters: bool,
    /// Whether causes are measured.
    pub explains: bool,
    /// The first kernels of each comparison are a saved baseline's.
    pub is_gated: bool,
    /// Every configuration of a long sweep gets every check, since the exit status rests on them.
    pub checks_all: bool,
}

/// One configuration that has been timed.
pub(crate) struct Measured {
    pub results: results::Comparison,
    /// What its results were drawn from. None if an earlier run measured it.
    pub outcome: Option<Outcome>,
}

pub(crate) struct Resources<'a> {
    pub options: &'a Options,
    pub code: &'a mut CodeStore,
    pub gpu: &'a mut Connection,
}

impl Resources<'_> {
    /// The request is given the code that it needs. `timeout` is the longest that one launch may take.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: Request,
        timeout: Duration,
    ) -> Result<T, RequestFailure> {
        let modules = self.code.modules(request.modules());
        self.gpu.ask(request, modules, timeout)
    }

    /// The same, for work that Ctrl-C may cut short with nothing to show.
    pub fn ask_unless_interrupted<T: DeserializeOwned>(
        &mut self,
        request: Request,
        timeout: Duration,
    ) -> Result<T, RequestFailure> {
        let interrupted = || (interrupt::presses() > 0).then(|| RequestFailure::unsent(Error::Interrupted));
        match interrupted() {
            Some(failure) => Err(failure),
            None => self.ask(request, timeout).map_err(|failure| interrupted().unwrap_or(failure)),
        }
    }

    pub fn diagnose(&self, comparison: &Comparison, outcome: &Outcome) -> results::Comparison {
        let mut subjects = Subject::all_of(comparison);
        for (subject, seen) in subjects.iter_mut().zip(&outcome.kernels) {
            let launches = subject.work.launches(&seen.launches);
            subject.facts = subject.work.main_launch(&seen.launches).and_then(|main| self.code.facts(&main));
            subject.facts_by_launch = launches.iter().map(|launch| self.code.facts(launch)).collect();
        }
        diagnose(&Case {
            comparison,
            subjects: &subjects,
            outcome,
            device: self.gpu.device.as_ref(),
            arch: self.code.arch,
            settings: &self.options.settings,
            is_gated: self.options.is_gated,
        })
    }
}
