//! How long work tells a command how far it has got.

use super::text::inert;

pub(crate) trait Progress {
    /// Names what is being worked on now.
    fn announce(&self, what: &str);
    /// One more step is done.
    fn advance(&self);
    /// Says what is known so far, in a line that stays.
    fn tell(&self, line: &str) {
        anstream::eprintln!("{}", inert(line));
    }
}

/// Where there is no progress bar.
impl Progress for () {
    fn announce(&self, _: &str) {}

    fn advance(&self) {}
}
