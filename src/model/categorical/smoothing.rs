//! Choosing lambda by the leave-one-out Brier score.

use super::kernel::{Cells, Sums};
use super::lanes::{LOG_ZERO, Lanes, exp};
use crate::base::{Kind, Opt};

pub const LAMBDA: Opt =
    Opt::new("lambda", Kind::Number(0.5, 1.0), "smoothing, from 1 (observed frequencies) to 0.5 (uniform)")
        .or(&["auto"])
        .default("auto");

/// The values that `auto` tries, in order of preference.
pub const GRID: [f64; 8] = [1.0, 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.55];

/// The lanes for a given lambda, or for `auto`.
pub fn lanes(lambda: Option<f64>) -> [f64; 8] {
    lambda.map_or(GRID, |lambda| [lambda; 8])
}

/// The training cases of one cell and one group, and each group's log density without one of them.
pub struct LeftOut {
    pub cell: usize,
    pub group: usize,
    pub cases: f64,
    pub densities: Vec<Lanes>,
}

/// Leaves out each training case of `groups` of classes in turn. `sums` are those of the cells themselves.
pub fn leave_one_out<'a>(
    cells: &'a Cells,
    sums: &'a Sums,
    groups: &'a [Vec<usize>],
    sizes: &'a [f64],
) -> impl Iterator<Item = LeftOut> {
    let mut occupied: Vec<u32> =
        groups.iter().flatten().flat_map(|&class| &cells.members[class]).map(|member| member.0).collect();
    occupied.sort_unstable();
    occupied.dedup();
    occupied.into_iter().flat_map(move |cell| {
        let cell = cell as usize;
        let density = move |group: usize, removed| sums.density(cell, &groups[group], sizes[group], removed);
        let whole: Vec<Lanes> = (0..groups.len()).map(|group| density(group, 0.0)).collect();
        let present = groups
            .iter()
            .map(move |group| sums.equal(cell, group))
            .enumerate()
            .filter(|&(_, cases)| cases > 0.0);
        present.map(move |(group, cases)| {
            let mut densities = whole.clone();
            densities[group] = density(group, 1.0);
            LeftOut { cell, group, cases, densities }
        })
    })
}

/// The Brier score of each lane, summed over cases and groups, with the priors held fixed.
pub fn brier(left_out: impl Iterator<Item = impl std::borrow::Borrow<LeftOut>>, sizes: &[f64]) -> [f64; 8] {
    let (mut total, mut weights) = (Lanes::ZERO, Vec::new());
    for case in left_out {
        let case = case.borrow();
        // Where every density is zero they all become equal here, which leaves the priors.
        let floored = case.densities.iter().map(|density| density.fast_max(Lanes::splat(LOG_ZERO / 2.0)));
        let best = floored.clone().fold(Lanes::splat(LOG_ZERO), Lanes::fast_max);
        weights.clear();
        weights.extend(floored.zip(sizes).map(|(density, &size)| exp(density - best) * size));
        let sum = weights.iter().fold(Lanes::ZERO, |sum, &weight| sum + weight);
        let squares = weights.iter().fold(Lanes::ZERO, |squares, &weight| squares + weight * weight);
        total += (squares / (sum * sum) - weights[case.group] * 2.0 / sum + 1.0) * case.cases;
    }
    total.to_array()
}

/// The first lane with the least score, rounded to nine places.
pub fn best_lane(brier: &[f64; 8]) -> usize {
    crate::base::numeric::argmax(brier.iter().map(|score| -(score * 1e9).round()))
}
