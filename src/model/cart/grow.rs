//! Growing a tree, without the branches that pruning would surely remove.
//!
//! A branch's profit is the errors that it removes, less a price for each split. Pruning keeps the tree of
//! most profit, so a branch is given up once it cannot make what the splits above it need.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::numbers::{Screening, Search};
use super::order::{Members, Orders};
use super::places::LANES;
use super::split::{Candidate, Cut, Parent};
use super::tree::{Feature, Node, Rule, Split, Test};
use super::{PARALLEL_CELLS, Settings};
use crate::base::{Job, Result};
use crate::model::bundle::{Bundle, Headcount, Layout, Levels, bundles, by_smaller};
use crate::model::interface::Sample;

struct Grower<'a> {
    settings: &'a Settings,
    sample: &'a Sample<'a>,
    features: Vec<Feature<'a>>,
    layout: Layout,
    /// The errors that a split must remove to survive pruning.
    price: f64,
    job: &'a Job,
}

/// A node whose growth is still to come.
struct Bud<'a> {
    bundles: &'a mut [Bundle],
    members: Members,
    levels: Option<Levels>,
    headcount: Headcount,
    depth: usize,
    /// No branch from here has more profit.
    promise: f64,
}

/// The tree that `cp` leaves, but for rounding, with every split appraised. `orders` have the sample's cases.
pub fn grow(settings: &Settings, sample: &Sample, orders: &Orders, cp: f64, job: &Job) -> Result<Node> {
    let mut bundles = bundles(sample, sample.rows);
    let headcount = Headcount::of(&bundles, sample.classes.len());
    let grower = Grower {
        settings,
        sample,
        features: Feature::all(sample.frame),
        layout: Layout::of(sample)?,
        price: cp * (sample.rows.len() as f64 - f64::from(headcount.most())),
        job,
    };
    let levels = (grower.features.len() > orders.numbers())
        .then(|| grower.layout.count(sample.frame.codes(), &bundles));
    let bud = Bud { members: orders.members(sample.rows), levels, ..grower.bud(&mut bundles, headcount, 0) };
    let mut root = grower.node(bud, orders, 0.0, &mut Scratch::default())?.0;
    root.appraise();
    Ok(root)
}

/// How many 8-byte numbers growth holds: a bundle for each case, and the orders of some nodes.
pub fn workspace(sample: &Sample) -> usize {
    6 * sample.rows.len() + sample.cells() / 4
}

/// What one thread uses again from node to node.
#[derive(Default)]
struct Scratch {
    screening: Screening,
    left: Vec<i64>,
}

/// Moves the bundles that go left to the front, and returns how many they are. Their order does not matter, so they need
/// no spare room.
fn partition(bundles: &mut [Bundle], mut goes_left: impl FnMut(&Bundle) -> bool) -> usize {
    let mut size = 0;
    for at in 0..bundles.len() {
        let left = goes_left(&bundles[at]);
        bundles.swap(size, at);
        size += usize::from(left);
    }
    size
}

impl Grower<'_> {
    fn bud<'a>(&self, bundles: &'a mut [Bundle], headcount: Headcount, depth: usize) -> Bud<'a> {
        let (cases, most) = (headcount.counts.iter().sum::<u32>() as usize, f64::from(headcount.most()));
        // Each class that comes to be predicted takes a split.
        let profit = |cases: f64| if cases > self.price { cases - self.price } else { 0.0 };
        let by_class = headcount.counts.iter().map(|&cases| profit(cases.into())).sum::<f64>() - profit(most);
        let can_split = cases >= self.settings.minsplit && depth < self.settings.depth;
        let promise =
            if can_split { by_class.min(profit(f64::from(headcount.attainable) - most)) } else { 0.0 };
        Bud { bundles, members: Members::default(), levels: None, headcount, depth, promise }
    }

    /// The most that a split gains, and that split.
    fn best_split(
        &self,
        bud: &Bud,
        orders: &Orders,
        large: bool,
        scratch: &mut Scratch,
    ) -> Option<(f64, Candidate)> {
        let parent = Parent::new(&bud.headcount.counts, self.settings.minbucket);
        // Each band of numbers is searched as one, and then each categorical variable.
        let (numbers, bands) = (orders.numbers(), orders.bands.len());
        let (purity, searches) = (parent.purity(), 0..bands + self.features.len() - numbers);
        let best_on = |at: usize, best: f64, scratch: &mut Scratch| {
            scratch.left.resize(parent.counts.len(), 0);
            let Some(variable) = at.checked_sub(bands) else {
                let (band, members) = (&orders.bands[at], orders.part(&bud.members, at));
                let found = Search::new(&parent, band, members, best, &mut scratch.left)
                    .best_split(&mut scratch.screening)?;
                return Some(Candidate { feature: at * LANES + found.feature, ..found });
            };
            let table = self.layout.variable(bud.levels.as_ref()?, variable);
            parent.on_levels(numbers + variable, table, best, &mut scratch.left)
        };
        let mut best: Option<Candidate> = None;
        if large {
            let found = searches
                .into_par_iter()
                .map_init(Scratch::default, |scratch, at| best_on(at, purity, scratch));
            let better = |best: Candidate, next: Candidate| {
                if next.purity > best.purity * (1.0 + 1e-13) { next } else { best }
            };
            best = found.collect::<Vec<_>>().into_iter().flatten().reduce(better);
        } else {
            for at in searches {
                if let found @ Some(_) =
                    best_on(at, best.as_ref().map_or(purity, |best| best.purity), scratch)
                {
                    best = found;
                }
            }
        }
        best.map(|best| (best.purity - purity, best))
    }

    /// Moves the bundles that go left to the front. Returns how many they are, and the rule that sends them there.
    fn apply(&self, split: Candidate, orders: &Orders, bundles: &mut [Bundle]) -> (usize, Rule) {
        let Candidate { feature, cut, missing_left, saw_missing, .. } = split;
        let rule = |test| Rule { feature, test, missing_left, saw_missing };
        let [below, above] = match cut {
            Cut::Between(places) => places,
            Cut::Levels(sides) => {
                let rule = rule(Test::Levels(sides));
                return (partition(bundles, |case| rule.goes_left(&self.features, case.row)), rule);
            }
        };
        let (band, lane) = (&orders.bands[feature / LANES], feature % LANES);
        let (places, mut rows) = (band.places(lane), [0; 2]);
        // The missing come last, so those that go left wrap round to the front.
        let known = if missing_left { band.known[lane] as u32 } else { 0 };
        let size = partition(bundles, |case| {
            let place = places[case.slot as usize];
            if place.wrapping_sub(below) <= above - below {
                rows[usize::from(place == above)] = case.row;
            }
            place.wrapping_sub(known) < above.wrapping_sub(known)
        });
        let [below, above] = rows.map(|row| self.features[feature].value(row));
        (
            size,
            rule(Test::Below(Some(below.midpoint(above)).filter(|&middle| middle > below).unwrap_or(above))),
        )
    }

    /// A branch and its profit; a leaf if it would have no more than `need`.
    fn node(&self, mut bud: Bud, orders: &Orders, need: f64, scratch: &mut Scratch) -> Result<(Node, f64)> {
        let node =
            |headcount: Headcount, split| Node { counts: headcount.counts, split, scores: OnceLock::new() };
        if bud.promise <= need {
            return Ok((node(bud.headcount, None), 0.0));
        }
        let large = bud.bundles.len() * self.features.len() > PARALLEL_CELLS;
        let narrowed = orders.narrowed(bud.bundles, &mut bud.members);
        let orders = narrowed.as_ref().unwrap_or(orders);
        let best = self.best_split(&bud, orders, large, scratch);
        let Bud { bundles, mut members, levels, headcount, depth, .. } = bud;
        let Some((gain, split)) = best else { return Ok((node(headcount, None), 0.0)) };
        self.job.check()?;
        let (size, rule) = self.apply(split, orders, bundles);
        let (left, right) = bundles.split_at_mut(size);
        let [on_left, on_right] = headcount.divide([left, right]);
        let (mut left, mut right) =
            (self.bud(left, on_left, depth + 1), self.bud(right, on_right, depth + 1));
        let own = f64::from(left.headcount.most() + right.headcount.most() - headcount.most()) - self.price;
        if own + left.promise + right.promise <= need {
            return Ok((node(headcount, None), 0.0));
        }
        if left.promise + right.promise > 0.0 {
            [left.members, right.members] = by_smaller([left.bundles, right.bundles], |smaller| {
                [orders.take(&mut members, || smaller.iter().map(|case| case.slot).collect()), members]
            });
            let divide =
                |levels| self.layout.divide(self.sample.frame.codes(), levels, [left.bundles, right.bundles]);
            (left.levels, right.levels) = levels.map(divide).map(<(_, _)>::from).unzip();
        }
        let grow = |bud, other: f64, scratch: &mut Scratch| {
            self.node(bud, orders, (need - own - other).max(0.0), scratch)
        };
        let promises = (left.promise, right.promise);
        let (left, right) = if large {
            let (left, right) = rayon::join(
                || grow(left, promises.1, scratch),
                || grow(right, promises.0, &mut Scratch::default()),
            );
            (left?, right?)
        } else if right.bundles.len() < left.bundles.len() {
            // What the smaller side falls short of its promise may spare work on the larger.
            let right = grow(right, promises.0, scratch)?;
            (grow(left, right.1, scratch)?, right)
        } else {
            let left = grow(left, promises.1, scratch)?;
            let right = grow(right, left.1, scratch)?;
            (left, right)
        };
        let (profit, children) = (own + left.1 + right.1, [left.0, right.0]);
        Ok(match profit > need {
            true => (node(headcount, Some(Box::new(Split { rule, gain, worth: 0.0, children }))), profit),
            false => (node(headcount, None), 0.0),
        })
    }
}
