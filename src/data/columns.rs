//! A data set's columns, which are found by name as quickly among 20,000 as among a few.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Column, Values};
use crate::base::text;

/// So few columns are searched sooner than they are indexed.
const FEW: usize = 32;

#[derive(Debug, Clone)]
pub struct Columns {
    list: Vec<Column>,
    /// Made on first use.
    index: Arc<OnceLock<NameIndex>>,
}

/// The positions of some names, by their lower case.
#[derive(Debug, Default)]
pub struct NameIndex(HashMap<String, SmallVec<usize, 1>>);

impl NameIndex {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut index = Self::default();
        names
            .into_iter()
            .zip(0..)
            .for_each(|(name, at)| index.0.entry(name.to_lowercase()).or_default().push(at));
        index
    }

    /// As [`text::position`] among the names, which `name_at` gives.
    pub fn position<'a>(&self, name: &str, name_at: impl Fn(usize) -> &'a str) -> Option<usize> {
        let alike = self.0.get(&name.to_lowercase())?;
        text::position(name, alike.iter().map(|&at| name_at(at))).map(|at| alike[at])
    }
}

impl From<Vec<Column>> for Columns {
    fn from(list: Vec<Column>) -> Self {
        Self { list, index: Arc::default() }
    }
}

impl Deref for Columns {
    type Target = [Column];

    fn deref(&self) -> &[Column] {
        &self.list
    }
}

impl Columns {
    /// As [`text::position`].
    pub fn position(&self, name: &str) -> Option<usize> {
        if self.len() <= FEW {
            return text::position(name, self.iter().map(|column| &*column.name));
        }
        let index = self.index.get_or_init(|| NameIndex::new(self.iter().map(|column| &column.name)));
        index.position(name, |at| &self[at].name)
    }

    /// The column of exactly this name.
    pub fn exactly(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|at| &self[at]).filter(|column| column.name == name)
    }

    pub fn values_mut(&mut self, at: usize) -> &mut Arc<Values> {
        &mut self.list[at].values
    }

    /// Adds, removes or renames columns.
    pub fn change(&mut self, change: impl FnOnce(&mut Vec<Column>)) {
        change(&mut self.list);
        self.index = Arc::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_and_many_are_found_alike_also_after_a_change() {
        for others in [0, 2 * FEW] {
            let names = ["Age", "ab", "AB"]
                .map(String::from)
                .into_iter()
                .chain((0..others).map(|at| format!("x{at}")));
            let mut columns =
                Columns::from(Vec::from_iter(names.map(|name| Column::numeric(name, vec![1.0]))));
            let (before, found) = (columns.clone(), |columns: &Columns| {
                ["age", "AB", "Ab", "z"].map(|name| columns.position(name))
            });
            assert_eq!(found(&columns), [Some(0), Some(2), None, None]);
            assert!(columns.exactly("age").is_none());
            columns.change(|list| drop(list.remove(1)));
            assert_eq!(found(&columns), [Some(0), Some(1), Some(1), None]);
            assert_eq!(found(&before), [Some(0), Some(2), None, None]);
        }
    }
}
