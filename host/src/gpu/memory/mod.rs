//! Memory on the device and the host, as plain bytes.

mod guarded;
mod mapped;
mod region;
mod texture;

pub(crate) use guarded::{GUARD_BYTES, Guarded};
pub(crate) use mapped::SharedCounter;
pub(crate) use region::{Memory, Region};
pub(crate) use texture::TextureObject;
