//! Running scripts in a scratch folder, and making data for them.

use std::path::{Path, PathBuf};

use dda::{Failure, Interpreter, Outputs, Script};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const PROGRAM: &str = env!("CARGO_BIN_EXE_dda");

/// A scratch folder, and an interpreter whose paths start there.
pub struct Lab {
    folder: tempfile::TempDir,
    pub interpreter: Interpreter,
}

impl Lab {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), interpreter: Interpreter::new() }
    }

    /// A lab that has `t.csv`.
    pub fn with(csv: impl AsRef<[u8]>) -> Self {
        let lab = Self::new();
        lab.write("t.csv", csv);
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies a folder of the project into the lab.
    pub fn copy(&self, from: &str, to: &str) {
        for entry in Path::new(ROOT).join(from).read_dir().unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            match std::fs::read(entry.path()) {
                Ok(bytes) => self.write(&format!("{to}/{name}"), bytes),
                Err(_) => self.copy(&format!("{from}/{name}"), &format!("{to}/{name}")),
            }
        }
    }

    pub fn attempt(&mut self, source: &str) -> Result<Outputs, Failure> {
        let mut outputs = Outputs::default();
        self.interpreter
            .run(&Script::new(source).in_folder(self.folder.path()), &mut outputs)
            .map(|()| outputs)
    }

    #[track_caller]
    pub fn run(&mut self, source: &str) -> Outputs {
        self.attempt(source).unwrap()
    }

    #[track_caller]
    pub fn error(&mut self, source: &str) -> String {
        self.attempt(source).err().expect(source).error().to_string()
    }

    pub fn program(&self) -> assert_cmd::Command {
        let mut command = assert_cmd::Command::new(PROGRAM);
        command.current_dir(self.folder.path()).env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
        command
    }
}

#[track_caller]
pub fn run(source: &str) -> Outputs {
    Interpreter::new().eval(source).unwrap()
}

/// Reading results by the names of tables and columns.
pub trait Reading {
    fn numbers(&self, table: &str, column: &str) -> Vec<f64>;
    fn texts(&self, table: &str, column: &str) -> Vec<String>;
    /// Every cell of a table, a row a line.
    fn cells(&self, table: &str) -> String;
    /// Whether the output has this text, wherever its lines break.
    fn says(&self, text: &str) -> bool;

    /// The first value of the last `eval`.
    fn value(&self) -> f64 {
        self.numbers("eval", "value")[0]
    }
}

impl Reading for Outputs {
    fn numbers(&self, table: &str, column: &str) -> Vec<f64> {
        assert!(self.table(table).expect(table).headings().contains(&column), "{table} has no {column}");
        self.table(table).unwrap().numbers(column)
    }

    fn texts(&self, table: &str, column: &str) -> Vec<String> {
        self.table(table).expect(table).column(column).iter().map(ToString::to_string).collect()
    }

    fn cells(&self, table: &str) -> String {
        let (table, mut lines) = (self.table(table).expect(table), Vec::new());
        lines.push(table.headings().join("|"));
        lines.extend((0..table.rows()).map(|row| {
            (0..table.headings().len())
                .map(|at| table.cell(row, at).to_string())
                .collect::<Vec<_>>()
                .join("|")
        }));
        lines.join("\n")
    }

    fn says(&self, text: &str) -> bool {
        self.to_string().replace('\n', " ").contains(text)
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], within: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= within || (a.is_nan() && b.is_nan()), "at {at}: {a} is not {b}");
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in: {text}"));
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn random(seed: u64) -> rand_chacha::ChaCha8Rng {
    SeedableRng::seed_from_u64(seed)
}

pub fn normal(random: &mut impl rand::Rng) -> f64 {
    random.sample(rand_distr::StandardNormal)
}

pub fn csv(header: &str, rows: usize, row: impl FnMut(usize) -> String) -> String {
    std::iter::once(header.to_owned()).chain((0..rows).map(row)).map(|line| line + "\n").collect()
}

/// So many cases of a property, the same in every run. `PROPTEST_CASES` asks for more, at random.
pub fn cases(cases: u32) -> Config {
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => Config { failure_persistence: None, ..Config::default() },
        None => Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() },
    }
}
