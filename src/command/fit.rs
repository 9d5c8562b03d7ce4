//! Fitting a model, and showing it.

use super::judge::{Kept, MODEL};
use super::state::Named;
use super::{Call, Command, Variants};
use crate::base::{Kind, Result};
use crate::model::{Family, Model, Spec};
use crate::output::Output;

fn spec(call: &Call) -> Result<Spec> {
    Spec::build(Family::find(&call.word(0))?, call.options.given())
}

pub const FIT: Command = Command {
    name: "fit",
    usage: "MODEL",
    summary: "fit a classifier to the current data",
    details: "Says which predictors it used, and every choice that it made for you. `help MODEL` gives a model's own options.",
    examples: &[
        "use votes; fit hierm",
        "use iris; fit qda shrink=auto prior=equal as quadratic",
        "use weather; fit ifda vars=[temp, humid]",
    ],
    words: (Kind::Text, 1, 1),
    variants: Some(Variants::Models),
    names_result: true,
    check: |call, _| spec(call).map(drop),
    run: |cx, call| {
        let model = Model::fit(&spec(call)?, cx.state.data()?, &cx.job)?;
        cx.remarks(model.summary());
        cx.state.make_current(Named::Model(Kept::new(model)), call);
        Ok(())
    },
    ..Command::PLAIN
};

/// Lines with their depths, in the order of a walk, drawn as a tree.
fn tree(outline: &[(usize, String)]) -> String {
    let (mut lines, mut continues) = (Vec::new(), Vec::new());
    for (depth, text) in outline.iter().rev() {
        continues.resize(depth + 1, false);
        let branch = |level: usize| {
            [["   ", "│  "], ["└─ ", "├─ "]][usize::from(level == *depth)][usize::from(continues[level])]
        };
        lines.push((1..=*depth).map(branch).collect::<String>() + &crate::output::printable(text));
        continues[*depth] = true;
    }
    lines.reverse();
    lines.join("\n")
}

pub const SHOW: Command = Command {
    name: "show",
    usage: "[NAME]",
    summary: "print a model in full",
    examples: &["use zoo; fit hierm; show", "use iris; fit lda; show"],
    words: (Kind::Name, 0, 1),
    options: &[MODEL],
    run: |cx, call| {
        let options = cx.settled(call)?;
        let kept =
            cx.state.model(call.words.first().or(options.get("model")).and_then(|name| name.text()))?;
        let report = kept.model.report();
        cx.remarks(kept.model.summary().into_iter().take(2));
        cx.outputs.extend((!report.outline.is_empty()).then(|| Output::Text(tree(&report.outline))));
        report.tables.into_iter().for_each(|table| cx.table(table));
        cx.remarks(report.remarks);
        Ok(())
    },
    ..Command::PLAIN
};
