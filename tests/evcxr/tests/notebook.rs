//! Evaluates the cells of the Rust notebook, and checks that they display tables and figures.

use serde_json::Value;

fn main() {
    // evcxr runs the cells in a second copy of this program.
    evcxr::runtime_hook();
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let notebook: Value = serde_json::from_str(&std::fs::read_to_string("rust.ipynb").unwrap()).unwrap();
    let (mut context, _streams) = evcxr::CommandContext::new().unwrap();
    let mut shown = Vec::new();
    for cell in notebook["cells"].as_array().unwrap().iter().filter(|cell| cell["cell_type"] == "code") {
        let source: String = cell["source"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let outputs = context.execute(&source).unwrap_or_else(|error| panic!("{source}\n{error:?}"));
        shown.extend(outputs.get("text/html").map(String::from));
    }
    let expected = ["<td", "lda on iris", "huberty", "<svg", "verdict", "Class map"];
    assert_eq!(shown.len(), expected.len());
    shown.iter().zip(expected).for_each(|(html, part)| assert!(html.contains(part), "no {part} in {html}"));
    println!("{} cells displayed as HTML", shown.len());
}
