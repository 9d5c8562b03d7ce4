//! Model files: a fitted model and its farness calibration as JSON, with a format version and a checksum.

use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::farness::Calibration;
use crate::base::{Error, Job, Result, ensure, file};
use crate::model::{Model, Stored};

const KIND: &str = "dda model";
const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Content {
    model: Stored,
    calibration: Option<Calibration>,
}

/// Hashes what the JSON says, so that indenting it or reordering its keys does no harm.
fn digest(value: &Value, hasher: &mut crc32fast::Hasher) {
    match value {
        Value::Number(number) => hasher.update(&(number.as_f64().unwrap_or_default() + 0.0).to_le_bytes()),
        Value::Array(items) => items.iter().for_each(|item| digest(item, hasher)),
        Value::Object(entries) => {
            for (key, value) in entries.iter().collect::<std::collections::BTreeMap<_, _>>() {
                hasher.update(key.as_bytes());
                digest(value, hasher);
            }
        }
        other => hasher.update(other.to_string().as_bytes()),
    }
    hasher.update(b";");
}

fn checksum(content: &Value) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    digest(content, &mut hasher);
    hasher.finalize()
}

fn restore(content: Value) -> Result<Model> {
    let Content { model, calibration } =
        serde_json::from_value(content).map_err(|error| Error::new(error.to_string()))?;
    let model = Model::restore(model)?;
    calibration.into_iter().for_each(|calibration| calibration.keep_in(&model));
    Ok(model)
}

impl Model {
    /// Writes the model to a file, atomically. Tells whether the file holds training rows.
    pub fn save(&self, path: impl AsRef<Path>, job: &Job) -> Result<bool> {
        let (model, holds_rows) = self.stored(job)?;
        let calibration = Calibration::of(self, job)?.as_deref().cloned();
        let content = serde_json::to_value(Content { model, calibration })
            .map_err(|error| Error::new(error.to_string()))?;
        let mut whole = json!({"kind": KIND, "format": FORMAT, "version": env!("CARGO_PKG_VERSION"), "checksum": checksum(&content)});
        whole["content"] = content;
        let text = whole.to_string();
        // JSON has no infinity: a model that overflowed must fail now, not when it is needed.
        restore(whole["content"].take()).map_err(|error| {
            error.within("this model cannot be saved").help("rescale extreme predictors, and fit again")
        })?;
        file::write(path.as_ref(), job, |out| Ok(writeln!(out, "{text}")?))?;
        Ok(holds_rows)
    }

    /// Reads a model that [`Model::save`] wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display());
        let damaged = |why: &dyn std::fmt::Display| {
            Error::new(format!("{name} is damaged, or is no model file: {why}"))
                .help("fit the model and `save model` again")
        };
        let mut whole: Value =
            serde_json::from_reader(BufReader::new(file::decoded(file::open(path)?, None)))
                .map_err(|error| damaged(&error))?;
        let format = whole["format"]
            .as_u64()
            .filter(|&format| format > 0 && whole["kind"] == KIND)
            .ok_or_else(|| damaged(&"it names no format version"))?;
        ensure!(format <= FORMAT, "{name} has format version {format}, from a newer dda; this one reads up to version {FORMAT}"; "upgrade dda");
        if whole["checksum"] != checksum(&whole["content"]) {
            return Err(damaged(&"its checksum does not match"));
        }
        restore(whole["content"].take()).map_err(|error| damaged(&error))
    }
}
