//! What one pass over a column finds. Loading, describing and fitting all ask, and on large data each pass
//! takes a tenth as long as the loading, so a data set keeps the answers.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use foldhash::HashMap;

use super::Values;
use crate::base::numeric::vectorised;

#[derive(Debug, Clone, Copy)]
pub struct Census {
    pub missing: usize,
    /// The largest size of any number or bound.
    pub largest: f64,
}

impl Census {
    fn of(values: &Values) -> Self {
        match values.bounds() {
            Some((lower, upper)) if std::ptr::eq(lower, upper) => Self::of_numbers(lower),
            Some((lower, upper)) => {
                let [lower, upper] = [lower, upper].map(Self::of_numbers);
                Self { largest: lower.largest.max(upper.largest), ..lower }
            }
            None => Self { missing: values.missing(), largest: 0.0 },
        }
    }

    fn of_numbers(numbers: &[f64]) -> Self {
        vectorised(
            #[inline(always)]
            || {
                // Sizes are in the order of their bits, which the compiler may compare in any order.
                let (bits, missing) = numbers.iter().fold((0, 0), |(largest, missing), number| {
                    let bits = if number.is_nan() { 0 } else { number.abs().to_bits() as i64 };
                    (bits.max(largest), missing + usize::from(number.is_nan()))
                });
                Self { missing, largest: f64::from_bits(bits as u64) }
            },
        )
    }
}

/// A census by the address of its cells. The weak pointer keeps other or edited cells from that address.
type Known = HashMap<usize, (Weak<Values>, Census)>;

#[derive(Debug, Clone, Default)]
pub struct Censuses(Arc<Mutex<Known>>);

impl Censuses {
    /// With fewer cells, a pass costs less than keeping its result.
    const LEAST_CELLS: usize = 10_000;

    pub fn of(&self, values: &Arc<Values>) -> Census {
        if values.len() < Self::LEAST_CELLS {
            return Census::of(values);
        }
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let address = Arc::as_ptr(values).addr();
        if let Some(&(_, census)) = known().get(&address) {
            return census;
        }
        let census = Census::of(values);
        let mut known = known();
        if known.len() == known.capacity() {
            known.retain(|_, (cells, _)| cells.strong_count() > 0);
        }
        known.insert(address, (Arc::downgrade(values), census));
        census
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edited_cells_are_counted_again() {
        let (censuses, mut values) = (Censuses::default(), Arc::new(Values::Numeric(vec![-2.0; 20_000])));
        let found = |values: &Arc<Values>| (censuses.of(values).missing, censuses.of(values).largest);
        assert_eq!(found(&values), (0, 2.0));
        *Arc::make_mut(&mut values) = Values::Numeric([f64::NAN, 1e300].repeat(10_000));
        assert_eq!(found(&values), (10_000, 1e300));
    }
}
