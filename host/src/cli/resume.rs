//! Decides whether a run goes on from the results in its `--json` file, and marks its own for the next.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::base::text::{inert, paragraph};
use crate::plan::Comparison;
use crate::report::saved;
use crate::results::{Checkpoint, Device, Fingerprint, Results};
use crate::session::Session;

/// Why a run looks at what its file holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// `--resume`. Results that don't fit are an error, so that they aren't overwritten.
    Asked,
    /// Slurm started the job again. Nobody is there to read an error, so results that don't fit are replaced.
    Requeued,
}

impl Reason {
    pub fn find(is_asked: bool) -> Option<Self> {
        let restarts = std::env::var("SLURM_RESTART_COUNT").ok().and_then(|text| text.parse::<u32>().ok());
        if is_asked { Some(Self::Asked) } else { (restarts > Some(0)).then_some(Self::Requeued) }
    }
}

/// A run whose results go to a file.
pub struct Resumable<'a> {
    file: &'a Path,
    shard: Option<[u32; 2]>,
    fingerprint: Fingerprint,
    /// How many configurations, from the first, came from the file.
    restored: usize,
    /// How many the run has in all, if it went on from the file.
    total: Option<usize>,
    earlier_cards: Vec<String>,
}

impl<'a> Resumable<'a> {
    pub fn new(file: &'a Path, shard: Option<[u32; 2]>, fingerprint: Fingerprint) -> Self {
        Self { file, shard, fingerprint, restored: 0, total: None, earlier_cards: Vec::new() }
    }

    /// Gives the session the configurations that the file holds, and returns how many of `plans` those are.
    pub fn restore(&mut self, reason: Reason, plans: &[Comparison], session: &mut Session) -> Result<usize> {
        let file = self.file.display();
        let mut saved = match self.open(session.gpu.device.as_ref()) {
            Ok(Some(saved)) => saved,
            Ok(None) => {
                say(&format!("{file} holds nothing yet, so the run starts afresh"));
                return Ok(0);
            }
            Err(why) if reason == Reason::Requeued => {
                say(&format!("the run starts afresh, since it can't go on from {why}"));
                return Ok(0);
            }
            Err(why) => {
                return Err(Error::Input(format!(
                    "--resume can't go on from {why}. To start afresh, leave out --resume or name another file"
                )));
            }
        };
        self.restored = reusable(&saved, plans);
        saved.comparisons.truncate(self.restored);
        let total = plans.len();
        say(&format!("going on from {file}, which has {} of the {total} configurations", self.restored));
        self.total = Some(total);
        self.earlier_cards = earlier_cards(&saved, session.gpu.device.as_ref());
        session.restore(saved);
        Ok(self.restored)
    }

    /// Adds what a later run needs to go on from these results.
    pub fn mark(&self, results: &mut Results) {
        let measured = results.comparisons.len();
        // A signal ends the sampling early, and the configuration in hand is reported with what it has.
        let cut_short = usize::from(interrupt::presses() > 0 && measured > self.restored);
        let fingerprint = self.fingerprint.clone();
        results.checkpoint = Some(Checkpoint { fingerprint, complete: measured - cut_short });
        results.earlier_cards.clone_from(&self.earlier_cards);
        if let Some(total) = self.total {
            results
                .notes
                .push(format!("This run went on from {} saved configurations of {total}.", self.restored));
        }
    }

    /// None if nothing has been saved.
    fn open(&self, device: Option<&Device>) -> Result<Option<Results>> {
        if !self.file.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(None);
        }
        let saved = saved::open(&[self.file.to_owned()])?;
        match self.difference(&saved, device) {
            Some(difference) => Err(Error::in_file(self.file, inert(&difference))),
            None => Ok(Some(saved)),
        }
    }

    /// Why the saved results are not of this run.
    fn difference(&self, saved: &Results, device: Option<&Device>) -> Option<String> {
        let Some(Checkpoint { fingerprint: then, .. }) = &saved.checkpoint else {
            return Some("it doesn't record what it was measured from".into());
        };
        if saved.shard != self.shard {
            let part = |shard: Option<[u32; 2]>| {
                shard.map_or("the whole sweep".into(), |[part, parts]| format!("shard {part} of {parts}"))
            };
            return Some(format!("it holds {}, and this is {}", part(saved.shard), part(self.shard)));
        }
        let [was, is] = [saved.device.as_ref(), device].map(|device| device.map_or("no GPU", |it| &it.name));
        if was != is {
            return Some(format!("it was run on {was}, and this run has {is}"));
        }
        let now = &self.fingerprint;
        let changes = [
            (then.bench != now.bench, "the bench file has changed"),
            (then.settings != now.settings, "the settings or warpwatch's version have changed"),
            (then.inputs != now.inputs, "a source, a data file or the baseline has changed"),
            (then.code != now.code, "the compiled code has changed"),
        ];
        changes.into_iter().find_map(|(has_changed, what)| has_changed.then(|| what.into()))
    }
}

/// A run measures in order, so what can be kept is always the first few of the plans.
fn reusable(saved: &Results, plans: &[Comparison]) -> usize {
    let complete = saved.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.complete);
    let pairs = saved.comparisons.iter().zip(plans).take(complete);
    pairs.take_while(|(saved, plan)| saved.params == plan.params && saved.labels == plan.labels).count()
}

/// The cards other than this run's that timed the saved results, however often they were resumed.
fn earlier_cards(saved: &Results, device: Option<&Device>) -> Vec<String> {
    let all = saved.earlier_cards.iter().chain(saved.device.iter().map(|card| &card.uuid));
    all.filter(|&uuid| device.is_some_and(|own| own.uuid != *uuid)).cloned().collect()
}

fn say(what: &str) {
    anstream::eprint!("{}", paragraph("note: ", what));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results;

    fn card(name: &str, uuid: &str) -> Device {
        Device { name: name.into(), uuid: uuid.into(), ..Device::default() }
    }

    fn saved_on(device: Device) -> Results {
        Results { device: Some(device), checkpoint: Some(Checkpoint::default()), ..Results::default() }
    }

    #[test]
    fn another_card_of_the_model_goes_on_with_a_note_and_another_model_does_not() {
        let run = Resumable::new(Path::new("part.json"), None, Fingerprint::default());
        let saved = saved_on(card("H100", "first"));
        let twin = card("H100", "second");
        assert_eq!(run.difference(&saved, Some(&twin)), None);
        assert!(run.difference(&saved, Some(&card("A100", "third"))).unwrap().contains("run on H100"));
        assert!(run.difference(&saved, None).unwrap().contains("has no GPU"));

        assert!(earlier_cards(&saved, saved.device.as_ref()).is_empty());
        let resumed = Results { earlier_cards: earlier_cards(&saved, Some(&twin)), ..saved_on(twin.clone()) };
        assert!(resumed.to_string().contains("timed on another card (first)"), "{resumed}");
        assert_eq!(earlier_cards(&resumed, Some(&twin)), ["first"]);
        assert_eq!(earlier_cards(&resumed, Some(&card("H100", "third"))), ["first", "second"]);
    }

    #[test]
    fn other_code_from_the_same_sources_is_another_run() {
        let fingerprint = Fingerprint { code: "new".into(), ..Fingerprint::default() };
        let run = Resumable::new(Path::new("part.json"), None, fingerprint);
        let saved = saved_on(Device::default());
        assert!(run.difference(&saved, saved.device.as_ref()).unwrap().contains("compiled code"));
    }

    #[test]
    fn configurations_that_differ_only_in_a_label_are_told_apart() {
        let labels = |word: &str| [("data".to_owned(), word.to_owned())].into();
        let plans = ["dense", "sparse"].map(|word| Comparison { labels: labels(word), ..Default::default() });
        let measured = |word| results::Comparison { labels: labels(word), ..Default::default() };
        let saved = Results {
            comparisons: ["dense", "sorted"].map(measured).into(),
            checkpoint: Some(Checkpoint { complete: 2, ..Checkpoint::default() }),
            ..Results::default()
        };
        assert_eq!(reusable(&saved, &plans), 1);
    }
}
