//! Comparisons, studies and shards.

use crate::common::*;

#[test]
fn no_model_beats_the_bayes_limit() {
    let designs = [
        "bahadur K=each(2, 4) design=each(ind, dif) models=[cart, fmm, foim, lsr1, lsr2, bayes]",
        "gaussian P=3 sep=each(0, 2) models=[lda, qda, knn, cart, bayes]",
        "interval P=2 differ=each(centres, ranges) models=[ifda, lda, bayes]",
    ];
    for design in designs {
        let outputs = run(&format!("study {design} n=40 reps=100 folds=2 indices=[agree]"));
        let [means, errors, limits] = ["mean", "se", "limit"].map(|column| outputs.numbers("study", column));
        for (row, model) in outputs.texts("study", "model").iter().enumerate() {
            let excess = (means[row] - limits[row]) / (errors[row] + 0.002);
            assert!(excess < 3.0 && (model != "bayes" || excess > -3.0), "{design}: row {row}");
        }
    }
}

#[test]
fn a_model_listed_twice_gives_equal_rows() {
    let means = run("study bahadur n=30 models=[hierm, cart(cp=cv), hierm, cart(cp=cv)] reps=10 folds=2")
        .numbers("study", "mean");
    assert_eq!(means[..12], means[12..]);
    let compared = run("use votes; compare foim foim");
    assert_eq!(
        (compared.numbers("compare", "kappa")[0], compared.numbers("compare", "p")[1]),
        (compared.numbers("compare", "kappa")[1], 1.0)
    );
}

#[test]
fn the_scoring_can_be_an_axis_and_one_design_does_not_depend_on_the_others() {
    let study = |options: &str| {
        run(&format!("study gaussian n=30 {options} models=[knn(k=1)] reps=30 indices=[agree]"))
            .numbers("study", "mean")
    };
    let both = study("corrupt=each(0, 0.3) test=200");
    assert!(both[0] > both[1] + 0.05 && both[1..] == study("test=200 corrupt=0.3"));
}

#[test]
fn merged_shards_are_the_whole_study() {
    for (rows, ending) in [("summary", "csv"), ("reps", "json"), ("summary", "parquet"), ("summary", "xlsx")]
    {
        let (mut lab, study) = (
            Lab::new(),
            format!(
                "study bahadur n=each(10, [8, 20]) models=[foim, fmm(lambda=1, ties=none)] reps=10 folds=2 rows={rows}"
            ),
        );
        let merged = lab.run(&format!(
            "for i in 1..3 {{ {study} shard=$i/3; save \"s$i.{ending}\" }}; merge \"s*.{ending}\""
        ));
        assert_eq!(merged.cells("study"), run(&study).cells("study"));
        lab.run(&format!("seed 2; {study} shard=3/3; save \"other.{ending}\""));
        assert_mentions(&lab.error(&format!("merge \"s[12].{ending}\"")), &["missing"]);
        assert_mentions(&lab.error(&format!("merge \"s*.{ending}\" \"s2.{ending}\"")), &["shard 2"]);
        assert_mentions(
            &lab.error(&format!("merge \"s[12].{ending}\" \"other.{ending}\"")),
            &["foreign shard"],
        );
    }
}

#[test]
fn a_kept_model_is_compared_with_its_own_columns() {
    let mut lab = Lab::new();
    let agreement = lab
        .run("use iris; fit lda as all; drop petal_length petal_width; fit lda as few; compare all few")
        .numbers("compare", "agree");
    assert_eq!(agreement, [0.98, lab.run("eval agree").value()]);
    assert_mentions(&lab.run("use penguins; compare all lda").texts("compare", "why")[0], &["other cases"]);
    let redrawn = lab.run("sim gaussian; fit lda as first; sim gaussian; compare first lda");
    assert_mentions(&redrawn.texts("compare", "why")[0], &["other cases"]);
}

#[test]
fn compare_goes_on_past_a_failure_and_adds_the_true_rule() {
    let outputs = run("use iris; compare foim knn(k=each(1, 9))");
    assert_eq!(outputs.texts("compare", "model"), ["foim", "knn(k=1)", "knn(k=9)"]);
    assert!(outputs.texts("compare", "why")[0].contains("needs categories") && outputs.says("optimistic"));
    assert_eq!(run("sim bahadur; compare foim").texts("compare", "model"), ["foim", "bayes"]);
}
