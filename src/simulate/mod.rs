//! Populations to draw cases from, each with its best possible agreement.

mod alias;
mod bahadur;
mod cells;
mod normal;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::numeric::argmax;
use crate::base::{
    Error, Job, Kind, Opt, Options, Random, Remark, Result, Table, Value, bail, ensure, limits, memory,
};
use crate::data::{Categories, Column, Dataset, Values};

/// A family of populations, as `sim` and `study` know it.
pub(crate) struct Generator {
    pub name: &'static str,
    pub summary: &'static str,
    options: &'static [Opt],
    law: fn(&Options, &Job, &mut Vec<Remark>) -> Result<Law>,
}

pub(crate) const GENERATORS: &[Generator] = &[bahadur::GENERATOR, normal::GAUSSIAN, normal::INTERVAL];

const SIZE: &[Opt] = &[
    Opt::new("K", Kind::Size(2, limits::CLASSES), "the number of classes").default("2"),
    Opt::new("P", Kind::Size(1, limits::COLUMNS), "the number of variables").default("6"),
    Opt::new("n", Kind::Numbers, "the cases in each class, or a list with a number for each").default("200"),
];

/// How many cases estimate the Bayes agreement where no formula gives it.
const BAYES_DRAWS: usize = 20_000;

impl Generator {
    pub fn find(name: &str) -> Result<&'static Self> {
        let found = GENERATORS.iter().find(|generator| generator.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::unknown("generator", name, GENERATORS.iter().map(|generator| generator.name))
        })
    }

    pub fn declared(&self) -> Vec<Opt> {
        [SIZE, self.options].concat()
    }
}

/// K or P: as given, else as long as the list that implies it, else the default.
fn dimension(options: &Options, key: &str, implied: Option<usize>) -> usize {
    implied.filter(|_| !options.has(key)).unwrap_or_else(|| options.count(key))
}

/// The number of classes that a list in `n=` implies.
fn classes_in_n(options: &Options) -> Option<usize> {
    if let Some(Value::List(sizes)) = options.get("n") { Some(sizes.len()) } else { None }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Law {
    Bahadur(bahadur::Bahadur),
    Normal(normal::Normal),
}

impl Law {
    fn shape(&self) -> (usize, usize) {
        match self {
            Self::Bahadur(law) => law.shape(),
            Self::Normal(law) => law.shape(),
        }
    }
}

/// Classes with known distributions and sizes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Population {
    generator: String,
    sizes: Vec<usize>,
    law: Law,
    #[serde(skip)]
    remarks: Vec<Remark>,
}

impl Population {
    /// A population from `bahadur`, `gaussian` or `interval`, with the options of the `sim` command.
    pub fn new(generator: &str, options: &[(&str, Value)], job: &Job) -> Result<Arc<Self>> {
        let generator = Generator::find(generator)?;
        let given: Vec<(String, Value)> =
            options.iter().map(|(key, value)| ((*key).into(), value.clone())).collect();
        Self::build(generator, &Options::new(&generator.declared(), &given)?, job)
    }

    pub(crate) fn build(generator: &Generator, options: &Options, job: &Job) -> Result<Arc<Self>> {
        let sizes = options.get("n").and_then(Value::numbers).unwrap_or_default();
        if sizes.is_empty() || sizes.iter().any(|size| *size < 1.0 || size.fract() != 0.0) {
            return Err(Error::new("`n` takes a whole number from 1 up, or a list of them").about("n"));
        }
        let check_size = |classes: usize, variables: usize| {
            let cases = sizes.iter().cycle().take(classes).sum::<f64>();
            limits::CLASSES.check(classes as f64)?;
            limits::ROWS
                .check(cases)
                .and(limits::SIMULATED_CELLS.check(cases * variables as f64))
                .map_err(|e| e.about("n"))
        };
        check_size(dimension(options, "K", classes_in_n(options)), dimension(options, "P", Some(1)))?;
        let mut remarks = Vec::new();
        let law = (generator.law)(options, job, &mut remarks)?;
        let (classes, variables) = law.shape();
        ensure!(classes > 1, "a population needs at least two classes"; "give K=2 or more");
        ensure!(classes_in_n(options).is_none_or(|listed| listed == classes),
            "`n` lists {} sizes for {classes} classes", sizes.len(); "give one size, or one for each class");
        check_size(classes, variables)?;
        let sizes = sizes.iter().cycle().take(classes).map(|&size| size as usize).collect();
        Ok(Arc::new(Self { generator: generator.name.into(), sizes, law, remarks }))
    }

    /// The population that a data set was drawn from.
    pub(crate) fn of(data: &Dataset) -> Option<Arc<Self>> {
        data.population.clone()?.downcast().ok()
    }

    /// What had to be done to build this population.
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }

    /// The share of each class.
    pub(crate) fn shares(&self) -> Vec<f64> {
        self.sizes.iter().map(|&size| size as f64 / self.cases() as f64).collect()
    }

    pub(crate) fn cases(&self) -> usize {
        self.sizes.iter().sum()
    }

    pub(crate) fn variable_names(&self) -> Vec<String> {
        (1..=self.law.shape().1).map(|number| format!("x{number}")).collect()
    }

    /// A sample. Different values of `draw` give independent samples.
    pub fn sample(self: &Arc<Self>, draw: u64, job: &Job) -> Result<Dataset> {
        self.draw(self.cases(), &mut job.random("sample", draw), job)
    }

    /// A sample of `cases` in all, with the classes in proportion.
    pub(crate) fn draw(self: &Arc<Self>, cases: usize, random: &mut Random, job: &Job) -> Result<Dataset> {
        limits::SIMULATED_CELLS.check(cases as f64 * self.law.shape().1 as f64)?;
        memory::expect_cells(cases * self.law.shape().1);
        self.draw_labelled(self.labels(cases), random, job)
    }

    fn labels(&self, cases: usize) -> Vec<u32> {
        let (mut codes, mut before) = (Vec::with_capacity(cases), 0);
        for (class, size) in (0..).zip(&self.sizes) {
            before += size;
            codes.resize((before as u128 * cases as u128 / self.cases() as u128) as usize, class);
        }
        codes
    }

    fn draw_labelled(self: &Arc<Self>, codes: Vec<u32>, random: &mut Random, job: &Job) -> Result<Dataset> {
        let values = match &self.law {
            Law::Bahadur(law) => law.draw(&codes, random, job)?,
            Law::Normal(law) => law.draw(&codes, random, job)?,
        };
        let mut columns: Vec<Column> =
            self.variable_names().into_iter().zip(values).map(|(n, v)| Column::new(n, v)).collect();
        let levels = Arc::new((1..=self.sizes.len()).map(|number| number.to_string()).collect());
        columns.push(Column::new("class", Values::Categorical(Categories { codes, levels })));
        let mut data = Dataset::new(&self.generator, columns)?.with_class("class")?;
        data.population = Some(self.clone());
        Ok(data)
    }

    /// ln of each class's density at some rows of `data`, up to a constant for each row.
    pub(crate) fn log_densities(&self, data: &Dataset, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let names = self.variable_names();
        let columns: Vec<&Column> = names.iter().map(|name| data.column(name)).collect::<Result<_>>()?;
        match &self.law {
            Law::Bahadur(law) => law.log_densities(&columns, rows, job),
            Law::Normal(law) => law.log_densities(&columns, rows, job),
        }
    }

    /// The best agreement that any classifier can expect, and whether it is exact or a simulated estimate.
    pub fn bayes_agreement(self: &Arc<Self>, job: &Job) -> Result<(f64, bool)> {
        let shares = self.shares();
        let exact = match &self.law {
            Law::Bahadur(law) => law.bayes_agreement(&shares),
            Law::Normal(law) => law.bayes_agreement(&shares),
        };
        if let Some(agreement) = exact {
            return Ok((agreement, true));
        }
        let (classes, variables) = self.law.shape();
        let cases = BAYES_DRAWS.min((200_000_000 / (classes * variables)).max(1000));
        let (labels, mut random, mut sum) = (self.labels(cases), job.random("bayes", 0), 0.0);
        let parts =
            if let Law::Bahadur(_) = self.law { bahadur::runs(&labels).collect() } else { vec![&labels[..]] };
        let best_posterior = |densities: &[f64]| {
            let scores = densities.iter().zip(&shares).map(|(density, share)| density + share.ln());
            let best = argmax(scores.clone());
            (densities[best] + shares[best].ln() - crate::base::numeric::log_sum(scores)).exp()
        };
        for part in parts {
            let data = self.draw_labelled(part.into(), &mut random, job)?;
            for rows in Vec::from_iter(0..part.len() as u32).chunks(((1 << 19) / classes).max(2048)) {
                let densities = self.log_densities(&data, rows, job)?;
                sum =
                    densities.chunks(classes).map(best_posterior).fold(sum, |sum, posterior| sum + posterior);
            }
        }
        Ok((sum / cases as f64, false))
    }

    /// The exact distribution of a Bahadur population: a row for each class and cell.
    pub fn cells(&self) -> Result<Table> {
        match &self.law {
            Law::Bahadur(law) => law.table(),
            Law::Normal(_) => bail!("only a Bahadur population has cells"; "run `sim bahadur` first"),
        }
    }
}
