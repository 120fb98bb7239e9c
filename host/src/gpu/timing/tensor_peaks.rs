//! Measures what the tensor cores can do at best.

use gpu_kernels::tensor::{THREADS, Workload};

use super::peaks::quickest_us;
use crate::base::builtin;
use crate::base::error::Result;
use crate::base::units::Dim3;
use crate::gpu::helpers::HelperKernels;
use crate::gpu::launch::Program;
use crate::gpu::memory::Memory;
use crate::results::{Device, TensorPeaks};

/// A kernel that is missing or can't be launched loses only its own peak.
pub(crate) fn measure(helpers: &HelperKernels, device: &Device) -> Result<TensorPeaks> {
    let (module, workload) = match device.compute_capability {
        [..=7, _] => (builtin::tensor_sm_75(), Workload::SM_75),
        [9, 0] => (builtin::tensor_sm_90a(), Workload::SM_90A),
        _ => (builtin::tensor_sm_80(), Workload::SM_80),
    };
    let program = Program::load(&module)?;
    let blocks = device.sms * workload.blocks_per_sm;
    let out = Memory::zeroed((blocks * THREADS) as usize * size_of::<u32>())?;
    let gflop_per_s = |operand_bits: u32| {
        let function = program.function(&format!("tensor_{operand_bits}")).ok()?;
        let args = [out.region().address, workload.rounds.into()];
        let call = function.call(Dim3::x(blocks), Dim3::x(THREADS), &args);
        let us = quickest_us(helpers, |stream| call.launch(stream)).ok().filter(|&us| us > 0.0)?;
        Some(workload.operations_per_sm(operand_bits) as f64 * f64::from(device.sms) / us / 1e3)
    };
    let peaks = TensorPeaks {
        bits_16_gflop_per_s: gflop_per_s(16),
        tf32_gflop_per_s: gflop_per_s(32),
        bits_8_gflop_per_s: gflop_per_s(8),
    };
    // A fault spoils the context, and only an error gets the worker replaced.
    helpers.wait()?;
    Ok(peaks)
}
