//! Middleware, and handlers that know who is calling.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use linewire_http::http::header::USER_AGENT;
use linewire_http::http::request::Parts;
use linewire_mcp::linewire::Payload;
use linewire_mcp::{Content, Context, Failure, Incoming, RpcError, Server, Structured, Tool};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

/// Opens a span for each request, which follows the call to whichever thread runs it.
fn trace(request: &mut Incoming<'_>, cx: &Context) -> Result<(), Failure> {
    let span = tracing::info_span!(
        "request",
        method = request.method(),
        id = cx.request_id().text()
    );
    request.around(move |handler| span.in_scope(handler));
    Ok(())
}

/// How the request arrived. Middleware passes it to the handler.
struct Arrival(String);

/// Passes a value to the handler, refuses one tool, and changes the reply of another.
fn supervise(request: &mut Incoming<'_>, cx: &Context) -> Result<(), Failure> {
    let arrival = match cx.extension::<Parts>() {
        Some(http) => {
            let agent = http
                .headers
                .get(USER_AGENT)
                .and_then(|agent| agent.to_str().ok());
            format!("HTTP from {}", agent.unwrap_or("an unnamed agent"))
        }
        None => "stdio".into(),
    };
    request.extensions().insert(Arrival(arrival));
    match request.name().map(String::from).as_deref() {
        Some("forbidden") => return Err("middleware refused this call".into()),
        Some("secret") => request.on_reply(redact),
        _ => {}
    }
    Ok(())
}

fn redact(reply: &mut Result<Payload, RpcError>) {
    if let Ok(result) = reply {
        let mut members: Map<String, Value> = result.decode().unwrap_or_default();
        members.insert("content".into(), json!([Content::text("[redacted]")]));
        *result = Payload::encode(&members).expect("a tree can be encoded");
    }
}

/// What all connections share.
#[derive(Default)]
struct Totals {
    calls: AtomicU64,
    cancellations: AtomicU64,
}

#[derive(Default)]
struct CallsOnConnection(AtomicU64);

#[derive(Serialize, JsonSchema)]
struct Caller {
    client: Option<String>,
    request_id: String,
    arrival: Option<String>,
    calls_on_connection: u64,
    calls_in_all: u64,
    cancellations: u64,
}

fn whoami((): (), cx: Context) -> Structured<Caller> {
    tracing::info!("a caller asks who it is");
    let totals = cx.state::<Totals>();
    Structured(Caller {
        client: cx.client_info().map(|info| info.name().into()),
        request_id: cx.request_id().text().into(),
        arrival: cx.extension::<Arrival>().map(|arrival| arrival.0.clone()),
        calls_on_connection: cx
            .connection_state::<CallsOnConnection>()
            .0
            .fetch_add(1, Relaxed)
            + 1,
        calls_in_all: totals.calls.fetch_add(1, Relaxed) + 1,
        cancellations: totals.cancellations.load(Relaxed),
    })
}

async fn wait((): (), cx: Context) -> &'static str {
    let totals = cx.state::<Totals>();
    cx.on_cancel(move || {
        totals.cancellations.fetch_add(1, Relaxed);
    });
    tracing::info!("a caller waits");
    cx.progress(0.0, None, Some("waiting"));
    tokio::time::sleep(Duration::from_secs(60)).await;
    "nobody cancelled"
}

pub fn add_to(server: &Server) {
    server
        .middleware(trace)
        .middleware(supervise)
        .state(Totals::default())
        .tool(
            Tool::new("whoami", "Tells what the server knows of its caller"),
            whoami,
        )
        .async_tool(Tool::new("wait", "Waits a minute to be cancelled"), wait)
        .tool(
            Tool::new("forbidden", "Is refused by middleware"),
            |(), _| "it ran",
        )
        .tool(
            Tool::new("secret", "Has its reply changed by middleware"),
            |(), _| "swordfish",
        );
}
