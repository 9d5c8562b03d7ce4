//! A script as a sequence of steps, with loops unrolled and includes read.
//!
//! Variables never depend on data, so the same walk serves first to check a script and then to run it.

use std::sync::Arc;

use super::{Failure, Script};
use crate::base::{Error, Result, Value, ensure, file, limits};
use crate::command::{Call, Command, Tail};
use crate::syntax::{Fault, Item, Reader, Statement, Variables, locate, parse};

pub enum Step<'a> {
    Comment(&'a str),
    /// A statement's source, before anything is done.
    Begin(&'a str),
    Let(&'a str, &'a Value),
    Run(Box<Call>),
}

/// Takes a step, and says whether to go on.
type Visit<'a> = dyn FnMut(Step) -> Result<bool> + 'a;

pub struct Walk<'a> {
    variables: Variables,
    overrides: &'a Variables,
    /// The names that `let` has set.
    defined: indexmap::IndexSet<String>,
    statements: usize,
    /// The number of loops around the current statement.
    loops: usize,
    visit: &'a mut Visit<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(variables: Variables, overrides: &'a Variables, visit: &'a mut Visit<'a>) -> Self {
        Self { variables, overrides, defined: indexmap::IndexSet::new(), statements: 0, loops: 0, visit }
    }

    pub fn require_overrides_used(&self) -> Result<()> {
        match self.overrides.keys().find(|name| !self.defined.contains(*name)) {
            Some(name) if self.defined.is_empty() => {
                Err(Error::new(format!("the script has no `let {name}` to override"))
                    .help("add one, with a default"))
            }
            Some(name) => Err(Error::unknown("variable", name, &self.defined)),
            None => Ok(()),
        }
    }

    pub fn script(&mut self, script: &Arc<Script>, includes: usize) -> Result<bool, Failure> {
        let items = parse(&script.text).map_err(|fault| Failure::of(fault, script))?;
        self.items(&items, script, includes)
    }

    fn items(&mut self, items: &[Item], script: &Arc<Script>, includes: usize) -> Result<bool, Failure> {
        for item in items {
            let goes_on = match item {
                Item::Comment(span) => {
                    (self.visit)(Step::Comment(&script.text[span.clone()])).unwrap_or(true)
                }
                Item::Statement(statement) => self.statement(statement, script, includes)?,
            };
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn count(&mut self, statements: usize) -> Result<()> {
        self.statements += statements;
        limits::STATEMENTS.check(self.statements as f64)
    }

    fn define(&mut self, name: &str, value: Value) -> Result<bool> {
        let is_name = name.chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_name, "`{name}` cannot name a variable"; "use letters, digits and _");
        (self.visit)(Step::Let(name, &value))?;
        self.variables.insert(name.into(), value);
        Ok(true)
    }

    fn call(&self, statement: &Statement, script: &Script) -> Result<Result<Call>, Fault> {
        let command = Command::find(&script.text[statement.head.clone()])
            .map_err(|error| Fault::new(error, statement.head.clone()))?;
        let reader = Reader::new(&script.text, statement.tail.clone(), &self.variables);
        let arguments = match command.tail {
            Tail::Arguments | Tail::Script => reader.arguments(),
            Tail::Condition => reader.condition(),
            Tail::Assignment => reader.assignment(),
            Tail::Definition => reader.definition(),
            Tail::Iteration => reader.iteration(),
        }?;
        Ok(match (command.tail, &statement.body) {
            (Tail::Iteration, None) => {
                Err(Error::new("`for` needs a body").help("open it with { on this line"))
            }
            (Tail::Iteration, _) | (_, None) => command.call(arguments, &script.folder),
            _ => Err(Error::new("only `for` takes { ... }")
                .help("outside a string, write a variable as $name")
                .about("{")),
        })
    }

    fn statement(
        &mut self,
        statement: &Statement,
        script: &Arc<Script>,
        includes: usize,
    ) -> Result<bool, Failure> {
        let span = statement.head.start..statement.tail.end;
        let here = |error: Error| {
            let place = error.subject().and_then(|subject| locate(&script.text, span.clone(), subject));
            Failure::new(error, script, Some(place.unwrap_or(span.clone())))
        };
        self.count(1).map_err(here)?;
        let call = self.call(statement, script).map_err(|fault| Failure::of(fault, script))?.map_err(here)?;
        (self.visit)(Step::Begin(&script.text[span.clone()])).map_err(here)?;
        let name = call.word(0);
        match (call.command.tail, &statement.body) {
            (Tail::Definition, _) => {
                self.defined.insert(name.clone());
                self.define(&name, self.overrides.get(&name).unwrap_or(&call.words[1]).clone()).map_err(here)
            }
            (Tail::Iteration, Some(body)) => {
                let values = call.words[1].items();
                self.count(values.len())
                    .and_then(|()| limits::NESTING.check(self.loops as f64 + 1.0))
                    .map_err(here)?;
                self.loops += 1;
                for value in values {
                    self.define(&name, value.clone()).map_err(here)?;
                    if !self.items(body, script, includes)? {
                        return Ok(false);
                    }
                }
                self.loops -= 1;
                Ok(true)
            }
            (Tail::Script, _) => {
                limits::INCLUDE_DEPTH
                    .check(includes as f64 + 1.0)
                    .map_err(|error| here(error.help("does a script include itself?")))?;
                let included = Script::read(file::resolve(&script.folder, &name))
                    .map_err(|error| here(error.about(&name)))?;
                self.script(&Arc::new(included), includes + 1)
            }
            _ => (self.visit)(Step::Run(Box::new(call))).map_err(here),
        }
    }
}
