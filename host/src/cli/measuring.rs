//! The flags and the progress bar of every command that measures.

use std::sync::LazyLock;
use std::time::Duration;

use clap::builder::PossibleValue;
use indicatif::{ProgressBar, ProgressStyle};

use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::text::inert;
use crate::measure::Settings;
use crate::results::{Cache, ConditionName};
use crate::session::Session;
use crate::session::worker::Spawn;
use crate::toolchain::Tools;

// A flag that can override a Python file's option has no default here, so that leaving it out can be told.
#[derive(clap::Args)]
#[command(next_help_heading = "Measurement")]
pub struct MeasureArgs {
    /// The GPU, counted from 0 [default: 0]
    #[arg(long, value_name = "NUMBER")]
    pub device: Option<u32>,
    #[arg(long, value_enum, ignore_case = true)]
    #[arg(help = format!("What L2 holds when a timed launch starts [default: {}]", Cache::default()))]
    pub cache: Option<Cache>,
    /// Let this one condition decide the verdicts [default: all that apply]
    #[arg(long, value_name = "CONDITION", value_enum, ignore_case = true)]
    judge: Option<ConditionName>,
    /// Repeat the order of an earlier run's launches [default: random]
    #[arg(long)]
    pub seed: Option<u32>,
    /// Stop sampling a comparison after this long, or five times that if it is nearly `same` [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Times that differ by less are the same [default: 1%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    margin: Option<f64>,
    /// Give up on a kernel when one launch takes this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub timeout: Duration,
    /// Only check and time: don't count what the kernels do, or measure causes
    #[arg(long)]
    pub no_explain: bool,
}

impl MeasureArgs {
    /// These settings, changed by each flag that was given.
    pub fn over(&self, own: Settings) -> Settings {
        Settings {
            cache: self.cache.unwrap_or(own.cache),
            max_time: self.max_time.unwrap_or(own.max_time),
            margin: self.margin.unwrap_or(own.margin),
            seed: self.seed.unwrap_or(own.seed),
            judge: self.judge.or(own.judge),
            ..own
        }
    }

    pub fn device(&self) -> u32 {
        self.device.unwrap_or(0)
    }

    /// A session that isn't connected to a GPU yet.
    pub fn session(&self) -> Session {
        let spawn = Spawn { device: self.device(), timeout: self.timeout, ..Spawn::default() };
        let mut session = Session::new(spawn, self.over(Settings::default()), Tools::find());
        session.options.explains = !self.no_explain;
        session
    }
}

/// Connects to the GPU. Returns why there is none, if so.
pub fn connect(session: &mut Session) -> Result<Option<Error>> {
    let absent = begin_connecting(session)?;
    session.gpu.wait_for_context().map(|()| absent)
}

/// The same, for a caller that has work to do while the GPU's context is made.
pub fn begin_connecting(session: &mut Session) -> Result<Option<Error>> {
    match session.connect() {
        Err(absent @ Error::NoGpu(_)) => Ok(Some(absent)),
        other => other.map(|()| None),
    }
}

/// Ctrl-C ends the work without an error, so that what was measured is still reported.
pub fn unless_interrupted(work: Result<()>) -> Result<()> {
    work.or_else(|error| if matches!(error, Error::Interrupted) { Ok(()) } else { Err(error) })
}

/// Shows only where standard error is a terminal, and leaves nothing behind.
pub fn progress(steps: usize) -> ProgressBar {
    shown(ProgressBar::new(steps as u64), "{spinner} {bar:24} {pos}/{len} {wide_msg}")
}

/// The same, where the number of steps isn't known.
pub fn spinner() -> ProgressBar {
    shown(ProgressBar::no_length(), "{spinner} {pos} done  {wide_msg}")
}

fn shown(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(150));
    bar
}

impl Progress for ProgressBar {
    fn announce(&self, what: &str) {
        self.set_message(inert(what));
    }

    fn advance(&self) {
        self.inc(1);
    }

    fn tell(&self, line: &str) {
        self.suspend(|| ().tell(line));
    }
}

/// Such as `2`, `0.5s` or `200ms`.
fn seconds(text: &str) -> Result<Duration, String> {
    const LONGEST: f64 = 86_400.0;
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) =
        text.strip_suffix("ms").map_or((text.trim_end_matches('s'), 1.0), |number| (number, 1e-3));
    let seconds = number.trim().parse::<f64>().map(|number| number * unit).ok();
    let valid = seconds.filter(|&seconds| seconds > 0.0 && seconds <= LONGEST);
    valid
        .map(Duration::from_secs_f64)
        .ok_or(format!("write a time such as 2, 0.5s or 200ms, above 0 and up to {LONGEST} s"))
}

/// Such as `2%`. A bare number could be a share or a percentage, and is refused where both are likely.
pub fn percent(text: &str) -> Result<f64, String> {
    let text = text.trim();
    match text.trim_end_matches('%').trim().parse::<f64>() {
        Ok(number) if !text.ends_with('%') && number > 0.0 && number < 1.0 => {
            Err(format!("write {number}% or {}%, whichever is meant", number * 100.0))
        }
        Ok(number) if (0.0..=1000.0).contains(&number) => Ok(number / 100.0),
        _ => Err("write a percentage from 0% to 1000%, such as 2%".into()),
    }
}

macro_rules! as_flag_values {
($($name:ident),*) => {$(
        impl clap::ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                static ALL: LazyLock<Vec<$name>> =
                    LazyLock::new(|| $name::KNOWN.iter().map(|each| each.value).collect());
                &ALL
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let known = Self::KNOWN.iter().find(|each| each.value == *self)?;
                Some(PossibleValue::new(known.word).help(known.description()))
            }
        }
    )*};
}
as_flag_values!(Cache, ConditionName);

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        measure: MeasureArgs,
    }

    #[test]
    fn a_flag_overrides_an_option_even_at_its_default_value() {
        let usual = Settings::default();
        let own = Settings { cache: Cache::Warm, margin: 0.05, max_time: Duration::from_secs(9), ..usual };
        let over = |flags: &str| {
            let words = ["compare"].into_iter().chain(flags.split_whitespace());
            let Settings { cache, margin, max_time, .. } = Command::parse_from(words).measure.over(own);
            (cache, margin, max_time)
        };
        assert_eq!(over(""), (own.cache, own.margin, own.max_time));
        let defaults = format!("--cache {} --margin 1% --max-time 1", usual.cache);
        assert_eq!(over(&defaults), (usual.cache, usual.margin, usual.max_time));
    }

    #[test]
    fn times_and_percentages_are_read_as_people_type_them() {
        assert_eq!(["0.2", "0.2S", " 200 ms"].map(seconds), [const { Ok(Duration::from_millis(200)) }; 3]);
        assert!(["0", "-1", "nan", "1e9", "soon"].map(seconds).iter().all(Result::is_err));
        assert_eq!(["2", "2%", "2 %"].map(percent), [const { Ok(0.02) }; 3]);
        assert_eq!(percent("0.02"), Err("write 0.02% or 2%, whichever is meant".into()));
    }
}
