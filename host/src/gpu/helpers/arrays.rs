//! Copies and checksums of a caller's arrays, whatever their layout.

use gpu_kernels::support::{MOST_AXES, Strided};

use super::kernels::HelperKernels;
use crate::base::error::{Error, Result};
use crate::gpu::memory::{Memory, Region};
use crate::plan::{Array, Home};

/// Copies as many elements as both have, in row-major order. Nothing is copied to the host.
pub(crate) fn copy_array(helpers: &HelperKernels, from: &Array, to: &Array) -> Result<()> {
    let len = from.len().min(to.len());
    match (&from.home, &to.home) {
        _ if len == 0 || from.home == to.home => Ok(()),
        (_, Home::Host(_)) => Ok(()),
        (Home::Host(bytes), _) => {
            let uploaded = Memory::holding(bytes)?;
            copy_array(helpers, &Array::flat(uploaded.region().address, from.element, len), to)?;
            helpers.wait()
        }
        (&Home::Device(source), &Home::Device(target)) => {
            if from.element == to.element && from.is_row_major() && to.is_row_major() {
                let bytes = |address| Region { address, len: len as usize * from.element.size() };
                return bytes(target).copy_from(bytes(source), &helpers.stream);
            }
            helpers.copy_strided(strided(source, from)?, strided(target, to)?, len)
        }
    }
}

/// Of all that its span holds.
pub(crate) fn hash_of(helpers: &HelperKernels, array: &Array) -> Result<u64> {
    match (&array.home, array.span()) {
        (Home::Host(bytes), _) => Ok(xxhash_rust::xxh3::xxh3_64(bytes)),
        (_, Some(span)) => Ok(helpers.checksum(span.into())?.hash),
        (_, None) => Ok(0),
    }
}

fn strided(address: u64, array: &Array) -> Result<Strided> {
    let axes = array.joined_axes();
    if axes.len() > MOST_AXES {
        let problem = format!("it returns a view with more than {MOST_AXES} axes; return a contiguous array");
        return Err(Error::gpu(problem));
    }
    let axis = |at: usize| axes.get(at).copied().unwrap_or((1, 0));
    Ok(Strided {
        start: std::ptr::without_provenance_mut(address as usize),
        extents: std::array::from_fn(|at| axis(at).0),
        steps: std::array::from_fn(|at| axis(at).1),
        element: array.element,
        negated: array.negated,
    })
}
