//! The library's handshake messages, for the commands that write a server's lines themselves.
//!
//! A revision is a name here, since those commands may offer one that does not exist.

use linewire_mcp::Revision;
use linewire_mcp::internal::{DISCOVER, INITIALIZE, Introduction, meta};
use serde_json::Value;

/// The line that follows the result of `initialize`, without its LF.
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// Whether a revision has no `initialize`. Names are dates, so they sort in order.
fn is_modern(revision: &str) -> bool {
    revision >= Revision::V2026_07_28.name()
}

fn introduction(client: &str) -> Introduction {
    Introduction::new(client, env!("CARGO_PKG_VERSION"))
}

/// The method and the params of a client's first request.
pub fn opening(revision: &str, client: &str) -> (&'static str, Value) {
    if is_modern(revision) {
        return (DISCOVER, with_meta(Value::Null, revision, client));
    }
    let mut params = introduction(client).initialize_params(Revision::V2025_11_25);
    params["protocolVersion"] = revision.into();
    (INITIALIZE, params)
}

/// Adds what every request of the revision carries to `params`, which is an object or null.
/// Members that it already has are kept.
pub fn with_meta(mut params: Value, revision: &str, client: &str) -> Value {
    if is_modern(revision) {
        let mut all = introduction(client).request_meta(Revision::V2026_07_28);
        all[meta::VERSION] = revision.into();
        if let (Value::Object(all), Value::Object(own)) = (&mut all, params["_meta"].take()) {
            all.extend(own);
        }
        params["_meta"] = all;
    }
    params
}
