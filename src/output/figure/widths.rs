//! The silhouette plot.

use std::sync::Arc;

use super::{Figure, POINTS, rows_by_class};
use crate::base::text::shorten;
use crate::base::{Table, row};
use crate::evaluate::Evaluation;
use crate::model::Predictions;
use crate::output::chart::{Axis, Chart, Fill, Ink, Key, Mark, Panel};

fn width(predictions: &Predictions, row: usize) -> Option<f64> {
    predictions.pac(row).map(|pac| 1.0 - 2.0 * pac)
}

fn mean(widths: &[(f64, u32)]) -> f64 {
    widths.iter().map(|case| case.0).sum::<f64>() / widths.len() as f64
}

/// The figure, and the mean width of each class.
pub fn silhouette(evaluation: &Arc<Evaluation>) -> (Figure, Table) {
    let (predictions, subtitle) = (evaluation.predictions().clone(), evaluation.description());
    let of_class = |rows: &Vec<u32>| {
        rows.iter().filter_map(|&row| Some((width(&predictions, row as usize)?, row))).collect()
    };
    let mut classes: Vec<Vec<(f64, u32)>> =
        rows_by_class(&predictions)[..predictions.classes.len()].iter().map(of_class).collect();
    let all = classes.concat();
    let (cases, overall) = (all.len(), mean(&all));
    let named = predictions.classes.iter().map(String::as_str).zip(&classes).chain([("all", &all)]);
    let means = Table::from_rows(
        "widths",
        &["class", "cases", "width"],
        named.map(|(name, class)| row![name, class.len(), mean(class)]).collect(),
    );
    let table =
        predictions.case_table("silhouette").of(&predictions, "predicted", |p, row| p.label(row).cloned());
    let table =
        table.of(&predictions, "pac", Predictions::pac).of(&predictions, "width", width).titled(&subtitle);
    let figure = Figure::new(table, move || {
        let (gap, step) =
            (cases as f64 * 0.15 / classes.len().max(6) as f64, cases.div_ceil(POINTS / 4).max(1));
        let (mut marks, mut ticks, mut top, mut least) = (Vec::new(), Vec::new(), gap, 0.0f64);
        for (class, widths) in classes.iter_mut().enumerate().filter(|class| !class.1.is_empty()) {
            widths.sort_by(|a, b| b.0.total_cmp(&a.0));
            ticks.push((
                top + widths.len() as f64 / 2.0,
                format!("{} ({:.2})", shorten(&predictions.classes[class], 22), mean(widths)),
            ));
            for bar in widths.chunks(step) {
                let (width, row) = bar[bar.len() - 1];
                let (y, hover) =
                    ([top, top + bar.len() as f64], shorten(&predictions.data.case_name(row as usize), 40));
                marks.push(Mark::Rect {
                    x: [0.0, width],
                    y,
                    fill: Fill::Solid(Ink::Class(class as u32)),
                    hover,
                });
                (top, least) = (y[1], least.min(width));
            }
            top += gap;
        }
        marks.push(Mark::rule([overall, 0.0], [overall, top]));
        Chart {
            title: "Silhouettes".into(),
            subtitle,
            x_title: "silhouette width, 1 − 2 PAC".into(),
            y: Axis { range: [top, 0.0], ticks, slots: None },
            panels: vec![Panel { x: Axis::numeric((least, 1.0)), marks, ..Panel::default() }],
            legend_title: "given".into(),
            classes: predictions.classes().to_vec(),
            keys: vec![(Key::Dashes, format!("mean width {overall:.2}"))],
            caption: "Each class's mean width is in brackets. A negative width is a misclassified case."
                .into(),
            ..Chart::default()
        }
    });
    (figure, means.titled("Mean silhouette width").spelling_undefined())
}
