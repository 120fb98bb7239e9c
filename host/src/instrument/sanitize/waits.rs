//! Probes that follow asynchronous copies to their waits, and each thread to its warp-wide instructions.

use gpu_kernels::probes::sanitizer::layout::{Kind, NO_MARK};

use crate::base::instruction::{Code, Flow, Instruction, integer};
use crate::ptx::classify::{address, space};
use crate::ptx::declaration::Space;

/// The register that holds a thread's mark: a count of its warp-wide instructions, above the place of the last.
pub(super) const MARK: &str = "%ww_mark";
const PLACES: u32 = 1 << 12;

/// Which of a kernel's copies into shared memory can be followed.
#[derive(Clone, Copy, Default)]
pub(super) struct Copies {
    pub in_groups: bool,
    pub in_bulk: bool,
}

impl Copies {
    pub fn of(code: &Code) -> Self {
        let any = |has: &dyn Fn(&Instruction) -> bool| code.instructions().any(has);
        let signals_mbarrier = any(&|each| each.stem() == "cp" && each.has("mbarrier") && each.has("arrive"));
        // Such a copy may land in another block, or be waited for there.
        let may_be_remote = any(&|each| each.stem() == "mapa" || each.has("cta_group::2"));
        Self {
            in_groups: !signals_mbarrier && any(&|each| each.stem() == "cp" && !each.has("bulk")),
            in_bulk: !may_be_remote && any(&|each| bulk_copy(each).is_some()),
        }
    }

    /// What follows an instruction that commits or waits. `locate` leaves a shared address in `%ww_address`.
    pub fn after(self, instruction: &Instruction, locate: impl Fn(&str, u64) -> String) -> Option<String> {
        let operands = instruction.operands();
        match instruction.stem() {
            "cp" if self.in_groups && !instruction.has("bulk") => {
                let (commits, in_flight) = match instruction.modifiers().next_back()? {
                    "commit_group" => (1, u32::MAX.into()),
                    "wait_group" => (0, integer(operands.first()?)?),
                    "wait_all" => (1, 0),
                    _ => return None,
                };
                Some(format!("@%ww_runs call warpwatch_groups, (%ww_who, {commits}, {in_flight});"))
            }
            "mbarrier" if self.in_bulk && (instruction.has("try_wait") || instruction.has("test_wait")) => {
                let (base, offset) = address(operands.get(1)?)?;
                let place = if space(instruction) == Some(Space::Shared) {
                    locate(base, offset)
                } else {
                    format!("add.s64 %ww_address, {base}, {offset};")
                };
                let follow = follow(0, Kind::Wait, &NO_MARK.to_string());
                Some(format!("{place} and.pred %ww_runs, %ww_runs, {}; {follow}", operands[0]))
            }
            _ => None,
        }
    }

    /// What stands before a bulk copy, or before the first `wgmma` of a batch. Each is followed at its first byte alone.
    pub fn before(
        self,
        instruction: &Instruction,
        site: usize,
        locate: impl Fn(&str, u64) -> String,
    ) -> Option<String> {
        if let Some([to, mbarrier]) = bulk_copy(instruction).filter(|_| self.in_bulk) {
            return Some(format!(
                "{} cvta.to.shared.u64 %ww_at, %ww_address; cvt.u32.u64 %ww_bytes, %ww_at; {} {}",
                locate(mbarrier.0, mbarrier.1),
                locate(to.0, to.1),
                follow(site, Kind::BulkCopy, "%ww_bytes")
            ));
        }
        let is_product = instruction.stem() == "wgmma" && instruction.has("mma_async");
        let operands = (is_product && (self.in_bulk || self.in_groups)).then(|| instruction.operands())?;
        // A descriptor starts with its operand's address, in units of 16 bytes.
        let read = |descriptor: &&str| {
            format!(
                "and.b64 %ww_at, {descriptor}, 0x3fff; shl.b64 %ww_at, %ww_at, 4; {} {}",
                locate("%ww_at", 0),
                follow(site, Kind::Operand, &NO_MARK.to_string())
            )
        };
        Some(operands.get(1..3)?.iter().filter(|operand| !operand.starts_with('{')).map(read).collect())
    }
}

/// The destination and the mbarrier of a copy into shared memory.
fn bulk_copy(instruction: &Instruction) -> Option<[(&str, u64); 2]> {
    let is_one = instruction.stem() == "cp"
        && instruction.has("mbarrier::complete_tx::bytes")
        && instruction.has("global");
    let operands = is_one.then(|| instruction.operands())?;
    Some([address(operands.first()?)?, operands.iter().skip(2).copied().find_map(address)?])
}

fn follow(site: usize, kind: Kind, mark: &str) -> String {
    format!("@%ww_runs call warpwatch_follow, (%ww_address, 1, {site}, {}, %ww_who, {mark});", kind as u32)
}

/// What moves the mark on before the instruction of this index, if the warp's threads may meet at it.
pub(super) fn mark(instruction: &Instruction, index: usize) -> Option<String> {
    // The probed copy has no `setmaxnreg`.
    let may_meet = instruction.has("sync") && instruction.stem() != "setmaxnreg"
        || matches!(instruction.stem(), "bar" | "barrier" | "mbarrier" | "membar" | "fence")
        || matches!(instruction.flow, Flow::Call(_));
    may_meet.then(|| {
        format!(
            "or.b32 {MARK}, {MARK}, {}; add.u32 {MARK}, {MARK}, {}; ",
            PLACES - 1,
            1 + index as u32 % PLACES
        )
    })
}
