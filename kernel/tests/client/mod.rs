//! A small Jupyter client, written apart from the kernel's own framing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tokio::time::timeout;
use zeromq::{DealerSocket, Socket, SocketRecv, SocketSend, SubSocket, ZmqMessage};

pub const KEY: &str = "a key for tests";

pub struct Connection {
    pub file: PathBuf,
    settings: Value,
}

impl Connection {
    /// Writes a connection file with free loopback ports, or with socket files in `folder`.
    pub fn new(folder: &Path, transport: &str) -> Self {
        let ip =
            if transport == "ipc" { folder.join("socket").display().to_string() } else { "127.0.0.1".into() };
        let mut settings =
            json!({"transport": transport, "ip": ip, "key": KEY, "signature_scheme": "hmac-sha256"});
        let listeners = ["shell", "control", "iopub", "stdin", "hb"]
            .map(|name| (name, std::net::TcpListener::bind("127.0.0.1:0").unwrap()));
        listeners.iter().for_each(|(name, listener)| {
            settings[format!("{name}_port")] = listener.local_addr().unwrap().port().into()
        });
        std::fs::write(folder.join("connection.json"), settings.to_string()).unwrap();
        Self { file: folder.join("connection.json"), settings }
    }

    pub async fn connect<S: Socket>(&self, name: &str) -> S {
        let [transport, ip] = ["transport", "ip"].map(|key| self.settings[key].as_str().unwrap());
        let endpoint = format!(
            "{transport}://{ip}{}{}",
            if transport == "ipc" { "-" } else { ":" },
            self.settings[format!("{name}_port")]
        );
        for _ in 0..200 {
            let mut socket = S::new();
            if timeout(Duration::from_millis(300), socket.connect(&endpoint))
                .await
                .is_ok_and(|connected| connected.is_ok())
            {
                return socket;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("no kernel at {endpoint}")
    }
}

fn signature(key: &str, parts: &[bytes::Bytes]) -> String {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    parts.iter().for_each(|part| mac.update(part));
    hex::encode(mac.finalize().into_bytes())
}

pub fn message(key: &str, kind: &str, content: &Value) -> ZmqMessage {
    let header = json!({"msg_id": uuid::Uuid::new_v4().to_string(), "session": "test", "msg_type": kind, "version": "5.3"});
    let parts = [&header, &json!({}), &json!({}), content].map(|part| bytes::Bytes::from(part.to_string()));
    [vec!["<IDS|MSG>".into(), signature(key, &parts).into()], parts.into()].concat().try_into().unwrap()
}

/// The next message's content, with its `msg_type` and the `cause` that it answers added.
pub async fn receive(socket: &mut impl SocketRecv) -> Value {
    let frames = timeout(Duration::from_secs(60), socket.recv()).await.unwrap().unwrap().into_vec();
    let (signed, parts) = frames[frames.len() - 5..].split_first().unwrap();
    assert_eq!(*signed, signature(KEY, parts));
    let [header, parent, mut content] =
        [0, 1, 3].map(|at| serde_json::from_slice::<Value>(&parts[at]).unwrap());
    (content["msg_type"], content["cause"]) = (header["msg_type"].clone(), parent["msg_type"].clone());
    content
}

pub struct Client {
    pub shell: DealerSocket,
    pub control: DealerSocket,
    pub iopub: SubSocket,
}

impl Client {
    pub async fn new(connection: &Connection) -> Self {
        let mut client = Self {
            shell: connection.connect("shell").await,
            control: connection.connect("control").await,
            iopub: connection.connect("iopub").await,
        };
        client.iopub.subscribe("").await.unwrap();
        // A subscription takes effect some time after it is sent.
        while timeout(Duration::from_millis(50), client.iopub.recv()).await.is_err() {
            client.ask("kernel_info_request", json!({})).await;
        }
        client
    }

    pub async fn send(&mut self, kind: &str, content: Value) {
        self.shell.send(message(KEY, kind, &content)).await.unwrap();
    }

    pub async fn ask(&mut self, kind: &str, content: Value) -> Value {
        self.send(kind, content).await;
        receive(&mut self.shell).await
    }

    pub async fn command(&mut self, kind: &str) -> Value {
        self.control.send(message(KEY, kind, &json!({}))).await.unwrap();
        receive(&mut self.control).await
    }

    /// What a cell publishes, up to and with the first message for which `is_last` holds.
    pub async fn published(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut messages: Vec<Value> = Vec::new();
        while !messages.last().is_some_and(&is_last) {
            messages.extend(
                Some(receive(&mut self.iopub).await).filter(|message| message["cause"] == "execute_request"),
            );
        }
        messages
    }

    /// The reply to the oldest unanswered cell, and what that cell published.
    pub async fn finished(&mut self) -> (Value, Vec<Value>) {
        (receive(&mut self.shell).await, self.published(|message| message["execution_state"] == "idle").await)
    }

    pub async fn execute(&mut self, code: &str) -> (Value, Vec<Value>) {
        self.send("execute_request", json!({"code": code})).await;
        self.finished().await
    }
}
