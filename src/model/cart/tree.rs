//! A grown tree: following it, and cost-complexity pruning.

use std::collections::BinaryHeap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::base::numeric::argmax;
use crate::model::frame::{Frame, Schema};

/// What a tree can split on: first every number and bound, then every categorical variable.
pub enum Feature<'a> {
    Numbers(&'a [f64]),
    Codes(&'a [u32]),
}

impl<'a> Feature<'a> {
    pub fn all(frame: &'a Frame) -> Vec<Self> {
        let categories = frame.columns.iter().filter_map(|column| column.categories());
        let numbers = frame.numbers().into_iter().map(Self::Numbers);
        numbers.chain(categories.map(|categories| Self::Codes(&categories.codes))).collect()
    }

    pub fn value(&self, row: u32) -> f64 {
        match self {
            Self::Numbers(values) => values[row as usize],
            Self::Codes(codes) => codes[row as usize].into(),
        }
    }

    /// Each feature's name and levels.
    pub fn names(schema: &Schema) -> Vec<(String, &[String])> {
        let categorical =
            schema.variables.iter().filter_map(|variable| Some((variable.name.clone(), variable.levels()?)));
        schema.number_names().into_iter().map(|name| (name, &[][..])).chain(categorical).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Test {
    Below(f64),
    /// Whether each level goes left; one that the node never saw goes with the missing.
    Levels(Vec<Option<bool>>),
}

#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub feature: usize,
    pub test: Test,
    pub missing_left: bool,
    pub saw_missing: bool,
}

impl Rule {
    #[inline]
    pub fn goes_left(&self, features: &[Feature], row: u32) -> bool {
        let known = match (&features[self.feature], &self.test) {
            (Feature::Numbers(values), Test::Below(threshold)) => {
                let value = values[row as usize];
                return (value < *threshold) | (value.is_nan() & self.missing_left);
            }
            (Feature::Codes(codes), Test::Levels(sides)) => {
                sides.get(codes[row as usize] as usize).copied().flatten()
            }
            _ => None,
        };
        known.unwrap_or(self.missing_left)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Split {
    pub rule: Rule,
    /// The fall in Gini impurity, times cases.
    pub gain: f64,
    /// The price of a split, in errors, from which on this one is pruned.
    pub worth: f64,
    pub children: [Node; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub counts: Vec<u32>,
    pub split: Option<Box<Split>>,
    /// A leaf's log scores, once a case has reached it.
    #[serde(skip)]
    pub scores: OnceLock<Vec<f64>>,
}

impl Node {
    pub fn cases(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }

    pub fn majority(&self) -> usize {
        argmax(self.counts.iter().map(|&count| f64::from(count)))
    }

    /// The training cases that this node would misclassify as a leaf.
    pub fn errors(&self) -> f64 {
        let (cases, most) =
            self.counts.iter().fold((0, 0), |(cases, most), &count| (cases + count, count.max(most)));
        f64::from(cases - most)
    }

    /// The leaf that a row reaches in the tree pruned at `price`.
    #[inline]
    pub fn descend(&self, features: &[Feature], row: u32, price: f64) -> &Self {
        let mut node = self;
        while let Some(split) = node.split.as_ref().filter(|split| split.worth > price) {
            node = &split.children[usize::from(!split.rule.goes_left(features, row))];
        }
        node
    }

    /// How many of some rows, each with its class, are misclassified at each of the descending `prices`.
    pub fn errors_by_price(
        &self,
        features: &[Feature],
        cases: impl Iterator<Item = (u32, usize)>,
        prices: &[f64],
    ) -> Vec<f64> {
        // A row stays in one leaf over a run of prices, so only the ends of the run are marked.
        let mut errors = vec![0.0; prices.len() + 1];
        for (row, class) in cases {
            let (mut leaf, mut start) = (self, 0);
            while let Some(&price) = prices.get(start) {
                leaf = leaf.descend(features, row, price);
                let prunes = |price: &f64| leaf.split.as_ref().is_none_or(|split| split.worth <= *price);
                let (end, error) = (prices.partition_point(prunes), f64::from(leaf.majority() != class));
                errors[start] += error;
                errors[end] -= error;
                start = end;
            }
        }
        (1..prices.len()).for_each(|at| errors[at] += errors[at - 1]);
        errors.truncate(prices.len());
        errors
    }

    /// Every node, with its depth.
    pub fn walk(&self) -> impl Iterator<Item = (usize, &Self)> {
        let mut pending = vec![(0, self)];
        std::iter::from_fn(move || {
            let (depth, node) = pending.pop()?;
            pending
                .extend(node.split.iter().flat_map(|split| &split.children).map(|child| (depth + 1, child)));
            Some((depth, node))
        })
    }

    /// Sets each split's worth: the errors that it removes for each split, counting those below it
    /// that outlast it. Returns the bundles of splits that are pruned together, as (worth, errors
    /// removed, splits); a worth is never negative, so its bits sort as it does.
    pub fn appraise(&mut self) -> BinaryHeap<(u64, u64, u64)> {
        let errors = self.errors();
        let Some(split) = &mut self.split else { return BinaryHeap::new() };
        let mut bundles = split.children[0].appraise();
        bundles.append(&mut split.children[1].appraise());
        let (mut removed, mut splits) =
            ((errors - split.children[0].errors() - split.children[1].errors()) as u64, 1);
        while let Some(&(worth, more, count)) = bundles.peek()
            && f64::from_bits(worth) >= removed as f64 / splits as f64
        {
            bundles.pop();
            (removed, splits) = (removed + more, splits + count);
        }
        split.worth = removed as f64 / splits as f64;
        bundles.push((split.worth.to_bits(), removed, splits));
        bundles
    }

    pub fn prune(&mut self, price: f64) {
        self.split.take_if(|split| split.worth <= price * (1.0 + 1e-12));
        self.split.iter_mut().flat_map(|split| &mut split.children).for_each(|child| child.prune(price));
    }
}
