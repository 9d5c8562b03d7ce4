//! The operators and functions of expressions. On intervals they follow Moore: the result is the
//! least interval that holds every result from points of the arguments.

use std::cmp::Ordering;

use super::comparison::{compare, is_among};
use super::operand::{Operand, UNDEFINED, at, guarded, pairwise};
use crate::base::numeric::extent;
use crate::base::{Error, Result, bail, ensure};
use crate::data::{Categories, MISSING};

/// Each function's name, and the least and the most arguments that it takes.
pub const FUNCTIONS: &[(&str, usize, usize)] = &[
    ("abs", 1, 1),
    ("sqrt", 1, 1),
    ("exp", 1, 1),
    ("log", 1, 1),
    ("ln", 1, 1),
    ("log2", 1, 1),
    ("log10", 1, 1),
    ("log1p", 1, 1),
    ("sin", 1, 1),
    ("cos", 1, 1),
    ("tan", 1, 1),
    ("floor", 1, 1),
    ("ceil", 1, 1),
    ("sign", 1, 1),
    ("round", 1, 2),
    ("min", 2, usize::MAX),
    ("max", 2, usize::MAX),
    ("if", 3, 3),
    ("missing", 1, 1),
    ("lowercase", 1, 1),
    ("lower", 1, 1),
    ("upper", 1, 1),
    ("centre", 1, 1),
    ("center", 1, 1),
    ("range", 1, 1),
    ("interval", 2, 2),
];

/// Checks a function's name and the number of its arguments.
pub fn check_call(name: &str, count: usize) -> Result<()> {
    let Some(&(_, least, most)) = FUNCTIONS.iter().find(|function| function.0 == name) else {
        return Err(Error::unknown("function", name, FUNCTIONS.iter().map(|function| function.0)));
    };
    let takes = if least == most { least.to_string() } else { format!("{least} or more") };
    ensure!((least..=most).contains(&count), "{name}() takes {takes}, not {count} arguments"; "see `help expressions`");
    Ok(())
}

pub fn call(name: &str, arguments: Vec<Operand>) -> Result<Operand> {
    let mut rest = arguments.into_iter();
    let Some(first) = rest.next() else {
        // The only call without arguments is the literal NA.
        return Ok(Operand::Numbers(vec![f64::NAN]));
    };
    match (name, rest.len()) {
        (_, 0) if name != "in" => unary(name, first),
        ("in", _) => is_among(first, rest),
        ("if", _) => match (rest.next(), rest.next()) {
            (Some(yes), Some(no)) => choose(&first.truths()?, yes, no),
            _ => bail!("if() takes 3 arguments"),
        },
        _ => rest.try_fold(first, |a, b| binary(name, a, b)),
    }
}

fn unary(name: &str, x: Operand) -> Result<Operand> {
    let part = |x: Operand, f: fn(f64, f64) -> f64| {
        Ok(Operand::Numbers(x.intervals()?.into_iter().map(|[a, b]| guarded(&[a, b], f(a, b))).collect()))
    };
    let f: fn(f64) -> f64 = match name {
        "lower" => return part(x, |a, _| a),
        "upper" => return part(x, |_, b| b),
        "centre" | "center" => return part(x, f64::midpoint),
        "range" => return part(x, |a, b| b - a),
        "not" => {
            return Ok(Operand::Truths(x.truths()?.into_iter().map(|t| guarded(&[t], 1.0 - t)).collect()));
        }
        "missing" => {
            return Ok(Operand::Truths(match x {
                Operand::Texts(texts) => texts.codes.iter().map(|&code| f64::from(code == MISSING)).collect(),
                other => other.intervals()?.iter().map(|ends| f64::from(ends[0].is_nan())).collect(),
            }));
        }
        "lowercase" => {
            let texts = x.texts()?;
            let levels = texts.levels.iter().map(|level| level.to_lowercase()).collect();
            return Ok(Operand::Texts(Categories::sorted(texts.codes, levels)));
        }
        "sin" | "cos" | "tan" if matches!(x, Operand::Intervals(_)) => {
            bail!("{name}() takes numbers, not intervals"; "apply it to centre(x)")
        }
        "-" => |x| -x,
        "abs" => f64::abs,
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "log" | "ln" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "round" => f64::round_ties_even,
        "sign" => |x| if x == 0.0 { 0.0 } else { x.signum() },
        _ => bail!("unknown function `{name}`"),
    };
    arithmetic(x, Operand::Numbers(vec![1.0]), |x, _| f(x))
}

pub fn binary(name: &str, a: Operand, b: Operand) -> Result<Operand> {
    match name {
        "+" => arithmetic(a, b, |a, b| a + b),
        "-" => arithmetic(a, b, |a, b| a - b),
        "*" => arithmetic(a, b, |a, b| a * b),
        "/" => arithmetic(a, b, |a, b| a / b),
        "^" => arithmetic(a, b, f64::powf),
        "min" => arithmetic(a, b, f64::min),
        "max" => arithmetic(a, b, f64::max),
        "round" => {
            arithmetic(a, b, |x, digits| (x * 10f64.powf(digits)).round_ties_even() / 10f64.powf(digits))
        }
        "%" => arithmetic(Operand::Numbers(a.numbers()?), Operand::Numbers(b.numbers()?), f64::rem_euclid),
        "interval" => Ok(Operand::Intervals(pairwise(&a.numbers()?, &b.numbers()?, |a, b| {
            [a, b].map(|end| guarded(&[a, b], if a <= b { end } else { UNDEFINED }))
        }))),
        "and" | "or" => {
            let decisive = f64::from(name == "or");
            let logic = |a, b| {
                if a == decisive || b == decisive { decisive } else { guarded(&[a, b], 1.0 - decisive) }
            };
            Ok(Operand::Truths(pairwise(&a.truths()?, &b.truths()?, logic)))
        }
        "==" => compare(a, b, Ordering::is_eq),
        "!=" => compare(a, b, Ordering::is_ne),
        "<" => compare(a, b, Ordering::is_lt),
        "<=" => compare(a, b, Ordering::is_le),
        ">" => compare(a, b, Ordering::is_gt),
        ">=" => compare(a, b, Ordering::is_ge),
        _ => bail!("unknown function `{name}`"),
    }
}

/// Applies a function that is monotone in each argument on either side of zero, so that its extremes
/// over intervals lie at their ends or at zero.
fn arithmetic(a: Operand, b: Operand, f: impl Fn(f64, f64) -> f64) -> Result<Operand> {
    let f = |a, b| guarded(&[a, b], f(a, b));
    if !matches!((&a, &b), (Operand::Intervals(_), _) | (_, Operand::Intervals(_))) {
        return Ok(Operand::Numbers(pairwise(&a.numbers()?, &b.numbers()?, f)));
    }
    let corners = |[low, high]: [f64; 2]| [low, high, if low < 0.0 && high > 0.0 { 0.0 } else { low }];
    Ok(Operand::Intervals(pairwise(&a.intervals()?, &b.intervals()?, |a, b| {
        let (low, high) = extent(corners(a).into_iter().flat_map(|a| corners(b).map(|b| f(a, b))));
        if low > high { [f64::NAN; 2] } else { [low, high] }
    })))
}

fn choose(condition: &[f64], yes: Operand, no: Operand) -> Result<Operand> {
    fn pick<T: Copy>(condition: &[f64], yes: &[T], no: &[T], neither: impl Fn(f64) -> T) -> Vec<T> {
        let rows = condition.len().max(yes.len()).max(no.len());
        let choice = |row| match at(condition, row) {
            1.0 => at(yes, row),
            0.0 => at(no, row),
            other => neither(other),
        };
        (0..rows).map(choice).collect()
    }
    Ok(match (&yes, &no) {
        _ if condition.contains(&UNDEFINED) => Operand::Numbers(condition.to_vec()),
        (Operand::Texts(_), _) | (_, Operand::Texts(_)) => {
            let (yes, no) = (yes.texts()?, no.texts()?);
            let shifted: Vec<u32> =
                no.codes.iter().map(|code| code.saturating_add(yes.levels.len() as u32)).collect();
            let codes = pick(condition, &yes.codes, &shifted, |_| MISSING);
            Operand::Texts(Categories::sorted(codes, [&yes.levels[..], &no.levels[..]].concat()).compacted())
        }
        (Operand::Intervals(_), _) | (_, Operand::Intervals(_)) => {
            Operand::Intervals(pick(condition, &yes.intervals()?, &no.intervals()?, |other| [other; 2]))
        }
        (Operand::Truths(yes), Operand::Truths(no)) => {
            Operand::Truths(pick(condition, yes, no, |other| other))
        }
        _ => Operand::Numbers(pick(condition, &yes.numbers()?, &no.numbers()?, |other| other)),
    })
}
