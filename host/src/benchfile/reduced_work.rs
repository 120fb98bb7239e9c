//! Finds the same launch with less `work`.

use super::kernel::{Draft, KernelSpec};
use super::number::EXACT_INTEGERS;
use super::spec::Spec;
use crate::base::arch::Arch;

/// Why a kernel has no lighter launch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NoLighter {
    Unchanged,
    NoValue,
}

/// A launch that is to be made lighter, in its configuration.
pub(super) struct FullWork<'a> {
    pub kernel: &'a KernelSpec,
    pub draft: &'a Draft,
    pub configuration: usize,
    /// The buffers as they are allocated.
    pub lens: &'a [u64],
    pub work: (usize, f64),
}

impl FullWork<'_> {
    pub fn reduced_work(&self, spec: &Spec, arch: Arch) -> Result<(f64, Draft), NoLighter> {
        let mut valid =
            lower_values(self.work.1).filter_map(|value| Some((value, self.at(value, spec, arch)?)));
        let (value, draft) = valid.next().ok_or(NoLighter::NoValue)?;
        if draft == *self.draft { Err(NoLighter::Unchanged) } else { Ok((value, draft)) }
    }

    fn at(&self, value: f64, spec: &Spec, arch: Arch) -> Option<Draft> {
        let scope = spec.params.scope(self.configuration, Some((self.work.0, value))).ok()?;
        let mut buffers = spec.buffers.iter().zip(self.lens);
        let in_bounds =
            buffers.all(|(buffer, &allocated)| buffer.len(&scope).is_ok_and(|len| len <= allocated));
        let draft = self.kernel.draft(&scope, &spec.buffers).ok()?;
        (in_bounds && self.kernel.shape.check(draft.shape, arch).is_ok()).then_some(draft)
    }
}

/// The values to try, best first: a quarter, a half, and then multiples of `work`'s divisors, just under a half.
/// Counts come out whole at `work` because some block or tile divides it, and so they do at its multiples.
fn lower_values(work: f64) -> impl Iterator<Item = f64> {
    const LARGEST_SMALL_DIVISOR: u64 = 4096;
    let is_whole = work.fract() == 0.0 && work <= EXACT_INTEGERS;
    let shares = [work / 4.0, work / 2.0].into_iter().filter(move |share| !is_whole || share.fract() == 0.0);
    let whole = if is_whole { work as u64 } else { 0 };
    let small =
        move || (1..=LARGEST_SMALL_DIVISOR.min(whole)).filter(move |&divisor| whole.is_multiple_of(divisor));
    let divisors = small().map(move |divisor| whole / divisor).chain(small().rev());
    let multiples = divisors.map(move |divisor| (whole / 2 / divisor * divisor) as f64);
    shares.chain(multiples).filter(move |&value| 0.0 < value && value < work)
}
