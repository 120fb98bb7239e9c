//! What a kernel needs of its launch, beyond its arguments. Without it, the kernel crashes or hangs.

use crate::base::instruction::{Code, words};
use crate::base::units::Dim3;
use crate::ptx::Ptx;
use crate::ptx::declaration::{Header, Space};

/// Only PTX tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    /// It reaches other blocks' shared memory, or is marked as needing a cluster.
    pub cluster: bool,
    /// The cluster that it was compiled for.
    pub compiled_cluster: Option<Dim3>,
    /// It waits for the whole grid.
    pub cooperative: bool,
    pub dynamic_shared: bool,
    /// It copies through a tensor map that it doesn't make itself.
    pub tensor_map: bool,
}

impl Needs {
    pub(super) fn of(ptx: &Ptx, header: &Header, code: &Code) -> Self {
        let has = |stem| code.instructions().any(|each| each.stem() == stem);
        let with = |modifier| code.instructions().any(|each| each.has(modifier));
        // The driver leaves the address of a cooperative launch's barrier in these.
        let finds_barrier = code
            .instructions()
            .any(|each| words(&each.text).any(|word| matches!(word, "%envreg1" | "%envreg2")));
        Self {
            cluster: header.needs_cluster || has("mapa") || with("multicast::cluster"),
            compiled_cluster: header.required_cluster,
            cooperative: finds_barrier && (has("atom") || has("red")),
            dynamic_shared: ptx
                .variables_of(code)
                .iter()
                .any(|each| each.space == Space::Shared && each.bytes == 0),
            tensor_map: with("tensor") && !has("tensormap"),
        }
    }
}
