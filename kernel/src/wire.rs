//! Messages as signed frames.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

pub const PROTOCOL: &str = "5.3";
const DELIMITER: &[u8] = b"<IDS|MSG>";

pub struct Request {
    /// The frames that lead a reply back to the sender.
    route: Vec<Bytes>,
    header: Value,
    pub content: Value,
}

impl Request {
    pub fn kind(&self) -> &str {
        self.header["msg_type"].as_str().unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> &str {
        self.content[key].as_str().unwrap_or_default()
    }

    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.content[key].as_bool().unwrap_or(default)
    }
}

pub struct Wire {
    /// `None` if the connection has no key, which switches signing off.
    key: Option<Hmac<Sha256>>,
    session: String,
    /// The signature of every message accepted so far.
    seen: Mutex<HashSet<Vec<u8>>>,
}

pub fn fresh_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Wire {
    pub fn new(key: &str) -> Self {
        let key = Hmac::new_from_slice(key.as_bytes()).ok().filter(|_| !key.is_empty());
        Self { key, session: fresh_id(), seen: Mutex::default() }
    }

    fn mac(&self, parts: &[Bytes]) -> Option<Hmac<Sha256>> {
        Some(parts.iter().fold(self.key.clone()?, |mac, part| mac.chain_update(part)))
    }

    /// The request in `frames`, unless it is malformed, wrongly signed or was seen before.
    pub fn open(&self, mut frames: Vec<Bytes>) -> Option<Request> {
        let rest = frames.split_off(frames.iter().position(|frame| frame == DELIMITER)?);
        let parts = rest.get(2..6)?;
        if let Some(mac) = self.mac(parts) {
            let signature = hex::decode(&rest[1]).ok()?;
            mac.verify_slice(&signature).ok()?;
            self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(signature).then_some(())?;
        }
        let header = serde_json::from_slice(&parts[0]).ok().filter(Value::is_object)?;
        Some(Request {
            route: frames,
            header,
            content: serde_json::from_slice(&parts[3]).unwrap_or_default(),
        })
    }

    fn seal(&self, mut frames: Vec<Bytes>, kind: &str, parent: &Value, content: &Value) -> Vec<Bytes> {
        let date = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        let header = json!({"msg_id": fresh_id(), "session": self.session, "username": "kernel", "date": date, "msg_type": kind, "version": PROTOCOL});
        let parts = [&header, parent, &json!({}), content].map(|part| Bytes::from(part.to_string()));
        let signature = self.mac(&parts).map(|mac| hex::encode(mac.finalize().into_bytes()));
        frames.extend([DELIMITER.into(), signature.unwrap_or_default().into()]);
        frames.extend(parts);
        frames
    }

    pub fn reply(&self, request: &Request, content: &Value) -> Vec<Bytes> {
        self.seal(
            request.route.clone(),
            &request.kind().replace("_request", "_reply"),
            &request.header,
            content,
        )
    }

    pub fn broadcast(&self, cause: Option<&Request>, kind: &str, content: &Value) -> Vec<Bytes> {
        self.seal(
            vec![kind.to_owned().into()],
            kind,
            cause.map_or(&json!({}), |request| &request.header),
            content,
        )
    }
}
