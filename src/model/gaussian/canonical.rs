//! The canonical analysis that SPSS and Stata print.

use nalgebra::DMatrix;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::Gaussian;
use crate::base::numeric::{argmax, eigen};
use crate::base::{Style, Table, row};
use crate::model::interface::Names;
use crate::model::scatter::narrowed;

/// The eigenvalues of W^-1 B, and a row of coefficients for each, scaled to unit pooled variance.
pub fn directions(model: &Gaussian) -> (Vec<f64>, DMatrix<f64>) {
    let mut between = model.pooled.images(model.moments.between_factor());
    if between.ncols() > 2 * between.nrows() {
        between = narrowed(&between);
    }
    let count = (model.moments.present().count() - 1).clamp(1, model.pooled.kept().len());
    // B has the rank of the classes, so the small Gram matrix has its eigenvalues.
    let (values, vectors) = eigen(between.transpose() * &between);
    let sd = model.moments.variances().map(f64::sqrt);
    let mut weights = model.pooled.weights(&(&between * vectors.columns(0, count)));
    for (mut weights, value) in weights.row_iter_mut().zip(&values) {
        let largest = argmax(weights.iter().zip(&sd).map(|(weight, sd)| (weight * sd).abs()));
        weights *= if *value > 1e-14 * values[0] { weights[largest].signum() / value.sqrt() } else { 0.0 };
    }
    (values[..count].iter().map(|value| value.max(0.0)).collect(), weights)
}

fn upper_tail(statistic: f64, freedom: f64) -> Option<f64> {
    ChiSquared::new(freedom).ok().filter(|_| statistic >= 0.0).map(|chi| chi.sf(statistic))
}

pub fn tables(model: &Gaussian, names: &Names) -> Vec<Table> {
    let Gaussian { settings, moments, pooled, .. } = model;
    let (values, weights) = directions(model);
    let (terms, variances) = (names.schema.terms(settings.coding), moments.variances());
    let (p, classes) = (pooled.kept().len() as f64, moments.present().count() as f64);
    // The tests assume the ordinary estimates.
    let classical = settings.shrink == Some(0.0) && !settings.robust;
    let function = |at: usize| {
        let (value, wilks) =
            (values[at], values[at..].iter().map(|value| 1.0 / (1.0 + value)).product::<f64>());
        let statistic = classical.then(|| -(moments.cases() - 1.0 - (p + classes) / 2.0) * wilks.ln());
        let freedom = (p - at as f64) * (classes - at as f64 - 1.0);
        let (share, correlation) = (value / values.iter().sum::<f64>(), (value / (1.0 + value)).sqrt());
        row![
            at + 1,
            value,
            share,
            correlation,
            wilks,
            statistic,
            freedom as usize,
            statistic.and_then(|s| upper_tail(s, freedom))
        ]
    };
    let headings = ["function", "eigenvalue", "share", "correlation", "wilks", "chi2", "df", "p"];
    let canonical = Table::from_rows("canonical", &headings, (0..values.len()).map(function).collect());
    let by_function =
        |name: &str, title: &str, first: &str, labels: Vec<String>, value: &dyn Fn(usize, usize) -> f64| {
            let (rows, table) = (labels.len(), Table::new(name, labels.len()).with(first, labels));
            let with = |table: Table, at: usize| {
                table.with(&format!("LD{}", at + 1), (0..rows).map(|row| value(at, row)))
            };
            (0..values.len()).fold(table, with).styled(Style::Significant, &[]).titled(title)
        };
    let kept = pooled.kept();
    let labels: Vec<String> = kept.iter().map(|&term| terms[term].name(names.schema)).collect();
    let sd = |at: usize| variances[kept[at]].sqrt();
    let (constants, structure, centroids) = (
        -&weights * moments.grand_mean(),
        moments.covariance().after(&weights),
        &weights * moments.centred_means(),
    );
    let raw = |f: usize, at: usize| {
        kept.get(at).map_or(constants[f], |&term| weights[(f, term)] * terms[term].unit)
    };
    let with_constant = [&labels[..], &["(constant)".into()]].concat();
    let means =
        moments.present().fold(Table::new("means", kept.len()).with("variable", &labels), |table, class| {
            table.with(
                &names.classes[class],
                kept.iter().map(|&term| moments.means[(term, class)] / terms[term].unit),
            )
        });
    let means = means.with("pooled_sd", (0..kept.len()).map(|at| sd(at) / terms[kept[at]].unit));
    let mut tables = vec![
        canonical
            .styled(Style::PValue, &["p"])
            .titled("Canonical functions; Wilks' lambda and Bartlett's test are for each and those after it"),
        by_function("coefficients", "Raw coefficients", "variable", with_constant, &raw),
        by_function("standardised", "Standardised coefficients", "variable", labels.clone(), &|f, at| {
            weights[(f, kept[at])] * sd(at)
        }),
        by_function(
            "structure",
            "Structure matrix: pooled within-class correlations",
            "variable",
            labels,
            &|f, at| structure[(f, kept[at])] / sd(at),
        ),
        by_function("centroids", "Class centroids", "class", names.classes.to_vec(), &|f, k| {
            if moments.counts[k] > 0.0 { centroids[(f, k)] } else { f64::NAN }
        }),
        means.styled(Style::Significant, &[]).titled("Class means"),
    ];
    tables.extend((settings.quadratic && classical).then(|| box_test(model)));
    tables
}

/// Box's M test that the classes share one covariance.
fn box_test(model: &Gaussian) -> Table {
    let Gaussian { moments, pooled, classes, .. } = model;
    let own = || {
        classes
            .iter()
            .zip(&moments.counts)
            .filter_map(|(own, count)| Some((own.as_ref()?.log_determinant(), count - 1.0)))
    };
    let (p, others) = (pooled.kept().len() as f64, own().count() as f64 - 1.0);
    let m =
        moments.freedom() * pooled.log_determinant() - own().map(|(log, freedom)| log * freedom).sum::<f64>();
    let reciprocals = own().map(|(_, freedom)| 1.0 / freedom).sum::<f64>() - 1.0 / moments.freedom();
    let statistic = m * (1.0 - reciprocals * (2.0 * p * p + 3.0 * p - 1.0) / (6.0 * (p + 1.0) * others));
    let freedom = p * (p + 1.0) * others / 2.0;
    Table::from_rows(
        "box",
        &["m", "chi2", "df", "p"],
        vec![row![m, statistic, freedom as usize, upper_tail(statistic, freedom)]],
    )
    .styled(Style::PValue, &["p"])
    .titled("Box's M test of equal covariances; the canonical functions pool them")
}
