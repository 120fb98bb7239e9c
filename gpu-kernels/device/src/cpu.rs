//! Runs a kernel on the CPU, to check what it computes. It says nothing about time.
//!
//! Blocks run one after another. Each thread is a coroutine that runs until it meets a barrier or a shuffle,
//! so a run is repeatable, and a missing barrier shows as a read of unwritten shared memory.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::Texture;
use crate::backend::SharedRegion;

const STACK_BYTES: usize = 256 << 10;
/// A NaN in every float type.
const UNWRITTEN: u8 = 0xff;

/// Whom a suspended thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    Warp,
    Block,
}

pub(crate) struct Block {
    pub grid: [u32; 3],
    pub shape: [u32; 3],
    pub index: [u32; 3],
    pub running: usize,
    /// Named arrays, after the dynamic one.
    pub shared: Vec<(&'static str, Vec<u8>)>,
    /// Each thread's value in the current shuffle.
    pub offered: Vec<u32>,
    yielders: Vec<*const Yielder<(), Wait>>,
}

impl Block {
    pub fn thread_idx(&self) -> [u32; 3] {
        place(self.running as u32, self.shape)
    }
}

thread_local! {
    static BLOCK: RefCell<Option<Block>> = const { RefCell::new(None) };
}

/// Calls `kernel` once for every thread of the grid.
///
/// # Panics
/// If the kernel does, if it leaves the bounds of shared memory, or if its threads deadlock.
pub fn launch(grid: [u32; 3], shape: [u32; 3], shared_bytes: u32, kernel: impl Fn()) {
    let threads = shape.iter().product::<u32>() as usize;
    let mut stacks: Vec<_> =
        (0..threads).map(|_| DefaultStack::new(STACK_BYTES).expect("out of memory")).collect();
    for block in 0..grid.iter().product() {
        BLOCK.set(Some(Block {
            grid,
            shape,
            index: place(block, grid),
            running: 0,
            shared: vec![("", vec![UNWRITTEN; shared_bytes as usize])],
            offered: vec![0; threads],
            yielders: vec![std::ptr::null(); threads],
        }));
        run_block(&mut stacks, &kernel);
    }
    BLOCK.set(None);
}

fn run_block(stacks: &mut [DefaultStack], kernel: &dyn Fn()) {
    let body = |yielder: &Yielder<(), Wait>, ()| {
        with_block(|block| block.yielders[block.running] = yielder);
        kernel();
    };
    // SAFETY: the coroutines are dropped before this function returns, so they don't outlive `kernel`.
    let mut threads: Vec<_> =
        stacks.iter_mut().map(|stack| unsafe { Coroutine::with_stack_unchecked(stack, body) }).collect();
    while threads.iter().any(|thread| !thread.done()) {
        for (warp, lanes) in threads.chunks_mut(32).enumerate() {
            // Takes the warp through its shuffles, up to the next barrier.
            loop {
                let mut waits = Vec::new();
                for (lane, thread) in lanes.iter_mut().enumerate().filter(|(_, thread)| !thread.done()) {
                    with_block(|block| block.running = warp * 32 + lane);
                    if let CoroutineResult::Yield(wait) = thread.resume(()) {
                        waits.push(wait);
                    }
                }
                if !waits.contains(&Wait::Warp) {
                    break;
                }
                assert!(
                    !waits.contains(&Wait::Block),
                    "deadlock: part of a warp waits at a barrier, part in a shuffle"
                );
            }
        }
    }
}

pub(crate) fn with_block<R>(access: impl FnOnce(&mut Block) -> R) -> R {
    BLOCK.with_borrow_mut(|block| {
        access(block.as_mut().expect("on the CPU, a kernel runs through cpu::launch"))
    })
}

pub(crate) fn wait(wait: Wait) {
    let yielder = with_block(|block| block.yielders[block.running]);
    // SAFETY: the running thread stored its own yielder when it started, and it lives as long as the thread.
    unsafe { &*yielder }.suspend(wait);
}

fn place(linear: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [linear % x, linear / x % y, linear / x / y]
}

#[doc(hidden)]
pub fn __static_shared(name: &'static str, bytes: usize) -> SharedRegion {
    let array = with_block(|block| {
        block.shared.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            block.shared.push((name, vec![UNWRITTEN; bytes]));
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
