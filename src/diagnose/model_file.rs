//! Model files: a fitted model and its farness calibration as JSON, with a format version and a checksum.

use std::io::BufReader;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::checksum::checksum;
use super::farness::Calibration;
use crate::base::{Error, Job, Result, ensure, file, memory};
use crate::model::{Model, Stored};

const KIND: &str = "dda model";
const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Content<Fit> {
    model: Stored<Fit>,
    calibration: Option<Calibration>,
}

/// Any JSON object can be read as this.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Whole {
    kind: Value,
    format: Value,
    version: Value,
    checksum: Value,
    content: Box<RawValue>,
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
        let (start, (model, holds_rows)) = (Instant::now(), self.stored(job)?);
        let calibration = Calibration::of(self, job)?.as_deref().cloned();
        let content = to_raw_value(&Content { model, calibration }).map_err(plainly)?;
        memory::release(start);
        // JSON has no infinity: a model that overflowed must fail now, not when it is needed.
        restore(&content).map_err(|error| {
            error.within("this model cannot be saved").help("rescale extreme predictors, and fit again")
        })?;
        let (version, checksum) =
            (env!("CARGO_PKG_VERSION").into(), checksum(content.get()).map_err(plainly)?.into());
        let whole = Whole { kind: KIND.into(), format: FORMAT.into(), version, checksum, content };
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
        let whole: Whole = serde_json::from_reader(BufReader::new(file::decoded(file::open(path)?, None)))
            .map_err(|error| damaged(&error))?;
        let format = whole
            .format
            .as_u64()
            .filter(|&format| format > 0 && whole.kind == KIND)
            .ok_or_else(|| damaged(&"it names no format version"))?;
        ensure!(format <= FORMAT, "{name} has format version {format}, from a newer dda; this one reads up to version {FORMAT}"; "upgrade dda");
        if whole.checksum != checksum(whole.content.get()).map_err(|error| damaged(&error))? {
            return Err(damaged(&"its checksum does not match"));
        }
        restore(&whole.content).map_err(|error| damaged(&error))
    }
}
