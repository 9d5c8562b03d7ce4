//! The command line, the REPL and the Jupyter kernel's language side.

mod console;
mod editor;
mod install;
mod notebook;
mod repl;
mod report;

use std::io::{IsTerminal, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use self::console::{Console, Format};
use clap::{CommandFactory, Parser, Subcommand, ValueHint};

use crate::base::{Error, Remark, file, memory};
use crate::interpreter::{Failure, Host, Interpreter, Script};
use crate::output::Output;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const FIRST_LINE: &str = "sim bahadur K=4 rho=0.1; fit hierm; eval kappa adjrand nvi; classmap";

/// A small language for discriminant analysis and for judging its results.
///
/// Without a command, starts the REPL, or runs standard input if that is not a terminal.
#[derive(Parser)]
#[command(name = "dda", version, after_help = format!("Try: dda -e '{FIRST_LINE}'\n     dda -e help"))]
struct Cli {
    /// Run these statements
    #[arg(short = 'e', long = "eval", value_name = "STATEMENTS")]
    statements: Option<String>,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Also write the run as one self-contained page
    #[arg(long, global = true, value_name = "FILE.html", value_parser = page)]
    report: Option<PathBuf>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Run a script
    Run(Source),
    /// Find a script's errors of syntax, commands and options without running it
    Check(Source),
    /// Install or run the Jupyter kernel
    #[command(subcommand)]
    Kernel(Kernel),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print every help page as Markdown
    Reference,
}

#[derive(clap::Args)]
struct Source {
    /// The script
    #[arg(value_name = "FILE.dda", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Values that override the script's `let NAME`
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    overrides: Vec<(String, String)>,
}

#[derive(Subcommand)]
enum Kernel {
    /// Register the kernel, named dda
    Install(install::Location),
    /// Remove the registration
    Uninstall(install::Location),
    /// Serve one notebook; Jupyter runs this
    Serve { connection_file: PathBuf },
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

fn page(text: &str) -> Result<PathBuf, &'static str> {
    if ["html", "htm"].contains(&file::ending(text.as_ref()).as_str()) {
        Ok(text.into())
    } else {
        Err("the name must end in .html")
    }
}

impl Source {
    fn open(&self) -> Result<(Interpreter, Script), Error> {
        let mut interpreter = Interpreter::new();
        self.overrides.iter().for_each(|(name, value)| interpreter.override_variable(name, value));
        Ok((interpreter, Script::read(&self.file)?))
    }
}

/// The whole program: reads the process's arguments, and does what they say.
pub fn main() -> ExitCode {
    memory::manage();
    let cli = Cli::parse();
    let runs_nothing = cli.action.as_ref().is_some_and(|action| !matches!(action, Action::Run(_)));
    let conflict = match (&cli.statements, &cli.action, &cli.report) {
        (Some(_), Some(_), _) => Some("-e cannot be used with a command"),
        (_, _, Some(_)) if runs_nothing => Some("--report needs something to run"),
        _ => None,
    };
    if let Some(conflict) = conflict {
        Cli::command().error(clap::error::ErrorKind::ArgumentConflict, conflict).exit();
    }
    // The interpreter reports a panic as an error; the place in the code is for those who ask.
    if std::env::var_os("DDA_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            if std::thread::current().name() == Some("main") {
                eprintln!("internal error: {panic}");
            }
        }));
    }
    let title = if let Some(Action::Run(source)) = &cli.action {
        source.file.file_name().map(|name| name.to_string_lossy().into())
    } else {
        None
    };
    let mut console =
        Console::new(cli.format, cli.report.clone().map(|path| report::Report::new(path, title)));
    let failures: Vec<Failure> =
        act(cli, &mut console).err().into_iter().inspect(|failure| console.fail(failure)).collect();
    let unfinished = console.finish().err().inspect(|error| console.fail(&error.clone().into()));
    match failures.first() {
        Some(failure) if failure.error().is_interruption() => ExitCode::from(130),
        None if unfinished.is_none() => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn act(cli: Cli, console: &mut Console) -> Result<(), Failure> {
    if let Some(threads) = cli.threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(usize::from(threads.get()).min(1024));
        pool.build_global()
            .map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))?;
    }
    if matches!(cli.action, None | Some(Action::Run(_))) {
        // Started now, the threads are ready by the time that the script is parsed.
        rayon::current_num_threads();
    }
    let note = |text: String| Output::Remark(Remark::Note(text));
    let print = |bytes: &[u8]| drop(std::io::stdout().write_all(bytes));
    match (cli.action, cli.statements) {
        (Some(Action::Run(source)), _) => {
            let (mut interpreter, script) = source.open()?;
            console.run(&mut interpreter, &script)?;
        }
        (Some(Action::Check(source)), _) => {
            let (interpreter, script) = source.open()?;
            interpreter.check(&script)?;
            console.output(note(format!(
                "{} has no errors of syntax, commands or options.",
                source.file.display()
            )));
        }
        (Some(Action::Kernel(Kernel::Install(location))), _) => console.output(note(location.install()?)),
        (Some(Action::Kernel(Kernel::Uninstall(location))), _) => console.output(note(location.uninstall()?)),
        (Some(Action::Kernel(Kernel::Serve { connection_file })), _) => notebook::serve(&connection_file)?,
        (Some(Action::Completions { shell }), _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dda", &mut script);
            print(&script);
        }
        (Some(Action::Reference), _) => print(crate::command::reference().as_bytes()),
        (None, Some(statements)) => console.run(&mut Interpreter::new(), &Script::new(statements))?,
        (None, None) if std::io::stdin().is_terminal() => repl::run(console)?,
        (None, None) => {
            console.run(&mut Interpreter::new(), &Script::new(file::read_script(std::io::stdin().lock())?))?
        }
    }
    Ok(())
}
