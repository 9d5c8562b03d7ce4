//! The indices. Each declares its range, its direction and when it is undefined.

use super::Confusion;
use super::probabilities::{self, Influence, Probabilities};
use crate::base::numeric::dot;
use crate::base::{Error, Result, text};

/// What an index is computed from. Both give a value that is not finite where it is undefined.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Counts(fn(&Confusion) -> f64),
    /// Of the counts, and biased in small samples by more than resampling shows.
    Association(fn(&Confusion) -> f64),
    Probabilities(fn(&Probabilities) -> Influence),
}

pub struct Index {
    pub name: &'static str,
    pub summary: &'static str,
    pub range: (f64, f64),
    pub higher_is_better: bool,
    /// When the index is 0/0.
    pub undefined: &'static str,
    pub(super) formula: Formula,
}

const UNIT: (f64, f64) = (0.0, 1.0);
const SIGNED: (f64, f64) = (-1.0, 1.0);
const ONE_CLASS: &str = "every case is given and predicted the same class";
const ONE_SIDED: &str = "only one class is given, or only one is predicted";
const NO_CASES: &str = "no case was scored";

const fn higher(
    name: &'static str,
    summary: &'static str,
    range: (f64, f64),
    undefined: &'static str,
    formula: Formula,
) -> Index {
    Index { name, summary, range, higher_is_better: true, undefined, formula }
}

const fn lower(
    name: &'static str,
    summary: &'static str,
    range: (f64, f64),
    undefined: &'static str,
    formula: Formula,
) -> Index {
    Index { higher_is_better: false, ..higher(name, summary, range, undefined, formula) }
}

/// Every index. The first [`DEFAULTS`] are shown unless others are named.
pub const INDICES: &[Index] = {
    use Formula::{Association, Counts, Probabilities};
    &[
        higher("agree", "Share of cases predicted as given", UNIT, NO_CASES, Counts(|m| m.hits() / m.total)),
        higher("kappa", "Cohen's kappa: agreement beyond chance", SIGNED, ONE_CLASS, Counts(kappa)),
        higher(
            "huberty",
            "Huberty's index: agreement beyond the largest class",
            (f64::NEG_INFINITY, 1.0),
            "only one class is given",
            Counts(huberty),
        ),
        higher("cramerv", "Cramér's V", UNIT, ONE_SIDED, Association(cramer)),
        higher(
            "adjrand",
            "Adjusted Rand index",
            SIGNED,
            "both labellings put all cases together, or all apart",
            Association(adjusted_rand),
        ),
        lower("nvi", "Normalised variation of information", UNIT, "there is only one case", Association(nvi)),
        higher("balanced", "Mean recall of the given classes", UNIT, NO_CASES, Counts(|m| mean_rate(m, 0))),
        higher("f1", "Macro F1", UNIT, NO_CASES, Counts(|m| mean_rate(m, 3))),
        higher("mcc", "Matthews correlation", SIGNED, ONE_SIDED, Counts(matthews)),
        higher("nmi", "Mutual information over the mean entropy", UNIT, ONE_CLASS, Association(nmi)),
        higher(
            "wkappa",
            "Kappa with quadratic weights",
            SIGNED,
            "only one class occurs, or cases are unclassified",
            Counts(weighted_kappa),
        ),
        lower(
            "brier",
            "Brier score, summed over classes",
            (0.0, 2.0),
            NO_CASES,
            Probabilities(probabilities::brier),
        ),
        lower(
            "logloss",
            "Mean of -ln p(given class)",
            (0.0, f64::INFINITY),
            NO_CASES,
            Probabilities(probabilities::log_loss),
        ),
        higher(
            "auc",
            "Area under the ROC curve, one against the rest, macro",
            UNIT,
            "only one class is given",
            Probabilities(probabilities::auc),
        ),
    ]
};

const DEFAULTS: usize = 6;

impl Index {
    /// The words that name indices.
    pub fn names() -> Vec<&'static str> {
        INDICES.iter().map(|index| index.name).chain(["all"]).collect()
    }

    /// The positions of the best of the models' values. The true rule never counts as the best.
    pub fn best_fitted(&self, models: &[String], values: impl Iterator<Item = f64>) -> Vec<usize> {
        let fitted: Vec<f64> = models
            .iter()
            .zip(values)
            .map(|(model, value)| if model == "bayes" { f64::NAN } else { value })
            .collect();
        self.best_among(&fitted).collect()
    }

    pub fn find(name: &str) -> Result<&'static Self> {
        let found = INDICES.iter().find(|index| index.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::unknown("index", name, Self::names()))
    }

    /// The named indices, each once; the default ones if none is named.
    pub fn choose<S: AsRef<str>>(names: &[S]) -> Result<Vec<&'static Self>> {
        let mut chosen: Vec<&Self> = INDICES[..if names.is_empty() { DEFAULTS } else { 0 }].iter().collect();
        for name in names.iter().map(AsRef::as_ref) {
            let named = if name.eq_ignore_ascii_case("all") {
                INDICES
            } else {
                std::slice::from_ref(Self::find(name)?)
            };
            for index in named {
                if chosen.iter().all(|other| other.name != index.name) {
                    chosen.push(index);
                }
            }
        }
        Ok(chosen)
    }

    /// The positions of the best values.
    pub(super) fn best_among(&self, values: &[f64]) -> impl Iterator<Item = usize> {
        let best =
            values.iter().copied().fold(f64::NAN, if self.higher_is_better { f64::max } else { f64::min });
        (0..values.len()).filter(move |&at| (values[at] - best).abs() < 1e-12)
    }

    pub(super) fn needs_probabilities(&self) -> bool {
        matches!(self.formula, Formula::Probabilities(_))
    }

    /// The value; NaN where it is undefined.
    pub(super) fn value(&self, counts: &Confusion, probabilities: Option<&Probabilities>) -> f64 {
        let value = match self.formula {
            Formula::Counts(formula) | Formula::Association(formula) => formula(counts),
            Formula::Probabilities(formula) => probabilities.map_or(f64::NAN, |p| formula(p).value),
        };
        if value.is_finite() { value.clamp(self.range.0, self.range.1) + 0.0 } else { f64::NAN }
    }
}

/// n² times the chance that a draw from `a` and one from `b` differ. Written so that it is exactly 0
/// when both hold one and the same class.
fn chance_of_differing(a: &[f64], b: &[f64]) -> f64 {
    let total: f64 = b.iter().sum();
    a.iter().zip(b).map(|(a, b)| a * (total - b)).sum()
}

fn kappa(m: &Confusion) -> f64 {
    (m.total * m.hits() - dot(&m.given, &m.predicted)) / chance_of_differing(&m.given, &m.predicted)
}

fn huberty(m: &Confusion) -> f64 {
    let largest = m.given.iter().copied().fold(0.0, f64::max);
    (m.hits() - largest) / (m.total - largest)
}

fn matthews(m: &Confusion) -> f64 {
    let spreads = chance_of_differing(&m.given, &m.given) * chance_of_differing(&m.predicted, &m.predicted);
    (m.total * m.hits() - dot(&m.given, &m.predicted)) / spreads.sqrt()
}

/// chi² / n = Σ n_ij² / (r_i c_j) - 1, summed as deviations so that independence gives exactly 0.
fn cramer(m: &Confusion) -> f64 {
    let used = |totals: &[f64]| totals.iter().filter(|&&total| total > 0.0).count();
    let excess = |&((row, column), count): &((u32, u32), f64)| {
        let margins = m.given[row as usize] * m.predicted[column as usize];
        count / m.total * (count * m.total - margins) / margins
    };
    let side = used(&m.given).min(used(&m.predicted));
    if side < 2 {
        f64::NAN
    } else {
        (m.cells.iter().map(excess).sum::<f64>().max(0.0) / (side - 1) as f64).sqrt()
    }
}

fn adjusted_rand(m: &Confusion) -> f64 {
    let pairs = |count: f64| count * (count - 1.0) / 2.0;
    let [given, predicted] =
        [&m.given, &m.predicted].map(|totals| totals.iter().copied().map(pairs).sum::<f64>());
    let expected = given * (predicted / pairs(m.total));
    (m.cells.iter().map(|cell| pairs(cell.1)).sum::<f64>() - expected)
        / (given.midpoint(predicted) - expected)
}

/// H(given) + H(predicted), and their joint entropy.
fn entropies(m: &Confusion) -> (f64, f64) {
    let term = |count: &f64| if *count > 0.0 { count / m.total * (m.total / count).ln() } else { 0.0 };
    let [given, predicted] = [&m.given, &m.predicted].map(|totals| totals.iter().map(term).sum::<f64>());
    (given + predicted, m.cells.iter().map(|cell| term(&cell.1)).sum())
}

fn nvi(m: &Confusion) -> f64 {
    let (apart, joint) = entropies(m);
    if m.total > 1.0 { (2.0 * joint - apart) / m.total.ln() } else { f64::NAN }
}

fn nmi(m: &Confusion) -> f64 {
    let (apart, joint) = entropies(m);
    2.0 * (apart - joint) / apart
}

/// The mean of one of [`Confusion::rates`] over the classes for which it is defined.
fn mean_rate(m: &Confusion, rate: usize) -> f64 {
    let rates = m.occurring().map(|class| m.rates(class)[rate]).filter(|rate| rate.is_finite());
    rates.clone().sum::<f64>() / rates.count() as f64
}

fn weighted_kappa(m: &Confusion) -> f64 {
    let numbers: Option<Vec<f64>> = m.classes.iter().map(|class| text::number(class)).collect();
    let mut values = vec![0.0; m.classes.len() + 1];
    for (rank, class) in m.occurring().enumerate() {
        values[class] = numbers.as_ref().map_or(rank as f64, |numbers| numbers[class]);
    }
    let [(given_mean, given_spread), (mean, spread)] = [&m.given, &m.predicted].map(|totals| {
        let mean = dot(totals, &values) / m.total;
        (mean, totals.iter().zip(&values).map(|(total, value)| total * (value - mean).powi(2)).sum::<f64>())
    });
    let apart = |&((row, column), count): &((u32, u32), f64)| {
        count * (values[row as usize] - values[column as usize]).powi(2)
    };
    let expected = given_spread + spread + m.total * (given_mean - mean).powi(2);
    if m.unclassified() > 0.0 || m.occurring().count() < 2 {
        f64::NAN
    } else {
        1.0 - m.cells.iter().map(apart).sum::<f64>() / expected
    }
}
