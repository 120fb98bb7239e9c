//! Which kernels are lifted, which of them are set against each other, and which launch stands for each.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use indexmap::IndexMap;

use super::names::{self, Overloads};
use super::run::protocol::Wanted;
use super::run::{Trace, TracedKernel};
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::base::units::{Bytes, Micros};
use crate::code::demangle;
use crate::report::wording::some_of;
use crate::toolchain::cpp::bare;

/// A kernel with less of a program's time is lifted only by name.
const LEAST_SHARE: f64 = 0.01;
/// On a GPU that another process shares, a launch waits this long for its turn.
const LEAST_WAIT: Micros = Micros(200_000.0);

/// `--pair`: kernels of the first command, and those of the others that do their job.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pairing {
    baseline: Vec<String>,
    rival: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("write OLD=NEW, with + between kernels that were fused or split, as in scale+add=fused")]
pub(crate) struct BadPairing;

impl FromStr for Pairing {
    type Err = BadPairing;

    fn from_str(text: &str) -> Result<Self, BadPairing> {
        let side = |names: &str| {
            let names = Vec::from_iter(names.split('+').map(|name| name.trim().to_owned()));
            if names.iter().any(String::is_empty) { Err(BadPairing) } else { Ok(names) }
        };
        let (baseline, rival) = text.split_once('=').ok_or(BadPairing)?;
        Ok(Self { baseline: side(baseline)?, rival: side(rival)? })
    }
}

pub(crate) struct Choice {
    /// With none, the costliest are taken.
    pub kernels: Vec<String>,
    pub pairings: Vec<Pairing>,
    /// How many of the costliest.
    pub top: usize,
    /// Of each kernel, every costly shape and not only the costliest. A mistake may show in only one.
    pub takes_every_shape: bool,
}

/// What becomes one comparison.
#[derive(Debug, PartialEq)]
pub(super) struct Subject {
    /// For each program, its kernels in the order of their launches, by their place in its trace. A program that has no
    /// such kernel has none.
    pub sides: Vec<Vec<usize>>,
}

/// One program's kernels by name, the costliest first.
struct Catalogue<'a> {
    trace: &'a Trace,
    overloads: Overloads<'a>,
    families: IndexMap<String, Family>,
}

/// One kernel in all its shapes.
struct Family {
    /// The costliest first.
    shapes: Vec<usize>,
    share: f64,
}

impl<'a> Catalogue<'a> {
    fn of(trace: &'a Trace) -> Self {
        let overloads = Overloads::of(trace);
        let mut names = HashMap::new();
        let mut families = IndexMap::<String, Family>::new();
        let whole = trace.kernel_time();
        for (at, kernel) in trace.kernels.iter().enumerate() {
            let symbol = &kernel.identity.symbol;
            let name = names.entry(symbol).or_insert_with(|| demangle(symbol) + overloads.params(symbol));
            let family = families.entry(name.clone()).or_insert(Family { shapes: Vec::new(), share: 0.0 });
            family.shapes.push(at);
            family.share += kernel.total / whole;
        }
        families.sort_by(|_, a, _, b| b.share.total_cmp(&a.share));
        Self { trace, overloads, families }
    }

    fn costliest(&self, family: usize) -> &TracedKernel {
        &self.trace.kernels[self.families[family].shapes[0]]
    }

    fn family_of(&self, kernel: usize) -> usize {
        self.families
            .values()
            .position(|family| family.shapes.contains(&kernel))
            .expect("each kernel has one")
    }

    fn costly_shapes(&self, family: usize) -> impl Iterator<Item = usize> {
        let least = self.trace.kernel_time() * LEAST_SHARE;
        self.families[family]
            .shapes
            .iter()
            .copied()
            .filter(move |&kernel| self.trace.kernels[kernel].total >= least)
    }

    /// The costliest that is called so, or else that has it in its name.
    fn find(&self, wanted: &str) -> Option<usize> {
        let is_called = |&family: &usize| {
            let symbol = &self.costliest(family).identity.symbol;
            let short = names::of_kernel(symbol);
            [symbol, &self.overloads.name(symbol), &short, self.name(family), bare(&short)].contains(&wanted)
        };
        let all = 0..self.families.len();
        all.clone()
            .find(is_called)
            .or_else(|| all.into_iter().find(|&family| self.name(family).contains(wanted)))
    }

    fn name(&self, family: usize) -> &str {
        self.families.get_index(family).map_or("", |(name, _)| name)
    }

    fn require(&self, flag: &str, wanted: &str) -> Result<usize> {
        self.find(wanted).ok_or_else(|| {
            let known =
                (0..self.families.len()).map(|at| self.overloads.name(&self.costliest(at).identity.symbol));
            Error::Input(inert(&format!(
                "{flag}: no kernel `{wanted}` was launched; there were {}",
                some_of(known, ", ")
            )))
        })
    }

    /// Its kernel of the same name or symbol, or else the only instance of the same template on each side.
    fn partner(&self, other: &Self, family: usize) -> Option<usize> {
        let name = other.name(family);
        let instances = |side: &Self| {
            let all = 0..side.families.len();
            Vec::from_iter(all.filter(|&at| side.name(at).split('<').next() == name.split('<').next()))
        };
        let only =
            || Some(instances(self)).filter(|own| own.len() == 1 && instances(other).len() == 1)?.pop();
        // A kernel may have overloads in only one of the programs.
        let symbol = &other.costliest(family).identity.symbol;
        let by_symbol = || (0..self.families.len()).find(|&at| self.costliest(at).identity.symbol == *symbol);
        self.families.get_index_of(name).or_else(by_symbol).or_else(only)
    }

    fn start(&self, kernel: usize) -> u64 {
        self.trace.kernels[kernel].launches[0].start_ns
    }

    /// The shape that does the job of `wanted` in the other's family: as many shapes pair in the order of their first launches.
    fn shape_like(&self, family: usize, other: &Self, theirs: usize, wanted: usize) -> usize {
        let in_order = |side: &Self, family: usize| {
            let mut shapes = side.families[family].shapes.clone();
            shapes.sort_by_key(|&kernel| side.start(kernel));
            shapes
        };
        let own = in_order(self, family);
        let others = in_order(other, theirs);
        let by_order =
            others.iter().position(|&kernel| kernel == wanted).filter(|_| own.len() == others.len());
        let is_equal = |&kernel: &usize| {
            self.trace.kernels[kernel].identity.shape == other.trace.kernels[wanted].identity.shape
        };
        by_order
            .map(|at| own[at])
            .or_else(|| own.into_iter().find(is_equal))
            .unwrap_or(self.families[family].shapes[0])
    }

    fn sequence(&self, families: &[usize]) -> Vec<usize> {
        let mut kernels = Vec::from_iter(families.iter().map(|&family| self.families[family].shapes[0]));
        kernels.sort_by_key(|&kernel| self.start(kernel));
        kernels.dedup();
        kernels
    }
}

impl Choice {
    /// Those of `--pair`, and then those of `--kernel` or the costliest.
    pub(super) fn subjects(&self, traces: &[&Trace]) -> Result<Vec<Subject>> {
        let catalogues: Vec<_> = traces.iter().map(|trace| Catalogue::of(trace)).collect();
        let mut taken: Vec<Vec<usize>> = vec![Vec::new(); traces.len()];
        let mut subjects = Vec::new();
        for pairing in &self.pairings {
            let mut sides = Vec::new();
            let mut firsts = Vec::<usize>::new();
            for (program, catalogue) in catalogues.iter().enumerate() {
                let find_all = |names: &[String]| -> Result<Vec<_>> {
                    names.iter().map(|name| catalogue.require("--pair", name)).collect()
                };
                let families = match program {
                    0 => find_all(&pairing.baseline)?,
                    // Of three commands, one may still have the first's kernels.
                    _ if traces.len() > 2 => {
                        find_all(&pairing.rival).or_else(|_| find_all(&pairing.baseline))?
                    }
                    _ => find_all(&pairing.rival)?,
                };
                sides.push(match (&families[..], &firsts[..]) {
                    (&[own], &[first]) => {
                        let costliest = catalogues[0].families[first].shapes[0];
                        vec![catalogue.shape_like(own, &catalogues[0], first, costliest)]
                    }
                    _ => catalogue.sequence(&families),
                });
                if program == 0 {
                    firsts.clone_from(&families);
                }
                taken[program].extend(families);
            }
            subjects.push(Subject { sides });
        }
        let most = subjects.len().saturating_add(if self.kernels.is_empty() {
            self.top
        } else {
            self.kernels.len()
        });
        for (program, family) in self.wanted(&catalogues)? {
            if subjects.len() == most || taken[program].contains(&family) {
                continue;
            }
            let own = &catalogues[program];
            let mut sides = Vec::new();
            for (catalogue, taken) in catalogues.iter().zip(&mut taken) {
                let partner = catalogue.partner(own, family).filter(|partner| !taken.contains(partner));
                sides.push(Vec::from_iter(partner.map(|partner| {
                    catalogue.shape_like(partner, own, family, own.families[family].shapes[0])
                })));
                taken.extend(partner);
            }
            subjects.push(Subject { sides });
        }
        if self.takes_every_shape {
            add_other_shapes(&mut subjects, &catalogues);
        }
        Ok(subjects)
    }

    /// Families, each with its program.
    fn wanted(&self, catalogues: &[Catalogue]) -> Result<Vec<(usize, usize)>> {
        let programs = || catalogues.iter().enumerate();
        if !self.kernels.is_empty() {
            let find = |name: &String| match programs().find_map(|(at, each)| Some((at, each.find(name)?))) {
                Some(found) => Ok(found),
                None => catalogues[0].require("--kernel", name).map(|family| (0, family)),
            };
            return self.kernels.iter().map(find).collect();
        }
        let share = |&(program, family): &(usize, usize)| catalogues[program].families[family].share;
        let all = programs().flat_map(|(at, each)| (0..each.families.len()).map(move |family| (at, family)));
        let mut all = Vec::from_iter(all.filter(|each| share(each) >= LEAST_SHARE));
        all.sort_by(|a, b| share(b).total_cmp(&share(a)));
        Ok(all)
    }
}

/// Adds a subject for each costly shape that the chosen kernels also have. Kernels that were fused or split pair only if all
/// have as many shapes.
fn add_other_shapes(subjects: &mut Vec<Subject>, catalogues: &[Catalogue]) {
    for chosen in 0..subjects.len() {
        let sides = subjects[chosen].sides.iter().zip(catalogues);
        let families: Vec<Vec<_>> = sides
            .map(|(side, catalogue)| side.iter().map(|&kernel| catalogue.family_of(kernel)).collect())
            .collect();
        let all =
            families.iter().enumerate().flat_map(|(at, side)| side.iter().map(move |&family| (at, family)));
        let counts: HashSet<_> =
            all.clone().map(|(at, family)| catalogues[at].families[family].shapes.len()).collect();
        let can_pair = counts.len() == 1 || families.iter().all(|side| side.len() <= 1);
        for (program, family) in all {
            let own = &catalogues[program];
            for shape in own.costly_shapes(family) {
                let is_free =
                    |at: usize, kernel| subjects.iter().all(|subject| !subject.sides[at].contains(&kernel));
                let side = |at: usize| {
                    let like = |&partner: &usize| match (at, partner) == (program, family) {
                        true => Some(shape),
                        false => can_pair.then(|| catalogues[at].shape_like(partner, own, family, shape)),
                    };
                    families[at].iter().filter_map(like).filter(|&kernel| is_free(at, kernel)).collect()
                };
                if is_free(program, shape) {
                    subjects.push(Subject { sides: (0..catalogues.len()).map(side).collect() });
                }
            }
        }
    }
}

/// A graph is taken apart only for a kernel that is never launched directly.
fn is_only_in_graphs(kernel: &TracedKernel) -> bool {
    kernel.launches.iter().all(|launch| launch.is_in_graph)
}

/// Each launch that the recorder counts, with how many come before it in its process.
fn counted(kernel: &TracedKernel) -> impl Iterator<Item = (u64, Micros)> {
    let is_in_graph = is_only_in_graphs(kernel);
    let mut seen = HashMap::<usize, u64>::new();
    kernel.launches.iter().filter(move |launch| launch.is_in_graph == is_in_graph).map(move |launch| {
        let seen = seen.entry(launch.process).or_default();
        *seen += 1;
        (*seen - 1, launch.time)
    })
}

/// How many launches come before the first whose time is within this factor of the typical one, or else the nearest.
pub(super) fn first_typical(kernel: &TracedKernel, factor: f64) -> u64 {
    let typical = kernel.typical();
    let distance = |time: Micros| (time / typical).max(typical / time).max(factor);
    counted(kernel).min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).map_or(0, |(skipped, _)| skipped)
}

pub(super) fn wanted(trace: &Trace, kernel: usize, skipped: u64, most_bytes: Bytes) -> Wanted {
    let own = &trace.kernels[kernel];
    let is_namesake = |other: &&TracedKernel| {
        other.identity.symbol == own.identity.symbol && other.identity.shape == own.identity.shape
    };
    let is_ambiguous = trace.kernels.iter().filter(is_namesake).count() > 1;
    let longest = own.launches.iter().fold(0.0, |longest, launch| launch.time.0.max(longest));
    let with_room = |time: Micros| (time * 2.0 + LEAST_WAIT).0 as u64;
    Wanted {
        symbol: own.identity.symbol.clone(),
        shape: own.identity.shape,
        registers: if is_ambiguous { own.identity.registers } else { 0 },
        is_in_graph: is_only_in_graphs(own),
        skipped: skipped.min(counted(own).map(|(skipped, _)| skipped).max().unwrap_or_default()),
        // All of the program's work may be queued at once.
        wait_before_us: with_room(trace.kernel_time() + trace.copy_time()),
        wait_after_us: with_room(Micros(longest)),
        most_bytes: most_bytes.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::run::TracedLaunch;

    /// Each kernel has its symbol, its blocks and its launches' times, and they start in this order.
    fn trace(kernels: &[(&str, u32, &[f64])]) -> Trace {
        let kernel = |(start_ns, &(symbol, blocks, times)): (u64, &(&str, u32, &[f64]))| {
            let identity = serde_json::json!({
                "symbol": symbol, "shape": [blocks, 1, 1, 32, 1, 1, 0], "registers": 16, "static_shared": 0
            });
            let launch =
                |&time| TracedLaunch { process: 0, is_in_graph: false, start_ns, time: Micros(time) };
            TracedKernel {
                identity: serde_json::from_value(identity).unwrap(),
                launches: times.iter().map(launch).collect(),
                total: Micros(times.iter().sum()),
            }
        };
        let mut trace = Trace::default();
        trace.kernels.extend((0..).zip(kernels).map(kernel));
        trace.kernels.sort_by(|a, b| b.total.0.total_cmp(&a.total.0));
        trace
    }

    /// Each subject as the symbols and blocks of its sides.
    fn chosen(pairings: &[&str], traces: &[&Trace]) -> Vec<String> {
        chosen_with(false, pairings, traces)
    }

    fn chosen_with(takes_every_shape: bool, pairings: &[&str], traces: &[&Trace]) -> Vec<String> {
        let pairings = pairings.iter().map(|text| text.parse().unwrap()).collect();
        let subjects =
            Choice { kernels: Vec::new(), pairings, top: 3, takes_every_shape }.subjects(traces).unwrap();
        let side = |(side, trace): (&Vec<usize>, &&Trace)| {
            let identities = side.iter().map(|&at| &trace.kernels[at].identity);
            Vec::from_iter(identities.map(|each| format!("{}/{}", each.symbol, each.shape[0]))).join("+")
        };
        subjects
            .iter()
            .map(|each| Vec::from_iter(each.sides.iter().zip(traces).map(side)).join("="))
            .collect()
    }

    #[test]
    fn a_kernel_counts_in_all_its_shapes_and_a_trifle_is_left_out() {
        let program =
            trace(&[("wave", 1, &[30.0]), ("wave", 2, &[40.0]), ("once", 1, &[60.0]), ("tiny", 1, &[1.0])]);
        assert_eq!(chosen(&[], &[&program]), ["wave/2", "once/1"]);
    }

    #[test]
    fn kernels_pair_by_name_by_template_and_by_flag_and_their_shapes_by_order() {
        let old = trace(&[
            ("sum", 64, &[50.0]),
            ("sum", 1, &[10.0]),
            ("_Z1kILi1EEvv", 1, &[20.0]),
            ("a", 1, &[5.0]),
            ("b", 1, &[9.0]),
        ]);
        let new =
            trace(&[("sum", 8, &[9.0]), ("sum", 2, &[10.0]), ("_Z1kILi2EEvv", 1, &[8.0]), ("ab", 1, &[7.0])]);
        let by_name = ["sum/64=sum/8", "_Z1kILi1EEvv/1=_Z1kILi2EEvv/1"];
        assert_eq!(chosen(&[], &[&old, &new]), [by_name[0], by_name[1], "=ab/1"]);
        assert_eq!(chosen(&["b + a=ab"], &[&old, &new]), ["a/1+b/1=ab/1", by_name[0], by_name[1]]);
        assert!(["a", "a=", "a++b=c"].iter().all(|text| text.parse::<Pairing>().is_err()));
    }

    #[test]
    fn overloads_are_kernels_of_their_own_and_pair_by_their_parameters() {
        let [floats, doubles] = ["_Z3addPf", "_Z3addPd"];
        let both = trace(&[(floats, 1, &[10.0]), (doubles, 1, &[20.0])]);
        let swapped = trace(&[(doubles, 1, &[20.0]), (floats, 1, &[10.0])]);
        let one = trace(&[(floats, 1, &[10.0])]);
        let [of_floats, of_doubles] = [floats, doubles].map(|symbol| format!("{symbol}/1={symbol}/1"));
        assert_eq!(chosen(&[], &[&both, &swapped]), [&*of_doubles, &of_floats]);
        assert_eq!(chosen(&[], &[&one, &both]), [&*of_floats, "=_Z3addPd/1"]);
        assert_eq!([&both, &one].map(|trace| Overloads::of(trace).name(floats)), ["add(float*)", "add"]);
        let found = ["add", "add(float*)"].map(|name| Catalogue::of(&both).find(name));
        assert_eq!(found, [Some(0), Some(1)]);
    }

    #[test]
    fn a_gate_takes_every_costly_shape_of_either_program() {
        let old = trace(&[("sum", 64, &[51.0]), ("sum", 7, &[49.0]), ("sum", 1, &[0.1])]);
        let renamed = trace(&[("add", 32, &[20.0]), ("add", 4, &[30.0]), ("add", 1, &[0.1])]);
        let longer =
            trace(&[("sum", 64, &[51.0]), ("sum", 7, &[49.0]), ("sum", 3, &[9.0]), ("sum", 1, &[0.1])]);
        assert_eq!(chosen_with(true, &[], &[&old, &longer]), ["sum/64=sum/64", "sum/7=sum/7", "=sum/3"]);
        assert_eq!(chosen_with(true, &["sum=add"], &[&old, &renamed]), ["sum/64=add/32", "sum/7=add/4"]);
        let split = trace(&[("a", 8, &[9.0]), ("b", 8, &[9.0]), ("a", 2, &[3.0]), ("b", 2, &[3.0])]);
        let fused = trace(&[("ab", 8, &[10.0]), ("ab", 2, &[4.0])]);
        assert_eq!(chosen_with(true, &["a+b=ab"], &[&split, &fused]), ["a/8+b/8=ab/8", "a/2+b/2=ab/2"]);
    }

    #[test]
    fn the_launch_that_is_recorded_is_the_first_that_costs_what_most_of_the_time_does() {
        let program = trace(&[("search", 1, &[1.0, 1.0, 60.0, 98.0, 100.0, 100.0, 1.0, 1.0, 1.0])]);
        assert_eq!([1.1, 2.0].map(|factor| first_typical(&program.kernels[0], factor)), [3, 2]);
    }
}
