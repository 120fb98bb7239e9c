//! Which what-ifs a kernel's counts call for.

use indexmap::IndexMap;

use crate::code::{self, Shape};
use crate::explain::ProfiledLaunch;
use crate::explain::evidence::Variant;
use crate::explain::profile::{NOTABLE, Operation, Profile, SECTOR_BYTES, Site, Space};
use crate::instrument::Subject;
use crate::instrument::what_if::{self, Stream, WhatIf};

/// A buffer with less of the wasted sectors, such as that of rows' bounds, may steer, and is best left as it is.
const WORTH_COALESCING: f64 = 0.02;

/// The counted kernels that one is paired with.
pub(super) struct Rivals<'a> {
    pub faster: Vec<&'a Profile>,
    pub slower: Vec<&'a Profile>,
}

impl Rivals<'_> {
    /// Whether a what-if of barriers could bear on a pair's causes, or else on a lone kernel's.
    fn care_for_barriers(&self) -> bool {
        let has_barriers = |rival: &&Profile| rival.sites_in(Space::None).next().is_some();
        !self.faster.is_empty() || self.slower.is_empty() || self.slower.iter().any(has_barriers)
    }
}

pub(super) fn rewrites(
    kernel: &ProfiledLaunch,
    profile: &Profile,
    rivals: &Rivals,
) -> Vec<(Variant, WhatIf)> {
    let Some(subject) = kernel.subject else { return Vec::new() };
    let without = |sites: &mut dyn Iterator<Item = &Site>| {
        let mut sites: Vec<_> = sites.flat_map(Site::instructions).collect();
        // A copy has a site for each of its ends, and a generic access one for each space.
        sites.sort_unstable();
        sites.dedup();
        what_if::without(subject, &sites)
    };
    let loads_more = |rival: &&Profile| {
        profile.well_formed_loads() > NOTABLE * rival.well_formed_loads()
            || profile.load_waits() > NOTABLE * rival.load_waits()
    };
    let is_alone = rivals.faster.is_empty() && rivals.slower.is_empty();
    let loads_matter = is_alone || profile.repeats_loads() || rivals.faster.iter().any(loads_more);
    // Without its barriers, a kernel that keeps indices in shared memory may fault, which costs a new worker.
    let is_worth_the_risk = |what_if: &WhatIf| !what_if.may_change_work() || rivals.care_for_barriers();
    let is_copy = |site: &Site| profile.global_loads().any(|load| load.at == site.at);
    let spills = profile.sites_in(Space::Local).any(|site| site.at.is_none());
    let mut what_ifs = vec![
        (Variant::Coalesced, what_if::coalesced(subject, &streams(subject, profile))),
        (Variant::ConflictFree, what_if::conflict_free(subject, &with_widths(profile.conflicting()))),
        (Variant::Uncontended, uncontended(subject, profile)),
        (Variant::NoBarriers, without(&mut profile.sites_in(Space::None)).filter(is_worth_the_risk)),
        (Variant::NoLocalArrays, without(&mut profile.sites_in(Space::Local))),
        (Variant::Uncapped, spills.then(|| what_if::uncapped(subject)).flatten()),
        (Variant::NoGlobalLoads, without(&mut profile.global_loads().filter(|_| loads_matter))),
        (
            Variant::NoSharedAccesses,
            without(&mut profile.accesses(Space::Shared).filter(|site| !is_copy(site))),
        ),
    ];
    if profile.sites.iter().any(|site| site.operation != Operation::Barrier) {
        what_ifs.push((Variant::NoArithmetic, what_if::without_arithmetic(subject)));
    }
    let shape = Shape::of(subject.launch);
    let cap = kernel
        .facts
        .and_then(|facts| code::registers_for_another_block(facts.arch, facts.resources()?, &shape));
    what_ifs
        .extend(cap.map(|registers| (Variant::Capped { registers }, what_if::capped(subject, registers))));
    // In the caller's own process, a what-if that faults would take the program with it.
    let is_safe = |what_if: &WhatIf| subject.work.survives_fault() || !what_if.may_change_work();
    what_ifs.into_iter().filter_map(|(change, what_if)| Some((change, what_if.filter(is_safe)?))).collect()
}

/// A generic access that reached several spaces can't be moved within one of them.
fn keeps_to_one_space(site: &Site, profile: &Profile) -> bool {
    let is_elsewhere =
        |other: &Site| other.at == site.at && other.operation == site.operation && other.space != site.space;
    !profile.sites.iter().any(is_elsewhere)
}

fn with_widths<'a>(sites: impl Iterator<Item = &'a Site>) -> Vec<(usize, u32)> {
    sites.flat_map(|site| site.instructions().map(|at| (at, site.bytes))).collect()
}

fn uncontended(subject: Subject, profile: &Profile) -> Option<WhatIf> {
    let contended = |space| {
        profile.contended().filter(move |site| site.space == space && keeps_to_one_space(site, profile))
    };
    let global: Vec<_> = contended(Space::Global).flat_map(Site::instructions).collect();
    // An atomic whose result steers, such as a queue's counter, would change the kernel's work.
    what_if::uncontended(subject, &global, &with_widths(contended(Space::Shared)))
        .filter(|what_if| !what_if.may_change_work())
}

fn streams(subject: Subject, profile: &Profile) -> Vec<Stream> {
    let mut groups: IndexMap<_, Vec<&Site>> = IndexMap::new();
    let mut waste_in = IndexMap::<_, f64>::new();
    let mut all_waste = 0.0;
    for site in profile.uncoalesced() {
        let waste = site.units - site.fewest_units;
        *waste_in.entry(site.buffers.first()).or_default() += waste;
        all_waste += waste;
    }
    let matters = |site: &Site| waste_in[&site.buffers.first()] >= WORTH_COALESCING * all_waste;
    for site in profile.uncoalesced().filter(|site| keeps_to_one_space(site, profile) && matters(site)) {
        let Some(buffer) = site.buffers.first() else { continue };
        let bytes = site.bytes / site.instructions().count().next_power_of_two() as u32;
        groups.entry((buffer, site.operation, bytes.max(1))).or_default().push(site);
    }
    let stream = |((name, operation, bytes), sites): ((&String, Operation, u32), Vec<&Site>)| {
        let buffer = subject.buffers.iter().find(|buffer| buffer.name == *name)?;
        let touched = profile.touched.get(name)?;
        let distinct = if operation == Operation::Load { touched.read_bytes } else { touched.written_bytes };
        let elements = distinct.max(32.0 * SECTOR_BYTES).min(buffer.size().0 as f64) / f64::from(bytes);
        let accesses: f64 = sites.iter().map(|site| site.lanes * site.instructions().count() as f64).sum();
        Some(Stream {
            sites: sites.iter().flat_map(|site| site.instructions()).collect(),
            buffer: name.clone(),
            bytes,
            elements: elements as u32,
            reuse: accesses / elements,
        })
    };
    groups.into_iter().filter_map(stream).collect()
}
