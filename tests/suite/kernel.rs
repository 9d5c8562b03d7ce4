//! The program as a Jupyter kernel, over loopback sockets.

#[path = "../../kernel/tests/client/mod.rs"]
mod client;

use std::process::{Child, Command};

use client::{Client, Connection};
use serde_json::{Value, json};

use crate::common::*;

struct Kernel(Child);

impl Drop for Kernel {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

async fn start(lab: &Lab, command: &mut Command) -> (Kernel, Client) {
    let connection = Connection::new(&lab.path(""), "tcp");
    let kernel = Kernel(
        command.current_dir(lab.path("")).args(["kernel", "serve"]).arg(&connection.file).spawn().unwrap(),
    );
    (kernel, Client::new(&connection).await)
}

fn forms<'a>(published: &'a [Value], form: &str) -> Vec<&'a str> {
    published
        .iter()
        .filter(|message| message["transient"] == json!({}))
        .filter_map(|message| message["data"][form].as_str())
        .collect()
}

#[tokio::test]
async fn every_front_end_gives_the_same_tables() {
    let (lab, script) = (Lab::new(), "use votes; fit foim; eval all; confusion; suspects");
    let (_kernel, mut client) = start(&lab, &mut Command::new(PROGRAM)).await;
    let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    let from_runner =
        words(std::str::from_utf8(&lab.program().args(["-e", script]).output().unwrap().stdout).unwrap());
    assert!(from_runner.contains(&"huberty".into()));
    assert_eq!(words(&forms(&client.execute(script).await.1, "text/plain").join("\n")), from_runner);
    #[cfg(unix)]
    assert_eq!(
        words(&console::strip_ansi_codes(&crate::repl::Terminal::open(&lab, false).enter(script))),
        from_runner
    );
}

#[tokio::test]
async fn displays_have_twins_and_text_stays_text() {
    let lab = Lab::with(csv("x,class", 30, |row| format!("{},{}", row * 7 % 11, ["<b>x</b>", "y"][row % 2])));
    let (_kernel, mut client) = start(&lab, &mut Command::new(PROGRAM)).await;
    let published = client.execute("load \"t.csv\"; fit lda; confusion").await.1;
    let marked_up = [forms(&published, "text/html"), forms(&published, "image/svg+xml")].concat().concat();
    assert!(marked_up.contains("&lt;b&gt;x") && marked_up.contains("<svg") && !marked_up.contains("<b>x"));
    assert!(forms(&published, "image/png")[0].starts_with("iVBORw0KGgo"));
    assert_mentions(&client.execute("evl").await.0["traceback"].to_string(), &["did you mean `eval`", "───"]);
}

#[tokio::test]
async fn progress_updates_in_place_and_an_interrupt_keeps_the_state() {
    let lab = Lab::new();
    let (_kernel, mut client) = start(&lab, &mut Command::new(PROGRAM)).await;
    client
        .send("execute_request", json!({"code": "use iris; fit lda; study bahadur models=[hierm] reps=1e8"}))
        .await;
    client.published(|message| message["msg_type"] == "update_display_data").await;
    client.command("interrupt_request").await;
    let (reply, published) = client.finished().await;
    assert_eq!(reply["ename"], "Interrupted");
    assert_eq!(
        published.iter().rfind(|message| message["msg_type"] == "update_display_data").unwrap()["data"]["text/html"],
        ""
    );
    assert_mentions(forms(&client.execute("eval agree").await.1, "text/plain")[0], &["0.980"]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_kernel_ends_when_its_parent_does() {
    let (lab, mut shell) = (Lab::new(), Command::new("sh"));
    shell
        .args(["-c", "JPY_PARENT_PID=$$ \"$0\" \"$@\" & wait", PROGRAM])
        .stdout(std::process::Stdio::piped());
    let (mut parent, _client) = start(&lab, &mut shell).await;
    let mut held_by_the_kernel = parent.0.stdout.take().unwrap();
    drop(parent);
    let (sender, closed) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::read_to_string(&mut held_by_the_kernel).is_ok()));
    assert_eq!(closed.recv_timeout(std::time::Duration::from_secs(30)), Ok(true));
}
