//! The first stage: the quick checks, and the times.

use super::counters;
use super::peers::Peers;
use super::recovery::run_recovering;
use super::resources::Resources;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::code::{self, Shape};
use crate::diagnose::{KernelOutcome, Outcome};
use crate::plan::{Candidate, Comparison, Failure, Launch};
use crate::results;
use crate::session::code::CodeStore;
use crate::session::executor::{Goal, Purpose, run_on_cpu};

pub(crate) fn time(
    resources: &mut Resources,
    plan: &Comparison,
    peers: &mut Peers,
    may_sustain: bool,
) -> Result<(results::Comparison, Outcome)> {
    if interrupt::presses() > 0 {
        return Err(Error::Interrupted);
    }
    if plan.states_work() {
        resources.gpu.measure_peaks();
    }
    if plan.flops.is_some() {
        resources.gpu.measure_tensor_peaks();
    }
    let goal = Goal { may_sustain, ..Goal::new(Purpose::Time, resources.options.settings) };
    let timeout = resources.gpu.timeout();
    let mut outcome = match resources.gpu.device {
        Some(_) => run_recovering(resources, plan, goal, timeout)?,
        None if plan.experiment.is_some() => run_on_cpu(plan)?,
        None => Outcome {
            kernels: plan.kernels.iter().map(|kernel| unlaunched(kernel, resources.code)).collect(),
            ..Outcome::default()
        },
    };
    // A kernel that failed has left no graph to read its launch from.
    for (seen, planned) in outcome.kernels.iter_mut().zip(&plan.kernels) {
        if seen.launches.is_empty() && planned.runs() {
            seen.launches.extend(planned.work.listed().iter().map(Launch::shape));
        }
    }
    if outcome.timing.is_some() && interrupt::presses() == 0 {
        peers.check(resources, plan, &mut outcome)?;
    }
    if resources.options.counters && outcome.timing.is_some() && interrupt::presses() == 0 {
        counters::add(resources, plan, &mut outcome);
    }
    Ok((resources.diagnose(plan, &outcome), outcome))
}

/// With no GPU to ask, the machine code's needs say whether a launch would be refused.
fn unlaunched(kernel: &Candidate, store: &CodeStore) -> KernelOutcome {
    let broken_limit = |launch: &Launch| {
        let resident = code::occupancy(store.arch, store.facts(launch)?.resources()?, &Shape::of(launch));
        match resident.blocks_per_sm {
            0 => Some(resident.to_string()),
            blocks => launch.cooperative_limit(blocks, store.arch.most_sms()?),
        }
    };
    let refusal = || kernel.work.listed().iter().find_map(broken_limit).map(Failure::Refused);
    KernelOutcome { failure: kernel.left_out.clone().or_else(refusal), ..KernelOutcome::default() }
}
