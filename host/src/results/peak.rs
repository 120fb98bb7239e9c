//! The peaks that arithmetic is set against.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Device, Peaks, Throughput};
use crate::base::open_enum::open_enum;

open_enum! {
    /// A measured peak of arithmetic.
    pub enum Peak {
        /// Single-precision multiply-adds.
        Fp32 = "fp32",
        /// The tensor cores, on tf32.
        TensorTf32 = "tensor-tf32",
        /// The tensor cores, on f16 or bf16.
        Tensor16 = "tensor-16-bit",
        /// The tensor cores, on 8-bit floats or integers.
        Tensor8 = "tensor-8-bit",
    }
}

/// Dense matrix multiplies with 32-bit sums. One that the GPU lacks, or that couldn't be measured, is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TensorPeaks {
    /// On tf32.
    pub tf32_gflop_per_s: Option<f64>,
    /// On f16 or bf16.
    pub bits_16_gflop_per_s: Option<f64>,
    /// On 8-bit floats or integers.
    pub bits_8_gflop_per_s: Option<f64>,
}

impl Peaks {
    pub(crate) fn gflop_per_s(self, peak: Peak) -> Option<f64> {
        match peak {
            Peak::Fp32 => Some(self.fp32_gflop_per_s),
            Peak::TensorTf32 => self.tensor?.tf32_gflop_per_s,
            Peak::Tensor16 => self.tensor?.bits_16_gflop_per_s,
            Peak::Tensor8 => self.tensor?.bits_8_gflop_per_s,
            _ => None,
        }
    }
}

impl Device {
    /// Whether the other peaks are known, and these haven't been tried.
    pub(crate) fn lacks_tensor_peaks(&self) -> bool {
        self.peaks.is_some_and(|peaks| peaks.tensor.is_none())
    }

    pub(crate) fn set_tensor_peaks(&mut self, measured: TensorPeaks) {
        self.peaks.iter_mut().for_each(|peaks| peaks.tensor = Some(measured));
    }
}

impl Throughput {
    /// Whether it beat what this GPU was measured to do at best.
    pub(crate) fn is_above_peak(self) -> bool {
        self.share_of_peak.is_some_and(|share| share > 1.0)
    }

    pub(crate) fn share_in_words(self) -> Option<String> {
        let of = match self.peak {
            None => "",
            Some(Peak::Fp32) => " of FP32",
            Some(Peak::TensorTf32 | Peak::Tensor16 | Peak::Tensor8) => " of the tensor peak",
            Some(_) => " of another peak",
        };
        Some(format!("{:.0}%{of}", self.share_of_peak? * 100.0))
    }
}
