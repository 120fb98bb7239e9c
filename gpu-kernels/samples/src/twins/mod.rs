//! The twins of benches/nvcc/algorithms.cu. Every block has [`THREADS`] threads, and every buffer is aligned to 16 bytes.

mod block;
mod gemm;
mod histogram;
mod reduction;
mod softmax;

pub use block::THREADS;
pub use gemm::gemm;
pub use histogram::histogram;
pub use reduction::reduction;
pub use softmax::softmax;
