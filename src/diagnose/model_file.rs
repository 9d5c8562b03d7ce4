//! Model files: a fitted model and its farness calibration as JSON, with a format version and a checksum.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::checksum::checksum;
use super::farness::Calibration;
use crate::base::{Error, Job, Result, ensure, file};
use crate::model::{Model, Stored};

const KIND: &str = "dda model";
const FORMAT: u64 = 3;

#[derive(Serialize, Deserialize)]
struct Content<Fit> {
    model: Stored<Fit>,
    calibration: Option<Calibration>,
}

/// Any JSON object can be read as this.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Whole<'a> {
    kind: Value,
    format: Value,
    version: Value,
    checksum: Value,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

fn plainly(error: serde_json::Error) -> Error {
    Error::new(error.to_string())
}

fn restore(content: &RawValue) -> Result<Model> {
    let Content { model, calibration } = serde_json::from_str(content.get()).map_err(plainly)?;
    let model = Model::restore(model)?;
    calibration.into_iter().for_each(|calibration| calibration.keep_in(&model));
    Ok(model)
}

impl Model {
    /// Writes the model to a file, atomically. Tells whether the file holds training rows.
    pub fn save(&self, path: impl AsRef<Path>, job: &Job) -> Result<bool> {
        let (model, holds_rows) = self.stored(job)?;
        let calibration = Calibration::of(self, job)?.as_deref().cloned();
        let text = serde_json::to_string(&Content { model, calibration }).map_err(plainly)?;
        let content = serde_json::from_str(&text).map_err(plainly)?;
        // JSON has no infinity: a model that overflowed must fail now, not when it is needed.
        restore(content).map_err(|error| {
            error.within("this model cannot be saved").help("rescale extreme predictors, and fit again")
        })?;
        let (version, checksum) =
            (env!("CARGO_PKG_VERSION").into(), checksum(&text).map_err(plainly)?.into());
        let whole =
            Whole { kind: KIND.into(), format: FORMAT.into(), version, checksum, content: Some(content) };
        file::write(path.as_ref(), job, |out| {
            serde_json::to_writer(&mut *out, &whole).map_err(std::io::Error::from)?;
            Ok(writeln!(out)?)
        })?;
        Ok(holds_rows)
    }

    /// Reads a model that [`Model::save`] wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display());
        let damaged = |why: &dyn std::fmt::Display| {
            Error::new(format!("{name} is damaged, or is no model file: {why}"))
                .help("fit the model and `save model` again")
        };
        let file = file::open(path)?;
        let (size, mut reader) = (file.metadata()?.len(), BufReader::new(file::decoded(file, None)));
        // A file of another kind is refused by its start, however large it is.
        if reader.fill_buf().is_ok_and(|start| start.trim_ascii().first().is_some_and(|&first| first != b'{'))
        {
            return Err(damaged(&"it is not a JSON object"));
        }
        let mut text = String::new();
        text.try_reserve_exact(size as usize).map_err(|error| damaged(&error))?;
        reader.read_to_string(&mut text).map_err(|error| damaged(&error))?;
        let whole: Whole = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        let format = whole
            .format
            .as_u64()
            .filter(|&format| format > 0 && whole.kind == KIND)
            .ok_or_else(|| damaged(&"it names no format version"))?;
        ensure!(format <= FORMAT, "{name} has format version {format}, from a newer dda; this one reads up to version {FORMAT}"; "upgrade dda");
        let content = whole.content.unwrap_or(RawValue::NULL);
        if whole.checksum != checksum(content.get()).map_err(|error| damaged(&error))? {
            return Err(damaged(&"its checksum does not match"));
        }
        restore(content).map_err(|error| damaged(&error))
    }
}
