//! Which what-ifs a kernel's counts call for.

use indexmap::{IndexMap, IndexSet};

use crate::base::units::Micros;
use crate::code::{self, Shape};
use crate::explain::ProfiledLaunch;
use crate::explain::evidence::{Evidence, Variant};
use crate::explain::profile::{NOTABLE, Operation, Pipe, Profile, SECTOR_BYTES, Site, Space};
use crate::instrument::Subject;
use crate::instrument::what_if::{self, Folded, Stream, WhatIf};
use crate::results::Device;

/// Coalescing is tried from so many sectors for each that is needed. Below, it is a trifle, such as a GEMM's stores.
const WORTH_TRYING: f64 = 1.03;
/// A buffer with less of the wasted sectors, such as that of rows' bounds, may steer, and is best left as it is.
const WORTH_COALESCING: f64 = 0.02;

/// Approximate divisions are tried where exact ones are this share of the instructions, each of which becomes ten or more.
const MANY_DIVISIONS: f64 = 0.005;
/// Blocks are held in step only if they last this long, since each takes a microsecond to find its group.
const SHORTEST_IN_STEP: Micros = Micros(5.0);

/// The kernels that one is paired with.
pub(super) struct Rivals<'a> {
    pub faster: Vec<&'a Evidence>,
    pub slower: Vec<&'a Evidence>,
}

fn counts<'a>(kernels: &[&'a Evidence]) -> impl Iterator<Item = &'a Profile> {
    kernels.iter().filter_map(|kernel| kernel.counts())
}

pub(super) fn rewrites(
    kernel: &ProfiledLaunch,
    evidence: &Evidence,
    rivals: &Rivals,
    device: &Device,
) -> Vec<(Variant, WhatIf)> {
    let Some((subject, profile)) = kernel.subject.zip(evidence.counts()) else { return Vec::new() };
    let without = |sites: &mut dyn Iterator<Item = &Site>| {
        let mut sites: Vec<_> = sites.flat_map(Site::instructions).collect();
        // A copy has a site for each of its ends, and a generic access one for each space.
        sites.sort_unstable();
        sites.dedup();
        what_if::without(subject, &sites)
    };
    let is_alone = rivals.faster.is_empty() && rivals.slower.is_empty();
    let differ_in_barriers = |[more, fewer]: [&Profile; 2]| more.barriers() > NOTABLE * fewer.barriers();
    // Without its barriers, a kernel that keeps indices in shared memory may fault, which costs a new worker.
    let barriers_matter = is_alone
        || counts(&rivals.faster).any(|rival| differ_in_barriers([profile, rival]))
        || counts(&rivals.slower).any(|rival| differ_in_barriers([rival, profile]));
    let spills = profile.sites_in(Space::Local).any(|site| site.at.is_none());
    let mut what_ifs = vec![
        (Variant::Coalesced, what_if::coalesced(subject, &streams(subject, profile))),
        (Variant::ConflictFree, what_if::conflict_free(subject, &with_widths(profile.conflicting()))),
        (Variant::Uncontended, uncontended(subject, profile)),
        (Variant::NoBarriers, without(&mut profile.sites_in(Space::None).filter(|_| barriers_matter))),
        (Variant::NoLocalArrays, without(&mut profile.sites_in(Space::Local))),
        (
            Variant::Uncapped,
            (spills && evidence.could_have_more_registers()).then(|| what_if::uncapped(subject)).flatten(),
        ),
    ];
    if profile.sum(|line| line.exact_divisions) > MANY_DIVISIONS * profile.instructions() {
        // Against a rival with no doubles, the precision is the cause.
        let with_doubles = counts(&rivals.faster).all(|rival| rival.sum(|line| line.on(Pipe::Fp64)) > 0.0);
        what_ifs.push((Variant::ApproximateDivisions, what_if::approximate_divisions(subject, with_doubles)));
    }
    let asks_the_same = |rival: &Profile| {
        let [own, rival] = [profile, rival].map(Profile::well_formed_loads);
        own.max(rival) < NOTABLE * own.min(rival)
    };
    let overflows_l2 = profile.distinct(|buffer| buffer.read_bytes) > device.l2_bytes.0 as f64;
    if profile.repeats_loads()
        && (is_alone
            || overflows_l2
            || counts(&rivals.faster).chain(counts(&rivals.slower)).any(asks_the_same))
    {
        what_ifs
            .push((Variant::FromL2, what_if::from_l2(subject, &loads_by_buffer(profile), device.l2_bytes)));
    }
    for blocks in rivals
        .slower
        .iter()
        .filter_map(|rival| blocks_in_step(evidence, rival, device.sms))
        .collect::<IndexSet<_>>()
    {
        let wave = evidence.blocks_on_an_sm(device.sms).unwrap_or(1) * device.sms;
        what_ifs.push((
            Variant::InStep { blocks },
            what_if::in_step(subject, only_barrier(evidence, profile), blocks, wave),
        ));
    }
    let shape = Shape::of(subject.launch);
    let cap = kernel
        .facts
        .and_then(|facts| code::registers_for_another_block(facts.arch, facts.resources()?, &shape));
    what_ifs
        .extend(cap.map(|registers| (Variant::Capped { registers }, what_if::capped(subject, registers))));
    // In the caller's own process, a what-if that faults would take the program with it.
    let is_safe = |what_if: &WhatIf| subject.work.survives_fault() || !what_if.may_change_work();
    what_ifs.retain(|(change, _)| kernel.may_spoil_outputs() || change.keeps_outputs());
    what_ifs.into_iter().filter_map(|(change, what_if)| Some((change, what_if.filter(is_safe)?))).collect()
}

/// Blocks drift out of step only over several waves. Of kernels that do other work, that says nothing.
fn blocks_in_step(own: &Evidence, rival: &Evidence, sms: u32) -> Option<u32> {
    let [work, rivals] = [own.counts()?.instructions(), rival.counts()?.instructions()];
    if work.max(rivals) > NOTABLE * work.min(rivals) {
        return None;
    }
    let waves = own.grid.count() as f64 / f64::from(own.blocks_on_an_sm(sms)? * sms);
    own.blocks_in_step_with(rival, sms)
        .filter(|_| waves >= 3.0 && own.net * waves.recip() >= SHORTEST_IN_STEP)
}

/// The first barrier that every warp passes exactly once.
fn only_barrier(kernel: &Evidence, profile: &Profile) -> Option<usize> {
    let warps = kernel.warps_of_the_grid();
    profile.sites_in(Space::None).find(|site| (site.requests / warps - 1.0).abs() < 1e-6)?.at
}

fn loads_by_buffer(profile: &Profile) -> Vec<Folded> {
    let mut buffers = IndexMap::<&String, Vec<usize>>::new();
    for site in
        profile.global_loads().filter(|site| site.space == Space::Global && keeps_to_one_space(site, profile))
    {
        if let [buffer] = &site.buffers[..] {
            buffers.entry(buffer).or_default().extend(site.instructions());
        }
    }
    buffers.into_iter().map(|(buffer, sites)| Folded { sites, buffer: buffer.clone() }).collect()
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
    if profile.waste_factor() < WORTH_TRYING {
        return Vec::new();
    }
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
        let buffer = subject.buffers.iter().find(|buffer| buffer.name == *name);
        let touched = profile.touched.get(name)?;
        let distinct = if operation == Operation::Load { touched.read_bytes } else { touched.written_bytes };
        let size = buffer.map_or(f64::INFINITY, |buffer| buffer.size().0 as f64);
        let elements = distinct.max(32.0 * SECTOR_BYTES).min(size) / f64::from(bytes);
        let accesses: f64 = sites.iter().map(|site| site.lanes * site.instructions().count() as f64).sum();
        Some(Stream {
            sites: sites.iter().flat_map(|site| site.instructions()).collect(),
            buffer: buffer.map(|buffer| buffer.name.clone()),
            bytes,
            elements: elements as u32,
            reuse: accesses / elements,
        })
    };
    groups.into_iter().filter_map(stream).collect()
}
