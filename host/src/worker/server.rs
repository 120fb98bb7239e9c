//! The child's side.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Signal, set_parent_process_death_signal};
use serde::Serialize;

use super::{Reply, Request, receive, send};
use crate::error::{Error, Result};
use crate::gpu::{Engine, Observer, Step};
use crate::interrupt;

struct Parent(UnixStream);

impl Parent {
    /// If the parent has gone, the next read ends the process.
    fn tell(&self, reply: &Reply) {
        send(&self.0, reply).ok();
    }
}

impl Observer for Parent {
    fn step(&self, step: Step) {
        self.tell(&Reply::Step(step));
    }

    fn interrupted(&self) -> bool {
        interrupt::presses() > 0
    }
}

/// Announces the device, and then answers requests until the parent hangs up.
pub(crate) fn serve(ordinal: u32) -> Result<()> {
    // A hung kernel would otherwise outlive a parent that was killed.
    set_parent_process_death_signal(Some(Signal::KILL)).ok();
    interrupt::catch();
    let socket = || {
        let copy = std::io::stdin().as_fd().try_clone_to_owned();
        copy.map(UnixStream::from).map_err(|cause| Error::Input(format!("the worker has no socket: {cause}")))
    };
    let parent = Parent(socket()?);
    let mut engine = match Engine::open(ordinal) {
        Ok(engine) => engine,
        Err(error) => {
            parent.tell(&Reply::Failed { error, usable: false });
            return Ok(());
        }
    };
    parent.tell(&done(&engine.device)?);
    for request in receive(socket()?) {
        let reply = answer(&mut engine, request, &parent);
        parent.tell(&reply.unwrap_or_else(|error| Reply::Failed { error, usable: engine.is_usable() }));
    }
    Ok(())
}

fn answer(engine: &mut Engine, request: Request, parent: &Parent) -> Result<Reply> {
    match request {
        Request::Add(module) => {
            engine.add(module);
            done(())
        }
        Request::Assemble(module) => done(engine.assemble(module)?),
        Request::Careless { comparison, launches, wait } => {
            done(engine.careless(&comparison, launches, wait)?)
        }
        Request::Peaks => done(engine.peaks()?),
        Request::Profile(comparison) => done(engine.profile(&comparison, parent)?),
        Request::Run(job) => done(engine.run(&job, parent)?),
    }
}

fn done(value: impl Serialize) -> Result<Reply> {
    serde_json::to_value(value).map(Reply::Done).map_err(|cause| Error::Gpu(cause.to_string()))
}
