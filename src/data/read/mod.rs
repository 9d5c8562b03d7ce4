//! Reading files. Each format gives [`Sheet`]s of raw cells; one set of rules then types them.

mod delimited;
mod dialect;
mod grid;
mod number;
mod pairing;
mod parquet;
mod parquet_cells;
mod roles;
mod sheet;
mod symbolic;
mod typing;
mod workbook;

use std::path::Path;

use encoding_rs::Encoding;
pub(super) use pairing::paired_names;
use sheet::Sheet;
pub(super) use typing::could_be_misread;
pub(crate) use typing::formula_like;

use super::Dataset;
use super::columns::NameIndex;
use super::layout::Layout;
use crate::base::{Error, Job, Remark, Result, bail, file};

/// How to read a file. The default finds everything by itself.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// The class column; by default one named `class`.
    pub class: Option<String>,
    /// The column that names the cases. If it repeats, it is also the group.
    pub id: Option<String>,
    /// The column that marks rows which belong together.
    pub group: Option<String>,
    /// Columns that never predict.
    pub ignore: Vec<String>,
    /// Columns to take as categories, whatever they hold.
    pub categorical: Vec<String>,
    /// The words that mean missing; by default `NA`. An empty cell always does.
    pub na: Option<Vec<String>>,
    /// The separator of a text file.
    pub separator: Option<u8>,
    /// The decimal mark, `b'.'` or `b','`.
    pub decimal: Option<u8>,
    /// The name or number of a workbook's sheet.
    pub sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// Whether the first row is data, not headings.
    pub headless: bool,
    /// The number of lines above the headings; by default titles are recognised.
    pub skip: Option<usize>,
    /// Whether to leave columns such as `x_min` and `x_max` apart.
    pub unpaired: bool,
}

/// The options, and the layout that `save data` left, if any.
#[derive(Clone)]
struct Reading<'a> {
    options: &'a LoadOptions,
    layout: Option<Layout>,
    /// Take every cell as text.
    verbatim: bool,
    /// Whether the sheets are used one by one, and so must be of moderate size.
    streams: bool,
    job: &'a Job,
}

pub(super) fn is_parquet(path: &Path) -> bool {
    path.is_dir() || matches!(&*file::ending(path), "parquet" | "pq")
}

impl Reading<'_> {
    /// Whether cells are known to be exactly as dda wrote them, so that nothing need be guessed.
    fn is_exact(&self) -> bool {
        self.layout.is_some() || self.verbatim
    }

    #[inline]
    fn is_missing(&self, cell: &[u8]) -> bool {
        match &self.options.na {
            Some(words) => cell.is_empty() || words.iter().any(|word| word.as_bytes() == cell),
            None => cell.is_empty() || (cell == b"NA" && !self.is_exact()),
        }
    }

    /// Which columns are declared to hold text.
    fn text_columns(&self, headings: &[String]) -> Vec<bool> {
        let LoadOptions { class, id, group, categorical, .. } = self.options;
        let saved = self.layout.iter().flat_map(|layout| &layout.categorical);
        let named = [id, group].into_iter().flatten().chain(categorical).chain(saved).map(String::as_str);
        let class = class.as_deref().or(self.layout.is_none().then_some("class"));
        let (mut is_text, index) = (vec![self.verbatim; headings.len()], NameIndex::new(headings));
        for name in named.chain(class) {
            if let Some(at) = index.position(name, |at| &headings[at]) {
                is_text[at] = true;
            }
        }
        is_text
    }

    fn sheets(&self, path: &Path, said: &mut Vec<Remark>, sink: &mut Sink) -> Result<()> {
        let LoadOptions { sheet, separator, decimal, encoding, .. } = self.options;
        let unused = |key: &str, given: bool| match given {
            true => Err(Error::new(format!("`{key}` does not apply to this kind of file"))
                .help("leave it out")
                .about(key)),
            false => Ok(()),
        };
        let ending = file::ending(path);
        let is_workbook = matches!(&*ending, "xlsx" | "xlsm" | "xlsb" | "xls" | "ods");
        let is_parquet = is_parquet(path);
        unused("sheet", sheet.is_some() && !is_workbook)?;
        unused("sep", separator.is_some() && (is_workbook || is_parquet))?;
        unused("encoding", encoding.is_some() && (is_workbook || is_parquet))?;
        unused("skip", self.options.skip.is_some() && is_parquet)?;
        unused("decimal", decimal.is_some() && is_parquet)?;
        match &*ending {
            _ if is_parquet => parquet::read(path, self, said, sink),
            _ if is_workbook => workbook::read(path, self, said, sink),
            "sav" | "dta" | "rds" | "rdata" | "sas7bdat" | "gz" | "zip" | "json" => {
                bail!("dda does not read .{ending} files as data"; "export CSV, xlsx or Parquet; for a model, use `load model`")
            }
            _ => {
                let unknown =
                    |name: &String| Error::new(format!("unknown encoding `{name}`")).about("encoding");
                let find = |name| Encoding::for_label(String::as_bytes(name)).ok_or_else(|| unknown(name));
                let encoding = encoding.as_ref().map(find).transpose();
                let encoding = encoding
                    .map_err(|error| error.help("try \"windows-1252\", \"latin2\" or \"utf-16le\""))?;
                let bytes = path.metadata()?.len() as usize;
                delimited::read(file::decoded(file::open(path)?, encoding), bytes, false, self, said, sink)
            }
        }
    }

    /// The whole file as one sheet.
    fn whole(&self, read: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Sheet> {
        let mut whole = Sheet::default();
        read(&mut |sheet| whole.append(sheet))?;
        Ok(whole)
    }
}

/// Takes the consecutive parts of a file.
type Sink<'a> = dyn FnMut(Sheet) -> Result<()> + Send + 'a;

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Runs `work` on a file, and puts the file's name before any error in it.
fn in_file<T>(
    path: &Path,
    options: &LoadOptions,
    job: &Job,
    work: impl FnOnce(&Reading, &mut Vec<Remark>) -> Result<T>,
) -> Result<(T, Vec<Remark>)> {
    if !path.is_dir() {
        file::open(path)?;
    }
    let mut said = Vec::new();
    let reading =
        Reading { options, layout: Layout::beside(path, &mut said)?, verbatim: false, streams: false, job };
    let result = work(&reading, &mut said).map_err(|error| error.within(file_name(path)))?;
    Ok((result, said))
}

/// Reads CSV, TSV, RSDA's symbolic table, a workbook, or Parquet (a file or a folder of parts).
pub fn load(path: impl AsRef<Path>, options: &LoadOptions, job: &Job) -> Result<(Dataset, Vec<Remark>)> {
    let path = path.as_ref();
    in_file(path, options, job, |reading, said| {
        let sheet = reading.whole(|sink| reading.sheets(path, said, sink))?;
        typing::dataset(&file_name(path), sheet, reading, true, said)
    })
}

/// Reads a file as consecutive data sets of moderate size.
pub(super) fn stream(
    path: &Path,
    options: &LoadOptions,
    job: &Job,
    take: &mut (dyn FnMut(Dataset) -> Result<()> + Send),
) -> Result<Vec<Remark>> {
    let streamed = in_file(path, options, job, |reading, said| {
        let (reading, mut of_parts) = (&Reading { streams: true, ..reading.clone() }, Vec::new());
        reading.sheets(path, said, &mut |sheet| {
            if sheet.rows == 0 {
                return Ok(());
            }
            let part = typing::dataset(&file_name(path), sheet, reading, false, &mut of_parts)?;
            of_parts.retain(|remark| matches!(remark, Remark::Warning(_)));
            of_parts.truncate(10);
            take(part)
        })?;
        said.extend(of_parts);
        Ok(())
    });
    Ok(streamed?.1)
}

pub(super) fn from_csv(name: &str, csv: &str, options: &LoadOptions) -> Result<Dataset> {
    let (job, mut said) = (Job::default(), Vec::new());
    let reading = Reading { options, layout: None, verbatim: false, streams: false, job: &job };
    let sheet =
        reading.whole(|sink| delimited::read(csv.as_bytes(), csv.len(), false, &reading, &mut said, sink))?;
    typing::dataset(name, sheet, &reading, true, &mut said)
}

/// Reads a table that dda saved, with every cell as text.
pub(crate) fn read_text_table(path: &Path, job: &Job) -> Result<Dataset> {
    let options = LoadOptions::default();
    let read = in_file(path, &options, job, |reading, said| {
        let reading = Reading { verbatim: true, ..reading.clone() };
        let sheet = reading.whole(|sink| reading.sheets(path, said, sink))?;
        typing::dataset(&file_name(path), sheet, &reading, false, said)
    });
    Ok(read?.0)
}
