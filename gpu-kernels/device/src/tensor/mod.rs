//! Tensor-core instructions, in the forms that measuring their peak rate needs. The CPU executor has none.

pub mod mma;
#[cfg(target_feature = "sm_90a")]
pub mod wgmma;
