//! Growing a tree. Each number is sorted once; a split then divides every sorted list in place. Levels
//! are counted on the smaller side of a split, and the other side has the rest.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Settings;
use super::split::{Candidate, Entry, MISSING_RANK, Parent};
use super::tree::{Feature, Node, Split};
use crate::base::{Job, Result};
use crate::model::categorical::Counts;
use crate::model::interface::Sample;

/// Nodes with more cells than this are worked on in parallel.
const PARALLEL_CELLS: usize = 20_000;

struct Grower<'a> {
    settings: &'a Settings,
    sample: &'a Sample<'a>,
    features: Vec<Feature<'a>>,
    labels: Vec<u16>,
    classes: usize,
    /// A node with no more errors than this cannot survive pruning.
    price: f64,
    /// The side of each row at the node being divided. Nodes in parallel own different rows.
    left: Vec<AtomicBool>,
    job: &'a Job,
}

/// The full tree, but for branches that `cp` would surely prune, with every split appraised.
pub fn grow(settings: &Settings, sample: &Sample, cp: f64, job: &Job) -> Result<Node> {
    let (frame, sizes) = (sample.frame, sample.class_sizes());
    let mut included = vec![false; sample.labels.len()];
    sample.rows.iter().for_each(|&row| included[row as usize] = true);
    let ranked = |(order, values): (&Vec<u32>, &[f64])| {
        let (mut entries, mut last, mut rank) = (Vec::with_capacity(sample.rows.len()), f64::NAN, 0);
        for &row in order.iter().filter(|&&row| included[row as usize]) {
            let value = values[row as usize];
            (rank, last) =
                (if value.is_nan() { MISSING_RANK } else { rank + u32::from(value != last) }, value);
            entries.push(Entry { row, rank });
        }
        entries
    };
    let mut sorted: Vec<Vec<Entry>> = frame.orders().par_iter().zip(frame.numbers()).map(ranked).collect();
    let grower = Grower {
        settings,
        sample,
        features: Feature::all(frame),
        labels: sample.labels.iter().map(|&label| label as u16).collect(),
        classes: sizes.len(),
        price: cp * (sample.rows.len() as f64 - sizes.iter().copied().fold(0.0, f64::max)),
        left: included.iter().map(|_| AtomicBool::new(false)).collect(),
        job,
    };
    let levels =
        (grower.features.len() > sorted.len()).then(|| Counts::of_rows(sample, sample.rows)).transpose()?;
    let mut root = grower.node(
        &mut sample.rows.to_vec(),
        sorted.iter_mut().map(Vec::as_mut_slice).collect(),
        levels,
        0,
    )?;
    root.appraise();
    Ok(root)
}

/// Moves the items that go left to the front, keeping the order of both sides. Returns their number.
fn divide<T: Copy + Default>(items: &mut [T], spare: &mut Vec<T>, goes_left: impl Fn(T) -> bool) -> usize {
    spare.resize(items.len(), T::default());
    let (mut left, mut right) = (0, 0);
    for at in 0..items.len() {
        // Writing to both sides avoids a branch that cannot be predicted.
        let item = items[at];
        (items[left], spare[right]) = (item, item);
        let side = usize::from(goes_left(item));
        (left, right) = (left + side, right + 1 - side);
    }
    items[left..].copy_from_slice(&spare[..right]);
    left
}

impl Grower<'_> {
    fn counts(&self, rows: &[u32], levels: Option<&Counts>) -> Vec<u32> {
        if let Some(levels) = levels {
            return levels.sizes().into_iter().map(|size| size as u32).collect();
        }
        let mut counts = vec![0; self.classes];
        rows.iter().for_each(|&row| counts[usize::from(self.labels[row as usize])] += 1);
        counts
    }

    /// The level counts of the two sides of a split.
    fn divide_levels(&self, levels: Counts, sides: [&[u32]; 2]) -> Result<(Counts, Counts)> {
        let left_is_smaller = sides[0].len() <= sides[1].len();
        let smaller = Counts::of_rows(self.sample, sides[usize::from(!left_is_smaller)])?;
        let larger = levels.minus(&smaller);
        Ok(if left_is_smaller { (smaller, larger) } else { (larger, smaller) })
    }

    fn node(
        &self,
        rows: &mut [u32],
        mut sorted: Vec<&mut [Entry]>,
        levels: Option<Counts>,
        depth: usize,
    ) -> Result<Node> {
        let counts = self.counts(rows, levels.as_ref());
        let mut node = Node { counts, split: None, scores: OnceLock::new() };
        if rows.len() < self.settings.minsplit || depth >= self.settings.depth || node.errors() <= self.price
        {
            return Ok(node);
        }
        self.job.check()?;
        let purity = node.counts.iter().map(|&n| f64::from(n).powi(2)).sum::<f64>() / rows.len() as f64;
        let slots = levels.as_ref().map(Counts::slots).unwrap_or_default();
        let best_on = |at: usize, purity: f64| {
            let parent = Parent {
                counts: &node.counts,
                labels: &self.labels,
                minbucket: self.settings.minbucket,
                purity,
            };
            match self.features[at] {
                Feature::Numbers(values) => parent.on_numbers(at, values, sorted[at]),
                Feature::Codes(_) => parent.on_levels(at, slots[at - sorted.len()]),
            }
        };
        let better = |best: Candidate, next: Candidate| {
            if next.purity > best.purity * (1.0 + 1e-13) { next } else { best }
        };
        let (features, large) = (0..self.features.len(), rows.len() * self.features.len() > PARALLEL_CELLS);
        let best = match large {
            true => features
                .into_par_iter()
                .filter_map(|at| best_on(at, purity))
                .collect::<Vec<_>>()
                .into_iter()
                .reduce(better),
            false => features.fold(None, |best: Option<Candidate>, at| {
                best_on(at, best.as_ref().map_or(purity, |best| best.purity)).or(best)
            }),
        };
        let Some(Candidate { purity: after, rule }) = best else { return Ok(node) };
        let size = divide(rows, &mut Vec::new(), |row| {
            let left = rule.goes_left(&self.features, row);
            self.left[row as usize].store(left, Relaxed);
            left
        });
        let divide_sorted = |spare: &mut Vec<Entry>, entries: &mut &mut [Entry]| {
            divide(entries, spare, |entry| self.left[entry.row as usize].load(Relaxed));
        };
        if large {
            sorted.par_iter_mut().for_each_init(Vec::new, divide_sorted);
        } else {
            let mut spare = Vec::new();
            sorted.iter_mut().for_each(|entries| divide_sorted(&mut spare, entries));
        }
        let (rows, sorted) =
            (rows.split_at_mut(size), sorted.into_iter().map(|entries| entries.split_at_mut(size)));
        let (on_left, on_right) = sorted.unzip();
        let levels = levels.map(|levels| self.divide_levels(levels, [rows.0, rows.1])).transpose()?.unzip();
        let (left, right) = (
            || self.node(rows.0, on_left, levels.0, depth + 1),
            || self.node(rows.1, on_right, levels.1, depth + 1),
        );
        let (left, right) = if large { rayon::join(left, right) } else { (left(), right()) };
        node.split =
            Some(Box::new(Split { rule, gain: after - purity, worth: 0.0, children: [left?, right?] }));
        Ok(node)
    }
}
