//! Pairing columns into intervals by their names.

use foldhash::HashMap;

use super::sheet::Places;
use crate::base::text::{count, exact};
use crate::base::{Error, Remark, Result};
use crate::data::{Column, Intervals, Values};

const BOUNDS: [(&str, &str); 4] = [("lb", "ub"), ("min", "max"), ("lo", "hi"), ("lower", "upper")];

pub fn names_a_bound(word: &str) -> bool {
    BOUNDS.iter().any(|(low, high)| word.eq_ignore_ascii_case(low) || word.eq_ignore_ascii_case(high))
}

/// The intervals that headings imply: each one's name, and the headings of its bounds.
pub fn paired_names(headings: &[String]) -> Vec<[String; 3]> {
    let mut unused: HashMap<String, &String> =
        headings.iter().map(|heading| (heading.to_lowercase(), heading)).collect();
    let mut pairs = Vec::new();
    for heading in headings {
        let splits = ['_', '.', ' '].into_iter().flat_map(|joint| {
            let suffixed = heading.rsplit_once(joint).map(|(stem, word)| (stem, word, joint, true));
            [suffixed, heading.split_once(joint).map(|(word, stem)| (stem, word, joint, false))]
        });
        for (stem, word, joint, suffixed) in splits.flatten().filter(|split| !split.0.is_empty()) {
            let Some((_, high)) = BOUNDS.iter().find(|(low, _)| word.eq_ignore_ascii_case(low)) else {
                continue;
            };
            let partner =
                if suffixed { format!("{stem}{joint}{high}") } else { format!("{high}{joint}{stem}") };
            if unused.contains_key(&heading.to_lowercase())
                && let Some(partner) = unused.remove(&partner.to_lowercase())
            {
                unused.remove(&heading.to_lowercase());
                let mut name = stem.to_owned();
                while unused.contains_key(&name.to_lowercase()) {
                    name += "_interval";
                }
                unused.insert(name.to_lowercase(), heading);
                pairs.push([name, heading.clone(), partner.clone()]);
            }
        }
    }
    pairs
}

/// The error for an interval whose bounds are reversed.
pub fn reversed(place: String, lower: f64, upper: f64) -> Error {
    Error::new(format!("{place}: the lower bound {} is above the upper bound {}", exact(lower), exact(upper)))
}

/// Replaces each pair of numeric columns by an interval, in the place of the lower bound.
pub fn pair(
    columns: Vec<Column>,
    pairs: &[[String; 3]],
    places: &Places,
    said: &mut Vec<Remark>,
) -> Result<Vec<Column>> {
    let position: HashMap<String, usize> =
        columns.iter().map(|column| column.name.clone()).zip(0..).collect();
    let mut columns: Vec<Option<Column>> = columns.into_iter().map(Some).collect();
    for [name, low, high] in pairs {
        let numbers = |heading: &String| match &*columns[*position.get(heading)?].as_ref()?.values {
            Values::Numeric(numbers) => Some(numbers),
            _ => None,
        };
        let (Some(lower), Some(upper)) = (numbers(low), numbers(high)) else { continue };
        let intervals = Intervals::new(lower.clone(), upper.clone()).map_err(|row| {
            reversed(
                format!("{} (row {}), columns `{low}` and `{high}`", places.of(row), row + 1),
                lower[row],
                upper[row],
            )
            .help("correct the row; if the columns are no interval, load with pair=false")
        })?;
        let halves: Vec<usize> =
            (0..lower.len()).filter(|&row| lower[row].is_nan() != upper[row].is_nan()).collect();
        if let Some(&row) = halves.first() {
            let (cases, place) = (count(halves.len(), "row"), places.of(row));
            said.push(Remark::Warning(format!(
                "`{name}` has only one bound, and so is missing, in {cases}, first in {place}."
            )));
        }
        columns[position[low]] = Some(Column::new(name, Values::Interval(intervals)));
        columns[position[high]] = None;
    }
    Ok(columns.into_iter().flatten().collect())
}
