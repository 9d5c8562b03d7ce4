//! Figures as files.

use crate::common::*;

#[test]
fn every_figure_saves_in_every_format_and_as_its_data() {
    let mut lab = Lab::new();
    lab.run("sim interval K=3 P=3 n=15; fit ifda");
    for command in [
        "classmap",
        "silhouette",
        "mosaic",
        "qresid x1",
        "project",
        "confusion",
        "compare lda knn",
        "study gaussian n=9 models=[lda] reps=3",
    ] {
        let shown =
            lab.run(&format!("{command}; for e in [svg, png, pdf, csv] {{ save \"f.$e\" }}")).to_string();
        let starts = |ending: &str, start: &[u8]| {
            std::fs::read(lab.path(&format!("f.{ending}"))).unwrap().starts_with(start)
        };
        assert!(
            starts("svg", b"<svg")
                && starts("png", b"\x89PNG")
                && starts("pdf", b"%PDF")
                && lab.read("f.csv").lines().count() > 2,
            "{command}"
        );
        assert!(shown.contains('└') && !lab.read("f.svg").contains("NaN"), "{command}");
    }
}

#[test]
fn a_large_map_is_small_and_counts_every_case() {
    let mut lab = Lab::new();
    lab.run("sim gaussian K=26 P=26 n=2000; fit lda; classmap on=train; save \"map.svg\"");
    let svg = lab.read("map.svg");
    let hovers = svg.split("<title>").skip(1).map(|rest| rest.split_once("</title>").unwrap().0);
    let more = |hover: &str| hover.split(' ').nth(2).map_or(0, |more| more.replace(',', "").parse().unwrap());
    assert_eq!(hovers.map(|hover| 1 + more(hover)).sum::<usize>(), 52_000);
    assert!(svg.len() < 2_000_000);
}

#[test]
fn a_class_keeps_its_colour_and_a_map_can_show_some_classes() {
    let mut lab = Lab::new();
    let outputs =
        lab.run("use iris; fit lda; classmap VIRGINICA; save \"a.svg\"; silhouette; save \"b.svg\"");
    assert_eq!(outputs.table("classmap").unwrap().rows(), 50);
    let green_marks = |name: &str| {
        lab.read(name).lines().filter(|line| line.contains("#009e73") && line.contains("<title>")).count()
    };
    assert_eq!((green_marks("a.svg"), green_marks("b.svg")), (49, 50));
}

#[test]
fn a_missing_glyph_is_reported() {
    let said = |names: [&str; 2]| {
        Lab::with(csv("x,class", 20, |row| format!("{row},{}", names[row % 2])))
            .run("load \"t.csv\"; fit lda; classmap; save \"a.pdf\"")
            .says("no glyph for 猫")
    };
    assert!(said(["猫", "dog"]) && !said(["Ελλάδα", "Россия"]));
    assert_mentions(&Lab::with("x").error("use iris; fit lda; mosaic font=\"t.csv\""), &["not a font"]);
}
