//! The child's side.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Signal, set_parent_process_death_signal};
use serde_json::Value;

use super::protocol::{Reply, receive, send};
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::gpu::{Gpu, KeptContext, Observer, Step, described, ensure_usable, own_calls};
use crate::session::executor::{Request, Workspaces, answer, done};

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

/// Announces the device and then its context, and answers requests until the parent hangs up.
pub(crate) fn serve(ordinal: u32) -> Result<()> {
    // A hung kernel would otherwise outlive a parent that was killed.
    set_parent_process_death_signal(Some(Signal::KILL)).ok();
    interrupt::catch();
    let socket = || {
        let copy = std::io::stdin().as_fd().try_clone_to_owned();
        copy.map(UnixStream::from).map_err(|cause| Error::Input(format!("the worker has no socket: {cause}")))
    };
    let parent = Parent(socket()?);
    // The parent can compile for the device while its context is still being made.
    let announce = || {
        own_calls(|| described(ordinal)).and_then(|device| {
            parent.tell(&Reply::Done(done(&device)?));
            Ok(device)
        })
    };
    let opened = std::thread::scope(|scope| {
        let announced = scope.spawn(announce);
        let context = KeptContext::open(ordinal);
        let device = announced.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((context?, Gpu::new(device)))
    });
    let (_context, mut gpu) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            parent.tell(&Reply::Failed { error, usable: false });
            return Ok(());
        }
    };
    parent.tell(&Reply::Done(Value::Null));
    let mut kept = Workspaces::Own(None);
    for request in receive::<Request>(socket()?) {
        let _muted = request.mute_assertions();
        let reply = answer(&mut gpu, &mut kept, request, &parent).map(Reply::Done);
        parent.tell(&reply.unwrap_or_else(|error| Reply::Failed { error, usable: ensure_usable().is_ok() }));
    }
    Ok(())
}
