//! Costs of warps that wait: at barriers, and for their loads.

use super::limits::ByLine;
use super::{Cost, Pairing, Size, amount};
use crate::explain::evidence::Variant;
use crate::explain::profile::{NOTABLE, Profile, Space};
use crate::results::{CauseCode, Resource};

pub(super) fn barrier(pairing: Pairing) -> Option<Cost> {
    let arrivals = |profile: &Profile| ByLine::of_sites(profile.sites_in(Space::None), |site| site.requests);
    let own = arrivals(pairing.own.counts()?);
    let rival = pairing.rival.and_then(|rival| rival.counts()).map(arrivals).unwrap_or_default();
    Some(Cost {
        code: CauseCode::Barrier,
        is_lead: false,
        what: "waiting at barriers",
        place: own.largest_beyond(&rival).or_else(|| own.largest()),
        // A kernel with barriers needs some of them, so this time stands for no fix.
        size: Size { predicted: None, ..pairing.fix(Variant::NoBarriers, "With no barriers")? },
        seen: format!(
            "Its warps stop at {} barriers{}.",
            amount(own.total()),
            pairing.against(|rival| Some(amount(arrivals(rival.counts()?).total())))
        ),
        cure: None,
    })
}

/// A kernel may wait more often because it loads more, which is traffic, or because it asks for less at a time.
pub(super) fn latency(pairing: Pairing) -> Option<Cost> {
    let profile = pairing.own.counts()?;
    let in_flight = profile.bytes_in_flight()?;
    let needed = pairing.own.time(Resource::LoadLatency);
    // DRAM at its limit takes as long however the loads are batched.
    let most = pairing.own.net() - pairing.own.floor_without(&[Resource::LoadLatency]);
    let without_loads = |spare| {
        let without = "With its global loads switched off";
        pairing.omission(Variant::NoGlobalLoads, Some(Variant::Coalesced), spare, without)
    };
    let size = match pairing.rival {
        None => {
            // However it is written, a kernel waits once.
            let one_wait = pairing.own.rates?.load_latency.0;
            let by_limit = pairing.limit(Resource::LoadLatency, &[], needed, one_wait);
            // Loads that repeat cost their traffic, which the what-if can't tell from their waits.
            let by_what_if = without_loads(1.0).filter(|_| !profile.repeats_loads());
            Size::larger(by_limit, by_what_if.map(|size| size.at_most(most.min(needed - one_wait))))?
        }
        Some(rival) => {
            let kept =
                Some(in_flight / rival.counts()?.bytes_in_flight()?).filter(|kept| kept * NOTABLE < 1.0)?;
            let by_limit = pairing.limit(Resource::LoadLatency, &[], needed, needed * kept);
            let more_waits = (profile.load_waits() / rival.counts()?.load_waits()).max(kept.recip());
            let own_part = kept.recip().ln() / more_waits.ln();
            let by_what_if = without_loads(1.0 - more_waits.recip());
            Size::larger(by_limit, by_what_if.map(|size| size.scaled(own_part)))?.at_most(most)
        }
    };
    Some(Cost {
        code: CauseCode::Latency,
        is_lead: true,
        what: "too few loads in flight",
        place: ByLine::of_lines(profile, |line| line.load_waits).largest(),
        size,
        seen: format!(
            "Each warp has {} bytes of loads in flight when it stalls{}.",
            amount(in_flight.round()),
            pairing.against(|rival| Some(amount(rival.counts()?.bytes_in_flight()?.round())))
        ),
        cure: Some("Give each thread wider loads, or several before it uses any.".into()),
    })
}
