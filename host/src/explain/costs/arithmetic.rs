//! Costs in the instructions: how many there are, how slow, and how many lanes take part.

use super::{Contest, Cost, Size, amount};
use crate::explain::evidence::Variant;
use crate::explain::limits::ByLine;
use crate::explain::profile::{LineWork, NOTABLE, Pipe, Profile, Space};
use crate::explain::side::Side;
use crate::results::{CauseCode, Resource};

const PIPES: [Resource; 5] =
    [Resource::Issue, Resource::Fp32, Resource::Fp64, Resource::Integer, Resource::Special];
/// Counts of instructions repeat exactly, so a smaller difference than in others is worth a look.
const MORE: f64 = 1.03;

/// The time beyond the rival's is measured once, and then divided between its reasons.
pub(super) fn costs(contest: Contest) -> Vec<Cost> {
    let Contest { own, rival } = contest;
    let Some(profile) = own.counts().filter(|_| rival.is_none_or(|rival| rival.counts().is_some())) else {
        return Vec::new();
    };
    let pipe = own.busiest_of(&PIPES);
    let needed = own.time(pipe);
    let enough = rival.map_or(0.0, |rival| rival.time(rival.busiest_of(&PIPES)));
    if needed <= MORE * enough || rival.is_none() && !own.is_bound_by(needed) {
        return Vec::new();
    }
    let by_what_if = contest.omission(
        Variant::NoArithmetic,
        Some(Variant::Uncapped),
        1.0 - enough / needed,
        "With only its loads and stores",
    );
    let Some(size) = Size::larger(contest.limit(pipe, &PIPES, needed, enough), by_what_if) else {
        return Vec::new();
    };

    let full_lanes = rival.and_then(Side::counts).map_or(32.0, Profile::working_lanes);
    let idle = if profile.working_lanes() * NOTABLE < full_lanes {
        1.0 - profile.working_lanes() / full_lanes
    } else {
        0.0
    };
    let divergent_part = (needed * idle / (needed - enough)).min(1.0);
    let rest = size.clone().scaled(1.0 - divergent_part);
    let others = if is_slowed_by_doubles(contest, profile, pipe) {
        fp64(contest, profile, rest)
    } else {
        instructions(contest, profile, pipe, rest)
    };
    // Alone, what is left once the lanes are full is the kernel's work, and would hide the cost that can be fixed.
    let is_only_work = rival.is_none() && others.code == CauseCode::Instructions && divergent_part >= 0.25;
    let divergent = (idle > 0.0).then(|| divergence(contest, profile, size.scaled(divergent_part)));
    divergent.into_iter().chain((!is_only_work).then_some(others)).collect()
}

/// Functions such as `exp` spend many other instructions on doubles, so their pipe needn't be the `busiest`.
fn is_slowed_by_doubles(Contest { own, rival }: Contest, profile: &Profile, busiest: Resource) -> bool {
    let doubles = own.time(Resource::Fp64);
    let times_the_rivals = if busiest == Resource::Fp64 { 2.0 } else { 10.0 };
    let is_avoidable = match rival {
        Some(rival) => doubles > times_the_rivals * rival.time(Resource::Fp64),
        None => converts_doubles(profile),
    };
    is_avoidable && 2.0 * doubles >= own.time(busiest)
}

fn converts_doubles(profile: &Profile) -> bool {
    profile.lines.iter().any(|line| line.on(Pipe::Fp64Conversion) > 0.0)
}

fn divergence(contest: Contest, profile: &Profile, size: Size) -> Cost {
    Cost {
        code: CauseCode::Divergence,
        is_lead: true,
        what: "divergence",
        place: ByLine::of_lines(profile, |line| 32.0 * line.total() - line.working_lanes).largest(),
        size,
        seen: format!(
            "The mean instruction works on {} of 32 lanes{}.",
            amount(profile.working_lanes()),
            contest.against(|rival| Some(amount(rival.counts()?.working_lanes())))
        ),
        cure: Some("Give the lanes of a warp work that takes the same path.".into()),
    }
}

fn fp64(contest: Contest, profile: &Profile, size: Size) -> Cost {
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
            contest.against(|rival| Some(amount(doubles(rival.counts()?).total())))
        ),
        cure: converts_doubles(profile).then(|| "It converts to and from double precision: look for a literal with no `f`, or a function for doubles.".into()),
    }
}

fn instructions(contest: Contest, profile: &Profile, pipe: Resource, size: Size) -> Cost {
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
    let rival = contest
        .rival
        .and_then(Side::counts)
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
            contest.against(|_| Some(amount(rival.total()))),
            there.unwrap_or_default()
        ),
        place,
        size,
        cure: None,
    }
}

/// The texture units take a few lanes a cycle, where a plain load that hits L1 takes the whole warp.
pub(super) fn texture_fetches(contest: Contest) -> Option<Cost> {
    let fetches = ByLine::of_sites(contest.own.counts()?.sites_in(Space::Texture), |site| site.lanes);
    let enough = contest.rival.map_or(0.0, |rival| rival.time(Resource::Texture));
    Some(Cost {
        code: CauseCode::Instructions,
        is_lead: false,
        what: "texture fetches",
        place: fetches.largest(),
        size: contest.limit(Resource::Texture, &[], contest.own.time(Resource::Texture), enough)?,
        seen: format!(
            "It makes {} fetches, of which this GPU can serve {} a microsecond.",
            amount(fetches.total()),
            amount(contest.own.rates?.texture_fetches.round())
        ),
        cure: None,
    })
}
