//! The causes, a file each. One says whether the counts support it, which parts of the account it bears, what its
//! what-if gained, and what its cure is. `attribution` then divides the time between them.

mod atomic_contention;
mod bank_conflict;
mod barrier;
mod barrier_steps;
mod claim;
mod clock;
mod divergence;
mod fp64;
mod imbalance;
mod instruction_cache;
mod instructions;
mod l2_misses;
mod latency;
mod launches;
mod local_memory;
mod memory_traffic;
mod narrow_access;
mod occupancy;
mod overlap;
mod shared_traffic;
mod tensor_unused;
mod tensor_work;
mod uncoalesced;

pub(super) use claim::{Claim, Factor, Measured, Pairing, Rival, Wait};
pub(super) use clock::slowdown;

/// A specific cause stands before a general one, which it leads if they tie.
pub(super) fn claims(pairing: Pairing) -> Vec<Claim> {
    let specific = [
        uncoalesced::claim,
        bank_conflict::claim,
        atomic_contention::claim,
        local_memory::claim,
        instructions::slow_divisions,
        instructions::library_calls,
        instructions::constant_loads,
        imbalance::claim,
        barrier::claim,
        barrier_steps::claim,
        launches::claim,
        l2_misses::claim,
        narrow_access::claim,
        instruction_cache::claim,
        tensor_work::claim,
        memory_traffic::claim,
        shared_traffic::claim,
        occupancy::claim,
        overlap::of_blocks,
        overlap::of_phases,
        overlap::of_multiplies,
        fp64::claim,
        divergence::claim,
        instructions::texture_fetches,
        clock::claim,
        latency::of_memory,
    ];
    let mut claims: Vec<_> = specific.into_iter().filter_map(|claim| claim(pairing)).collect();
    claims.extend(instructions::beside(pairing, &claims));
    claims.extend(latency::of_instructions(pairing));
    narrow_access::absorb(pairing, &mut claims);
    tensor_unused::absorb(pairing, claims)
}

/// Such as "32", "4.5" or "77.4 million".
fn amount(value: f64) -> String {
    let large = [(1e12, " trillion"), (1e9, " billion"), (1e6, " million")]
        .into_iter()
        .find(|(size, _)| value >= *size);
    let (scaled, word) = large.map_or((value.abs(), ""), |(size, word)| (value / size, word));
    let digits = format!("{scaled:.*}", usize::from(scaled < 100.0));
    format!("{}{word}", digits.trim_end_matches(".0"))
}

fn bytes(value: f64) -> String {
    crate::base::units::Bytes(value as u64).to_string()
}
