//! Chooses the candidates that seem to do one job, and their baseline.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::guess::{CandidateGuess, Guess, Role, launch};
use super::host_function::HostFunction;
use super::kernel::Kernel;
use super::names;
use super::registers::Extent;
use crate::toolchain::cpp::{Function, Source};

#[derive(Clone, Copy)]
pub(super) enum Candidate<'a> {
    Kernel(&'a Kernel<'a>),
    Host(&'a HostFunction<'a>),
}

pub(super) struct Lineup {
    pub guess: Guess,
    /// The first is the baseline.
    pub compared: Vec<CandidateGuess>,
    /// With the reason for each.
    pub left_out: Vec<(CandidateGuess, String)>,
}

/// The inputs and results of a candidate, in a fixed order.
type Job = Vec<(Role, &'static str, Extent)>;

/// A candidate, with a guess made as if it were the only one.
struct Alone<'a> {
    candidate: Candidate<'a>,
    guess: CandidateGuess,
}

impl Candidate<'_> {
    fn guess(self, guess: &mut Guess, source: &Source) -> CandidateGuess {
        match self {
            Self::Kernel(kernel) => launch::guess(kernel, guess, source),
            Self::Host(function) => function.guess(guess, source),
        }
    }

    /// Where it stands among the source's functions.
    fn position(self, source: &Source) -> usize {
        let definition = match self {
            Self::Kernel(kernel) => kernel.definition,
            Self::Host(function) => Some(function.definition),
        };
        let is_it = |function: &Function| definition.is_some_and(|own| std::ptr::eq(own, function));
        source.functions.iter().position(is_it).unwrap_or(usize::MAX)
    }

    fn calls_a_library(self) -> bool {
        matches!(self, Self::Host(function) if function.library_calls.any())
    }
}

/// All of `candidates`, in their order.
pub(super) fn as_named(candidates: &[Candidate], source: &Source) -> Lineup {
    let mut guess = Guess::default();
    let compared = candidates.iter().map(|candidate| candidate.guess(&mut guess, source)).collect();
    Lineup { guess, compared, left_out: Vec::new() }
}

/// The largest group of `candidates` with the same inputs and results. There must be at least one.
pub(super) fn choose(mut candidates: Vec<Candidate>, source: &Source) -> Lineup {
    candidates.sort_by_key(|candidate| (!candidate.calls_a_library(), candidate.position(source)));
    let alone =
        |&candidate| Alone { candidate, guess: Candidate::guess(candidate, &mut Guess::default(), source) };
    let all: Vec<Alone> = candidates.iter().map(alone).collect();
    let mut jobs: IndexMap<Job, Vec<(&Alone, Option<String>)>> = IndexMap::new();
    for each in &all {
        jobs.entry(each.job()).or_default().push((each, each.objection(&all)));
    }
    let mut groups: Vec<_> = jobs.into_values().collect();
    for group in &mut groups {
        group.sort_by_key(|(each, objection)| (objection.is_some(), each.is_helper()));
    }
    groups.sort_by_key(|group| {
        let fit = || group.iter().filter(|(_, objection)| objection.is_none()).map(|(each, _)| each);
        let rivals = fit().filter(|each| !each.is_helper()).count();
        let has_host = fit().any(|each| matches!(each.candidate, Candidate::Host(_)));
        Reverse((rivals, fit().count() > 0, has_host))
    });

    let mut lineup = Lineup { guess: Guess::default(), compared: Vec::new(), left_out: Vec::new() };
    for (job, group) in groups.into_iter().enumerate() {
        lineup.guess.job = job;
        for (each, objection) in group {
            let guess = each.candidate.guess(&mut lineup.guess, source);
            let reason = match (lineup.compared.first(), objection) {
                (None, _) => None,
                (_, Some(objection)) => Some(objection),
                _ if job == 0 => None,
                _ if each.is_helper() => Some("it seems to prepare or check data".to_owned()),
                (Some(baseline), _) => {
                    Some(format!("its inputs or results aren't those of `{}`", baseline.name))
                }
            };
            match reason {
                Some(reason) => lineup.left_out.push((guess, reason)),
                None => lineup.compared.push(guess),
            }
        }
    }
    lineup
}

impl Alone<'_> {
    fn job(&self) -> Job {
        let parts = self.guess.taken.buffers.iter().filter_map(|buffer| {
            let (role, extent) = match buffer.role {
                Role::Scratch => return None,
                Role::Input => (Role::Input, Extent::All),
                // Atomics are one way among others to make an output.
                Role::Accumulator => (Role::Output, buffer.extent),
                role => (role, buffer.extent),
            };
            Some((role, buffer.element.name(), extent))
        });
        let mut job: Job = parts.collect();
        job.sort_unstable();
        job
    }

    /// Whether it is named for a chore, or makes its output from nothing, or has none.
    fn is_helper(&self) -> bool {
        let has = |roles: &[Role]| self.guess.taken.buffers.iter().any(|buffer| roles.contains(&buffer.role));
        names::is_chore(&self.guess.name)
            || !has(&[Role::Input, Role::InPlace])
            || !has(&[Role::Output, Role::InPlace, Role::Accumulator])
    }

    /// Why it shouldn't be compared, whatever its job. Of a kernel and its launcher, one is enough.
    fn objection(&self, all: &[Self]) -> Option<String> {
        let name = |other: &Self| other.guess.name.clone();
        if matches!(self.candidate, Candidate::Kernel(kernel) if kernel.takes_tensor_map()) {
            Some("only a host function can make its tensor map".to_owned())
        } else if let Some(launcher) = all.iter().find(|it| it.sets_constants_of(self)) {
            Some(format!("`{}` launches it, with constants that are guessed here", name(launcher)))
        } else if let Some(kernel) = all.iter().find(|it| self.only_launches(it) && it.stands_alone()) {
            Some(format!("it only launches `{}`", name(kernel)))
        } else {
            let launcher = all.iter().find(|it| it.only_launches(self) && !self.stands_alone())?;
            Some(format!("`{}` launches it, with a shape that is guessed here", name(launcher)))
        }
    }

    fn sets_constants_of(&self, other: &Self) -> bool {
        matches!((self.candidate, other.candidate), (Candidate::Host(host), Candidate::Kernel(kernel))
            if host.definition.mentions(|token| token.starts_with("cudaMemcpyToSymbol"))
                && host.launches.iter().any(|launch| kernel.is_launched_by(launch))
                && !other.guess.symbols.is_empty())
    }

    fn only_launches(&self, other: &Self) -> bool {
        let (Candidate::Host(host), Candidate::Kernel(kernel)) = (self.candidate, other.candidate) else {
            return false;
        };
        let does_more = |token: &str| token.starts_with("cudaMem") || matches!(token, "for" | "while");
        matches!(&host.launches[..], [launch] if kernel.is_launched_by(launch))
            && !host.library_calls.any()
            && !host.definition.mentions(does_more)
            && self.job() == other.job()
    }

    /// Whether a kernel is better entered by itself: its launch was read, or it has constants to be filled.
    fn stands_alone(&self) -> bool {
        let is_read = self.guess.shape().is_some_and(|shape| {
            shape.is_grid_written && (shape.is_shared_written || shape.shared_bytes.is_none())
        });
        let takes_tensor_map =
            matches!(self.candidate, Candidate::Kernel(kernel) if kernel.takes_tensor_map());
        !takes_tensor_map && (is_read || self.guess.symbols.iter().any(|symbol| symbol.value.is_some()))
    }
}
