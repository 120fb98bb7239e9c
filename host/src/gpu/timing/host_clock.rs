//! Times kernels the way that people first do: by the host's clock, with the first launch included.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Instant;

use cust::stream::{Stream, StreamFlags};

use crate::base::error::{Error, Result};
use crate::base::module::{Module, ModuleId};
use crate::base::units::{Bytes, Micros};
use crate::gpu::buffers::Buffers;
use crate::gpu::driver::Context;
use crate::gpu::launch::Program;
use crate::measure::HostClockRun;
use crate::measure::Wait;
use crate::plan::{Comparison, Fill};

/// Runs the kernels in order, each `launches` times. Only inputs from files are filled, since any other fill
/// would be the process's first launch.
pub(crate) fn run<'a>(
    comparison: &Comparison,
    module: impl Fn(ModuleId) -> Result<&'a Module>,
    launches: usize,
    wait: Wait,
    most_shared: Bytes,
) -> Result<Vec<HostClockRun>> {
    let stream = Stream::new(StreamFlags::DEFAULT, None).context("making a stream")?;
    let mut buffers = Buffers::allocate(&comparison.buffers)?;
    for buffer in &buffers.all {
        if let Some(Fill::Data(data)) = &buffer.spec.fill {
            buffer.live.upload(data)?;
        }
    }
    let mut programs = HashMap::new();
    let mut runs = Vec::new();
    for launch in comparison.kernels.iter().flat_map(|kernel| kernel.work.listed()) {
        launch.args.iter().try_for_each(|arg| buffers.resolve(arg).map(drop))?;
        stream.synchronize().context("preparing buffers")?;
        let (program, module_load) = match programs.entry(launch.module) {
            Entry::Occupied(loaded) => (loaded.into_mut(), Micros(0.0)),
            Entry::Vacant(span) => timed(|| Ok(span.insert(Program::load(module(launch.module)?)?)))?,
        };
        let (function, function_load) = timed(|| program.function(&launch.entry))?;
        if let Some(limit) = function.admit(launch.block, launch.shared_bytes, most_shared)? {
            return Err(Error::gpu(limit));
        }
        let call = buffers.call(function, launch)?;
        let once = |number| {
            call.launch(&stream)?;
            let waits = wait == Wait::AfterEach || wait == Wait::AfterLast && number == launches;
            if waits { stream.synchronize().context("running") } else { Ok(()) }
        };
        let launches = (1..=launches).map(|number| Ok(timed(|| once(number))?.1)).collect::<Result<_>>()?;
        runs.push(HostClockRun { module_load, function_load, launches });
    }
    stream.synchronize().context("running")?;
    Ok(runs)
}

fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<(T, Micros)> {
    let start = Instant::now();
    Ok((action()?, start.elapsed().into()))
}
