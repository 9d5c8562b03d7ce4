//! A figure as panels of marks in data units, and its drawing as SVG and as text.

mod font;
mod labels;
mod raster;
mod svg;
mod text;
mod thin;

pub use font::Fonts;
pub use thin::{Dot, thin};

use crate::base::text::rounded;

#[derive(Default)]
pub struct Chart {
    pub title: String,
    pub subtitle: String,
    pub x_title: String,
    pub y_title: String,
    /// The vertical axis, which all panels share.
    pub y: Axis,
    pub panels: Vec<Panel>,
    /// What the colours stand for, and the classes in their order.
    pub legend_title: String,
    pub classes: Vec<String>,
    /// What the other marks mean.
    pub keys: Vec<(Key, String)>,
    pub caption: String,
}

#[derive(Default)]
pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub marks: Vec<Mark>,
    /// Places to name, the most important first.
    pub labels: Vec<([f64; 2], String)>,
}

#[derive(Clone, Default)]
pub struct Axis {
    /// The values at the left or bottom end, and at the other.
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
    /// The number of equal slots, if the ticks name categories.
    pub slots: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ink {
    Class(u32),
    Grey,
    Dark,
    Accent,
}

#[derive(Clone, Copy)]
pub enum Fill {
    Solid(Ink),
    Outline(Ink),
    /// The background of a region.
    Shade,
    /// From white at 0 to dark blue at 1.
    Heat(f64),
}

#[derive(Clone, Copy)]
pub enum Key {
    Ring,
    Dashes,
    Size,
}

pub enum Mark {
    Rect {
        x: [f64; 2],
        y: [f64; 2],
        fill: Fill,
        hover: String,
    },
    Line {
        points: Vec<[f64; 2]>,
        ink: Ink,
        dashed: bool,
    },
    /// `count` cases in one place.
    Point {
        at: [f64; 2],
        ink: Ink,
        ringed: bool,
        count: usize,
        hover: String,
    },
    /// The centre of a class.
    Centre {
        at: [f64; 2],
        ink: Ink,
    },
    Text {
        at: [f64; 2],
        text: String,
        light: bool,
    },
}

impl Mark {
    pub fn rule(from: [f64; 2], to: [f64; 2]) -> Self {
        Self::Line { points: vec![from, to], ink: Ink::Grey, dashed: true }
    }
}

impl Axis {
    /// An axis a little wider than `low` to `high`, with round ticks.
    pub fn numeric((low, high): (f64, f64)) -> Self {
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let half = high / 2.0 - low / 2.0;
        let margin = if half > low.abs() * 1e-12 { half * 0.08 } else { (low.abs() * 0.1).max(0.1) };
        let range = [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)];
        let rough = range[1] / 6.0 - range[0] / 6.0;
        let unit = 10f64.powf(rough.log10().floor());
        let step = unit * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * unit >= rough).unwrap_or(10.0);
        let values = (0..12)
            .map(|at| ((range[0] / step).ceil() + f64::from(at)) * step)
            .filter(|&value| value <= range[1]);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let label = |value: f64| {
            if (1e-6..1e8).contains(&step) { format!("{:.decimals$}", value + 0.0) } else { rounded(value) }
        };
        Self {
            range,
            ticks: values.map(|value| (value, label(value).replace('-', "−"))).collect(),
            slots: None,
        }
    }

    /// A slot for each name, at 0, 1, 2 and so on.
    pub fn named<S: ToString>(names: &[S]) -> Self {
        let ticks = names.iter().enumerate().map(|(at, name)| (at as f64, name.to_string())).collect();
        Self { range: [-0.5, names.len() as f64 - 0.5], ticks, slots: Some(names.len()) }
    }

    pub fn reversed(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }

    /// Where a value lies, from 0 at the start to 1 at the end.
    pub fn share(&self, value: f64) -> f64 {
        let [from, to] = self.range.map(|end| end / 2.0);
        ((value / 2.0 - from) / (to - from)).clamp(0.0, 1.0)
    }
}

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const PALETTE: [[u8; 3]; 8] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [213, 94, 0],
    [86, 180, 233],
    [200, 185, 30],
    [70, 70, 70],
];

impl Ink {
    fn rgb(self) -> [u8; 3] {
        match self {
            Self::Class(class) => {
                // Later rounds of the palette are lighter or darker, and points take another shape too.
                let (towards, share) = [(0.0, 0.0), (255.0, 0.45), (0.0, 0.4), (255.0, 0.68)]
                    [class as usize / PALETTE.len() % 4];
                PALETTE[class as usize % PALETTE.len()]
                    .map(|part| (f64::from(part) * (1.0 - share) + towards * share) as u8)
            }
            Self::Grey => [130; 3],
            Self::Dark => [34; 3],
            Self::Accent => PALETTE[4],
        }
    }
}

impl Chart {
    /// The classes in the legend.
    fn legend(&self) -> impl Iterator<Item = (Ink, &String)> {
        (0..).map(Ink::Class).zip(&self.classes)
    }

    fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.panels.iter().flat_map(|panel| &panel.marks)
    }

    /// The most cases that one point stands for.
    fn largest_count(&self) -> usize {
        self.marks()
            .map(|mark| if let Mark::Point { count, .. } = mark { *count } else { 1 })
            .max()
            .unwrap_or(1)
    }
}
