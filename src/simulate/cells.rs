//! The distribution on binary cells that has given means and correlations and lies nearest to Bahadur's.
//!
//! It is P(x) = p0(x) max(0, g(x)), where p0 is the independent product and g is quadratic in x. The
//! coefficients of g minimise the convex function ½ Σ p0 max(0, g)² - a·t, t being the wanted moments.
//! In the basis (1, x_p, x_p x_q) a product of two terms is again a set of variables, so g, the
//! gradient and the Hessian all come from sums over subsets, at P 2^P operations each.

use nalgebra::{DMatrix, DVector};

use crate::base::{Job, Result};

/// The probability of each cell under independence; bit p of a cell is variable p.
pub fn independent(theta: &[f64]) -> Vec<f64> {
    theta.iter().fold(vec![1.0], |cells, &theta| {
        cells.iter().map(|cell| cell * (1.0 - theta)).chain(cells.iter().map(|cell| cell * theta)).collect()
    })
}

/// Replaces each cell by the sum over its subsets or, if `upward`, its supersets.
fn accumulate(mut cells: Vec<f64>, upward: bool) -> Vec<f64> {
    for bit in 0..cells.len().trailing_zeros() {
        for block in cells.chunks_exact_mut(2 << bit) {
            let (without, with) = block.split_at_mut(1 << bit);
            let (to, from) = if upward { (without, with) } else { (with, without) };
            to.iter_mut().zip(from).for_each(|(to, from)| *to += *from);
        }
    }
    cells
}

/// The least and the greatest correlation that two Bernoulli variables can have.
pub fn pair_bounds(a: f64, b: f64) -> (f64, f64) {
    let correlation = |both: f64| (both - a * b) / (a * (1.0 - a) * b * (1.0 - b)).sqrt();
    (correlation((a + b - 1.0).max(0.0)), correlation(a.min(b)))
}

pub struct Solution {
    pub cells: Vec<f64>,
    /// How many cells Bahadur's own formula makes negative.
    pub negative: usize,
}

/// The distribution, or `None` if none has these moments.
pub fn solve(theta: &[f64], rho: &dyn Fn(usize, usize) -> f64, job: &Job) -> Result<Option<Solution>> {
    let mut terms = vec![(0, 1.0)];
    for (p, &a) in theta.iter().enumerate() {
        terms.push((1 << p, a));
        for (q, &b) in theta[..p].iter().enumerate() {
            let (low, high) = pair_bounds(a, b);
            if !(low - 1e-12..=high + 1e-12).contains(&rho(p, q)) {
                return Ok(None);
            }
            terms.push((1 << p | 1 << q, a * b + rho(p, q) * (a * (1.0 - a) * b * (1.0 - b)).sqrt()));
        }
    }
    let (size, p0) = (terms.len(), independent(theta));
    let target = DVector::from_iterator(size, terms.iter().map(|term| term.1));
    let gram = |weights: Vec<f64>| {
        let moments = accumulate(weights, true);
        DMatrix::from_fn(size, size, |i, j| moments[terms[i].0 | terms[j].0])
    };
    let bracket = |coefficients: &DVector<f64>| {
        let mut cells = vec![0.0; p0.len()];
        terms.iter().zip(coefficients).for_each(|(term, &coefficient)| cells[term.0] = coefficient);
        accumulate(cells, false)
    };
    let full = gram(p0.clone());
    let Some(mut a) = full.clone().cholesky().map(|factor| factor.solve(&target)) else { return Ok(None) };
    let mut g = bracket(&a);
    let negative = g.iter().filter(|&&g| g < -1e-12).count();
    for _ in 0..300 {
        job.check()?;
        let cells: Vec<f64> = p0.iter().zip(&g).map(|(p0, g)| p0 * g.max(0.0)).collect();
        let moments = accumulate(cells.clone(), true);
        let residual = DVector::from_fn(size, |i, _| target[i] - moments[terms[i].0]);
        if residual.amax() < 1e-12 {
            return Ok(Some(Solution { cells, negative }));
        }
        // Any distribution with these moments has E g = a·t, which cannot exceed the largest g.
        if a.dot(&target) > g.iter().copied().fold(f64::MIN, f64::max) + 1e-9 {
            return Ok(None);
        }
        let positive = p0.iter().zip(&g).map(|(&p0, &g)| if g > 0.0 { p0 } else { 0.0 }).collect();
        let ridge = (1e-3 * residual.amax()).max(1e-11);
        let Some(factor) = (gram(positive) + &full * ridge).cholesky() else { return Ok(None) };
        let step = factor.solve(&residual);
        let (change, gain) = (bracket(&step), step.dot(&residual));
        // The slope along the step. Unlike the objective itself it stays accurate near the solution.
        let slope = |length: f64| {
            let rise = |((p0, g), d): ((&f64, &f64), &f64)| p0 * d * ((g + length * d).max(0.0) - g.max(0.0));
            p0.iter().zip(&g).zip(&change).map(rise).sum::<f64>() - gain
        };
        let length =
            (0..50).map(|halvings| 0.5f64.powi(halvings)).find(|&length| slope(length) <= 0.2 * gain);
        let Some(length) = length else { break };
        a += step * length;
        g.iter_mut().zip(&change).for_each(|(g, change)| *g += length * change);
    }
    Ok(None)
}

/// The range of common correlations that are feasible, to two decimals.
pub fn feasible_range(theta: &[f64], job: &Job) -> Result<[f64; 2]> {
    let pairs =
        theta.iter().enumerate().flat_map(|(p, &a)| theta[..p].iter().map(move |&b| pair_bounds(a, b)));
    let (low, high) =
        pairs.fold((-1.0 / (theta.len() as f64 - 1.0), 1.0), |r: (f64, f64), b| (r.0.max(b.0), r.1.min(b.1)));
    let furthest = |bound: f64| -> Result<f64> {
        let (mut good, mut bad) = (0, (bound.abs() * 100.0) as i32 + 1);
        let mut next = bad - 1;
        while bad - good > 1 {
            let rho = f64::from(next).copysign(bound) / 100.0;
            *if solve(theta, &|_, _| rho, job)?.is_some() { &mut good } else { &mut bad } = next;
            next = (good + bad) / 2;
        }
        Ok(f64::from(good).copysign(bound) / 100.0)
    };
    Ok([furthest(low)?, furthest(high)?])
}
