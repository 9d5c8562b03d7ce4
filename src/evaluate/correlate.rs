//! Correlations between columns.

use nalgebra::DVector;
use rayon::prelude::*;

use crate::base::numeric::mean_and_sd;
use crate::base::{Job, Result, Table, ensure, limits};

/// About their mean, in units of their standard deviation.
fn standardised(values: &[f64]) -> DVector<f64> {
    let (mean, sd) = mean_and_sd(values);
    Vec::from_iter(values.iter().map(|value| (value - mean) / sd)).into()
}

/// Of two standardised columns.
fn correlation(x: &DVector<f64>, y: &DVector<f64>) -> f64 {
    if x.len() < 2 { f64::NAN } else { (x.dot(y) / (x.len() - 1) as f64).clamp(-1.0, 1.0) }
}

/// Of the pairs in which both values are present.
fn correlation_with_gaps(x: &[f64], y: &[f64]) -> f64 {
    let (x, y): (Vec<f64>, Vec<f64>) = x.iter().zip(y).filter(|(x, y)| !x.is_nan() && !y.is_nan()).unzip();
    correlation(&standardised(&x), &standardised(&y))
}

/// Pearson correlations over the pairs of values that are both present: `index`, then a column each.
pub fn correlations(columns: &[(String, &[f64])], job: &Job) -> Result<Table> {
    ensure!(columns.len() > 1, "correlations need two numeric columns or indices"; "load numbers, or run `study` or `compare`");
    limits::TERMS.check(columns.len() as f64)?;
    let stage = job.stage("correlating", columns.len());
    let if_complete = |(_, values): &(String, &[f64])| {
        (!values.iter().any(|value| value.is_nan())).then(|| standardised(values))
    };
    let complete: Vec<_> = columns.par_iter().map(if_complete).collect();
    let up_to = |last: usize| -> Result<Vec<f64>> {
        let with = |other: usize| match (&complete[last], &complete[other]) {
            (Some(x), Some(y)) => correlation(x, y),
            _ => correlation_with_gaps(columns[last].1, columns[other].1),
        };
        let mut row: Vec<f64> =
            (0..=last).map(|other| job.check().map(|()| with(other))).collect::<Result<_>>()?;
        row[last] = row[last].round();
        stage.step(1).map(|()| row)
    };
    let lower = std::sync::Arc::new(
        (0..columns.len()).into_par_iter().with_max_len(1).map(up_to).collect::<Result<Vec<_>>>()?,
    );
    let table = Table::new("correlate", columns.len()).with("index", columns.iter().map(|column| &column.0));
    let with = |table: Table, (at, (name, _)): (usize, &(String, &[f64]))| {
        let lower = lower.clone();
        table.lazy(name, move |row| lower[row.max(at)][row.min(at)])
    };
    Ok(columns.iter().enumerate().fold(table, with).spelling_undefined())
}
