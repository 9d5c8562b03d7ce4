//! PAC against farness, and against a variable.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Figure, PANELS, POINTS, ink, panels_left_out, rows_by_class, worst};
use crate::base::numeric::{extent, normal_cdf, normal_quantile};
use crate::base::text::{count, grouped};
use crate::base::{Error, Result, Style, text};
use crate::data::{Column, MISSING};
use crate::diagnose::ClassMap;
use crate::evaluate::Evaluation;
use crate::output::chart::{Axis, Chart, Dot, Fill, Ink, Key, Mark, Panel, thin};

fn pac_axis() -> Axis {
    let ticks = [0.0, 0.25, 0.5, 0.75, 1.0].map(|pac: f64| (pac, pac.to_string()));
    Axis { range: [-0.045, 1.045], ticks: ticks.into(), slots: None }
}

/// The region in which the given class is the more probable.
fn shade(x: &Axis) -> Mark {
    Mark::Rect { x: x.range, y: [-1.0, 0.5], fill: Fill::Shade, hover: String::new() }
}

/// Farness on a scale from 0 to 4 that spreads its upper tail.
fn stretched(farness: f64) -> f64 {
    static TOP: std::sync::LazyLock<f64> = std::sync::LazyLock::new(|| normal_cdf(4.0) - 0.5);
    normal_quantile(0.5 + farness * *TOP)
}

fn farness_axis() -> Axis {
    let ticks =
        [0.0, 0.5, 0.75, 0.9, 0.99, 0.999, 1.0].map(|farness: f64| (stretched(farness), farness.to_string()));
    Axis { range: [-0.17, 4.17], ticks: ticks.into(), slots: None }
}

impl ClassMap {
    /// The class map, with a panel for each class.
    pub fn figure(&self) -> Figure {
        figure(self, None)
    }
}

/// The class map of the named classes, or of all.
pub fn classmap(map: &ClassMap, names: &[String]) -> Result<Figure> {
    let classes = map.predictions().classes();
    let find = |name: &String| {
        text::position(name, classes.iter().map(String::as_str))
            .ok_or_else(|| Error::unknown("class", name, classes))
    };
    let chosen: indexmap::IndexSet<usize> = names.iter().map(find).collect::<Result<_>>()?;
    Ok(figure(map, (!chosen.is_empty()).then(|| chosen.into_iter().collect())))
}

fn figure(map: &ClassMap, chosen: Option<Vec<usize>>) -> Figure {
    let given = &map.predictions().given;
    let rows = chosen.as_ref().map(|chosen| {
        (0..given.len() as u32).filter(|&row| chosen.contains(&(given[row as usize] as usize))).collect()
    });
    let (table, map) = (map.table_of(rows.map(Arc::new)), map.clone());
    Figure::new(table, move || {
        let (predictions, rows) = (map.predictions(), rows_by_class(map.predictions()));
        let mut shown =
            chosen.unwrap_or_else(|| (0..rows.len()).filter(|&class| !rows[class].is_empty()).collect());
        let mut caption = panels_left_out(shown.len(), "name the classes to see others");
        shown.truncate(PANELS);
        let panels = shown.par_iter().map(|&class| panel(&map, class, &rows[class], shown.len())).collect();
        if shown.contains(&predictions.classes.len()) {
            caption += "Cases without a label stand at their overall farness and at 1 minus their largest posterior.";
        }
        let keys = [
            (Key::Ring, "outlier, far from every class".into()),
            (Key::Dashes, format!("cutoff {}", map.cutoff)),
        ];
        Chart {
            title: "Class map".into(),
            subtitle: map.evaluation.description(),
            x_title: if map.has_farness() {
                "farness from the given class"
            } else {
                "the cases of the class, in the data's order"
            }
            .into(),
            y_title: "P(alternative class), PAC".into(),
            y: pac_axis(),
            panels,
            legend_title: "predicted".into(),
            classes: predictions.classes().to_vec(),
            keys: keys.into_iter().filter(|_| map.has_farness()).collect(),
            caption,
        }
    })
}

fn panel(map: &ClassMap, class: usize, rows: &[u32], panels: usize) -> Panel {
    let (predictions, name) = (map.predictions(), map.predictions().class_name(class as u32));
    let x = if map.has_farness() { farness_axis() } else { Axis::numeric((1.0, rows.len() as f64)) };
    let dot = |(place, &row): (usize, &u32)| {
        let row = row as usize;
        let (pac, farness) = match name {
            Some(_) => (predictions.pac(row)?, map.farness(row)),
            None => (1.0 - predictions.posterior(row)?.into_iter().fold(0.0, f64::max), map.overall(row)),
        };
        let at = [if map.has_farness() { stretched(farness?) } else { place as f64 + 1.0 }, pac];
        Some(Dot {
            at,
            ink: ink(predictions, predictions.predicted[row]),
            ringed: map.is_outlier(row) == Some(true),
            row,
        })
    };
    let dots: Vec<Dot> = rows.iter().enumerate().filter_map(dot).collect();
    let (cutoff, mut marks) = (stretched(map.cutoff), vec![shade(&x)]);
    marks.extend(map.has_farness().then(|| Mark::rule([cutoff, -0.045], [cutoff, 1.045])));
    // The many colours of the upper half must not coarsen the lower, which holds most cases.
    for half in <[Vec<Dot>; 2]>::from(dots.iter().partition(|dot| dot.at[1] <= 0.5)) {
        marks.extend(thin(half.into_iter(), [&x, &pac_axis()], POINTS / panels / 2, |row| {
            predictions.data.case_name(row)
        }));
    }
    let badness = |dot: &Dot| {
        dot.at[1] + if map.has_farness() { dot.at[0] / 8.0 } else { 0.0 } + f64::from(dot.ringed) / 2.0
    };
    let flagged =
        dots.iter().filter(|dot| dot.ringed || dot.at[1] > 0.5).map(|dot| (badness(dot), dot.at, dot.row));
    let size = if dots.len() < rows.len() {
        format!("{} of {} drawn", grouped(dots.len()), grouped(rows.len()))
    } else {
        count(rows.len(), "case")
    };
    let title = format!("{} ({size})", text::shorten(name.map_or("no label", String::as_str), 40));
    Panel { title, labels: worst(predictions, flagged, if panels > 9 { 2 } else { 5 }), x, marks }
}

/// The quasi residual plot: PAC against one variable, with its mean along the variable.
pub fn qresid(evaluation: &Arc<Evaluation>, column: Column) -> Figure {
    let (evaluation, values) = (evaluation.clone(), column.values.clone());
    let table =
        evaluation
            .predictions()
            .case_table("qresid")
            .of(evaluation.predictions(), "predicted", |p, row| p.label(row).cloned());
    let table = table.of(&values, "value", |values, row| values.cell(row)).styled(Style::Exact, &["value"]);
    let table =
        table.of(evaluation.predictions(), "pac", |p, row| p.pac(row)).titled(evaluation.description());
    Figure::new(table, move || {
        let (predictions, levels) = (evaluation.predictions(), values.categories());
        let position = |row: usize| match levels {
            Some(levels) => Some(levels.codes[row]).filter(|&code| code != MISSING).map(f64::from),
            None => Some(values.point(row)).filter(|value| !value.is_nan()),
        };
        let dot = |row: usize| {
            Some(Dot {
                at: [position(row)?, predictions.pac(row)?],
                ink: ink(predictions, predictions.given[row]),
                ringed: false,
                row,
            })
        };
        let dots: Vec<Dot> = (0..predictions.given.len()).filter_map(dot).collect();
        let x = levels.map_or_else(
            || Axis::numeric(extent(dots.iter().map(|dot| dot.at[0]))),
            |levels| Axis::named(levels.levels()),
        );
        let mut marks = vec![shade(&x)];
        marks.extend(thin(dots.iter().copied(), [&x, &pac_axis()], POINTS, |row| {
            predictions.data.case_name(row)
        }));
        marks.extend(trend(dots.iter().map(|dot| dot.at).collect(), levels.is_some()));
        let labels = worst(
            predictions,
            dots.iter().filter(|dot| dot.at[1] > 0.5).map(|dot| (dot.at[1], dot.at, dot.row)),
            8,
        );
        Chart {
            title: "Quasi residual plot".into(),
            subtitle: evaluation.description(),
            x_title: column.name + if values.type_name() == "interval" { " (centre)" } else { "" },
            y_title: "P(alternative class), PAC".into(),
            y: pac_axis(),
            panels: vec![Panel { title: String::new(), x, marks, labels }],
            legend_title: "given".into(),
            classes: predictions.classes().to_vec(),
            caption: format!(
                "The line is the mean PAC in each {}.",
                if levels.is_some() { "category" } else { "tenth of the cases" }
            ),
            keys: Vec::new(),
        }
    })
}

fn trend(mut places: Vec<[f64; 2]>, by_category: bool) -> Vec<Mark> {
    places.par_sort_by(|a, b| a[0].total_cmp(&b[0]));
    let mean = |part: &[[f64; 2]]| {
        [0, 1].map(|axis| part.iter().map(|at| at[axis] / part.len() as f64).sum::<f64>())
    };
    let line = |points| Mark::Line { points, ink: Ink::Dark, dashed: false };
    if by_category {
        let means = places.chunk_by(|a, b| a[0] == b[0]).map(mean).take(POINTS / 4);
        return means.map(|[x, y]| line(vec![[x - 0.3, y], [x + 0.3, y]])).collect();
    }
    // Cases with equal values stay in one part, so that their order in the file does not show.
    let (size, mut means, mut rest) = (places.len().div_ceil(10).max(1), Vec::new(), &places[..]);
    while let Some(last) = rest.get(size - 1).or(rest.last()) {
        let (part, after) = rest.split_at(rest.partition_point(|at| at[0] <= last[0]));
        means.push(mean(part));
        rest = after;
    }
    vec![line(means)]
}
