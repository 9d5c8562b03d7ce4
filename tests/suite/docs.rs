//! Every example, and every `dda` block of the docs and so of `help`, runs.

use std::path::{Path, PathBuf};

use crate::common::*;

fn files(folder: &str, ending: &str) -> Vec<PathBuf> {
    let paths = Path::new(ROOT).join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == ending)).collect()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    [files("", "md"), files("docs", "md"), files("examples", "md")]
        .concat()
        .into_iter()
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

#[test]
fn the_reference_is_current() {
    let printed = Lab::new().program().arg("reference").output().unwrap().stdout;
    assert!(
        printed == include_bytes!("../../docs/reference.md"),
        "run: cargo run -- reference > docs/reference.md"
    );
}

/// The blocks of a page run in order, beside the examples' data. A `text` block is the output of the
/// block before it, where `…` stands for lines left out.
#[test]
fn every_block_runs_and_prints_what_the_page_shows() {
    for (path, text) in pages() {
        let (mut lab, mut shown) = (Lab::new(), String::new());
        lab.copy("examples/data", ".");
        for (language, block) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            if language == "dda" {
                if path.ends_with("reference.md") {
                    lab = Lab::new();
                }
                shown = lab
                    .attempt(block)
                    .unwrap_or_else(|failure| panic!("{}: {failure:?}", path.display()))
                    .to_string();
            } else if language == "text" {
                assert_eq!(
                    block.lines().find(|line| *line != "…" && !shown.contains(line)),
                    None,
                    "{}:\n{shown}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn every_link_between_files_leads_somewhere() {
    for (path, text) in pages() {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|target| !target.contains("://"));
        targets.for_each(|target| {
            assert!(path.parent().unwrap().join(target).exists(), "{}: {target}", path.display())
        });
    }
}

#[test]
fn every_example_runs() {
    let lab = Lab::new();
    lab.copy("examples", "examples");
    lab.copy("docs", "docs");
    for path in
        [files("examples", "dda"), files("examples/cluster", "dda"), files("docs/figures", "dda")].concat()
    {
        let fewer = std::fs::read_to_string(&path).unwrap().contains("let reps").then_some("reps=5");
        lab.program().arg("run").arg(path.strip_prefix(ROOT).unwrap()).args(fewer).assert().success();
    }
}
