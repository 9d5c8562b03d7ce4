//! The indices that need each case's probabilities.

use rayon::prelude::*;

use crate::model::Predictions;

/// So many classes are ranked in parallel, each in memory of its own.
const CLASSES_AT_ONCE: usize = 8;

/// The posteriors of the scored cases.
pub struct Probabilities {
    pub rows: Vec<u32>,
    given: Vec<usize>,
    cells: Vec<f64>,
    width: usize,
}

/// A value, and what each case adds to its error: the terms sum to 0, and their squares to its variance.
pub struct Influence {
    pub value: f64,
    pub terms: Vec<f64>,
    /// How far one more case could plausibly move the value; it keeps an interval from having no width.
    pub step: f64,
}

impl Probabilities {
    /// Of the scored cases among `rows`, or among all; `None` if there are only labels.
    pub fn of(predictions: &Predictions, rows: Option<&[u32]>) -> Option<Self> {
        let mut rows = rows.map_or_else(|| (0..predictions.given.len() as u32).collect(), <[u32]>::to_vec);
        rows.retain(|&row| predictions.is_scored(row as usize));
        let width = predictions.has_scores().then_some(predictions.classes.len())?;
        let mut cells = vec![0.0; rows.len() * width];
        cells.par_chunks_mut(width).zip(&rows).with_min_len(1 << 12).for_each(|(cells, &row)| {
            cells
                .iter_mut()
                .zip(predictions.probabilities(row as usize).into_iter().flatten())
                .for_each(|(cell, p)| *cell = p);
        });
        let given = rows.iter().map(|&row| predictions.given[row as usize] as usize).collect();
        Some(Self { rows, given, cells, width })
    }

    fn mean_loss(&self, loss: impl Fn(&[f64], usize) -> f64) -> Influence {
        let losses: Vec<f64> =
            self.cells.chunks_exact(self.width).zip(&self.given).map(|(p, &given)| loss(p, given)).collect();
        let cases = losses.len() as f64;
        let value = losses.iter().sum::<f64>() / cases;
        Influence {
            value,
            terms: losses.iter().map(|loss| (loss - value) / cases).collect(),
            step: 1.0 / cases,
        }
    }
}

pub fn brier(p: &Probabilities) -> Influence {
    p.mean_loss(|p, given| {
        p.iter().enumerate().map(|(class, p)| (p - f64::from(class == given)).powi(2)).sum()
    })
}

/// Probabilities are floored at machine precision, as in scikit-learn.
pub fn log_loss(p: &Probabilities) -> Influence {
    p.mean_loss(|p, given| -p[given].max(f64::EPSILON).ln())
}

/// The area of one class of some `size` against the rest, and its terms.
fn one_against_rest(p: &Probabilities, class: usize, size: usize) -> (f64, Vec<f64>) {
    let cases = p.given.len();
    let keyed =
        |case: usize| (p.cells[case * p.width + class].to_bits(), case as u32, p.given[case] == class);
    let mut order = Vec::from_fn(cases, keyed);
    order.sort_unstable_by_key(|case| case.0);
    let totals = [(cases - size) as f64, size as f64];
    let (mut below, mut terms, mut area) = ([0.0; 2], vec![0.0; cases], 0.0);
    // Equal vote shares differ in their last bits once they have been through logs and priors.
    let is_tied = |[a, b]: [f64; 2]| b - a <= 1e-13 * a.min(1.0 - b);
    for tied in order.chunk_by(|a, b| a.0 == b.0 || is_tied([a.0, b.0].map(f64::from_bits))) {
        let members = tied.iter().filter(|case| case.2).count() as f64;
        let others = tied.len() as f64 - members;
        let placement = [1.0 - (below[1] + members / 2.0) / totals[1], (below[0] + others / 2.0) / totals[0]];
        tied.iter()
            .for_each(|&(_, case, is_member)| terms[case as usize] = placement[usize::from(is_member)]);
        area += members * (below[0] + others / 2.0);
        below = [below[0] + others, below[1] + members];
    }
    area /= totals[0] * totals[1];
    for (term, &given) in terms.iter_mut().zip(&p.given) {
        *term = (*term - area) / totals[usize::from(given == class)];
    }
    (area, terms)
}

/// The terms are DeLong's placements.
pub fn auc(p: &Probabilities) -> Influence {
    let cases = p.given.len();
    let mut sizes = vec![0; p.width];
    p.given.iter().for_each(|&given| sizes[given] += 1);
    let classes: Vec<usize> = (0..p.width).filter(|&class| (1..cases).contains(&sizes[class])).collect();
    let (weight, mut value, mut terms) = (1.0 / classes.len() as f64, 0.0, vec![0.0; cases]);
    for classes in classes.chunks(CLASSES_AT_ONCE) {
        let found = classes
            .par_iter()
            .with_min_len((1 << 12) / cases)
            .map(|&class| one_against_rest(p, class, sizes[class]));
        for (area, own) in found.collect::<Vec<_>>() {
            value += area;
            terms.iter_mut().zip(own).for_each(|(term, own)| *term += weight * own);
        }
    }
    let step = classes.iter().map(|&class| (0.5 * weight / sizes[class] as f64).powi(2)).sum::<f64>().sqrt();
    Influence { value: value * weight, terms, step }
}
