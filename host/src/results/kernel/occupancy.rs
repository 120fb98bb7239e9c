//! How a launch fills an SM.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::open_enum::open_enum;
use crate::base::text::count;

/// The blocks and warps resident on one SM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Occupancy {
    /// Zero if the block can't launch.
    pub blocks_per_sm: u32,
    /// The warps of those blocks.
    pub warps_per_sm: u32,
    /// Those that the grid puts on an SM, where it is too small for `warps_per_sm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub achieved_warps_per_sm: Option<u32>,
    /// The warps that an SM can hold.
    pub max_warps: u32,
    /// What keeps another block out.
    pub limiter: Limiter,
    /// The smallest change that makes more warps resident, if there is one.
    pub next_step: Option<String>,
    /// That change caps the registers, which may spill and cost more than it gains.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub next_step_caps_registers: bool,
}

impl Occupancy {
    /// On an SM, with this grid.
    pub(crate) fn resident_warps(&self) -> u32 {
        self.achieved_warps_per_sm.unwrap_or(self.warps_per_sm)
    }
}

open_enum! {
    /// What runs out first on an SM.
    pub enum Limiter {
        Warps = "warps" => "warp slots",
        Blocks = "blocks" => "block slots",
        Registers = "registers",
        SharedMemory = "shared-memory" => "shared memory",
        Barriers = "barriers",
        TensorMemory = "tensor-memory" => "tensor memory",
    }
}

/// One sentence, without its full stop.
impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { blocks_per_sm, warps_per_sm, max_warps, limiter, next_step, .. } = self;
        if *blocks_per_sm == 0 {
            write!(f, "no block fits on an SM, for lack of {limiter}")?;
        } else {
            let blocks = count(*blocks_per_sm, "block");
            let percent = f64::from(*warps_per_sm) * 100.0 / f64::from(*max_warps);
            write!(f, "an SM holds {blocks}, {warps_per_sm} of {max_warps} warps ({percent:.0}%)")?;
            if warps_per_sm < max_warps {
                write!(f, ", limited by {limiter}")?;
            }
        }
        next_step.iter().try_for_each(|step| write!(f, "; {step}"))
    }
}
