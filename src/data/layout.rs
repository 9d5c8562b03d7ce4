//! What a data file cannot say by itself: types, roles and edits. `save data` writes it to a small
//! file beside the data when it is needed, and `load` reads it back.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::read::{could_be_misread, paired_names};
use super::{Column, Dataset, Edit, Roles, Values};
use crate::base::{Error, Remark, Result, Style, Table, ensure, file};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    format: u32,
    /// The CRC-32 of the data file that this describes.
    checksum: u32,
    pub categorical: Vec<String>,
    /// Each interval's name, and the headings of its bounds.
    pub intervals: Vec<[String; 3]>,
    pub roles: Roles,
    pub edits: Vec<Arc<Edit>>,
    /// For aggregated intervals, the mean of their cases' latent moments.
    pub latent: Vec<(String, f64)>,
}

/// `data.csv.dda.json` for `data.csv`.
pub fn path_beside(data: &Path) -> PathBuf {
    let mut name = data.as_os_str().to_owned();
    name.push(".dda.json");
    name.into()
}

fn checksum(path: &Path) -> Result<u32> {
    let (mut reader, mut hasher) =
        (BufReader::with_capacity(1 << 18, file::open(path)?), crc32fast::Hasher::new());
    loop {
        let bytes = reader.fill_buf()?;
        hasher.update(bytes);
        match bytes.len() {
            0 => return Ok(hasher.finalize()),
            length => reader.consume(length),
        }
    }
}

impl Layout {
    /// The data as a table with two columns for each interval, and the layout that restores it.
    pub fn flatten(data: &Dataset) -> (Table, Self) {
        let mut layout = Self {
            format: FORMAT,
            checksum: 0,
            categorical: Vec::new(),
            intervals: Vec::new(),
            roles: data.roles.clone(),
            edits: data.edits.clone(),
            latent: Vec::new(),
        };
        let mut table = Table::new("data", data.rows());
        for Column { name, values } in data.columns() {
            let Values::Interval(intervals) = &**values else {
                layout.categorical.extend(values.categories().map(|_| name.clone()));
                let values = values.clone();
                table = table.lazy(name, move |row| values.cell(row));
                continue;
            };
            let mut names = [name.clone(), format!("{name}_lower"), format!("{name}_upper")];
            for (end, heading) in names[1..].iter_mut().enumerate() {
                while data.columns.exactly(heading).is_some() {
                    heading.push('_');
                }
                let values = values.clone();
                table =
                    table.lazy(heading, move |row| values.bounds().map(|ends| [ends.0, ends.1][end][row]));
            }
            layout.intervals.push(names);
            let latent = crate::base::numeric::present(intervals.latent.iter().flatten().copied());
            if !latent.is_empty() {
                layout.latent.push((name.clone(), latent.iter().sum::<f64>() / latent.len() as f64));
            }
        }
        (table.styled(Style::Exact, &[]), layout)
    }

    /// Whether `load` would give `data` back from its file alone.
    pub fn is_implied(&self, data: &Dataset, table: &Table) -> bool {
        let named_class = data.column("class").ok().map(|column| column.name.clone());
        let first = &data.columns[0];
        let names_cases =
            first.values.categories().is_some_and(|c| c.never_repeats() && c.numbers().is_err());
        let id = Some(first.name.clone()).filter(|name| names_cases && Some(name) != named_class.as_ref());
        let headings: Vec<String> = table.headings().into_iter().map(String::from).collect();
        let misread = |column: &Column| {
            column
                .values
                .categories()
                .is_some_and(|c| could_be_misread(c, Some(&column.name) == named_class.as_ref()))
        };
        self.edits.is_empty()
            && self.roles == Roles { class: named_class.clone(), id, ..Roles::default() }
            && self.intervals == paired_names(&headings)
            && !data.columns.iter().any(|column| column.values.missing() == data.rows() || misread(column))
            && (0..data.rows()).all(|row| data.columns.iter().any(|column| !column.values.is_missing(row)))
    }

    /// The layout as JSON, tied to the data file at `path`.
    pub fn to_json(&self, path: &Path) -> Result<String> {
        let layout = Self { checksum: checksum(path)?, ..self.clone() };
        serde_json::to_string_pretty(&layout).map_err(|error| Error::new(error.to_string()))
    }

    /// The layout saved beside a data file, if there is one and the file has not changed since.
    pub fn beside(data: &Path, said: &mut Vec<Remark>) -> Result<Option<Self>> {
        let path = path_beside(data);
        let Ok(text) = std::fs::read(&path) else { return Ok(None) };
        let layout: Self = serde_json::from_slice(&text).map_err(|error| {
            Error::new(format!("{} is damaged or from a newer dda: {error}", path.display()))
                .help("delete it to load the data without its saved types")
        })?;
        ensure!(layout.format <= FORMAT, "{} is from a newer dda", path.display(); "upgrade dda");
        if layout.checksum == checksum(data)? {
            return Ok(Some(layout));
        }
        said.push(Remark::Warning(format!(
            "The file has changed since it was saved, so the types, class, group and edits in {} were not used.",
            path.display()
        )));
        Ok(None)
    }
}
