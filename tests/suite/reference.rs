//! Values from R, scikit-learn and an independent implementation. Each line of the fixture names its
//! source, and holds every `step`-th value of some columns.

use serde_json::Value;

use crate::common::*;

#[test]
fn results_equal_those_of_other_programs() {
    for line in include_str!("../fixtures/reference.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let outputs = run(case["script"].as_str().unwrap());
        for expected in case["expect"].as_array().unwrap() {
            let column = |name: &str| outputs.texts(expected["table"].as_str().unwrap(), name);
            let keys: Vec<_> = expected["where"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| (column(key), value))
                .collect();
            let chosen = column(expected["column"].as_str().unwrap())
                .into_iter()
                .enumerate()
                .filter(|(row, _)| keys.iter().all(|(cells, value)| cells[*row] == **value));
            let found: Vec<String> =
                chosen.map(|(_, cell)| cell).step_by(expected["step"].as_u64().unwrap() as usize).collect();
            let values = expected["values"].as_array().unwrap();
            let agrees = |(cell, value): (&String, &Value)| match value {
                Value::Number(number) => cell.parse().is_ok_and(|cell: f64| {
                    (cell - number.as_f64().unwrap()).abs() <= expected["within"].as_f64().unwrap()
                }),
                Value::Null => cell.is_empty(),
                other => *cell == other.to_string().trim_matches('"'),
            };
            assert!(
                found.len() == values.len() && found.iter().zip(values).all(agrees),
                "{}: {expected}, found {found:?}",
                case["script"]
            );
        }
    }
}

/// From `summary(manova(as.matrix(iris[1:4]) ~ Species, iris), test = "Wilks")` and `cancor`.
#[test]
fn the_report_of_lda_is_the_textbook_one() {
    let shown = run("use iris; fit lda; show").to_string();
    assert_mentions(&shown, &["32.19", "0.985", "0.471", "0.023", "546.1"]);
}

/// From `rpart(Species ~ ., iris)`.
#[test]
fn the_tree_of_iris_is_that_of_rpart() {
    let shown = run("use iris; fit cart; show").to_string();
    assert_mentions(
        &shown,
        &[
            "petal_length < 2.45: setosa (50 of 50)",
            "petal_width < 1.75: versicolor (49 of 54)",
            "virginica (45 of 46)",
        ],
    );
}
