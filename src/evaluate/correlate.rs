//! Correlations between columns.

use rayon::prelude::*;

use crate::base::numeric::correlation;
use crate::base::{Job, Result, Table, ensure, limits};

/// Pearson correlations over the pairs of values that are both present: `index`, then a column each.
pub fn correlations(columns: &[(String, &[f64])], job: &Job) -> Result<Table> {
    ensure!(columns.len() > 1, "correlations need two numeric columns or indices"; "load numbers, or run `study` or `compare`");
    limits::TERMS.check(columns.len() as f64)?;
    let stage = job.stage("correlating", columns.len());
    let up_to = |last: usize| -> Result<Vec<f64>> {
        let with = |other: &(String, &[f64])| job.check().map(|()| correlation(columns[last].1, other.1));
        let mut row: Vec<f64> = columns[..=last].par_iter().map(with).collect::<Result<_>>()?;
        row[last] = row[last].round();
        stage.step(1).map(|()| row)
    };
    let lower = std::sync::Arc::new((0..columns.len()).map(up_to).collect::<Result<Vec<_>>>()?);
    let table = Table::new("correlate", columns.len()).with("index", columns.iter().map(|column| &column.0));
    let with = |table: Table, (at, (name, _)): (usize, &(String, &[f64]))| {
        let lower = lower.clone();
        table.lazy(name, move |row| lower[row.max(at)][row.min(at)])
    };
    Ok(columns.iter().enumerate().fold(table, with).spelling_undefined())
}
