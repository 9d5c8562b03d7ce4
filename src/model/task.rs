//! A model and the data to fit it to.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::frame::{Fill, Frame};
use super::interface::Sample;
use super::spec::Spec;
use super::{categorical, knn, nearby};
use crate::base::text::list;
use crate::base::{Error, Remark, Result, bail, ensure, limits};
use crate::data::folds::labelled;
use crate::data::{Column, Dataset, MISSING};

#[derive(Clone)]
pub(crate) struct Task {
    pub spec: Spec,
    pub frame: Arc<Frame>,
    pub classes: Arc<Vec<String>>,
    pub labels: Arc<Vec<u32>>,
    /// The rows that may be trained on.
    pub rows: Arc<Vec<u32>>,
}

/// The rows among `rows` that a model with these options predicts.
pub(super) fn usable<'a>(spec: &Spec, frame: &Frame, rows: impl Into<Cow<'a, [u32]>>) -> Cow<'a, [u32]> {
    let mut rows = rows.into();
    if spec.options.is("missing", "drop") && frame.missing() > 0 {
        rows.to_mut().retain(|&row| frame.is_complete(row));
    }
    rows
}

/// The columns that predict. Those in `excluded` never do.
fn predictors<'a>(
    spec: &Spec,
    data: &'a Dataset,
    excluded: &[String],
    said: &mut Vec<Remark>,
) -> Result<Vec<&'a Column>> {
    let (mut columns, mut named): (Vec<&Column>, _) = (Vec::new(), HashSet::new());
    for name in spec.options.texts("vars") {
        let column = data.column(&name)?;
        let role = [(&data.roles.class, "class"), (&data.roles.group, "group")]
            .into_iter()
            .find(|role| role.0.as_ref() == Some(&column.name));
        if let Some((_, role)) = role {
            return Err(Error::new(format!("`{name}` is the {role}, so it cannot predict"))
                .help("take it out of vars=")
                .about(name));
        }
        ensure!(named.insert(&column.name), "vars= names `{name}` twice"; "keep one");
        columns.push(column);
    }
    if !spec.options.has("vars") {
        let is_name = |column: &&Column| {
            data.rows() > 20 && column.values.categories().is_some_and(|text| text.never_repeats())
        };
        let names: Vec<&Column>;
        (names, columns) = data.predictors().partition(is_name);
        if !names.is_empty() {
            let names: Vec<&String> = names.iter().map(|column| &column.name).collect();
            said.push(Remark::Note(format!("Not used, being text that never repeats: {}.", list(&names))));
        }
    }
    columns.retain(|column| !excluded.contains(&column.name));
    ensure!(!columns.is_empty() || spec.is_external(), "{} has no predictor", data.name; "it needs a column besides the class");
    Ok(columns)
}

impl Task {
    pub fn new(
        spec: &Spec,
        data: &Arc<Dataset>,
        excluded: &[String],
        said: &mut Vec<Remark>,
    ) -> Result<Self> {
        let given = data.require_labels()?;
        let classes = spec.learner.classes(data, given)?;
        limits::CELLS.check(classes.len() as f64 * data.rows() as f64)?;
        let excluded = [excluded, &spec.result_columns(data)?].concat();
        let frame = Frame::of(data, &predictors(spec, data, &excluded, said)?, spec.family)?;
        let labels = if classes == given.levels {
            given.codes.clone()
        } else {
            given.spread(&given.positions_in(&classes), MISSING)
        };
        let rows = usable(spec, &frame, labelled(&labels)).into_owned();
        let Some(&first) = rows.first() else {
            bail!("no case can be trained on"; "a case needs a label and, under missing=drop, every predictor");
        };
        let first = labels[first as usize];
        ensure!(rows.iter().any(|&row| labels[row as usize] != first) || (spec.is_external() && classes.len() > 1),
            "every training case is of the class {}", classes[first as usize]; "a classifier needs at least two classes");
        Ok(Self {
            spec: spec.clone(),
            frame: Arc::new(frame),
            classes,
            labels: Arc::new(labels),
            rows: Arc::new(rows),
        })
    }

    /// Takes the frame of an `earlier` task with the same predictors, whose layouts are already built.
    pub fn share_frame(&mut self, earlier: Option<&Self>) {
        if let Some(other) = earlier.filter(|other| other.frame.is_same(&self.frame)) {
            self.frame = other.frame.clone();
        }
    }

    pub(super) fn sample<'a>(&'a self, frame: &'a Frame) -> Sample<'a> {
        Sample { frame, labels: &self.labels, classes: &self.classes, rows: &self.rows }
    }

    pub(super) fn needs_filling(&self) -> bool {
        self.spec.family.fills && self.frame.missing() > 0
    }

    /// The frame as the model reads it: with missing values filled, if it needs that.
    pub(super) fn readable_frame(&self) -> Arc<Frame> {
        match self.needs_filling() {
            true => Arc::new(Fill::of(&self.frame, &self.rows, false).apply(&self.frame)),
            false => self.frame.clone(),
        }
    }

    /// The same task with the model that measures distances from the classes.
    pub fn gauge(&self) -> Result<Self> {
        let family = match self.spec.family {
            family if family.own_distances => return Ok(self.clone()),
            family if !nearby::serves(family, &self.frame.schema) => &categorical::FOIM,
            family if family.name == knn::KNN.name => &nearby::EUCLIDEAN,
            _ => &nearby::GOWER,
        };
        Ok(Self {
            spec: Spec::build(family, &self.spec.options.among(super::Family::common_options()))?,
            ..self.clone()
        })
    }

    /// The same task without training on some rows, which must be ascending.
    pub fn without(&self, rows: &[u32]) -> Self {
        let kept = self.rows.iter().copied().filter(|row| rows.binary_search(row).is_err()).collect();
        Self { rows: Arc::new(kept), ..self.clone() }
    }
}
