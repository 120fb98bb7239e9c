//! More instructions, or slower ones.

use super::{Claim, Factor, Pairing, Rival, Wait, amount};
use crate::explain::account::ByLine;
use crate::explain::evidence::Variant;
use crate::explain::profile::{LineWork, NOTABLE, Pipe, Profile, Space};
use crate::results::{CauseCode, Resource};

pub(super) const PIPES: [Resource; 6] =
    [Resource::Issue, Resource::Fp32, Resource::Fp16, Resource::Fp64, Resource::Integer, Resource::Special];
/// Counts of instructions repeat exactly, so a smaller difference than in others is worth a look.
const MORE: f64 = 1.03;

/// Those that the `others` don't account for.
pub(super) fn beside(pairing: Pairing, others: &[Claim]) -> Option<Claim> {
    let Pairing { own, .. } = pairing;
    let profile = own.counts()?;
    let enough = |pipe| match pairing.rival {
        Rival::None => f64::INFINITY,
        Rival::Uncounted(rival) => rival.net,
        Rival::Counted(rival) => rival.busy(pipe),
    };
    let mut units = Vec::from(PIPES);
    units.retain(|&pipe| own.busy(pipe) > MORE * enough(pipe));
    if units.is_empty() {
        return None;
    }
    let (name, kind, counted): (_, _, fn(&LineWork) -> f64) = match own.busiest_of(&units) {
        Resource::Special => {
            ("slow instructions", "conversions and special functions", |line| line.on(Pipe::Special))
        }
        Resource::Integer => ("integer instructions", "integer instructions", |line| {
            line.on(Pipe::Alu) + line.on(Pipe::IntegerMultiply)
        }),
        Resource::Fp32 => ("instructions", "single-precision instructions", |line| line.on(Pipe::Fp32)),
        Resource::Fp16 => ("instructions", "half-precision instructions", |line| line.on(Pipe::Fp16)),
        Resource::Fp64 => ("instructions", "double-precision instructions", |line| {
            line.on(Pipe::Fp64) + line.on(Pipe::Fp64Conversion)
        }),
        _ => ("instructions", "instructions", LineWork::total),
    };
    let lines = ByLine::of_lines(profile, counted);
    let rivals = pairing.rival_counts().map(|rival| ByLine::of_lines(rival, counted)).unwrap_or_default();
    let place = lines.largest_beyond(&rivals);
    let there = place
        .is_some()
        .then(|| format!(" That line has {:.0}% of them.", 100.0 * lines.at(&place) / lines.total()));
    let observed = format!(
        "Its warps run {} {kind}{}.{}",
        amount(lines.total()),
        pairing.against(|_| Some(amount(rivals.total()))),
        there.unwrap_or_default()
    );
    let left =
        |pipe| (pipe, own.busy(pipe) - enough(pipe) - others.iter().map(|claim| claim.on(pipe)).sum::<f64>());
    Some(Claim {
        units: units.into_iter().map(left).collect(),
        cure: pairing.cure(
            "Do less there: lift what doesn't change out of the loop, make sizes constants, or use intrinsics such as `__expf`.",
            "Do less there: lift what doesn't change out of the loop, or make sizes constants.",
            "Do less there: lift what doesn't change out of the loop, make sizes `tl.constexpr`, or drop masks that always hold.",
        ),
        place,
        ..Claim::new(CauseCode::Instructions, name, observed)
    })
}

/// Even their quick path takes several instructions, so only the what-if tells their cost.
pub(super) fn slow_divisions(pairing: Pairing) -> Option<Claim> {
    let divisions = ByLine::of_lines(pairing.own.counts()?, |line| line.exact_divisions);
    let observed = format!(
        "Its warps make {} correctly rounded divisions or square roots, which have a slow path for zero, subnormal and extreme values.",
        amount(divisions.total())
    );
    Some(Claim {
        measured: Some(pairing.fix(Variant::ApproximateDivisions, "With approximate ones")?),
        cure: pairing.cure(
            "Multiply by a reciprocal, or use `__fdividef`, `rsqrtf` or `--use_fast_math`.",
            "Multiply by a reciprocal, or scale the values into the normal range.",
            "Use `/` and `tl.sqrt` in place of `tl.div_rn` and `tl.sqrt_rn`.",
        ),
        place: divisions.largest(),
        ..Claim::new(CauseCode::Instructions, "slow divisions", observed)
    })
}

/// A call takes thousands of cycles, and the few threads that make one hold up their blocks.
pub(super) fn library_calls(pairing: Pairing) -> Option<Claim> {
    let calls = |profile: &Profile| ByLine::of_lines(profile, |line| line.library_calls);
    let own = calls(pairing.own.counts()?);
    let observed = format!(
        "Its warps call a function such as `printf` {} times{}.",
        amount(own.total()),
        pairing.against_count(|rival| amount(calls(rival).total()))
    );
    (own.total() > NOTABLE * pairing.rival_counts().map_or(0.0, |rival| calls(rival).total())).then(|| {
        Claim {
            waits: [Wait::Library, Wait::Instructions, Wait::Memory, Wait::Barrier]
                .map(|wait| (wait, Factor::Rest))
                .into(),
            cure: Some("Take `printf`, `malloc` and their like out of the kernel.".into()),
            place: own.largest(),
            ..Claim::new(CauseCode::Instructions, "a library call", observed)
        }
    })
}

/// Constant memory serves a warp one address at a time.
pub(super) fn constant_loads(pairing: Pairing) -> Option<Claim> {
    let repeats = |profile: &Profile| {
        ByLine::of_sites(profile.sites_in(Space::Constant), |site| site.units - site.requests)
    };
    let profile = pairing.own.counts()?;
    let own = Some(repeats(profile)).filter(|own| own.total() > 0.0)?;
    let requests: f64 = profile.sites_in(Space::Constant).map(|site| site.requests).sum();
    let observed = format!(
        "A warp's load from constant memory goes to {} addresses, which are served one at a time.",
        amount(1.0 + own.total() / requests)
    );
    Some(Claim {
        units: vec![
            pairing.waste(Resource::Constant, |profile, rates| {
                repeats(profile).total() / rates.constant_words()
            }),
        ],
        cure: Some("Keep a table that threads index differently in shared or global memory.".into()),
        place: own.largest(),
        ..Claim::new(CauseCode::Instructions, "divergent constant loads", observed)
    })
}

/// The texture units take a few lanes a cycle, where a plain load that hits L1 takes the whole warp.
pub(super) fn texture_fetches(pairing: Pairing) -> Option<Claim> {
    let fetches = |profile: &Profile| ByLine::of_sites(profile.sites_in(Space::Texture), |site| site.lanes);
    let own = Some(fetches(pairing.own.counts()?)).filter(|own| own.total() > 0.0)?;
    let observed = format!(
        "It makes {} fetches, of which this GPU can serve {} a microsecond.",
        amount(own.total()),
        amount(pairing.own.rates.as_ref()?.texture_fetches.round())
    );
    Some(Claim {
        units: vec![
            pairing
                .waste(Resource::Texture, |profile, rates| fetches(profile).total() / rates.texture_fetches),
        ],
        cure: Some("Use plain loads where nothing is filtered, or fetch four channels at a time.".into()),
        place: own.largest(),
        ..Claim::new(CauseCode::Instructions, "texture fetches", observed)
    })
}
