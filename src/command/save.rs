//! Writing results, data and models to files.

use std::path::Path;

use super::judge::FONT;
use super::{Call, Command, Context};
use crate::base::text::count;
use crate::base::{Error, Kind, Opt, Options, Result, ensure, file};
use crate::data::layout::path_beside;
use crate::output::Output;
use crate::output::write::{DATA, FIGURES, PRINTED, check_ending};

pub const PRECISION: &[Opt] = &[
    Opt::new(
        "digits",
        Kind::Whole(0, 17),
        "the decimals; by default all, but .md and .tex round as the screen does",
    ),
    Opt::new("dpi", Kind::Whole(24, 1200), "the dots an inch of a PNG").default("300"),
];

const CHOICES: &[Opt] = &[
    Opt::new("table", Kind::Text, "which of the last command's tables; by default the first"),
    Opt::flag("replace", false, "allow replacing a file that this run has loaded"),
];

pub const SAVE: Command = Command {
    name: "save",
    usage: "[data|model] \"FILE\"",
    summary: "write the last table or figure, the data or the model",
    details: "The ending chooses the format: .csv, .tsv, .json, .xlsx, .parquet, .md or .tex for a table or the data behind \
        a figure; .svg, .png or .pdf for a figure; .json for a model. Where a data file cannot hold the types, roles or \
        edits, a small FILE.dda.json beside it does. A file is written whole or not at all.",
    examples: &[
        "use iris; fit lda; eval; save \"indices.tex\" digits=2",
        "use iris; fit lda; classmap; save \"map.png\"; save \"map.xlsx\"",
        "use weather; save data \"days.parquet\"; fit ifda; save model \"seasons.json\"",
    ],
    words: (Kind::Path, 1, 2),
    options: &[CHOICES, PRECISION, FONT],
    is_aside: true,
    check,
    run,
    ..Command::PLAIN
};

/// What is saved (`data`, `model` or nothing), and the file's name.
fn target(call: &Call) -> (String, String) {
    (
        if call.words.len() == 2 { call.word(0).to_lowercase() } else { String::new() },
        call.word(call.words.len() - 1),
    )
}

fn check(call: &Call, _: &[String]) -> Result<()> {
    let (what, name) = target(call);
    let (endings, options): (Vec<&str>, &[&str]) = match what.as_str() {
        "" if ["data", "model"].contains(&name.as_str()) => {
            return Err(
                Error::new(format!("`save {name}` needs a file")).help(format!("write save {name} \"FILE\""))
            );
        }
        "" if FIGURES.contains(&file::ending(name.as_ref()).as_str()) => (FIGURES.into(), &["font", "dpi"]),
        "" => ([DATA, &["json"], PRINTED, FIGURES].concat(), &["table", "digits"]),
        "data" => (DATA.into(), &[]),
        "model" => (vec!["json"], &[]),
        _ => return Err(Error::unknown("thing to save", &what, ["data", "model"])),
    };
    check_ending(name.as_ref(), &endings)?;
    match call.options.given().iter().find(|(key, _)| key != "replace" && !options.contains(&key.as_str())) {
        Some((key, _)) => {
            Err(Error::new(format!("`{key}` has no meaning for this file")).help("remove it").about(key))
        }
        None => Ok(()),
    }
}

fn run(cx: &mut Context, call: &Call) -> Result<()> {
    let ((what, name), options) = (target(call), cx.settled(call)?);
    let path = call.path(&name);
    let was_loaded =
        path.canonicalize().is_ok_and(|path| cx.state.loaded.iter().any(|loaded| path.starts_with(loaded)));
    if was_loaded && !options.flag("replace") {
        return Err(Error::new(format!("{name} was loaded in this run"))
            .help("choose another name, or add replace=true")
            .about(name));
    }
    let saved = match what.as_str() {
        "data" => {
            let data = cx.state.data()?;
            let beside = data.save(&path, &cx.job)?.then(|| {
                format!(", and their types, roles and edits to {}", path_beside(name.as_ref()).display())
            });
            format!(
                "Saved {} of {} to {name}{}.",
                count(data.rows(), "case"),
                data.name,
                beside.unwrap_or_default()
            )
        }
        "model" => {
            let holds_rows = cx.state.model(None)?.model.save(&path, &cx.job)?;
            format!(
                "Saved the model to {name}.{}",
                if holds_rows {
                    " The file contains training rows, or enough to work some out, so share it as you would the data."
                } else {
                    ""
                }
            )
        }
        _ => format!("Saved {} to {name}.", last_result(cx, call, &path, &options)?),
    };
    cx.note(saved);
    Ok(())
}

fn last_result(cx: &mut Context, call: &Call, path: &Path, options: &Options) -> Result<String> {
    let ((command, outputs), ending) = (cx.state.last.clone(), file::ending(path));
    ensure!(!command.is_empty(), "there is no result to save yet"; "run a command such as `eval` or `classmap` first");
    if FIGURES.contains(&ending.as_str()) {
        let figure = outputs
            .iter()
            .find_map(|output| if let Output::Figure(figure) = output { Some(figure.clone()) } else { None });
        let absent = || {
            Error::new(format!("`{command}` drew no figure"))
                .help("save straight after `classmap` or another figure; a table goes to .csv, .xlsx or .tex")
        };
        let figure = cx.with_font(figure.ok_or_else(absent)?, call)?;
        figure.save(path, options.number("dpi") as f32, &cx.job)?;
        if ending != "svg" {
            cx.remarks(figure.missing_glyphs());
        }
        return Ok(format!("the figure `{}`", figure.table().name()));
    }
    let mut tables: Vec<&Output> = outputs.iter().collect();
    tables.sort_by_key(|output| PRINTED.contains(&ending.as_str()) && matches!(output, Output::Data(_)));
    let tables: Vec<_> = tables.into_iter().filter_map(Output::table).collect();
    ensure!(!tables.is_empty(), "`{command}` gave no table"; "use `save data`, `save model`, or save straight after the command that gives the table");
    let table = match options.text("table") {
        None => tables[0],
        Some(name) => {
            let names: indexmap::IndexSet<&str> = tables.iter().map(|table| table.name()).collect();
            tables
                .iter()
                .find(|table| table.name().eq_ignore_ascii_case(name))
                .ok_or_else(|| Error::unknown("table", name, names))?
        }
    };
    table.save(path, options.maybe_count("digits"), &cx.job)?;
    Ok(format!("the table `{}` ({})", table.name(), count(table.rows(), "row")))
}
