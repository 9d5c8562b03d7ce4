//! Held-out cases stay held out, intervals cover, and odd cases are found.

use dda::{Confusion, Job};
use rand::RngExt;

use crate::common::*;
use crate::models::CATEGORICAL;

/// Subjects with random labels and `visits` nearly equal rows each.
fn noise(seed: u64, subjects: usize, visits: usize) -> String {
    let (mut random, mut subject) = (random(seed), 0u32);
    csv("subject,a,b,c,d,e,f,g,h,i,j,class", subjects * visits, |row| {
        subject = if row % visits == 0 { random.random() } else { subject };
        let cells: Vec<String> = (0..11)
            .map(|bit| (subject >> bit & 1 ^ u32::from(bit < 10 && random.random_bool(0.02))).to_string())
            .collect();
        format!("s{},{}", row / visits, cells.join(","))
    })
}

#[test]
fn no_model_beats_chance_on_noise_even_with_repeated_subjects() {
    for model in CATEGORICAL.into_iter().chain(["cart cp=cv", "knn k=1", "lda", "qda shrink=auto", "ifda"]) {
        for (visits, roles, scheme) in [(1, "", ""), (3, "group=subject", ""), (3, "id=subject", "; split")] {
            let agreement = |seed| {
                Lab::with(noise(seed, 120, visits))
                    .run(&format!("load \"t.csv\" {roles}{scheme}; fit {model}; eval kappa"))
                    .value()
            };
            let found = mean(&(0..if scheme.is_empty() { 4 } else { 20 }).map(agreement).collect::<Vec<_>>());
            assert!(found < 0.15, "{model} {roles}{scheme}: {found}");
        }
    }
    assert!(
        Lab::with(noise(1, 120, 3)).run("load \"t.csv\" ignore=[subject]; fit knn k=1; eval agree").value()
            > 0.8
    );
}

#[test]
fn a_subjects_other_rows_do_not_choose_the_smoothing() {
    let lambda = |roles: &str| {
        Lab::with(noise(1, 60, 3))
            .run(&format!("load \"t.csv\" {roles}; fit hierm by=fmm; show"))
            .numbers("tree", "lambda")[0]
    };
    assert!(lambda("group=subject") <= 0.7 && lambda("ignore=[subject]") >= 0.9);
}

#[test]
fn equal_vote_shares_are_tied_for_auc() {
    let outputs = run("sim gaussian sep=0 n=[15, 22]; fit knn; predict; eval auc");
    let votes: Vec<f64> =
        outputs.numbers("predict", "p_1").iter().map(|share| (5.0 * share).round()).collect();
    let pairs = votes[..15]
        .iter()
        .flat_map(|a| votes[15..].iter().map(move |b| f64::from(a > b) + f64::from(a == b) / 2.0));
    assert_close(&[outputs.value()], &[mean(&pairs.collect::<Vec<_>>())], 1e-12);
}

#[test]
fn what_a_result_leaves_out_is_said() {
    assert!(run("use iris; fit lda; eval adjrand folds=50 average=folds").says("undefined: adjrand in 47"));
    assert!(run("use votes; fit foim missing=drop; eval").says("232 cases predicted"));
    assert!(
        run("use iris; split; fit lda; use test; filter species != \"setosa\"; eval on=test")
            .says("30 cases predicted on test")
    );
}

#[test]
fn intervals_cover_the_truth() {
    let tables = [
        vec![0.4, 0.1, 0.1, 0.4],
        vec![0.72, 0.08, 0.08, 0.12],
        vec![0.2, 0.07, 0.06, 0.07, 0.2, 0.06, 0.07, 0.07, 0.2],
        vec![0.46, 0.04, 0.04, 0.46],
    ];
    let estimates = |cells: &[f64]| {
        let rows: Vec<Vec<f64>> = cells.chunks(cells.len().isqrt()).map(Vec::from).collect();
        Confusion::from_counts(&rows).unwrap().estimates(&["agree", "kappa"], &Job::default()).unwrap().values
    };
    for (shares, cases) in tables.iter().flat_map(|shares| [(shares, 30), (shares, 200)]) {
        let (truth, mut random, mut covered) = (
            estimates(&shares.iter().map(|share| (share * 100.0f64).round()).collect::<Vec<_>>()),
            random(1),
            [0.0; 2],
        );
        for _ in 0..400 {
            let (mut counts, cell) =
                (vec![0.0; shares.len()], rand::distr::weighted::WeightedIndex::new(shares).unwrap());
            (0..cases).for_each(|_| counts[random.sample(&cell)] += 1.0);
            for (at, found) in estimates(&counts).iter().enumerate().filter(|found| !found.1.value.is_nan()) {
                assert!(found.low <= found.value && found.value <= found.high && found.low < found.high);
                covered[at] += f64::from((found.low..=found.high).contains(&truth[at].value)) / 400.0;
            }
        }
        assert!(
            covered.iter().all(|share| (0.9..=0.99).contains(share)),
            "{shares:?}, n = {cases}: {covered:?}"
        );
    }
}

#[test]
fn commands_agree_with_each_other_and_say_which_cases_they_used() {
    let outputs = run("use penguins; fit knn; predict; eval agree; classmap; compare knn cart");
    let (given, predicted) = (outputs.texts("predict", "given"), outputs.texts("predict", "predicted"));
    let agreement = given.iter().zip(&predicted).filter(|pair| pair.0 == pair.1).count() as f64 / 344.0;
    assert_eq!(
        (outputs.value(), outputs.numbers("compare", "agree")[0], outputs.texts("classmap", "predicted")),
        (agreement, agreement, predicted)
    );
    let schemes = [
        ("", "10-fold"),
        ("set folds=2;", "2-fold"),
        ("split;", "45 cases predicted on test"),
        ("set folds=2; split;", "on test"),
    ];
    schemes.iter().for_each(|(setup, scheme)| {
        assert!(run(&format!("use iris; {setup} fit lda; eval")).says(scheme), "{setup}")
    });
    assert!(run("use iris; split; fit lda; eval folds=3").says("105 cases predicted by stratified 3-fold"));
    assert!(run("use iris as all; split; fit lda; eval on=all").says("trained on 105 cases"));
}

#[test]
fn a_model_keeps_its_own_test_part_when_the_data_is_split_again() {
    let mut lab = Lab::new();
    let first = lab.run("use iris; split; fit lda; predict").cells("predict");
    assert_eq!(lab.run("seed 2; use iris; split; predict on=test").cells("predict"), first);
}

#[test]
fn about_one_clean_case_in_a_hundred_is_far() {
    let kinds = [
        ("gaussian K=3", "lda", 0.003),
        ("gaussian", "qda", 0.003),
        ("gaussian", "cart", 0.003),
        ("gaussian", "knn", 0.003),
        ("interval", "ifda", 0.003),
        ("bahadur P=12", "foim", 0.0),
    ];
    for (generator, model, least) in kinds {
        let farness =
            run(&format!("sim {generator} n=1500; fit {model}; classmap")).numbers("classmap", "farness");
        let share = farness.iter().filter(|&&farness| farness > 0.99).count() as f64 / farness.len() as f64;
        assert!((least..=0.03).contains(&share), "{generator}, {model}: {share}");
    }
}

#[test]
fn switched_labels_are_found_and_a_rare_class_is_not_accused() {
    let scores: Vec<f64> = (1..=5)
        .map(|seed| {
            run(&format!("seed {seed}; use iris; corrupt labels=0.07; fit lda; suspects"))
                .numbers("recovery", "f1")[0]
        })
        .collect();
    assert!(mean(&scores) > 0.85, "{scores:?}");
    let counts = run("sim gaussian n=[48500, 1500]; fit lda; suspects");
    assert!(counts.numbers("verdicts", "switch")[1] < 0.02 * 1500.0, "{}", counts.cells("verdicts"));
}

#[test]
fn the_faulty_wind_is_an_outlier_and_is_explained_by_the_wind() {
    let outputs = run("use weather; fit qda; suspects; explain \"EWR 2013-02-12\"");
    assert!(
        outputs
            .cells("suspects")
            .lines()
            .any(|row| row.starts_with("EWR 2013-02-12") && row.ends_with("outlier"))
    );
    assert_eq!(outputs.texts("explain", "variable")[0], "wind_speed");
}

#[test]
fn new_cases_without_labels_get_a_prediction_and_an_overall_farness() {
    let mut lab = Lab::with("petal_width,petal_length,sepal_width,sepal_length\n0.2,1.4,3.4,5\n9,9,9,1\n");
    let outputs = lab.run("load \"t.csv\" as new; use iris; fit qda; classmap on=new");
    assert_eq!(
        (&outputs.texts("classmap", "predicted")[0][..], outputs.texts("classmap", "outlier")),
        ("setosa", vec!["false".into(), "true".into()])
    );
}

#[test]
fn external_results_are_checked_and_never_refitted() {
    let load = "load \"t.csv\"; fit external probs=\"p_\"";
    let outputs = Lab::with("class,p_a,p_b,p_c\na,0.33,0.66,0\nb,0.2,0.7,0.1\na,0.9,0.05,0.05\n")
        .run(&format!("{load}; eval agree; classmap; silhouette"));
    assert_close(&[outputs.value(), outputs.numbers("classmap", "pac")[0]], &[2.0 / 3.0, 2.0 / 3.0], 1e-12);
    assert!(outputs.says("cannot know whether they were held out"));
    assert_mentions(
        &Lab::with("class,p_a,p_b\na,0.5,0.5\nb,0.2,0.7\n").error(load),
        &["row 2", "sum to 0.9"],
    );
    assert_mentions(&Lab::with("class,p_a,p_b\na,1.1,-0.1\nb,0.2,0.8\n").error(load), &["row 1", "negative"]);
    assert_mentions(
        &Lab::with("class,guess\na,a\nb,a\n")
            .error("load \"t.csv\"; fit external predicted=guess; eval; classmap"),
        &["needs probabilities"],
    );
}

#[test]
fn the_only_case_of_a_class_is_nearer_to_it_than_any_other_to_its_own() {
    for seed in 0..10 {
        let mut random = random(seed);
        let data = csv("x,y,class", 61, |row| {
            let [x, y] = [(); 2].map(|()| normal(&mut random));
            format!("{x},{y},{}", if row == 60 { 2 } else { row % 2 })
        });
        let outputs = Lab::with(data).run("load \"t.csv\"; fit qda shrink=0.3; classmap on=train");
        let farness = outputs.numbers("classmap", "farness");
        assert!(farness[..60].iter().all(|&other| farness[60] < other));
    }
}

#[test]
fn a_pac_of_exactly_nine_tenths_is_doubted() {
    let cells = [("a,x\n", 1), ("a,y\n", 9), ("b,x\n", 19), ("b,y\n", 1), ("c,y\n", 10)];
    let rows: String = cells.map(|(row, cases)| row.repeat(cases)).concat();
    let outputs =
        Lab::with(format!("v,class\n{rows}")).run("load \"t.csv\"; fit fmm lambda=1; suspects on=train");
    assert!(outputs.says("the 2 doubted cases"));
}

#[test]
fn rounding_makes_no_case_of_a_grid_far() {
    let mut lab = Lab::with(csv("x,y,class", 900, |row| format!("{},{},{}", row / 30, row % 30, row / 450)));
    for model in ["cart", "knn"] {
        let farness = lab
            .run(&format!("load \"t.csv\"; fit {model}; classmap on=train"))
            .numbers("classmap", "farness");
        let inner = Vec::from_iter(
            (0..900).filter(|row| (1..14).contains(&(row / 30 % 15)) && (1..29).contains(&(row % 30))),
        );
        assert!(inner.iter().all(|&row| farness[row] == farness[inner[0]] && farness[row] < 0.6), "{model}");
    }
}

/// With one predictor, the code's size only changes the unit of the other cases' distances.
#[test]
fn the_size_of_a_far_code_does_not_change_the_farness_of_the_others() {
    for model in ["cart", "knn"] {
        let [near, far] = [1e3, 1e12].map(|code| {
            let x = |row: usize| if row == 7 { code } else { (row as f64).sin() + (row % 2) as f64 };
            let mut lab = Lab::with(csv("x,class", 200, |row| format!("{},{}", x(row), row % 2)));
            lab.run(&format!("load \"t.csv\"; fit {model}; classmap on=train")).numbers("classmap", "farness")
        });
        assert_close(&far, &near, 1e-3);
    }
}
