//! Saves a long run's results as it goes, so that a process that is killed loses only the last of them.

use std::time::{Duration, Instant};

use crate::base::output::Output;
use crate::results::Results;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// Each save writes everything again, so the pauses grow to keep saving under 1% of the run's time.
const PAUSE_PER_SAVE: u32 = 100;

pub struct Autosave<'a> {
    file: Option<&'a Output>,
    due: Instant,
}

impl<'a> Autosave<'a> {
    pub fn new(file: Option<&'a Output>) -> Self {
        Self { file, due: Instant::now() }
    }

    /// To be called between two steps of a run, while nothing is being timed.
    pub fn offer(&mut self, so_far: impl FnOnce() -> Results) {
        let start = Instant::now();
        let Some(file) = self.file.filter(|_| start >= self.due) else { return };
        // A failure needn't stop the run. If it lasts, the final save reports it.
        file.write_json(&Results { interrupted: true, ..so_far() }).ok();
        self.due = Instant::now() + SHORTEST_PAUSE.max(start.elapsed() * PAUSE_PER_SAVE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_gathered_only_when_a_save_is_due() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.json");
        let file = Output::open(&path).unwrap();
        let saved = || serde_json::from_slice::<Results>(&std::fs::read(&path).unwrap()).unwrap();
        let mut autosave = Autosave::new(Some(&file));
        autosave.offer(|| Results { seed: 1, ..Results::default() });
        assert!(saved().interrupted && saved().seed == 1);
        autosave.offer(|| panic!("it is too soon"));
        autosave.due = Instant::now();
        autosave.offer(|| Results { seed: 2, ..Results::default() });
        assert_eq!(saved().seed, 2);
    }
}
