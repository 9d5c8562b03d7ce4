//! What is kept of each group's readings of one variable.

use super::in_turn;
use crate::data::{Intervals, Values};

/// One group's readings of one variable. The sums are about the first reading, for accuracy. Aligned, it is
/// fetched in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tally {
    low: f64,
    high: f64,
    first: f64,
    count: f64,
    sum: f64,
    squares: f64,
}

impl Tally {
    const EMPTY: Self =
        Self { low: f64::INFINITY, high: f64::NEG_INFINITY, first: 0.0, count: 0.0, sum: 0.0, squares: 0.0 };

    #[inline(always)]
    fn add(&mut self, reading: f64) {
        if self.count == 0.0 {
            self.first = reading;
        }
        let offset = reading - self.first;
        self.low = if reading < self.low { reading } else { self.low };
        self.high = if reading > self.high { reading } else { self.high };
        self.count += 1.0;
        self.sum += offset;
        self.squares += offset * offset;
    }

    /// The bounds, and the mean of ((x - centre) / range)^2, which estimates delta.
    fn finish(&self) -> [f64; 3] {
        if self.count == 0.0 {
            return [f64::NAN; 3];
        }
        let centre = self.low.midpoint(self.high) - self.first;
        let moment = (self.squares - 2.0 * centre * self.sum) / self.count + centre * centre;
        [self.low, self.high, (moment / (self.high - self.low).powi(2)).clamp(0.0, 0.25)]
    }
}

#[derive(Default)]
pub struct Variable {
    tallies: Vec<Tally>,
    /// Each group's readings, when tails are to be cut.
    readings: Vec<Vec<f64>>,
}

impl Variable {
    pub fn add(&mut self, readings: &[f64], group_of: &[u32], groups: usize, trim: f64) {
        if trim > 0.0 {
            self.readings.resize(groups, Vec::new());
            in_turn(&mut self.readings, group_of, readings, |kept, reading| {
                if !reading.is_nan() {
                    kept.push(reading);
                }
            });
        } else {
            self.tallies.resize(groups, Tally::EMPTY);
            in_turn(&mut self.tallies, group_of, readings, |tally, reading| {
                if !reading.is_nan() {
                    tally.add(reading);
                }
            });
        }
    }

    pub fn finish(mut self, groups: usize, trim: f64) -> Values {
        self.tallies.resize(groups, Tally::EMPTY);
        for (tally, mut readings) in self.tallies.iter_mut().zip(self.readings) {
            let cut =
                ((trim * readings.len() as f64 + 1e-9) as usize).min(readings.len().saturating_sub(1) / 2);
            let end = readings.len() - cut;
            if cut > 0 {
                readings.select_nth_unstable_by(cut, f64::total_cmp);
                readings[cut..].select_nth_unstable_by(end - cut, f64::total_cmp);
            }
            readings[cut..end].iter().for_each(|&reading| tally.add(reading));
        }
        let part = |at: usize| self.tallies.iter().map(|tally| tally.finish()[at]).collect();
        Values::Interval(Intervals { lower: part(0), upper: part(1), latent: Some(part(2)) })
    }
}
