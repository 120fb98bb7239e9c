//! `warpwatch doctor`

use std::path::PathBuf;

use serde::Serialize;

use super::measuring::{self, MeasureArgs};
use crate::calibrate::{self, Calibration, Target};
use crate::error::{Error, Result, Status};
use crate::experiments::plans;
use crate::output::{self, Output};
use crate::results::{Device, FORMAT, Finding};
use crate::session::Session;
use crate::source::ToolInfo;
use crate::text::{heading, paragraph, table};
use crate::units::{Dim3, Micros, figures};
use crate::{builtin, gpu};

/// Report the GPU, the tools found, the floor, the clock, the peaks and other users of the GPU
#[derive(clap::Args)]
pub struct Args {
    /// Also test the timer on this card, and exit with 1 if it misses a target
    #[arg(long)]
    calibrate: bool,
    /// Save the report as JSON; - is standard output
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    #[command(flatten)]
    measure: MeasureArgs,
}

#[derive(Default, Serialize)]
struct Report {
    format: u32,
    device: Option<Device>,
    /// Why there is no device.
    no_gpu: Option<String>,
    tools: Vec<ToolInfo>,
    missing_tools: Option<String>,
    floor_us: Option<Micros>,
    sm_clock_mhz: Option<f64>,
    /// None where the driver doesn't tell.
    other_users: Option<Vec<String>>,
    findings: Vec<Finding>,
    calibration: Option<Calibration>,
    targets: Vec<Target>,
}

pub fn run(args: Args) -> Result<Status> {
    let json = args.json.as_deref().map(Output::open).transpose()?;
    let mut session = args.measure.session();
    let (tools, missing_tools) = (session.tools.versions(), session.tools.missing_hint());
    // Asked before connecting, so that our own worker isn't among them.
    let other_users = gpu::other_users(args.measure.device);
    let absent = measuring::connect(&mut session)?;
    let no_gpu = absent.as_ref().map(Error::to_string);
    let mut report =
        Report { format: FORMAT, no_gpu, tools, missing_tools, other_users, ..Report::default() };
    let examined = if absent.is_none() { examine(&mut session, args.calibrate, &mut report) } else { Ok(()) };

    json.iter().try_for_each(|json| json.write_json(&report))?;
    if !json.is_some_and(|json| json.is_stdout()) {
        output::print(&report.text())?;
    }
    absent.filter(|_| args.calibrate).map_or(examined, Err)?;
    Ok(if report.targets.iter().all(|target| target.met) { Status::Done } else { Status::Rejected })
}

fn examine(session: &mut Session, calibrating: bool, report: &mut Report) -> Result<()> {
    session.measure_peaks();
    report.device = session.device.clone();
    let empty =
        plans::launch(session.add_unread(builtin::timing()), "empty", Dim3::x(1), Dim3::x(1), Vec::new());
    let seen = session.examine(&plans::comparison("floor", Vec::new(), [plans::kernel("empty", empty)]))?;
    (report.floor_us, report.sm_clock_mhz) =
        (seen.floor_us, seen.sm_clock.first().map(|reading| reading.mhz));
    let is_about_gpu = |finding: &Finding| finding.kernel.is_none() || seen.floor_us.is_none();
    report.findings = seen.findings.iter().filter(|finding| is_about_gpu(finding)).cloned().collect();
    if calibrating {
        let basis = report.sm_clock_mhz.zip(report.device.as_ref().and_then(|device| device.peaks));
        let (mhz, peaks) = basis.ok_or(Error::Gpu(
            "calibrating needs the clock and the peaks, which couldn't be measured".into(),
        ))?;
        let calibration =
            calibrate::calibrate(session, mhz, peaks.copy_gb_per_s, &measuring::progress(calibrate::STEPS))?;
        (report.targets, report.calibration) = (calibration.targets(), Some(calibration));
    }
    Ok(())
}

impl Report {
    fn text(&self) -> String {
        let mut page = heading("GPU");
        page.extend(
            self.gpu_lines().into_iter().map(|(label, text)| paragraph(&format!("  {label:<13}"), &text)),
        );
        page.extend(
            self.findings
                .iter()
                .map(|finding| paragraph("! ", &format!("{}: {}", finding.code, finding.message))),
        );
        page += &format!("\n{}", heading("Tools"));
        page.extend(self.tools.iter().map(|tool| {
            paragraph(&format!("  {:<13}", tool.name), &format!("{}, {}", tool.version, tool.path))
        }));
        page.extend(self.missing_tools.iter().map(|hint| paragraph("  ", hint)));
        if let Some(calibration) = &self.calibration {
            let known = calibration.known.iter().map(|known| {
                [known.true_us, known.time_us, known.net_us, known.net_us - known.true_us]
                    .map(|time| time.to_string())
                    .to_vec()
            });
            let repeated = calibration.against_itself.iter().map(|each| {
                let counts =
                    [each.same, each.faster + each.slower, each.comparisons].map(|count| count.to_string());
                let wall =
                    format!("{:.1} ms, at most {:.1}", each.median_wall_s * 1e3, each.longest_wall_s * 1e3);
                [each.kernel.clone(), each.net_us.to_string()]
                    .into_iter()
                    .chain(counts)
                    .chain([wall])
                    .collect()
            });
            let targets = self.targets.iter().map(|each| {
                vec![
                    each.check.into(),
                    each.target.into(),
                    each.measured.clone(),
                    if each.met { "met" } else { "MISSED" }.into(),
                ]
            });
            page += &format!("\n{}", heading("Calibration"));
            page += &(table(&["true time", "measured", "net", "error"], known) + "\n");
            page += &(table(
                &["against itself", "net", "same", "different", "of", "time to a verdict"],
                repeated,
            ) + "\n");
            page += &table(&["check", "target", "measured", "result"], targets);
        }
        page
    }

    fn gpu_lines(&self) -> Vec<(&str, String)> {
        let Some(device) = &self.device else {
            return vec![("device", self.no_gpu.clone().unwrap_or_default())];
        };
        let Device { name, sms, memory_bytes, l2_bytes, cuda, max_sm_clock_mhz, .. } = device;
        let users = match self.other_users.as_deref() {
            None => "the driver doesn't say".to_owned(),
            Some([]) => "none".to_owned(),
            Some(users) => users.join(", "),
        };
        let limit = figures(device.memory_limit_gb_per_s);
        let lines = [
            (
                "device",
                Some(format!("{name}, {}, {sms} SMs, {memory_bytes}, {l2_bytes} of L2", device.arch())),
            ),
            (
                "driver",
                Some(format!("{}, for CUDA {cuda}", device.driver.as_deref().unwrap_or("version unknown"))),
            ),
            ("floor", self.floor_us.map(|floor| format!("{floor} for an empty kernel"))),
            (
                "SM clock",
                self.sm_clock_mhz.map(|mhz| format!("{mhz:.0} MHz, of at most {max_sm_clock_mhz:.0}")),
            ),
            (
                "copy peak",
                device.peaks.map(|peaks| {
                    format!("{} GB/s, where the memory bus allows {limit}", figures(peaks.copy_gb_per_s))
                }),
            ),
            ("FP32 peak", device.peaks.map(|peaks| format!("{} GFLOP/s", figures(peaks.fp32_gflop_per_s)))),
            ("other users", Some(users)),
        ];
        lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}
