//! `warpwatch run`

use indexmap::IndexSet;

use super::exports::ExportArgs;
use super::measuring::{self, MeasureArgs};
use crate::error::{Result, Status};
use crate::experiments::{Experiment, Picture, Sizes};

/// Run the experiments (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// All four by default
    #[arg(value_name = "EXPERIMENT", ignore_case = true)]
    experiments: Vec<Experiment>,
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    measure: MeasureArgs,
    #[command(flatten)]
    exports: ExportArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let exports = args.exports.open()?;
    let picture = args.sizes.image.as_deref().map(Picture::read).transpose()?;
    let chosen: IndexSet<_> = if args.experiments.is_empty() {
        Experiment::ALL.into()
    } else {
        args.experiments.into_iter().collect()
    };
    let mut session = args.measure.session();
    let absent = measuring::connect(&mut session)?;
    let hint = session.tools.missing_hint();

    let (progress, mut answers) = (measuring::progress(chosen.len()), Vec::new());
    let ran = chosen.into_iter().try_for_each(|experiment| {
        progress.set_message(experiment.to_string());
        answers.push(experiment.run(&mut session, &args.sizes, picture.as_ref(), &progress)?);
        progress.inc(1);
        Ok(())
    });
    drop(progress);

    let mut results = session.finish();
    results.answers = answers;
    results.notes.extend(absent.map(|why| {
        format!(
            "There is {why}. The kernels ran on the CPU at small sizes, to check their outputs. For a saved run on an H100, \
             open docs/h100/report.html or run `warpwatch report docs/h100/results.json`."
        )
    }));
    results.notes.extend(hint);
    results.notes.extend(
        ran.as_ref()
            .err()
            .filter(|_| !results.interrupted)
            .map(|cause| format!("The run stopped early: {cause}.")),
    );
    exports.deliver(&results)?;
    measuring::unless_interrupted(ran).map(|()| results.status())
}
