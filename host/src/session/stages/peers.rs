//! Holds each configuration of a sweep to the first of its problem, so that one which does less work can't win.

use std::collections::HashSet;

use super::recovery::run_recovering;
use super::resources::Resources;
use crate::base::error::Result;
use crate::check::{Against, OutputCheck};
use crate::diagnose::{HeldTo, Outcome};
use crate::plan::{Buffer, Comparison, Reference};
use crate::session::executor::{Goal, Purpose};

#[derive(Default)]
pub(crate) struct Peers {
    /// The settings of those that crashed or hung, which would cost a worker each time.
    broken: HashSet<String>,
}

impl Peers {
    /// A lone kernel that differs is wrong. Several that agree with each other and differ solve another problem.
    pub fn check(
        &mut self,
        resources: &mut Resources,
        plan: &Comparison,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let is_sound =
            |&at: &usize| plan.kernels[at].reference == Reference::Shared && outcome.kernels[at].is_sound();
        let Some(own) = (0..plan.kernels.len()).rfind(is_sound) else { return Ok(()) };
        if outcome.kernels[own].outputs.iter().all(|output| output.against == Against::Expected) {
            return Ok(());
        }
        let is_lone = plan.kernels.len() == 1;
        // The first configuration passes once another agrees with it.
        let mut is_first = false;
        for (index, peer) in plan.peers.iter().enumerate() {
            let Some(pair) = pair(peer, plan, own) else { continue };
            if pair.kernels[0].work == pair.kernels[1].work {
                is_first = true;
            } else if (is_lone || !is_first)
                && let Some(outputs) = self.compare(resources, &pair, peer.setting())?
            {
                let differs = outputs.iter().any(|output| output.wrong > 0);
                if is_first && differs {
                    continue;
                }
                outcome.held_to = Some(HeldTo { peer: index, is_other_problem: differs && !is_lone });
                if is_lone {
                    outcome.kernels[own].outputs = outputs.into_iter().map(against_configuration).collect();
                }
                break;
            }
        }
        Ok(())
    }

    /// The second kernel's outputs, unless the first has none that they could be held to.
    fn compare(
        &mut self,
        resources: &mut Resources,
        pair: &Comparison,
        setting: String,
    ) -> Result<Option<Vec<OutputCheck>>> {
        if self.broken.contains(&setting) {
            return Ok(None);
        }
        let goal = Goal::new(Purpose::Check, resources.options.settings);
        let timeout = resources.gpu.timeout();
        let outcome = run_recovering(resources, pair, goal, timeout)?;
        let [peer, own] = &outcome.kernels[..] else {
            unreachable!("an outcome has each kernel of its plan")
        };
        if peer.failure.is_some() {
            self.broken.insert(setting);
        }
        Ok((peer.is_sound() && !peer.varies && own.failure.is_none()).then(|| own.outputs.clone()))
    }
}

/// The peer's kernel and then the plan's, on buffers that suit both. None unless only their scratch differs.
pub(super) fn pair(peer: &Comparison, plan: &Comparison, own: usize) -> Option<Comparison> {
    let own = &plan.kernels[own];
    let other = peer.kernels.iter().find(|kernel| kernel.name == own.name && kernel.runs())?;
    let for_both = |(own, other): (&Buffer, &Buffer)| match own.fill.is_none() && !own.output {
        true => Some(std::cmp::max_by_key(other, own, |buffer| buffer.size().0).clone()),
        false => (own == other).then(|| own.clone()),
    };
    let buffers = plan.buffers.iter().zip(&peer.buffers).map(for_both).collect::<Option<_>>()?;
    Some(Comparison { buffers, ..plan.with_candidates(vec![other.plain(), own.plain()]) })
}

pub(super) fn against_configuration(output: OutputCheck) -> OutputCheck {
    match output.against {
        Against::Kernel(_) => OutputCheck { against: Against::Configuration, ..output },
        _ => output,
    }
}
