//! Where a kernel's warps would spend their cycles: its machine code is run on a simulated scheduler, with the control codes
//! that ptxas gave it and with its counts.
//!
//! Like Nsight Compute's samples, a wait stands at the instruction that is kept from issuing.

mod costs;
mod scheduler;

use scheduler::Share;

use super::evidence::Evidence;
use super::rates::{Rates, SCHEDULERS};

impl Evidence {
    /// Gives each line of its counts its cycles.
    pub fn simulate(&mut self, rates: &Rates) {
        let Ok(profile) = &mut self.profile else { return };
        let program = std::mem::take(&mut profile.program);
        let (share, Some(profile)) = (share_of_a_scheduler(self, rates.sms), self.counts()) else { return };
        let costs = costs::of_each(self, profile, &program, &rates.at(self.clock_mhz), share);
        let Ok(profile) = &mut self.profile else { return };
        for ((step, cost), spent) in
            program.steps.iter().zip(&costs).zip(scheduler::run(&costs, &program.paths, share))
        {
            let line = &mut profile.lines[step.line];
            if spent.runs == 0.0 {
                line.cycles += step.runs * step.stall.max(1.0);
                continue;
            }
            let scale = step.runs / spent.runs;
            line.cycles += scale * spent.in_the_sm;
            line.load_cycles += scale * spent.for_results;
            let is_load =
                cost.access.is_some_and(|access| access.misses.is_some() && access.contended == 0.0);
            *if is_load { &mut line.load_cycles } else { &mut line.store_cycles } += scale * spent.for_room;
        }
    }
}

fn share_of_a_scheduler(kernel: &Evidence, sms: u32) -> Share {
    let resident = f64::from(kernel.blocks_on_an_sm(sms).unwrap_or(1).max(1));
    let of_a_block = kernel.block.count().div_ceil(32) as f64;
    let warps = (resident * of_a_block / SCHEDULERS).round().max(1.0);
    let size = (of_a_block / SCHEDULERS).ceil().clamp(1.0, warps);
    let resident_blocks = (warps / size).round();
    let waves = (kernel.grid.count() as f64 / f64::from(sms) / resident).max(1.0);
    Share {
        warps_of_a_block: size as usize,
        resident_blocks: resident_blocks as usize,
        blocks: (waves * resident_blocks).round() as usize,
    }
}
