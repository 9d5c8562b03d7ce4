//! The confusion table as a heat map and as a stacked mosaic.

use super::{Figure, POINTS};
use crate::base::text::{rounded, shorten};
use crate::base::{Table, row};
use crate::evaluate::Confusion;
use crate::output::chart::{Axis, Chart, Fill, Ink, Mark, Panel};

fn hover(confusion: &Confusion, names: &[String], ((given, predicted), count): ((u32, u32), f64)) -> String {
    format!(
        "{} predicted as {}: {}",
        shorten(&confusion.classes[given as usize], 30),
        shorten(&names[predicted as usize], 30),
        rounded(count)
    )
}

pub fn heat_map(confusion: Confusion, table: Table) -> Figure {
    let subtitle = table.title().to_owned();
    let draw = move || {
        let (names, mut cells) = (confusion.column_names(), confusion.cells.clone());
        cells.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut marks = Vec::new();
        for &cell in cells.iter().take(POINTS) {
            let ((given, predicted), count) = cell;
            let ([x, y], heat) = ([predicted, given].map(f64::from), count / confusion.given[given as usize]);
            let fill = Fill::Heat(0.06 + 0.94 * heat);
            marks.push(Mark::Rect {
                x: [x - 0.5, x + 0.5],
                y: [y - 0.5, y + 0.5],
                fill,
                hover: hover(&confusion, &names, cell),
            });
            let (text, light) = (rounded(count), heat > 0.5);
            marks.extend((names.len() * text.len() <= 80).then_some(Mark::Text { at: [x, y], text, light }));
        }
        Chart {
            title: "Confusion".into(),
            subtitle,
            x_title: "predicted".into(),
            y_title: "given".into(),
            y: Axis::named(&confusion.classes).reversed(),
            panels: vec![Panel { x: Axis::named(&names), marks, ..Panel::default() }],
            caption: "The shade is the cell's share of its given class.".into(),
            ..Chart::default()
        }
    };
    Figure::new(table, draw).beside_its_table()
}

pub fn mosaic(confusion: Confusion, subtitle: String) -> Figure {
    let names = confusion.column_names();
    let line = |&((given, predicted), count): &((u32, u32), f64)| {
        row![
            &names[given as usize],
            &names[predicted as usize],
            count,
            count / confusion.given[given as usize]
        ]
    };
    let table = Table::from_rows(
        "mosaic",
        &["given", "predicted", "count", "share"],
        confusion.cells.iter().map(line).collect(),
    );
    Figure::new(table.styled(crate::base::Style::Exact, &["count"]).titled(&subtitle), move || {
        let gap = confusion.total * 0.06 / confusion.classes.len().max(4) as f64;
        let (mut marks, mut ticks, mut left) = (Vec::new(), Vec::new(), gap);
        for column in confusion.cells.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (given, mut column, mut bottom) = (column[0].0.0, column.to_vec(), 0.0);
            let size = confusion.given[given as usize];
            column.sort_by_key(|cell| cell.0.1 != given);
            for cell in column.into_iter().take((POINTS / confusion.classes.len()).max(2)) {
                let ink = if (cell.0.1 as usize) < confusion.classes.len() {
                    Ink::Class(cell.0.1)
                } else {
                    Ink::Grey
                };
                let y = [bottom, bottom + cell.1 / size];
                marks.push(Mark::Rect {
                    x: [left, left + size],
                    y,
                    fill: Fill::Solid(ink),
                    hover: hover(&confusion, &names, cell),
                });
                bottom = y[1];
            }
            ticks.push((left + size / 2.0, names[given as usize].clone()));
            left += size + gap;
        }
        Chart {
            title: "Stacked mosaic".into(),
            subtitle,
            x_title: "given class".into(),
            y_title: "share of the class".into(),
            y: Axis { range: [0.0, 1.0], ..Axis::numeric((0.0, 1.0)) },
            panels: vec![Panel {
                x: Axis { range: [0.0, left], slots: Some(ticks.len()), ticks },
                marks,
                ..Panel::default()
            }],
            legend_title: "predicted".into(),
            classes: confusion.classes.to_vec(),
            caption: "A column's width is its class's size; the correctly predicted cases are at the bottom."
                .into(),
            ..Chart::default()
        }
    })
}
