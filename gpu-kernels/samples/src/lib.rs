//! A crate as cuda_std's users write one: it has no `#![no_std]`, and knows warpwatch-device by another name.

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "printing")]
pub mod printing;
#[cfg(feature = "twins")]
pub mod twins;
