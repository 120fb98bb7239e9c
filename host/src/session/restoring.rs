//! Comparisons that an earlier run measured. They have results but no outcome, which the full checks need.

use std::time::Duration;

use super::Session;
use crate::base::error::{Error, Result};
use crate::base::interrupt;
use crate::diagnose::Outcome;
use crate::plan::Comparison;
use crate::results::{self, Results};

/// Adds one comparison to a session, as [`Session::measure`] does.
pub(crate) type Measure<'a> = &'a dyn Fn(&Comparison, &mut Session) -> Result<()>;

impl Session {
    /// The longest that one launch may take.
    pub fn timeout(&self) -> Duration {
        self.spawn.timeout
    }

    /// Takes saved comparisons as if they had just been measured, and goes on with their seed.
    pub fn restore(&mut self, saved: Results) {
        self.settings.seed = saved.seed;
        self.listings.extend(saved.listings);
        for comparison in saved.comparisons {
            self.restored.insert(self.comparisons.len());
            // Which one wins is decided anew.
            self.comparisons.push(results::Comparison { win: None, ..comparison });
            self.outcomes.push(Outcome::default());
        }
    }

    /// Gives a restored comparison an outcome, by measuring it again in place of its saved copy.
    pub(super) fn ensure_outcome(&mut self, plan: &Comparison, at: usize, measure: Measure) -> Result<()> {
        if !self.restored.contains(&at) {
            return Ok(());
        }
        measure(plan, self)?;
        let fresh = self.comparisons.pop().zip(self.outcomes.pop()).expect("one has just been measured");
        // The saved copy is better than one that was cut short.
        if interrupt::presses() > 0 {
            return Err(Error::Interrupted);
        }
        (self.comparisons[at], self.outcomes[at]) = fresh;
        self.restored.remove(&at);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Settings;
    use crate::session::worker::Spawn;
    use crate::toolchain::Tools;

    #[test]
    fn a_restored_comparison_is_measured_again_once_and_in_its_place() {
        let saved = results::Comparison { name: "saved".into(), ..Default::default() };
        let plan = Comparison { name: "fresh".into(), ..Default::default() };
        let mut session = Session::new(Spawn::default(), Settings::default(), Tools::find());
        session.restore(Results { comparisons: vec![saved; 3], seed: 7, ..Results::default() });

        let failing: Measure = &|_, _| Err(Error::Interrupted);
        assert!(session.ensure_outcome(&plan, 0, failing).is_err());
        session.ensure_outcome(&plan, 1, &|plan, session| session.measure(plan).map(drop)).unwrap();
        session.ensure_outcome(&plan, 1, failing).unwrap();

        assert_eq!(session.outcomes.len(), 3);
        let results = session.finish();
        let names: Vec<_> = results.comparisons.iter().map(|each| &each.name).collect();
        assert_eq!(names, ["saved", "fresh", "saved"]);
        assert_eq!(results.seed, 7);
    }
}
