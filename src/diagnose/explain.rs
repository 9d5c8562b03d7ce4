//! One case's values beside two classes, a variable at a time.

use rayon::prelude::*;

use crate::base::numeric::{argmax, mean_and_sd, median, median_and_mad, present};
use crate::base::text::rounded;
use crate::base::{Cell, Result, Table, ensure, row};
use crate::data::{Categories, Column, Dataset, MISSING, Values};
use crate::evaluate::Evaluation;

/// What one variable says of the case, for the given class and then the alternative.
#[derive(Default)]
struct Finding {
    typical: [String; 2],
    /// ln of the density of the case's value.
    fit: [f64; 2],
    /// ln of how much denser the given class is at its typical value.
    oddness: f64,
}

/// Numbers follow Student's t with 4 degrees of freedom about the median, so that no single variable
/// drowns the rest.
fn of_numbers(value: f64, classes: [Vec<f64>; 2]) -> Finding {
    let least_scale = mean_and_sd(&present(classes.concat())).1 / 20.0;
    let [given, other] = classes.map(|values| {
        let (centre, mad) = median_and_mad(values.iter().copied());
        let scale = (if mad > 0.0 { mad } else { mean_and_sd(&present(values)).1 }).max(least_scale);
        (scale.ln(), 2.5 * (((value - centre) / scale).powi(2) / 4.0).ln_1p())
    });
    let is_constant = !(given.0 + other.0).is_finite() && !value.is_nan();
    if is_constant {
        Finding::default()
    } else {
        Finding {
            fit: [given, other].map(|(scale, odd)| -scale - odd),
            oddness: given.1,
            ..Finding::default()
        }
    }
}

fn of_categories(level: Option<&String>, reference: &Categories, classes: &[Vec<u32>; 2]) -> Finding {
    let own = reference.levels().iter().position(|other| Some(other) == level);
    let [given, other] = classes.each_ref().map(|rows| {
        let counts = Categories {
            codes: rows.iter().map(|&row| reference.codes[row as usize]).collect(),
            levels: reference.levels.clone(),
        }
        .counts();
        let (total, top) =
            (counts.iter().sum::<usize>() as f64, argmax(counts.iter().map(|&count| count as f64)));
        let count = |level: Option<usize>| {
            level.and_then(|level| counts.get(level)).map_or(0.0, |&count| count as f64)
        };
        let log_share = |at: Option<usize>| {
            if level.is_some() {
                ((count(at) + 0.5) / (total + 0.5 * counts.len() as f64)).ln()
            } else {
                f64::NAN
            }
        };
        let typical = reference
            .levels
            .get(top)
            .filter(|_| total > 0.0)
            .map(|level| format!("{level} ({:.0}%)", 100.0 * count(Some(top)) / total));
        (typical.unwrap_or_default(), log_share(own), log_share(Some(top)))
    });
    Finding { oddness: given.2 - given.1, fit: [given.1, other.1], typical: [given.0, other.0] }
}

fn finding(own: &Column, row: usize, reference: &Column, classes: &[Vec<u32>; 2]) -> Finding {
    if let Some(categories) = reference.values.categories() {
        return of_categories(own.values.categories().and_then(|own| own.get(row)), categories, classes);
    }
    let part = |part: fn(f64, f64) -> f64| {
        let at = |column: &Column, row: usize| {
            column.values.bounds().map_or(f64::NAN, |(lower, upper)| part(lower[row], upper[row]))
        };
        (
            at(own, row),
            classes.each_ref().map(|rows| present(rows.iter().map(|&row| at(reference, row as usize)))),
        )
    };
    let typical = |part: (f64, [Vec<f64>; 2])| {
        part.1.map(|mut values| if values.is_empty() { String::new() } else { rounded(median(&mut values)) })
    };
    let (value, centres) = part(f64::midpoint);
    let centre = Finding { typical: typical(part(|lower, _| lower)), ..of_numbers(value, centres) };
    if !matches!(*reference.values, Values::Interval(_)) {
        return centre;
    }
    let ((value, ranges), upper) = (part(|lower, upper| upper - lower), typical(part(|_, upper| upper)));
    let range = of_numbers(value, ranges);
    Finding {
        typical: [0, 1].map(|side| format!("[{}, {}]", centre.typical[side], upper[side])),
        fit: [0, 1].map(|side| centre.fit[side] + range.fit[side]),
        oddness: centre.oddness + range.oddness,
    }
}

/// The case's values beside those typical of its given class (its predicted one, if it has no label)
/// and of the alternative, the most telling first.
pub fn explain(evaluation: &Evaluation, row: usize) -> Result<Table> {
    let (predictions, model) = (evaluation.predictions(), &evaluation.model);
    let (data, name) = (&predictions.data, predictions.data.case_name(row));
    ensure!(predictions.predicted[row] != MISSING, "case {name} has missing predictors, so it was not predicted"; "fit without missing=drop");
    ensure!(!model.facts.schema.variables.is_empty(), "there are no predictors to explain the case by"; "keep them in the file, beside the probabilities");
    let first =
        if predictions.given[row] == MISSING { predictions.predicted[row] } else { predictions.given[row] }
            as usize;
    let second =
        predictions.alternative(row).map(|alternative| alternative.0 as usize).unwrap_or_else(|| {
            argmax(
                predictions
                    .posterior(row)
                    .unwrap_or_default()
                    .iter()
                    .enumerate()
                    .map(|(class, &p)| if class == first { -1.0 } else { p }),
            )
        });
    let names = [first, second].map(|class| predictions.classes.get(class).cloned().unwrap_or_default());
    let (reference, labels): (&Dataset, &[u32]) =
        model.task().map_or((data, &predictions.given), |task| (&task.frame.data, &task.labels));
    let is_other = |other: &u32| !(evaluation.is_on_own_data() && *other as usize == row);
    let classes = [first, second].map(|class| {
        (0..labels.len() as u32)
            .filter(|&row| labels[row as usize] as usize == class)
            .filter(is_other)
            .collect()
    });
    let line = |(variable, is_categorical): (&str, bool)| -> Result<(f64, Vec<Cell>)> {
        let column = |data: &Dataset| {
            data.column(variable)
                .and_then(|column| if is_categorical { column.as_categorical() } else { Ok(column.clone()) })
        };
        let own = column(data)?;
        let Finding { typical: [given, other], fit, oddness } =
            finding(&own, row, &column(reference)?, &classes);
        let evidence = fit[1] - fit[0];
        let favours = (evidence.abs() > 0.0).then(|| &names[usize::from(evidence > 0.0)]);
        let value = match own.values.cell(row) {
            Cell::Number(number) => rounded(number).into(),
            cell => cell,
        };
        Ok((
            evidence.abs().max(oddness).max(0.0),
            row![variable, value, given, other, favours, evidence, oddness],
        ))
    };
    let variables: Vec<(&str, bool)> =
        model.facts.schema.variables.iter().map(|v| (v.name.as_str(), v.levels().is_some())).collect();
    let mut lines: Vec<(f64, Vec<Cell>)> = variables.into_par_iter().map(line).collect::<Result<_>>()?;
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    let headings = ["variable", "value", "given", "alternative", "favours", "evidence", "oddness"];
    let role = if predictions.given[row] == MISSING { "has no label, is predicted" } else { "is given" };
    let title = format!("Case {name} {role} {}; the alternative is {}", names[0], names[1]);
    Ok(Table::from_rows("explain", &headings, lines.into_iter().map(|line| line.1).collect()).titled(title))
}
