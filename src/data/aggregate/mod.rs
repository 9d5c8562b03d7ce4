//! From readings to one interval a group.

mod labels;
mod readings;

use std::path::Path;

use foldhash::fast::FixedState;
use indexmap::{IndexMap, IndexSet};
use labels::{Carried, Labels};
use prefetch_index::prefetch_index;
use rayon::prelude::*;
use readings::Variable;

use super::{Column, Dataset, Edit, Intervals, LoadOptions, MISSING, Values, read};
use crate::base::text::{count, list, rounded};
use crate::base::{Error, Job, Remark, Result, bail, ensure, limits};

/// What to do with a group whose readings have several classes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mixed {
    /// Fail, naming the group.
    #[default]
    Error,
    /// Take the commonest class.
    Majority,
    /// Leave the group out.
    Drop,
}

/// How to turn readings into intervals.
#[derive(Debug, Clone, Default)]
pub struct Aggregation {
    /// The columns whose values name a group.
    pub by: Vec<String>,
    /// The share of a group's readings cut from each tail. Above 0, every reading is held in memory.
    pub trim: f64,
    /// What to do with groups of several classes.
    pub mixed: Mixed,
}

impl Aggregation {
    /// Aggregates data in memory.
    pub fn of(&self, data: &Dataset, job: &Job) -> Result<(Dataset, Vec<Remark>)> {
        let mut groups = Groups::default();
        groups.add(self, data, job)?;
        groups.finish(self, Vec::new())
    }

    /// Aggregates a file while reading it, in memory that depends on the groups.
    pub fn of_file(&self, path: &Path, options: &LoadOptions, job: &Job) -> Result<(Dataset, Vec<Remark>)> {
        // In text, 007 may be a number in one part of the file and a label in the next.
        let as_text = if read::is_parquet(path) { &[][..] } else { &self.by };
        let options =
            LoadOptions { categorical: [&options.categorical, as_text].concat(), ..options.clone() };
        let mut groups = Groups::default();
        let said = read::stream(path, &options, job, &mut |batch| groups.add(self, &batch, job))?;
        groups.finish(self, said)
    }
}

/// Shows each row's value to the `state` of its group, if it has one. The groups come in any order, so a later
/// row's state is fetched meanwhile.
#[inline(always)]
fn in_turn<S, V: Copy>(states: &mut [S], group_of: &[u32], values: &[V], visit: impl Fn(&mut S, V)) {
    for (row, (&group, &value)) in group_of.iter().zip(values).enumerate() {
        group_of.get(row + 48).inspect(|&&later| prefetch_index(&*states, later as usize));
        if let Some(state) = states.get_mut(group as usize) {
            visit(state, value);
        }
    }
}

/// A `by` column's labels, and the pairs (group by the earlier columns, label) seen. Most labels pair with
/// one earlier group, or with the same for long, so each one's last pairing is kept too.
type Key = (Labels, IndexSet<(u32, u32), FixedState>, Vec<(u32, u32)>);

#[derive(Default)]
struct Groups {
    /// The name, roles and edits of the readings.
    source: Option<Dataset>,
    keys: Vec<Key>,
    sizes: Vec<f64>,
    keyless: usize,
    variables: IndexMap<String, Variable>,
    carried: IndexMap<String, Carried>,
}

impl Groups {
    fn add(&mut self, how: &Aggregation, data: &Dataset, job: &Job) -> Result<()> {
        ensure!(!how.by.is_empty(), "`aggregate` needs `by=`"; "name the columns that make a group, as in by=[day]");
        let by: Vec<&Column> = how.by.iter().map(|name| data.column(name)).collect::<Result<_>>()?;
        let group_of = self.assign(&by, data.rows())?;
        let groups = self.sizes.len();
        self.source.get_or_insert_with(|| data.take(&[]));
        for column in data.columns() {
            let is_key = by.iter().any(|key| key.name == column.name);
            let role =
                [&data.roles.class, &data.roles.group].into_iter().flatten().any(|name| *name == column.name);
            let predicts = data.roles.predicts(&column.name) && !is_key;
            match column.values.categories() {
                Some(categories) if role || predicts => {
                    self.carried.entry(column.name.clone()).or_default().add(categories, &group_of, groups);
                }
                None if predicts && (column.values.missing() < data.rows()) => {
                    self.variables.entry(column.name.clone()).or_default();
                }
                _ => {}
            }
            ensure!(!(self.carried.contains_key(&column.name) && self.variables.contains_key(&column.name)),
                "`{}` holds numbers in some parts of the file and text in others", column.name;
                "correct it, list its words for missing in na=, or leave it out with ignore=");
        }
        limits::CELLS.check(groups as f64 * 6.0 * self.variables.len() as f64)?;
        let mut variables: Vec<_> = self.variables.iter_mut().collect();
        variables.par_iter_mut().try_for_each(|(name, variable)| {
            let Some((lower, upper)) = data.column(name)?.values.bounds() else { return Ok(()) };
            for readings in if std::ptr::eq(lower, upper) { vec![lower] } else { vec![lower, upper] } {
                variable.add(readings, &group_of, groups, how.trim);
            }
            job.check()
        })
    }

    /// Each row's group, found by pairing in one key column at a time.
    fn assign(&mut self, by: &[&Column], rows: usize) -> Result<Vec<u32>> {
        self.keys.resize_with(by.len(), Default::default);
        let codes: Vec<Vec<u32>> = by
            .iter()
            .zip(&mut self.keys)
            .map(|(key, (labels, ..))| labels.codes_of(key))
            .collect::<Result<_>>()?;
        let mut group_of = vec![0; rows];
        for codes in &codes {
            group_of
                .iter_mut()
                .zip(codes)
                .filter(|(_, code)| **code == MISSING)
                .for_each(|(g, _)| *g = MISSING);
        }
        for (codes, (labels, pairs, last)) in codes.iter().zip(&mut self.keys) {
            last.resize(labels.count(), (MISSING, MISSING));
            for (group, &code) in group_of.iter_mut().zip(codes).filter(|(group, _)| **group != MISSING) {
                let last = &mut last[code as usize];
                if last.0 != *group {
                    *last = (*group, pairs.insert_full((*group, code)).0 as u32);
                }
                *group = last.1;
            }
        }
        self.sizes.resize(self.keys.last().map_or(0, |(_, pairs, _)| pairs.len()), 0.0);
        for &group in &group_of {
            match self.sizes.get_mut(group as usize) {
                Some(size) => *size += 1.0,
                None => self.keyless += 1,
            }
        }
        Ok(group_of)
    }

    /// The values of the `by` columns for a group.
    fn key(&self, mut group: usize) -> Vec<&str> {
        let mut parts = Vec::new();
        for (labels, pairs, _) in self.keys.iter().rev() {
            let (earlier, code) = pairs[group];
            parts.push(labels.get(code));
            group = earlier as usize;
        }
        parts.reverse();
        parts
    }

    fn finish(mut self, how: &Aggregation, mut said: Vec<Remark>) -> Result<(Dataset, Vec<Remark>)> {
        let groups = self.sizes.len();
        let Some(source) = self.source.take().filter(|_| groups > 0) else {
            bail!("no row has a value in every `by` column"; "choose other columns");
        };
        ensure!(!self.variables.is_empty(), "there is no numeric column to aggregate"; "check the types with `describe`");
        // A column is met in the first part of a file in which it has a value.
        let place = |name: &String| source.position(name).ok();
        self.variables.sort_by_cached_key(|name, _| place(name));
        self.carried.sort_by_cached_key(|name, _| place(name));
        let free_name = |name: &str| {
            let mut name = name.to_owned();
            while source.position(&name).is_ok() {
                name.push('_');
            }
            name
        };
        let (id, size, share) = (free_name("case"), free_name("count"), free_name("share"));
        let mut columns = vec![Column::categorical(&id, (0..groups).map(|group| self.key(group).join(" ")))];
        let mut aside = vec![size.clone()];
        for (at, name) in how.by.iter().enumerate() {
            let name = &source.column(name)?.name;
            if how.by.len() > 1 && !self.carried.contains_key(name) {
                columns.push(Column::categorical(name, (0..groups).map(|group| self.key(group)[at])));
                aside.push(name.clone());
            }
        }
        let variables: Vec<_> = std::mem::take(&mut self.variables).into_iter().collect();
        columns.par_extend(
            variables.into_par_iter().map(|(name, v)| Column::new(name, v.finish(groups, how.trim))),
        );
        let mut kept: Vec<u32> = (0..groups as u32).collect();
        let mut varying = Vec::new();
        for (name, carried) in &self.carried {
            let mixed: Vec<usize> = (0..groups).filter(|&group| carried.majority(group).1 < 1.0).collect();
            if Some(name) == source.roles.class.as_ref() {
                self.settle_mixed(how.mixed, &mixed, &mut kept, &mut said)?;
                columns.push(Column::numeric(
                    &share,
                    (0..groups).map(|g| carried.majority(g).1).collect::<Vec<_>>(),
                ));
                aside.push(share.clone());
            } else if let Some(&group) = mixed.first() {
                ensure!(Some(name) != source.roles.group.as_ref(),
                    "{} has rows from several groups of `{name}`", self.key(group).join(" "); "add `{name}` to by=");
                varying.push(name);
                continue;
            }
            columns.push(Column::categorical(name, (0..groups).map(|group| carried.majority(group).0)));
            aside.extend(Some(name.clone()).filter(|name| source.roles.predicts(name)));
        }
        columns.push(Column::numeric(size, self.sizes.clone()));
        let mut data = Dataset::new(&source.name, columns)?;
        data.roles =
            super::Roles { id: Some(id), aside: aside.into_iter().collect(), ..source.roles.clone() };
        data.edits = [&source.edits[..], &[Edit::Aggregate { trim: how.trim }.into()]].concat();
        if kept.len() < groups {
            data = data.take(&kept).without_unused_levels();
        }
        said.extend(self.remarks(&data, &varying));
        Ok((data, said))
    }

    fn settle_mixed(
        &self,
        rule: Mixed,
        mixed: &[usize],
        kept: &mut Vec<u32>,
        said: &mut Vec<Remark>,
    ) -> Result<()> {
        let Some(&first) = mixed.first() else { return Ok(()) };
        let which = format!(
            "{} with several classes, such as {}",
            count(mixed.len(), "group"),
            self.key(first).join(" ")
        );
        said.push(Remark::Note(match rule {
            Mixed::Error => {
                return Err(Error::new(format!("found {which}")).help("choose mixed=majority or mixed=drop"));
            }
            Mixed::Majority => format!("The commonest class labels {which}."),
            Mixed::Drop => {
                kept.retain(|&group| mixed.binary_search(&(group as usize)).is_err());
                ensure!(!kept.is_empty(), "every group has several classes"; "choose mixed=majority, or other `by` columns");
                format!("Dropped {which}.")
            }
        }));
        Ok(())
    }

    fn remarks(&self, data: &Dataset, varying: &[&String]) -> Vec<Remark> {
        let mut said = Vec::new();
        if self.keyless > 0 {
            said.push(Remark::Warning(format!(
                "Left out {} with no value in a `by` column.",
                count(self.keyless, "row")
            )));
        }
        if !varying.is_empty() {
            said.push(Remark::Note(format!(
                "Left out, being text that varies within groups: {}.",
                list(varying)
            )));
        }
        let rows: Vec<u32> = (0..data.rows() as u32).collect();
        if let Some(delta) = Intervals::latent_delta(data.columns.iter().map(|column| &*column.values), &rows)
        {
            said.push(Remark::Note(format!(
                "From {}, whose spread within the intervals gives delta = {} (uniform 0.0833, triangular \
                 0.0417); `fit ifda delta=micro` uses it.",
                count(self.sizes.iter().sum::<f64>() as usize, "row"),
                rounded(delta)
            )));
        }
        said
    }
}

impl Intervals {
    /// The delta that the aggregated readings behind some rows imply; `None` if none were aggregated.
    pub(crate) fn latent_delta<'a>(columns: impl Iterator<Item = &'a Values>, rows: &[u32]) -> Option<f64> {
        let latent = columns
            .filter_map(|values| if let Values::Interval(i) = values { i.latent.as_ref() } else { None });
        let moments =
            latent.flat_map(|latent| rows.iter().map(|&row| latent[row as usize])).filter(|m| !m.is_nan());
        let (sum, count) = moments.fold((0.0, 0.0), |(sum, count), moment| (sum + moment, count + 1.0));
        (count > 0.0).then(|| sum / count)
    }
}
