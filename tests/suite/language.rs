//! Syntax, messages, state and help while typing.

use dda::{Interpreter, Screen};

use crate::common::*;

#[test]
fn faults_are_explained() {
    let scripts = [
        "sim bahadur; fti foim",
        "lda",
        "sim bahadur\nfit fmm lamda=0.9",
        "use iris; fit knn k=0",
        "use iris; fit lad",
        "use iris; fit lda; eval kapa",
        "use iris; fit lda vars=[petal_lenght]",
        "use iris; fit foim",
        "use iris; fit",
        "use iris; fit lda shrink",
        "use iris; fit knn k=each(1, 3)",
        "use iris; fit lda; use votes; eval",
        "use iris; fit lda; eval on=train folds=5",
        "use iris; fit lda; eval as x",
        "use iris; fit lda; eval; save \"x.png\"",
        "use iris; fit lda; eval; save \"x.doc\"",
        "use iris; fit lda; eval kappa; assert kappa > 0.99",
        "use iris; filter species = \"setosa\"",
        "use iris; filter species == setosa",
        "use iris; derive x = lg(petal_width)",
        "use iris; derive x = log(petal_width - 1)",
        "eval",
        "load data/file.csv",
        "load 'file.csv'",
        "load \"file.csv",
        "sim bahadur n=[1, 2",
        "sim bahadur n=[1, 2)",
        "sim bahadur n=1e15",
        "sim bahadur K=2 rho=0.7",
        "let size = 3; sim bahadur n=$sise",
        "let x = 1 + 2",
        "for k in 5..1 { }",
        "for k in 1..5",
        "for a in 1..2000 { for b in 1..2000 { } }",
        "study bahadur models=[foim] shard=3/2",
        "help clasmap",
    ];
    let shown = |script| {
        format!(
            "{script}\n{}\n\n",
            Interpreter::new().eval(script).err().expect(script).show(&Screen::default())
        )
    };
    insta::assert_snapshot!(scripts.map(shown).concat());
}

#[test]
fn values_keep_their_text() {
    let script = "let word = 007; let text = \"C:\\new \"\"$word\"\" ${word}b $$5\"\n\
        let list = [1..3, # a comment\n [a.b, ναι]]; let pair = $word/-2; LET call = \\\n fmm(lambda=each(.5, 1e0))\nlist";
    let expected = [
        "007",
        r#""C:\new ""007"" 007b $$5""#,
        "[1, 2, 3, [a.b, ναι]]",
        "007/-2",
        "fmm(lambda=each(.5, 1e0))",
    ];
    assert_eq!(run(script).texts("list", "about"), expected);
}

#[test]
fn as_is_reserved_only_in_last_place() {
    let outputs = Lab::with("as,b,class\n1,2,x\n2,1,y\n")
        .run("load \"t.csv\"; keep as b as both; keep as; use both; head");
    assert_eq!(outputs.table("head").unwrap().headings(), ["as", "b", "class"]);
}

#[test]
fn nothing_runs_if_a_later_statement_is_wrong() {
    let mut lab = Lab::new();
    lab.error("use iris; save data \"early.csv\"; for k in [1, 0] { fit knn k=$k }");
    assert!(!lab.path("early.csv").exists());
}

#[test]
fn a_failed_statement_changes_nothing() {
    let mut lab = Lab::new();
    let before = lab.run("use iris; fit lda; eval; head");
    lab.error("bin petal_width nonsense");
    lab.error("fit foim; let x = 1");
    let after = lab.run("eval; head; list");
    assert_eq!((before.cells("eval"), before.cells("head")), (after.cells("eval"), after.cells("head")));
    assert!(!after.texts("list", "name").contains(&"x".into()));
}

#[test]
fn includes_start_from_their_own_folder_and_cannot_loop() {
    let mut lab = Lab::new();
    lab.write("parts/t.csv", "x,class\n1,a\n2,b\n");
    lab.write("parts/read.dda", "load \"t.csv\"; let rows = 1");
    lab.write("loop.dda", "include \"loop.dda\"");
    assert_eq!(lab.run("include \"parts/read.dda\"; head $rows").numbers("head", "x"), [1.0]);
    assert_mentions(&lab.error("include \"loop.dda\""), &["limit", "itself"]);
}

#[test]
fn hostile_sizes_are_refused() {
    let doubling = format!("let x = \"ab\"{}", "; let x = \"$x$x\"".repeat(40));
    let growing = format!("let x = [1]{}", "; let x = [$x]".repeat(100));
    let negations = format!("filter {}1", "-".repeat(100_000));
    for script in
        [&format!("let x = {}", "[".repeat(100_000)), "let x = 1..1e12", &doubling, &growing, &negations]
    {
        assert_mentions(&Lab::new().error(script), &["limit"]);
    }
}

#[test]
fn each_sim_is_fresh_and_the_seed_restarts_them() {
    let mut lab = Lab::new();
    let draws = ["", "", "seed 1;", "seed 2;"]
        .map(|start| lab.run(&format!("{start} sim gaussian; head")).cells("head"));
    assert!(draws[0] != draws[1] && draws[0] == draws[2] && draws[0] != draws[3]);
}

#[test]
fn completion_knows_commands_options_values_columns_and_paths() {
    let mut lab = Lab::with("Body mass,bill,class\n1,2,a\n3,4,b\n");
    lab.run("load \"t.csv\" as birds; let size = 3");
    let path = lab.path("t.csv").display().to_string();
    let expected: [(&str, &[&str]); 12] = [
        ("use iris; cl", &["class", "classmap"]),
        ("fit l", &["lsr1", "lsr2", "lda"]),
        ("fit hierm ro", &["route="]),
        ("fit hierm route=hard r", &[]),
        ("fit hierm route=", &["soft", "hard"]),
        ("fit lda vars=[bill, B", &["\"Body mass\"", "bill"]),
        ("eval kappa on=b", &["birds"]),
        ("eval ad", &["adjrand"]),
        ("compare lda knn(s", &["scale="]),
        ("filter bo", &["`Body mass`"]),
        ("head $s", &["$size"]),
        ("# cl", &[]),
    ];
    expected.iter().for_each(|(text, candidates)| {
        assert_eq!(lab.interpreter.complete(text).candidates, *candidates, "{text}")
    });
    assert_eq!(
        lab.interpreter.complete(&format!("load \"{}", &path[..path.len() - 2])).candidates,
        [format!("\"{path}\"")]
    );
    assert_eq!(
        Interpreter::hint("fit knn scale=false ").unwrap(),
        "k=5 vars= prior= missing=impute ties=prior"
    );
    assert_mentions(&Interpreter::inspect("use iris; fit qda; eval", 15).unwrap(), &["shrink=", "prior="]);
}
