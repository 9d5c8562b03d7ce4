//! Models side by side: an index's values with their intervals.

use std::sync::Arc;

use super::{Figure, PANELS, panels_left_out};
use crate::base::numeric::extent;
use crate::evaluate::study::Results;
use crate::evaluate::{Comparison, Index};
use crate::output::chart::{Axis, Chart, Ink, Key, Mark, Panel};

/// The most models in one panel.
const MODELS: usize = 100;

/// A row for each model's value, lower end and upper end.
fn dots(index: &Index, models: &[String], values: &[[f64; 3]]) -> Vec<Mark> {
    let (best, mut marks) = (index.best_fitted(models, values.iter().map(|value| value[0])), Vec::new());
    for (model, &[value, low, high]) in
        values.iter().enumerate().take(MODELS).filter(|row| row.1[0].is_finite())
    {
        let (y, ink) = (model as f64, if best.contains(&model) { Ink::Accent } else { Ink::Dark });
        marks.extend((low <= high).then(|| Mark::Line {
            points: vec![[low, y], [high, y]],
            ink,
            dashed: false,
        }));
        marks.push(Mark::Point {
            at: [value, y],
            ink,
            ringed: false,
            count: 1,
            hover: format!("{value:.3}"),
        });
    }
    marks
}

fn model_axis(models: &[String]) -> Axis {
    Axis::named(&models[..models.len().min(MODELS)]).reversed()
}

fn finite<'a>(values: impl IntoIterator<Item = &'a f64>) -> (f64, f64) {
    extent(values.into_iter().copied().filter(|value| value.is_finite()))
}

pub fn comparison(compared: Arc<Comparison>) -> Figure {
    let table = compared.table();
    let draw = move || {
        let models: Vec<String> = compared.rows.iter().map(|row| row.0.clone()).collect();
        let panel = |(at, index): (usize, &&Index)| {
            let found = compared.rows.iter().map(|row| {
                row.1.as_ref().map_or([f64::NAN; 3], |found| [found[at].value, found[at].low, found[at].high])
            });
            let values: Vec<[f64; 3]> = found.collect();
            let title =
                format!("{}{}", index.name, if index.higher_is_better { "" } else { " (lower is better)" });
            Panel {
                title,
                x: Axis::numeric(finite(values.iter().flatten())),
                marks: dots(index, &models, &values),
                labels: Vec::new(),
            }
        };
        Chart {
            title: "Comparison".into(),
            subtitle: compared.title.clone(),
            y: model_axis(&models),
            panels: compared.indices.iter().enumerate().map(panel).collect(),
            caption: "Lines are 95% intervals; the best value is marked.".into(),
            ..Chart::default()
        }
    };
    Figure::new(table, draw).beside_its_table()
}

/// The first index, with a panel for each design.
pub fn study(results: Arc<Results>) -> Figure {
    let table = results.table();
    let draw = move || {
        let (index, models) = (results.indices[0], &results.models);
        let value = |(mean, se): (f64, f64)| [mean, mean - 2.0 * se, mean + 2.0 * se];
        let of_design = |design: usize| {
            (0..models.len()).map(|model| value(results.mean_and_se(design, model, 0))).collect()
        };
        let designs: Vec<Vec<[f64; 3]>> = (0..results.designs.len().min(PANELS)).map(of_design).collect();
        let limits = if index.name == "agree" { &results.limits[..designs.len()] } else { &[] };
        let x = Axis::numeric(finite(designs.iter().flatten().flatten().chain(limits)));
        let panel = |(design, values): (usize, &Vec<[f64; 3]>)| {
            let limit =
                limits.get(design).map(|&limit| Mark::rule([limit, -0.5], [limit, models.len() as f64]));
            let marks = limit.into_iter().chain(dots(index, models, values)).collect();
            Panel { title: results.design_name(design), x: x.clone(), marks, labels: Vec::new() }
        };
        Chart {
            title: "Study".into(),
            subtitle: results.title.clone(),
            x_title: format!("mean {}", index.name),
            y: model_axis(models),
            panels: designs.iter().enumerate().map(panel).collect(),
            keys: limits.first().map(|_| (Key::Dashes, "Bayes limit".into())).into_iter().collect(),
            caption: panels_left_out(results.designs.len(), "the table has all")
                + "Lines span two Monte Carlo standard errors each way; the best value is marked.",
            ..Chart::default()
        }
    };
    Figure::new(table, draw).beside_its_table()
}
