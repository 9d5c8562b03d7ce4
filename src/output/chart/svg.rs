//! A chart as SVG.

use std::fmt::Write;

use super::font::{fitted, width, wrapped};
use super::labels::{Area, place};
use super::{Axis, Chart, Fill, Fonts, Ink, Key, Mark, Panel};
use crate::base::text::grouped;
use crate::output::html::escape;

const MARGIN: f64 = 14.0;
const GAP: f64 = 16.0;
const SMALL: f64 = 9.0;
const NORMAL: f64 = 11.0;
/// The widest that a category's name is drawn.
const NAME: f64 = 170.0;
const MUTED: &str = r##" fill="#555""##;
const MIDDLE: &str = r#" text-anchor="middle""#;
const END: &str = r#" text-anchor="end""#;

struct Canvas {
    svg: String,
    width: f64,
    /// How far down the page is filled.
    top: f64,
    largest_count: usize,
    /// Rings are fainter where there are many.
    ring_width: f64,
}

macro_rules! draw {
    ($canvas:expr, $($format:tt)+) => {{
        let _ = writeln!($canvas.svg, $($format)+);
    }};
}

fn hex([red, green, blue]: [u8; 3]) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn titled(element: &str, hover: &str) -> String {
    if hover.is_empty() { "/>".into() } else { format!("><title>{}</title></{element}>", escape(hover)) }
}

fn widest(axis: &Axis) -> f64 {
    axis.ticks.iter().map(|tick| width(&tick.1, SMALL)).fold(0.0, f64::max).min(NAME)
}

/// Whether an axis names categories that do not fit side by side.
fn is_slanted(axis: &Axis, length: f64) -> bool {
    let room = |pair: &[(f64, String)]| (axis.share(pair[1].0) - axis.share(pair[0].0)) * length;
    let collide = |pair: &[(f64, String)]| {
        (width(&pair[0].1, SMALL) + width(&pair[1].1, SMALL)) / 2.0 + 4.0 > room(pair)
    };
    axis.slots.is_some() && axis.ticks.windows(2).any(collide)
}

impl Chart {
    pub fn svg(&self, fonts: &Fonts) -> String {
        let columns = match self.panels.len() {
            count @ 0..=3 => count.max(1),
            4 => 2,
            5..=9 => 3,
            10..=16 => 4,
            _ => 5,
        };
        let left = MARGIN + widest(&self.y) + if self.y_title.is_empty() { 8.0 } else { 26.0 };
        let slots = self.y.slots.zip(self.panels.first().and_then(|panel| panel.x.slots));
        let widest_page: f64 = [640.0, 720.0, 760.0, 880.0, 1040.0][columns - 1];
        let page = slots.map_or(widest_page, |(_, across)| {
            (left + 80.0 * across as f64).clamp(380.0, widest_page).ceil()
        });
        let rings = self.marks().filter(|mark| matches!(mark, Mark::Point { ringed: true, .. })).count();
        let ring_width = if rings > 150 { 0.35 } else { 1.0 };
        let mut canvas = Canvas {
            svg: String::new(),
            width: page,
            top: MARGIN,
            largest_count: self.largest_count(),
            ring_width,
        };
        canvas.paragraph(&self.title, 14.0, r#" font-weight="bold""#);
        canvas.paragraph(&self.subtitle, 10.0, MUTED);
        let across = (page - left - MARGIN - GAP * (columns - 1) as f64) / columns as f64;
        let down = match (self.y.slots, slots) {
            (Some(rows), Some(_)) => (rows as f64 * 90.0).min(across * 0.85),
            (Some(rows), None) => rows as f64 * 18.0 + 6.0,
            _ => (across * 0.85).min(360.0),
        };
        let first = canvas.top;
        for row in self.panels.chunks(columns) {
            let top = canvas.top + if row[0].title.is_empty() { 8.0 } else { 24.0 };
            canvas.y_axis(&self.y, [left, top, left + across, top + down]);
            for (column, panel) in row.iter().enumerate() {
                let start = left + column as f64 * (across + GAP);
                canvas.panel(panel, &self.y, [start, top, start + across, top + down]);
            }
            canvas.top =
                top + down + 18.0 + if is_slanted(&row[0].x, across) { widest(&row[0].x) * 0.7 } else { 0.0 };
        }
        let middle = f64::midpoint(first, canvas.top);
        canvas.text(
            [MARGIN + 9.0, middle],
            &self.y_title,
            NORMAL,
            &format!(r#"{MIDDLE} transform="rotate(-90 {} {middle:.1})""#, MARGIN + 9.0),
        );
        canvas.text(
            [f64::midpoint(left, page - MARGIN), canvas.top + 12.0],
            &fitted(&self.x_title, NORMAL, page - left),
            NORMAL,
            MIDDLE,
        );
        canvas.top += 22.0;
        canvas.legend(self);
        canvas.paragraph(&self.caption, SMALL, MUTED);
        let (height, families) = ((canvas.top + MARGIN - 4.0).ceil(), escape(&fonts.families()));
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{page}" height="{height}" viewBox="0 0 {page} {height}" role="img" aria-label="{}" font-family="{families}" fill="#222">
<rect width="{page}" height="{height}" fill="#fff"/>
{}</svg>
"##,
            escape(&self.title),
            canvas.svg
        )
    }
}

impl Canvas {
    fn text(&mut self, [x, y]: [f64; 2], text: &str, size: f64, attributes: &str) {
        if !text.is_empty() {
            draw!(
                self,
                r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}"{attributes}>{}</text>"#,
                escape(text)
            );
        }
    }

    fn paragraph(&mut self, text: &str, size: f64, attributes: &str) {
        for line in wrapped(text, size, self.width - 2.0 * MARGIN).iter().take(6) {
            self.text([MARGIN, self.top + size], line, size, attributes);
            self.top += size * 1.4;
        }
    }

    fn line(&mut self, points: &[[f64; 2]], colour: &str, width: f64, dashed: bool) {
        let points: Vec<String> = points.iter().map(|[x, y]| format!("{x:.1},{y:.1}")).collect();
        let dashes = if dashed { r#" stroke-dasharray="4 3""# } else { "" };
        draw!(
            self,
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>"#,
            points.join(" ")
        );
    }

    fn rect(&mut self, [left, top, right, bottom]: Area, attributes: &str, hover: &str) {
        let (width, height, end) = ((right - left).max(0.3), (bottom - top).max(0.3), titled("rect", hover));
        draw!(
            self,
            r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" {attributes}{end}"#
        );
    }

    fn ring(&mut self, [x, y]: [f64; 2], radius: f64) {
        draw!(
            self,
            r##"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="none" stroke="#111" stroke-width="{}"/>"##,
            self.ring_width
        );
    }

    /// A point, whose shape changes with each round of the palette.
    fn point(&mut self, [x, y]: [f64; 2], radius: f64, ink: Ink, attributes: &str, hover: &str) {
        let (round, fill) = (if let Ink::Class(class) = ink { class / 8 % 4 } else { 0 }, hex(ink.rgb()));
        let Some((corners, turn)) = [None, Some((4, 0.5)), Some((3, 0.0)), Some((4, 0.0))][round as usize]
        else {
            return draw!(
                self,
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}"{attributes}{}"#,
                titled("circle", hover)
            );
        };
        let corner = |at: u8| {
            let (right, up) = ((f64::from(at) + turn) * std::f64::consts::TAU / f64::from(corners)).sin_cos();
            format!("{:.1},{:.1}", x + 1.3 * radius * right, y - 1.3 * radius * up)
        };
        let points: Vec<String> = (0..corners).map(corner).collect();
        draw!(
            self,
            r#"<polygon points="{}" fill="{fill}"{attributes}{}"#,
            points.join(" "),
            titled("polygon", hover)
        );
    }

    fn radius(&self, count: usize) -> f64 {
        let least = if self.largest_count > 100 { 1.3 } else { 2.6 };
        least
            + (7.0 - least) * ((count as f64).cbrt() - 1.0)
                / ((self.largest_count.max(20) as f64).cbrt() - 1.0)
    }

    fn y_axis(&mut self, axis: &Axis, [left, top, _, bottom]: Area) {
        let mut last = f64::INFINITY;
        for (value, name) in &axis.ticks {
            let y = bottom - axis.share(*value) * (bottom - top);
            if (y - last).abs() >= SMALL {
                self.line(&[[left - 3.0, y], [left, y]], "#888", 0.8, false);
                self.text([left - 5.0, y + 3.2], &fitted(name, SMALL, NAME), SMALL, END);
                last = y;
            }
        }
    }

    fn x_axis(&mut self, axis: &Axis, [left, _, right, bottom]: Area) {
        let (slanted, mut free) = (is_slanted(axis, right - left), f64::NEG_INFINITY);
        for (value, name) in &axis.ticks {
            let (x, name) = (left + axis.share(*value) * (right - left), fitted(name, SMALL, NAME));
            let half = if slanted { SMALL * 0.6 } else { width(&name, SMALL) / 2.0 + 1.0 };
            self.line(&[[x, bottom], [x, bottom + 3.0]], "#888", 0.8, false);
            if x - half >= free {
                let slant = format!(r#"{END} transform="rotate(-45 {x:.1} {:.1})""#, bottom + 11.0);
                self.text([x, bottom + 13.0], &name, SMALL, if slanted { &slant } else { MIDDLE });
                free = x + half;
            }
        }
    }

    fn panel(&mut self, panel: &Panel, y: &Axis, area: Area) {
        let [left, top, right, bottom] = area;
        let pixel = |at: [f64; 2]| {
            [left + panel.x.share(at[0]) * (right - left), bottom - y.share(at[1]) * (bottom - top)]
        };
        self.text(
            [left, top - 6.0],
            &fitted(&panel.title, NORMAL * 1.05, right - left),
            10.0,
            r#" font-weight="bold""#,
        );
        let mut points = Vec::new();
        for mark in &panel.marks {
            if let Mark::Point { at, .. } = mark {
                points.push(pixel(*at));
            }
            self.mark(mark, &pixel);
        }
        self.rect(area, r##"fill="none" stroke="#888" stroke-width="0.8""##, "");
        self.x_axis(&panel.x, area);
        let mut taken = Vec::new();
        for (at, name) in &panel.labels {
            let (point, name) = (pixel(*at), fitted(name, 8.0, (right - left) * 0.55));
            let Some(found) = place(point, [width(&name, 8.0) + 5.0, 11.0], &area, &taken, &points) else {
                continue;
            };
            self.line(
                &[point, [point[0].clamp(found[0], found[2]), point[1].clamp(found[1], found[3])]],
                "#555",
                0.5,
                false,
            );
            self.rect(
                [found[0] + 1.5, found[1] + 1.0, found[2] - 1.5, found[3] - 1.0],
                r##"fill="#fff" fill-opacity=".7" rx="2""##,
                "",
            );
            self.text([found[0] + 2.5, found[3] - 2.7], &name, 8.0, "");
            taken.push(found);
        }
    }

    fn mark(&mut self, mark: &Mark, pixel: &dyn Fn([f64; 2]) -> [f64; 2]) {
        match mark {
            Mark::Rect { x, y, fill, hover } => {
                let (a, b) = (pixel([x[0], y[0]]), pixel([x[1], y[1]]));
                let paint = match *fill {
                    Fill::Solid(ink) => {
                        format!(r#"fill="{0}" stroke="{0}" stroke-width=".4""#, hex(ink.rgb()))
                    }
                    Fill::Outline(ink) => format!(
                        r#"fill="none" stroke="{}" stroke-opacity=".6" stroke-width=".8""#,
                        hex(ink.rgb())
                    ),
                    Fill::Shade => r##"fill="#f0f0f0""##.into(),
                    Fill::Heat(heat) => format!(
                        r##"fill="{}" stroke="#fff""##,
                        hex([8.0, 69.0, 148.0].map(|dark| (250.0 + (dark - 250.0) * heat) as u8))
                    ),
                };
                self.rect([a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])], &paint, hover);
            }
            Mark::Line { points, ink, dashed } => {
                let points: Vec<[f64; 2]> = points.iter().map(|at| pixel(*at)).collect();
                self.line(&points, &hex(ink.rgb()), if *dashed { 0.9 } else { 1.4 }, *dashed);
            }
            Mark::Point { at, ink, ringed, count, hover } => {
                self.point(pixel(*at), self.radius(*count), *ink, r#" fill-opacity=".8""#, hover);
                if *ringed {
                    self.ring(pixel(*at), self.radius(*count) + 1.8);
                }
            }
            Mark::Centre { at, ink } => {
                self.point(pixel(*at), 6.5, *ink, r##" stroke="#111" stroke-width="2""##, "class mean")
            }
            Mark::Text { at, text, light } => {
                let [x, y] = pixel(*at);
                self.text(
                    [x, y + 3.3],
                    text,
                    SMALL,
                    &format!("{MIDDLE}{}", if *light { r##" fill="#fff""## } else { "" }),
                );
            }
        }
    }

    /// Writes one entry of the legend at `x`, on a new line if need be, and returns its symbol's place.
    fn entry(&mut self, x: &mut f64, name: &str) -> [f64; 2] {
        let name = fitted(name, 10.0, 300.0);
        let length = 30.0 + width(&name, 10.0);
        if *x + length > self.width {
            (*x, self.top) = (MARGIN, self.top + 16.0);
        }
        self.text([*x + 18.0, self.top + 11.0], &name, 10.0, "");
        *x += length;
        [*x - length + 7.0, self.top + 7.5]
    }

    fn legend(&mut self, chart: &Chart) {
        let mut x = MARGIN;
        if chart.legend().next().is_some() {
            self.text([x, self.top + 11.0], &chart.legend_title, 10.0, MUTED);
            x += width(&chart.legend_title, 10.0) + 10.0;
            for (ink, name) in chart.legend().take(60) {
                let at = self.entry(&mut x, name);
                self.point(at, 4.5, ink, "", "");
            }
            (x, self.top) = (MARGIN, self.top + 18.0);
        }
        let size = (self.largest_count > 1)
            .then(|| (Key::Size, format!("{} cases in one place", grouped(self.largest_count))));
        for (key, name) in chart.keys.iter().chain(&size) {
            let [across, down] = self.entry(&mut x, name);
            match key {
                Key::Ring => self.ring([across, down], 4.5),
                Key::Dashes => self.line(&[[across - 7.0, down], [across + 7.0, down]], "#828282", 0.9, true),
                Key::Size => self.point([across, down], self.radius(self.largest_count), Ink::Grey, "", ""),
            }
        }
        self.top += if x > MARGIN { 20.0 } else { 0.0 };
    }
}
