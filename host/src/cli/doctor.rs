//! `warpwatch doctor`

use std::path::PathBuf;

use super::measuring::{self, MeasureArgs};
use crate::base::error::{Result, Status};
use crate::base::output;
use crate::base::outputs::Outputs;
use crate::doctor::{CALIBRATION_STEPS, Report};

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

pub fn run(args: Args) -> Result<Status> {
    let mut outputs = Outputs::default();
    let json = outputs.optional("--json", args.json.as_deref())?;
    let mut session = args.measure.session();
    let mut report = Report::before_connecting(&session, args.measure.device());
    let absent = measuring::connect(&mut session)?;
    report.no_gpu = absent.as_ref().map(ToString::to_string);
    let mut examined = if absent.is_none() { report.examine(&mut session) } else { Ok(()) };
    if args.calibrate && absent.is_none() && examined.is_ok() {
        examined = report.calibrate(&mut session, &measuring::progress(CALIBRATION_STEPS));
    }

    json.iter().try_for_each(|json| json.write_json(&report))?;
    if !outputs.take_stdout() {
        output::print(&report.text())?;
    }
    absent.filter(|_| args.calibrate).map_or(examined, Err)?;
    Ok(if report.meets_targets() { Status::Done } else { Status::Rejected })
}
