//! The child's side.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Signal, set_parent_process_death_signal};
use serde::Serialize;

use super::{Reply, Request, receive, send};
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::gpu::{Gpu, KeptContext, Observer, Step};
use crate::plan::Buffer;
use crate::session::pipeline::{self, Purpose, Workspace};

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
    let opened = KeptContext::open(ordinal).and_then(|context| Ok((context, Gpu::on_current_context()?)));
    let (_context, mut gpu) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            parent.tell(&Reply::Failed { error, usable: false });
            return Ok(());
        }
    };
    parent.tell(&done(&gpu.device)?);
    let mut kept = None;
    for request in receive(socket()?) {
        let reply = answer(&mut gpu, &mut kept, request, &parent);
        parent.tell(&reply.unwrap_or_else(|error| Reply::Failed { error, usable: gpu.is_usable() }));
    }
    Ok(())
}

/// `kept` holds the last comparison's buffers.
fn answer(gpu: &mut Gpu, kept: &mut Option<Workspace>, request: Request, parent: &Parent) -> Result<Reply> {
    match request {
        Request::Add(module) => {
            gpu.add(module);
            done(())
        }
        Request::Assemble(module) => done(gpu.assemble(module)?),
        Request::HostClock { comparison, launches, wait } => {
            done(gpu.time_by_host_clock(&comparison, launches, wait)?)
        }
        Request::NeverRecord(library) => {
            gpu.never_record(library);
            done(())
        }
        Request::Peaks => done(gpu.peaks()?),
        Request::TensorPeaks => done(gpu.tensor_peaks()?),
        Request::Probe { pair, scratch } => {
            let mut workspace = Workspace::reuse(kept.take(), &pair.buffers)?;
            let probed = pipeline::probe(gpu, &mut workspace, &pair, &scratch, parent)?;
            *kept = Some(workspace).filter(|_| probed.outputs_agree);
            done(probed)
        }
        Request::Run { comparison, goal } => {
            let mut workspace = Workspace::reuse(kept.take(), &comparison.buffers)?;
            let outcome = pipeline::run(gpu, &mut workspace, &comparison, goal, parent)?;
            // A what-if may have written anything to the buffers.
            *kept = Some(workspace).filter(|_| goal.purpose != Purpose::Screen);
            done(outcome)
        }
        Request::Try { comparison, trial } => {
            let workspace = reused(kept, &comparison.buffers)?;
            done(pipeline::attempt(gpu, workspace, &comparison, trial, parent)?)
        }
        Request::Reloaded(pair) => {
            done(pipeline::reloaded(gpu, reused(kept, &pair.buffers)?, &pair, parent)?)
        }
        Request::Watch { comparison, scratch } => {
            let workspace = reused(kept, &comparison.buffers)?;
            done(pipeline::watch(gpu, workspace, &comparison, &scratch, parent)?)
        }
        Request::Disturb { comparison, scratch } => {
            let workspace = reused(kept, &comparison.buffers)?;
            done(pipeline::disturb(gpu, workspace, &comparison, &scratch, parent)?)
        }
    }
}

fn reused<'a>(kept: &'a mut Option<Workspace>, buffers: &[Buffer]) -> Result<&'a mut Workspace> {
    let workspace = Workspace::reuse(kept.take(), buffers)?;
    Ok(kept.insert(workspace))
}

fn done(value: impl Serialize) -> Result<Reply> {
    serde_json::to_value(value).map(Reply::Done).map_err(|cause| Error::Gpu(cause.to_string()))
}
