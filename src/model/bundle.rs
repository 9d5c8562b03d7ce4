//! Counting cases by level and class. Cases with equal categories go as one bundle, and several classes
//! are added at a time.

use rayon::prelude::*;

use super::frame::Codes;
use super::interface::Sample;
use crate::base::{Result, limits};

const LANES: usize = 4;
type Lanes = [u32; LANES];

/// How many cases or bundles one thread counts at a time.
const PART: usize = 1 << 14;

/// Cases that have the predictors of `row`, in one band of consecutive classes. Aligned, it is moved faster.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Bundle {
    pub row: u32,
    /// Another name for it, which its owner may change; at first its row.
    pub slot: u32,
    band: u32,
    cases: Lanes,
    /// No rule gets more of them right, summed over the bands.
    attainable: u32,
}

impl Bundle {
    pub fn of_class(row: u32, class: usize, cases: u32) -> Self {
        let lanes = std::array::from_fn(|lane| if lane == class % LANES { cases } else { 0 });
        Self { row, slot: row, band: (class / LANES) as u32, cases: lanes, attainable: cases }
    }
}

fn add(sums: &mut Lanes, cases: Lanes) {
    *sums = std::array::from_fn(|lane| sums[lane] + cases[lane]);
}

/// A bundle for each pattern if they are few, else for each case.
pub fn bundles(sample: &Sample, rows: &[u32]) -> Vec<Bundle> {
    let bands = sample.classes.len().div_ceil(LANES);
    let Some(patterns) = sample.frame.few_patterns(rows.len() / bands) else {
        return rows.iter().map(|&row| Bundle::of_class(row, sample.label(row), 1)).collect();
    };
    let (mut counts, of_row) = (vec![0; patterns.examples.len() * bands * LANES], &patterns.of_row[..]);
    for &row in rows {
        counts[of_row[row as usize] as usize * bands * LANES + sample.label(row)] += 1;
    }
    let mut bundles = Vec::with_capacity(patterns.examples.len());
    for (pattern, &row) in counts.as_chunks::<LANES>().0.chunks_exact(bands).zip(&patterns.examples) {
        let mut most = 0;
        for (&cases, band) in pattern.iter().zip(0..).filter(|(cases, _)| **cases != [0; LANES]) {
            let attainable = cases.into_iter().fold(most, u32::max) - most;
            bundles.push(Bundle { row, slot: row, band, cases, attainable });
            most += attainable;
        }
    }
    bundles
}

/// The cases in each class, and the most that any rule could get right.
pub struct Headcount {
    pub counts: Vec<u32>,
    pub attainable: u32,
}

impl Headcount {
    pub fn of(bundles: &[Bundle], classes: usize) -> Self {
        let mut counts = vec![[0; LANES]; classes.div_ceil(LANES)];
        match &mut counts[..] {
            // A single band stays in a register.
            [only] => {
                *only = bundles.iter().fold([0; LANES], |mut sums, bundle| {
                    add(&mut sums, bundle.cases);
                    sums
                })
            }
            counts => bundles.iter().for_each(|bundle| add(&mut counts[bundle.band as usize], bundle.cases)),
        }
        let mut counts = counts.into_flattened();
        counts.truncate(classes);
        Self { counts, attainable: bundles.iter().map(|bundle| bundle.attainable).sum() }
    }

    /// The cases of the largest class.
    pub fn most(&self) -> u32 {
        self.counts.iter().copied().max().unwrap_or_default()
    }

    /// The headcount of each side of a split.
    pub fn divide(&self, sides: [&[Bundle]; 2]) -> [Self; 2] {
        by_smaller(sides, |bundles| {
            let smaller = Self::of(bundles, self.counts.len());
            let counts = self.counts.iter().zip(&smaller.counts).map(|(all, taken)| all - taken).collect();
            let larger = Self { counts, attainable: self.attainable - smaller.attainable };
            [smaller, larger]
        })
    }
}

/// Something for each side of a split. `count` makes it for the smaller side, and leaves the rest to the larger.
pub fn by_smaller<T>(sides: [&[Bundle]; 2], count: impl FnOnce(&[Bundle]) -> [T; 2]) -> [T; 2] {
    let smaller = usize::from(sides[0].len() > sides[1].len());
    let mut counted = count(sides[smaller]);
    counted.swap(0, smaller);
    counted
}

/// For each categorical variable, each level and then the missing values: the cases in each class.
pub struct Levels(Vec<Lanes>);

/// Where in [`Levels`] everything is.
pub struct Layout {
    classes: usize,
    bands: usize,
    /// Where each variable starts, and where the last ends.
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(levels: &[usize], classes: usize) -> Self {
        let (bands, mut starts) = (classes.div_ceil(LANES), Vec::with_capacity(levels.len() + 1));
        starts.push(0);
        levels.iter().for_each(|levels| starts.push(starts[starts.len() - 1] + (levels + 1) * bands));
        Self { classes, bands, starts }
    }

    pub fn of(sample: &Sample) -> Result<Self> {
        let (levels, classes) = (sample.frame.schema.level_counts(), sample.classes.len());
        limits::CELLS.check(levels.iter().sum::<usize>() as f64 * classes as f64)?;
        Ok(Self::new(&levels, classes))
    }

    fn in_parts<T: Sync>(&self, items: &[T], count: impl Fn(&[T]) -> Levels + Sync) -> Levels {
        let sum = |mut sums: Levels, part: Levels| {
            sums.0.iter_mut().zip(part.0).for_each(|(sums, cases)| add(sums, cases));
            sums
        };
        // Adding up the parts must cost less than counting them.
        match PART.max(self.starts[self.starts.len() - 1]) {
            part if items.len() <= part => count(items),
            part => items.par_chunks(part).map(&count).reduce(|| count(&[]), sum),
        }
    }

    pub fn count_rows(&self, sample: &Sample, rows: &[u32]) -> Levels {
        // Asked for within the parts, the codes would be built by each thread.
        let codes = sample.frame.codes();
        self.in_parts(rows, |rows| self.count(codes, &bundles(sample, rows)))
    }

    pub fn count(&self, codes: &Codes, bundles: &[Bundle]) -> Levels {
        self.in_parts(bundles, |bundles| {
            self.count_codes(codes.each(bundles, |bundle| bundle.row).map(|(&bundle, codes)| (bundle, codes)))
        })
    }

    #[inline]
    pub fn count_codes<'a>(&self, bundles: impl Iterator<Item = (Bundle, &'a [u16])>) -> Levels {
        let (starts, bands) = (&self.starts[..], self.bands);
        let mut cells = vec![[0; LANES]; starts[starts.len() - 1]];
        for (Bundle { band, cases, .. }, codes) in bundles {
            for (start, &code) in starts.iter().zip(codes) {
                add(&mut cells[start + band as usize + usize::from(code) * bands], cases);
            }
        }
        Levels(cells)
    }

    /// The counts of the two sides of a split.
    pub fn divide(&self, codes: &Codes, mut levels: Levels, sides: [&[Bundle]; 2]) -> [Levels; 2] {
        by_smaller(sides, |bundles| {
            let smaller = self.count(codes, bundles);
            let counts = levels.0.as_flattened_mut().iter_mut().zip(smaller.0.as_flattened());
            counts.for_each(|(count, taken)| *count -= taken);
            [smaller, levels]
        })
    }

    /// One variable's class counts, level by level.
    pub fn variable<'b>(&self, levels: &'b Levels, at: usize) -> impl ExactSizeIterator<Item = &'b [u32]> {
        let (cells, classes) = (&levels.0[self.starts[at]..self.starts[at + 1]], self.classes);
        cells.chunks(self.bands).map(move |counts| &counts.as_flattened()[..classes])
    }
}
