//! What commands act on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::Call;
use super::judge::Kept;
use crate::base::{Error, Job, Options, Remark, Result, Table, Value};
use crate::data::Dataset;
use crate::evaluate::Estimate;
use crate::output::chart::Fonts;
use crate::output::{Figure, Output};
use crate::syntax::Variables;

#[derive(Clone)]
pub enum Named {
    Data(Arc<Dataset>),
    Model(Arc<Kept>),
}

/// Everything that lasts from one statement to the next. Clones share the large parts, so each
/// statement works on a clone, which is kept only if it succeeds.
#[derive(Clone)]
pub struct State {
    pub variables: Arc<Variables>,
    pub seed: u64,
    pub(super) data: Option<Arc<Dataset>>,
    pub(super) model: Option<Arc<Kept>>,
    pub(super) named: IndexMap<String, Named>,
    /// The number of data sets simulated since the seed was set.
    pub(super) draws: u64,
    /// The defaults that `set` has changed.
    pub(super) settings: IndexMap<String, Value>,
    /// The last command that was no aside, and what it gave.
    pub(super) last: (&'static str, Vec<Output>),
    pub(super) last_eval: Option<Vec<Estimate>>,
    /// Each index's values in a study or comparison, unless data has become current since.
    pub(super) last_indices: Option<Arc<IndexMap<String, Vec<f64>>>>,
    /// The files and folders that were read.
    pub(super) loaded: indexmap::IndexSet<PathBuf>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            variables: Arc::default(),
            seed: 1,
            data: None,
            model: None,
            named: IndexMap::new(),
            draws: 0,
            settings: IndexMap::new(),
            last: ("", Vec::new()),
            last_eval: None,
            last_indices: None,
            loaded: indexmap::IndexSet::new(),
        }
    }
}

impl State {
    pub fn names(&self) -> Vec<String> {
        self.named.keys().cloned().collect()
    }

    pub fn column_names(&self) -> Vec<String> {
        self.data.iter().flat_map(|data| data.columns()).map(|column| column.name.clone()).collect()
    }

    pub(super) fn data(&self) -> Result<Arc<Dataset>> {
        self.data.clone().ok_or_else(|| {
            Error::new("there is no data yet").help("start with `load \"FILE\"`, `use iris` or `sim bahadur`")
        })
    }

    /// The named model, or else the current one.
    pub(super) fn model(&self, name: Option<&str>) -> Result<Arc<Kept>> {
        let models =
            self.named.iter().filter(|entry| matches!(entry.1, Named::Model(_))).map(|entry| entry.0);
        match name.map(|name| (name, self.named.get(name))) {
            None => self.model.clone().ok_or_else(|| {
                Error::new("there is no model yet").help("`fit` one first; `help models` lists them")
            }),
            Some((_, Some(Named::Model(kept)))) => Ok(kept.clone()),
            Some((name, _)) if models.clone().next().is_none() => {
                Err(Error::unknown("model", name, models).help(format!("keep one with `fit ... as {name}`")))
            }
            Some((name, _)) => Err(Error::unknown("model", name, models)),
        }
    }

    /// The training part of the last split, if `data` is one of its two parts.
    pub(super) fn split_of(&self, data: &Arc<Dataset>) -> Option<Arc<Dataset>> {
        let Some(Named::Data(train)) = self.named.get("train") else { return None };
        let is_part = |test: &Arc<Dataset>| Arc::ptr_eq(train, data) || Arc::ptr_eq(test, data);
        train.test.as_ref().is_some_and(is_part).then(|| train.clone())
    }

    pub(super) fn name_parts(&mut self, train: &Arc<Dataset>) {
        self.named.insert("train".into(), Named::Data(train.clone()));
        self.named.extend(train.test.clone().map(|test| ("test".into(), Named::Data(test))));
    }

    /// Makes a data set or a model current, and keeps it under the call's `as NAME`.
    pub(super) fn make_current(&mut self, value: Named, call: &Call) {
        self.named.extend(call.alias.clone().map(|name| (name, value.clone())));
        match value {
            Named::Data(data) => (self.data, self.last_indices) = (Some(data), None),
            Named::Model(model) => self.model = Some(model),
        }
    }
}

/// One statement's view of the world.
pub struct Context {
    pub state: State,
    pub job: Job,

    pub outputs: Vec<Output>,
    pub quits: bool,
}

impl Context {
    pub fn run(mut self, call: &Call) -> Result<Self> {
        (call.command.run)(&mut self, call)?;
        if !call.command.is_aside {
            self.state.last = (call.command.name, self.outputs.clone());
        }
        Ok(self)
    }

    pub(super) fn table(&mut self, table: Table) {
        self.outputs.push(Output::Table(table));
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        self.remarks([Remark::Note(note.into())]);
    }

    pub(super) fn remarks(&mut self, remarks: impl IntoIterator<Item = Remark>) {
        self.outputs.extend(remarks.into_iter().map(Output::Remark));
    }

    pub(super) fn figure(&mut self, figure: Figure, call: &Call) -> Result<()> {
        let figure = self.with_font(figure, call)?;
        self.outputs.push(Output::Figure(figure));
        Ok(())
    }

    pub(super) fn with_font(&self, mut figure: Figure, call: &Call) -> Result<Figure> {
        if let Some(font) = self.settled(call)?.text("font") {
            figure.fonts = Fonts::with_file(&call.path(font)).map_err(|error| error.about(font))?;
        }
        Ok(figure)
    }

    /// The call's options, with the defaults from `set` where it is silent.
    pub(super) fn settled(&self, call: &Call) -> Result<Options> {
        let (declared, mut given) =
            (call.command.declared(Some(&call.word(0)))?, call.options.given().to_vec());
        let applies = |(key, value): &(&String, &Value)| {
            !call.options.has(key) && declared.iter().any(|opt| opt.key == *key && opt.check(value).is_ok())
        };
        given.extend(
            self.state.settings.iter().filter(applies).map(|(key, value)| (key.clone(), value.clone())),
        );
        Options::with_axes(&declared, &given)
    }

    /// Notes that a file was read, so that `save` does not replace it unasked.
    pub(super) fn protect(&mut self, path: &Path) {
        self.state.loaded.extend(path.canonicalize());
    }
}
