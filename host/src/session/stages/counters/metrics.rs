//! The metrics that Nsight Compute is asked for, whose names differ between chips.

use crate::base::arch::Arch;

pub(crate) const CONFLICTS: [&str; 2] = [
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
];
pub(crate) const OCCUPANCY: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";
/// The usual name, and that of RTX 50. Jetson has neither.
pub(crate) const DRAM_READ: [&str; 2] = ["dram__bytes_read.sum", "dram__bytes_op_read.sum"];
pub(crate) const DRAM_WRITTEN: [&str; 2] = ["dram__bytes_write.sum", "dram__bytes_op_write.sum"];
/// A stall's reason stands between these.
pub(crate) const STALL: [&str; 2] = ["smsp__average_warps_issue_stalled_", "_per_issue_active.ratio"];

/// For each figure, the names that it may yet have, the likeliest first.
pub(crate) struct Metrics(Vec<Vec<String>>);

impl Metrics {
    /// A wrong guess costs only time.
    pub fn likely_on(arch: Arch) -> Self {
        let dram = |[usual, newer]: [&str; 2]| match (arch.major, arch.minor) {
            (8, 7) | (10, 1) | (11, 0) | (12, 1) => Vec::new(),
            (12.., _) => vec![newer.to_owned(), usual.to_owned()],
            _ => vec![usual.to_owned(), newer.to_owned()],
        };
        let [loads, stores] = CONFLICTS.map(|name| vec![name.to_owned()]);
        let stalls = format!("regex:{}.*{}", STALL[0], STALL[1]);
        Self(vec![loads, stores, dram(DRAM_READ), dram(DRAM_WRITTEN), vec![OCCUPANCY.into()], vec![stalls]])
    }

    /// As `--metrics` takes them.
    pub fn list(&self) -> String {
        Vec::from_iter(self.0.iter().filter_map(|names| Some(names.first()?.as_str()))).join(",")
    }

    /// Gives up the names that `log` complains of. Says whether that leaves something new to ask for.
    pub fn do_without_missing(&mut self, log: &str) -> bool {
        let complaints = Vec::from_iter(log.lines().filter(|line| line.contains("Failed to find metric")));
        // A complaint quotes a pattern that is made from the name.
        let is_missing = |name: &String| {
            let stem = name.trim_start_matches("regex:").split('.').next().unwrap_or(name);
            complaints.iter().any(|complaint| complaint.contains(stem))
        };
        let before = self.list();
        for names in self.0.iter_mut().filter(|names| names.first().is_some_and(is_missing)) {
            names.remove(0);
        }
        let after = self.list();
        after != before && !after.is_empty()
    }
}
