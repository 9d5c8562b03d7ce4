//! Each case's PAC and farness.

use std::sync::Arc;

use rayon::prelude::*;

use super::farness::Calibration;
use crate::base::{Job, Remark, Result, Table, ensure};
use crate::evaluate::Evaluation;
use crate::model::Predictions;

/// For each case, the probability of the alternative class (PAC) and its farness. Clones share them.
#[derive(Clone)]
pub struct ClassMap {
    pub(crate) evaluation: Arc<Evaluation>,
    /// From the given class, and the least from any; empty without predictors.
    farness: Arc<Vec<[f64; 2]>>,
    /// The farness past which a case is far.
    pub cutoff: f64,
    remarks: Vec<Remark>,
}

pub(crate) fn require_pac(evaluation: &Evaluation) -> Result<()> {
    ensure!(evaluation.predictions().has_scores(), "PAC needs probabilities, and this model has only labels";
        "give `fit external` the columns of probabilities, as in probs=\"p_\"");
    Ok(())
}

impl ClassMap {
    /// Calibrates farness on the held-out distances under cross-validation, else on the training cases.
    pub fn new(evaluation: &Arc<Evaluation>, job: &Job) -> Result<Self> {
        require_pac(evaluation)?;
        let (model, given) = (&evaluation.model, &evaluation.predictions().given);
        let mut map = Self {
            evaluation: evaluation.clone(),
            farness: Arc::default(),
            cutoff: 0.99,
            remarks: evaluation.remarks_on_cases(),
        };
        if model.facts.schema.variables.is_empty() {
            map.remarks.push(Remark::Note(
                "There is no farness: it needs predictors beside the probabilities.".into(),
            ));
            return Ok(map);
        }
        let (distances, classes) = (evaluation.distances(job)?, model.classes().len());
        let calibration = match evaluation.is_on_own_data() {
            true => Calibration::fit(&distances, model, given, job)?.map(Arc::new),
            false => Calibration::of(model, job)?,
        };
        let Some(calibration) = calibration else {
            map.remarks
                .push(Remark::Note("There is no farness: no case has a distance from its own class.".into()));
            return Ok(map);
        };
        if calibration.uses_ranks() {
            map.remarks.push(Remark::Note(
                "The distances take too few values for a smooth fit, so farness is their mid-rank.".into(),
            ));
        }
        let cases = distances.par_chunks_exact(classes).zip(&given[..]).with_min_len(4096);
        map.farness =
            Arc::new(cases.map(|(distances, &given)| calibration.of_case(distances, given)).collect());
        Ok(map)
    }

    /// The predictions behind the map.
    pub fn predictions(&self) -> &Arc<Predictions> {
        self.evaluation.predictions()
    }

    /// What the user should know about the map.
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }

    pub(crate) fn has_farness(&self) -> bool {
        !self.farness.is_empty()
    }

    fn part(&self, row: usize, part: usize) -> Option<f64> {
        self.farness.get(row).map(|farness| farness[part]).filter(|farness| !farness.is_nan())
    }

    /// A case's farness from its given class.
    pub fn farness(&self, row: usize) -> Option<f64> {
        self.part(row, 0)
    }

    /// A case's least farness from any class.
    pub fn overall(&self, row: usize) -> Option<f64> {
        self.part(row, 1)
    }

    /// Whether a case is far from every class.
    pub fn is_outlier(&self, row: usize) -> Option<bool> {
        self.overall(row).map(|overall| overall > self.cutoff)
    }

    /// A row for each case.
    pub fn table(&self) -> Table {
        self.table_of(None)
    }

    /// A row for each of `rows`, or for all.
    pub(crate) fn table_of(&self, rows: Option<Arc<Vec<u32>>>) -> Table {
        let map = Arc::new(self.clone());
        self.predictions()
            .case_table("classmap")
            .of(&map, "predicted", |map, row| map.predictions().label(row).cloned())
            .of(&map, "alternative", |map, row| map.predictions().alternative_name(row).cloned())
            .of(&map, "pac", |map, row| map.predictions().pac(row))
            .of(&map, "farness", Self::farness)
            .of(&map, "overall", Self::overall)
            .of(&map, "outlier", Self::is_outlier)
            .select(rows)
            .titled(self.evaluation.description())
    }
}
