//! Times kernels the way that people first do: by the host's clock, with the first launch included.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Instant;

use cust::stream::{Stream, StreamFlags};

use super::arena::Arena;
use super::driver::Doing;
use super::program::{Call, Program};
use crate::error::{Error, Result};
use crate::module::{Module, ModuleId};
use crate::outcome::{CarelessRun, Wait};
use crate::plan::{Comparison, Fill};
use crate::units::{Bytes, Micros};

/// Runs the kernels in order, each `launches` times. Only inputs from files are filled, since any other fill
/// would be the process's first launch.
pub(super) fn run<'a>(
    comparison: &Comparison,
    module: impl Fn(ModuleId) -> Result<&'a Module>,
    launches: usize,
    wait: Wait,
    most_shared: Bytes,
) -> Result<Vec<CarelessRun>> {
    let stream = Stream::new(StreamFlags::DEFAULT, None).doing("making a stream")?;
    let mut arena = Arena::unfilled(&comparison.buffers)?;
    for held in &arena.buffers {
        if let Some(Fill::Data(data)) = &held.spec.fill {
            held.live.upload(data)?;
        }
    }
    let (mut programs, mut runs) = (HashMap::new(), Vec::new());
    for launch in comparison.kernels.iter().map(|kernel| &kernel.launch) {
        launch.args.iter().try_for_each(|arg| arena.resolve(arg).map(drop))?;
        stream.synchronize().doing("preparing buffers")?;
        let (program, module_load) = match programs.entry(launch.module) {
            Entry::Occupied(loaded) => (loaded.into_mut(), Micros(0.0)),
            Entry::Vacant(slot) => timed(|| Ok(slot.insert(Program::load(module(launch.module)?)?)))?,
        };
        let (function, function_load) = timed(|| program.function(&launch.entry))?;
        function.admit(launch.block, launch.shared_bytes, most_shared)?.map_err(Error::Gpu)?;
        let call = Call::of(function, launch, &mut arena)?;
        let once = |number| {
            call.launch(&stream)?;
            let waits = wait == Wait::AfterEach || wait == Wait::AfterLast && number == launches;
            if waits { stream.synchronize().doing("running") } else { Ok(()) }
        };
        let launches = (1..=launches).map(|number| Ok(timed(|| once(number))?.1)).collect::<Result<_>>()?;
        runs.push(CarelessRun { module_load, function_load, launches });
    }
    stream.synchronize().doing("running")?;
    Ok(runs)
}

fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<(T, Micros)> {
    let start = Instant::now();
    Ok((action()?, start.elapsed().into()))
}
