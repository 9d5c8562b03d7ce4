//! The cases on the discriminant plane.

use super::{Figure, POINTS, ink, rows_by_class, worst};
use crate::base::numeric::extent;
use crate::base::text::grouped;
use crate::diagnose::Projection;
use crate::output::chart::{Axis, Chart, Dot, Fill, Ink, Key, Mark, Panel, thin};

/// The most intervals drawn as rectangles; more would hide each other.
const RECTANGLES: usize = 80;

pub fn projection(plane: Projection, subtitle: String) -> Figure {
    Figure::new(plane.table().titled(&subtitle), move || {
        let (predictions, classes) = (&plane.predictions, plane.predictions.classes());
        // With one direction, each class has a strip, in which the golden ratio spreads the cases evenly.
        let strip = |row: usize| {
            [
                classes.len().min(predictions.given[row] as usize) as f64
                    + 0.7 * ((row as f64 * 0.618_034).fract() - 0.5),
                0.0,
            ]
        };
        let place = |row: usize| {
            [plane.places[0][row], plane.places.get(1).map_or_else(|| strip(row), |second| second[row])]
        };
        let ends =
            |row: usize| place(row).map(|[centre, range]| [centre - range / 2.0, centre + range / 2.0]);
        let dot = |row: usize| {
            let ringed = predictions.is_scored(row) && predictions.given[row] != predictions.predicted[row];
            Dot {
                at: place(row).map(|along| along[0]),
                ink: ink(predictions, predictions.given[row]),
                ringed,
                row,
            }
        };
        let dots: Vec<Dot> = (0..predictions.given.len())
            .map(dot)
            .filter(|dot| dot.at.iter().all(|at| at.is_finite()))
            .collect();
        let boxed: Vec<&Dot> = dots
            .iter()
            .step_by(dots.len().div_ceil(RECTANGLES).max(1))
            .filter(|_| plane.has_ranges())
            .collect();
        let axis = |along: usize| {
            Axis::numeric(extent(
                dots.iter().map(|dot| dot.at[along]).chain(boxed.iter().flat_map(|dot| ends(dot.row)[along])),
            ))
        };
        let rows = rows_by_class(predictions);
        let strips: Vec<&str> = classes
            .iter()
            .map(String::as_str)
            .chain((!rows[classes.len()].is_empty()).then_some("no label"))
            .collect();
        let (x, y) = (
            axis(0),
            if plane.places.len() > 1 {
                axis(1)
            } else {
                Axis { slots: None, ..Axis::named(&strips).reversed() }
            },
        );
        let rectangle = |dot: &&Dot| Mark::Rect {
            x: ends(dot.row)[0],
            y: ends(dot.row)[1],
            fill: Fill::Outline(dot.ink),
            hover: String::new(),
        };
        let mut marks: Vec<Mark> = boxed.iter().map(rectangle).collect();
        marks.extend(thin(dots.iter().copied(), [&x, &y], POINTS, |row| predictions.data.case_name(row)));
        for (class, rows) in (0..).zip(&rows[..classes.len()]) {
            let places: Vec<[f64; 2]> =
                rows.iter().map(|&row| dot(row as usize).at).filter(|at| at[0].is_finite()).collect();
            let at = [0, 1].map(|along| places.iter().map(|at| at[along] / places.len() as f64).sum());
            marks.extend((!places.is_empty()).then_some(Mark::Centre { at, ink: Ink::Class(class) }));
        }
        let wrong = dots
            .iter()
            .filter(|dot| dot.ringed)
            .map(|dot| (predictions.pac(dot.row).unwrap_or_default(), dot.at, dot.row));
        let direction = |at: usize| {
            plane.shares.get(at).map(|share| {
                format!("direction {} ({:.0}% of the separation)", at + 1, 100.0 * share.max(0.0))
            })
        };
        let sample = if boxed.len() < dots.len() {
            format!(" of {} of the cases", grouped(boxed.len()))
        } else {
            String::new()
        };
        let rectangles = if boxed.is_empty() {
            String::new()
        } else {
            format!(" Points are centres; rectangles are the intervals{sample}.")
        };
        Chart {
            title: "Discriminant plane".into(),
            subtitle,
            x_title: direction(0).unwrap_or_default(),
            y_title: direction(1).unwrap_or_default(),
            y,
            panels: vec![Panel { title: String::new(), x, marks, labels: worst(predictions, wrong, 6) }],
            legend_title: "given".into(),
            classes: classes.to_vec(),
            keys: vec![(Key::Ring, "misclassified".into())],
            caption: format!("The bold marks are the class means.{rectangles}"),
        }
    })
}
