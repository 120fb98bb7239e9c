//! The stated work over a kernel's time, against the GPU's peaks.

use super::{Case, Subject};
use crate::base::units::Micros;
use crate::code::{KernelFacts, TensorUse, Units};
use crate::plan::Buffer;
use crate::results::{Device, Peak, Throughput};

/// A measured peak falls a little short of the hardware's.
const HEADROOM: f64 = 1.1;
/// Packed halves, on up to twice as many units.
const FP16_HEADROOM: f64 = 4.0;

pub(super) fn bandwidth(case: &Case, net: Micros) -> Option<Throughput> {
    let giga_per_s = case.comparison.bytes? / net.0 / 1e3;
    let peaks = case.device.and_then(|device| device.peaks);
    Some(Throughput {
        giga_per_s,
        share_of_peak: peaks.map(|peaks| giga_per_s / peaks.copy_gb_per_s),
        peak: None,
    })
}

pub(super) fn arithmetic(case: &Case, subject: &Subject, net: Micros) -> Option<Throughput> {
    let giga_per_s = case.comparison.flops? / net.0 / 1e3;
    let fitting = case.device.and_then(|device| {
        let peak = fitting_peak(device, units(subject), &case.comparison.buffers, giga_per_s)?;
        Some((peak, giga_per_s / device.peaks?.gflop_per_s(peak)?))
    });
    let (peak, share_of_peak) = fitting.unzip();
    Some(Throughput { giga_per_s, share_of_peak, peak })
}

pub(super) fn units(subject: &Subject) -> Units {
    subject.facts.map_or(Units::Unknown, KernelFacts::units)
}

fn fitting_peak(device: &Device, units: Units, buffers: &[Buffer], gflop_per_s: f64) -> Option<Peak> {
    match units {
        Units::Ordinary { .. } => Some(Peak::Fp32),
        Units::Tensor(tensor) if tensor.is_sparse || tensor.has_tcgen05 => None,
        Units::Tensor(tensor) => tensor_peak(tensor.operand_bits.or_else(|| input_bits(buffers))?),
        Units::Unknown
            if narrow_float_bits(buffers).is_none() && gflop_per_s <= device.peaks?.fp32_gflop_per_s =>
        {
            Some(Peak::Fp32)
        }
        Units::Unknown if measures_fastest_multiply(device) => tensor_peak(input_bits(buffers)?),
        Units::Unknown => None,
    }
}

/// A peak, and a rate that code on these units can't exceed. None where that isn't certain.
pub(super) fn upper_bound(device: &Device, units: Units) -> Option<(Peak, f64)> {
    let peaks = device.peaks?;
    match units {
        Units::Ordinary { has_fp16 } => {
            Some((Peak::Fp32, peaks.fp32_gflop_per_s * if has_fp16 { FP16_HEADROOM } else { HEADROOM }))
        }
        Units::Tensor(TensorUse { operand_bits, is_sparse, .. }) if measures_fastest_multiply(device) => {
            let peak = tensor_peak(operand_bits?)?;
            // GeForce chips double their rate with f16 sums, and the peak is measured with f32.
            let may_be_geforce = !matches!(device.compute_capability, [8 | 9, 0]);
            let doublings = i32::from(is_sparse) + i32::from(may_be_geforce && peak == Peak::Tensor16);
            let tensor = peaks.gflop_per_s(peak)? * 2f64.powi(doublings) * HEADROOM;
            // The ordinary units can work at the same time.
            Some((peak, tensor + peaks.fp32_gflop_per_s * FP16_HEADROOM))
        }
        Units::Tensor(_) | Units::Unknown => None,
    }
}

/// False on the chips that have `tcgen05`, and on any that are newer than this program.
fn measures_fastest_multiply(device: &Device) -> bool {
    matches!(device.compute_capability, [7..=9 | 12, _])
}

fn tensor_peak(operand_bits: u32) -> Option<Peak> {
    match operand_bits {
        32 => Some(Peak::TensorTf32),
        16 => Some(Peak::Tensor16),
        8 => Some(Peak::Tensor8),
        _ => None,
    }
}

/// Scales and biases are often wider than the matrices, but never longer.
fn input_bits(buffers: &[Buffer]) -> Option<u32> {
    narrow_float_bits(buffers).or_else(|| inputs(buffers).max_by_key(|buffer| buffer.len).map(bits))
}

fn narrow_float_bits(buffers: &[Buffer]) -> Option<u32> {
    inputs(buffers).filter(|buffer| buffer.element.is_float()).map(bits).filter(|&bits| bits <= 16).min()
}

/// A buffer with no fill is scratch.
fn inputs(buffers: &[Buffer]) -> impl Iterator<Item = &Buffer> {
    buffers.iter().filter(|buffer| !buffer.output && buffer.fill.is_some())
}

fn bits(buffer: &Buffer) -> u32 {
    8 * buffer.element.size() as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::element::Element::{self, *};
    use crate::plan::{Fill, build};
    use crate::results::{Peaks, TensorPeaks};

    fn device(compute_capability: [u32; 2]) -> Device {
        let tensor = TensorPeaks {
            tf32_gflop_per_s: Some(500.0),
            bits_16_gflop_per_s: Some(1000.0),
            bits_8_gflop_per_s: None,
        };
        let peaks = Peaks { fp32_gflop_per_s: 50.0, tensor: Some(tensor), ..Peaks::default() };
        Device { compute_capability, peaks: Some(peaks), ..Device::default() }
    }

    fn tensor(bits: u32, is_sparse: bool) -> Units {
        Units::Tensor(TensorUse { operand_bits: Some(bits), is_sparse, has_tcgen05: false })
    }

    fn chosen(major: u32, units: Units, input: Element, rate: f64) -> Option<Peak> {
        let fill = || Fill::Random { low: 0.0, high: 1.0 };
        let buffers = [
            build::input("a", input, 4096, fill()),
            build::input("scale", F32, 1, fill()),
            build::output("c", F16, 8192),
        ];
        fitting_peak(&device([major, 0]), units, &buffers, rate)
    }

    #[test]
    fn code_chooses_the_peak_whatever_the_buffers_hold() {
        assert_eq!(chosen(9, Units::Ordinary { has_fp16: true }, Bf16, 90.0), Some(Peak::Fp32));
        assert_eq!(chosen(9, tensor(16, false), F8e4m3, 10.0), Some(Peak::Tensor16));
        assert_eq!(chosen(10, tensor(32, false), F32, 10.0), Some(Peak::TensorTf32));
        assert_eq!(chosen(9, tensor(64, false), F64, 10.0), None);
        assert_eq!(chosen(9, tensor(16, true), F16, 10.0), None);
    }

    #[test]
    fn without_code_the_inputs_and_the_rate_choose() {
        for (input, rate, peak) in [
            (F32, 40.0, Some(Peak::Fp32)),
            (F32, 300.0, Some(Peak::TensorTf32)),
            (Bf16, 10.0, Some(Peak::Tensor16)),
            (F8e5m2, 10.0, Some(Peak::Tensor8)),
            (I8, 300.0, Some(Peak::Tensor8)),
            (F64, 60.0, None),
        ] {
            assert_eq!(chosen(9, Units::Unknown, input, rate), peak, "{input:?} at {rate}");
        }
        assert_eq!(chosen(10, Units::Unknown, Bf16, 10.0), None);
    }

    #[test]
    fn a_tensor_peak_is_a_bound_only_where_nothing_is_faster() {
        let bound = |chip, units| upper_bound(&device(chip), units).map(|(_, most)| most.round());
        assert_eq!(bound([9, 0], tensor(16, false)), Some(1300.0));
        assert_eq!(bound([9, 0], tensor(16, true)), Some(2400.0));
        assert_eq!(bound([8, 9], tensor(16, false)), Some(2400.0));
        assert_eq!(bound([10, 0], tensor(16, false)), None);
        assert_eq!(bound([9, 0], tensor(8, false)), None, "that peak wasn't measured");
        assert_eq!(bound([9, 0], Units::Unknown), None);
    }
}
