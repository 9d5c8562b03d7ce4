//! The cells that were run, for `history_request`.

use serde_json::{Value, json};

use crate::wire::Request;

/// There is only ever the running session.
const SESSION: i64 = 1;

#[derive(Default)]
pub struct History(Vec<String>);

impl History {
    pub fn push(&mut self, code: &str) {
        self.0.push(code.into());
    }

    /// The execution count of the last cell.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn answer(&self, request: &Request) -> Value {
        let number = |key: &str| request.content[key].as_i64();
        let mut found: Vec<(i64, &String)> = (1..).zip(&self.0).collect();
        match request.text("hist_access_type") {
            "range" => {
                let lines = number("start").unwrap_or(0)..number("stop").unwrap_or(i64::MAX);
                found.retain(|entry| {
                    lines.contains(&entry.0) && matches!(number("session"), None | Some(0 | SESSION))
                });
            }
            "search" => {
                let pattern = wildmatch::WildMatch::new(request.content["pattern"].as_str().unwrap_or("*"));
                let mut seen = std::collections::HashSet::new();
                found.reverse();
                found.retain(|entry| {
                    pattern.matches(entry.1) && (seen.insert(entry.1) || !request.flag("unique", false))
                });
                found.reverse();
            }
            _ => {}
        }
        let skipped = number("n").map_or(0, |most| found.len().saturating_sub(most.max(0) as usize));
        let entry = |&(line, code): &(i64, &String)| {
            json!([
                SESSION,
                line,
                if request.flag("output", false) { json!([code, null]) } else { json!(code) }
            ])
        };
        json!({"status": "ok", "history": found[skipped..].iter().map(entry).collect::<Vec<_>>()})
    }
}
