//! What a caller's array holds, as far as its first elements tell.

use std::ops::Range;

use gpu_kernels::support::Recipe;

/// Fewer don't show a shape.
const FEWEST: usize = 64;
/// Structure is looked for at every short distance, and at longer ones that a row could have.
const SHORT_LAGS: usize = 128;
const ROW_STEP: usize = 16;
/// Each measure may be this many of its standard errors off.
const SIGMAS: f64 = 5.5;
/// Integers with fewer different values are codes or masks.
const FEWEST_LEVELS: f64 = 32.0;

/// Independent draws of one kind, which nothing can rely on being just these.
#[derive(Clone, Debug, PartialEq)]
pub enum Noise {
    /// From zero, or around it.
    Uniform(Range<f64>),
    /// Around zero, with this deviation.
    Normal(f64),
}

impl Noise {
    pub fn of(sample: &[f64]) -> Option<Self> {
        let count = sample.len() as f64;
        let mean = sample.iter().sum::<f64>() / count;
        let moment = |power| sample.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / count;
        let deviation = moment(2).sqrt();
        if sample.len() < FEWEST || !deviation.is_normal() {
            return None;
        }
        let is_near = |value: f64, wanted: f64, variance: f64| {
            (value - wanted).abs() <= SIGMAS * (variance / count).sqrt()
        };
        let correlation = |lag: usize| {
            let products = sample.iter().zip(&sample[lag..]).map(|(a, b)| (a - mean) * (b - mean));
            products.sum::<f64>() / count / deviation.powi(2)
        };
        let mut lags = (1..SHORT_LAGS)
            .chain((SHORT_LAGS..).step_by(ROW_STEP))
            .take_while(|&lag| 2 * lag <= sample.len());
        let least = sample.iter().copied().fold(f64::INFINITY, f64::min);
        let most = sample.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let has_levels = most - least >= FEWEST_LEVELS || sample.iter().any(|value| value.fract() != 0.0);
        let is_symmetric = is_near(moment(3) / deviation.powi(3), 0.0, 6.0);
        if !has_levels || !is_symmetric || !lags.all(|lag| is_near(correlation(lag), 0.0, 1.0)) {
            return None;
        }
        let kurtosis = moment(4) / deviation.powi(4);
        let is_centred = is_near(mean / deviation, 0.0, 1.0);
        let starts_at_zero = least >= 0.0 && least <= 2.0 * SIGMAS * most / count;
        if is_near(kurtosis, 1.8, 1.4) && (is_centred || starts_at_zero) {
            return Some(Self::Uniform(least..most));
        }
        (is_near(kurtosis, 3.0, 24.0) && is_centred).then_some(Self::Normal(deviation))
    }

    /// Where most of its values lie, with zero.
    pub fn span(&self) -> Range<f64> {
        match *self {
            Self::Uniform(Range { start, end }) => start.min(0.0)..end,
            Self::Normal(deviation) => -3.0 * deviation..3.0 * deviation,
        }
    }

    /// More of the same.
    pub fn recipe(&self, seed: u64) -> Recipe {
        match *self {
            Self::Uniform(Range { start, end }) => Recipe::Uniform { seed, low: start, high: end },
            Self::Normal(deviation) => Recipe::Normal { seed, mean: 0.0, deviation },
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn random_draws_are_noise_and_tables_are_not() {
        let mut random = StdRng::seed_from_u64(1);
        for len in [64, 1000, 4096] {
            let uniform = Vec::from_iter((0..len).map(|_| random.random::<f64>()));
            let normal =
                Vec::from_iter((0..len).map(|_| (0..48).map(|_| random.random::<f64>() - 0.5).sum::<f64>()));
            assert!(matches!(Noise::of(&uniform), Some(Noise::Uniform(_))) && Noise::of(&normal).is_some());
        }
        let draws = Vec::from_iter((0..4096).map(|_| random.random::<f64>()));
        let tables: [&dyn Fn(usize) -> f64; 6] = [
            &|at| ((at / 128) as f64 * 1e4f64.powf(-((at % 64) as f64) / 64.0)).cos(),
            &|at| draws[at / 128 * 64 + at % 64],
            &|at| (at % 1021) as f64 / 1021.0,
            &|at| f64::from(draws[at] > 0.5),
            &|at| draws[at] + 1.0,
            &|at| (8.0 * draws[at]).exp(),
        ];
        assert_eq!(tables.map(|table| Noise::of(&Vec::from_iter((0..4096).map(table)))), [const { None }; 6]);
    }
}
