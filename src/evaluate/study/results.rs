//! A study's results, and its tables.

use std::sync::Arc;

use super::sums::Sums;
use crate::base::{Cell, Style, Table, text};
use crate::evaluate::Index;

#[derive(Clone, Default)]
pub struct Results {
    pub title: String,
    /// The generator's options that were given, and each design's values of them.
    pub axes: Vec<String>,
    pub designs: Vec<Vec<String>>,
    /// Each design's Bayes agreement.
    pub limits: Vec<f64>,
    pub models: Vec<String>,
    pub indices: Vec<&'static Index>,
    pub(super) reps: usize,
    pub(super) keeps_replicates: bool,
    /// By design, then model, then index.
    pub(super) sums: Vec<Sums>,
    pub(super) identity: u64,
    pub shard: Option<(usize, usize)>,
}

/// An option's value: a number if it spells one.
fn option_cell(value: &str) -> Cell {
    value
        .parse()
        .map(Cell::Count)
        .unwrap_or_else(|_| text::number(value).map_or_else(|| value.into(), Cell::Number))
}

impl Results {
    fn sums(&self, design: usize, model: usize, index: usize) -> &Sums {
        &self.sums[(design * self.models.len() + model) * self.indices.len() + index]
    }

    /// The mean and its Monte Carlo standard error.
    pub fn mean_and_se(&self, design: usize, model: usize, index: usize) -> (f64, f64) {
        let sums = self.sums(design, model, index);
        (sums.mean(), sums.se())
    }

    /// One index for every design and model: the means, or every replicate if those were kept.
    pub fn values(&self, index: usize) -> Vec<f64> {
        let of_index = self.sums.iter().skip(index).step_by(self.indices.len());
        of_index
            .flat_map(|sums| if self.keeps_replicates { sums.values.clone() } else { vec![sums.mean()] })
            .collect()
    }

    /// A design by the options in which the designs differ.
    pub fn design_name(&self, design: usize) -> String {
        let varies = |&axis: &usize| {
            self.designs.len() == 1 || self.designs.iter().any(|other| other[axis] != self.designs[0][axis])
        };
        let options = (0..self.axes.len())
            .filter(varies)
            .map(|axis| format!("{}={}", self.axes[axis], self.designs[design][axis]));
        options.collect::<Vec<_>>().join(" ")
    }

    /// A table with `per_design` rows for each design, which starts with the design's options.
    fn by_design(self: &Arc<Self>, name: &str, per_design: usize) -> Table {
        let with = |table: Table, (axis, key): (usize, &String)| {
            let this = self.clone();
            table.lazy(key, move |row| option_cell(&this.designs[row / per_design][axis]))
        };
        let table =
            self.axes.iter().enumerate().fold(Table::new(name, self.designs.len() * per_design), with);
        table.styled(Style::Exact, &[]).titled(&self.title)
    }

    /// The options, `model` and `index`, with `per_cell` rows for each.
    fn by_cell(self: &Arc<Self>, per_cell: usize) -> Table {
        let (a, b, indices) = (self.clone(), self.clone(), self.indices.len());
        self.by_design("study", self.models.len() * indices * per_cell)
            .lazy("model", move |row| a.models[row / per_cell / indices % a.models.len()].clone())
            .lazy("index", move |row| b.indices[row / per_cell % indices].name)
    }

    pub(super) fn summary(self: &Arc<Self>) -> Table {
        let per_design = self.models.len() * self.indices.len();
        self.by_cell(1)
            .with("mean", self.sums.iter().map(Sums::mean))
            .with("sd", self.sums.iter().map(Sums::sd))
            .with("se", self.sums.iter().map(Sums::se))
            .with("undefined", self.sums.iter().map(|sums| sums.undefined))
            .with("limit", (0..self.sums.len()).map(|row| self.limits[row / per_design]))
    }

    /// A row for each design, model and index, and for each replicate if those were kept.
    pub fn table(self: &Arc<Self>) -> Table {
        let (this, reps) = (self.clone(), self.reps);
        match self.shard {
            Some(shard) => self.shard_table(shard),
            None if !self.keeps_replicates => self.summary(),
            None => self
                .by_cell(reps)
                .lazy("rep", move |row| row % reps + 1)
                .lazy("value", move |row| this.sums[row / reps].values[row % reps]),
        }
    }

    /// The means as a paper prints them: a row for each design and model, and a column for each index.
    pub fn wide(self: &Arc<Self>) -> Table {
        let (designs, models) = (self.designs.len(), self.models.len());
        let mut table =
            self.by_design("wide", models).with("model", self.models.iter().cycle().take(designs * models));
        for (at, index) in self.indices.iter().enumerate() {
            let means: Vec<f64> =
                (0..designs * models).map(|row| self.sums(row / models, row % models, at).mean()).collect();
            for (design, means) in means.chunks(models).enumerate().filter(|_| models > 1) {
                let best = index.best_fitted(&self.models, means.iter().copied());
                table.marked.extend(
                    best.into_iter().map(|model| (design * models + model, self.axes.len() + 1 + at)),
                );
            }
            table = table.with(index.name, means);
        }
        table.spelling_undefined()
    }

    /// The largest Monte Carlo standard error, and the number of undefined values.
    pub fn precision(&self) -> (f64, usize) {
        (
            self.sums.iter().map(Sums::se).fold(f64::NAN, f64::max),
            self.sums.iter().map(|sums| sums.undefined).sum(),
        )
    }
}
