//! Every model against every judging command on degenerate data.

use dda::Output;

use crate::common::*;

const MODELS: [&str; 14] = [
    "foim",
    "fmm",
    "hierm",
    "lsr1",
    "lsr2 route=hard",
    "cart",
    "cart cp=cv minsplit=2",
    "lda",
    "qda",
    "qda shrink=auto robust=true",
    "knn",
    "ifda",
    "ifda delta=auto dims=auto",
    "bayes",
];
const COMMANDS: [&str; 15] = [
    "show",
    "predict",
    "eval all",
    "eval on=train",
    "eval folds=2 average=folds repeats=2",
    "confusion",
    "classmap",
    "classmap on=data",
    "silhouette",
    "mosaic",
    "qresid x",
    "project",
    "suspects",
    "explain 1",
    "save model \"m.json\"; load model \"m.json\" as copy; predict on=data",
];

/// The statement must give finite results, or an error that says what to do.
pub fn assert_orderly(lab: &mut Lab, statement: &str) -> bool {
    match lab.attempt(statement) {
        Ok(outputs) => {
            let pictures = outputs.0.iter().filter_map(|output| {
                if let Output::Figure(figure) = output { Some(figure.svg()) } else { None }
            });
            let text = outputs.to_string() + &pictures.collect::<String>();
            assert_eq!(
                text.split(|c: char| !c.is_alphanumeric()).find(|word| ["NaN", "inf"].contains(word)),
                None,
                "{statement}: {outputs}"
            );
            true
        }
        Err(failure) => {
            assert!(
                failure.error().advice().is_some() && !failure.to_string().contains("internal error"),
                "{statement}: {failure}"
            );
            false
        }
    }
}

fn survives(data: &str) {
    let mut lab = Lab::with(data);
    lab.run("load \"t.csv\" as raw");
    for statement in [
        "describe",
        "correlate",
        "compare",
        "split",
        "use raw; corrupt",
        "use raw; bin x",
        "use raw; aggregate by=class",
    ] {
        assert_orderly(&mut lab, statement);
    }
    for model in MODELS {
        if assert_orderly(&mut lab, &format!("use raw; fit {model}")) {
            COMMANDS
                .iter()
                .for_each(|command| _ = assert_orderly(&mut lab, &format!("{command} # after fit {model}")));
        }
    }
    assert_eq!(lab.run("use iris; fit lda; eval agree").value(), 0.98);
}

macro_rules! degenerate {
    ($($name:ident: $header:expr, $rows:expr, $row:expr;)+) => {$(
        #[test]
        fn $name() {
            survives(&csv($header, $rows, $row));
        }
    )+};
}

degenerate! {
    one_class: "x,y,class", 12, |row| format!("{},{},a", row % 3, row % 5);
    a_class_of_one: "x,y,class", 21, |row| format!("{},{},{}", row % 3, row % 5, if row == 0 { 2 } else { row % 2 });
    two_rows: "x,y,class", 2, |row| format!("{row},{},{row}", 1 - row);
    only_constants: "x,y,class", 12, |row| format!("1,2,{}", row % 2);
    constant_and_missing_columns: "x,y,z,class", 20, |row| format!("{},7,NA,{}", row % 7, row % 2);
    a_column_with_one_value: "x,y,class", 20, |row| format!("{},{},{}", if row == 3 { "1" } else { "" }, row % 7, row % 2);
    duplicates: "x,y,class", 24, |row| format!("{0},{0},{1}", row % 2, row / 2 % 2);
    perfect_separation: "x,y,class", 24, |row| format!("{0},{1},{0}", row % 2, row % 5);
    points_and_intervals: "x_min,x_max,y_min,y_max,class", 20, |row| format!("{0},{0},-{1},{1},{2}", row % 7, row % 5, row % 2);
    huge_values: "x,y,class", 30, |row| format!("{}e300,-1.{}e308,{}", row * 7 % 11, row % 7, row % 2);
    tiny_values: "x,y,class", 30, |row| format!("{}e-300,{}e-320,{}", row * 7 % 11, row % 7, row % 2);
    one_huge_value: "x,y,class", 30, |row| format!("{}e{},{},{}", 1 + row * 7 % 11, if row == 5 { 300 } else { -300 }, row % 7, row % 2);
    many_classes: "x,y,class", 500, |row| format!("{},{},{}", row * 7 % 11, row % 200 % 9, row % 200);
    more_variables_than_cases: &((1..30).map(|at| format!("v{at},")).collect::<String>() + "x,class"), 8,
        |row| (0..30).map(|at| format!("{},", (row * 31 + at * 17 + row * at * at) % 5)).collect::<String>() + ["a", "b"][row % 2];
}

#[test]
fn extreme_units_give_the_ordinary_answer() {
    for model in ["lda", "qda", "knn", "cart", "ifda"] {
        let scored = |factor: &str| {
            run(&format!("use iris; derive petal_width = petal_width * {factor}; fit {model}; eval agree"))
                .value()
        };
        assert_eq!([scored("1e300"), scored("1e-300")], [scored("1"); 2], "{model}");
    }
}
