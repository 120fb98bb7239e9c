//! Every kernel that warpwatch ships.
#![no_std]

pub mod support;
