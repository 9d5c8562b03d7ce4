//! Commands on simulated populations.

use super::state::Named;
use super::{Command, Variants};
use crate::base::{Error, Kind, Table, row};
use crate::simulate::{Generator, Population};

pub const SIM: Command = Command {
    name: "sim",
    usage: "GENERATOR",
    summary: "draw data from a known population",
    details: "The classes are 1 to K. Each `sim` draws fresh cases. `bayes` is the best agreement that any classifier can expect.",
    examples: &[
        "sim bahadur K=4 rho=0.1",
        "sim gaussian K=3 P=4 n=[50, 50, 10] sep=3",
        "sim interval differ=ranges",
    ],
    words: (Kind::Text, 1, 1),
    variants: Some(Variants::Generators),
    names_result: true,
    run: |cx, call| {
        let population = Population::build(Generator::find(&call.word(0))?, &call.options, &cx.job)?;
        let data = population.sample(cx.state.draws, &cx.job)?;
        let (bayes, is_exact) = population.bayes_agreement(&cx.job)?;
        let row = row![data.rows(), population.shares().len(), data.predictors().count(), bayes];
        cx.table(Table::from_rows("sim", &["cases", "classes", "variables", "bayes"], vec![row]));
        cx.remarks(population.remarks().iter().cloned());
        if !is_exact {
            cx.note("The Bayes agreement is a Monte Carlo estimate, with a standard error under 0.004.");
        }
        cx.state.draws += 1;
        cx.state.make_current(Named::Data(data.into()), call);
        Ok(())
    },
    ..Command::PLAIN
};

pub const POPULATION: Command = Command {
    name: "population",
    summary: "the exact distribution behind `sim bahadur`",
    details: "A row for each class and cell. A cell such as 010011 lists the first variable first.",
    examples: &["sim bahadur P=3 rho=0.2; population"],
    run: |cx, _| {
        let unknown = || Error::new("the current data was not simulated").help("run `sim bahadur` first");
        let population = Population::of(&*cx.state.data()?).ok_or_else(unknown)?;
        cx.table(population.cells()?);
        Ok(())
    },
    ..Command::PLAIN
};
