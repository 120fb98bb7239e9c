//! Turns the costs of a candidate's launches into the causes that results hold.

mod attribute;
mod candidate_profile;
mod uncounted;

pub(crate) use attribute::{Chip, HARMLESS, unexplained};
pub(crate) use candidate_profile::{CandidateProfile, LaunchTimes};
pub(crate) use uncounted::differences;
