use std::sync::Arc;

use rand::RngExt;

use super::grow::grow;
use super::order::Orders;
use super::tree::{Feature, Node};
use super::{CART, Settings, screen};
use crate::base::{Job, Random};
use crate::data::{Column, Dataset};
use crate::model::frame::Frame;
use crate::model::interface::Sample;

/// Classes, cases, `cp` and `minbucket`.
const SHAPES: [(u32, u32, f64, usize); 6] = [
    (2, 700, 0.01, 7),
    (4, 900, 0.004, 1),
    (7, 2500, 0.002, 20),
    (8, 90, 0.03, 2),
    (3, 3000, 0.001, 5),
    (32, 1200, 0.003, 4),
];

/// More numbers than a band holds, with ever more ties and missing values. Some differ only in double precision.
fn numbers(labels: &[u32], random: &mut Random) -> Frame {
    let column = |(at, steps): (u32, f64)| {
        let mut value = |(row, &label): (usize, &u32)| match random.random_bool(0.02 * f64::from(at / 2)) {
            true => f64::NAN,
            false if at == 1 && row == 0 => -1e15,
            false => (steps * (f64::from((label + at) % 3) + 4.0 * random.random::<f64>() - 2.0)).round(),
        };
        Column::numeric(format!("x{at}"), Vec::from_iter(labels.iter().enumerate().map(&mut value)))
    };
    let columns = (0..).zip([1e6, 1e6, 1e6, 30.0, 1.0, 1e9, 3.0, 0.0, 1e6, 0.3]).map(column).collect();
    let data = Arc::new(Dataset::new("test", columns).unwrap());
    Frame::of(&data, &Vec::from_iter(data.columns()), &CART).unwrap()
}

/// With a `cp` of 0 no branch is given up, and with many classes, though empty, no place is screened. Orders that have
/// other cases too change nothing.
#[test]
fn the_short_cuts_change_no_tree() {
    let job = Job::default();
    let mut random = job.random("test", 0);
    for (classes, cases, cp, minbucket) in SHAPES.repeat(2) {
        let labels = &Vec::from_fn(cases as usize, |_| random.random_range(0..classes));
        let (frame, all) = (&numbers(labels, &mut random), &Vec::from_iter(0..cases));
        let rows = &Vec::from_iter((0..cases).filter(|row| row % 5 != 3));
        let settings = Settings { minsplit: 3 * minbucket, minbucket, cp: Some(cp), depth: 30 };
        let splits = |classes: usize, ordered: &[u32], grown_at: f64| {
            let sample = Sample { frame, labels, classes: &vec![String::new(); classes], rows };
            let orders = Orders::of(&Sample { rows: ordered, ..sample });
            let mut root = grow(&settings, &sample, &orders, grown_at, &job).unwrap();
            root.prune(cp * root.errors());
            let splits = root.walk().filter_map(|(depth, node)| Some((depth, node.split.as_ref()?)));
            Vec::from_iter(
                splits.map(|(depth, split)| serde_json::json!([depth, split.rule, split.gain, split.worth])),
            )
        };
        let expected = splits(screen::CLASSES + 1, rows, 0.0);
        assert!(!expected.is_empty());
        assert_eq!(splits(classes as usize, all, cp), expected);
    }
}

/// The sum of the squared class counts over their total.
fn purity(counts: &[u32]) -> f64 {
    counts.iter().map(|&count| f64::from(count).powi(2)).sum::<f64>() / f64::from(counts.iter().sum::<u32>())
}

fn counts(sample: &Sample, rows: &[u32]) -> Vec<u32> {
    let mut counts = vec![0; sample.classes.len()];
    rows.iter().for_each(|&row| counts[sample.label(row)] += 1);
    counts
}

/// The purity of the best split, from sorting the cases afresh and trying every one.
fn purest(sample: &Sample, minbucket: u32) -> f64 {
    let (all, mut best) = (counts(sample, sample.rows), 0.0);
    for values in sample.frame.numbers() {
        let value = |row: u32| values[row as usize];
        let (missing, mut present): (Vec<u32>, Vec<u32>) =
            sample.rows.iter().partition(|&&row| value(row).is_nan());
        present.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        for mut left in [counts(sample, &[]), counts(sample, &missing)] {
            for &[row, next] in present.array_windows() {
                left[sample.label(row)] += 1;
                let right = Vec::from_iter(all.iter().zip(&left).map(|(all, left)| all - left));
                if value(row) < value(next)
                    && [&left, &right].iter().all(|side| side.iter().sum::<u32>() >= minbucket)
                {
                    best = f64::max(best, purity(&left) + purity(&right));
                }
            }
        }
    }
    best
}

fn check(node: &Node, sample: &Sample, minbucket: u32) {
    assert_eq!(node.counts, counts(sample, sample.rows));
    let Some(split) = &node.split else { return };
    let (features, found) = (Feature::all(sample.frame), purity(&node.counts) + split.gain);
    assert!((found - purest(sample, minbucket)).abs() < 1e-9);
    assert!((found - split.children.iter().map(|child| purity(&child.counts)).sum::<f64>()).abs() < 1e-9);
    let (left, right): (Vec<u32>, _) =
        sample.rows.iter().partition(|&&row| split.rule.goes_left(&features, row));
    for (child, rows) in split.children.iter().zip([&left, &right]) {
        check(child, &Sample { rows, ..*sample }, minbucket);
    }
}

#[test]
fn each_split_is_the_best_and_sends_the_cases_where_they_were_counted() {
    let job = Job::default();
    let mut random = job.random("test", 1);
    for (classes, cases, _, minbucket) in SHAPES {
        let labels = &Vec::from_fn(cases as usize, |_| random.random_range(0..classes));
        let (frame, rows) = (&numbers(labels, &mut random), &Vec::from_iter(0..cases));
        let sample = &Sample { frame, labels, classes: &vec![String::new(); classes as usize], rows };
        let settings = Settings { minsplit: 3 * minbucket, minbucket, cp: Some(0.0), depth: 30 };
        let root = grow(&settings, sample, &Orders::of(sample), 0.0, &job).unwrap();
        assert!(root.split.is_some());
        check(&root, sample, minbucket as u32);
        let (features, prices) = (Feature::all(frame), [1e9, 5.0, 2.0, 2.0, 1.5, 1.0, 0.5, 0.0]);
        let cases = || rows.iter().map(|&row| (row, sample.label(row)));
        let errors = |price| {
            cases().filter(|&(row, class)| root.descend(&features, row, price).majority() != class).count()
                as f64
        };
        assert_eq!(root.errors_by_price(&features, cases(), &prices), prices.map(errors));
    }
}
