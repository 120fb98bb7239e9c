//! Times each kernel of a graph by itself, while the whole graph runs.

use std::ptr::null_mut;

use cust::sys;

use crate::base::error::Result;
use crate::gpu::driver::Context;
use crate::gpu::helpers::HelperKernels;
use crate::gpu::launch::Graph;
use crate::gpu::memory::Region;

const ACTION: &str = "timing a graph's launches";

type Neighbours = unsafe extern "C" fn(sys::CUgraphNode, *mut sys::CUgraphNode, *mut usize) -> sys::CUresult;

/// A copy with a stamp before and after each kernel. `stamps` gets the pairs, in order. Its kernels can't overlap.
pub(super) fn stamped(graph: &Graph, helpers: &HelperKernels, stamps: Region) -> Result<Graph> {
    let (mut copy, kernels) = graph.copy_with_kernels()?;
    copy.serialise()?;
    for (pair, kernel) in (0..).zip(kernels) {
        let address = stamps.address + 16 * pair;
        // SAFETY: every node is the copy's, and each list is as long as stated.
        unsafe {
            let earlier = neighbours(kernel, sys::cuGraphNodeGetDependencies)?;
            let later = neighbours(kernel, sys::cuGraphNodeGetDependentNodes)?;
            let start = copy.add_kernel(&helpers.start_stamp(address), &earlier)?;
            let end = copy.add_kernel(&helpers.end_stamp(address + 8), &[kernel])?;
            for (from, to) in [(start, kernel)].into_iter().chain(later.into_iter().map(|later| (end, later)))
            {
                sys::cuGraphAddDependencies(copy.raw(), &from, &to, 1).context(ACTION)?;
            }
        }
    }
    Ok(copy)
}

/// # Safety
/// `node` belongs to a live graph.
unsafe fn neighbours(node: sys::CUgraphNode, list: Neighbours) -> Result<Vec<sys::CUgraphNode>> {
    let mut count = 0;
    // SAFETY: the first call only counts, and the second has room for that many.
    unsafe {
        list(node, null_mut(), &mut count).context(ACTION)?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            list(node, nodes.as_mut_ptr(), &mut count).context(ACTION)?;
        }
        Ok(nodes)
    }
}
