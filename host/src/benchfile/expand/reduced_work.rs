//! Finds the same launch with less `work`.

use crate::base::arch::Arch;
use crate::benchfile::spec::Spec;
use crate::benchfile::spec::kernel::Draft;
use crate::benchfile::syntax::number::{EXACT_INTEGERS, Scope};
use crate::plan::Buffer;

/// Why a kernel has no lighter launch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NoLighter {
    Unchanged,
    NoValue,
}

/// Far more than a launch needs to find counts that are whole. A number can have thousands of divisors.
const MOST_TRIES: usize = 64;

/// The lower value of `work`, and the launch that has it.
pub(super) type Lighter = Result<(f64, Draft), NoLighter>;

/// A configuration whose launches are to be made lighter.
pub(super) struct FullWork<'a> {
    /// For each kernel, its launch if it has one.
    pub drafts: Vec<Option<&'a Draft>>,
    pub configuration: usize,
    /// The buffers as they are allocated.
    pub buffers: &'a [Buffer],
    /// The param, and its value.
    pub work: (usize, f64),
}

impl FullWork<'_> {
    /// One for each of `drafts`. The kernels share each value's scope, which is dear where there are many params.
    pub fn reduced_work(&self, spec: &Spec, arch: Arch) -> Vec<Option<Lighter>> {
        let mut found: Vec<_> =
            self.drafts.iter().map(|full| full.map(|_| Err(NoLighter::NoValue))).collect();
        let is_wanted = |lighter: &Option<Lighter>| matches!(lighter, Some(Err(NoLighter::NoValue)));
        let mut values = lower_values(self.work.1).take(MOST_TRIES);
        while found.iter().any(is_wanted)
            && let Some(value) = values.next()
        {
            let Some(scope) = self.scope_at(value, spec) else { continue };
            for ((lighter, kernel), full) in found.iter_mut().zip(&spec.kernels).zip(&self.drafts) {
                if is_wanted(lighter)
                    && let Ok(draft) = kernel.draft(&scope, &spec.buffers, arch)
                {
                    let is_same = *full == Some(&draft);
                    *lighter = Some(if is_same { Err(NoLighter::Unchanged) } else { Ok((value, draft)) });
                }
            }
        }
        found
    }

    /// The params with that much work, if they meet `require` and the buffers that they ask for fit those allocated.
    fn scope_at<'a>(&self, value: f64, spec: &'a Spec) -> Option<Scope<'a>> {
        let scope = spec.params().scope(self.configuration, Some((self.work.0, value))).ok()?;
        let mut buffers = spec.buffers.iter().zip(self.buffers);
        let in_bounds =
            buffers.all(|(buffer, allocated)| buffer.len(&scope).is_ok_and(|len| len <= allocated.len));
        (in_bounds && spec.space.unmet(&scope.values, &spec.labels).is_none()).then_some(scope)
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
