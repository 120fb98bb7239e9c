//! Costs in the instructions: how many there are, how slow, and how many lanes take part.

use super::limits::ByLine;
use super::utilization::Utilization;
use super::{Cost, Pairing, Size, amount};
use crate::explain::evidence::Variant;
use crate::explain::profile::{LineWork, NOTABLE, Pipe, Profile, Space};
use crate::results::{CauseCode, Resource};

const PIPES: [Resource; 5] =
    [Resource::Issue, Resource::Fp32, Resource::Fp64, Resource::Integer, Resource::Special];
/// Counts of instructions repeat exactly, so a smaller difference than in others is worth a look.
const MORE: f64 = 1.03;
/// From this share of a lone kernel's instruction time, divergence is named without the instructions that remain.
const MOSTLY_DIVERGENT: f64 = 0.25;
/// The time in doubles over the rival's from which they are the cause: if their pipe is the busiest, and if it isn't.
const MORE_DOUBLES: f64 = 2.0;
const FAR_MORE_DOUBLES: f64 = 10.0;

/// The time beyond the rival's is measured once, and then divided between its reasons.
pub(super) fn costs(pairing: Pairing) -> Vec<Cost> {
    let Pairing { own, rival } = pairing;
    let Some(profile) = own.counts().filter(|_| rival.is_none_or(|rival| rival.counts().is_some())) else {
        return Vec::new();
    };
    let pipe = own.busiest_of(&PIPES);
    let needed = own.time(pipe);
    let enough = rival.map_or(0.0, |rival| rival.time(rival.busiest_of(&PIPES)));
    if needed <= MORE * enough || rival.is_none() && !own.is_bound_by(needed) {
        return Vec::new();
    }
    let by_what_if = pairing.omission(
        Variant::NoArithmetic,
        Some(Variant::Uncapped),
        1.0 - enough / needed,
        "With only its loads and stores",
    );
    let Some(size) = Size::larger(pairing.limit(pipe, &PIPES, needed, enough), by_what_if) else {
        return Vec::new();
    };

    let full_lanes = rival.and_then(Utilization::counts).map_or(32.0, Profile::working_lanes);
    let idle = if profile.working_lanes() * NOTABLE < full_lanes {
        1.0 - profile.working_lanes() / full_lanes
    } else {
        0.0
    };
    let divergent_part = (needed * idle / (needed - enough)).min(1.0);
    let rest = size.clone().scaled(1.0 - divergent_part);
    let others = if is_slowed_by_doubles(pairing, profile, pipe) {
        fp64(pairing, profile, rest)
    } else {
        instructions(pairing, profile, pipe, rest)
    };
    // Alone, what is left once the lanes are full is the kernel's work, and would hide the cost that can be fixed.
    let is_only_work =
        rival.is_none() && others.code == CauseCode::Instructions && divergent_part >= MOSTLY_DIVERGENT;
    let divergent = (idle > 0.0).then(|| divergence(pairing, profile, size.scaled(divergent_part)));
    divergent.into_iter().chain((!is_only_work).then_some(others)).collect()
}

/// Functions such as `exp` spend many other instructions on doubles, so their pipe needn't be the `busiest`.
fn is_slowed_by_doubles(Pairing { own, rival }: Pairing, profile: &Profile, busiest: Resource) -> bool {
    let doubles = own.time(Resource::Fp64);
    let times_the_rivals = if busiest == Resource::Fp64 { MORE_DOUBLES } else { FAR_MORE_DOUBLES };
    let is_avoidable = match rival {
        Some(rival) => doubles > times_the_rivals * rival.time(Resource::Fp64),
        None => converts_doubles(profile),
    };
    is_avoidable && 2.0 * doubles >= own.time(busiest)
}

fn converts_doubles(profile: &Profile) -> bool {
    profile.lines.iter().any(|line| line.on(Pipe::Fp64Conversion) > 0.0)
}

fn divergence(pairing: Pairing, profile: &Profile, size: Size) -> Cost {
    Cost {
        code: CauseCode::Divergence,
        is_lead: true,
        what: "divergence",
        place: ByLine::of_lines(profile, |line| 32.0 * line.total() - line.working_lanes).largest(),
        size,
        seen: format!(
            "On average, {} of 32 threads are active per instruction{}.",
            amount(profile.working_lanes()),
            pairing.against(|rival| Some(amount(rival.counts()?.working_lanes())))
        ),
        cure: Some("Give the threads of a warp work that takes the same path.".into()),
    }
}

fn fp64(pairing: Pairing, profile: &Profile, size: Size) -> Cost {
    let doubles = |profile: &Profile| {
        ByLine::of_lines(profile, |line| line.on(Pipe::Fp64) + line.on(Pipe::Fp64Conversion))
    };
    Cost {
        code: CauseCode::Fp64, is_lead: true,
        what: "double precision",
        place: doubles(profile).largest(),
        size,
        seen: format!(
            "Its warps run {} double-precision instructions{}.",
            amount(doubles(profile).total()),
            pairing.against(|rival| Some(amount(doubles(rival.counts()?).total())))
        ),
        cure: converts_doubles(profile).then(|| "It converts to and from double precision: look for a literal with no `f`, or a function for doubles.".into()),
    }
}

fn instructions(pairing: Pairing, profile: &Profile, pipe: Resource, size: Size) -> Cost {
    let (what, kind, counted): (_, _, fn(&LineWork) -> f64) = match pipe {
        Resource::Special => {
            ("slow instructions", "conversions and special functions", |line| line.on(Pipe::Special))
        }
        Resource::Integer => ("integer instructions", "integer instructions", |line| {
            line.on(Pipe::Alu) + line.on(Pipe::IntegerMultiply)
        }),
        _ => ("instructions", "instructions", LineWork::total),
    };
    let own = ByLine::of_lines(profile, counted);
    let rival = pairing
        .rival
        .and_then(Utilization::counts)
        .map(|rival| ByLine::of_lines(rival, counted))
        .unwrap_or_default();
    let place = own.largest_beyond(&rival);
    let there = place
        .is_some()
        .then(|| format!(" That line has {:.0}% of them.", 100.0 * own.at(&place) / own.total()));
    Cost {
        code: CauseCode::Instructions,
        is_lead: own.total() > NOTABLE * rival.total(),
        what,
        seen: format!(
            "Its warps run {} {kind}{}.{}",
            amount(own.total()),
            pairing.against(|_| Some(amount(rival.total()))),
            there.unwrap_or_default()
        ),
        place,
        size,
        cure: None,
    }
}

/// The texture units take a few lanes a cycle, where a plain load that hits L1 takes the whole warp.
pub(super) fn texture_fetches(pairing: Pairing) -> Option<Cost> {
    let fetches = ByLine::of_sites(pairing.own.counts()?.sites_in(Space::Texture), |site| site.lanes);
    let enough = pairing.rival.map_or(0.0, |rival| rival.time(Resource::Texture));
    Some(Cost {
        code: CauseCode::Instructions,
        is_lead: false,
        what: "texture fetches",
        place: fetches.largest(),
        size: pairing.limit(Resource::Texture, &[], pairing.own.time(Resource::Texture), enough)?,
        seen: format!(
            "It makes {} fetches, of which this GPU can serve {} a microsecond.",
            amount(fetches.total()),
            amount(pairing.own.rates?.texture_fetches.round())
        ),
        cure: None,
    })
}
