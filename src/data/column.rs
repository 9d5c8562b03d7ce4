//! The three types of column.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::base::limits::Limit;
use crate::base::numeric::{histogram, vectorised};
use crate::base::{Cell, Result, bail, text};

/// The code of a missing category or label.
pub(crate) const MISSING: u32 = u32::MAX;

/// A named column. Clones share their values.
#[derive(Debug, Clone)]
pub struct Column {
    /// The heading.
    pub name: String,
    /// The cells.
    pub values: Arc<Values>,
}

/// The cells of a column.
#[derive(Debug, Clone)]
pub enum Values {
    /// Numbers; NaN is missing.
    Numeric(Vec<f64>),
    /// Categories.
    Categorical(Categories),
    /// Intervals.
    Interval(Intervals),
}

/// Cells that each hold one of a set of levels.
#[derive(Debug, Clone, Default)]
pub struct Categories {
    pub(crate) codes: Vec<u32>,
    pub(crate) levels: Arc<Vec<String>>,
}

/// Cells that each hold a lower and an upper bound; both are NaN where missing.
#[derive(Debug, Clone)]
pub struct Intervals {
    pub(crate) lower: Vec<f64>,
    pub(crate) upper: Vec<f64>,
    /// For aggregated readings x, each case's mean of ((x - centre) / range)^2.
    pub(crate) latent: Option<Vec<f64>>,
}

impl Column {
    /// A column of the given values.
    pub fn new(name: impl Into<String>, values: Values) -> Self {
        Self { name: name.into(), values: Arc::new(values) }
    }

    /// A numeric column; NaN is missing.
    pub fn numeric(name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        Self::new(name, Values::Numeric(values.into()))
    }

    /// A categorical column; empty text is missing.
    pub fn categorical<S: AsRef<str>>(name: impl Into<String>, cells: impl IntoIterator<Item = S>) -> Self {
        Self::new(name, Values::Categorical(Categories::from_texts(cells)))
    }

    /// The same cells as categories.
    pub(crate) fn as_categorical(&self) -> Result<Self> {
        match &*self.values {
            Values::Categorical(_) => Ok(self.clone()),
            Values::Numeric(numbers) => {
                Ok(Self::new(&self.name, Values::Categorical(Categories::from_numbers(numbers))))
            }
            Values::Interval(_) => {
                bail!("`{}` holds intervals, not categories", self.name; "`bin` turns it into categories")
            }
        }
    }
}

impl Values {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Numeric(numbers) | Self::Interval(Intervals { lower: numbers, .. }) => numbers.len(),
            Self::Categorical(categories) => categories.codes.len(),
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Numeric(_) => "numeric",
            Self::Categorical(_) => "categorical",
            Self::Interval(_) => "interval",
        }
    }

    pub(crate) fn categories(&self) -> Option<&Categories> {
        match self {
            Self::Categorical(categories) => Some(categories),
            _ => None,
        }
    }

    /// The lower and upper bounds; a number is an interval of no width.
    pub(crate) fn bounds(&self) -> Option<(&[f64], &[f64])> {
        match self {
            Self::Numeric(numbers) => Some((numbers, numbers)),
            Self::Interval(intervals) => Some((&intervals.lower, &intervals.upper)),
            Self::Categorical(_) => None,
        }
    }

    /// A number, an interval's centre or a category's code; NaN where missing.
    pub(crate) fn point(&self, row: usize) -> f64 {
        match self {
            Self::Numeric(numbers) => numbers[row],
            Self::Interval(intervals) => intervals.lower[row].midpoint(intervals.upper[row]),
            Self::Categorical(categories) if categories.codes[row] == MISSING => f64::NAN,
            Self::Categorical(categories) => categories.codes[row].into(),
        }
    }

    pub(crate) fn is_missing(&self, row: usize) -> bool {
        self.point(row).is_nan()
    }

    pub(crate) fn missing(&self) -> usize {
        vectorised(
            #[inline(always)]
            || match self {
                Self::Numeric(numbers) | Self::Interval(Intervals { lower: numbers, .. }) => {
                    numbers.iter().filter(|number| number.is_nan()).count()
                }
                Self::Categorical(categories) => {
                    categories.codes.iter().map(|&code| u32::from(code == MISSING)).sum::<u32>() as usize
                }
            },
        )
    }

    pub(crate) fn cell(&self, row: usize) -> Cell {
        match self {
            Self::Numeric(numbers) => numbers[row].into(),
            Self::Categorical(categories) => categories.get(row).into(),
            Self::Interval(_) if self.is_missing(row) => Cell::Missing,
            Self::Interval(Intervals { lower, upper, .. }) => {
                format!("[{}, {}]", text::rounded(lower[row]), text::rounded(upper[row])).into()
            }
        }
    }

    /// The distinct values as labels, which must not be past `limit`.
    pub(crate) fn distinct(&self, limit: Limit) -> Result<Vec<String>> {
        let labels = match self {
            Self::Categorical(categories) => categories.levels.to_vec(),
            _ => {
                let numbers = self.bounds().map_or_default(|bounds| bounds.0);
                let of_part = |part| {
                    Categories::from_numbers(part)
                        .levels
                        .iter()
                        .take(limit.most + 1)
                        .cloned()
                        .collect::<Vec<_>>()
                };
                Categories::from_texts(numbers.par_chunks(1 << 16).flat_map_iter(of_part).collect::<Vec<_>>())
                    .levels
                    .to_vec()
            }
        };
        limit.check(labels.len() as f64).map(|()| labels)
    }

    /// The cells at `rows`. Categories keep all their levels.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(cells: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| cells[row as usize]).collect()
        }
        match self {
            Self::Numeric(numbers) => Self::Numeric(pick(numbers, rows)),
            Self::Categorical(Categories { codes, levels }) => {
                Self::Categorical(Categories { codes: pick(codes, rows), levels: levels.clone() })
            }
            Self::Interval(Intervals { lower, upper, latent }) => Self::Interval(Intervals {
                lower: pick(lower, rows),
                upper: pick(upper, rows),
                latent: latent.as_ref().map(|latent| pick(latent, rows)),
            }),
        }
    }
}

impl Intervals {
    /// Pairs bounds. An interval with one bound is missing. Fails with the first reversed row.
    pub fn new(mut lower: Vec<f64>, mut upper: Vec<f64>) -> Result<Self, usize> {
        upper.resize(lower.len(), f64::NAN);
        for (row, (low, high)) in lower.iter_mut().zip(&mut upper).enumerate() {
            match (*low).partial_cmp(high) {
                Some(Ordering::Greater) => return Err(row),
                None => (*low, *high) = (f64::NAN, f64::NAN),
                Some(_) => {}
            }
        }
        Ok(Self { lower, upper, latent: None })
    }
}

/// The positions of `labels` in sorted order: as numbers if all are numbers, else as text.
pub(crate) fn label_order(labels: &[String]) -> Vec<u32> {
    // Keys in the same order settle most comparisons without a look at the text.
    let of_number = |label: &String| {
        let bits = text::number(label)?.to_bits();
        Some(if bits >> 63 == 1 { !bits } else { bits | 1 << 63 })
    };
    let keys = labels.iter().map(of_number).collect::<Option<Vec<u64>>>().unwrap_or_else(|| {
        let shared =
            |label: &String| label.bytes().zip(labels[0].bytes()).take_while(|(a, b)| a == b).count();
        let start = labels.iter().map(shared).min().unwrap_or_default();
        let byte = |label: &String, at: usize| label.as_bytes().get(start + at).copied().unwrap_or_default();
        labels.iter().map(|label| u64::from_be_bytes(std::array::from_fn(|at| byte(label, at)))).collect()
    });
    let mut order = Vec::from_iter(keys.into_iter().zip(0..));
    let label = |at: u32| (&labels[at as usize], at);
    order.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| label(a.1).cmp(&label(b.1))));
    order.into_iter().map(|(_, at)| at).collect()
}

impl Categories {
    /// The levels, in order.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// The level in a row, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&String> {
        self.levels.get(*self.codes.get(row)? as usize)
    }

    /// Sorts the levels and merges equal ones. A code past the levels, or an empty level, is missing.
    pub(crate) fn sorted(mut codes: Vec<u32>, mut labels: Vec<String>) -> Self {
        let mut levels: Vec<String> = Vec::with_capacity(labels.len());
        let mut new_codes = vec![MISSING; labels.len()];
        let empty = labels.iter().any(String::is_empty);
        let kept: Vec<usize> = (0..labels.len()).filter(|&at| !labels[at].is_empty()).collect();
        if empty {
            labels.retain(|label| !label.is_empty());
        }
        for at in label_order(&labels) {
            let label = std::mem::take(&mut labels[at as usize]);
            if levels.last() != Some(&label) {
                levels.push(label);
            }
            new_codes[kept[at as usize]] = levels.len() as u32 - 1;
        }
        if new_codes.iter().zip(0..).any(|(&new, old)| new != old) {
            codes
                .iter_mut()
                .for_each(|code| *code = new_codes.get(*code as usize).copied().unwrap_or(MISSING));
        }
        Self { codes, levels: Arc::new(levels) }
    }

    pub(crate) fn from_texts<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        let mut labels = IndexSet::<String, FixedState>::default();
        let mut code =
            |cell: &str| labels.get_index_of(cell).unwrap_or_else(|| labels.insert_full(cell.into()).0);
        let codes = cells.into_iter().map(|cell| code(cell.as_ref()) as u32).collect();
        Self::sorted(codes, labels.into_iter().collect())
    }

    pub(crate) fn from_numbers(numbers: &[f64]) -> Self {
        Self::from_whole_numbers(numbers).unwrap_or_else(|| {
            let mut seen = IndexSet::<u64, FixedState>::default();
            let code = |n: &f64| if n.is_nan() { MISSING } else { seen.insert_full(n.to_bits()).0 as u32 };
            let codes = numbers.iter().map(code).collect();
            Self::sorted(codes, seen.iter().map(|&bits| text::exact(f64::from_bits(bits))).collect())
        })
    }

    /// The categories of whole numbers that lie close together: a table lookup is
    /// several times faster than hashing.
    fn from_whole_numbers(numbers: &[f64]) -> Option<Self> {
        // Adding this leaves a whole number's value in the low bits, without the cost of a cast.
        const SHIFT: f64 = (3u64 << 51) as f64;
        let mut codes = vec![0; numbers.len()];
        let (low, high, fractions) = vectorised(
            #[inline(always)]
            || {
                let (mut low, mut high, mut fractions) = (i32::MAX, i32::MIN, 0);
                for (code, &number) in codes.iter_mut().zip(numbers) {
                    let (whole, is_present) = ((number + SHIFT).to_bits() as i32, !number.is_nan());
                    fractions |= u32::from(is_present & ((f64::from(whole) != number) | (whole == i32::MAX)));
                    *code = if is_present { whole } else { i32::MAX };
                    (low, high) = (low.min(*code), high.max(if is_present { whole } else { i32::MIN }));
                }
                (low, high, fractions)
            },
        );
        let span = usize::try_from(i64::from(high) - i64::from(low) + 1)
            .ok()
            .filter(|&span| fractions == 0 && span <= numbers.len().max(256))?;
        let offset = |code: i32| if code == i32::MAX { MISSING } else { code.wrapping_sub(low) as u32 };
        let mut codes: Vec<u32> = codes.into_iter().map(offset).collect();
        let (mut new_codes, mut unseen, mut levels) = (vec![MISSING; span], span, Vec::new());
        for &code in codes.iter().filter(|&&code| code != MISSING) {
            unseen -= usize::from(std::mem::replace(&mut new_codes[code as usize], 0) == MISSING);
            if unseen == 0 {
                break;
            }
        }
        for (offset, code) in new_codes.iter_mut().enumerate().filter(|(_, code)| **code == 0) {
            *code = levels.len() as u32;
            levels.push((i64::from(low) + offset as i64).to_string());
        }
        if unseen > 0 {
            codes
                .iter_mut()
                .filter(|code| **code != MISSING)
                .for_each(|code| *code = new_codes[*code as usize]);
        }
        Some(Self { codes, levels: Arc::new(levels) })
    }

    /// The levels as numbers, or the first that is none.
    pub(crate) fn numbers(&self) -> Result<Vec<f64>, &String> {
        let numbers: Vec<f64> =
            self.levels.iter().map(|l| text::number(l).ok_or(l)).collect::<Result<_, _>>()?;
        Ok(self.spread(&numbers, f64::NAN))
    }

    /// How many of some rows have each level.
    pub(crate) fn counts_in(&self, rows: &[u32]) -> Vec<f64> {
        let mut counts = vec![0.0; self.levels.len()];
        let codes = rows.iter().map(|&row| self.codes[row as usize]).filter(|&code| code != MISSING);
        codes.for_each(|code| counts[code as usize] += 1.0);
        counts
    }

    /// For each cell, its level's entry in `by_level`, or `missing`.
    pub(crate) fn spread<T: Copy>(&self, by_level: &[T], missing: T) -> Vec<T> {
        self.codes.iter().map(|&code| by_level.get(code as usize).copied().unwrap_or(missing)).collect()
    }

    /// For each level, its position in `others`, or [`MISSING`]. `1.0` finds `1`, and `True` finds `TRUE`.
    pub(crate) fn positions_in(&self, others: &[String]) -> Vec<u32> {
        let truth =
            |label: &str| ["true", "false"].into_iter().find(|truth| label.eq_ignore_ascii_case(truth));
        let key = |label: &str| {
            text::number(label)
                .filter(|_| !text::is_long_key(label.as_bytes()))
                .map(text::exact)
                .or_else(|| truth(label).map(String::from))
        };
        let mut positions = foldhash::HashMap::<String, u32>::default();
        positions.extend(others.iter().zip(0..).filter_map(|(label, at)| Some((key(label)?, at))));
        positions.extend(others.iter().cloned().zip(0..));
        let find = |level: &String| positions.get(level).or_else(|| positions.get(&key(level)?)).copied();
        self.levels.iter().map(|level| find(level).unwrap_or(MISSING)).collect()
    }

    /// How often each level occurs.
    pub(crate) fn counts(&self) -> Vec<usize> {
        let present = |part: Range<usize>| {
            self.codes[part].iter().filter(|&&code| code != MISSING).map(|&code| code as usize)
        };
        histogram(self.levels.len(), 0..self.codes.len(), &present)
            .into_iter()
            .map(|count| count as usize)
            .collect()
    }

    /// The first row that holds a level.
    pub(crate) fn first_row(&self, level: usize) -> usize {
        self.codes.iter().position(|&code| code as usize == level).unwrap_or_default()
    }

    /// Whether every cell is present and differs from every other.
    pub(crate) fn never_repeats(&self) -> bool {
        self.levels.len() >= self.codes.len()
            && !self.codes.contains(&MISSING)
            && self.counts().iter().all(|&count| count <= 1)
    }

    /// The same cells without the levels that none of them holds.
    pub(crate) fn compacted(&self) -> Self {
        let mut levels = Vec::new();
        let mut keep = |level: &String| {
            levels.push(level.clone());
            levels.len() as u32 - 1
        };
        let new_codes: Vec<u32> = self
            .levels
            .iter()
            .zip(self.counts())
            .map(|(l, count)| if count > 0 { keep(l) } else { MISSING })
            .collect();
        Self { codes: self.spread(&new_codes, MISSING), levels: Arc::new(levels) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_sort_as_numbers_or_else_as_text() {
        let sorted = |labels: &str| Categories::from_texts(labels.split(' ')).levels.join(" ");
        assert_eq!(sorted("10 -1.5 2 02 -20 0 1e3"), "-20 -1.5 0 02 2 10 1e3");
        assert_eq!(sorted("10 9 x"), "10 9 x");
        assert_eq!(sorted("p-123456789b p-é p- p-123456789a p-2"), "p- p-123456789a p-123456789b p-2 p-é");
    }
}
