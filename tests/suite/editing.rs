//! Expressions, edits and aggregation.

use crate::common::*;

const SMALL: &str = "x,two words,w_min,w_max,class\n1,a,-1,2,u\n4,b,3,5,v\n,c,0,0,v\n";

#[test]
fn expressions_give_what_r_and_moore_give() {
    let expected = [
        ("-2 ^ 2 + 2 * x % 3", "-2|-2|"),
        ("2 ^ 3 ^ 2 / x - 1 - 1", "510|126|"),
        ("if(missing(x), 0, sqrt(x))", "1|2|0"),
        ("if(x > 1 and not `two words` in [a, \"c\"] or false, 1, 0)", "0|1|0"),
        ("if(`two words` not in [\"b\"], \"out\", \"in\")", "out|in|out"),
        ("w ^ 2", "[0, 4]|[9, 25]|[0, 0]"),
        ("w * -w", "[-4, 2]|[-25, -9]|[0, 0]"),
        ("upper(w) - lower(w) - range(w) + centre(w)", "0.5|4|0"),
    ];
    for (expression, values) in expected {
        assert_eq!(
            Lab::with(SMALL)
                .run(&format!("load \"t.csv\"; derive y = {expression}; head"))
                .texts("head", "y")
                .join("|"),
            values,
            "{expression}"
        );
    }
}

#[test]
fn a_filter_counts_the_unknown_and_cases_keep_their_names() {
    let outputs = run("use penguins; filter bill_length_mm > 50; fit knn; predict");
    assert!(outputs.says("unknown for 2 cases"));
    assert_eq!(outputs.texts("predict", "case")[0], "173");
}

#[test]
fn a_comparison_that_would_mislead_is_pointed_out() {
    assert!(run("use iris; filter species != \"Setosa\"").says("Did you mean \"setosa\"?"));
    let mut lab = Lab::with("x,day,key\n1,9/1/2023,1234567890123456789\n2,1/2/2024,1234567890123456788\n");
    assert_mentions(&lab.error("load \"t.csv\"; filter day > \"2024-01-01\""), &["year first"]);
    assert_mentions(&lab.error("filter key == 1234567890123456789"), &["quotes"]);
    assert!(lab.run("filter key == \"1234567890123456789\"").says("Kept 1 of 2"));
    let aggregated = "use penguins; aggregate by=[species, island, year]";
    assert!(
        run(&format!("{aggregated} trim=0.25; fit ifda; {aggregated}; eval on=data"))
            .says("had `aggregate trim=0`")
    );
}

#[test]
fn edits_reach_both_parts_from_either_part() {
    let mut lab = Lab::new();
    lab.run("use iris; split; derive a = 1; use test; derive b = 2; drop sepal_width");
    for part in ["train", "test"] {
        assert_eq!(
            lab.run(&format!("use {part}; head 0")).cells("head"),
            "sepal_length|petal_length|petal_width|species|a|b"
        );
    }
}

#[test]
fn a_model_replays_edits_on_raw_data_even_from_a_file() {
    let mut lab = Lab::new();
    let edits =
        "derive petal_width = log(petal_width); derive area = sepal_length * sepal_width; bin petal_length";
    let expected = lab
        .run(&format!("use iris; {edits}; fit lda; predict on=train; save model \"m.json\""))
        .numbers("predict", "p_virginica");
    for script in [
        "use iris; predict on=data",
        "load model \"m.json\"; predict on=data",
        &format!("{edits}; predict on=data"),
    ] {
        assert_close(&lab.run(script).numbers("predict", "p_virginica"), &expected, 1e-12);
    }
}

#[test]
fn aggregating_gives_the_bundled_days_and_streaming_gives_the_same() {
    let mut lab = Lab::new();
    lab.copy("examples/data", ".");
    let days = lab.run("load \"weather_hourly.csv\" class=season ignore=[hour]; save data \"hours.parquet\"; aggregate by=[origin, date]; head 100");
    let bundled = run("use weather; filter day == \"EWR 2013-02-12\"; head").texts("head", "wind_speed");
    assert_eq!(
        days.texts("head", "wind_speed")
            [days.texts("head", "case").iter().position(|day| day == "EWR 2013-02-12").unwrap()],
        bundled[0]
    );
    for file in ["weather_hourly.csv", "hours.parquet"] {
        assert_eq!(
            lab.run(&format!(
                "aggregate by=[origin, date] from=\"{file}\" class=season ignore=[hour]; head 100"
            ))
            .cells("head"),
            days.cells("head")
        );
    }
}

#[test]
fn trimming_cuts_the_tails_and_mixed_groups_need_a_choice() {
    let mut lab = Lab::with(csv("unit,x,class", 40, |row| {
        format!("{},{},{}", row % 2, row / 2, if row == 0 { "b" } else { "a" })
    }));
    assert_mentions(&lab.error("load \"t.csv\"; aggregate by=unit"), &["several classes", "mixed="]);
    let outputs = lab.run("aggregate by=unit trim=0.1 mixed=majority; head");
    assert_eq!(
        (outputs.texts("head", "x")[0].as_str(), outputs.numbers("head", "share")),
        ("[2, 17]", vec![0.95, 1.0])
    );
}

#[test]
fn a_streamed_column_that_starts_empty_keeps_its_place() {
    let row = |row: usize| format!("{},{},{row}.25", row % 3, if row < 150_000 { "" } else { "1.5" });
    let outputs = Lab::with(csv("day,x,y", 150_003, row)).run("aggregate by=day from=\"t.csv\"");
    assert_eq!(outputs.texts("aggregate", "column")[1..3], ["x", "y"]);
}

#[test]
fn numbers_of_any_size_name_their_own_groups() {
    let keys = ["0", "7", "7.5", "-7", "1048575", "1048576", "4294967303"];
    let mut lab = Lab::with(csv("unit,x", 21, |row| format!("{},{row}", keys[row % 7])));
    let outputs = lab.run("load \"t.csv\"; aggregate by=unit; head 10");
    assert_eq!(outputs.texts("head", "case"), keys);
    assert_eq!(outputs.numbers("head", "count"), [3.0; 7]);
}
