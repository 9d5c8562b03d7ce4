//! The protocol over real sockets, with a toy language that counts its cells.

mod client;

use client::{Client, Connection, KEY, message, receive};
use dda_kernel::{Cell, Completeness, Display, Interrupt, Language, Traceback};
use serde_json::{Value, json};
use zeromq::{DealerSocket, ReqSocket, SocketRecv, SocketSend, SubSocket};

struct Counter(usize);

impl Language for Counter {
    fn info(&self) -> Value {
        json!({"language_info": {"name": "counter"}})
    }

    fn execute(&mut self, code: &str, cell: &mut Cell) -> Result<(), Traceback> {
        assert_ne!(code, "panic");
        self.0 += 1;
        let padding = if code == "large" { 1 << 20 } else { 0 };
        cell.display(Display {
            data: json!({"count": self.0, "padding": " ".repeat(padding)}),
            metadata: json!({}),
        });
        while code == "wait" && !cell.is_interrupted() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        if cell.is_interrupted() {
            Err(Traceback { name: "Interrupted".into(), value: String::new(), lines: Vec::new() })
        } else {
            Ok(())
        }
    }

    fn complete(&self, before_cursor: &str) -> (usize, Vec<String>) {
        (before_cursor.rfind(' ').map_or(0, |at| at + 1), vec![before_cursor.into()])
    }

    fn inspect(&self, code: &str, cursor: usize) -> Option<String> {
        Some(code[cursor..].into())
    }

    fn completeness(&self, _: &str) -> Completeness {
        Completeness::Incomplete
    }
}

struct Kernel {
    connection: Connection,
    thread: std::thread::JoinHandle<std::io::Result<()>>,
    _folder: tempfile::TempDir,
}

async fn start(transport: &str) -> (Kernel, Client) {
    let folder = tempfile::tempdir().unwrap();
    let connection = Connection::new(folder.path(), transport);
    let file = connection.file.clone();
    let thread = std::thread::spawn(move || dda_kernel::serve(&file, Counter(0), Interrupt::default()));
    let client = Client::new(&connection).await;
    (Kernel { connection, thread, _folder: folder }, client)
}

async fn count(client: &mut Client) -> Value {
    client.execute("").await.1[2]["data"]["count"].clone()
}

fn kinds(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["msg_type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_whole_life_over_each_transport() {
    for transport in if cfg!(unix) { &["tcp", "ipc"][..] } else { &["tcp"] } {
        let (kernel, mut client) = start(transport).await;
        assert_eq!(client.command("kernel_info_request").await["protocol_version"], "5.3");
        let (reply, published) = client.execute("one").await;
        assert_eq!(kinds(&published), ["status", "execute_input", "display_data", "status"]);
        assert_eq!((&reply["execution_count"], &reply["user_expressions"]), (&json!(1), &json!({})));
        let mut heart: ReqSocket = kernel.connection.connect("hb").await;
        heart.send("ping".into()).await.unwrap();
        assert_eq!(heart.recv().await.unwrap().into_vec(), ["ping"]);
        assert_eq!(client.command("shutdown_request").await["restart"], false);
        kernel.thread.join().unwrap().unwrap();
    }
}

#[tokio::test]
async fn silent_and_unstored_cells_leave_no_history() {
    let (_kernel, mut client) = start("tcp").await;
    client.execute("kept").await;
    client.send("execute_request", json!({"code": "quiet", "silent": true})).await;
    assert_eq!(kinds(&client.finished().await.1), ["status", "status"]);
    client.send("execute_request", json!({"code": "unstored", "store_history": false})).await;
    assert_eq!(client.finished().await.0["execution_count"], 1);
    client.execute("last").await;
    let requests = [
        json!({}),
        json!({"hist_access_type": "tail", "n": 1}),
        json!({"hist_access_type": "search", "pattern": "k*"}),
    ];
    let expected =
        [json!([[1, 1, "kept"], [1, 2, "last"]]), json!([[1, 2, "last"]]), json!([[1, 1, "kept"]])];
    for (request, expected) in requests.into_iter().zip(expected) {
        assert_eq!(client.ask("history_request", request).await["history"], expected);
    }
}

#[tokio::test]
async fn cursors_count_code_points() {
    let (_kernel, mut client) = start("tcp").await;
    let request = json!({"code": "𝛼β γδε", "cursor_pos": 5});
    let reply = client.ask("complete_request", request.clone()).await;
    assert_eq!(
        [&reply["matches"][0], &reply["cursor_start"], &reply["cursor_end"]],
        [&json!("𝛼β γδ"), &json!(3), &json!(5)]
    );
    assert_eq!(client.ask("inspect_request", request).await["data"]["text/plain"], "ε");
}

#[tokio::test]
async fn a_forged_repeated_or_malformed_message_is_never_run() {
    let (_kernel, mut client) = start("tcp").await;
    let genuine = message(KEY, "execute_request", &json!({"code": ""}));
    client.shell.send(genuine.clone()).await.unwrap();
    client.finished().await;
    for bad in [
        genuine,
        message("another key", "execute_request", &json!({"code": ""})),
        "noise".into(),
        "<IDS|MSG>".into(),
    ] {
        client.shell.send(bad).await.unwrap();
    }
    assert_eq!(client.ask("novel_request", json!({})).await["status"], "error");
    assert_eq!(client.ask("comm_info_request", json!(7)).await["comms"], json!({}));
    assert_eq!(count(&mut client).await, 2);
}

#[tokio::test]
async fn a_panic_is_an_error_and_the_state_lives_on() {
    let (_kernel, mut client) = start("tcp").await;
    client.execute("").await;
    let (reply, published) = client.execute("panic").await;
    assert_eq!((&reply["status"], kinds(&published)[2]), (&json!("error"), "error"));
    assert_eq!(count(&mut client).await, 2);
}

#[tokio::test]
async fn an_interrupt_stops_the_cell_and_aborts_those_waiting() {
    let (_kernel, mut client) = start("tcp").await;
    for (stops, status) in [(true, "aborted"), (false, "ok")] {
        client.send("execute_request", json!({"code": "wait", "stop_on_error": stops})).await;
        client.send("execute_request", json!({"code": "queued"})).await;
        client.published(|message| message["msg_type"] == "display_data").await;
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        client.command("interrupt_request").await;
        assert_eq!(client.finished().await.0["ename"], "Interrupted");
        assert_eq!(client.finished().await.0["status"], status);
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_delays_no_other() {
    let (kernel, mut client) = start("tcp").await;
    let (mut deaf, mut mute): (SubSocket, DealerSocket) =
        (kernel.connection.connect("iopub").await, kernel.connection.connect("shell").await);
    deaf.subscribe("").await.unwrap();
    for _ in 0..20 {
        mute.send(message(KEY, "inspect_request", &json!({"code": " ".repeat(1 << 20), "cursor_pos": 0})))
            .await
            .unwrap();
        client.execute("large").await;
    }
    assert_eq!(count(&mut client).await, 21);
    assert_eq!(receive(&mut mute).await["found"], true);
}
