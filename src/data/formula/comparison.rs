//! Comparing values: as numbers if both sides spell numbers, and otherwise as text.

use std::cmp::Ordering;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::functions::binary;
use super::operand::{Operand, guarded, pairwise};
use crate::base::{Result, bail, text};
use crate::data::Categories;

/// Two sides in the form in which they are compared.
enum Sides {
    Texts(Categories, Categories),
    Numbers(Vec<f64>, Vec<f64>),
}

impl Sides {
    /// For a test of equality, or one that `orders`.
    fn new(a: Operand, b: Operand, orders: bool) -> Result<Self> {
        let level = |is: fn(&str) -> bool| {
            [&a, &b].into_iter().find_map(|side| {
                if let Operand::Texts(texts) = side {
                    texts.levels.iter().find(|level| is(level))
                } else {
                    None
                }
            })
        };
        if let Some(date) = orders.then(|| level(text::is_unsortable_date)).flatten() {
            bail!("dates such as {date} do not sort as text"; "write them with the year first, as in 2024-01-31");
        }
        let key = level(|level| text::is_long_key(level.as_bytes())).filter(|_| !orders);
        if let (Operand::Texts(a), Operand::Texts(b)) = (&a, &b)
            && (a.numbers().is_err() || b.numbers().is_err() || key.is_some())
        {
            return Ok(Self::Texts(a.clone(), b.clone()));
        }
        if let Some(key) = key {
            bail!("keys such as {key} are too long to compare as numbers"; "put the key in double quotes");
        }
        if let (Operand::Numbers(_), Operand::Texts(_)) | (Operand::Texts(_), Operand::Numbers(_)) = (&a, &b)
            && !orders
            && (a.clone().numbers().is_err() || b.clone().numbers().is_err())
        {
            // Equality of a number with levels such as 1, 2 and "3+".
            return Self::new(Operand::Texts(a.texts()?), Operand::Texts(b.texts()?), orders);
        }
        Ok(Self::Numbers(a.numbers()?, b.numbers()?))
    }
}

fn constant(texts: &Categories) -> Option<&String> {
    if let ([0], [level]) = (&texts.codes[..], &texts.levels[..]) { Some(level) } else { None }
}

pub fn compare(a: Operand, b: Operand, holds: fn(Ordering) -> bool) -> Result<Operand> {
    Ok(Operand::Truths(match Sides::new(a, b, holds(Ordering::Less) != holds(Ordering::Greater))? {
        Sides::Texts(a, ref b) if let Some(text) = constant(b) => a.spread(
            &Vec::from_iter(a.levels.iter().map(|level| f64::from(holds(level.cmp(text))))),
            f64::NAN,
        ),
        Sides::Texts(a, b) => {
            pairwise(&a.codes, &b.codes, |x, y| match (a.levels.get(x as usize), b.levels.get(y as usize)) {
                (Some(x), Some(y)) => f64::from(holds(x.cmp(y))),
                _ => f64::NAN,
            })
        }
        Sides::Numbers(a, b) => {
            pairwise(&a, &b, |a, b| guarded(&[a, b], f64::from(a.partial_cmp(&b).is_some_and(holds))))
        }
    }))
}

/// Whether each value equals one of the `items`. Constants that are compared alike are looked up together.
pub fn is_among(values: Operand, items: impl Iterator<Item = Operand>) -> Result<Operand> {
    let (mut numbers, mut texts) = (Vec::new(), IndexMap::<_, Vec<String>>::new());
    let mut found = Operand::Truths(vec![0.0]);
    for item in items {
        match item {
            Operand::Numbers(item)
                if let [number] = item[..]
                    && number.is_finite() =>
            {
                numbers.push(number)
            }
            Operand::Texts(ref own) if let Some(level) = constant(own) => {
                let kind = [
                    own.numbers().is_ok(),
                    item.clone().numbers().is_ok(),
                    text::is_long_key(level.as_bytes()),
                ];
                texts.entry(kind).or_default().push(level.clone());
            }
            item => found = binary("or", found, binary("==", values.clone(), item)?)?,
        }
    }
    let texts = texts.into_values().map(|texts| Operand::Texts(Categories::from_texts(texts)));
    for list in texts.chain((!numbers.is_empty()).then_some(Operand::Numbers(numbers))) {
        let truths = match Sides::new(values.clone(), list, false)? {
            Sides::Texts(values, list) => {
                let list = HashSet::from_iter(list.levels());
                let by_level = values.levels.iter().map(|level| f64::from(list.contains(level)));
                values.spread(&Vec::from_iter(by_level), f64::NAN)
            }
            Sides::Numbers(values, list) => {
                // Adding 0 turns -0 into 0.
                let bits = |number: f64| (number + 0.0).to_bits();
                let list = HashSet::from_iter(list.into_iter().map(bits));
                values
                    .into_iter()
                    .map(|value| guarded(&[value], list.contains(&bits(value)).into()))
                    .collect()
            }
        };
        found = binary("or", found, Operand::Truths(truths))?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::base::Job;

    #[test]
    fn a_list_gives_what_each_equality_gives() {
        const KEY: &str = "12345678901234567890";
        let texts = |texts: &[&str]| Operand::Texts(Categories::from_texts(texts));
        let columns = [
            Operand::Numbers(vec![1.0, -0.0, f64::NAN, f64::INFINITY]),
            Operand::Truths(vec![1.0, 0.0, f64::NAN, 0.0]),
            texts(&["1", "01", "2.5", ""]),
            texts(&["1", "01", "3+", "a"]),
            texts(&["TRUE", "FALSE", "", "TRUE"]),
            texts(&[KEY, "12345678901234567891", "1", ""]),
        ];
        let mut items = Vec::from(["1", "01", "2.50", "a", "3+", "true", "TRUE", "", KEY].map(Operand::text));
        items.extend([0.0, 1.0, 2.5, 1e25, f64::NAN].map(|number| Operand::Numbers(vec![number])));
        items.extend([Operand::Truths(vec![1.0]), columns[0].clone()]);
        let (mut random, mut answered) = (Job::default().random("test", 0), 0);
        for (trial, values) in columns.iter().cycle().take(3000).enumerate() {
            let list = Vec::from_iter(items.sample(&mut random, trial % 5).cloned());
            let either =
                |found, item: &Operand| binary("or", found, binary("==", values.clone(), item.clone())?);
            let [expected, found] = [
                list.iter().try_fold(Operand::Truths(vec![0.0]), either),
                is_among(values.clone(), list.into_iter()),
            ]
            .map(|truths| truths.and_then(Operand::truths).map(|truths| format!("{truths:?}")).ok());
            assert_eq!(found, expected, "trial {trial}");
            answered += usize::from(found.is_some());
        }
        assert!(answered > 2000);
    }
}
