//! The cases on the discriminant plane.

use std::sync::Arc;

use crate::base::{Job, Remark, Result, Style, Table, ensure};
use crate::evaluate::Evaluation;
use crate::model::Predictions;

pub struct Projection {
    pub predictions: Arc<Predictions>,
    /// For each of one or two directions, each case's centre and range.
    pub places: Arc<Vec<Vec<[f64; 2]>>>,
    /// Each direction's share of the separation.
    pub shares: Vec<f64>,
    pub remarks: Vec<Remark>,
}

impl Projection {
    pub fn new(evaluation: &Evaluation, job: &Job) -> Result<Self> {
        let (model, predictions) = (&evaluation.model, evaluation.predictions().clone());
        ensure!(!model.facts.schema.variables.is_empty(), "there are no predictors to project"; "keep them in the file, beside the probabilities");
        let lender = model.lender_of_plane(job)?;
        let drawn = lender.as_ref().unwrap_or(model);
        let cases = if evaluation.is_on_own_data() {
            drawn.own_cases(None)?
        } else {
            drawn.new_cases(&predictions.data, &mut Vec::new())?
        };
        let plane = drawn.plane()?;
        let places =
            (0..plane.shares.len().min(2)).map(|direction| plane.project(cases.frame(), direction)).collect();
        let mut remarks = evaluation.remarks_on_cases();
        if lender.is_some() {
            remarks.push(Remark::Note(format!(
                "{} has no directions of its own, so these are lda's.",
                model.spec
            )));
        }
        if evaluation.is_cross_validated() {
            remarks.push(Remark::Note(
                "The plane is fitted to all cases; which of them count as misclassified is held out.".into(),
            ));
        }
        Ok(Self { predictions, places: Arc::new(places), shares: plane.shares, remarks })
    }

    pub fn has_ranges(&self) -> bool {
        self.places.iter().flatten().any(|place| place[1] > 0.0)
    }

    /// A row for each case: its `centre1` and `centre2`, and for intervals its `range1` and `range2`.
    pub fn table(&self) -> Table {
        let mut table =
            self.predictions
                .case_table("project")
                .of(&self.predictions, "predicted", |p, row| p.label(row).cloned());
        for (part, name) in ["centre", "range"].iter().enumerate().take(1 + usize::from(self.has_ranges())) {
            for direction in 0..self.places.len() {
                table = table.of(&self.places, &format!("{name}{}", direction + 1), move |places, row| {
                    places[direction][row][part]
                });
            }
        }
        table.styled(Style::Significant, &[])
    }
}
