//! Sums over replicates that are exact, and so the same in any order, on any threads and shards.

/// Values are rounded to multiples of 2^-40, about 1e-12, and summed as integers.
const SCALE: f64 = (1u64 << 40) as f64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sums {
    pub count: usize,
    pub undefined: usize,
    pub sum: i128,
    /// The sum of squares, modulo 2^128. Only its difference from the squared mean must fit.
    pub squares: i128,
    /// Every replicate's value, if they are kept.
    pub values: Vec<f64>,
}

impl Sums {
    pub fn of(value: f64, keep: bool) -> Self {
        let (fixed, defined) = ((value * SCALE).round() as i128, !value.is_nan());
        let values = if keep { vec![value] } else { Vec::new() };
        Self {
            count: defined.into(),
            undefined: (!defined).into(),
            sum: fixed,
            squares: fixed.wrapping_mul(fixed),
            values,
        }
    }

    pub fn join(&mut self, later: Self) {
        self.count += later.count;
        self.undefined += later.undefined;
        self.sum = self.sum.wrapping_add(later.sum);
        self.squares = self.squares.wrapping_add(later.squares);
        self.values.extend(later.values);
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count as f64 / SCALE
    }

    pub fn sd(&self) -> f64 {
        let Some(centre) = self.sum.checked_div(self.count as i128) else { return f64::NAN };
        let rest = self.sum - centre * self.count as i128;
        let about_centre = self.squares.wrapping_sub(centre.wrapping_mul(self.sum.wrapping_add(rest)));
        ((about_centre as f64 - (rest as f64).powi(2) / self.count as f64) / (self.count as f64 - 1.0)).sqrt()
            / SCALE
    }

    /// The Monte Carlo standard error of the mean.
    pub fn se(&self) -> f64 {
        self.sd() / (self.count as f64).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_match_r() {
        let mut sums = Sums::default();
        [0.7, f64::NAN, -0.1, 0.3, 1.0].into_iter().for_each(|value| sums.join(Sums::of(value, false)));
        assert_eq!((sums.count, sums.undefined), (4, 1));
        assert!((sums.mean() - 0.475).abs() < 1e-11 && (sums.sd() - 0.478_713_553_878).abs() < 1e-11);
    }
}
