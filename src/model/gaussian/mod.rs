//! Linear and quadratic discriminant analysis.

mod canonical;
mod metric;
mod omission;
mod quadratic;
mod robust;
mod shrinkage;

use std::sync::Arc;

use metric::Metric;
use serde::{Deserialize, Serialize};

use super::frame::{Coding, Frame};
use super::interface::{
    Family, Fitted, Learner, Names, Plane, Report, Sample, Visit, VisitAlike, boxed, refit_folds,
};
use super::moments::{Moments, Scatters, Summariser};
use super::scatter::Scatter;
use super::whitening::{add_squared_distances, distance, finish_distances};
use crate::base::text::{count, list, rounded};
use crate::base::{Job, Kind, Opt, Options, Remark, Result, bail, ensure};
use crate::data::folds::Parts;

const OPTIONS: &[Opt] = &[
    Opt::new(
        "shrink",
        Kind::Number(0.0, 1.0),
        "shrinkage of the covariance toward a diagonal; auto is Ledoit-Wolf",
    )
    .or(&["auto"])
    .default("0"),
    Opt::flag("robust", false, "estimate by the minimum covariance determinant"),
    Opt::choice(
        "intervals",
        &["bounds", "logrange"],
        "model an interval's bounds, or its centre and log range",
    ),
];

const fn family(
    name: &'static str,
    summary: &'static str,
    learner: fn(&Options) -> Result<Arc<dyn Learner>>,
) -> Family {
    Family { fills: true, own_distances: true, ..Family::new::<Gaussian>(name, summary, OPTIONS, learner) }
}

pub const LDA: Family =
    family("lda", "Linear discriminant analysis", |options| Ok(Arc::new(Settings::new(false, options))));
pub const QDA: Family =
    family("qda", "Quadratic discriminant analysis", |options| Ok(Arc::new(Settings::new(true, options))));

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    quadratic: bool,
    /// `None` for Ledoit-Wolf.
    shrink: Option<f64>,
    robust: bool,
    coding: Coding,
    /// A fold's model is neither saved nor shown, so its scatters can become its metrics.
    #[serde(skip)]
    is_fold: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Saved")]
struct Gaussian {
    settings: Settings,
    moments: Moments,
    /// Of the pooled covariance, and for qda of each class's.
    pooled: Metric,
    classes: Vec<Option<Metric>>,
    /// The shrinkage of the pooled covariance, or for qda of each class's.
    shrinkage: Vec<f64>,
    /// How many cases the robust estimate left out.
    outliers: usize,
}

/// A [`Gaussian`] as it is read. Its metrics may need its scatters.
#[derive(Deserialize)]
struct Saved {
    settings: Settings,
    moments: Moments,
    pooled: metric::Saved,
    classes: Vec<Option<metric::Saved>>,
    shrinkage: Vec<f64>,
    outliers: usize,
}

impl TryFrom<Saved> for Gaussian {
    type Error = &'static str;

    fn try_from(saved: Saved) -> Result<Self, Self::Error> {
        let Saved { settings, moments, pooled, classes, shrinkage, outliers } = saved;
        let pooled = pooled.restore(|| moments.covariance())?;
        let classes = classes.into_iter().zip(&moments.scatters);
        let classes =
            classes.map(|(own, scatter)| own.map(|own| own.restore(|| scatter.clone())).transpose());
        Ok(Self {
            settings,
            pooled,
            classes: classes.collect::<Result<_, _>>()?,
            moments,
            shrinkage,
            outliers,
        })
    }
}

impl Settings {
    fn new(quadratic: bool, options: &Options) -> Self {
        let coding = if options.is("intervals", "logrange") { Coding::LogRange } else { Coding::Bounds };
        Self {
            quadratic,
            shrink: options.maybe_number("shrink"),
            robust: options.flag("robust"),
            coding,
            is_fold: false,
        }
    }

    fn terms(&self, sample: &Sample) -> usize {
        sample.frame.schema.terms(self.coding).len()
    }

    fn scatters(&self) -> Scatters {
        match self.quadratic {
            false => Scatters::Pooled,
            true if self.shrink == Some(0.0) => Scatters::ByClass,
            true => Scatters::ShrunkByClass,
        }
    }

    /// The one constructor, for whole samples and for folds. `sample` is read only for `shrink=auto`
    /// and for names.
    fn model(&self, mut moments: Moments, sample: &Sample, outliers: usize) -> Result<Gaussian> {
        ensure!(moments.freedom() > 0.0, "no class has two cases, so no variance can be estimated"; "add cases, or fit knn");
        let (target, of_classes) =
            (shrinkage::Target::new(&moments), self.quadratic.then(|| moments.covariance()));
        let mut scatters =
            if self.is_fold { std::mem::take(&mut moments.scatters) } else { moments.scatters.clone() };
        let covariance = of_classes.unwrap_or_else(|| scatters.remove(0).over(moments.freedom()));
        let amount = |covariance: &Scatter, class: Option<usize>| {
            self.shrink
                .unwrap_or_else(|| target.ledoit_wolf(covariance, &moments, sample, self.coding, class))
        };
        let mut shrinkage = vec![amount(&covariance, None)];
        let pooled = target.metric(
            covariance,
            moments.freedom(),
            shrinkage[0],
            &Vec::from_iter(0..moments.means.nrows()),
        )?;
        ensure!(!pooled.kept().is_empty(), "no predictor varies within the classes"; "try shrink=0.1, or fit cart or foim");
        let mut classes = Vec::new();
        if self.quadratic {
            shrinkage.clear();
            for (class, (scatter, &cases)) in scatters.into_iter().zip(&moments.counts).enumerate() {
                if cases == 0.0 {
                    shrinkage.push(0.0);
                    classes.push(None);
                    continue;
                }
                let covariance = scatter.over(cases - 1.0);
                shrinkage.push(amount(&covariance, Some(class)));
                let own = target.metric(covariance, cases - 1.0, shrinkage[class], pooled.kept())?;
                if let Some(&term) = pooled.kept().iter().find(|term| own.kept().binary_search(term).is_err())
                {
                    let schema = &sample.frame.schema;
                    let why = match cases as usize {
                        cases if cases <= pooled.kept().len() => {
                            format!("{} for {}", count(cases, "case"), count(pooled.kept().len(), "term"))
                        }
                        _ => format!(
                            "`{}` constant or collinear in it",
                            schema.terms(self.coding)[term].name(schema)
                        ),
                    };
                    bail!("the class {} has a singular covariance, with {why}", sample.classes[class]; "use shrink=auto, or fit lda");
                }
                classes.push(Some(own));
            }
        }
        Ok(Gaussian { settings: self.clone(), moments, pooled, classes, shrinkage, outliers })
    }
}

impl Learner for Settings {
    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        let summariser = Summariser::new(sample, self.coding, self.scatters(), job)?;
        if !self.robust {
            return self.model(summariser.of(sample.rows)?, sample, 0).map(boxed);
        }
        let (rows, corrections) = robust::regular_cases(sample, self.coding, self.quadratic, job)?;
        let mut moments = summariser.of(&rows)?;
        moments
            .scatters
            .iter_mut()
            .zip(corrections)
            .for_each(|(scatter, correction)| scatter.scale(correction));
        self.model(moments, &Sample { rows: &rows, ..*sample }, sample.rows.len() - rows.len()).map(boxed)
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        let of_fold = &Self { is_fold: true, ..*self };
        // Roots are no quicker to merge than to make.
        if self.robust || self.shrink.is_none() || self.scatters().are_roots(self.terms(sample), sample) {
            return refit_folds(of_fold, sample, parts, job, visit);
        }
        let summariser = Summariser::new(sample, self.coding, self.scatters(), job)?;
        summariser
            .without_each(parts, &|fold, moments| visit(fold, of_fold.model(moments, sample, 0).map(boxed)))
    }

    fn omit_cases(&self, sample: &Sample, parts: Parts, job: &Job, visit: &VisitAlike) -> Result<Vec<usize>> {
        // Shrinkage spreads a case over every rank. With no more cases than terms, none can be spared.
        if self.robust || self.shrink != Some(0.0) || self.terms(sample) >= sample.rows.len() {
            return Ok(parts.chosen.into());
        }
        let moments = Summariser::new(sample, self.coding, self.scatters(), job)?.of(sample.rows)?;
        match self.model(moments, sample, 0) {
            Ok(whole) => whole.omit_cases(sample, parts, job, visit),
            Err(_) => Ok(parts.chosen.into()),
        }
    }

    /// A scatter, a covariance and a whitening; and for a robust search, a copy of the cases and their distances.
    fn workspace(&self, sample: &Sample) -> usize {
        let (terms, cases) = (self.terms(sample), sample.rows.len());
        let matrices = if self.quadratic { 1 + sample.classes.len() } else { 1 };
        let columns = if self.scatters().are_roots(terms, sample) { cases } else { matrices * terms };
        3 * terms * columns + if self.robust { (terms + 4) * cases } else { 0 }
    }
}

/// How many rows of so many terms are scored together, by a map with so many `outputs`. Each block reads the whole map.
fn rows_at_once(terms: usize, outputs: usize) -> usize {
    ((1 << 15) / terms.max(1)).max(outputs / 4).min((1 << 19) / terms.max(1)).clamp(16, 256)
}

impl Gaussian {
    /// Squared Mahalanobis distances from each class.
    fn squared_distances(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (terms, origin, means) =
            (frame.terms(self.settings.coding), self.moments.grand_mean(), self.moments.centred_means());
        // The classes that share each metric. A class's own triangular one has a quicker way.
        let (mut shared, mut bands) = (Vec::new(), Vec::new());
        if !self.settings.quadratic {
            shared.push((&self.pooled, Vec::from_iter(self.moments.present())));
        }
        for (class, own) in
            self.classes.iter().enumerate().filter_map(|(class, own)| Some((class, own.as_ref()?)))
        {
            match own.triangular(rows.len()) {
                Some(own) => bands.push((class, quadratic::Bands::new(&own, &means.column(class).into()))),
                None => shared.push((own, vec![class])),
            }
        }
        let centres = Vec::from_iter(
            shared.iter().map(|(metric, classes)| metric.images(means.select_columns(classes))),
        );
        job.blocks(rows, rows_at_once(terms.width(), terms.width()), means.ncols(), |rows, out| {
            if !bands.is_empty() {
                terms.with(rows, |matrix, rows| {
                    quadratic::squared_distances(matrix, rows, origin.as_slice(), &bands, out)
                });
            }
            for ((metric, classes), centres) in shared.iter().zip(&centres) {
                let images = metric.images(terms.gather(rows, origin.as_slice()));
                for (&class, centre) in classes.iter().zip(centres.column_iter()) {
                    add_squared_distances(&images, centre.as_slice(), 1.0, class, out);
                }
            }
        })
    }

    fn scores_from(&self, mut squared: Vec<f64>) -> Vec<f64> {
        let log = |class: usize| self.classes.get(class)?.as_ref().map(Metric::log_determinant);
        let logs = Vec::from_fn(self.moments.counts.len(), |class| log(class).unwrap_or_default());
        finish_distances(&mut squared, &self.moments.counts, f64::NEG_INFINITY, |class, squared| {
            -(squared + logs[class]) / 2.0
        });
        squared
    }

    fn distances_from(&self, mut squared: Vec<f64>) -> Vec<f64> {
        finish_distances(&mut squared, &self.moments.counts, f64::NAN, |_, squared| distance(squared, 1.0));
        squared
    }

    /// x' S^-1 m_k - m_k' S^-1 m_k / 2: lda's scores without the term that all classes share.
    fn linear_scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (terms, origin) = (frame.terms(self.settings.coding), self.moments.grand_mean());
        let centres = self.pooled.images(self.moments.centred_means());
        let weights = self.pooled.weights(&centres);
        let constant = |(centre, &count): (nalgebra::DVectorView<f64>, &f64)| {
            if count > 0.0 { -centre.norm_squared() / 2.0 } else { f64::NEG_INFINITY }
        };
        let constants: Vec<f64> = centres.column_iter().zip(&self.moments.counts).map(constant).collect();
        job.blocks(rows, rows_at_once(terms.width(), constants.len()), constants.len(), |rows, out| {
            let products = &weights * terms.gather(rows, origin.as_slice());
            out.iter_mut()
                .zip(products.iter().zip(constants.iter().cycle()))
                .for_each(|(out, (product, constant))| *out = product + constant);
        })
    }

    fn set_aside(&self, names: &Names) -> Vec<Remark> {
        let (terms, variances, between) = (
            names.schema.terms(self.settings.coding),
            self.moments.variances(),
            self.moments.between_factor(),
        );
        let mut reasons: [Vec<String>; 3] = Default::default();
        for term in (0..terms.len()).filter(|term| self.pooled.kept().binary_search(term).is_err()) {
            let reason =
                if variances[term] > 0.0 { 1 } else { 2 * usize::from(between.row(term).amax() > 0.0) };
            reasons[reason].push(terms[term].name(names.schema));
        }
        let few_cases = if self.pooled.kept().len() as f64 >= self.moments.freedom() {
            " There are too few cases for all terms; shrink=auto uses them all."
        } else {
            ""
        };
        let said = [
            Remark::Note(format!("Set aside as constant: {}.", list(&reasons[0]))),
            Remark::Warning(format!(
                "Set aside as collinear with earlier predictors: {}.{few_cases}",
                list(&reasons[1])
            )),
            Remark::Warning(format!(
                "Set aside as constant within each class, though the classes differ in them: {}. shrink=auto uses them.",
                list(&reasons[2])
            )),
        ];
        said.into_iter()
            .zip(reasons)
            .filter(|(_, terms)| !terms.is_empty())
            .map(|(remark, _)| remark)
            .collect()
    }
}

impl Fitted for Gaussian {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        if !self.settings.quadratic {
            return self.linear_scores(frame, rows, job);
        }
        Ok(self.scores_from(self.squared_distances(frame, rows, job)?))
    }

    fn distances(&self, frame: &Frame, rows: &[u32], _: bool, job: &Job) -> Result<Vec<f64>> {
        Ok(self.distances_from(self.squared_distances(frame, rows, job)?))
    }

    fn choices(&self, names: &Names) -> Vec<Remark> {
        let mut said = self.set_aside(names);
        let terms = names.schema.terms(self.settings.coding);
        let mut note = |applies: bool, text: String| said.extend(applies.then_some(Remark::Note(text)));
        let amounts: Vec<String> = self.shrinkage.iter().map(|&amount| rounded(amount)).collect();
        note(self.settings.shrink.is_none(), format!("Ledoit-Wolf shrinkage: {}.", list(&amounts)));
        note(
            self.settings.robust,
            format!("The robust estimate leaves out {}.", count(self.outliers, "outlying case")),
        );
        note(
            terms.iter().any(|term| term.is_indicator()),
            "Categories enter as indicators of each level but the first.".into(),
        );
        let has_intervals = names.schema.number_names().len()
            > names.schema.variables.iter().filter(|v| v.levels().is_none()).count();
        let form = match self.settings.coding {
            Coding::LogRange => "centre and log range; a range of zero counts as half the least other range",
            _ => "two bounds",
        };
        note(has_intervals, format!("An interval enters as its {form}."));
        said
    }

    fn report(&self, names: &Names) -> Report {
        Report { tables: canonical::tables(self, names), ..Report::default() }
    }

    /// Of discrete data, a scatter of so few cases can give some away.
    fn holds_rows(&self) -> bool {
        let terms = self.moments.means.nrows() as f64;
        let are_few = |cases: f64| cases <= terms;
        are_few(self.moments.cases())
            || (self.settings.quadratic
                && self.moments.present().any(|class| are_few(self.moments.counts[class])))
    }

    fn plane(&self) -> Option<Plane> {
        let (values, weights) = canonical::directions(self);
        let shares = values.iter().map(|value| value / values.iter().sum::<f64>()).collect();
        Some(Plane {
            coding: self.settings.coding,
            weights,
            origin: self.moments.grand_mean().as_slice().into(),
            shares,
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::{Column, Dataset};

    /// With more cases than terms in all, a class of one case, and a class of none.
    #[test]
    fn the_roots_of_small_classes_give_what_their_full_matrices_give() {
        let (job, cases, terms) = (Job::default(), 121, 80);
        let mut random = job.random("test", 0);
        let column =
            |at| Column::numeric(format!("x{at}"), Vec::from_fn(cases, |_| random.random::<f64>().powi(3)));
        let data = Arc::new(Dataset::new("test", (0..terms).map(column).collect()).unwrap());
        let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &QDA).unwrap();
        let rows = &Vec::from_iter(0..cases as u32);
        let labels = &Vec::from_iter(rows.iter().map(|row| row / 20));
        let sample = Sample { frame, labels, classes: &vec![String::new(); 8], rows };
        for shrink in [None, Some(0.3), Some(1e-4)] {
            let settings =
                Settings { quadratic: true, shrink, robust: false, coding: Coding::Bounds, is_fold: false };
            let [full, roots] = [Scatters::ByClass, Scatters::ShrunkByClass].map(|scatters| {
                let moments =
                    Summariser::new(&sample, Coding::Bounds, scatters, &job).unwrap().of(rows).unwrap();
                assert_eq!(moments.scatters[0].root_columns() > 0, scatters == Scatters::ShrunkByClass);
                let saved = serde_json::to_string(&settings.model(moments, &sample, 0).unwrap()).unwrap();
                let model: Gaussian = serde_json::from_str(&saved).unwrap();
                let [few, many] = [&rows[..9], rows].map(|rows| model.scores(frame, rows, &job).unwrap());
                [few, many, model.plane().unwrap().shares].concat()
            });
            for (a, b) in full.into_iter().zip(roots) {
                assert!(a == b || (a - b).abs() < 1e-8 * (1.0 + a.abs()), "{a} and {b}");
            }
        }
    }
}
