//! Turns what the probes reported into what the checks judge: lines, threads and arrays by name.

use gpu_kernels::probes::sanitizer::layout::Parties;

use crate::base::units::Dim3;
use crate::check::{Conflict, Gap, ProbeReport, Racers, Side, Stray};
use crate::code::{Places, demangle};
use crate::gpu::GUARD_BYTES;
use crate::instrument::counters::Operation;
use crate::instrument::sanitize::{self, Array, Ordering, Sanitized, Site};
use crate::plan::{Buffer, Launch, Part};
use crate::results::Place;

pub(super) struct ProbedLaunch<'a> {
    pub probes: &'a Sanitized,
    pub launch: &'a Launch,
    pub places: Places,
    pub buffers: &'a [Buffer],
    pub has_guards: bool,
}

impl ProbedLaunch<'_> {
    /// `words` were written over so many `windows`. `overlapped` is the launch before, if this may start before its end.
    pub fn report(&self, words: &[u64], windows: u32, overlapped: Option<Self>) -> ProbeReport {
        let report = self.probes.report(words);
        let ordering = Ordering::of(&self.probes.code, self.launch.block.count());
        let mut strays: Vec<_> = report.out_of_bounds.iter().map(|seen| self.stray(seen)).collect();
        strays.sort_by_key(|stray| (!stray.writes, stray.bytes));
        let mut conflicts: Vec<_> =
            report.conflicts.iter().filter_map(|seen| self.conflict(seen, &ordering)).collect();
        conflicts.extend(overlapped.and_then(|before| self.early_access(&before, &ordering)));
        conflicts.sort_by_key(|conflict| (conflict.may_be_ordered, conflict.racers, !conflict.is_shared));
        let unwritten = report.unwritten_reads.iter().filter(|_| !self.probes.has_unseen_writes);
        let blocks = self.launch.grid.count();
        let followed = (blocks * u64::from(windows)).div_ceil(self.probes.windows().into());
        let is_in_a_guard = |seen: &sanitize::OutOfBounds| {
            matches!(seen.array, Array::Buffer(_)) && seen.access.bytes <= GUARD_BYTES as u64
        };
        // What is read out of bounds may be written back unchanged.
        let would_mark_a_guard = self.has_guards
            && report.out_of_bounds.iter().all(|seen| seen.site.operation == Operation::Store)
            && report.out_of_bounds.iter().any(is_in_a_guard);
        ProbeReport {
            strays,
            would_mark_a_guard,
            conflicts,
            unwritten_reads: unwritten.map(|site| self.place(site)).collect(),
            has_tickets: self.probes.has_tickets,
            gap: (followed < blocks).then_some(Gap::SomeBlocks { followed, blocks }),
        }
    }

    fn place(&self, site: &Site) -> Place {
        let instruction = self.probes.code.instructions().find(|each| each.span.start == site.at);
        self.places.of_access(instruction.expect("a site is one of the code's instructions"))
    }

    fn stray(&self, seen: &sanitize::OutOfBounds) -> Stray {
        Stray {
            place: self.place(seen.site),
            writes: seen.site.operation != Operation::Load,
            array: match &seen.array {
                Array::Buffer(buffer) => {
                    self.buffers.get(*buffer).map_or("a buffer".into(), |each| each.name.clone())
                }
                Array::Variable(symbol) => variable_name(symbol),
            },
            side: if seen.access.is_before { Side::Before } else { Side::After },
            bytes: seen.access.bytes,
            block: position(seen.access.block, self.launch.grid),
            thread: position(seen.access.thread, self.launch.block),
        }
    }

    /// None for two threads of a warp that use volatile memory, as they are meant to.
    fn conflict(&self, seen: &sanitize::Conflict, ordering: &Ordering) -> Option<Conflict> {
        let mut sites = seen.sites;
        // The probes report at the access that met a copy, which may be a write too.
        if seen.parties == Parties::Copy {
            sites.reverse();
        } else {
            sites.sort_by_key(|site| (site.operation == Operation::Load, site.at));
        }
        let [write, other] = sites;
        // A loop of compare-and-swap reads first, and so does a test that spares an atomic.
        let is_peek =
            write.operation == Operation::Atomic && other.operation == Operation::Load && other.at < write.at;
        // The block that draws the last ticket resets the counter, which its own atomic has put after all the others.
        let follows_ticket = self.probes.has_tickets && write.operation == Operation::Atomic;
        let are_strong = write.is_strong && other.is_strong;
        let (racers, is_ordered) = match seen.parties {
            Parties::Threads if are_strong => return None,
            Parties::Threads => (Racers::Threads, false),
            Parties::Copy => (Racers::Copy, false),
            Parties::Warps => (Racers::Warps, ordering.may_order_warps()),
            Parties::Blocks => (
                if ordering.is_flagged(write.at) { Racers::UnfencedBlocks } else { Racers::Blocks },
                follows_ticket || sites.iter().any(|site| ordering.is_published(site.at)),
            ),
        };
        Some(Conflict {
            write: self.place(write),
            other: self.place(other),
            both_write: other.operation != Operation::Load,
            is_shared: seen.is_shared,
            racers,
            may_be_ordered: is_ordered || is_peek || are_strong,
        })
    }

    /// An access that doesn't wait for the launch before, to an array that this one writes through the same pointer.
    fn early_access(&self, before: &Self, ordering: &Ordering) -> Option<Conflict> {
        let early = ordering.before_dependency_wait();
        let is_in_both = |site: &&Site| {
            let Some(Array::Buffer(buffer)) = site.array else { return false };
            self.pointers_to(buffer).any(|own| before.pointers_to(buffer).any(|other| own == other))
        };
        let mut accesses =
            self.probes.sites().iter().filter(|site| early.contains(&site.at)).filter(is_in_both);
        accesses.find_map(|other| {
            // A flag that an atomic or a release sets is another way to wait.
            let writes = |site: &&Site| {
                site.array == other.array
                    && site.operation != Operation::Load
                    && !(site.is_strong && other.is_strong)
            };
            Some(Conflict {
                write: before.place(before.probes.sites().iter().find(writes)?),
                other: self.place(other),
                both_write: other.operation != Operation::Load,
                is_shared: false,
                racers: Racers::Launches,
                may_be_ordered: self.probes.code.instructions().any(|each| each.has("acquire")),
            })
        })
    }

    fn pointers_to(&self, buffer: usize) -> impl Iterator<Item = &Part> {
        let parts = self.launch.args.iter().flat_map(|value| &value.0);
        parts.filter(move |part| part.buffer() == Some(&self.buffers[buffer].name))
    }
}

/// A C++ variable that is declared in a function bears that function's name too.
fn variable_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}

fn position(number: u64, Dim3([x, y, _]): Dim3) -> [u32; 3] {
    let [x, y] = [x, y].map(u64::from);
    [number % x, number / x % y, number / x / y].map(|each| each as u32)
}

#[cfg(test)]
mod tests {
    use gpu_kernels::probes::sanitizer::layout::{Race, SiteReport};

    use super::*;
    use crate::base::element::Element;
    use crate::base::module::ModuleId;
    use crate::instrument::Subject;
    use crate::plan::build;

    /// Whether it is a race in itself if these parties make a kernel's two accesses.
    fn is_proven(body: &str, parties: Parties) -> Option<bool> {
        let text = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 p0)\n{{\n\
             ld.param.u64 %x, [p0];\n{body}\nret;\n}}\n"
        );
        let ptx = crate::ptx::parse(&text).unwrap();
        let launch =
            build::launch(ModuleId::default(), "k", Dim3::x(8), Dim3::x(64), vec![build::address("x")]);
        let buffers = [build::output("x", Element::U32, 64)];
        let probes = Sanitized::of(Subject::of_test(&text, &ptx, &launch, &buffers));
        let race = Race { other_site: 0, is_shared: false, parties }.word();
        let second = SiteReport { out_of_bounds: 0, near_buffer: 0, race, reads_unwritten: 0 };
        let places = Places::of(&probes.code, "k.ptx", |_| None);
        let probed =
            ProbedLaunch { probes: &probes, launch: &launch, places, buffers: &buffers, has_guards: true };
        let report = probed.report([Default::default(), second.words()].as_flattened(), 1, None);
        report.conflicts.first().map(|conflict| !conflict.may_be_ordered)
    }

    #[test]
    fn resetting_a_counter_races_unless_a_ticket_came_first() {
        let ticket = "atom.global.add.u32 %t, [%x], 1; setp.eq.u32 %last, %t, 7;";
        let reset = "@%last st.global.u32 [%x], 0;";
        assert_eq!(is_proven(&format!("{ticket} {reset}"), Parties::Blocks), Some(false));
        assert_eq!(is_proven(&format!("{reset} {ticket}"), Parties::Blocks), Some(true));
        assert_eq!(is_proven(&format!("red.global.add.u32 [%x], 1; {reset}"), Parties::Blocks), Some(true));
    }

    #[test]
    fn volatile_accesses_prove_no_race() {
        let both = |kind| format!("st{kind}.global.u32 [%x], 1; ld{kind}.global.u32 %v, [%x];");
        assert_eq!(is_proven(&both(""), Parties::Warps), Some(true));
        assert_eq!(is_proven(&both(".volatile"), Parties::Warps), Some(false));
        assert_eq!(is_proven(&both(".volatile"), Parties::Threads), None);
    }
}
