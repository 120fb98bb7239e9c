//! `warpwatch run`

use std::path::PathBuf;

use clap::builder::PossibleValue;
use indexmap::IndexSet;

use super::exports::ExportArgs;
use super::measuring::{self, MeasureArgs};
use crate::base::error::{Result, Status};
use crate::base::outputs::Outputs;
use crate::experiments::{Experiment, Picture, Size, Sizes};
use crate::report::Origin;
use crate::results::Results;

/// Run the experiments (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// All four by default
    #[arg(value_name = "EXPERIMENT", ignore_case = true)]
    experiments: Vec<Experiment>,
    #[command(flatten)]
    sizes: SizeArgs,
    #[command(flatten)]
    measure: MeasureArgs,
    #[command(flatten)]
    exports: ExportArgs,
}

/// The sizes on a GPU. With none, the CPU runs small ones of its own.
#[derive(clap::Args)]
#[command(next_help_heading = "Sizes")]
struct SizeArgs {
    /// launch-order: filter this PNG or JPEG instead of a generated image
    #[arg(long, value_name = "PATH", conflicts_with = "image_size")]
    image: Option<PathBuf>,
    /// launch-order: the generated image's size
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "4096x4096")]
    image_size: Size,
    /// dead-code: the values of N
    #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1000,10000,100000,1000000", value_parser = clap::value_parser!(u32).range(4..=10_000_000))]
    iterations: Vec<u32>,
    /// bank-conflicts: the side of the largest grid, in blocks
    #[arg(long, value_name = "BLOCKS", default_value_t = 256, value_parser = clap::value_parser!(u32).range(16..=1024))]
    tile_grid: u32,
    /// bank-conflicts: the passes through the tile in the heavy kernels
    #[arg(long, value_name = "COUNT", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=4096))]
    tile_rounds: u32,
    /// block-size: the total work, in units of 768 threads for each SM
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=30))]
    waves: u32,
}

impl clap::ValueEnum for Experiment {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(self.summary()))
    }
}

pub fn run(args: Args) -> Result<Status> {
    let exports = args.exports.open(Outputs::default())?;
    exports.spare(&args.sizes.image)?;
    let SizeArgs { image, image_size, iterations, tile_grid, tile_rounds, waves } = args.sizes;
    let sizes = Sizes { image_size, iterations, tile_grid, tile_rounds, waves };
    let picture = image.as_deref().map(Picture::read).transpose()?;
    let chosen: IndexSet<_> = if args.experiments.is_empty() {
        Experiment::ALL.into()
    } else {
        args.experiments.into_iter().collect()
    };
    let mut session = args.measure.session();
    let absent = measuring::connect(&mut session)?;
    let hint = session.code.tools.missing_hint();

    let progress = measuring::progress(chosen.len());
    let mut answers = Vec::new();
    let mut autosave = exports.autosave();
    let ran = chosen.into_iter().try_for_each(|experiment| {
        if !answers.is_empty() {
            autosave.offer(|| Results { answers: answers.clone(), ..session.results_so_far() });
        }
        progress.set_message(experiment.to_string());
        answers.push(experiment.run(&mut session, &sizes, picture.as_ref(), &progress)?);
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
    exports.deliver(&results, Origin::Measured)?;
    measuring::unless_interrupted(ran).map(|()| results.status())
}
