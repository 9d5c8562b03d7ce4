//! Commands that change the current data.

use std::sync::Arc;

use super::declaration::MANY;
use super::state::Named;
use super::{Call, Command, Context, Tail};
use crate::base::text::{count, grouped, list};
use crate::base::{Error, Kind, Opt, Remark, Result, Value, ensure};
use crate::data::{Column, Dataset, Edit, abridged};

/// Replaces the current data by what `change` makes of it. A split is changed through its training
/// part, whichever part is current.
fn change(
    cx: &mut Context,
    call: &Call,
    change: impl FnOnce(&Dataset, &mut Context) -> Result<Dataset>,
) -> Result<()> {
    let current = cx.state.data()?;
    let train = cx.state.split_of(&current);
    let mut changed = Arc::new(change(train.as_ref().unwrap_or(&current), cx)?);
    if let Some(train) = train {
        cx.state.name_parts(&changed);
        changed = changed.test.clone().filter(|_| !Arc::ptr_eq(&train, &current)).unwrap_or(changed);
    }
    cx.state.make_current(Named::Data(changed), call);
    Ok(())
}

/// Like [`change`], but if the test part is current, changes it alone.
fn change_cases(
    cx: &mut Context,
    call: &Call,
    edit: impl FnOnce(&Dataset, &mut Context) -> Result<Dataset>,
) -> Result<()> {
    let current = cx.state.data()?;
    let changed = edit(&current, cx)?;
    change(cx, call, |train, _| {
        if std::ptr::eq(train, &*current) {
            return Ok(changed);
        }
        let mut train = train.clone();
        train.test = Some(changed.into());
        Ok(train)
    })
}

fn summarised(data: Dataset, cx: &mut Context) -> Result<Dataset> {
    cx.note(data.summary() + ".");
    Ok(data)
}

/// Applies the `edit` of each of some columns to both parts of the data, and says what they now are.
fn apply(
    names: &[String],
    data: &Dataset,
    cx: &mut Context,
    edit: impl Fn(&Dataset, &str) -> Result<Edit>,
) -> Result<Dataset> {
    let (mut data, mut notes) = (data.clone(), Vec::new());
    for name in names {
        cx.job.check()?;
        let edit = edit(&data, name)?;
        data = data.on_both_parts(|part| part.edited(&edit))?;
        notes.push(described(data.column(name)?));
    }
    cx.remarks(abridged(notes.into_iter()));
    Ok(data)
}

fn described(column: &Column) -> String {
    let levels = column
        .values
        .categories()
        .map(|categories| format!(": {}", list(categories.levels())))
        .unwrap_or_default();
    let missing = Some(column.values.missing())
        .filter(|&missing| missing > 0)
        .map(|missing| format!("; {} missing", grouped(missing)));
    format!("`{}` is {}{levels}{}.", column.name, column.values.type_name(), missing.unwrap_or_default())
}

fn exact_names(data: &Dataset, call: &Call) -> Result<Vec<String>> {
    call.texts().iter().map(|name| data.column(name).map(|column| column.name.clone())).collect()
}

const EDIT: Command = Command { names_result: true, ..Command::PLAIN };

pub const CLASS: Command = Command {
    name: "class",
    usage: "COLUMN",
    summary: "say which column holds the labels",
    examples: &["use penguins; class sex"],
    words: (Kind::Column, 1, 1),
    run: |cx, call| {
        change(cx, call, |data, cx| {
            summarised(data.clone().on_both_parts(|part| part.with_class(&call.word(0)))?, cx)
        })
    },
    ..EDIT
};

pub const KEEP: Command = Command {
    name: "keep",
    usage: "COLUMN...",
    summary: "keep only these columns, beside the class, the group and the case names",
    examples: &["use penguins; keep island sex"],
    words: (Kind::Column, 1, MANY),
    run: |cx, call| {
        change(cx, call, |data, cx| {
            let roles = [&data.roles.class, &data.roles.id, &data.roles.group].into_iter().flatten().cloned();
            let kept: foldhash::HashSet<String> = exact_names(data, call)?.into_iter().chain(roles).collect();
            summarised(
                data.clone().on_both_parts(|part| part.retain_columns(|name| kept.contains(name)))?,
                cx,
            )
        })
    },
    ..EDIT
};

pub const DROP: Command = Command {
    name: "drop",
    usage: "COLUMN...",
    summary: "remove columns",
    examples: &["use penguins; drop year island"],
    words: (Kind::Column, 1, MANY),
    run: |cx, call| {
        change(cx, call, |data, cx| {
            let dropped = foldhash::HashSet::from_iter(exact_names(data, call)?);
            if let Some(group) = data.roles.group.as_ref().filter(|group| dropped.contains(*group)) {
                let error = Error::new(format!(
                    "without `{group}`, rows that belong together would be tested on each other"
                ));
                return Err(error.help("leave it in: it is no predictor").about(group));
            }
            summarised(
                data.clone().on_both_parts(|part| part.retain_columns(|name| !dropped.contains(name)))?,
                cx,
            )
        })
    },
    ..EDIT
};

pub const FILTER: Command = Command {
    name: "filter",
    usage: "EXPRESSION",
    summary: "keep the cases for which a condition holds",
    details: "Cases for which it is unknown, because a value is missing, are left out and counted. \
        Filtering a split's training part filters its test part too. See `help expressions`.",
    examples: &[
        "use penguins; filter year > 2007 and not missing(sex)",
        "use iris; filter species in [\"setosa\", \"virginica\"]",
    ],
    tail: Tail::Condition,
    run: |cx, call| {
        change_cases(cx, call, |data, cx| {
            cx.remarks(call.formula()?.unheld_texts(data));
            let (kept, unknown) = data.filter(call.formula()?)?;
            let unknown = if unknown > 0 {
                format!(" The condition was unknown for {}.", count(unknown, "case"))
            } else {
                String::new()
            };
            cx.note(format!("Kept {} of {}.{unknown}", grouped(kept.rows()), count(data.rows(), "case")));
            kept.test
                .iter()
                .for_each(|test| cx.note(format!("The test part now has {}.", count(test.rows(), "case"))));
            Ok(kept)
        })
    },
    ..EDIT
};

pub const DERIVE: Command = Command {
    name: "derive",
    usage: "COLUMN = EXPRESSION",
    summary: "add or replace a column",
    details: "The edit reaches both parts of a split, and a model replays it on new data. See `help expressions`.",
    examples: &[
        "use penguins; derive heavy = body_mass_g > 4500",
        "use weather; derive temp = (temp - 32) / 1.8; derive swing = range(temp)",
    ],
    tail: Tail::Assignment,
    run: |cx, call| {
        let edit = Edit::Derive { column: call.word(0), formula: call.formula()?.clone() };
        cx.remarks(call.formula()?.unheld_texts(&*cx.state.data()?));
        change(cx, call, |data, cx| apply(&[call.word(0)], data, cx, |_, _| Ok(edit.clone())))
    },
    ..EDIT
};

pub const BIN: Command = Command {
    name: "bin",
    usage: "[COLUMN...]",
    summary: "cut numbers into categories",
    details: "Without columns, cuts every predictor that the categorical models would refuse. After a split, the cut \
        points come from the training part. A model replays them on new data.",
    examples: &["use iris; bin bins=4; fit foim", "use penguins; bin body_mass_g at=[3500, 4500]"],
    words: (Kind::Column, 0, MANY),
    options: &[&[
        Opt::new("bins", Kind::Whole(2, 1000), "the number of bins, of about equal counts").default("3"),
        Opt::new("at", Kind::Numbers, "the cut points; each belongs to the bin below it"),
    ]],
    check: |call, _| {
        let rising = |cuts: &Value| cuts.numbers().is_some_and(|cuts| cuts.is_sorted_by(|a, b| a < b));
        ensure!(call.options.get("at").is_none_or(rising), "the cut points do not rise"; "list them from low to high");
        call.excludes("at", &["bins"])
    },
    run: |cx, call| {
        change(cx, call, |data, cx| {
            let is_continuous = |column: &&Column| !crate::model::is_discrete(&column.values);
            let all = || data.predictors().filter(is_continuous).map(|column| column.name.clone()).collect();
            let names: Vec<String> = if call.words.is_empty() { all() } else { exact_names(data, call)? };
            ensure!(!names.is_empty(), "no predictor needs cutting"; "name the columns to cut");
            apply(&names, data, cx, |data, name| match call.options.get("at").and_then(Value::numbers) {
                Some(cuts) => Ok(Edit::Bin { column: name.into(), cuts }),
                None => Edit::bin(data, name, call.options.count("bins")),
            })
        })
    },
    ..EDIT
};

/// The two columns of an interval, and whether they are its centre and range.
fn ends(call: &Call) -> Result<([String; 2], bool)> {
    let both = |keys: [&str; 2]| {
        Some([call.options.text(keys[0])?.to_owned(), call.options.text(keys[1])?.to_owned()])
    };
    let found = both(["lower", "upper"])
        .map(|from| (from, false))
        .or_else(|| Some((both(["centre", "range"])?, true)));
    let wrong =
        || Error::new("`interval` needs two columns").help("give lower= and upper=, or centre= and range=");
    found.filter(|_| call.options.given().len() == 2).ok_or_else(wrong)
}

pub const INTERVAL: Command = Command {
    name: "interval",
    usage: "NAME",
    summary: "pair two columns into an interval",
    examples: &["use iris; interval sepal lower=sepal_width upper=sepal_length"],
    words: (Kind::Text, 1, 1),
    options: &[&[
        Opt::new("lower", Kind::Column, "the lower bounds"),
        Opt::new("upper", Kind::Column, "the upper bounds"),
        Opt::new("centre", Kind::Column, "the midpoints"),
        Opt::new("range", Kind::Column, "the widths"),
    ]],
    check: |call, _| ends(call).map(drop),
    run: |cx, call| {
        let (from, centred) = ends(call)?;
        change(cx, call, |data, cx| {
            apply(&[call.word(0)], data, cx, |_, name| {
                Ok(Edit::Interval { column: name.into(), from: from.clone(), centred })
            })
        })
    },
    ..EDIT
};

pub const SPLIT: Command = Command {
    name: "split",
    summary: "set cases aside for testing",
    details: "Names the parts `train` and `test`, and makes `train` current. A model fitted to it is then judged on `test`. \
        The split is stratified and keeps groups whole.",
    examples: &["use penguins; split test=0.25; fit lda; eval", "use penguins; split order=year"],
    options: &[&[
        Opt::new("test", Kind::Number(0.0, 1.0), "the share of cases to set aside").default("0.3"),
        Opt::new("order", Kind::Column, "set aside the last cases in the order of this column"),
    ]],
    run: |cx, call| {
        let data = cx.state.data()?;
        let train = Arc::new(data.split(call.options.number("test"), call.options.text("order"), &cx.job)?);
        let again =
            "This divides the training part of an earlier split, whose test part is no longer `test`.";
        cx.remarks(data.test.as_ref().map(|_| Remark::Warning(again.into())));
        std::iter::once(&train).chain(&train.test).for_each(|part| cx.note(part.summary() + "."));
        cx.state.name_parts(&train);
        cx.state.make_current(Named::Data(train), call);
        Ok(())
    },
    ..EDIT
};

pub const CORRUPT: Command = Command {
    name: "corrupt",
    summary: "switch labels at random, to see whether they are found",
    details: "`suspects` then also gives its precision and recall. After a split, only the current part is changed.",
    examples: &["use penguins; corrupt labels=0.07; fit lda; suspects"],
    options: &[
        &[Opt::new("labels", Kind::Number(0.0, 1.0), "the share of labels to switch").default("0.05")],
    ],
    run: |cx, call| {
        change_cases(cx, call, |data, cx| {
            let corrupted = data.corrupt(call.options.number("labels"), &cx.job)?;
            let switched = corrupted.switched().unwrap_or_default().into_iter().filter(|&is| is).count();
            cx.note(format!(
                "{} of {} now differ from the original.",
                grouped(switched),
                count(data.rows(), "label")
            ));
            Ok(corrupted)
        })
    },
    ..EDIT
};
