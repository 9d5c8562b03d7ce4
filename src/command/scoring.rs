//! Commands that give a model's predictions and score them.

use super::declaration::MANY;
use super::judge::{FONT, MODEL, ON, SHARED};
use super::{Call, Command, Context, Tail};
use crate::base::text::rounded;
use crate::base::{Error, Kind, Opt, Result, bail};
use crate::data::{Column, Dataset};
use crate::evaluate::{Average, Confusion, Index, Plan};
use crate::output::figure;

pub const INDEX_NAMES: Kind = Kind::Known("index", Index::names);

pub const PREDICT: Command = Command {
    name: "predict",
    summary: "each case's predicted class and posterior probabilities",
    examples: &[
        "use iris; fit lda; predict",
        "use iris; split; fit knn; predict on=test; save \"predicted.csv\"",
    ],
    options: SHARED,
    run: |cx, call| {
        let evaluation = cx.evaluation(call)?;
        cx.table(evaluation.predictions().table().titled(evaluation.description()));
        cx.remarks(evaluation.remarks_on_cases());
        Ok(())
    },
    ..Command::PLAIN
};

fn typed_counts(call: &Call) -> Result<Option<Confusion>> {
    let Some(counts) = call.options.get("counts") else { return Ok(None) };
    call.excludes("counts", &["on", "folds", "repeats", "stratify", "average", "model"])?;
    let unshaped =
        || Error::new("`counts` takes a list of rows").help("write it as in counts=[[40, 10], [5, 45]]");
    counts
        .matrix()
        .ok_or_else(unshaped)
        .and_then(|counts| Confusion::from_counts(&counts))
        .map(Some)
        .map_err(|error| error.about("counts"))
}

pub const EVAL: Command = Command {
    name: "eval",
    usage: "[INDEX...]",
    summary: "indices of agreement, with 95% intervals",
    details: "`help indices` lists them; the first six are the default, and `all` gives every one.",
    examples: &[
        "use votes; fit foim; eval",
        "use iris; fit qda; eval kappa auc folds=loo",
        "eval counts=[[40, 10], [5, 45]]",
    ],
    words: (INDEX_NAMES, 0, MANY),
    options: &[
        ON,
        Plan::OPTIONS,
        MODEL,
        &[Opt::new(
            "counts",
            Kind::Numbers,
            "a table to score in place of a model, a row for each given class",
        )],
    ],
    check: |call, _| typed_counts(call).map(drop),
    run: |cx, call| {
        let names = call.texts();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let estimates = match typed_counts(call)? {
            Some(confusion) => confusion.estimates(&names, &cx.job)?,
            None => cx.evaluation(call)?.estimates(&names, Average::of(&cx.settled(call)?), &cx.job)?,
        };
        cx.table(estimates.table());
        cx.remarks(estimates.remarks);
        cx.state.last_eval = Some(estimates.values);
        Ok(())
    },
    ..Command::PLAIN
};

pub const CONFUSION: Command = Command {
    name: "confusion",
    summary: "given by predicted classes, and each class's rates",
    details: "The table `classes` has recall, precision, specificity and F1, with 95% intervals. The figure is a heat map.",
    examples: &["use zoo; fit foim; confusion; save \"confusion.pdf\"; save \"rates.tex\" table=classes"],
    options: &[ON, Plan::OPTIONS, MODEL, FONT],
    run: |cx, call| {
        let evaluation = cx.evaluation(call)?;
        let confusion = evaluation.confusion()?;
        let table = confusion.table().titled(evaluation.description());
        cx.table(table.clone());
        cx.table(evaluation.class_rates(&cx.job)?);
        cx.figure(figure::heat_map(confusion, table), call)?;
        cx.remarks(evaluation.remarks().iter().cloned());
        Ok(())
    },
    ..Command::PLAIN
};

pub const ASSERT: Command = Command {
    name: "assert",
    usage: "EXPRESSION",
    summary: "fail unless a condition holds of the last `eval`",
    details: "Each index is a name, and so are the ends of its interval, as in kappa_low and kappa_high.",
    examples: &["use iris; fit lda; eval; assert kappa > 0.9 and agree_low > 0.8"],
    tail: Tail::Condition,
    is_aside: true,
    run: assert,
    ..Command::PLAIN
};

fn assert(cx: &mut Context, call: &Call) -> Result<()> {
    let Some(estimates) = &cx.state.last_eval else {
        bail!("there is nothing to assert about yet"; "run `eval` first")
    };
    let parts = estimates.iter().flat_map(|found| {
        [("", found.value), ("_low", found.low), ("_high", found.high)].map(|part| (found.index, part))
    });
    let values = Dataset::new(
        "eval",
        parts.map(|(index, (end, value))| Column::numeric(format!("{index}{end}"), [value])).collect(),
    )?;
    let (formula, mut found) = (call.formula()?, indexmap::IndexSet::new());
    for name in formula.columns() {
        let absent = |_| match Index::find(name) {
            Ok(_) => Error::new(format!("the last `eval` did not give {name}"))
                .help(format!("run `eval {name}` first"))
                .about(name),
            Err(_) => Error::unknown("index", name, values.columns().iter().map(|column| &column.name)),
        };
        let value = values.column(name).map_err(absent)?.values.cell(0).number();
        found.insert(format!("{name} is {}", value.map_or("undefined".into(), rounded)));
    }
    let found = Vec::from_iter(found).join(", ");
    if formula.truths(&values)? != [Some(true)] {
        bail!("the assertion `{}` fails: {found}", formula.source);
    }
    cx.note(format!("`{}` holds: {found}.", formula.source));
    Ok(())
}
