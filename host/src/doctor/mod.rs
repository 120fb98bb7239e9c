//! Says what state a machine is in, and tests the timer on its GPU.

mod calibrate;
mod text;

pub(crate) use calibrate::STEPS as CALIBRATION_STEPS;
use calibrate::{Calibration, Target};
use serde::Serialize;

use crate::base::builtin;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::units::{Dim3, Micros};
use crate::gpu;
use crate::plan::build;
use crate::results::{Device, FORMAT, Finding};
use crate::session::Session;
use crate::toolchain::ToolInfo;

#[derive(Default, Serialize)]
pub(crate) struct Report {
    format: u32,
    device: Option<Device>,
    /// Why there is no device.
    pub no_gpu: Option<String>,
    tools: Vec<ToolInfo>,
    missing_tools: Option<String>,
    /// How the toolkit fails to suit the GPU or its driver.
    toolkit_mismatch: Option<String>,
    floor_us: Option<Micros>,
    timer_tick_us: Option<Micros>,
    sm_clock_mhz: Option<f64>,
    /// None where the driver doesn't tell.
    other_users: Option<Vec<String>>,
    findings: Vec<Finding>,
    calibration: Option<Calibration>,
    targets: Vec<Target>,
}

impl Report {
    /// The other users are asked for now, so that our own worker isn't among them.
    pub fn before_connecting(session: &Session, ordinal: u32) -> Self {
        Self {
            format: FORMAT,
            tools: session.code.tools.versions(),
            missing_tools: session.code.tools.missing_hint(),
            other_users: gpu::other_users(ordinal),
            ..Self::default()
        }
    }

    pub fn examine(&mut self, session: &mut Session) -> Result<()> {
        // Which toolkit is used depends on the GPU.
        self.tools = session.code.tools.versions();
        self.toolkit_mismatch = session.code.tools.mismatch();
        session.gpu.measure_peaks();
        session.gpu.measure_tensor_peaks();
        self.device = session.gpu.device.clone();
        let empty = build::launch(
            session.code.add_unread(builtin::timing()),
            "empty",
            Dim3::x(1),
            Dim3::x(1),
            Vec::new(),
        );
        let seen =
            session.examine(&build::comparison("floor", Vec::new(), [build::kernel("empty", empty)]))?;
        self.floor_us = seen.floor_us;
        self.timer_tick_us = seen.timer_tick_us;
        self.sm_clock_mhz = seen.sm_clock.first().map(|reading| reading.mhz);
        let is_about_gpu = |finding: &Finding| finding.kernel.is_none() || seen.floor_us.is_none();
        self.findings = seen.findings.iter().filter(|finding| is_about_gpu(finding)).cloned().collect();
        Ok(())
    }

    pub fn calibrate(&mut self, session: &mut Session, progress: &dyn Progress) -> Result<()> {
        let basis = self.sm_clock_mhz.zip(self.device.as_ref().and_then(|device| device.peaks));
        let (mhz, peaks) = basis
            .ok_or(Error::gpu("calibrating needs the clock and the peaks, which couldn't be measured"))?;
        let calibration = calibrate::calibrate(session, mhz, peaks.copy_gb_per_s, progress)?;
        self.targets = calibration.targets();
        self.calibration = Some(calibration);
        Ok(())
    }

    pub fn meets_targets(&self) -> bool {
        self.targets.iter().all(|target| target.met)
    }
}
