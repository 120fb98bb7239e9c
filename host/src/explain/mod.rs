//! Finds out why a kernel takes its time.

mod profile;
