//! Choosing cases: splits, filters and switched labels.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::folds::Deck;
use super::formula::Formula;
use super::{Categories, Column, Dataset, MISSING, Values};
use crate::base::{Job, Result, bail, ensure};

impl Dataset {
    /// The training part of a split, which carries its test part: `share` of the cases, stratified, or
    /// the last by the column `order`. Groups stay whole.
    pub fn split(&self, share: f64, order: Option<&str>, job: &Job) -> Result<Self> {
        let rows: Vec<u32> = (0..self.rows() as u32).collect();
        let strata = if order.is_some() { None } else { Some(&self.require_labels()?.codes[..]) };
        let deck = Deck { rows: &rows, strata, groups: self.groups().map(|groups| &groups.codes[..]) };
        let parts = match order {
            Some(name) => self.split_in_order(deck, share, self.column(name)?)?,
            None => deck.split(share, &mut job.random("split", 0)),
        };
        ensure!(parts.iter().all(|part| !part.is_empty()), "test={share} leaves one part of the split empty";
            "choose another share, or skip `split` to cross-validate");
        let part = |at: usize, name: &str| Self { name: name.into(), test: None, ..self.take(&parts[at]) };
        Ok(Self { test: Some(Arc::new(part(1, "test"))), ..part(0, "train") })
    }

    fn split_in_order(&self, deck: Deck, share: f64, order: &Column) -> Result<Vec<Vec<u32>>> {
        if let Some(row) = (0..self.rows()).find(|&row| order.values.is_missing(row)) {
            bail!("case {} has no `{}`", self.case_name(row), order.name; "`filter` such cases out first");
        }
        if let Some(levels) = order.values.categories().map(Categories::levels)
            && let Some(date) = levels.iter().find(|level| crate::base::text::is_unsortable_date(level))
        {
            bail!("`{}` holds dates such as {date}, which do not sort as text", order.name;
                "write them year first, as in 2024-01-31");
        }
        let latest = |unit: &Vec<u32>| {
            unit.iter().map(|&row| order.values.point(row as usize)).fold(f64::NEG_INFINITY, f64::max)
        };
        let mut units = deck.one_each();
        units.sort_by(|a, b| latest(a).total_cmp(&latest(b)));
        let mut test = Vec::new();
        while (test.len() as f64) < (share * self.rows() as f64).round() {
            let Some(unit) = units.pop() else { break };
            test.extend(unit);
        }
        let mut parts = vec![units.concat(), test];
        parts.iter_mut().for_each(|part| part.sort_unstable());
        Ok(parts)
    }

    /// The cases for which a condition holds, in both parts of a split, and the number of this part's
    /// for which it is unknown. Levels that no case holds any longer are forgotten.
    pub(crate) fn filter(&self, condition: &Formula) -> Result<(Self, usize)> {
        let unknown = condition.truths(self)?.iter().filter(|truth| truth.is_none()).count();
        let mut kept = self.clone().on_both_parts(|data| {
            let truths = condition.truths(&data)?;
            let rows: Vec<u32> = (0..).zip(truths).filter(|(_, truth)| *truth == Some(true)).map(|r| r.0).collect();
            ensure!(!rows.is_empty(), "no case meets the condition"; "`describe` shows the values that occur");
            Ok(data.take(&rows))
        })?;
        if kept.test.is_none() || kept.labels().is_some_and(|labels| labels.counts().contains(&0)) {
            kept = kept.on_both_parts(|data| Ok(data.without_unused_levels()))?;
        }
        Ok((kept, unknown))
    }

    pub(super) fn without_unused_levels(mut self) -> Self {
        for at in 0..self.columns.len() {
            if let Some(categories) = self.columns[at].values.categories() {
                *self.columns.values_mut(at) = Arc::new(Values::Categorical(categories.compacted()));
            }
        }
        self
    }

    /// Gives `share` of the labelled cases another class, at random, and remembers the true labels.
    pub fn corrupt(&self, share: f64, job: &Job) -> Result<Self> {
        let mut labels = self.require_labels()?.clone();
        let classes = labels.levels.len() as u32;
        ensure!(classes > 1, "there is no other class to switch a label to"; "use data with two classes or more");
        let truth = self.true_labels.clone().unwrap_or_else(|| Arc::new(Values::Categorical(labels.clone())));
        let switched = self.switched().unwrap_or_else(|| vec![false; self.rows()]);
        let mut rows: Vec<usize> = (0..self.rows()).filter(|&row| labels.codes[row] != MISSING).collect();
        let count = (share * rows.len() as f64).round() as usize;
        rows.retain(|&row| !switched[row]);
        let mut random = job.random("corrupt", rows.len() as u64);
        for &mut row in rows.partial_shuffle(&mut random, count).0 {
            labels.codes[row] = (labels.codes[row] + random.random_range(1..classes)) % classes;
        }
        let mut data = Self { true_labels: Some(truth), ..self.clone() };
        let at = data.position(self.roles.class.as_deref().unwrap_or_default())?;
        *data.columns.values_mut(at) = Arc::new(Values::Categorical(labels));
        Ok(data)
    }

    /// After [`Dataset::corrupt`], whether each case's label was switched.
    pub fn switched(&self) -> Option<Vec<bool>> {
        let (truth, labels) = (self.true_labels.as_ref()?.categories()?, self.labels()?);
        Some((0..self.rows()).map(|row| truth.get(row) != labels.get(row)).collect())
    }
}
