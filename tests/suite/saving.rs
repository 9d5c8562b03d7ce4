//! What is saved comes back, and what was there is not lost.

use proptest::prelude::*;

use crate::common::*;

fn described(lab: &mut Lab, script: &str) -> String {
    let outputs = lab.run(&format!("{script}; head 1e6; describe"));
    outputs.cells("head") + &outputs.cells("describe")
}

#[test]
fn saved_data_comes_back_in_every_format() {
    let sources = [
        "use penguins",
        "use weather",
        "use zoo; bin legs",
        "sim bahadur n=20",
        "sim interval n=20; derive x1 = x1 * 1e-200",
    ];
    for (source, ending) in
        sources.iter().flat_map(|source| ["csv", "tsv", "xlsx", "parquet"].map(|ending| (source, ending)))
    {
        let mut lab = Lab::new();
        let before = described(&mut lab, &format!("{source}; save data \"d.{ending}\""));
        assert_eq!(described(&mut lab, &format!("load \"d.{ending}\"")), before, "{source} as {ending}");
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn awkward_labels_come_back(labels in prop::collection::vec("[=+@'\" ,;a07.é-]{1,5}|NA|TRUE|1e5|007", 2..5), ending in "csv|xlsx|parquet") {
        let (lab, job) = (Lab::new(), dda::Job::default());
        let columns = vec![dda::Column::categorical("label", &labels), dda::Column::numeric("x", vec![0.1; labels.len()])];
        let (data, path) = (dda::Dataset::new("d", columns).unwrap(), lab.path(&format!("d.{ending}")));
        data.save(&path, &job).unwrap();
        prop_assert_eq!(dda::load(&path, &Default::default(), &job).unwrap().0.table().column("label"), data.table().column("label"));
    }
}

/// Each model, and the data of its file among the fixtures.
const MODELS: [(&str, &str); 10] = [
    ("foim", "use zoo"),
    ("fmm", "use zoo"),
    ("hierm", "use zoo"),
    ("lsr1", "use zoo"),
    ("cart", "use penguins; filter year == 2007"),
    ("lda", "use penguins; derive body_mass_g = log(body_mass_g); bin flipper_length_mm"),
    ("qda", "use iris"),
    ("knn", "use iris"),
    ("ifda", "use weather"),
    ("bayes", "sim bahadur n=20 P=3 rho=0.1"),
];

/// The same for the models that format 2 holds in another form.
const WIDE: &str = "sim gaussian n=4 P=70";
const MODELS_OF_FORMAT_2: [(&str, &str); 3] =
    [("knn", "use iris"), ("lda shrink=auto", WIDE), ("qda shrink=0.5", WIDE)];

/// And format 3, with packed numbers.
const WIDER: &str = "sim gaussian n=21 P=130";
const MODELS_OF_FORMAT_3: [(&str, &str); 3] =
    [("knn", WIDER), ("lda shrink=auto", WIDE), ("qda shrink=0.5", WIDER)];

const JUDGED: &str = "predict on=data; classmap on=data";

#[test]
fn a_saved_model_gives_the_same_results_in_a_new_process() {
    let others = [
        ("external probs=\"p_\"", "load \"t.csv\""),
        ("knn", "use penguins; filter sex == \"male\""),
        ("knn", WIDER),
        ("qda", "sim gaussian n=80 P=60"),
    ];
    for (model, data) in MODELS.into_iter().chain(others) {
        let lab = Lab::with(csv("x,p_a,p_b,class", 20, |row| {
            format!("{},0.25,0.75,{}", row * row, ["a", "b"][row % 2])
        }));
        let results = |script: String| {
            let printed = lab
                .program()
                .args(["--format", "json", "-e", &script])
                .assert()
                .success()
                .get_output()
                .stdout
                .clone();
            String::from_utf8(printed)
                .unwrap()
                .lines()
                .filter(|line| line.contains("\"given\""))
                .collect::<String>()
        };
        let expected = results(format!("{data}; fit {model}; save model \"m.json\"; {JUDGED}"));
        assert!(
            expected.contains("farness")
                && results(format!("{data}; load model \"m.json\"; {JUDGED}")) == expected,
            "{model}"
        );
    }
}

/// The fixtures are never written again: every later release must open them.
#[test]
fn files_of_every_format_still_open() {
    let all = (1..).zip([&MODELS[..], &MODELS_OF_FORMAT_2, &MODELS_OF_FORMAT_3]);
    for (format, (model, data)) in
        all.flat_map(|(format, models)| models.iter().map(move |model| (format, model)))
    {
        let (mut lab, name) = (Lab::new(), model.split(' ').next().unwrap());
        lab.copy(&format!("tests/fixtures/format{format}"), ".");
        let (old, new) = (
            lab.run(&format!("{data}; load model \"{name}.json\"; {JUDGED}")),
            lab.run(&format!("fit {model}; {JUDGED}")),
        );
        ["pac", "farness"].iter().for_each(|column| {
            assert_close(&old.numbers("classmap", column), &new.numbers("classmap", column), 1e-3)
        });
    }
    let mut lab = Lab::new();
    lab.copy("tests/fixtures/format1", ".");
    assert!(lab.run("load \"binned.csv\"").says("3 classes in `species`"));
    assert_eq!(lab.run("merge \"shard*.csv\"").texts("study", "model"), ["lda"]);
    assert_eq!(lab.run("load \"scores.csv\"; load model \"external.json\"; eval agree on=data").value(), 0.5);
}

/// The classes alternate, so each split peels off one case.
#[test]
fn the_deepest_tree_can_be_saved_and_opened() {
    let mut lab = Lab::with(csv("x,class", 200, |row| format!("{row},{}", row % 2)));
    assert!(
        lab.run("load \"t.csv\"; fit cart cp=0 minsplit=2 depth=50; save model \"m.json\"")
            .says("and depth 49")
    );
    let [fitted, opened] = ["", "load model \"m.json\";"]
        .map(|start| lab.run(&format!("{start} predict on=data")).cells("predict"));
    assert_eq!(opened, fitted);
}

#[test]
fn a_far_code_rounds_nothing_away_in_a_saved_knn() {
    let mut lab = Lab::with(csv("x,class", 41, |row| {
        format!("{},{}", if row == 40 { 1e20 } else { row as f64 }, row / 20 % 2)
    }));
    lab.run("load \"t.csv\"; fit knn k=1; save model \"m.json\"");
    assert_eq!(lab.run("load model \"m.json\"; eval agree on=data").value(), 1.0);
}

#[test]
fn a_damaged_or_newer_model_file_is_refused_and_training_rows_are_declared() {
    let mut lab = Lab::new();
    assert!(lab.run("use iris; fit knn; save model \"m.json\"").says("contains training rows"));
    assert!(!lab.run("fit lda; save model \"m.json\"").says("training rows"));
    assert!(lab.run(&format!("{WIDE}; fit lda; save model \"wide.json\"")).says("training rows"));
    let good = lab.read("m.json");
    let newer = good.replacen("\"format\":3", "\"format\":4", 1);
    for (text, cause) in [
        (&good[..200], "damaged"),
        (&good.replacen("50.0", "51.0", 1), "damaged"),
        (&newer, "newer"),
        ("{}", "no model file"),
        ("x,class\n1,a", "not a JSON object"),
    ] {
        lab.write("bad.json", text);
        assert_mentions(&lab.error("load model \"bad.json\""), &[cause]);
    }
}

#[test]
fn text_stays_text_in_every_format() {
    let mut lab = Lab::with("x,class\n-1,=1+1\n2,a_b & 5% | *c* \\d\n");
    lab.run("load \"t.csv\"; head; for e in [csv, md, tex, xlsx] { save \"out.$e\" }");
    assert_eq!(lab.read("out.csv"), "x,class\n-1,'=1+1\n2,a_b & 5% | *c* \\d\n");
    assert_mentions(&lab.read("out.md"), &[r"a\_b \& 5% \| \*c\* \\d"]);
    assert_mentions(&lab.read("out.tex"), &[r"a\_b \& 5\% \textbar{} {*}c{*} \textbackslash{}d", "$-$1"]);
    assert_eq!(lab.run("load \"out.xlsx\"; head").texts("head", "class")[0], "=1+1");
    assert!(
        !Lab::with("x,class\n1,\x1b[2Ja\n2,b\n").run("load \"t.csv\"; head").to_string().contains('\x1b')
    );
}

#[test]
fn save_picks_a_table_rounds_it_and_spares_what_was_loaded() {
    let mut lab = Lab::with("x,class\n1,a\n2,b\n");
    lab.run("use iris; fit lda; confusion; save \"c.csv\" table=classes digits=1");
    assert!(lab.read("c.csv").contains("\nsetosa,50,1,0.9,1,"));
    assert_mentions(&lab.error("fit qda; save \"stale.csv\""), &["`fit` gave no table"]);
    assert_mentions(&lab.error("load \"t.csv\"; head 1; save \"./t.csv\""), &["replace=true"]);
    lab.run("save \"t.csv\" replace=true");
    assert_eq!(lab.read("t.csv"), "x,class\n1,a\n");
}

#[cfg(unix)]
#[test]
fn a_full_disk_a_kill_and_a_read_only_place_leave_the_old_file_whole() {
    use std::os::unix::fs::PermissionsExt;
    let mut lab = Lab::with("old");
    let script = "sim gaussian n=20000; save data \"t.csv\"";
    // Past the limit on a file's size, a write fails if the signal is ignored, and else kills the process.
    for prelude in ["trap '' XFSZ;", ""] {
        let mut shell = assert_cmd::Command::new("sh");
        shell
            .current_dir(lab.path(""))
            .args([
                "-c",
                &format!("{prelude} ulimit -c 0; ulimit -f 100; exec \"$0\" -e \"$1\""),
                PROGRAM,
                script,
            ])
            .assert()
            .failure();
        assert_eq!(lab.read("t.csv"), "old");
    }
    let set_mode = |lab: &Lab, name, mode| {
        std::fs::set_permissions(lab.path(name), PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode(&lab, "t.csv", 0o444);
    set_mode(&lab, "", 0o555);
    assert_mentions(&lab.error(script), &["cannot write", "read-only"]);
    set_mode(&lab, "", 0o755);
    assert_eq!(lab.read("t.csv"), "old");
}
