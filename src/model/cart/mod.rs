//! Classification trees, as R's rpart grows and prunes them.

mod band;
mod grow;
mod numbers;
mod order;
mod places;
mod screen;
mod split;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

use order::Orders;
use serde::{Deserialize, Serialize};
use tree::{Feature, Node, Test};

use super::frame::Frame;
use super::interface::{Family, Fitted, Learner, Names, Report, Sample, Visit, log_votes, refit_folds};
use crate::base::numeric::argmax;
use crate::base::text::{count, grouped, list, rounded};
use crate::base::{Job, Kind, Opt, Remark, Result, Table, row};
use crate::data::folds::Parts;

pub const CART: Family = Family::new::<Cart>(
    "cart",
    "A classification tree, as R's rpart",
    &[
        Opt::new("minsplit", Kind::Whole(2, usize::MAX), "the fewest cases in a node that is split")
            .default("20"),
        Opt::new(
            "minbucket",
            Kind::Whole(1, usize::MAX),
            "the fewest cases in a leaf; a third of minsplit if only that is given",
        )
        .default("7"),
        Opt::new(
            "cp",
            Kind::Number(0.0, 1.0),
            "the share of the root's errors that a split must remove; cv chooses it",
        )
        .or(&["cv"])
        .default("0.01"),
        Opt::new("depth", Kind::Whole(1, 50), "the most splits from the root to a leaf").default("30"),
    ],
    |options| {
        let (minsplit, minbucket) = match (options.count("minsplit"), options.count("minbucket")) {
            (split, _) if options.has("minsplit") && !options.has("minbucket") => {
                (split, (split as f64 / 3.0).round() as usize)
            }
            (_, bucket) if options.has("minbucket") && !options.has("minsplit") => {
                (bucket.saturating_mul(3), bucket)
            }
            both => both,
        };
        Ok(Arc::new(Settings {
            minsplit,
            minbucket,
            cp: options.maybe_number("cp"),
            depth: options.count("depth"),
        }))
    },
);

/// Nodes with more cells than this are worked on in parallel.
const PARALLEL_CELLS: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    minsplit: usize,
    minbucket: usize,
    /// `None` for cross-validation.
    cp: Option<f64>,
    depth: usize,
}

#[derive(Serialize, Deserialize)]
struct Cart {
    settings: Settings,
    cp: f64,
    root: Node,
}

/// A learner for any part of one sample.
struct Sorted<'a> {
    settings: &'a Settings,
    orders: Orders<'a>,
}

impl Sorted<'_> {
    /// The largest cp whose inner cross-validated errors are within one standard error of the least.
    fn choose_cp(&self, root: &Node, sample: &Sample, job: &Job) -> Result<f64> {
        let Some(folds) = sample.inner_folds(10, job) else { return Ok(0.0) };
        let mut steps: Vec<f64> =
            root.walk().filter_map(|(_, node)| Some(node.split.as_ref()?.worth / root.errors())).collect();
        steps.extend([0.0, 1.0]);
        steps.sort_by(|a, b| b.total_cmp(a));
        steps.dedup();
        // The root alone, then a value within each range that gives one tree.
        let candidates: Vec<f64> =
            [1.0].into_iter().chain(steps.array_windows().map(|[a, b]| (a * b).sqrt())).collect();
        let features = Feature::all(sample.frame);
        let parts = Parts { folds: &folds, chosen: &Vec::from_iter(0..folds.len()) };
        let errors = sample.without_each(grow::workspace(sample), parts, |fold, training| {
            let tree = grow::grow(self.settings, training, &self.orders, 0.0, job)?;
            let prices = Vec::from_iter(candidates.iter().map(|cp| cp * tree.errors()));
            Ok(tree.errors_by_price(
                &features,
                folds[fold].iter().map(|&row| (row, sample.label(row))),
                &prices,
            ))
        })?;
        let errors: Vec<f64> =
            (0..candidates.len()).map(|at| errors.iter().map(|fold| fold[at]).sum()).collect();
        let least = errors[argmax(errors.iter().map(|errors| -errors))];
        let allowed = least + (least * (1.0 - least / sample.rows.len() as f64)).sqrt();
        Ok(candidates[errors.iter().position(|&errors| errors <= allowed).unwrap_or_default()])
    }
}

impl Learner for Sorted<'_> {
    /// Choosing cp grows several trees at once.
    fn workspace(&self, sample: &Sample) -> usize {
        grow::workspace(sample) * if self.settings.cp.is_some() { 1 } else { 5 }
    }

    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        let Self { settings, orders } = self;
        let mut root = grow::grow(settings, sample, orders, settings.cp.unwrap_or(0.0), job)?;
        let cp = settings.cp.map_or_else(|| self.choose_cp(&root, sample, job), Ok)?;
        root.prune(cp * root.errors());
        Ok(Box::new(Cart { settings: (*settings).clone(), cp, root }))
    }
}

impl Learner for Settings {
    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        Sorted { settings: self, orders: Orders::of(sample) }.fit(sample, job)
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        refit_folds(&Sorted { settings: self, orders: Orders::of(sample) }, sample, parts, job, visit)
    }

    fn shares_twins(&self) -> bool {
        self.cp.is_some()
    }
}

impl Cart {
    fn why_leaf(&self, depth: usize, node: &Node) -> &'static str {
        match () {
            () if node.errors() == 0.0 => "pure",
            () if node.cases() < self.settings.minsplit => "below minsplit",
            () if depth >= self.settings.depth => "at the depth limit",
            () => "with no split that meets minbucket and cp",
        }
    }

    /// Each node's line, below the condition that leads to it.
    fn outline(&self, names: &Names) -> Vec<(usize, String)> {
        let features = Feature::names(names.schema);
        let (mut lines, mut pending) = (Vec::new(), vec![(0, "all".to_owned(), &self.root)]);
        while let Some((depth, condition, node)) = pending.pop() {
            let (class, cases) = (node.majority(), node.cases());
            let leaf = if node.split.is_none() { " *" } else { "" };
            let right = grouped(node.counts[class] as usize);
            lines.push((
                depth,
                format!("{condition}: {} ({right} of {}){leaf}", names.classes[class], grouped(cases)),
            ));
            let Some(split) = &node.split else { continue };
            let (name, levels) = &features[split.rule.feature];
            for side in [1, 0] {
                let mut condition = match &split.rule.test {
                    Test::Below(threshold) => {
                        format!("{name} {} {}", ["<", ">="][side], threshold_text(*threshold))
                    }
                    Test::Levels(sides) => {
                        let taken = levels.iter().zip(sides).filter(|(_, left)| **left == Some(side == 0));
                        format!("{name} in {}", list(&taken.map(|level| level.0).collect::<Vec<_>>()))
                    }
                };
                if split.rule.saw_missing && split.rule.missing_left == (side == 0) {
                    condition += " or missing";
                }
                pending.push((depth + 1, condition, &split.children[side]));
            }
        }
        lines
    }
}

/// A threshold to seven digits, which hides the rounding error of a midpoint.
fn threshold_text(threshold: f64) -> String {
    crate::base::text::exact(format!("{threshold:.6e}").parse().unwrap_or(threshold))
}

impl Fitted for Cart {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let features = Feature::all(frame);
        let sizes: Vec<f64> = self.root.counts.iter().map(|&count| count.into()).collect();
        job.blocks(rows, 4096, sizes.len(), |rows, out| {
            for (&row, scores) in rows.iter().zip(out.chunks_exact_mut(sizes.len())) {
                let leaf = self.root.descend(&features, row, -1.0);
                let known = leaf.scores.get_or_init(|| {
                    let mut scores: Vec<f64> = leaf.counts.iter().map(|&count| count.into()).collect();
                    log_votes(&mut scores, &sizes);
                    scores
                });
                scores.iter_mut().zip(known).for_each(|(score, known)| *score = *known);
            }
        })
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        let Settings { minsplit, minbucket, cp, .. } = self.settings;
        let splits = self.root.walk().filter(|(_, node)| node.split.is_some()).count();
        let depth = self.root.walk().map(|(depth, _)| depth).max().unwrap_or_default();
        let how = if cp.is_none() { " (by the one-standard-error rule)" } else { "" };
        let settings =
            format!("minsplit = {minsplit}, minbucket = {minbucket}, cp = {}{how}", rounded(self.cp));
        vec![match splits {
            0 => Remark::Warning(format!(
                "The tree is a single leaf, {}; {settings}.",
                self.why_leaf(0, &self.root)
            )),
            _ => Remark::Note(format!("A tree of {} and depth {depth}; {settings}.", count(splits, "split"))),
        }]
    }

    fn report(&self, names: &Names) -> Report {
        let (features, mut reasons) =
            (Feature::names(names.schema), indexmap::IndexMap::<&str, usize>::new());
        let mut gains = vec![0.0; features.len()];
        for (depth, node) in self.root.walk() {
            match &node.split {
                Some(split) => gains[split.rule.feature] += split.gain,
                None => *reasons.entry(self.why_leaf(depth, node)).or_default() += 1,
            }
        }
        let mut used: Vec<usize> = (0..gains.len()).filter(|&at| gains[at] > 0.0).collect();
        used.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let rows = used
            .iter()
            .map(|&at| row![&features[at].0, gains[at], gains[at] / gains.iter().sum::<f64>()])
            .collect();
        let importance = Table::from_rows("importance", &["variable", "gain", "share"], rows);
        let reasons: Vec<String> =
            reasons.into_iter().map(|(reason, leaves)| format!("{leaves} {reason}")).collect();
        Report {
            outline: self.outline(names),
            tables: vec![
                importance
                    .titled("Importance: the fall in Gini impurity, times cases, over a variable's splits"),
            ],
            remarks: vec![Remark::Note(format!("Growth stopped at the leaves (*): {}.", reasons.join("; ")))],
        }
    }
}
