//! Growing a tree. Each number is sorted once; a split then divides every sorted list in place.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Settings;
use super::split::{Candidate, Entry, MISSING_RANK, Parent};
use super::tree::{Feature, Node, Split};
use crate::base::{Job, Result};
use crate::model::bundle::{Bundle, Layout, Levels, bundles, census};
use crate::model::interface::Sample;

/// Nodes with more cells than this are worked on in parallel.
const PARALLEL_CELLS: usize = 20_000;

struct Grower<'a> {
    settings: &'a Settings,
    sample: &'a Sample<'a>,
    features: Vec<Feature<'a>>,
    layout: Layout,
    /// The errors that a split must remove to survive pruning.
    price: f64,
    /// If there are numbers, each row's class, and its side at the node being divided. Nodes in parallel
    /// own different rows.
    labels: Vec<u16>,
    left: Vec<AtomicBool>,
    job: &'a Job,
}

/// A node whose growth is still to come.
struct Bud<'a> {
    bundles: &'a mut [Bundle],
    sorted: Vec<&'a mut [Entry]>,
    counts: Vec<u32>,
    depth: usize,
    can_split: bool,
}

/// The full tree, but for branches that `cp` would surely prune, with every split appraised.
pub fn grow(settings: &Settings, sample: &Sample, cp: f64, job: &Job) -> Result<Node> {
    let (mut lists, mut bundles) = (sorted_lists(sample), bundles(sample, sample.rows));
    let sorted: Vec<&mut [Entry]> = lists.chunks_mut(sample.rows.len().max(1)).collect();
    let labels = if sorted.is_empty() { &[] } else { sample.labels };
    let mut grower = Grower {
        settings,
        sample,
        features: Feature::all(sample.frame),
        layout: Layout::of(sample)?,
        price: 0.0,
        labels: labels.iter().map(|&label| label as u16).collect(),
        left: labels.iter().map(|_| AtomicBool::new(false)).collect(),
        job,
    };
    let levels =
        (grower.features.len() > sorted.len()).then(|| grower.layout.count(sample.frame.codes(), &bundles));
    let bud = grower.bud(&mut bundles, sorted, 0);
    grower.price =
        cp * (sample.rows.len() as f64 - f64::from(bud.counts.iter().copied().max().unwrap_or_default()));
    let mut root = grower.node(bud, levels)?;
    root.appraise();
    Ok(root)
}

/// For each number in turn, the sample's rows in its order.
fn sorted_lists(sample: &Sample) -> Vec<Entry> {
    let (frame, numbers) = (sample.frame, sample.frame.numbers());
    if numbers.is_empty() {
        return Vec::new();
    }
    let mut included = vec![false; sample.labels.len()];
    sample.rows.iter().for_each(|&row| included[row as usize] = true);
    let rank = |(entries, (order, values)): (&mut [Entry], (&Vec<u32>, &[f64]))| {
        let (mut last, mut rank) = (f64::NAN, 0);
        for (entry, &row) in entries.iter_mut().zip(order.iter().filter(|&&row| included[row as usize])) {
            let value = values[row as usize];
            (rank, last) =
                (if value.is_nan() { MISSING_RANK } else { rank + u32::from(value != last) }, value);
            *entry = Entry { row, rank };
        }
    };
    let (orders, cases) = (frame.orders(), sample.rows.len());
    let mut lists = Vec::new();
    lists.par_extend(
        rayon::iter::repeat_n(Entry::default(), cases * numbers.len()).with_min_len(PARALLEL_CELLS),
    );
    lists.par_chunks_mut(cases.max(1)).zip(orders.par_iter().zip(numbers)).for_each(rank);
    lists
}

/// Moves the items that go left to the front, keeping the order of both sides.
fn divide(items: &mut [Entry], spare: &mut Vec<Entry>, goes_left: impl Fn(Entry) -> bool) {
    spare.resize(items.len(), Entry::default());
    let (mut left, mut right) = (0, 0);
    for at in 0..items.len() {
        // Writing to both sides avoids a branch that cannot be predicted.
        let item = items[at];
        (items[left], spare[right]) = (item, item);
        let side = usize::from(goes_left(item));
        (left, right) = (left + side, right + 1 - side);
    }
    items[left..].copy_from_slice(&spare[..right]);
}

impl Grower<'_> {
    fn bud<'a>(&self, bundles: &'a mut [Bundle], sorted: Vec<&'a mut [Entry]>, depth: usize) -> Bud<'a> {
        let (counts, attainable) = census(bundles, self.sample.classes.len());
        let cases: u32 = counts.iter().sum();
        let removable = attainable - counts.iter().copied().max().unwrap_or_default();
        let can_split = cases as usize >= self.settings.minsplit
            && depth < self.settings.depth
            && f64::from(removable) > self.price;
        Bud { bundles, sorted, counts, depth, can_split }
    }

    fn node(&self, bud: Bud, levels: Option<Levels>) -> Result<Node> {
        let Bud { bundles, mut sorted, counts, depth, can_split } = bud;
        let mut node = Node { counts, split: None, scores: OnceLock::new() };
        if !can_split {
            return Ok(node);
        }
        self.job.check()?;
        let parent = Parent::new(&node.counts, &self.labels, self.settings.minbucket);
        let purity = parent.purity();
        let best_on = |at: usize, best: f64| match self.features[at] {
            Feature::Numbers(values) => parent.on_numbers(at, values, sorted[at], best),
            Feature::Codes(_) => {
                parent.on_levels(at, self.layout.variable(levels.as_ref()?, at - sorted.len()), best)
            }
        };
        let better = |best: Candidate, next: Candidate| {
            if next.purity > best.purity * (1.0 + 1e-13) { next } else { best }
        };
        let (features, large) =
            (0..self.features.len(), bundles.len() * self.features.len() > PARALLEL_CELLS);
        let best = match large {
            true => features
                .into_par_iter()
                .filter_map(|at| best_on(at, purity))
                .collect::<Vec<_>>()
                .into_iter()
                .reduce(better),
            false => {
                let mut best: Option<Candidate> = None;
                for at in features {
                    if let found @ Some(_) = best_on(at, best.as_ref().map_or(purity, |best| best.purity)) {
                        best = found;
                    }
                }
                best
            }
        };
        let Some(Candidate { purity: after, rule }) = best else { return Ok(node) };

        // The order of the bundles does not matter, so they need no spare room.
        let mut size = 0;
        for at in 0..bundles.len() {
            let row = bundles[at].row;
            let left = rule.goes_left(&self.features, row);
            self.left.get(row as usize).inspect(|side| side.store(left, Relaxed));
            bundles.swap(size, at);
            size += usize::from(left);
        }
        let divide_sorted = |spare: &mut Vec<Entry>, entries: &mut &mut [Entry]| {
            divide(entries, spare, |entry| self.left[entry.row as usize].load(Relaxed));
        };
        if large {
            sorted.par_iter_mut().for_each_init(Vec::new, divide_sorted);
        } else {
            let mut spare = Vec::new();
            sorted.iter_mut().for_each(|entries| divide_sorted(&mut spare, entries));
        }
        let on_left = sorted.iter_mut().filter_map(|entries| entries.split_off_mut(..size)).collect();
        let (left, right) = bundles.split_at_mut(size);
        let (left, right) = (self.bud(left, on_left, depth + 1), self.bud(right, sorted, depth + 1));
        let levels = levels.filter(|_| left.can_split || right.can_split);
        let levels = levels
            .map(|levels| {
                self.layout.divide(self.sample.frame.codes(), levels, [left.bundles, right.bundles])
            })
            .unzip();
        let (left, right) = (|| self.node(left, levels.0), || self.node(right, levels.1));
        let (left, right) = if large { rayon::join(left, right) } else { (left(), right()) };
        node.split =
            Some(Box::new(Split { rule, gain: after - purity, worth: 0.0, children: [left?, right?] }));
        Ok(node)
    }
}
