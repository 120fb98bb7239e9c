//! Runs a comparison of built-in kernels on the CPU, from their Rust source, and checks the outputs.

use gpu_kernels::support::{self, Comparand, Tally, poison};
use gpu_kernels::{bank_conflicts, block_size, dead_code, launch_order};
use warpwatch_device::Float4;
use warpwatch_device::cpu::{self, Image};

use super::memory::read_in_pieces;
use crate::error::{Error, Result};
use crate::outcome::{Against, KernelOutcome, Outcome, OutputCheck};
use crate::plan::{Buffer, Comparison, Fill, Launch, Part, RawData, Reference};

/// Host memory that is aligned as device memory is.
#[derive(Clone)]
struct Storage(Vec<Float4>);

impl Storage {
    fn holding(buffer: &Buffer, byte: u8) -> Self {
        Self(vec![Float4([f32::from_ne_bytes([byte; 4]); 4]); (buffer.size().0 as usize).div_ceil(16)])
    }

    fn read(buffer: &Buffer, data: &RawData) -> Result<Self> {
        let mut storage = Self::holding(buffer, 0);
        read_in_pieces(data, buffer.size().0 as usize, |offset, piece| {
            // SAFETY: the pieces add up to the buffer's size, for which there is room.
            unsafe { storage.start().add(offset).copy_from(piece.as_ptr(), piece.len()) };
            Ok(())
        })?;
        Ok(storage)
    }

    fn filled(buffer: &Buffer, pass: usize) -> Result<Self> {
        let Buffer { element, len, .. } = *buffer;
        let mut storage = Self::holding(buffer, if buffer.output { poison(element)[pass] } else { 0 });
        let start = storage.start();
        // SAFETY: the storage holds `len` elements.
        match buffer.fill {
            None => {}
            Some(Fill::Data(ref data)) => return Self::read(buffer, data),
            Some(Fill::Ramp { start: first, step }) => {
                one_warp(|| unsafe { support::fill_ramp(start, element, len, first, step) })
            }
            Some(Fill::Random { low, high }) => {
                one_warp(|| unsafe { support::fill_random(start, element, len, buffer.seed(), low, high) });
            }
        }
        Ok(storage)
    }

    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

fn one_warp(kernel: impl Fn()) {
    cpu::launch([1, 1, 1], [32, 1, 1], 0, kernel);
}

/// `comparison` comes from an experiment, whose launches keep their kernels' contracts.
pub(crate) fn emulate(comparison: &Comparison) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for kernel in &comparison.kernels {
        let (mut first, mut second) =
            (run(comparison, &kernel.launch, 0)?, run(comparison, &kernel.launch, 1)?);
        let mut outputs = Vec::new();
        for index in comparison.outputs_of(kernel) {
            let buffer = &comparison.buffers[index];
            let own = if let Reference::Own(data) = &kernel.reference { Some(data) } else { None };
            let Some(data) = own.or(buffer.expected.as_ref()) else { continue };
            let (mut expected, [rtol, atol]) =
                (Storage::read(buffer, data)?, comparison.tolerance.of(buffer.element));
            let (got, earlier, expected) = (second[index].start(), first[index].start(), expected.start());
            let comparand =
                Comparand { got, earlier, expected, len: buffer.len, rtol, atol, element: buffer.element };
            let mut tally = Tally::default();
            let total = &raw mut tally;
            // SAFETY: all three storages were made for this buffer.
            one_warp(|| unsafe { support::compare_output(comparand, total) });
            outputs.push(OutputCheck::new(buffer, Against::Expected, tally));
        }
        outcome.kernels.push(KernelOutcome { outputs, ..KernelOutcome::default() });
    }
    Ok(outcome)
}

/// The buffers after one launch.
fn run(comparison: &Comparison, launch: &Launch, pass: usize) -> Result<Vec<Storage>> {
    let kernel = built_in(&launch.entry)
        .ok_or_else(|| Error::NoGpu(format!("{} runs only on a GPU", launch.entry)))?;
    let mut storages =
        comparison.buffers.iter().map(|buffer| Storage::filled(buffer, pass)).collect::<Result<Vec<_>>>()?;
    let starts: Vec<_> = storages.iter_mut().map(Storage::start).collect();
    let find = |name: &str| {
        let index = comparison.buffers.iter().position(|buffer| buffer.name == name);
        index
            .map(|index| (starts[index], comparison.buffers[index].len as usize))
            .expect("an experiment's buffers exist")
    };
    let mut images = Vec::new();
    let mut word = |part: &Part| match part {
        Part::Bytes(bytes) => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        Part::Address(name) => find(name).0 as u64,
        Part::Texture(texture) => {
            let (start, len) = find(&texture.buffer);
            // SAFETY: experiments make textures only of float inputs, which no kernel writes.
            let texels = unsafe { std::slice::from_raw_parts(start.cast(), len) };
            let image = images.push_mut(Box::new(Image { texels, width: texture.width as usize }));
            // SAFETY: a texture is its handle.
            unsafe { std::mem::transmute::<warpwatch_device::Texture, u64>(image.texture()) }
        }
    };
    let args: Vec<u64> = launch.args.iter().flat_map(|arg| &arg.0).map(&mut word).collect();
    // SAFETY: see `emulate`.
    cpu::launch(launch.grid.0, launch.block.0, launch.shared_bytes, || unsafe { kernel(&args) });
    Ok(storages)
}

/// A kernel by its entry's name, taking each argument from the low bytes of a word.
fn built_in(entry: &str) -> Option<unsafe fn(&[u64])> {
    macro_rules! table {
        ($($module:ident $arguments:tt: $($name:ident)*;)*) => {
            match entry {
                $($(stringify!($name) => Some(table!(@call $module::$name, $arguments)),)*)*
                _ => None,
            }
        };
        (@call $kernel:path, [$($index:literal)*]) => {
            |args| unsafe { $kernel($(std::mem::transmute_copy(&args[$index])),*) }
        };
    }
    table! {
        launch_order [0 1 2 3]: box_global box_texture box_strips;
        dead_code [0 1 2]: tan_unused tan_unused_2 tan_unused_3 tan_unused_4 tan_stored tan_closed_form tan_kept tan_dependent;
        bank_conflicts [0 1 2 3]: tile_rows tile_permuted;
        bank_conflicts [0 1 2 3 4]: rounds_rows rounds_permuted rounds_2_way rounds_4_way rounds_8_way rounds_16_way rounds_32_way;
        block_size [0 1 2 3]: staged staged_loads_only staged_compute_only staged_no_barrier staged_texture staged_scattered
            staged_interleaved staged_pipelined;
    }
}
