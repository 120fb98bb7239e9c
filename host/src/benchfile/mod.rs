//! Reads bench files into comparisons.
