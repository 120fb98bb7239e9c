//! The calls that read and change what a graph's nodes do.

use crate::graphs::list;
use crate::state::{Code, Handle, giving, in_context};
use crate::work::{Copy3d, Memset, Shape, Work};

/// `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct KernelParams {
    function: Handle,
    shape: Shape,
    args: *const usize,
    extra: usize,
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddKernelNode(
    node: &mut Handle,
    graph: Handle,
    after: *const Handle,
    count: usize,
    params: &KernelParams,
) -> u32 {
    // SAFETY: the caller gives the function's arguments, and this many nodes.
    giving(node, |gpu| unsafe {
        let kernel = Work::Kernel(gpu.launch(params.function, params.shape, params.args)?);
        gpu.graphs.add_node(graph, kernel, &list(after, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetType(node: Handle, kind: &mut u32) -> u32 {
    giving(kind, |gpu| {
        Ok(match gpu.graphs.nodes.get(node)?.work {
            Work::Kernel(_) | Work::Overlapping(_) => 0,
            Work::Copy(_) => 1,
            Work::Memset(_) => 2,
            Work::Graph(_) => 4,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeGetParams(node: Handle, params: &mut KernelParams) -> u32 {
    giving(params, |gpu| {
        let Work::Kernel(launch) = &gpu.graphs.nodes.get(node)?.work else { return Err(Code::InvalidValue) };
        Ok(KernelParams {
            function: launch.handle,
            shape: launch.shape,
            args: launch.pointers.as_ptr(),
            extra: 0,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeSetParams(node: Handle, params: &KernelParams) -> u32 {
    in_context(|gpu| {
        // SAFETY: the caller gives the function's arguments.
        let kernel = Work::Kernel(unsafe { gpu.launch(params.function, params.shape, params.args) }?);
        gpu.graphs.replace(node, kernel)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemcpyNodeGetParams(node: Handle, params: &mut Copy3d) -> u32 {
    giving(params, |gpu| match &gpu.graphs.nodes.get(node)?.work {
        Work::Copy(copy) => Ok(**copy),
        _ => Err(Code::InvalidValue),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemcpyNodeSetParams(node: Handle, params: &Copy3d) -> u32 {
    in_context(|gpu| {
        params.ends(&gpu.chip.memory)?;
        gpu.graphs.replace(node, Work::Copy(Box::new(*params)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemsetNodeGetParams(node: Handle, params: &mut Memset) -> u32 {
    giving(params, |gpu| match gpu.graphs.nodes.get(node)?.work {
        Work::Memset(memset) => Ok(memset),
        _ => Err(Code::InvalidValue),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemsetNodeSetParams(node: Handle, params: &Memset) -> u32 {
    in_context(|gpu| {
        gpu.chip.memory.check(params.to, params.len)?;
        gpu.graphs.replace(node, Work::Memset(*params))
    })
}
