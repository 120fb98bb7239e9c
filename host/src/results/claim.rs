//! Verdicts and causes in words.

use std::fmt;

use super::{Cause, Pair, SecondOpinion, Verdict};

/// From this factor on, a gap reads better as a multiple than as a percentage.
const MULTIPLE: f64 = 1.2;

/// `factor` in the unit and to the digits that suit `like`, such as "4.2%" or "7.57×".
fn amount(factor: f64, like: f64, more_digits: usize) -> String {
    match like {
        100.0.. => format!("{factor:.more_digits$}×"),
        MULTIPLE.. => format!("{factor:.*}×", 2 + more_digits),
        _ => format!("{:.*}%", 1 + more_digits, (factor - 1.0) * 100.0),
    }
}

/// Ends that would read alike get another digit.
fn span(ends: [f64; 2], like: f64) -> String {
    let more_digits = usize::from(amount(ends[0], like, 0) == amount(ends[1], like, 0));
    ends.map(|end| amount(end, like, more_digits)).join(" to ")
}

/// A ratio of times, such as "7.57× faster". None for one that is no positive number.
pub(crate) fn gain(ratio: f64) -> Option<String> {
    let factor = ratio.max(ratio.recip());
    let side = if ratio < 1.0 { "faster" } else { "slower" };
    (ratio > 0.0 && factor.is_finite()).then(|| format!("{} {side}", amount(factor, factor, 0)))
}

impl Pair {
    /// The reason of a pair that is unclear because neither side ran.
    pub(crate) const UNTIMED: &str = "nothing was timed";

    pub(crate) fn is_untimed(&self) -> bool {
        self.verdict == Verdict::Unclear && self.reasons == [Self::UNTIMED]
    }

    /// The faster kernel's name and the slower's, if they differ.
    pub(crate) fn faster_and_slower(&self) -> Option<[&str; 2]> {
        match self.verdict {
            Verdict::Faster => Some([&self.candidate, &self.baseline]),
            Verdict::Slower => Some([&self.baseline, &self.candidate]),
            _ => None,
        }
    }

    /// The verdict in a word or two, such as "7.57× faster" or "same".
    pub(crate) fn brief(&self) -> String {
        let by = self.faster_and_slower().and(self.ratio).and_then(gain);
        by.unwrap_or_else(|| if self.is_untimed() { "untimed".into() } else { self.verdict.to_string() })
    }

    /// The verdict as a clause, without the interval.
    pub(crate) fn claim(&self) -> String {
        let Self { baseline, candidate, .. } = self;
        match self.verdict {
            _ if self.is_untimed() => format!("{candidate} would be timed against {baseline}"),
            Verdict::Faster | Verdict::Slower => format!("{candidate} is {} than {baseline}", self.brief()),
            Verdict::Same => format!("{candidate} takes the same time as {baseline}"),
            Verdict::Unclear => format!("it is unclear whether {candidate} differs from {baseline}"),
            Verdict::Invalid => format!("{candidate} can't be compared with {baseline}"),
            later => format!("the verdict on {candidate} against {baseline} is {later}"),
        }
    }

    /// The interval, in the direction and the unit of the claim.
    fn bounds(&self) -> Option<String> {
        let (ratio, [low, high]) = self.ratio.zip(self.interval)?;
        Some(match self.verdict {
            Verdict::Slower => span([low, high], ratio),
            Verdict::Faster if low > 0.0 => span([high.recip(), low.recip()], ratio.recip()),
            // The candidate may be at the floor, and then no factor is too large.
            Verdict::Faster => format!("{} or more", gain(high)?.trim_end_matches(" faster")),
            _ if low > 0.0 => format!("{} to {}", gain(low)?, gain(high)?),
            _ => format!("from no time at all to {}", gain(high)?),
        })
    }
}

/// The verdict as a sentence, without its full stop.
impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.claim())?;
        self.bounds().map_or(Ok(()), |bounds| write!(f, " (interval {bounds})"))?;
        self.when_rotating.map_or(Ok(()), |opinion| write!(f, ", but with --cache rotate {opinion}"))
    }
}

/// A clause, such as "it is 5.7% faster".
impl fmt::Display for SecondOpinion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.verdict, gain(self.ratio)) {
            (Verdict::Same, _) => f.write_str("it takes the same time"),
            (Verdict::Faster | Verdict::Slower, Some(gain)) => write!(f, "it is {gain}"),
            (_, Some(gain)) => write!(f, "the verdict is {}, at about {gain}", self.verdict),
            (_, None) => write!(f, "the verdict is {}", self.verdict),
        }
    }
}

impl Cause {
    /// The cost in a few words, such as "a bank conflict". A message has them between its share and its place.
    pub(crate) fn name(&self) -> &str {
        let place = self.place.as_ref().map_or(". ".into(), |place| format!(" at {place}"));
        let named = self.message.split_once(&place).and_then(|(start, _)| start.rsplit_once(": "));
        named.map_or(self.code.word(), |(_, name)| name)
    }

    /// Such as "96% of the gap is a bank conflict".
    pub(crate) fn gist(&self) -> String {
        match self.share {
            Some(share) => format!("{:.0}% of the gap is {}", 100.0 * share, self.name()),
            None => format!("the counts point to {}, with no measured share", self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(verdict: &str, [low, ratio, high]: [f64; 3]) -> String {
        let pair = serde_json::json!({
            "baseline": "a", "candidate": "b", "verdict": verdict, "ratio": ratio, "interval": [low, high],
        });
        serde_json::from_value::<Pair>(pair).unwrap().to_string()
    }

    #[test]
    fn an_interval_runs_the_way_of_its_claim() {
        for (verdict, ratios, words) in [
            ("faster", [0.1319, 0.1321, 0.1325], "7.57× faster than a (interval 7.55× to 7.58×)"),
            ("faster", [0.954, 0.959, 0.964], "4.3% faster than a (interval 3.7% to 4.8%)"),
            ("faster", [-0.001, -0.0001, 0.002], "b is faster than a (interval 500× or more)"),
            ("slower", [1.19, 1.21, 1.23], "1.21× slower than a (interval 1.19× to 1.23×)"),
            ("slower", [1.326, 1.328, 1.33], "1.33× slower than a (interval 1.326× to 1.330×)"),
            ("same", [0.997, 1.0, 1.005], "(interval 0.3% faster to 0.5% slower)"),
        ] {
            assert!(said(verdict, ratios).ends_with(words), "{}", said(verdict, ratios));
        }
    }
}
