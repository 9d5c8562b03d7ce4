//! The commands. Each is declared once; checking, completion, help and the reference page read that.

mod declaration;
mod diagnose;
mod edit;
mod fit;
mod help;
mod inspect;
mod judge;
mod language;
mod load;
mod manual;
mod save;
mod scoring;
mod simulate;
mod state;
mod study;

pub use declaration::{Call, Command, Tail, Variants};
pub use manual::{Page, reference, topics};
pub use state::{Context, State};

/// Every command, under the headings of `help`.
pub const GROUPS: &[(&str, &[&Command])] = &[
    ("Getting data", &[&load::LOAD, &load::USE, &simulate::SIM, &simulate::POPULATION, &load::AGGREGATE]),
    ("Looking at data", &[&inspect::DESCRIBE, &inspect::HEAD, &inspect::LIST]),
    (
        "Editing data",
        &[
            &edit::CLASS,
            &edit::KEEP,
            &edit::DROP,
            &edit::FILTER,
            &edit::DERIVE,
            &edit::BIN,
            &edit::INTERVAL,
            &edit::SPLIT,
            &edit::CORRUPT,
        ],
    ),
    ("Fitting", &[&fit::FIT, &fit::SHOW]),
    ("Judging", &[&scoring::PREDICT, &scoring::EVAL, &scoring::CONFUSION, &scoring::ASSERT]),
    (
        "Finding odd cases",
        &[
            &diagnose::CLASSMAP,
            &diagnose::SUSPECTS,
            &diagnose::EXPLAIN,
            &diagnose::SILHOUETTE,
            &diagnose::MOSAIC,
            &diagnose::QRESID,
            &diagnose::PROJECT,
        ],
    ),
    ("Comparing", &[&study::COMPARE, &study::STUDY, &study::MERGE, &study::CORRELATE]),
    ("Keeping results", &[&save::SAVE]),
    (
        "Scripts",
        &[
            &language::LET,
            &language::FOR,
            &language::INCLUDE,
            &language::SEED,
            &language::SET,
            &help::HELP,
            &language::QUIT,
        ],
    ),
];

pub fn commands() -> impl Iterator<Item = &'static Command> + Clone {
    GROUPS.iter().flat_map(|group| group.1.iter().copied())
}
