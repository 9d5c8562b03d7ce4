//! Commands that show which cases are mislabelled or atypical.

use std::sync::Arc;

use super::declaration::MANY;
use super::judge::{CUTOFF, FONT, MODEL, ON, SHARED};
use super::{Call, Command, Context};
use crate::base::{Kind, Opt, Result, Value};
use crate::diagnose::{Projection, Suspects, explain, require_pac};
use crate::evaluate::{Evaluation, On, Plan};
use crate::output::figure;

const FIGURE: Command = Command { options: &[ON, Plan::OPTIONS, MODEL, FONT], ..Command::PLAIN };

/// Predictions that have labels and probabilities.
fn with_pac(cx: &Context, call: &Call) -> Result<Arc<Evaluation>> {
    let evaluation = cx.evaluation(call)?;
    require_pac(&evaluation)?;
    evaluation.require_labels().map(|()| evaluation)
}

pub const CLASSMAP: Command = Command {
    name: "classmap",
    usage: "[CLASS...]",
    summary: "each case's doubt about its label against its farness, a panel for each class",
    details: "PAC, the probability of the alternative class, is above 0.5 where another class is more probable than the \
        given one. Farness is the share of the class that lies nearer to it than the case does. High on the right suggests \
        a wrong label; high on the left, classes that overlap; a ring, a case unlike any class.",
    examples: &[
        "use votes; fit hierm; classmap; save \"votes.svg\"",
        "use weather; fit qda; classmap spring cutoff=0.995",
    ],
    words: (Kind::Text, 0, MANY),
    options: &[CUTOFF, ON, Plan::OPTIONS, MODEL, FONT],
    run: |cx, call| {
        let map = cx.class_map(call, &cx.settled(call)?)?;
        cx.figure(figure::classmap(&map, &call.texts())?, call)?;
        cx.remarks(map.remarks().iter().cloned());
        Ok(())
    },
    ..Command::PLAIN
};

const SUSPICION: &[Opt] = &[
    Opt::new("top", Kind::Whole(1, usize::MAX), "list only so many"),
    Opt::choice(
        "prior",
        &["equal", "sample"],
        "equal spares a rare class; sample suits one whose labels are mostly wrong",
    ),
];

pub const SUSPECTS: Command = Command {
    name: "suspects",
    summary: "list the cases whose label or values deserve a second look",
    details: "The verdict is `switch` for a case that fits another class much better, `outlier` for one far from every \
        class, and `atypical` for one far from its own. The worst come first.",
    examples: &["use weather; fit qda; suspects top=10"],
    options: &[SUSPICION, CUTOFF, ON, Plan::OPTIONS, MODEL],
    run: |cx, call| {
        let ((kept, plan), options) = (cx.subject(call)?, cx.settled(call)?);
        let prior = Value::from(options.text("prior").unwrap_or_default());
        let suspects = Suspects::new(&kept.model, &plan, prior, options.number("cutoff"), &cx.job)?;
        cx.table(
            options
                .maybe_count("top")
                .map_or_else(|| suspects.table(), |top| suspects.table().head(top).uncut()),
        );
        cx.table(suspects.counts());
        suspects.recovery().into_iter().for_each(|table| cx.table(table));
        cx.remarks(suspects.remarks);
        Ok(())
    },
    ..Command::PLAIN
};

pub const EXPLAIN: Command = Command {
    name: "explain",
    usage: "CASE",
    summary: "one case's values beside those of its given and its alternative class",
    examples: &["use weather; fit qda; explain \"EWR 2013-02-12\"", "use iris; fit lda; explain 71"],
    words: (Kind::Text, 1, 1),
    options: SHARED,
    run: |cx, call| {
        let (evaluation, name) = (cx.evaluation(call)?, call.word(0));
        let is_training_case = || {
            matches!(evaluation.plan.on, On::Data(_))
                && evaluation.model.data().is_some_and(|own| own.find_case(&name).is_ok())
        };
        let found = evaluation.predictions().data.find_case(&name);
        let row = found.map_err(|error| {
            if is_training_case() { error.help("it is a training case; add on=cv") } else { error }
        })?;
        cx.table(explain(&evaluation, row)?);
        cx.note("evidence is the log of how much likelier the value is in the alternative class, and oddness of how much \
            rarer it is than the given class's typical value. Both take one variable at a time, whatever the model.");
        Ok(())
    },
    ..Command::PLAIN
};

pub const SILHOUETTE: Command = Command {
    name: "silhouette",
    summary: "how firmly each case sits in its class",
    details: "A case's width is 1 - 2 PAC. The table `widths` has each class's mean.",
    examples: &["use iris; fit lda; silhouette"],
    run: |cx, call| {
        let evaluation = with_pac(cx, call)?;
        let (figure, means) = figure::silhouette(&evaluation);
        cx.figure(figure, call)?;
        cx.table(means);
        cx.remarks(evaluation.remarks_on_cases());
        Ok(())
    },
    ..FIGURE
};

pub const MOSAIC: Command = Command {
    name: "mosaic",
    summary: "where each class's cases are predicted, as a stacked mosaic",
    examples: &["use weather; fit lda; mosaic"],
    run: |cx, call| {
        let evaluation = cx.evaluation(call)?;
        cx.figure(figure::mosaic(evaluation.confusion()?, evaluation.description()), call)?;
        cx.remarks(evaluation.remarks().iter().cloned());
        Ok(())
    },
    ..FIGURE
};

pub const QRESID: Command = Command {
    name: "qresid",
    usage: "COLUMN",
    summary: "PAC against a variable, to see where the model fails",
    examples: &["use weather; fit lda; qresid temp"],
    words: (Kind::Column, 1, 1),
    run: |cx, call| {
        let evaluation = with_pac(cx, call)?;
        let column = evaluation.predictions().data.column(&call.word(0))?.clone();
        cx.figure(figure::qresid(&evaluation, column), call)?;
        cx.remarks(evaluation.remarks_on_cases());
        Ok(())
    },
    ..FIGURE
};

pub const PROJECT: Command = Command {
    name: "project",
    summary: "the cases on the discriminant plane",
    details: "Intervals are drawn as rectangles. A model without directions of its own borrows those of lda.",
    examples: &["use iris; fit lda; project", "use weather; fit ifda; project"],
    run: |cx, call| {
        let evaluation = cx.evaluation(call)?;
        let projection = Projection::new(&evaluation, &cx.job)?;
        let remarks = projection.remarks.clone();
        cx.figure(figure::projection(projection, evaluation.description()), call)?;
        cx.remarks(remarks);
        Ok(())
    },
    ..FIGURE
};
