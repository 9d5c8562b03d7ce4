//! From log scores to posteriors and labels, the same for every model.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::frame::Frame;
use super::interface::Fitted;
use super::spec::Spec;
use crate::base::numeric::{logistic, top_and_total};
use crate::base::text::count;
use crate::base::{Job, Remark, Result, Table};
use crate::data::{Dataset, MISSING};

/// The label of a case that a model looked at and left without a class.
pub(crate) const UNCLASSIFIED: u32 = MISSING - 1;

/// Posteriors that differ by no more than this are tied; so are two alternatives whose logs do.
pub(crate) const TIE: f64 = 1e-12;

/// Predictions for some rows, or for the distinct ones among them.
#[derive(Debug, Clone, Default)]
pub(super) struct Decided {
    labels: Vec<u32>,
    scores: Vec<f64>,
    doubts: Vec<Doubt>,
    /// For each row, the position of its prediction; `None` if that is its own position.
    places: Option<Vec<u32>>,
}

/// Why the scores alone did not decide a label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Doubt {
    None,
    Tied,
    Impossible,
}

/// Applies the priors of `spec` to a fitted model's scores, and picks labels. `sizes` are the numbers
/// of training cases by class. Equal rows of categories are predicted once.
pub(super) fn decide(
    spec: &Spec,
    fitted: &dyn Fitted,
    sizes: &[f64],
    frame: &Frame,
    rows: &[u32],
    job: &Job,
) -> Result<Decided> {
    let (distinct, places) = match spec.family.scores_slowly {
        true => Some(frame.patterns().distinct(rows)),
        false if spec.is_external() => None,
        false => frame.few_patterns(rows.len()).map(|patterns| patterns.all(rows)),
    }
    .unzip();
    let rows = distinct.as_deref().unwrap_or(rows);
    let prior =
        spec.prior(fitted.shares().as_deref().unwrap_or(sizes)).map_err(|error| error.about("prior"))?;
    let log_prior: Vec<f64> = prior.iter().map(|prior| prior.ln()).collect();
    let mut decided = Decided { scores: fitted.scores(frame, rows, job)?, places, ..Decided::default() };
    let leaves_ties = spec.options.is("ties", "none");
    decided.labels.reserve(decided.scores.len() / prior.len());
    decided.doubts.reserve(decided.labels.capacity());
    for scores in decided.scores.chunks_exact_mut(prior.len()) {
        let (mut best, mut top, mut second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (class, (score, log_prior)) in scores.iter_mut().zip(&log_prior).enumerate() {
            // A score that overflowed says nothing, so it counts as probability 0.
            let own = if *score < f64::INFINITY { *score + log_prior } else { f64::NEG_INFINITY };
            let lower = if own < top { own } else { top };
            (*score, best) = (own, select_unpredictable(own > top, class, best));
            (top, second) = (if own > top { own } else { top }, if lower > second { lower } else { second });
        }
        let impossible = top == f64::NEG_INFINITY;
        let mut tied = false;
        if impossible {
            scores.copy_from_slice(&log_prior);
        }
        if impossible || top - second < 1e-8 {
            (best, tied) = break_tie(scores, &prior);
        }
        decided.doubts.push(if impossible {
            Doubt::Impossible
        } else if tied {
            Doubt::Tied
        } else {
            Doubt::None
        });
        decided.labels.push(if leaves_ties && (tied || impossible) { UNCLASSIFIED } else { best as u32 });
    }
    if let Some(labels) = fitted.labels(frame, rows, &decided.scores, &prior)? {
        let kept = |(at, label): (usize, u32)| {
            decided.labels.get(at).copied().filter(|&l| l == UNCLASSIFIED).unwrap_or(label)
        };
        decided.labels =
            if leaves_ties { labels.into_iter().enumerate().map(kept).collect() } else { labels };
    }
    Ok(decided)
}

/// The top score, and the total of the odds against it. Added up in logs, large scores would round the total away.
fn norm(scores: &[f64]) -> [f64; 2] {
    top_and_total(scores.iter().copied())
}

fn probability(scores: &[f64], class: usize, [top, total]: [f64; 2]) -> f64 {
    scores.get(class).map_or(0.0, |score| (score - top).exp() / total)
}

/// Among the classes tied for the largest posterior, the first with the largest prior; and whether
/// there were several.
fn break_tie(scores: &[f64], prior: &[f64]) -> (usize, bool) {
    let norm @ [_, total] = norm(scores);
    let tied = (0..scores.len()).filter(|&class| total.recip() - probability(scores, class, norm) <= TIE);
    let best = tied.clone().reduce(|best, next| if prior[next] > prior[best] + TIE { next } else { best });
    (best.unwrap_or(0), tied.count() > 1)
}

/// A predicted label, and usually posteriors, for every case of a data set.
#[derive(Debug, Clone)]
pub struct Predictions {
    pub(crate) data: Arc<Dataset>,
    /// The model's classes, then any that only this data has.
    pub(crate) classes: Arc<Vec<String>>,
    pub(crate) given: Arc<Vec<u32>>,
    /// [`MISSING`] for a case that was left out.
    pub(crate) predicted: Vec<u32>,
    /// ln posterior plus a constant for each prediction, for the model's `width` classes; empty if there are none.
    scores: Vec<f64>,
    doubts: Vec<Doubt>,
    /// Each case's place among the scores and doubts; empty if they are in the cases' order.
    places: Vec<u32>,
    width: usize,
}

impl Predictions {
    pub(super) fn new(
        data: Arc<Dataset>,
        classes: Arc<Vec<String>>,
        width: usize,
        given: Arc<Vec<u32>>,
    ) -> Self {
        Self {
            data,
            classes,
            given,
            predicted: Vec::new(),
            scores: Vec::new(),
            places: Vec::new(),
            width,
            doubts: Vec::new(),
        }
    }

    pub(super) fn insert(&mut self, rows: &[u32], decided: Decided) {
        let (cases, width) = (self.data.rows(), self.width);
        let Decided { labels, scores, doubts, places } = decided;
        if rows.len() == cases && places.is_none() {
            (self.predicted, self.scores, self.doubts) = (labels, scores, doubts);
            return;
        }
        self.predicted.resize(cases, MISSING);
        self.places.resize(cases, 0);
        let (first, predicted, all_places) =
            (self.doubts.len() as u32, &mut self.predicted[..], &mut self.places[..]);
        if places.is_none() && first == 0 && !scores.is_empty() {
            self.scores.reserve_exact(cases * width);
        }
        for (&row, place) in rows.iter().zip(places.unwrap_or_else(|| (0..rows.len() as u32).collect())) {
            (predicted[row as usize], all_places[row as usize]) = (labels[place as usize], first + place);
        }
        self.scores.extend(scores);
        self.doubts.extend(doubts);
    }

    fn place(&self, row: usize) -> usize {
        self.places.get(row).map_or(row, |&place| place as usize)
    }

    /// The classes, in the order of [`Predictions::posterior`].
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    pub(crate) fn class_name(&self, code: u32) -> Option<&String> {
        self.classes.get(code as usize)
    }

    /// A case's predicted class, unless it was left out or unclassified.
    pub fn label(&self, row: usize) -> Option<&String> {
        self.class_name(*self.predicted.get(row)?)
    }

    pub(crate) fn has_scores(&self) -> bool {
        !self.scores.is_empty()
    }

    /// Whether a case has both a label and a prediction, and so counts in the indices.
    pub(crate) fn is_scored(&self, row: usize) -> bool {
        self.given[row] != MISSING && self.predicted[row] != MISSING
    }

    fn log_scores(&self, row: usize) -> Option<&[f64]> {
        let start = self.place(row) * self.width;
        self.scores
            .get(start..start + self.width)
            .filter(|_| self.predicted.get(row).is_some_and(|&label| label != MISSING))
    }

    /// A case's probability for each class, if it has them.
    pub fn posterior(&self, row: usize) -> Option<Vec<f64>> {
        self.probabilities(row).map(Vec::from_iter)
    }

    pub(crate) fn probabilities(&self, row: usize) -> Option<impl Iterator<Item = f64>> {
        let (scores, classes) = (self.log_scores(row)?, 0..self.classes.len());
        let norm = norm(scores);
        Some(classes.map(move |class| probability(scores, class, norm)))
    }

    /// The most probable class other than the given one, and the log odds of it against the given one.
    pub(crate) fn alternative(&self, row: usize) -> Option<(u32, f64)> {
        let (scores, given) =
            (self.log_scores(row)?, Some(self.given[row]).filter(|&given| given != MISSING)? as usize);
        let others = (0..scores.len()).filter(|&class| class != given);
        let other =
            others.reduce(|best, next| if scores[next] > scores[best] + TIE { next } else { best })?;
        Some((other as u32, scores[other] - scores.get(given).unwrap_or(&f64::NEG_INFINITY)))
    }

    /// The probability of the alternative class, given that it or the given class is right.
    pub fn pac(&self, row: usize) -> Option<f64> {
        self.alternative(row).map(|(_, log_odds)| logistic(log_odds))
    }

    pub(crate) fn alternative_name(&self, row: usize) -> Option<&String> {
        self.class_name(self.alternative(row)?.0)
    }

    /// Starts a table with the columns `case` and `given`.
    pub(crate) fn case_table(self: &Arc<Self>, name: &str) -> Table {
        Table::new(name, self.data.rows()).of(self, "case", |this, row| this.data.case_name(row)).of(
            self,
            "given",
            |this, row| this.class_name(this.given[row]).cloned(),
        )
    }

    /// A row for each case: `case`, `given`, `predicted` and a `p_CLASS` for each class.
    pub fn table(self: &Arc<Self>) -> Table {
        let (this, norms) = (self.clone(), Arc::new(std::sync::OnceLock::<Vec<_>>::new()));
        let table = self.case_table("predict").lazy("predicted", move |row| this.label(row).cloned());
        let classes = self.classes.iter().enumerate().filter(|_| self.has_scores());
        classes.fold(table, |table, (class, name)| {
            let (this, norms) = (self.clone(), norms.clone());
            table.lazy(&format!("p_{name}"), move |row| {
                let norms = norms.get_or_init(|| this.scores.chunks_exact(this.width).map(norm).collect());
                this.log_scores(row).map(|scores| probability(scores, class, norms[this.place(row)]))
            })
        })
    }

    /// Notes on ties, on cases that no class could have, and on cases left out.
    pub(crate) fn remarks(&self, spec: &Spec) -> Vec<Remark> {
        let left = spec.options.is("ties", "none");
        let outcome = |otherwise| if left { "left unclassified" } else { otherwise };
        let dropped = if spec.options.is("missing", "drop") {
            self.predicted.iter().filter(|&&p| p == MISSING).count()
        } else {
            0
        };
        let cases_with = |doubt: Doubt| {
            let rows = 0..if self.doubts.contains(&doubt) { self.predicted.len() } else { 0 };
            rows.filter(|&row| self.predicted[row] != MISSING && self.doubts[self.place(row)] == doubt)
                .count()
        };
        let notes = [
            (
                cases_with(Doubt::Tied),
                format!("tied between classes: {}", outcome("the larger prior won, then the first class")),
            ),
            (
                cases_with(Doubt::Impossible),
                format!("had probability 0 in every class: {}", outcome("the priors decided")),
            ),
            (dropped, "had missing predictors: not predicted or scored".into()),
        ];
        notes
            .into_iter()
            .filter(|note| note.0 > 0)
            .map(|(n, what)| Remark::Note(format!("{} {what}.", count(n, "case"))))
            .collect()
    }
}
