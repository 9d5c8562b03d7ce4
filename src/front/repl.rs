//! The interactive loop.

use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Editor};

use super::console::{Console, standard_output};
use super::editor::Assistant;
use super::{FIRST_LINE, VERSION};
use crate::base::{Error, Result};
use crate::interpreter::{Host, Interpreter, Script};
use crate::output::Output;

fn history_file() -> Option<std::path::PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("dda").join("history"));
    let path = std::env::var_os("DDA_HISTORY").map(Into::into).or_else(usual)?;
    std::fs::create_dir_all(crate::base::file::folder(&path)).ok().map(|()| path)
}

pub fn run(console: &mut Console) -> Result<()> {
    let unusable = |error: ReadlineError| {
        Error::new(format!("cannot use the terminal: {error}")).help("run a script with `dda run FILE`")
    };
    let colours = if standard_output().colour { ColorMode::Enabled } else { ColorMode::Disabled };
    let config =
        Config::builder().max_history_size(5000).map_err(unusable)?.completion_type(CompletionType::List);
    let config = config.color_mode(colours).auto_add_history(true).build();
    let mut editor: Editor<Assistant, FileHistory> = Editor::with_config(config).map_err(unusable)?;
    // The REPL works without its history, which may not exist yet or may lie in a read-only folder.
    let history = history_file().inspect(|path| drop(editor.load_history(path)));
    let mut interpreter = Interpreter::new();
    console.output(Output::Text(format!(
        "dda {VERSION}. `help` lists the commands, Tab completes, Ctrl-D leaves. Try:\n  {FIRST_LINE}"
    )));
    while !interpreter.has_quit() {
        editor.set_helper(Some(Assistant(interpreter.clone())));
        let line = match editor.readline("dda> ") {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                console.fail(
                    &Error::new("the terminal sent text that is not UTF-8").help("set it to UTF-8").into(),
                );
                continue;
            }
            Err(error) => return Err(unusable(error)),
        };
        editor.set_helper(None);
        history.iter().for_each(|path| drop(editor.append_history(path)));
        if let Err(failure) = console.run(&mut interpreter, &Script::new(line)) {
            console.fail(&failure);
        }
    }
    Ok(())
}
