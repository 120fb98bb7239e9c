//! The simulated cycles of each line, as shares of the warps' real time.

use crate::explain::evidence::Evidence;
use crate::explain::profile::Profile;
use crate::instrument::laps::LapKind;
use crate::results::{Place, WaitKind};

/// A share of the warps' time, before any lap corrects it.
pub(super) struct Modelled {
    pub kind: WaitKind,
    pub place: Option<Place>,
    pub lap: Option<usize>,
    pub share: f64,
    /// The model knows it far better than a wait for memory or for `wgmma`.
    pub is_sure: bool,
}

/// `life` is the mean warp's, in cycles.
pub(super) fn model(kernel: &Evidence, profile: &Profile, life: f64) -> Vec<Modelled> {
    let all = life * kernel.warps_of_the_grid();
    // ptxas may wait for an atomic's operand before it reads the clock for its loop of retries.
    let is_retries =
        |lap: usize| kernel.laps.as_ref().is_some_and(|all| all.laps[lap].0.kind == LapKind::Retries);
    let lap_of_load = |lap: usize| lap.saturating_sub(is_retries(lap).into());
    let mut model = Vec::new();
    for line in &profile.lines {
        // A warp stalls at a `wgmma` until the tensor cores have room for it.
        let running = if line.has_wgmma() { WaitKind::Mma } else { WaitKind::Instructions };
        for (kind, share) in [
            (running, line.cycles / all),
            (WaitKind::Loads, line.load_cycles / all),
            (WaitKind::Stores, line.store_cycles / all),
        ] {
            let is_sure = kind == WaitKind::Instructions;
            let lap = if kind == WaitKind::Loads { line.lap.map(lap_of_load) } else { line.lap };
            let part = Modelled { kind, place: line.place.clone(), lap, share, is_sure };
            model.extend((share > 0.0).then_some(part));
        }
    }
    model
}
