//! Wording helpers: lists, counts, numbers and near names.

use std::borrow::Cow;

/// The known name closest to `name` in Damerau distance, if it is close enough to be a slip.
pub fn nearest<'a, S: AsRef<str>>(name: &str, known: &'a [S]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let allowed = (length / 3).clamp(1, 4) + usize::from(length > 3);
    known
        .iter()
        .map(AsRef::as_ref)
        .filter(|other| length <= 200 && other.chars().count().abs_diff(length) <= allowed)
        .map(|other| (strsim::damerau_levenshtein(&name, &other.to_lowercase()), other))
        .filter(|&(distance, _)| distance <= allowed && distance < length.max(1))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, other)| other)
}

/// The position of `name`: an exact match, else the only one that differs in letter case alone.
pub fn position<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|other| other == name).or_else(|| {
        let lower = name.to_lowercase();
        let mut alike = names.enumerate().filter(|(_, other)| other.to_lowercase() == lower);
        alike.next().filter(|_| alike.next().is_none()).map(|(at, _)| at)
    })
}

/// How many of so many `lines` are shown: all of a few, else the first. At least those `asked` for are.
pub fn lines_shown(lines: usize, asked: usize) -> usize {
    if lines <= asked.max(40) { lines } else { asked.max(20) }
}

/// `a, b, c`, cut after a dozen.
pub fn list<S: AsRef<str>>(items: &[S]) -> String {
    list_at_most(items, 12)
}

/// `a, b and 7 more`.
pub fn list_at_most<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let shown: Vec<String> = items.iter().take(most).map(|item| shorten(item.as_ref(), 60)).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more)),
    }
}

/// At most `most` characters, the last an ellipsis if any were cut.
pub fn shorten(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        None => text.to_owned(),
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// `1,234,567`.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 case`, `2 cases`, `3 classes`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// The shortest text that reads back as the same number.
pub fn exact(number: f64) -> String {
    exact_in(number, &mut zmij::Buffer::new()).into()
}

/// The same, as a rule without allocating.
pub fn exact_in(number: f64, room: &mut zmij::Buffer) -> Cow<'_, str> {
    match number.abs() {
        0.0 => "0".into(),
        ..1e16 => {
            let text = room.format_finite(number);
            text.strip_suffix(".0").unwrap_or(text).into()
        }
        _ => format!("{number:e}").into(),
    }
}

/// A number rounded to four significant digits, with its whole part kept.
pub fn rounded(number: f64) -> String {
    match number.abs() {
        1e3..1e9 => format!("{number:.0}"),
        size if size >= 1e9 => format!("{number:.3e}"),
        _ => exact(format!("{number:.3e}").parse().unwrap_or(number)),
    }
}

/// The finite number that `text` spells, if any.
pub fn number(text: &str) -> Option<f64> {
    fast_float2::parse::<f64, _>(text).ok().filter(|number| number.is_finite())
}

/// Whether `text` is a whole number too long for a float. Such numbers are keys, which rounding would merge.
pub fn is_long_key(text: &[u8]) -> bool {
    (text.len(), text) > (16, b"9007199254740992") && text.iter().all(u8::is_ascii_digit)
}

/// Whether `text` is a date with the year last, which sorts wrongly as text.
pub fn is_unsortable_date(text: &str) -> bool {
    let parts: Vec<&str> = text.split(['/', '.', '-', ' ']).take(3).collect();
    parts.len() == 3
        && parts[0].len() <= 2
        && [parts[0], parts[2]].iter().all(|part| part.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!(count(1_204_000, "class"), "1,204,000 classes");
        assert_eq!(
            [rounded(0.012_345_6), rounded(27_806.4), rounded(1e-300)],
            ["0.01235", "27806", "1e-300"]
        );
    }

    #[test]
    fn exact_numbers_are_spelt_as_by_the_standard_library() {
        for (power, digits) in
            (-320..308).flat_map(|power| ["1", "-2.5", "9.99999999999", "1.01"].map(|digits| (power, digits)))
        {
            let number: f64 = format!("{digits}e{power}").parse().unwrap();
            assert_eq!(
                exact(number),
                if (-5..16).contains(&power) { number.to_string() } else { format!("{number:e}") }
            );
        }
        assert_eq!(exact(-0.0), "0");
    }

    #[test]
    fn letter_case_is_ignored_only_where_unambiguous() {
        assert_eq!(position("aa", ["x", "AA"].into_iter()), Some(1));
        assert_eq!(position("aa", ["Aa", "AA"].into_iter()), None);
        assert_eq!(nearest("fti", &["filter", "fit"]), Some("fit"));
    }
}
