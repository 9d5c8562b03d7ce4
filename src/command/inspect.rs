//! Commands that show data and names.

use super::Command;
use super::state::Named;
use crate::base::{Kind, Table, Value, row, text};

pub const DESCRIBE: Command = Command {
    name: "describe",
    summary: "summarise the predictors by class",
    details: "Gives a table each for numbers, intervals and categories. Intervals have their Mallows barycentre and spread.",
    examples: &["use penguins; describe", "use weather; describe"],
    run: |cx, _| {
        let data = cx.state.data()?;
        cx.note(data.summary() + ".");
        data.describe().into_iter().for_each(|table| cx.table(table));
        Ok(())
    },
    ..Command::PLAIN
};

pub const HEAD: Command = Command {
    name: "head",
    usage: "[N]",
    summary: "show the first rows, by default 6",
    examples: &["use zoo; head 3"],
    words: (Kind::Whole(0, usize::MAX), 0, 1),
    run: |cx, call| {
        let rows = call.words.first().and_then(Value::number).map_or(6, |rows| rows as usize);
        cx.table(cx.state.data()?.table().head(rows).uncut());
        Ok(())
    },
    ..Command::PLAIN
};

pub const LIST: Command = Command {
    name: "list",
    summary: "list the named data sets, models and variables",
    examples: &["use iris; split; fit lda as linear; let k = 5; list"],
    run: |cx, _| {
        let state = &cx.state;
        let current =
            state.data.clone().map(Named::Data).into_iter().chain(state.model.clone().map(Named::Model));
        let current: Vec<Named> = current.collect();
        let named = current
            .iter()
            .map(|value| ("(current)", value))
            .chain(state.named.iter().map(|(name, value)| (name.as_str(), value)));
        let describe = |(name, value): (&str, &Named)| match value {
            Named::Data(data) => row![name, "data", data.summary()],
            Named::Model(kept) => {
                row![name, "model", format!("{} fitted to {}", kept.model.spec(), kept.model.facts.data)]
            }
        };
        let variables = state
            .variables
            .iter()
            .map(|(name, value)| row![name, "variable", text::shorten(&value.to_string(), 200)]);
        let rows = named.map(describe).chain(variables).collect();
        cx.table(Table::from_rows("list", &["name", "kind", "about"], rows).uncut());
        Ok(())
    },
    ..Command::PLAIN
};
