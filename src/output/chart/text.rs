//! A chart as characters. Each class has a letter, so the picture reads without colour too.

use console::{Alignment, Style, measure_text_width, pad_str};

use super::{Axis, Chart, Fill, Ink, Key, Mark, Panel};
use crate::base::text::list_at_most;
use crate::output::{Screen, printable};

const RING: char = '◎';
const NARROWEST: usize = 34;

/// One panel's characters.
struct Grid<'a> {
    cells: Vec<Vec<(char, Option<Ink>)>>,
    axes: [&'a Axis; 2],
    letters: &'a [char],
}

fn padded(text: &str, width: usize, side: Alignment) -> String {
    let is_cut = measure_text_width(text) > width;
    pad_str(text, width, side, is_cut.then_some("…")).into_owned()
}

fn rings_are_capitals(letters: &[char]) -> bool {
    letters.iter().all(char::is_ascii_lowercase)
}

fn slot(share: f64, slots: usize) -> usize {
    ((share * slots as f64) as usize).min(slots - 1)
}

impl Grid<'_> {
    fn cell(&self, at: [f64; 2]) -> [usize; 2] {
        [
            slot(self.axes[0].share(at[0]), self.cells[0].len()),
            slot(1.0 - self.axes[1].share(at[1]), self.cells.len()),
        ]
    }

    fn letter(&self, ink: Ink, other: char) -> (char, Option<Ink>) {
        (
            if let Ink::Class(class) = ink {
                self.letters.get(class as usize).copied().unwrap_or('?')
            } else {
                other
            },
            Some(ink),
        )
    }

    fn put(&mut self, at: [f64; 2], what: (char, Option<Ink>)) {
        let [column, row] = self.cell(at);
        self.cells[row][column] = what;
    }

    /// Fills the cells whose middles lie in a rectangle.
    fn fill(&mut self, ends: [[f64; 2]; 2], what: (char, Option<Ink>)) {
        let within = |shares: [f64; 2], slots: usize| {
            let [from, to] = [shares[0].min(shares[1]), shares[0].max(shares[1])]
                .map(|share| (share * slots as f64).round() as usize);
            from..to
        };
        let columns = within(ends[0].map(|x| self.axes[0].share(x)), self.cells[0].len());
        for row in within(ends[1].map(|y| 1.0 - self.axes[1].share(y)), self.cells.len()) {
            self.cells[row][columns.clone()].fill(what);
        }
    }

    fn draw(&mut self, mark: &Mark) {
        match *mark {
            Mark::Rect { x, y, fill: Fill::Solid(ink), .. } => self.fill([x, y], self.letter(ink, '█')),
            Mark::Rect { x, y, fill: Fill::Heat(heat), .. } => {
                self.fill([x, y], ([' ', '░', '▒', '▓', '█'][((heat * 4.0).ceil() as usize).min(4)], None))
            }
            Mark::Rect { x, y, fill: Fill::Shade, .. } => self.draw(&Mark::rule([x[0], y[1]], [x[1], y[1]])),
            Mark::Rect { .. } => {}
            Mark::Line { ref points, ink, dashed } => {
                for pair in points.windows(2) {
                    let stroke = match (pair[0][0] == pair[1][0], pair[0][1] == pair[1][1], dashed) {
                        (true, false, _) => '┊',
                        (_, true, true) => '┈',
                        (_, true, false) => '─',
                        _ => '·',
                    };
                    for share in (0..=200).map(|step| f64::from(step) / 200.0) {
                        self.put(
                            [0, 1].map(|axis| pair[0][axis] + (pair[1][axis] - pair[0][axis]) * share),
                            (stroke, Some(ink)),
                        );
                    }
                }
            }
            Mark::Point { at, ink, ringed: true, .. } => {
                let letter = self.letter(ink, RING).0.to_ascii_uppercase();
                self.put(at, (if rings_are_capitals(self.letters) { letter } else { RING }, Some(ink)));
            }
            Mark::Point { at, ink, .. } => {
                self.put(at, self.letter(ink, if ink == Ink::Accent { '◆' } else { '●' }))
            }
            Mark::Centre { at, ink } => self.put(at, ('■', Some(ink))),
            Mark::Text { at, ref text, .. } => {
                let [column, row] = self.cell(at);
                let cells = self.cells[row].iter_mut().skip(column.saturating_sub(text.len() / 2));
                cells.zip(text.chars()).for_each(|(cell, c)| *cell = (c, None));
            }
        }
    }
}

fn coloured(screen: &Screen, (c, ink): (char, Option<Ink>)) -> String {
    let style = match ink {
        None | Some(Ink::Dark) => return c.into(),
        Some(Ink::Grey) => Style::new().dim(),
        Some(ink) => Style::new().color256(
            16 + ink.rgb().into_iter().fold(0, |code, part| 6 * code + part.saturating_sub(35) / 40),
        ),
    };
    screen.paint(&c.to_string(), &style)
}

/// The line under a panel, and the names of its ticks.
fn x_axis(axis: &Axis, columns: usize) -> [String; 2] {
    let (mut rule, mut names) = (vec!['─'; columns], String::new());
    let room = axis.slots.map_or(columns, |slots| (columns / slots.max(1)).max(2) - 1);
    for (value, name) in &axis.ticks {
        let (column, name) = (slot(axis.share(*value), columns), printable(name));
        let name = padded(&name, measure_text_width(&name).min(room), Alignment::Left);
        let (length, used) = (measure_text_width(&name), measure_text_width(&names));
        let start = column.saturating_sub(length / 2).min(columns.saturating_sub(length));
        if start > used || used == 0 {
            rule[column] = '┬';
            names += &format!("{}{name}", " ".repeat(start - used));
        }
    }
    [format!("└{}", String::from_iter(rule)), format!(" {}", padded(&names, columns, Alignment::Left))]
}

impl Chart {
    /// The classes' initials if those differ, else the alphabet.
    fn letters(&self) -> Vec<char> {
        let initial = |name: &String| {
            name.chars().next().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase())
        };
        let initials: indexmap::IndexSet<char> = self.classes.iter().filter_map(initial).collect();
        match initials.len() == self.classes.len() {
            true => initials.into_iter().collect(),
            false => ('a'..='z').chain('A'..='Z').cycle().take(self.classes.len()).collect(),
        }
    }

    fn panel_lines(
        &self,
        panel: &Panel,
        [columns, rows]: [usize; 2],
        letters: &[char],
        screen: &Screen,
    ) -> Vec<String> {
        let mut grid =
            Grid { cells: vec![vec![(' ', None); columns]; rows], axes: [&panel.x, &self.y], letters };
        panel.marks.iter().for_each(|mark| grid.draw(mark));
        let line = |cells: &Vec<_>| {
            format!("│{}", cells.iter().map(|cell| coloured(screen, *cell)).collect::<String>())
        };
        let title = screen
            .paint(&padded(&printable(&panel.title), columns + 1, Alignment::Left), &Style::new().bold());
        std::iter::once(title).chain(grid.cells.iter().map(line)).chain(x_axis(&panel.x, columns)).collect()
    }

    pub fn text(&self, screen: &Screen) -> String {
        let (letters, count) = (self.letters(), self.panels.len().max(1));
        let rows = self.y.slots.unwrap_or(if count == 1 { 19 } else { 11 }).max(1);
        let margin = self.y.ticks.iter().map(|tick| measure_text_width(&tick.1)).max().unwrap_or(0).min(24);
        let room = screen.width.clamp(40, 140) - margin - 1;
        let across = count.div_ceil(count.div_ceil((room / NARROWEST).clamp(1, count)));
        let columns = (room / across - 2).min(
            self.panels.first().and_then(|panel| panel.x.slots).map_or(76, |slots| (12 * slots).max(40)),
        );
        let mut names = vec![String::new(); rows + 3];
        for (value, name) in &self.y.ticks {
            names[1 + slot(1.0 - self.y.share(*value), rows)] = printable(name);
        }
        let mut lines =
            vec![screen.prose(&format!("{}: {}", self.title, self.subtitle), &Style::new().bold())];
        for panels in self.panels.chunks(across) {
            let drawn: Vec<_> = panels
                .iter()
                .map(|panel| self.panel_lines(panel, [columns, rows], &letters, screen))
                .collect();
            for (row, name) in names.iter().enumerate().skip(usize::from(panels[0].title.is_empty())) {
                let parts: Vec<&str> = drawn.iter().map(|lines| lines[row].as_str()).collect();
                lines.push(
                    format!("{} {}", padded(name, margin, Alignment::Right), parts.join(" "))
                        .trim_end()
                        .to_owned(),
                );
            }
        }
        lines.extend(self.footer(&letters, screen));
        lines.join("\n")
    }

    fn footer(&self, letters: &[char], screen: &Screen) -> Vec<String> {
        let axes =
            [("across", &self.x_title), ("up", &self.y_title)].into_iter().filter(|axis| !axis.1.is_empty());
        let ring = if rings_are_capitals(letters) { "in capitals:".into() } else { RING.to_string() };
        let keys = self
            .keys
            .iter()
            .map(|(key, name)| format!("{} {name}", if matches!(key, Key::Ring) { &ring } else { "┊" }));
        let mut lines = vec![
            axes.map(|(way, title)| format!("{way}: {title}")).chain(keys).collect::<Vec<_>>().join("; "),
        ];
        let classes: Vec<String> = self
            .classes
            .iter()
            .zip(letters)
            .map(
                |(name, letter)| {
                    if *name == letter.to_string() { name.clone() } else { format!("{letter}={name}") }
                },
            )
            .collect();
        lines.extend(
            (!classes.is_empty()).then(|| format!("{}: {}", self.legend_title, list_at_most(&classes, 60))),
        );
        for panel in self.panels.iter().filter(|panel| !panel.labels.is_empty()) {
            let names: Vec<&str> = panel.labels.iter().take(5).map(|label| label.1.as_str()).collect();
            lines.push(format!(
                "worst{}{}: {}",
                if panel.title.is_empty() { "" } else { " in " },
                panel.title,
                names.join(", ")
            ));
        }
        lines.push(self.caption.clone());
        lines.iter().filter(|line| !line.is_empty()).map(|line| screen.prose(line, &Style::new())).collect()
    }
}
