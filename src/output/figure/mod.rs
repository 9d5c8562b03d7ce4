//! The figures: each turns a result into a chart.

mod classmap;
mod counts;
mod indices;
mod plane;
mod widths;

use std::sync::{Arc, LazyLock};

pub(crate) use classmap::{classmap, qresid};
pub(crate) use counts::{heat_map, mosaic};
pub(crate) use indices::{comparison, study};
pub(crate) use plane::projection;
pub(crate) use widths::silhouette;

use super::chart::{Chart, Fonts, Ink};
use crate::base::{Remark, Result, Table, text};
use crate::model::Predictions;

/// The most points in one figure; past it, near ones merge.
const POINTS: usize = 6_000;
/// The most panels in one figure.
const PANELS: usize = 30;

type Drawing = LazyLock<Chart, Box<dyn FnOnce() -> Chart + Send>>;

/// A picture and the data behind it. The picture is drawn when it is first asked for.
#[derive(Clone)]
pub struct Figure {
    table: Table,
    chart: Arc<Drawing>,
    pub(crate) fonts: Fonts,
    /// Whether the same statement also gives the data as a table.
    pub(crate) repeats_a_table: bool,
}

impl Figure {
    fn new(table: Table, draw: impl FnOnce() -> Chart + Send + 'static) -> Self {
        Self {
            table,
            chart: Arc::new(LazyLock::new(Box::new(draw))),
            fonts: Fonts::default(),
            repeats_a_table: false,
        }
    }

    fn beside_its_table(self) -> Self {
        Self { repeats_a_table: true, ..self }
    }

    pub(crate) fn chart(&self) -> &Chart {
        &self.chart
    }

    /// The data behind the figure.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        self.chart.svg(&self.fonts)
    }

    /// The figure as a PNG file's bytes.
    pub fn png(&self, dots_per_inch: f32) -> Result<Vec<u8>> {
        self.fonts.png(&self.svg(), dots_per_inch)
    }

    /// The figure as a PDF file's bytes.
    pub fn pdf(&self) -> Result<Vec<u8>> {
        self.fonts.pdf(&self.svg())
    }

    /// A warning, if the fonts cannot draw some of the text.
    pub(crate) fn missing_glyphs(&self) -> Option<Remark> {
        let svg = self.svg();
        let drawn: String = svg.lines().filter(|line| line.starts_with("<text")).collect();
        let lacking = Some(self.fonts.lacking(&drawn)).filter(|lacking| !lacking.is_empty())?;
        let lacking = text::shorten(&lacking, 12);
        Some(Remark::Warning(format!(
            "The font has no glyph for {lacking}. Name a font that has, as in font=\"NotoSansCJK-Regular.ttc\"."
        )))
    }
}

/// The colour of a class, or grey for none.
fn ink(predictions: &Predictions, class: u32) -> Ink {
    if predictions.class_name(class).is_some() { Ink::Class(class) } else { Ink::Grey }
}

/// The rows of each given class, and last those without a label.
fn rows_by_class(predictions: &Predictions) -> Vec<Vec<u32>> {
    let classes = predictions.classes.len();
    let mut rows = vec![Vec::new(); classes + 1];
    (0..).zip(predictions.given.iter()).for_each(|(row, &given)| rows[classes.min(given as usize)].push(row));
    rows
}

/// The names of the `most` cases of highest badness, with their places.
fn worst(
    predictions: &Predictions,
    cases: impl Iterator<Item = (f64, [f64; 2], usize)>,
    most: usize,
) -> Vec<([f64; 2], String)> {
    let mut cases: Vec<_> = cases.collect();
    cases.sort_by(|a, b| b.0.total_cmp(&a.0));
    cases
        .iter()
        .take(most)
        .map(|&(_, at, row)| (at, text::shorten(&predictions.data.case_name(row), 30)))
        .collect()
}

/// A sentence for a figure that shows only its first panels.
fn panels_left_out(panels: usize, advice: &str) -> String {
    if panels > PANELS { format!("The first {PANELS} of {panels} panels; {advice}. ") } else { String::new() }
}
