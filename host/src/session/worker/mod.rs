//! GPU work happens in a child process: a fault poisons a process, a hung kernel has to be killed, and a first
//! launch can be seen only once. The two sides exchange lines of JSON over a socket, which is the child's
//! standard input, so that a kernel's printf can't get in the way.

mod client;
mod protocol;
mod server;
mod watchdog;

pub(crate) use client::{Spawn, Starting, Worker};
pub(crate) use protocol::{receive, send};
pub(crate) use server::serve;
pub(crate) use watchdog::{Event, POLL, ProcessGroup, Watchdog};
