//! Kernels that format. ptxas compiles that code anew for every kernel that prints, so they have a module of their own.

use cuda_std::prelude::{kernel, thread};
use cuda_std::{assert_eq, f16, print, println};

/// Prints a line with numbers of each kind, and one of 300 dots.
#[kernel]
pub fn greet(value: f32) {
    if thread::first() {
        print!("100% of {:>3} threads: ", thread::block_dim_x());
        println!("{value:.2}, {}, {:#x}", f16::from_f32(value), value as u64);
        println!("{:.<300}", "");
    }
}

/// Fails unless `answer` is 42.
#[kernel]
pub fn fail(answer: u32) {
    assert_eq!(answer, 42, "in thread {}", thread::index());
}
