//! RSDA's symbolic table, in which a marker column such as `$I` precedes each variable's columns.

use super::sheet::{Raw, Sheet, Words};
use crate::base::{Remark, Result, bail, text};
use crate::data::MISSING;

fn is_marker(heading: &str) -> bool {
    matches!(heading, "$C" | "$I" | "$S" | "$M" | "$H")
}

/// Rewrites a symbolic table as an ordinary one; leaves any other sheet as it is.
pub fn flatten(sheet: &mut Sheet, said: &mut Vec<Remark>) -> Result<()> {
    if !sheet.headings.iter().take(2).any(|heading| is_marker(heading)) {
        return Ok(());
    }
    let old: Vec<(String, Raw)> = sheet.headings.drain(..).zip(sheet.columns.drain(..)).collect();
    let mut new: Vec<(String, Raw)> = Vec::new();
    for variable in old.chunk_by(|_, next| !is_marker(&next.0)) {
        let (marker, markers) = &variable[0];
        if is_marker(marker) {
            let markers = markers.clone().into_words(None);
            let is_right = |&code: &u32| {
                markers.words.get_index(code as usize).is_some_and(|w| w.trim_ascii() == marker.as_bytes())
            };
            if let Some(row) = markers.codes.iter().position(|code| !is_right(code)) {
                bail!("{}: expected the marker {marker}", sheet.places.of(row); "every row repeats the header's markers");
            }
        }
        match (marker.as_str(), &variable[1..]) {
            (_, []) if !is_marker(marker) => new.push((String::new(), markers.clone())),
            ("$C", [column]) => new.push(column.clone()),
            ("$I", [(name, lower), (_, upper)]) => {
                new.extend([
                    (format!("{name}_lower"), lower.clone()),
                    (format!("{name}_upper"), upper.clone()),
                ]);
            }
            ("$S" | "$M", [(name, _), members @ ..]) if !members.is_empty() => {
                let weights: Vec<Vec<f64>> = members.iter().map(|(_, raw)| numbers(raw)).collect();
                if weights.iter().flatten().all(|&weight| weight == 0.0 || weight == 1.0) {
                    new.push((name.clone(), sets(members, &weights, sheet.rows)));
                } else {
                    new.extend(members.iter().map(|(member, raw)| (format!("{name}_{member}"), raw.clone())));
                }
            }
            ("$H", [(name, _), ..]) => {
                said.push(Remark::Warning(format!("Left out `{name}`: it holds histograms.")))
            }
            (_, rest) => {
                bail!("the header has {} after {marker}", text::count(rest.len(), "column");
                    "in a symbolic table $C takes one column, $I two, and $S and $M a count and its categories");
            }
        }
    }
    (sheet.headings, sheet.columns) = new.into_iter().unzip();
    Ok(())
}

fn numbers(raw: &Raw) -> Vec<f64> {
    match raw {
        Raw::Numbers(numbers) => numbers.clone(),
        Raw::Words(text) => {
            let Words { codes, words } = &**text;
            let number =
                |&code: &u32| text::number(str::from_utf8(words.get_index(code as usize)?).ok()?.trim());
            codes.iter().map(|code| number(code).unwrap_or(f64::NAN)).collect()
        }
    }
}

/// Each row's members, joined by `+`.
fn sets(members: &[(String, Raw)], weights: &[Vec<f64>], rows: usize) -> Raw {
    let mut sets = Words::default();
    for row in 0..rows {
        let held: Vec<&str> =
            members.iter().zip(weights).filter(|(_, w)| w[row] == 1.0).map(|(m, _)| &*m.0).collect();
        let code = if held.is_empty() { MISSING } else { sets.code(held.join("+").as_bytes()) };
        sets.codes.push(code);
    }
    sets.into()
}
