//! The place of each row in the order of each number.

use rayon::prelude::*;

use super::{Frame, cached};

const WORD: usize = u32::BITS as usize;
/// Fewer rows than this are sorted sooner by comparison.
const FEW: usize = 128;

/// Rows are in ascending order of value, the missing last. Each field has a part for each of [`Frame::numbers`].
pub struct Ranks {
    /// For each row, its place.
    pub places: Vec<u32>,
    /// How many rows have a value.
    pub known: Vec<usize>,
    /// A bit for each place, set if its value is missing or equals the one before.
    pub ties: Vec<Vec<u32>>,
}

impl Frame {
    pub fn ranks(&self) -> &Ranks {
        cached(&self.ranks, || {
            let (numbers, rows) = (self.numbers(), self.data.rows());
            let mut places = vec![0; numbers.len() * rows];
            let parts = places
                .par_chunks_mut(rows.max(1))
                .zip(numbers)
                .with_min_len(super::columns_at_once(&self.data));
            let (known, ties) = parts.map(|(places, values)| rank(values, places)).unzip();
            Ranks { places, known, ties }
        })
    }
}

/// Writes the places, and returns the rest of one number's [`Ranks`].
fn rank(values: &[f64], places: &mut [u32]) -> (usize, Vec<u32>) {
    // Single precision is sorted faster. Measured from one of the values, those that are close stay apart in it.
    let origin = values.iter().copied().find(|value| value.is_finite()).unwrap_or_default();
    let key = |value: f64| if value.is_nan() { f32::NAN.abs() } else { (value - origin) as f32 + 0.0 };
    let mut keyed = Vec::from_iter(values.iter().zip(0..values.len() as u32).map(|(&x, row)| (key(x), row)));
    match keyed.len() {
        ..FEW => keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0)),
        _ => radsort::sort_by_key(&mut keyed, |keyed| keyed.0),
    }
    let (known, mut ties) =
        (keyed.partition_point(|keyed| !keyed.0.is_nan()), vec![0; values.len().div_ceil(WORD)]);
    let mut tie = |place: usize| ties[place / WORD] |= 1 << (place % WORD);
    let (value, mut start) = (|keyed: &(f32, u32)| values[keyed.1 as usize], 0);
    for run in keyed[..known].chunk_by_mut(|a, b| a.0 == b.0) {
        if run.len() > 1 {
            run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
            let tied = (start + 1..).zip(run.array_windows()).filter(|(_, [a, b])| value(a) == value(b));
            tied.for_each(|(place, _)| tie(place));
        }
        start += run.len();
    }
    (known..values.len()).for_each(tie);
    keyed.iter().zip(0..).for_each(|(&(_, row), place)| places[row as usize] = place);
    (known, ties)
}
