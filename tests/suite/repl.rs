//! The REPL, through a pseudo-terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::common::*;

pub struct Terminal(PtySession);

impl Terminal {
    pub fn open(lab: &Lab, colour: bool) -> Self {
        let mut command = std::process::Command::new(PROGRAM);
        command.current_dir(lab.path("")).env("TERM", "xterm").env("DDA_HISTORY", lab.path("history"));
        command
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR")
            .env_remove("COLUMNS")
            .envs((!colour).then_some(("NO_COLOR", "1")));
        let mut terminal = Self(spawn_command(command, Some(60_000)).unwrap());
        terminal.keys("", "Try:");
        terminal.keys("", "dda> ");
        terminal
    }

    /// Types, and returns what appears before `awaited`.
    fn keys(&mut self, keys: &str, awaited: &str) -> String {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
        let seen = self.0.exp_string(awaited).unwrap();
        String::from_utf8_lossy(&seen.chars().map(|byte| byte as u8).collect::<Vec<u8>>()).replace('\r', "")
    }

    /// Types a line, and returns its output. The terminal's paste mode is off between the two prompts.
    pub fn enter(&mut self, keys: &str) -> String {
        self.keys(&format!("{keys}\r"), "\x1b[?2004l");
        self.keys("", "\x1b[?2004h")
    }
}

#[test]
fn typing_is_helped_and_an_error_keeps_the_state() {
    let lab = Lab::new();
    let mut terminal = Terminal::open(&lab, false);
    assert_mentions(&terminal.enter("us\t iri\t"), &["150 cases"]);
    terminal.keys("fit knn ", "k=5 scale=true");
    assert_mentions(&terminal.enter("vars=[petal_w\t,\rsepal_l\t]"), &["vars=[petal_width, sepal_length]"]);
    assert_mentions(&terminal.enter("evl"), &["did you mean `eval`?"]);
    let shown = terminal.enter("eval kappa");
    assert!(shown.contains("knn(") && !shown.contains("\x1b[1m"), "{shown}");
    terminal.keys("quit\r", "");
    terminal.0.exp_eof().unwrap();
    let mut next = Terminal::open(&lab, true);
    assert_mentions(&next.keys("\x1b[A\x1b[A", "kappa"), &["\x1b[1m", "eval"]);
}

#[test]
fn lines_typed_ahead_are_all_run() {
    Terminal::open(&Lab::new(), false).keys("use iris\rfit lda\reval agree\r", "0.980");
}

#[test]
fn ctrl_c_stops_a_statement_that_shows_progress() {
    let lab = Lab::new();
    let mut terminal = Terminal::open(&lab, false);
    terminal.enter("use iris; fit lda");
    terminal.keys("study bahadur models=[hierm] reps=1e8\r", "running replicates");
    terminal.keys("\x03", "interrupted");
    terminal.keys("", "dda> ");
    assert_mentions(&terminal.enter("eval agree"), &["0.980"]);
}
