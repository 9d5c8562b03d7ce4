//! How values display in the evcxr kernel, which looks for a method named `evcxr_display`.

use super::{Figure, Output, html};
use crate::base::{Remark, Table};
use crate::data::Dataset;
use crate::diagnose::{ClassMap, Suspects};
use crate::evaluate::{Average, Confusion, Estimates, Evaluation};
use crate::model::Model;

impl Output {
    /// Displays several outputs as one value.
    pub(crate) fn display_all(outputs: &[Self]) {
        evcxr_runtime::mime_type("text/html")
            .text(outputs.iter().map(html::fragment).collect::<Vec<_>>().join("\n"));
    }
}

fn with_remarks(first: Output, remarks: &[Remark]) -> Vec<Output> {
    std::iter::once(first).chain(remarks.iter().cloned().map(Output::Remark)).collect()
}

macro_rules! displays {
    ($($type:ty: $value:ident => $outputs:expr;)+) => {$(
        impl $type {
            /// Shows the value in an evcxr notebook.
            pub fn evcxr_display(&self) {
                let $value = self;
                Output::display_all(&$outputs);
            }
        }
    )+};
}

displays! {
    Output: output => *std::slice::from_ref(output);
    Table: table => [Output::Table(table.clone())];
    Figure: figure => [Output::Figure(figure.clone())];
    Dataset: data => [Output::Table(data.table().titled(data.summary()))];
    Model: model => model.summary().into_iter().map(Output::Remark).collect::<Vec<_>>();
    Confusion: confusion => [Output::Table(confusion.table())];
    Estimates: found => with_remarks(Output::Table(found.table()), &found.remarks);
    ClassMap: map => with_remarks(Output::Figure(map.figure()), map.remarks());
    Suspects: found => with_remarks(Output::Table(found.table()), &found.remarks);
    Evaluation: evaluation => match evaluation.estimates(&[], Average::Pooled, &Default::default()) {
        Ok(found) => with_remarks(Output::Table(found.table()), &found.remarks),
        Err(_) => with_remarks(Output::Table(evaluation.predictions().table()), evaluation.remarks()),
    };
}
