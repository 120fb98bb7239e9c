//! Finds out why a kernel takes its time: counts what it does, and times it with each cost taken out. It sees
//! the GPU only through [`Lab`].

mod count;
mod lab;
mod profile;

use count::Counting;
pub(crate) use lab::{Lab, Probed};
use profile::Profile;
use serde::{Deserialize, Serialize};

use crate::base::units::Micros;
use crate::code::KernelFacts;
use crate::instrument::Subject;
use crate::plan::Launch;

/// A kernel to explain.
pub(crate) struct Contestant<'a> {
    /// Its index among the comparison's candidates.
    pub candidate: usize,
    pub name: &'a str,
    pub net: Micros,
    pub launch: &'a Launch,
    pub facts: Option<&'a KernelFacts>,
    /// None with no PTX.
    pub subject: Option<Subject<'a>>,
}

/// All that was measured of one kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub name: String,
    pub net: Micros,
    /// Or why there are no counts.
    pub profile: Result<Profile, String>,
}

pub(crate) fn gather(lab: &mut dyn Lab, kernels: &[Contestant]) -> Vec<Evidence> {
    let counting = |kernel: &Contestant| Counting::new(kernel, kernel.subject.ok_or("there is no PTX")?);
    let countings: Vec<_> = kernels.iter().map(counting).collect();
    let probed = kernels.iter().zip(&countings).filter_map(|(kernel, counting)| {
        Some((kernel.launch.entry.as_str(), &counting.as_ref().ok()?.rewritten))
    });
    lab.prepare(&probed.collect::<Vec<_>>());
    let evidence = |(kernel, counting): (&Contestant, Result<Counting, String>)| Evidence {
        name: kernel.name.to_owned(),
        net: kernel.net,
        profile: counting.and_then(|counting| counting.run(lab, kernel)),
    };
    kernels.iter().zip(countings).map(evidence).collect()
}
