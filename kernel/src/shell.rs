//! The thread that owns the language and answers the shell channel, one request at a time.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::history::History;
use crate::sockets::Channel;
use crate::wire::{Request, fresh_id};
use crate::{Completeness, Display, Language, Traceback};

/// The running cell's way to the user.
pub struct Cell<'a> {
    channel: &'a Channel,
    request: &'a Request,
}

impl Cell<'_> {
    fn publish(&self, kind: &str, content: &Value) {
        if !self.request.flag("silent", false) {
            self.channel.publish(Some(self.request), kind, content);
        }
    }

    fn show(&self, kind: &str, display: Display, transient: Value) {
        self.publish(
            kind,
            &json!({"data": display.data, "metadata": display.metadata, "transient": transient}),
        );
    }

    /// Adds an output to the cell.
    pub fn display(&mut self, display: Display) {
        self.show("display_data", display, json!({}));
    }

    /// Adds an output, and returns the id by which it can be replaced.
    pub fn display_updatable(&mut self, display: Display) -> String {
        let id = fresh_id();
        self.show("display_data", display, json!({"display_id": id}));
        id
    }

    /// Replaces an output in place.
    pub fn update(&mut self, id: &str, display: Display) {
        self.show("update_display_data", display, json!({"display_id": id}));
    }

    /// Whether the user has asked this cell to stop.
    pub fn is_interrupted(&self) -> bool {
        self.channel.interrupt.is_raised()
    }
}

impl Traceback {
    pub(crate) fn plain(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.into(), lines: vec![value.into()] }
    }

    pub(crate) fn content(&self) -> Value {
        json!({"status": "error", "ename": self.name, "evalue": self.value, "traceback": self.lines})
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Traceback>) -> Result<T, Traceback> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Traceback::plain("InternalError", "the kernel failed on this request, and goes on"))
    })
}

/// The code of a request, and its cursor in bytes. The protocol counts code points.
fn code_and_cursor(request: &Request) -> (&str, usize) {
    let (code, cursor) = (request.text("code"), request.content["cursor_pos"].as_u64());
    (
        code,
        cursor
            .and_then(|cursor| code.char_indices().nth(cursor as usize))
            .map_or(code.len(), |found| found.0),
    )
}

pub struct Shell<L> {
    language: L,
    channel: Channel,
    history: History,
}

impl<L: Language> Shell<L> {
    pub fn new(language: L, channel: Channel) -> Self {
        Self { language, channel, history: History::default() }
    }

    pub fn serve(mut self, requests: &Receiver<Request>) {
        // The requests that were waiting when a cell failed.
        let mut stale = VecDeque::new();
        while let Some((request, is_stale)) =
            stale.pop_front().map(|request| (request, true)).or_else(|| Some((requests.recv().ok()?, false)))
        {
            self.channel.interrupt.clear();
            self.channel.clone().answer(&request, || match request.kind() {
                "execute_request" if is_stale => {
                    Some(json!({"status": "aborted", "execution_count": self.history.count()}))
                }
                "execute_request" => {
                    let reply = self.execute(&request);
                    if reply["status"] == "error"
                        && request.flag("stop_on_error", true)
                        && !request.flag("silent", false)
                    {
                        stale.extend(requests.try_iter());
                    }
                    Some(reply)
                }
                _ => guarded(|| Ok(self.query(&request))).unwrap_or_else(|failed| Some(failed.content())),
            });
        }
    }

    fn execute(&mut self, request: &Request) -> Value {
        let (code, mut cell) = (request.text("code"), Cell { channel: &self.channel, request });
        if request.flag("store_history", true) && !request.flag("silent", false) {
            self.history.push(code);
        }
        cell.publish("execute_input", &json!({"code": code, "execution_count": self.history.count()}));
        let result = match request.content["code"].is_string() {
            true => guarded(|| self.language.execute(code, &mut cell)),
            false => Err(Traceback::plain("BadRequest", "the request has no code")),
        };
        let mut reply = match result {
            Ok(()) => json!({"status": "ok", "payload": [], "user_expressions": {}}),
            Err(failed) => {
                cell.publish(
                    "error",
                    &json!({"ename": failed.name, "evalue": failed.value, "traceback": failed.lines}),
                );
                failed.content()
            }
        };
        reply["execution_count"] = self.history.count().into();
        reply
    }

    fn query(&self, request: &Request) -> Option<Value> {
        let (code, cursor) = code_and_cursor(request);
        Some(match request.kind() {
            "complete_request" => {
                let (start, matches) = self.language.complete(&code[..cursor]);
                let [start, end] = [start, cursor].map(|at| code[..at].chars().count());
                json!({"status": "ok", "matches": matches, "cursor_start": start, "cursor_end": end, "metadata": {}})
            }
            "inspect_request" => {
                let help = self.language.inspect(code, cursor);
                json!({"status": "ok", "found": help.is_some(), "data": help.map_or(json!({}), |help| json!({"text/plain": help})), "metadata": {}})
            }
            "is_complete_request" => match self.language.completeness(code) {
                Completeness::Complete => json!({"status": "complete"}),
                Completeness::Incomplete => json!({"status": "incomplete", "indent": "  "}),
                Completeness::Invalid => json!({"status": "invalid"}),
            },
            "history_request" => self.history.answer(request),
            "comm_info_request" => json!({"status": "ok", "comms": {}}),
            "comm_open" => {
                self.channel.publish(
                    Some(request),
                    "comm_close",
                    &json!({"comm_id": request.text("comm_id"), "data": {}}),
                );
                return None;
            }
            _ => return self.channel.control(request),
        })
    }
}
