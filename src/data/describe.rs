//! A data set as tables: its cells, its columns and its summaries by class.

use rayon::prelude::*;

use super::{Column, Dataset, MISSING, Values};
use crate::base::numeric::{extent, mean_and_sd, median, present};
use crate::base::text::{count, grouped, list};
use crate::base::{Cell, Style, Table, row};

/// The most levels of one variable that `describe` lists.
const LEVELS_SHOWN: usize = 20;

impl Dataset {
    /// The cells, as a table.
    pub fn table(&self) -> Table {
        let with = |table: Table, column: &Column| {
            let values = column.values.clone();
            table.lazy(&column.name, move |row| values.cell(row))
        };
        self.columns.iter().fold(Table::new("head", self.rows()), with).styled(Style::Exact, &[])
    }

    /// One line: the numbers of cases, predictors and classes.
    pub fn summary(&self) -> String {
        let mut parts = vec![count(self.rows(), "case"), count(self.predictors().count(), "predictor")];
        if let (Some(labels), Some(name)) = (self.labels(), &self.roles.class) {
            let sizes = labels.levels.iter().zip(labels.counts());
            let sizes: Vec<String> = sizes.map(|(level, n)| format!("{level}: {}", grouped(n))).collect();
            parts.push(format!("{} in `{name}` ({})", count(sizes.len(), "class"), list(&sizes)));
        }
        if let (Some(groups), Some(name)) = (self.groups(), &self.roles.group) {
            parts.push(format!(
                "{} in `{name}`",
                count(groups.counts().iter().filter(|&&n| n > 0).count(), "group")
            ));
        }
        format!("{}: {}", self.name, parts.join(", "))
    }

    /// A row for each column: its type, its number of missing cells and its part.
    pub(crate) fn column_table(&self, name: &str) -> Table {
        let describe = |column: &Column| {
            let is = |role: &Option<String>| role.as_ref() == Some(&column.name);
            let roles =
                [(&self.roles.class, "class"), (&self.roles.group, "group"), (&self.roles.id, "case name")];
            let rest = if self.roles.predicts(&column.name) { "predictor" } else { "kept aside" };
            let role = roles.iter().find(|role| is(role.0)).map_or(rest, |role| role.1);
            let kind =
                if is(&self.roles.id) || is(&self.roles.group) { "id" } else { column.values.type_name() };
            row![&column.name, kind, self.censuses.of(&column.values).missing, role]
        };
        let rows = self.columns.par_iter().map(describe).collect();
        Table::from_rows(name, &["column", "type", "missing", "role"], rows).titled(self.summary())
    }

    /// Summaries of the predictors by class: a table for numbers, one for intervals and one for
    /// categories, as far as they occur. The first is named `describe`.
    pub fn describe(&self) -> Vec<Table> {
        let mut classes: Vec<(String, Vec<usize>)> = vec![("all".into(), (0..self.rows()).collect())];
        if let Some(labels) = self.labels() {
            classes = labels.levels.iter().map(|level| (level.clone(), Vec::new())).collect();
            let labelled = labels.codes.iter().enumerate().filter(|(_, code)| **code != MISSING);
            labelled.for_each(|(row, &code)| classes[code as usize].1.push(row));
        }
        let names = classes.iter().map(|(name, _)| name.as_str());
        let kinds: [(&str, &str, Vec<&str>); 3] = [
            ("numeric", "Numbers by class", vec!["class", "n", "mean", "sd", "min", "median", "max"]),
            (
                "interval",
                "Intervals by class: the Mallows barycentre, and the spread about it (uniform microdata)",
                vec!["class", "n", "lower", "upper", "spread", "sd_centre", "sd_range"],
            ),
            ("categorical", "Categories: cases by class", ["level"].into_iter().chain(names).collect()),
        ];
        let mut tables = Vec::new();
        for (kind, title, headings) in kinds {
            let columns: Vec<&Column> =
                self.predictors().filter(|column| column.values.type_name() == kind).collect();
            let rows: Vec<Vec<Cell>> =
                columns.par_iter().flat_map_iter(|column| summarise(column, &classes)).collect();
            if !rows.is_empty() {
                let name = if tables.is_empty() { "describe" } else { kind };
                let table = Table::from_rows(name, &[&["variable"], &headings[..]].concat(), rows);
                tables.push(table.titled(title).styled(Style::Significant, &[]));
            }
        }
        tables
    }
}

fn summarise(Column { name, values }: &Column, classes: &[(String, Vec<usize>)]) -> Vec<Vec<Cell>> {
    let by_class = |summary: &dyn Fn(&[usize]) -> Vec<Cell>| {
        classes.iter().map(|(class, rows)| [row![name, class], summary(rows)].concat()).collect()
    };
    match &**values {
        Values::Numeric(numbers) => by_class(&|rows| {
            let mut values = present(rows.iter().map(|&row| numbers[row]));
            let ((mean, sd), (min, max)) = (mean_and_sd(&values), extent(values.iter().copied()));
            row![values.len(), mean, sd, min, median(&mut values), max]
        }),
        Values::Interval(intervals) => by_class(&|rows| {
            let centres = present(rows.iter().map(|&row| values.point(row)));
            let ranges = present(rows.iter().map(|&row| intervals.upper[row] - intervals.lower[row]));
            let ((centre, sd_centre), (range, sd_range)) = (mean_and_sd(&centres), mean_and_sd(&ranges));
            let spread = sd_centre.hypot(sd_range / 12f64.sqrt());
            row![centres.len(), centre - range / 2.0, centre + range / 2.0, spread, sd_centre, sd_range]
        }),
        Values::Categorical(categories) => {
            let mut lines: Vec<&str> =
                categories.levels.iter().take(LEVELS_SHOWN).map(String::as_str).collect();
            let shown = lines.len();
            lines.extend(["(other)", "(missing)"]);
            let mut counts = vec![vec![0; classes.len()]; lines.len()];
            for (class, (_, rows)) in classes.iter().enumerate() {
                for code in rows.iter().map(|&row| categories.codes[row]) {
                    counts[if code == MISSING { shown + 1 } else { shown.min(code as usize) }][class] += 1;
                }
            }
            let occurring =
                lines.into_iter().zip(counts).filter(|(_, counts)| counts.iter().any(|&n: &usize| n > 0));
            occurring
                .map(|(level, n)| [row![name, level], n.into_iter().map(Cell::from).collect()].concat())
                .collect()
        }
    }
}
