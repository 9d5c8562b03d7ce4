//! Commands that bring data or a model in.

use super::judge::Kept;
use super::state::Named;
use super::{Call, Command, Context};
use crate::base::{Error, Kind, Opt, Options, Remark, Result, bail, ensure};
use crate::data::{Aggregation, BUNDLED, Dataset, LoadOptions, Mixed, bundled, load};
use crate::model::Model;

const READING: &[Opt] = &[
    Opt::new("class", Kind::Column, "the column of labels; by default one named class"),
    Opt::new("id", Kind::Column, "the column that names the cases; if it repeats, it is the group"),
    Opt::new(
        "group",
        Kind::Column,
        "marks rows that belong together, which every split and fold keeps whole",
    ),
    Opt::new("ignore", Kind::Columns, "columns to keep, but not as predictors"),
    Opt::new("categorical", Kind::Columns, "columns whose numbers are categories"),
    Opt::new("na", Kind::Texts, "the words for a missing value, in place of NA"),
    Opt::new("sep", Kind::Text, "the separator; by default found from the file").or(&["tab", "space"]),
    Opt::new("decimal", Kind::Choice, "the decimal mark; by default found from the file").or(&[".", ","]),
    Opt::new("sheet", Kind::Text, "a workbook's sheet, by name or number"),
    Opt::new("encoding", Kind::Text, "the encoding of a file that is not Unicode, such as windows-1252"),
    Opt::new("skip", Kind::Whole(0, 200), "the lines above the headings; by default titles are recognised"),
    Opt::flag("header", true, "whether the file has a row of headings"),
    Opt::flag("pair", true, "whether columns such as x_min and x_max become an interval"),
];

fn reading(options: &Options) -> Result<LoadOptions> {
    let text = |key: &str| options.text(key).map(String::from);
    let separator = |name: &str| match name.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] if *byte != b'"' => Ok(*byte),
        _ => Err(Error::new("`sep` takes one ASCII character, tab or space")
            .help("write it as in sep=\";\"")
            .about("sep")),
    };
    Ok(LoadOptions {
        class: text("class"),
        id: text("id"),
        group: text("group"),
        ignore: options.texts("ignore"),
        categorical: options.texts("categorical"),
        na: options.has("na").then(|| options.texts("na")),
        separator: options.text("sep").map(separator).transpose()?,
        decimal: options.text("decimal").and_then(|mark| mark.bytes().next()),
        sheet: text("sheet"),
        encoding: text("encoding"),
        headless: !options.flag("header"),
        skip: options.maybe_count("skip"),
        unpaired: !options.flag("pair"),
    })
}

fn introduce(cx: &mut Context, call: &Call, (data, remarks): (Dataset, Vec<Remark>)) {
    cx.table(data.column_table(call.command.name));
    cx.remarks(remarks);
    cx.state.make_current(Named::Data(data.into()), call);
}

pub const LOAD: Command = Command {
    name: "load",
    usage: "[model] \"FILE\"",
    summary: "read data, or a saved model",
    details: "Reads CSV, TSV, xlsx, Parquet (a file or a folder of parts) and RSDA's symbolic table. The separator, \
        the decimal mark, titles above the header and empty rows need no option. A first column without a heading, or \
        of text that never repeats, names the cases. Cases without a label are predicted, but not trained on or scored.",
    examples: &[
        "use penguins; save data \"birds.csv\"; load \"birds.csv\" class=island ignore=[year]",
        "use iris; fit qda; save model \"qda.json\"; load model \"qda.json\"; predict on=data",
    ],
    words: (Kind::Path, 1, 2),
    options: &[READING],
    names_result: true,
    check: |call, _| {
        let is_model = call.words.len() == 2;
        ensure!(!is_model || call.word(0).eq_ignore_ascii_case("model"), "`load` reads one file"; "put a name with spaces in double quotes");
        ensure!(!is_model || call.options.given().is_empty(), "`load model` takes no options"; "remove them");
        reading(&call.options).map(drop)
    },
    run: |cx, call| {
        let path = call.path(&call.word(call.words.len() - 1));
        cx.protect(&path);
        if call.words.len() == 2 {
            let model = Model::load(&path)?;
            cx.remarks(model.summary());
            cx.state.make_current(Named::Model(Kept::new(model)), call);
        } else {
            let loaded = load(&path, &reading(&call.options)?, &cx.job)?;
            introduce(cx, call, loaded);
        }
        Ok(())
    },
    ..Command::PLAIN
};

pub const USE: Command = Command {
    name: "use",
    usage: "NAME",
    summary: "bring back a named data set or model, or take a bundled set",
    details: "`help data` describes the bundled sets.",
    examples: &["use votes", "use iris; fit lda as linear; fit qda; use linear; eval"],
    words: (Kind::Name, 1, 1),
    names_result: true,
    run: |cx, call| {
        let name = call.word(0);
        let unknown = |_| match Error::unknown(
            "name",
            &name,
            cx.state.names().iter().map(String::as_str).chain(BUNDLED.iter().map(|set| set.name)),
        ) {
            error if name.contains('.') => error.help(format!("a file is read with load \"{name}\"")),
            error => error,
        };
        let found = cx
            .state
            .named
            .get(&name)
            .cloned()
            .map_or_else(|| bundled(&name).map(|data| Named::Data(data.into())).map_err(unknown), Ok)?;
        match &found {
            Named::Data(data) => cx.note(data.summary() + "."),
            Named::Model(kept) => cx.remarks(kept.model.summary().into_iter().take(1)),
        }
        cx.state.make_current(found, call);
        Ok(())
    },
    ..Command::PLAIN
};

const GROUPING: &[Opt] = &[
    Opt::new("by", Kind::Columns, "the columns that make a group and name it"),
    Opt::new("trim", Kind::Number(0.0, 0.5), "the share of readings cut from each tail").default("0"),
    Opt::choice("mixed", &["error", "majority", "drop"], "what to do with a group of several classes"),
    Opt::new(
        "from",
        Kind::Path,
        "a file to stream, in place of the current data; the options of `load` then apply",
    ),
];

pub const AGGREGATE: Command = Command {
    name: "aggregate",
    usage: "by=[COLUMN...]",
    summary: "turn readings into one row of intervals for each group",
    details: "Missing readings are skipped. The class carries over, and each group's count is kept, but not as a \
        predictor. With from=, memory depends on the groups and not on the rows, unless trim= is above 0: quantiles \
        need every reading, at 8 bytes each.",
    examples: &["use penguins; drop sex; aggregate by=[species, island, year] trim=0.05; head"],
    options: &[GROUPING, READING],
    names_result: true,
    check: |call, _| {
        ensure!(!call.options.texts("by").is_empty(), "`aggregate` needs by="; "name the columns that make a group, as in by=[site, date]");
        match call
            .options
            .among(READING)
            .iter()
            .find(|option| option.0 != "class" && !call.options.has("from"))
        {
            Some((key, _)) => Err(Error::new(format!("`{key}` is for reading a file"))
                .help("add from=\"FILE\", or give it to `load`")
                .about(key)),
            None => reading(&call.options).map(drop),
        }
    },
    run: aggregate,
    ..Command::PLAIN
};

fn aggregate(cx: &mut Context, call: &Call) -> Result<()> {
    let options = &call.options;
    let mixed = match options.text("mixed") {
        Some("majority") => Mixed::Majority,
        Some("drop") => Mixed::Drop,
        _ => Mixed::Error,
    };
    let aggregation = Aggregation { by: options.texts("by"), trim: options.number("trim"), mixed };
    let aggregated = match options.text("from").map(|name| call.path(name)) {
        Some(path) => {
            cx.protect(&path);
            aggregation.of_file(&path, &reading(options)?, &cx.job)?
        }
        None => {
            let data = cx.state.data()?;
            if data.test.is_some() {
                bail!("a split of the readings would put one group in both parts"; "`aggregate` first, then `split`");
            }
            let classed =
                options.text("class").map(|class| Dataset::clone(&data).with_class(class)).transpose()?;
            aggregation.of(classed.as_ref().unwrap_or(&data), &cx.job)?
        }
    };
    introduce(cx, call, aggregated);
    Ok(())
}
