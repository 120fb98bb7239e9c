//! Facts about compiled code.
