//! A data set: columns, the parts they play, and what it remembers of its making.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSetExt;
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::census::Censuses;
use super::columns::Columns;
use super::{Categories, Column, Edit, MISSING, Values};
use crate::base::{Error, Result, bail, ensure, limits, text};

/// The columns that do not predict, by name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Roles {
    pub class: Option<String>,
    pub id: Option<String>,
    pub group: Option<String>,
    /// Kept for reference: ignored columns, and the counts that `aggregate` adds.
    pub aside: IndexSet<String>,
}

impl Roles {
    pub fn predicts(&self, name: &str) -> bool {
        !self.aside.contains(name)
            && ![&self.class, &self.id, &self.group].into_iter().flatten().any(|other| other == name)
    }
}

/// Cases in rows and variables in columns. Clones share their cells.
#[derive(Debug, Clone)]
pub struct Dataset {
    pub(crate) name: String,
    pub(crate) columns: Columns,
    pub(crate) roles: Roles,
    pub(crate) edits: Vec<Arc<Edit>>,
    /// The same for all data sets cut from one source.
    pub(crate) origin: u64,
    /// Each case's row in that source, once rows have been left out.
    pub(super) source_rows: Option<Arc<Vec<u32>>>,
    /// The population that the cases were drawn from, for the layers that know its type.
    pub(crate) population: Option<Arc<dyn Any + Send + Sync>>,
    /// Each case's label before `corrupt`.
    pub(crate) true_labels: Option<Arc<Values>>,
    /// For the training part of a split, the test part.
    pub(crate) test: Option<Arc<Dataset>>,
    pub(crate) censuses: Censuses,
}

impl Dataset {
    /// A data set of equally long, differently named columns, with no class yet.
    pub fn new(name: impl Into<String>, columns: Vec<Column>) -> Result<Self> {
        static ORIGINS: AtomicU64 = AtomicU64::new(0);
        let Some(first) = columns.first() else { bail!("a data set needs at least one column") };
        limits::COLUMNS.check(columns.len() as f64)?;
        limits::ROWS.check(first.values.len() as f64)?;
        let mut names = foldhash::HashSet::with_capacity(columns.len());
        for Column { name, values } in &columns {
            ensure!(values.len() == first.values.len(), "`{name}` and `{}` differ in length", first.name);
            ensure!(names.insert(name), "two columns are named `{name}`"; "rename one of them");
        }
        Ok(Self {
            name: name.into(),
            columns: columns.into(),
            roles: Roles::default(),
            edits: Vec::new(),
            origin: ORIGINS.fetch_add(1, Ordering::Relaxed),
            source_rows: None,
            population: None,
            true_labels: None,
            test: None,
            censuses: Censuses::default(),
        })
    }

    /// The number of cases.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// Every column.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        self.columns.position(name).ok_or_else(|| Error::unknown("column", name, names))
    }

    /// The column of this name; letter case is ignored where that is unambiguous.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.position(name)?])
    }

    /// The columns that a model uses by default.
    pub fn predictors(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| self.roles.predicts(&column.name))
    }

    fn role(&self, name: &Option<String>) -> Option<&Categories> {
        self.columns.exactly(name.as_ref()?)?.values.categories()
    }

    /// The given classes, if a column holds them.
    pub fn labels(&self) -> Option<&Categories> {
        self.role(&self.roles.class)
    }

    /// The given classes, or an error that lists the columns likely to hold them.
    pub(crate) fn require_labels(&self) -> Result<&Categories> {
        self.labels().ok_or_else(|| {
            let few = |column: &&Column| {
                let start: Vec<u32> = (0..self.rows().min(2000) as u32).collect();
                let start = Column::new("", column.values.take(&start)).as_categorical();
                start.is_ok_and(|c| c.values.categories().is_some_and(|c| (2..=30).contains(&c.levels.len())))
            };
            let mut likely: Vec<&Column> = self.predictors().filter(few).collect();
            likely.reverse();
            likely.sort_by_key(|column| column.values.categories().is_none());
            let likely: Vec<&str> = likely.iter().map(|column| column.name.as_str()).collect();
            let likely =
                if likely.is_empty() { String::new() } else { format!("; likely: {}", text::list(&likely)) };
            Error::new(format!("{} has no class column", self.name))
                .help(format!("name it with `class COLUMN`, or `class=` in `load`{likely}"))
        })
    }

    /// Each case's group, if cases belong together.
    pub(crate) fn groups(&self) -> Option<&Categories> {
        self.role(&self.roles.group)
    }

    /// Turns a column into categories, and returns its exact name.
    pub(crate) fn categorise(&mut self, name: &str) -> Result<String> {
        let at = self.position(name)?;
        *self.columns.values_mut(at) =
            self.columns[at].as_categorical().map_err(|error| error.about(name))?.values;
        Ok(self.columns[at].name.clone())
    }

    /// Makes `name` the class column.
    pub fn with_class(mut self, name: &str) -> Result<Self> {
        let name = self.categorise(name)?;
        if self.roles.class.as_ref() != Some(&name) {
            self.true_labels = None;
        }
        self.roles.id.take_if(|id| *id == name);
        self.roles.class = Some(name.clone());
        let classes = self.labels().map_or(0, |labels| labels.levels.len());
        limits::CLASSES.check(classes as f64).map_err(|error| {
            error.within(format!("`{name}`")).help("choose a column of labels, or `bin` this one").about(name)
        })?;
        Ok(self)
    }

    /// Marks the cases that share a value of `name` as belonging together.
    pub fn with_group(mut self, name: &str) -> Result<Self> {
        let name = self.categorise(name)?;
        self.roles.group = Some(name.clone());
        if let Some(row) =
            self.groups().and_then(|groups| groups.codes.iter().position(|&code| code == MISSING))
        {
            bail!("row {} has no value in the group column `{name}`", self.source_row(row) + 1;
                "fill it in: a row without a group could be scored by a model that saw its relatives");
        }
        Ok(self)
    }

    pub(crate) fn source_row(&self, row: usize) -> usize {
        self.source_rows.as_ref().map_or(row, |rows| rows[row] as usize)
    }

    /// Whether two sets have the same cases, labels, groups and test part, and so the same folds.
    pub(crate) fn has_the_cases_of(&self, other: &Self) -> bool {
        let same = |a: Option<&Categories>, b: Option<&Categories>| {
            a.map(|a| (&a.levels, &a.codes)) == b.map(|b| (&b.levels, &b.codes))
        };
        let same_tests = match (&self.test, &other.test) {
            (Some(a), Some(b)) => a.has_the_cases_of(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        same_tests
            && self.origin == other.origin
            && self.source_rows == other.source_rows
            && same(self.labels(), other.labels())
            && same(self.groups(), other.groups())
    }

    /// A case's name: from the id column, else its row number in the source, from 1. Where the id is
    /// also the group, and so repeats, the row number follows it.
    pub fn case_name(&self, row: usize) -> String {
        let number = self.source_row(row) + 1;
        match self.role(&self.roles.id).and_then(|ids| ids.get(row)) {
            Some(id) if self.roles.id == self.roles.group => format!("{id}#{number}"),
            Some(id) => id.clone(),
            None => number.to_string(),
        }
    }

    /// The row of the case with this name.
    pub(crate) fn find_case(&self, name: &str) -> Result<usize> {
        (0..self.rows()).into_par_iter().position_first(|row| self.case_name(row) == name).ok_or_else(|| {
            Error::unknown("case", name, (0..self.rows().min(20_000)).map(|row| self.case_name(row)))
        })
    }

    /// The cases at `rows`, with their names.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let take = |column: &Column| Column::new(&column.name, column.values.take(rows));
        Self {
            columns: self.columns.par_iter().map(take).collect::<Vec<_>>().into(),
            source_rows: Some(Arc::new(
                rows.iter().map(|&row| self.source_row(row as usize) as u32).collect(),
            )),
            true_labels: self.true_labels.as_ref().map(|labels| Arc::new(labels.take(rows))),
            ..self.clone()
        }
    }

    /// How many of these cases `other` also holds, as far as their common source tells.
    pub(crate) fn shared_cases(&self, other: &Self) -> usize {
        if self.origin != other.origin {
            return 0;
        }
        let theirs: foldhash::HashSet<usize> = (0..other.rows()).map(|row| other.source_row(row)).collect();
        (0..self.rows()).filter(|&row| theirs.contains(&self.source_row(row))).count()
    }

    /// Applies a change to this data set and, if it is the training part of a split, to the test part.
    pub(crate) fn on_both_parts(mut self, change: impl Fn(Self) -> Result<Self>) -> Result<Self> {
        let test = self.test.take();
        let mut changed = change(self)?;
        if let Some(test) = test {
            let test =
                change(Arc::unwrap_or_clone(test)).map_err(|error| error.within("in the test part"))?;
            changed.test = Some(Arc::new(test));
        }
        Ok(changed)
    }

    /// Keeps the columns for which `keep` holds.
    pub(crate) fn retain_columns(mut self, keep: impl Fn(&str) -> bool) -> Result<Self> {
        self.columns.change(|columns| columns.retain(|column| keep(&column.name)));
        ensure!(!self.columns.is_empty(), "no column would be left"; "keep at least one");
        for role in [&mut self.roles.class, &mut self.roles.id, &mut self.roles.group] {
            role.take_if(|name| !keep(name));
        }
        self.roles.aside.retain(|name| keep(name));
        Ok(self)
    }
}
