//! Variables, loops and settings. The interpreter itself runs `let`, `for` and `include`.

use super::declaration::MANY;
use super::judge::{CUTOFF, FONT, MODEL, ON};
use super::save::PRECISION;
use super::{Command, Tail};
use crate::base::{Kind, Table, Value, row};
use crate::evaluate::Plan;

const ASIDE: Command = Command { is_aside: true, ..Command::PLAIN };

pub const LET: Command = Command {
    name: "let",
    usage: "NAME = VALUE",
    summary: "set a variable, to be used as $NAME",
    details: "`dda run FILE NAME=VALUE` overrides it. In a string, $name and ${name} are replaced, and $$ is a dollar.",
    examples: &["let size = 50; sim gaussian n=$size; save data \"n${size}.csv\""],
    tail: Tail::Definition,
    ..ASIDE
};

pub const FOR: Command = Command {
    name: "for",
    usage: "NAME in LIST { ... }",
    summary: "repeat statements for each value",
    examples: &["use iris; for k in [1, 5, 15] { fit knn k=$k; eval agree }"],
    tail: Tail::Iteration,
    ..ASIDE
};

pub const INCLUDE: Command = Command {
    name: "include",
    usage: "\"FILE.dda\"",
    summary: "run another script here",
    details: "Its relative paths start from its own folder.",
    tail: Tail::Script,
    words: (Kind::Path, 1, 1),
    ..ASIDE
};

pub const SEED: Command = Command {
    name: "seed",
    usage: "[N]",
    summary: "restart the random numbers; the seed begins at 1",
    details: "Runs repeat exactly, on any number of threads. Folds and intervals depend on the seed and the data alone.",
    examples: &["seed 42; sim bahadur"],
    words: (Kind::Whole(0, 1 << 53), 0, 1),
    run: |cx, call| {
        match call.words.first().and_then(Value::number) {
            Some(seed) => (cx.state.seed, cx.state.draws) = (seed as u64, 0),
            None => cx.note(format!("The seed is {}.", cx.state.seed)),
        }
        Ok(())
    },
    ..ASIDE
};

pub const SET: Command = Command {
    name: "set",
    usage: "[KEY...]",
    summary: "change an option's default for the statements that follow",
    details: "A key without a value goes back to its own default. Alone, `set` lists what is changed.",
    examples: &["use iris; set folds=5 repeats=2; fit lda; eval; set repeats; set"],
    words: (Kind::Known("setting", || SET.options.concat().iter().map(|opt| opt.key).collect()), 0, MANY),
    options: &[ON, Plan::OPTIONS, MODEL, CUTOFF, PRECISION, FONT],
    run: |cx, call| {
        if call.words.is_empty() && call.options.given().is_empty() {
            let rows = cx.state.settings.iter().map(|(key, value)| row![key, value.plain()]).collect();
            cx.table(Table::from_rows("set", &["option", "value"], rows));
        }
        cx.state.settings.retain(|key, _| !call.texts().iter().any(|reset| reset.eq_ignore_ascii_case(key)));
        cx.state.settings.extend(call.options.given().iter().cloned());
        Ok(())
    },
    ..ASIDE
};

pub const QUIT: Command = Command {
    name: "quit",
    summary: "leave the REPL, or end the script or cell",
    run: |cx, _| {
        cx.quits = true;
        Ok(())
    },
    ..ASIDE
};
