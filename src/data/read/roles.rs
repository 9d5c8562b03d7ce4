//! Giving a loaded file's columns their parts: class, case name, group, or none.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{LoadOptions, Reading, pairing};
use crate::base::text::count;
use crate::base::{Error, Remark, Result, ensure};
use crate::data::columns::NameIndex;
use crate::data::{Dataset, Values};

/// Which headings `ignore=` names, by themselves or as the bounds of an interval.
pub fn ignored(headings: &[String], options: &LoadOptions) -> Result<Vec<bool>> {
    let mut ignored = vec![false; headings.len()];
    if options.ignore.is_empty() {
        return Ok(ignored);
    }
    let (index, pairs) = (NameIndex::new(headings), pairing::paired_names(headings));
    let pairs = HashMap::from_iter(pairs.iter().rev().map(|pair| (pair[0].to_ascii_lowercase(), pair)));
    let position = |name: &str| index.position(name, |at| &headings[at]);
    for name in &options.ignore {
        let bounds = || {
            let pair = pairs.get(&name.to_ascii_lowercase())?;
            Some(vec![position(&pair[1])?, position(&pair[2])?])
        };
        let named = position(name).map(|at| vec![at]).or_else(bounds);
        named
            .ok_or_else(|| Error::unknown("column", name, headings))?
            .into_iter()
            .for_each(|at| ignored[at] = true);
    }
    Ok(ignored)
}

pub fn assign(
    mut data: Dataset,
    reading: &Reading,
    unnamed_first: bool,
    is_whole: bool,
    said: &mut Vec<Remark>,
) -> Result<Dataset> {
    let options = reading.options;
    if let Some(layout) = &reading.layout {
        let exists =
            |name: &String| data.column(name).is_ok_and(|column| column.values.categories().is_some());
        let roles = &layout.roles;
        ensure!([&roles.class, &roles.id, &roles.group].into_iter().flatten().all(exists),
            "its saved layout names columns that it lacks"; "delete the .dda.json file beside it");
        (data.roles, data.edits) = (roles.clone(), layout.edits.clone());
        for (name, moment) in &layout.latent {
            let at = data.position(name)?;
            if let Values::Interval(intervals) = Arc::make_mut(data.columns.values_mut(at)) {
                intervals.latent = Some(vec![*moment; intervals.lower.len()]);
            }
        }
    }
    let headings: Vec<String> = data.columns.iter().map(|column| column.name.clone()).collect();
    let aside = headings.iter().zip(ignored(&headings, options)?).filter(|(_, ignored)| *ignored);
    data.roles.aside.extend(aside.map(|(heading, _)| heading.clone()));
    for name in &options.categorical {
        data.categorise(name)?;
    }
    let named_class = data.column("class").ok().map(|column| column.name.clone());
    let named_class = named_class.filter(|name| reading.layout.is_none() && data.roles.predicts(name));
    if let Some(class) = options.class.clone().or(named_class).or(data.roles.class.clone()) {
        data = data.with_class(&class)?;
    }
    if let Some(group) = options.group.clone().or(data.roles.group.clone()) {
        data = data.with_group(&group)?;
        ensure!(data.roles.group != data.roles.class, "`{group}` cannot be both the class and the group"; "name the column of subjects in group=");
    }
    if let Some(id) = &options.id {
        let id = data.categorise(id)?;
        let repeats =
            data.column(&id)?.values.categories().is_some_and(|ids| ids.counts().iter().any(|&n| n > 1));
        if repeats && data.roles.group.is_none() {
            data = data.with_group(&id)?;
            said.push(Remark::Note(format!(
                "`{id}` repeats, so it is the group: rows that share it stay together in every split."
            )));
        }
        data.roles.id = Some(id);
    }
    let first = data.columns[0].clone();
    let names_cases = unnamed_first
        || (is_whole
            && reading.layout.is_none()
            && first.values.categories().is_some_and(|c| c.never_repeats()));
    let is_free =
        ![&data.roles.class, &data.roles.group].into_iter().flatten().any(|name| *name == first.name);
    if names_cases
        && is_free
        && !options.categorical.iter().any(|name| name.eq_ignore_ascii_case(&first.name))
    {
        match &data.roles.id {
            None => data.roles.id = Some(first.name),
            Some(id) if *id != first.name => _ = data.roles.aside.insert(first.name),
            Some(_) => {}
        }
    }
    // pandas writes an index without a name to Parquet under this one.
    data.roles.aside.extend(headings.into_iter().filter(|heading| heading.starts_with("__index_level_")));
    let missing: usize = if is_whole {
        data.columns.par_iter().map(|column| data.censuses.of(&column.values).missing).sum()
    } else {
        0
    };
    if missing > 0 {
        let unlabelled = data
            .roles
            .class
            .as_ref()
            .and_then(|name| data.column(name).ok())
            .map_or(0, |c| c.values.missing());
        let labels = match unlabelled {
            0 => String::new(),
            _ => format!(
                "; {} without a label will be predicted, but not trained on or scored",
                count(unlabelled, "case")
            ),
        };
        said.push(Remark::Note(format!("Found {}{labels}.", count(missing, "missing cell"))));
    }
    Ok(data)
}
