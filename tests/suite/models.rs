//! Identities that the models and the generators must keep.

use proptest::prelude::*;
use rand::RngExt;

use crate::common::*;

pub const CATEGORICAL: [&str; 6] = ["foim", "fmm", "hierm", "lsr1", "cart", "knn"];

/// Three classes with these names, and four columns of levels in this order.
fn answers(seed: u64, names: [&str; 3], order: [usize; 4]) -> String {
    let mut random = random(seed);
    csv(&format!("{},class", order.map(|at| format!("q{at}")).join(",")), 90, |row| {
        let levels: [u32; 4] = std::array::from_fn(|at| {
            if random.random_bool(0.4) { ((row + at) % 3) as u32 } else { random.random_range(0..3) }
        });
        format!("{},{}", order.map(|at| format!("l{}", levels[at])).join(","), names[row % 3])
    })
}

/// Three intervals in three classes; the first variable is multiplied by `unit` and moved by `shift`.
fn intervals(seed: u64, unit: f64, shift: f64) -> String {
    let mut random = random(seed);
    csv("a_min,a_max,b_min,b_max,c_min,c_max,class", 60, |row| {
        let cells = [(unit, shift), (1.0, 0.0), (1.0, 0.0)].map(|(unit, shift)| {
            let (centre, half) = (
                normal(&mut random) + (row % 3) as f64,
                (normal(&mut random) / 2.0 + (row % 3 % 2) as f64).exp(),
            );
            let ends = [centre - half, centre + half].map(|end| (end + shift) * unit);
            format!("{:e},{:e}", ends[0].min(ends[1]), ends[0].max(ends[1]))
        });
        format!("{},k{}", cells.join(","), row % 3)
    })
}

fn posteriors(data: &str, script: &str, class: &str) -> Vec<f64> {
    Lab::with(data)
        .run(&format!("load \"t.csv\"; {script}; predict on=train"))
        .numbers("predict", &format!("p_{class}"))
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn the_names_of_classes_and_the_order_of_columns_do_not_matter(seed: u64) {
        let (first, second) = (answers(seed, ["a", "b", "c"], [0, 1, 2, 3]), answers(seed, ["z", "x", "y"], [2, 0, 3, 1]));
        for model in ["foim", "fmm", "hierm", "lsr1", "lsr2", "lda", "knn"] {
            assert_close(&posteriors(&first, &format!("fit {model}"), "a"), &posteriors(&second, &format!("fit {model}"), "z"), 1e-8);
        }
    }

    /// With few patterns, equal rows are counted and predicted together. Constant columns with gaps make
    /// too many patterns possible for that, and tell the models nothing.
    #[test]
    fn bundling_equal_rows_changes_nothing(seed: u64, classes in 2..10usize) {
        let mut random = random(seed);
        let data = csv("a,b,c,k1,k2,k3,k4,k5,class", 900, |row| {
            let cells = [2, 3, 4].map(|levels| match random.random_range(0..10) {
                0 => String::new(),
                1..4 => format!("l{}", row % classes % levels),
                _ => format!("l{}", random.random_range(0..levels)),
            });
            format!("{},k,k,k,k,k,c{}", cells.join(","), row % classes)
        });
        let mut lab = Lab::with(data);
        for model in ["cart", "cart cp=0", "cart cp=cv", "foim", "foim ties=none", "knn", "lda"] {
            let [few, many] = ["vars=[a, b, c]", ""].map(|vars| lab.run(&format!("load \"t.csv\"; fit {model} {vars}; predict folds=3")));
            assert_close(&few.numbers("predict", "p_c1"), &many.numbers("predict", "p_c1"), 1e-9);
            prop_assert_eq!(few.texts("predict", "predicted"), many.texts("predict", "predicted"));
            let ties = |outputs: &dda::Outputs| outputs.to_string().lines().find(|line| line.contains(" tied ")).map(String::from);
            prop_assert_eq!(ties(&few), ties(&many));
        }
    }

    #[test]
    fn units_and_signs_change_no_posterior(seed: u64, power in -150..150i32, negative: bool, shift in -50.0..50.0) {
        let changed = intervals(seed, 10f64.powi(power) * if negative { -3.0 } else { 3.0 }, shift);
        for model in ["ifda", "lda", "qda", "knn", "lda shrink=auto", "qda intervals=logrange"] {
            assert_close(&posteriors(&intervals(seed, 1.0, 0.0), &format!("fit {model}"), "k1"), &posteriors(&changed, &format!("fit {model}"), "k1"), 1e-6);
        }
    }

    #[test]
    fn ifda_without_ranges_is_lda_of_the_centres(seed: u64) {
        let (data, centres) = (intervals(seed, 1.0, 0.0), "for v in [a, b, c] { derive $v = centre($v) }; fit lda prior=equal");
        assert_close(&posteriors(&data, "fit ifda delta=0", "k0"), &posteriors(&data, centres, "k0"), 1e-8);
    }

    /// Along each direction, the total squared Mallows distance is the between part plus the within
    /// part, and their ratio is the one reported. The centres' within covariance is the identity.
    #[test]
    fn projected_intervals_keep_the_decomposition_and_the_constraints(seed: u64) {
        let outputs = Lab::with(intervals(seed, 1.0, 0.0)).run("load \"t.csv\"; fit ifda; show; project on=train");
        let about_class = |values: &[f64]| -> Vec<f64> { (0..60).map(|row| values[row] - values[row % 3..].iter().step_by(3).sum::<f64>() / 20.0).collect() };
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let parts = |name: String| {
            let values = outputs.numbers("project", &name);
            let (total, within): (Vec<f64>, _) = (values.iter().map(|value| value - mean(&values)).collect(), about_class(&values));
            let between: Vec<f64> = total.iter().zip(&within).map(|(total, within)| total - within).collect();
            [total, between, within].map(|part| product(&part, &part))
        };
        for (direction, ratio) in (1..).zip(outputs.numbers("directions", "ratio")) {
            let (centres, ranges) = (parts(format!("centre{direction}")), parts(format!("range{direction}")));
            let [total, between, within] = [0, 1, 2].map(|at| centres[at] + ranges[at] / 12.0);
            assert_close(&[total / (between + within), between / within, centres[2] / 57.0], &[1.0, ratio, 1.0], 1e-8);
        }
        let [first, second] = ["centre1", "centre2"].map(|name| about_class(&outputs.numbers("project", name)));
        assert_close(&[product(&first, &second)], &[0.0], 1e-7);
    }

    #[test]
    fn a_fold_is_predicted_as_by_a_model_fitted_without_it(seed: u64) {
        let with_folds = |data: String| -> String { data.lines().enumerate().map(|(at, line)| format!("{line},{}\n", if at == 0 { "fold".into() } else { (at % 4).to_string() })).collect() };
        let numeric = (intervals(seed, 1.0, 0.0), &["lda", "qda", "ifda", "knn", "cart"][..], "p_k1");
        for (data, models, class) in [numeric, (answers(seed, ["a", "b", "c"], [0, 1, 2, 3]), &CATEGORICAL, "p_a")] {
            let mut lab = Lab::with(with_folds(data));
            lab.run("load \"t.csv\" ignore=[fold] as all; filter fold == 1 as held; use all; filter fold != 1 as rest");
            for model in models {
                let folded = lab.run(&format!("use all; fit {model}; predict folds=fold")).numbers("predict", class);
                let refitted = lab.run(&format!("use rest; fit {model}; predict on=held")).numbers("predict", class);
                assert_close(&folded.into_iter().step_by(4).collect::<Vec<_>>(), &refitted, 1e-8);
            }
        }
    }

    /// The bounds are exact in eighths, and rounded in tenths of that unit.
    #[test]
    fn the_rounding_of_bounds_does_not_make_a_constant_centre_or_range_vary(seed: u64) {
        let data = |unit: f64| {
            let mut random = random(seed);
            csv("a_min,a_max,b_min,b_max,c_min,c_max,class", 60, |row| {
                let [a, b, c, d] = [0; 4].map(|_| f64::from(random.random_range(1..40)) + 5.0 * (row % 3) as f64);
                let bounds = [7.0 - a, 7.0 + a, b, b + 3.0, c, c + d].map(|bound| (bound * unit / 8.0).to_string());
                format!("{},k{}", bounds.join(","), row % 3)
            })
        };
        for model in ["fit ifda", "fit ifda delta=0", "fit qda intervals=logrange", "fit lda intervals=logrange shrink=auto"] {
            assert_close(&posteriors(&data(0.1), model, "k1"), &posteriors(&data(1.0), model, "k1"), 1e-8);
        }
    }

    #[test]
    fn samples_have_the_means_and_correlations_asked_for(seed: u32, rho in 0.0..0.5, theta in 0.35..0.65) {
        let outputs = run(&format!("seed {seed}; sim bahadur P=4 n=15000 theta={theta} rho={rho}; for v in [x1, x4] {{ derive $v = if($v == \"1\", 1, 0) }}; correlate; head 1e6"));
        assert_close(&[mean(&outputs.numbers("head", "x4")), outputs.numbers("correlate", "x1")[1]], &[theta, rho], 0.025);
    }
}

#[test]
fn a_huge_bound_does_not_make_other_cases_constant() {
    let rows = ["1,2,a", "2,4,a", "3,4,a", "5,7,a", "1e20,1e20,a", "1,11,b", "2,14,b", "4,13,b", "3,15,b"];
    let mut lab = Lab::with(csv("t_min,t_max,class", rows.len(), |row| rows[row].into()));
    // The ranges part the classes. For qda, class a is so spread out that it keeps only its outlier.
    for (model, right) in [("lda", 9.0), ("qda", 5.0)] {
        let script = format!("load \"t.csv\"; fit {model} intervals=logrange; eval agree on=train");
        assert_eq!(lab.run(&script).numbers("eval", "value"), [right / 9.0]);
    }
}

/// Constant predictors change nothing, but these make the terms so many that the scatter is held as a root.
#[test]
fn few_cases_of_many_terms_give_what_the_full_covariance_gives() {
    let constants = Vec::from_iter((0..80).map(|at| format!("derive c{at} = {at}"))).join("; ");
    for model in ["lda", "lda shrink=auto", "lda shrink=1e-7", "qda shrink=auto", "qda shrink=0.2"] {
        let [full, root] = ["", &constants].map(|edits| {
            run(&format!(
                "sim gaussian K=3 n=[12, 20, 28] P=45; {edits}; fit {model}; show; predict; classmap"
            ))
        });
        for (table, column) in
            [("predict", "p_2"), ("classmap", "farness"), ("structure", "LD2"), ("coefficients", "LD1")]
        {
            assert_close(&root.numbers(table, column), &full.numbers(table, column), 1e-7);
        }
    }
}

#[test]
fn few_cases_of_many_intervals_give_what_the_full_covariance_gives() {
    let constants = Vec::from_iter((0..40).map(|at| format!("derive c{at} = {at}"))).join("; ");
    let [full, root] = ["", &constants]
        .map(|edits| run(&format!("sim interval K=3 n=12 P=6; {edits}; fit ifda; show; classmap")));
    for (table, column) in [("directions", "ratio"), ("classmap", "pac"), ("classmap", "farness")] {
        assert_close(&root.numbers(table, column), &full.numbers(table, column), 1e-7);
    }
}

#[test]
fn wide_folds_are_predicted_as_by_models_fitted_without_them() {
    let mut random = random(1);
    let mut lab = Lab::with(csv("a,b,c,d,x,fold,class", 700, |row| {
        // The first half of the rows gives every fold every level.
        let levels =
            [0; 4].map(|_| format!("l{}", if row < 350 { row / 5 } else { random.random_range(0..70) }));
        format!("{},{},{},k{}", levels.join(","), normal(&mut random), row % 5, row % 3)
    }));
    lab.run("load \"t.csv\" ignore=[fold] as all");
    for fold in [1, 4] {
        let folded = lab.run("use all; fit qda shrink=0.5; predict folds=fold").numbers("predict", "p_k1");
        let refit = format!(
            "filter fold == {fold} as held; use all; filter fold != {fold}; fit qda shrink=0.5; predict on=held"
        );
        assert_close(
            &Vec::from_iter(folded.into_iter().skip(fold).step_by(5)),
            &lab.run(&refit).numbers("predict", "p_k1"),
            1e-8,
        );
    }
}

fn assert_left_out_as_refitted(data: String, models: &[&str]) {
    let mut lab = Lab::with(data);
    lab.run("load \"t.csv\" ignore=[at] as all");
    for model in models {
        let all = lab.run(&format!("use all; fit {model}; predict folds=loo")).numbers("predict", "p_k1");
        for row in (0..all.len() - 1).filter(|row| row % 20 < 6) {
            let refit = format!(
                "use all; filter at == {row} as held; use all; filter at != {row}; fit {model}; predict on=held"
            );
            assert_close(&all[row..=row], &lab.run(&refit).numbers("predict", "p_k1"), 1e-8);
        }
    }
}

#[test]
fn equal_cases_left_out_are_each_predicted_as_by_a_model_fitted_without_it() {
    let mut random = random(1);
    let data = csv("at,a,b,c,class", 60, |row| {
        let [a, b, c] =
            [0; 3].map(|_| ["no", "yes", "yes", "", "no", "no"][random.random_range(0..5) + row % 2]);
        format!("{row},{a},{b},{c},k{}", row % 2)
    });
    assert_left_out_as_refitted(
        data,
        &["foim", "fmm", "hierm", "cart minsplit=5", "cart cp=cv", "knn", "lda shrink=0.1"],
    );
}

/// Case 3 alone varies in `lone` and case 5 is far out, so those two need fits of their own.
#[test]
fn each_case_left_out_is_predicted_as_by_a_model_fitted_without_it() {
    let mut random = random(1);
    let data = csv("at,x,y,z,lone,class", 30, |row| {
        let [x, y, z] = [0; 3].map(|_| normal(&mut random) + (row % 2) as f64);
        let (x, z) = (if row == 5 { 1e7 } else { x }, if row == 29 { String::new() } else { z.to_string() });
        format!("{row},{x},{y},{z},{},k{}", u8::from(row == 3), row % 2)
    });
    assert_left_out_as_refitted(
        data,
        &["lda", "qda vars=[x, y]", "lda missing=drop", "knn", "knn missing=drop"],
    );
}

#[test]
fn ranges_alone_separate_classes_for_ifda_but_not_for_the_centres() {
    let mut lab = Lab::new();
    assert!(lab.run("sim interval P=3 differ=ranges sep=3; fit ifda; eval agree").value() > 0.8);
    assert!(lab.run("for v in [x1, x2, x3] { derive $v = centre($v) }; fit lda; eval agree").value() < 0.58);
}

#[test]
fn the_robust_estimate_exposes_a_cluster_of_outliers() {
    let mut random = random(1);
    let mut row = |row: usize| {
        [0; 3]
            .map(|_| (normal(&mut random) + if row < 20 { 12.0 } else { (row / 200 * 3) as f64 }).to_string())
            .join(",")
            + [",a", ",b"][row / 200]
    };
    let mut lab = Lab::with(csv("x,y,z,class", 400, &mut row));
    for model in ["lda", "qda"] {
        let flags = lab
            .run(&format!("load \"t.csv\"; fit {model} robust=true; classmap"))
            .texts("classmap", "outlier");
        let count = |flags: &[String]| flags.iter().filter(|flag| *flag == "true").count();
        assert!(count(&flags[..20]) == 20 && count(&flags[20..]) < 12, "{model}");
    }
}

#[test]
fn a_predictor_that_leaks_is_pointed_out() {
    let mut lab = Lab::with(csv("x,patient,outcome,class", 90, |row| {
        format!("{},{},o{2},c{2}", row * 37 % 17, row / 3 * 7 % 30, row / 3 % 2)
    }));
    let outputs = lab.run("load \"t.csv\"; fit cart");
    assert!(outputs.says("`outcome` gives the class away") && outputs.says("group=\"patient\""), "{outputs}");
}

/// So many indicators are made as they are used, while columns of numbers are held.
#[test]
fn a_category_of_many_levels_acts_as_its_indicators() {
    const LEVELS: usize = 110;
    let mut random = random(1);
    let indicators = Vec::from_iter((1..LEVELS).map(|level| format!("is{level}"))).join(",");
    let mut lab = Lab::with(csv(&format!("x,town,{indicators},class"), 10_000, |row| {
        let (level, x) =
            (random.random_range(0..LEVELS - 9 * (row % 2)), normal(&mut random) + (row % 2) as f64);
        let cells = Vec::from_iter((1..LEVELS).map(|own| if own == level { "1" } else { "0" })).join(",");
        format!("{x},t{level:03},{cells},k{}", row % 2)
    }));
    lab.run("load \"t.csv\"");
    for model in ["lda", "qda shrink=auto"] {
        let [coded, spelt] = ["town", &indicators].map(|vars| {
            lab.run(&format!("fit {model} vars=[x, {vars}]; predict folds=2")).numbers("predict", "p_k1")
        });
        assert_close(&coded, &spelt, 1e-9);
    }
}
