//! Runs a kernel on the CPU, to check what it computes. It says nothing about time.
//!
//! Blocks run one after another. Each thread is a coroutine that runs until it has to wait for others, and a warp goes
//! as far as it can before the next starts. So a run is repeatable, and a missing barrier shows as a read of unwritten
//! shared memory. A thread that spins on [`atomic`](crate::atomic)'s functions lets the rest of its block run.

mod block;
mod schedule;
#[doc(hidden)]
pub mod statics;

use corosensei::stack::DefaultStack;

use block::{Block, SharedArray};
pub(crate) use block::{Wait, pause, wait, with_block};

use crate::Texture;
use crate::backend::SharedRegion;

const STACK_BYTES: usize = 256 << 10;

/// Calls `kernel` once for every thread of the grid.
///
/// # Panics
/// If the kernel does, if it leaves the bounds of a [`Shared`](crate::Shared), or if its threads deadlock.
pub fn launch(grid: [u32; 3], shape: [u32; 3], shared_bytes: u32, kernel: impl Fn()) {
    let threads = shape.iter().product::<u32>() as usize;
    let mut stacks: Vec<_> =
        (0..threads).map(|_| DefaultStack::new(STACK_BYTES).expect("out of memory")).collect();
    let statics = statics::lock();
    for index in 0..grid.iter().product() {
        statics.forget_contents();
        let _running = Block::new(grid, shape, index, shared_bytes as usize).enter();
        schedule::run_block(&mut stacks, &kernel);
    }
}

#[doc(hidden)]
pub fn __static_shared(name: &'static str, bytes: usize) -> SharedRegion {
    let array = with_block(|block| {
        block.shared.iter().position(|array| array.name == name).unwrap_or_else(|| {
            block.shared.push(SharedArray::unwritten(name, bytes));
            block.shared.len() - 1
        })
    });
    SharedRegion { array, offset: 0 }
}

/// What a texture is on the CPU: rows of floats, sampled at the nearest texel and clamped at the edges.
pub struct Image<'a> {
    /// Row after row.
    pub texels: &'a [f32],
    /// The texels in a row.
    pub width: usize,
}

impl Image<'_> {
    /// A handle that is live for as long as this image stays where it is.
    pub fn texture(&self) -> Texture {
        Texture(std::ptr::from_ref(self) as u64)
    }
}
