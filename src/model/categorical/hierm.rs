//! The hierarchical coupling model: a tree of two-group problems, each solved by a mixture of fmm
//! and foim whose weight beta is fitted by least squares to leave-one-out results.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::counts::Logs;
use super::coupling;
use super::kernel::Cells;
use super::lanes::lane;
use super::smoothing::{self, LAMBDA, LeftOut, Trial};
use crate::base::numeric::{log_add, log_sum, logistic};
use crate::base::text::{count, list, rounded};
use crate::base::{Job, Kind, Opt, Options, Remark, Result, Style, Table, ensure, row};
use crate::model::frame::Frame;
use crate::model::interface::{Family, Fitted, Learner, Names, Report, Sample, Takes, log_shares};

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

/// What the two models say of one case: ln P(x | group) for the first and the second group.
#[derive(Clone, Copy)]
struct Evidence {
    fmm: [f64; 2],
    foim: [f64; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Rule {
    /// Mixes log ratios.
    Lsr1,
    /// Mixes posteriors.
    Lsr2,
}

impl Rule {
    /// What fmm and what foim contribute: log ratios of the densities, which for lsr1 must be finite.
    fn log_ratios(self, Evidence { fmm, foim }: Evidence, sizes: [f64; 2]) -> [f64; 2] {
        let floor = |group: usize| {
            if self == Self::Lsr1 && fmm[group] == f64::NEG_INFINITY {
                (0.5 / sizes[group]).ln()
            } else {
                fmm[group]
            }
        };
        [if fmm == [f64::NEG_INFINITY; 2] { 0.0 } else { floor(0) - floor(1) }, foim[0] - foim[1]]
    }

    /// The log posteriors of the two groups.
    fn posteriors(self, evidence: Evidence, sizes: [f64; 2], beta: f64) -> [f64; 2] {
        let ([f, g], prior) = (self.log_ratios(evidence, sizes), (sizes[0] / sizes[1]).ln());
        [-1.0, 1.0].map(|sign| {
            let log_posterior = |ratio: f64| -log_add(0.0, sign * (ratio + prior));
            match self {
                Self::Lsr1 => log_posterior(beta * f + (1.0 - beta) * g),
                Self::Lsr2 => log_add(beta.ln() + log_posterior(f), (1.0 - beta).ln() + log_posterior(g)),
            }
        })
    }

    /// Beta by least squares unless it is `fixed`, and the Brier score that it gives.
    fn fit(self, cases: &[(Evidence, &LeftOut)], sizes: [f64; 2], fixed: Option<f64>) -> (f64, f64) {
        let prior = (sizes[0] / sizes[1]).ln();
        let term = |(evidence, case): &(Evidence, &LeftOut)| {
            let (ratios, first) = (self.log_ratios(*evidence, sizes), f64::from(case.group == 0));
            let [f, g] =
                if self == Self::Lsr1 { ratios } else { ratios.map(|ratio| logistic(ratio + prior)) };
            [f, g, if self == Self::Lsr1 { 2.0 * first - 1.0 } else { first }, first, case.cases]
        };
        let terms: Vec<[f64; 5]> = cases.iter().map(term).collect();
        let across: f64 = terms.iter().map(|[f, g, y, _, n]| n * (f - g) * (y - g)).sum();
        let along: f64 = terms.iter().map(|[f, g, _, _, n]| n * (f - g).powi(2)).sum();
        let beta = fixed.unwrap_or(if along > 1e-24 { (across / along).clamp(0.0, 1.0) } else { 0.0 });
        let error = |&[f, g, _, first, n]: &[f64; 5]| {
            let mixed = beta * f + (1.0 - beta) * g;
            2.0 * n * (if self == Self::Lsr1 { logistic(mixed + prior) } else { mixed } - first).powi(2)
        };
        (beta, terms.iter().map(error).sum())
    }
}

#[derive(Serialize, Deserialize)]
struct Node {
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

fn foim(logs: &Logs, codes: &[u16]) -> [f64; 2] {
    let mut scores = [0.0; 2];
    logs.write(codes, &[0.0; 2], &mut scores);
    scores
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
        let left_out: Vec<Vec<LeftOut>> =
            trials.iter().map(|trial| trial.left_out(groups).collect()).collect();
        let at = if self.lambda.is_some() {
            0
        } else {
            smoothing::best_lane(&smoothing::brier(left_out.iter().flatten(), &sizes))
        };
        let mut cases: Vec<(Evidence, &LeftOut)> = Vec::new();
        for (trial, left_out) in trials.iter().zip(&left_out) {
            let (pooled, rows) = (trial.counts.pooled(groups), trial.scored().rows());
            let (whole, reduced) = (pooled.logs(1.0, 0.0), pooled.logs(1.0, trial.removed()));
            cases.extend(left_out.iter().map(|case| {
                let mut densities = foim(&whole, rows[case.cell]);
                densities[case.group] = foim(&reduced, rows[case.cell])[case.group];
                (Evidence { fmm: [0, 1].map(|group| lane(case.densities[group], at)), foim: densities }, case)
            }));
        }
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
        let cells = Cells::of(sample);
        let (counts, class_sizes) = (cells.counts(), cells.sizes());
        let trials = Trial::all(sample, &cells, smoothing::lanes(self.lambda), job)?;
        let mut pending =
            vec![(0..class_sizes.len()).filter(|&class| class_sizes[class] > 0.0).collect::<Vec<_>>()];
        let mut nodes = Vec::new();
        while let Some(classes) = pending.pop() {
            if classes.len() > 1 {
                let (groups, affinity) = coupling::split(&cells, &counts, &classes, self.by_cells, job)?;
                let sizes =
                    groups.each_ref().map(|group| group.iter().map(|&class| class_sizes[class]).sum());
                let (rule, beta, lane) = self.combine(&trials, &groups, sizes);
                pending.extend(groups.iter().rev().cloned());
                nodes.push(Node { groups, sizes, affinity, rule, beta, lane });
            }
        }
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
        let (counts, shares) = (self.cells.counts(), log_shares(&self.cells.sizes()));
        let logs: Vec<Logs> =
            self.nodes.iter().map(|node| counts.pooled(&node.groups).logs(1.0, 0.0)).collect();
        let queries = frame.codes().rows(rows);
        let sums = self.cells.sums(&queries, smoothing::lanes(self.settings.lambda), job)?;
        job.blocks(&(0..queries.len()).collect::<Vec<_>>(), 256, shares.len(), |block, out: &mut [f64]| {
            for (&query, scores) in block.iter().zip(out.chunks_mut(shares.len())) {
                scores
                    .iter_mut()
                    .zip(&shares)
                    .for_each(|(score, &share)| *score = if share.is_finite() { -share } else { share });
                for (node, logs) in self.nodes.iter().zip(&logs) {
                    let fmm = [0, 1].map(|side| {
                        lane(sums.density(query, &node.groups[side], node.sizes[side], 0.0), node.lane)
                    });
                    let sides = node.rule.posteriors(
                        Evidence { fmm, foim: foim(logs, queries[query]) },
                        node.sizes,
                        node.beta,
                    );
                    for (group, side) in node.groups.iter().zip(sides) {
                        group.iter().for_each(|&class| scores[class] += side);
                    }
                }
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
            let how = node.map_or(String::new(), |node| format!("  [{}]", self.describe(node)));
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
