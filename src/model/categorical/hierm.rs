//! The hierarchical coupling model: a tree of two-group problems, each solved by a mixture of fmm
//! and foim whose weight beta is fitted by least squares to leave-one-out results.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::counts::Ratios;
use super::coupling;
use super::kernel::{Cells, Group};
use super::mixture::{Cases, Pair, Rule};
use super::series::ordinary;
use super::smoothing::{self, LAMBDA, Source, Trial, Tried};
use crate::base::numeric::log_sum;
use crate::base::text::{count, list, rounded};
use crate::base::{Job, Kind, Opt, Options, Remark, Result, Style, Table, ensure, row};
use crate::data::folds::Parts;
use crate::model::frame::Frame;
use crate::model::interface::{Family, Fitted, Learner, Names, Report, Sample, Takes, Visit, log_shares};

const OPTIONS: &[Opt] = &[
    Opt::choice("by", &["best", "lsr1", "lsr2", "fmm", "foim"], "how each node combines fmm and foim"),
    LAMBDA,
    Opt::new("beta", Kind::Number(0.0, 1.0), "the weight of fmm").or(&["auto"]).default("auto"),
    Opt::choice("affinity", &["margins", "cells"], "what the tree's splits are chosen on"),
    Opt::choice("route", &["soft", "hard"], "predict the largest posterior, or walk down the tree"),
];

const fn family(
    name: &'static str,
    summary: &'static str,
    options: &'static [Opt],
    learner: fn(&Options) -> Result<Arc<dyn Learner>>,
) -> Family {
    Family {
        takes: Takes::Categories,
        scores_slowly: true,
        ..Family::new::<Hierm>(name, summary, options, learner)
    }
}

pub const HIERM: Family =
    family("hierm", "A tree of two-group mixtures of fmm and foim, for categories", OPTIONS, |options| {
        Settings::learner(options.text("by").unwrap_or_default(), options)
    });
pub const LSR1: Family = family("lsr1", "Short for hierm by=lsr1", OPTIONS.split_at(1).1, |options| {
    Settings::learner("lsr1", options)
});
pub const LSR2: Family = family("lsr2", "Short for hierm by=lsr2", OPTIONS.split_at(1).1, |options| {
    Settings::learner("lsr2", options)
});

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    by: String,
    lambda: Option<f64>,
    beta: Option<f64>,
    by_cells: bool,
    hard: bool,
}

#[derive(Serialize, Deserialize)]
struct Node {
    /// Each is ascending, and the first has the lowest class.
    groups: [Vec<usize>; 2],
    sizes: [f64; 2],
    affinity: f64,
    rule: Rule,
    beta: f64,
    /// The position of lambda among the lanes.
    lane: usize,
}

#[derive(Serialize, Deserialize)]
struct Hierm {
    settings: Settings,
    /// Root first; each node is followed by its first group's nodes, then its second's.
    nodes: Vec<Node>,
    cells: Cells,
}

impl Settings {
    fn learner(by: &str, options: &Options) -> Result<Arc<dyn Learner>> {
        let pure = [("fmm", 1.0), ("foim", 0.0)].into_iter().find(|pure| pure.0 == by).map(|pure| pure.1);
        let beta = options.maybe_number("beta");
        ensure!(pure.is_none() || beta.is_none(), "by={by} leaves no `beta` to set"; "give one of the two");
        let (by_cells, hard) = (options.is("affinity", "cells"), options.is("route", "hard"));
        Ok(Arc::new(Self {
            by: by.into(),
            lambda: options.maybe_number("lambda"),
            beta: beta.or(pure),
            by_cells,
            hard,
        }))
    }

    /// The rule, beta and lane for two groups.
    fn combine(&self, trials: &[Trial], groups: &[Vec<usize>; 2], sizes: [f64; 2]) -> (Rule, f64, usize) {
        let at = self
            .lambda
            .map_or_else(|| smoothing::best_lane(&smoothing::brier(trials, groups, &sizes)), |_| 0);
        let cases = Cases::all(trials, groups, sizes, at);
        let fit = |rule: Rule| (rule, rule.fit(&cases, sizes, self.beta));
        let (rule, (beta, _)) = match &*self.by {
            "lsr1" => fit(Rule::Lsr1),
            "best" => {
                let (one, two) = (fit(Rule::Lsr1), fit(Rule::Lsr2));
                if one.1.1 < two.1.1 - 1e-9 { one } else { two }
            }
            _ => fit(Rule::Lsr2),
        };
        (rule, beta, at)
    }
}

impl Learner for Settings {
    fn workspace(&self, sample: &Sample) -> usize {
        smoothing::workspace(sample)
    }

    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        self.model(Cells::of(sample), Source::Sample(sample), job)
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        self.try_folds(smoothing::lanes(self.lambda), sample, parts, job, visit)
    }

    fn shares_twins(&self) -> bool {
        true
    }
}

impl Tried for Settings {
    fn model(&self, cells: Cells, source: Source, job: &Job) -> Result<Box<dyn Fitted>> {
        let class_sizes = cells.sizes();
        let mut trials = Trial::all(source, &cells, smoothing::lanes(self.lambda), job)?;
        let mut pending =
            vec![(0..class_sizes.len()).filter(|&class| class_sizes[class] > 0.0).collect::<Vec<_>>()];
        let (mut splits, mut nodes) = (Vec::new(), Vec::new());
        while let Some(classes) = pending.pop() {
            if classes.len() > 1 {
                let (groups, affinity) = coupling::split(&cells, &classes, self.by_cells, job)?;
                pending.extend(groups.iter().rev().cloned());
                splits.push((groups, affinity));
            }
        }
        // From the leaves up, so that a group's sums come from those of its two parts.
        while let Some((groups, affinity)) = splits.pop() {
            let sizes = groups.each_ref().map(|group| group.iter().map(|&class| class_sizes[class]).sum());
            let (rule, beta, lane) = self.combine(&trials, &groups, sizes);
            if !splits.is_empty() {
                trials.iter_mut().for_each(|trial| trial.sums.pool(&groups));
            }
            nodes.push(Node { groups, sizes, affinity, rule, beta, lane });
        }
        nodes.reverse();
        Ok(Box::new(Hierm { settings: self.clone(), nodes, cells }))
    }
}

impl Hierm {
    /// A node's rule, and its lambda unless fmm has no part in it.
    fn method(&self, node: &Node) -> (&str, Option<f64>) {
        let lambda = smoothing::lanes(self.settings.lambda)[node.lane];
        match (&*self.settings.by, node.rule) {
            ("foim", _) => ("foim", None),
            ("fmm", _) => ("fmm", Some(lambda)),
            (_, Rule::Lsr1) => ("lsr1", Some(lambda)),
            (_, Rule::Lsr2) => ("lsr2", Some(lambda)),
        }
    }

    fn describe(&self, node: &Node) -> String {
        match self.method(node) {
            (by, Some(lambda)) => format!("{by}, beta = {}, lambda = {lambda}", rounded(node.beta)),
            (by, None) => by.into(),
        }
    }

    /// The class that a case reaches by taking the more probable side at each node.
    fn walk(&self, scores: &[f64], prior: &[f64]) -> Option<u32> {
        let mut at = 0;
        loop {
            let groups = &self.nodes.get(at)?.groups;
            let [first, second] =
                groups.each_ref().map(|group| log_sum(group.iter().map(|&class| scores[class])));
            let priors = groups.each_ref().map(|group| group.iter().map(|&class| prior[class]).sum::<f64>());
            let side = usize::from(if (first - second).abs() <= 2e-12 {
                priors[1] > priors[0] + 1e-12
            } else {
                second > first
            });
            if let [class] = groups[side][..] {
                return Some(class as u32);
            }
            at += if side == 0 { 1 } else { groups[0].len() };
        }
    }
}

impl Fitted for Hierm {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (sizes, codes) = (self.cells.sizes(), frame.codes());
        let sums = self.cells.sums_of_rows(frame, rows, smoothing::lanes(self.settings.lambda), job)?;
        let shares = log_shares(&sizes);
        let foim = Vec::from_iter(
            self.nodes.iter().map(|node| self.cells.counts().pooled(&node.groups).ratios(&[])),
        );
        job.blocks(&Vec::from_iter(0..rows.len() as u32), 128, shares.len(), |block, out: &mut [f64]| {
            let (mut sums, rows) = (sums.part(block[0] as usize, block.len()), &rows[block[0] as usize..]);
            let queries = Vec::from_iter(0..block.len() as u32);
            let sides = |(node, foim): (&Node, &Ratios)| {
                let groups = node.groups.each_ref().map(|classes| Group::new(classes, &sizes, 0.0));
                let pair = Pair { sums: &sums, groups, lane: node.lane, foim, sizes: node.sizes };
                let evidence = pair.evidence(&queries, |query| codes.row(rows[query as usize]));
                sums.pool(&node.groups);
                node.rule.posteriors(evidence, node.sizes, node.beta)
            };
            let sides = Vec::from_iter(self.nodes.iter().zip(&foim).rev().map(sides));
            // On the way down, a group's first class holds the group's log posterior.
            for (node, logs) in self.nodes.iter().zip(sides.iter().rev()) {
                let [first, second] = node.groups.each_ref().map(|group| group[0]);
                for (at, scores) in out.chunks_exact_mut(shares.len()).enumerate() {
                    [scores[first], scores[second]] =
                        logs.each_ref().map(|logs| scores[first] + ordinary(logs[at]));
                }
            }
            for (score, &share) in out.iter_mut().zip(shares.iter().cycle()) {
                *score = if share.is_finite() { *score - share } else { share };
            }
        })
    }

    fn labels(&self, _: &Frame, _: &[u32], scores: &[f64], prior: &[f64]) -> Result<Option<Vec<u32>>> {
        let walked = || scores.chunks(prior.len()).map(|scores| self.walk(scores, prior)).collect();
        Ok(self.settings.hard.then(walked).flatten())
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        let Settings { by_cells, hard, .. } = self.settings;
        let nodes: Vec<String> = self.nodes.iter().map(|node| format!("({})", self.describe(node))).collect();
        vec![Remark::Note(format!(
            "A tree of {} by affinity of {}, with {} routing: {}.",
            count(nodes.len(), "node"),
            if by_cells { "cells" } else { "margins" },
            if hard { "hard" } else { "soft" },
            crate::base::text::list_at_most(&nodes, 3)
        ))]
    }

    fn report(&self, names: &Names) -> Report {
        let named =
            |group: &Vec<usize>| group.iter().map(|&class| &*names.classes[class]).collect::<Vec<&str>>();
        let rows = self.nodes.iter().map(|node| {
            let ([left, right], (by, lambda)) =
                (node.groups.each_ref().map(|group| named(group).join(", ")), self.method(node));
            row![left, right, node.affinity, by, node.beta, lambda]
        });
        let table =
            Table::from_rows("tree", &["left", "right", "affinity", "by", "beta", "lambda"], rows.collect());
        let (mut outline, mut nodes) = (Vec::new(), self.nodes.iter());
        let mut pending: Vec<(usize, Vec<usize>)> =
            self.nodes.first().map(|root| (0, root.groups.concat())).into_iter().collect();
        while let Some((depth, mut classes)) = pending.pop() {
            classes.sort_unstable();
            let node = if classes.len() > 1 { nodes.next() } else { None };
            let how = node.map_or_default(|node| format!("  [{}]", self.describe(node)));
            outline.push((depth, list(&named(&classes)) + &how));
            pending.extend(
                node.iter().flat_map(|node| node.groups.iter().rev()).map(|group| (depth + 1, group.clone())),
            );
        }
        let table =
            table.styled(Style::Significant, &[]).titled("The nodes, root first; beta is the weight of fmm");
        Report { outline, tables: vec![table], ..Report::default() }
    }

    fn holds_rows(&self) -> bool {
        true
    }
}
