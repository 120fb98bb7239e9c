//! Turns users' files into modules.
