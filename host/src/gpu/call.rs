//! A launch with its addresses filled in.

use std::ffi::c_void;
use std::ptr::null_mut;

use cust::stream::Stream;
use cust::sys;

use super::buffers::Buffers;
use super::driver::{self, Context};
use super::graph::Graph;
use super::program::Function;
use crate::base::error::Result;
use crate::base::units::Dim3;
use crate::plan::Launch;

#[derive(Clone)]
pub(super) struct Call {
    pub function: Function,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub args: Vec<Vec<u8>>,
    pub cluster: Option<Dim3>,
    pub cooperative: bool,
}

/// The driver's `CUlaunchConfig`, which is newer than cust.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: *const Attribute,
    count: u32,
}

/// `CUlaunchAttribute`: a number, padding, and a union of 64 bytes.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Attribute {
    const COOPERATIVE: u32 = 2;
    const CLUSTER_DIMENSION: u32 = 4;

    fn new(id: u32, words: &[u32]) -> Self {
        let mut value = [0; 16];
        value[..words.len()].copy_from_slice(words);
        Self { id, padding: 0, value }
    }
}

impl Call {
    pub fn of(function: Function, launch: &Launch, buffers: &mut Buffers) -> Result<Self> {
        let args = launch.args.iter().map(|arg| buffers.resolve(arg)).collect::<Result<_>>()?;
        let Launch { grid, block, shared_bytes, cluster, cooperative, .. } = *launch;
        Ok(Self { function, grid, block, shared_bytes, args, cluster, cooperative })
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        let mut args = self.pointers();
        let cluster = self.cluster.map(|cluster| Attribute::new(Attribute::CLUSTER_DIMENSION, &cluster.0));
        let cooperative = self.cooperative.then(|| Attribute::new(Attribute::COOPERATIVE, &[1]));
        let attributes: Vec<_> = cluster.into_iter().chain(cooperative).collect();
        // The call that takes attributes needs a driver for CUDA 11.8.
        if attributes.is_empty() {
            // SAFETY: plans are checked against their kernels' signatures.
            return unsafe { self.function.launch(self.grid, self.block, self.shared_bytes, &args, stream) };
        }
        let mut config = Config {
            grid: self.grid.0,
            block: self.block.0,
            shared_bytes: self.shared_bytes,
            stream: stream.as_inner(),
            attributes: attributes.as_ptr(),
            count: attributes.len() as u32,
        };
        let function = self.function.raw().cast();
        // SAFETY: as above, and the configuration is laid out as the driver's is.
        unsafe {
            driver::cuLaunchKernelEx((&raw mut config).cast(), function, args.as_mut_ptr().cast(), null_mut())
        }
        .context("launching")
    }

    /// Adds it to a graph, with no attributes.
    ///
    /// # Safety
    /// The nodes that it comes `after` are the graph's.
    pub unsafe fn add_to(&self, graph: &Graph, after: &[sys::CUgraphNode]) -> Result<sys::CUgraphNode> {
        let mut args = self.pointers();
        let params = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.raw(),
            gridDimX: self.grid.0[0],
            gridDimY: self.grid.0[1],
            gridDimZ: self.grid.0[2],
            blockDimX: self.block.0[0],
            blockDimY: self.block.0[1],
            blockDimZ: self.block.0[2],
            sharedMemBytes: self.shared_bytes,
            kernelParams: args.as_mut_ptr().cast(),
            extra: null_mut(),
        };
        let mut node = null_mut();
        let earlier = if after.is_empty() { std::ptr::null() } else { after.as_ptr() };
        // SAFETY: passed on from the caller. The driver copies the description.
        unsafe { sys::cuGraphAddKernelNode(&mut node, graph.raw(), earlier, after.len(), &params) }
            .context("adding to a graph")?;
        Ok(node)
    }

    fn pointers(&self) -> Vec<*const c_void> {
        self.args.iter().map(|arg| arg.as_ptr().cast()).collect()
    }
}
