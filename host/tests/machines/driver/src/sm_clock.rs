//! The GPU's time, and the SM clock, which falls under a kernel that draws much power.

pub const MHZ: u64 = 1980;
/// Under such a kernel at once, and when it has run for [`SETTLING_NS`] more than the GPU has rested.
const HOT_MHZ: u64 = 1800;
const SETTLED_MHZ: u64 = 1400;
const SETTLING_NS: u64 = 100_000_000;

#[derive(Default)]
pub struct SmClock {
    pub now_ns: u64,
    /// Thousandths of a cycle.
    millicycles: u64,
    heat_ns: u64,
}

impl SmClock {
    pub fn cycles(&self) -> u64 {
        self.millicycles / 1000
    }

    pub fn pass(&mut self, ns: u64) {
        self.now_ns += ns;
        self.millicycles += ns * MHZ;
        self.heat_ns = self.heat_ns.saturating_sub(ns);
    }

    pub fn run_hot(&mut self, cycles: u64) {
        let mhz = if self.heat_ns < SETTLING_NS { HOT_MHZ } else { SETTLED_MHZ };
        let ns = cycles * 1000 / mhz;
        self.now_ns += ns;
        self.millicycles += 1000 * cycles;
        self.heat_ns = (self.heat_ns + ns).min(2 * SETTLING_NS);
    }
}
