//! The best split of a node on one feature. Minimising Gini impurity is maximising the sum, over the
//! two sides, of the squared class counts over the side's size.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::screen::Screen;
use crate::base::numeric::argmax;

/// Up to this many levels, every set of them is tried.
const EXHAUSTIVE_LEVELS: usize = 12;

pub struct Candidate {
    pub feature: usize,
    pub purity: f64,
    pub cut: Cut,
    pub missing_left: bool,
    pub saw_missing: bool,
}

pub enum Cut {
    /// The last place in the order of a number that goes left, and the first that goes right.
    Between([u32; 2]),
    /// Whether each level that was seen goes left.
    Levels(Vec<Option<bool>>),
}

/// The class counts of the left side of a split as cases cross over to it.
pub struct Sides<'a> {
    totals: &'a [u32],
    left: &'a mut [i64],
    sizes: [i64; 2],
    squares: [i64; 2],
    least: i64,
    pub best: f64,
}

/// Moves `cases` of a class's `total` to the `left`, and keeps both sides' sums up to date.
#[inline(always)]
fn cross(left: &mut i64, total: u32, cases: i64, sizes: &mut [i64; 2], squares: &mut [i64; 2]) {
    let right = i64::from(total) - *left;
    *squares = [squares[0] + cases * (2 * *left + cases), squares[1] - cases * (2 * right - cases)];
    *sizes = [sizes[0] + cases, sizes[1] - cases];
    *left += cases;
}

impl<'a> Sides<'a> {
    /// With every case on the right. Only a split purer than `best` will count. `left` has room for each class.
    #[inline(always)]
    pub fn new(parent: &Parent<'a>, best: f64, left: &'a mut [i64]) -> Self {
        let &Parent { counts, size, squares, minbucket, .. } = parent;
        let left = &mut left[..counts.len()];
        left.fill(0);
        Self { totals: counts, left, sizes: [0, size], squares: [0, squares], least: minbucket as i64, best }
    }

    /// Moves a case to the left.
    #[inline(always)]
    pub fn shift(&mut self, class: usize) {
        cross(&mut self.left[class], self.totals[class], 1, &mut self.sizes, &mut self.squares);
    }

    /// Moves cases of each class to the left, or back if `sign` is negative.
    #[inline(always)]
    pub fn shift_all(&mut self, counts: &[u32], sign: i64) {
        for ((left, &total), &cases) in self.left.iter_mut().zip(self.totals).zip(counts) {
            cross(left, total, sign * i64::from(cases), &mut self.sizes, &mut self.squares);
        }
    }

    #[inline(always)]
    pub fn is_purer(&self) -> bool {
        let ([left, right], [a, b]) = (self.sizes, self.squares);
        let (left, right) = (left as f64, right as f64);
        a as f64 * right + b as f64 * left > self.best * (1.0 + 1e-13) * left * right
    }

    /// Whether this is the best split so far; if so, it becomes the one to beat.
    #[inline(always)]
    pub fn improves(&mut self) -> bool {
        let improves = self.is_purer() && self.sizes[0].min(self.sizes[1]) >= self.least;
        if improves {
            self.best =
                self.squares[0] as f64 / self.sizes[0] as f64 + self.squares[1] as f64 / self.sizes[1] as f64;
        }
        improves
    }

    pub fn left_size(&self) -> u32 {
        self.sizes[0] as u32
    }

    /// Where a missing value goes: as tried if the node has any, else to the larger side.
    pub fn missing_left(&self, tried: Option<bool>) -> bool {
        tried.unwrap_or(self.sizes[0] >= self.sizes[1])
    }
}

/// A node to be split.
pub struct Parent<'a> {
    pub counts: &'a [u32],
    screen: OnceLock<Option<Screen>>,
    minbucket: usize,
    /// The sum of the counts, and of their squares.
    size: i64,
    squares: i64,
}

impl<'a> Parent<'a> {
    pub fn new(counts: &'a [u32], minbucket: usize) -> Self {
        let (size, squares) =
            counts.iter().map(|&n| i64::from(n)).fold((0, 0), |sum, n| (sum.0 + n, sum.1 + n * n));
        Self { counts, screen: OnceLock::new(), minbucket, size, squares }
    }

    pub fn purity(&self) -> f64 {
        self.squares as f64 / self.size as f64
    }

    pub fn screen(&self) -> Option<&Screen> {
        self.screen.get_or_init(|| Screen::new(self.counts, self.minbucket)).as_ref()
    }

    /// The best split from each level's class counts, if one exceeds the purity `best`. Missing values are one more
    /// level, and so follow the better side.
    pub fn on_levels<'b>(
        &self,
        feature: usize,
        table: impl ExactSizeIterator<Item = &'b [u32]>,
        best: f64,
        room: &mut [i64],
    ) -> Option<Candidate> {
        let (classes, levels) = (self.counts.len(), table.len() - 1);
        let mut seen = SmallVec::<(usize, &[u32]), 4>::new();
        for (level, counts) in table.enumerate() {
            match counts.iter().sum::<u32>() {
                0 => {}
                // The other levels together are too few for a side.
                cases if i64::from(cases) + self.minbucket.max(1) as i64 > self.size => return None,
                _ => seen.push((level, counts)),
            }
        }

        let mut sides = Sides::new(self, best, room);
        let mut found: Option<(SmallVec<usize, EXHAUSTIVE_LEVELS>, bool)> = None;
        if seen.len() <= EXHAUSTIVE_LEVELS {
            for step in 1..1usize << (seen.len() - 1) {
                let (members, moved) = (step ^ step >> 1, step.trailing_zeros() as usize);
                sides.shift_all(seen[moved].1, if members >> moved & 1 == 1 { 1 } else { -1 });
                if sides.improves() {
                    found = Some((
                        (0..seen.len()).filter(|at| members >> at & 1 == 1).collect(),
                        sides.missing_left(None),
                    ));
                }
            }
        } else {
            // Ordering the levels by a class's share is exact for two classes. For more, the commonest
            // few classes each give an order to try.
            let mut sizes: Vec<f64> = self.counts.iter().map(|&n| n.into()).collect();
            for _ in 0..(classes - 1).min(8) {
                let class = argmax(sizes.iter().copied());
                sizes[class] = -1.0;
                let shares: Vec<f64> = seen
                    .iter()
                    .map(|(_, n)| f64::from(n[class]) / f64::from(n.iter().sum::<u32>()))
                    .collect();
                let mut order: Vec<usize> = (0..seen.len()).collect();
                order.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
                sides = Sides::new(self, sides.best, sides.left);
                let mut cut = None;
                for (taken, &at) in order.iter().enumerate() {
                    sides.shift_all(seen[at].1, 1);
                    cut = if sides.improves() { Some((taken, sides.missing_left(None))) } else { cut };
                }
                found = cut.map(|(taken, larger)| (order[..=taken].into(), larger)).or(found);
            }
        }
        let ((left, larger), mut goes_left) = (found?, vec![None; levels + 1]);
        seen.iter().for_each(|(level, _)| goes_left[*level] = Some(false));
        left.iter().for_each(|&at| goes_left[seen[at].0] = Some(true));
        let missing = goes_left.pop().flatten();
        let (missing_left, saw_missing) = (missing.unwrap_or(larger), missing.is_some());
        Some(Candidate {
            feature,
            purity: sides.best,
            cut: Cut::Levels(goes_left),
            missing_left,
            saw_missing,
        })
    }
}
