//! The true rule of a simulated population.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::interface::{Family, Fitted, Learner, Names, Report, Sample};
use crate::base::{Job, Remark, Result, Table, bail, ensure};
use crate::simulate::Population;

pub const BAYES: Family =
    Family::new::<Bayes>("bayes", "The true rule of a simulated population", &[], |_| Ok(Arc::new(TrueRule)));

struct TrueRule;

#[derive(Serialize, Deserialize)]
struct Bayes {
    population: Arc<Population>,
    /// The population's class for each of the data's.
    classes: Vec<usize>,
}

impl Learner for TrueRule {
    fn fit(&self, sample: &Sample, _: &Job) -> Result<Box<dyn Fitted>> {
        let data = &sample.frame.data;
        let Some(population) = Population::of(data) else {
            bail!("only simulated data has a known true rule"; "run `sim` first, or fit another model");
        };
        let (count, names) = (population.shares().len(), population.variable_names());
        let number =
            |class: &String| class.parse::<usize>().ok()?.checked_sub(1).filter(|&number| number < count);
        let classes: Option<Vec<usize>> = sample.classes.iter().map(number).collect();
        let untouched = data.edits.is_empty() && data.roles.class.as_deref() == Some("class");
        ensure!(untouched && sample.frame.schema.names() == names, "the true rule needs the columns as `sim` drew them";
            "run `sim` again, or fit another model");
        Ok(Box::new(Bayes { population, classes: classes.unwrap_or_default() }))
    }
}

impl Fitted for Bayes {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (densities, width) =
            (self.population.log_densities(&frame.data, rows, job)?, self.population.shares().len());
        Ok(densities
            .chunks(width)
            .flat_map(|densities| self.classes.iter().map(|&class| densities[class]))
            .collect())
    }

    fn shares(&self) -> Option<Vec<f64>> {
        let shares = self.population.shares();
        Some(self.classes.iter().map(|&class| shares[class]).collect())
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        vec![Remark::Note("Nothing is estimated: this is the rule of the population itself.".into())]
    }

    fn report(&self, names: &Names) -> Report {
        let shares = Table::new("shares", self.classes.len())
            .with("class", names.classes)
            .with("share", self.shares().unwrap_or_default());
        Report { tables: vec![shares.titled("The classes' shares of the population")], ..Report::default() }
    }
}
