//! The lines of JSON that pass between two of warpwatch's processes.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::gpu::Step;

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Step(Step),
    Done(serde_json::Value),
    Failed { error: Error, usable: bool },
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// The messages that arrive, until the other side has gone.
pub(crate) fn receive<T: for<'a> Deserialize<'a>>(socket: UnixStream) -> impl Iterator<Item = T> {
    serde_json::Deserializer::from_reader(io::BufReader::new(socket)).into_iter().map_while(Result::ok)
}
