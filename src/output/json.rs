//! Outputs as JSON, one object a line, with all rows and full precision.

use std::io::Write;

use serde_json::json;

use super::Output;
use super::write::in_blocks;
use crate::base::{Cell, Job, Remark, Table};

pub fn table(out: &mut dyn Write, kind: &str, table: &Table, job: &Job) -> std::io::Result<()> {
    write!(
        out,
        r#"{{"kind":"{kind}","name":{},"title":{},"rows":["#,
        json!(table.name()),
        json!(table.title())
    )?;
    let keys: Vec<String> = table.headings().iter().map(|heading| format!("{}:", json!(heading))).collect();
    in_blocks(out, table, job, |rows, bytes| {
        for row in rows {
            bytes.extend(if row == 0 { &b"{"[..] } else { b",{" });
            for (at, key) in keys.iter().enumerate() {
                bytes.extend((at > 0).then_some(b','));
                bytes.extend(key.as_bytes());
                match table.cell(row, at) {
                    Cell::Missing => serde_json::to_writer(&mut *bytes, &()),
                    Cell::Number(number) => serde_json::to_writer(&mut *bytes, &number),
                    Cell::Count(count) => serde_json::to_writer(&mut *bytes, &count),
                    Cell::Text(text) => serde_json::to_writer(&mut *bytes, &text),
                    Cell::Flag(flag) => serde_json::to_writer(&mut *bytes, &flag),
                }?;
            }
            bytes.push(b'}');
        }
        Ok(())
    })?;
    writeln!(out, "]}}")
}

pub fn line(out: &mut dyn Write, output: &Output) -> std::io::Result<()> {
    let (kind, text) = match output {
        Output::Table(rows) | Output::Data(rows) => return table(out, "table", rows, &Job::default()),
        Output::Figure(figure) if figure.repeats_a_table => return Ok(()),
        Output::Figure(figure) => return table(out, "figure", figure.table(), &Job::default()),
        Output::Remark(Remark::Warning(text)) => ("warning", text),
        Output::Remark(Remark::Note(text)) | Output::Text(text) => ("note", text),
    };
    writeln!(out, "{}", json!({"kind": kind, "text": text}))
}
