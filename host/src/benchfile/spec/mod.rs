//! What a bench file says, with every name in it resolved. Nothing here runs a compiler.

pub(super) mod argument;
mod buffer;
mod data;
mod file;
mod fill;
pub(super) mod kernel;
mod npy;
mod params;
pub(super) mod recipe;
mod scalar;
mod shape;
mod size;
mod texture;

pub(super) use file::Spec;
