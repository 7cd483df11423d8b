//! rmcp 3's `Transport` trait, and the step from a routed message to rmcp's typed one.
//!
//! rmcp's own reader buffers a message and tries each kind, and within it each method, until one
//! fits. The envelope has already told the kind, so this starts at the right one. The values come
//! from serde_json, as in rmcp, so that features such as `arbitrary_precision` keep their effect.

use std::any::Any;
use std::future::poll_fn;
use std::io;

use linewire::internal::rules::Side;
use linewire_core::{Id, JsonStr, Message, Raw};
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, JsonRpcMessage, RequestId,
};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Result;

use super::child::ChildProcess;
use super::outbox::written;
use super::transport::WireTransport;

impl<R: ServiceRole> Transport<R> for WireTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = self.outbox().push(&message);
        async { written(queued?.receipt).await }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<R>>> + Send {
        let side = if R::IS_CLIENT {
            Side::Client
        } else {
            Side::Server
        };
        poll_fn(move |cx| self.poll_receive(cx, side, typed::<R>))
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox().close();
        let closed = written(self.outbox().last_receipt()).await;
        poll_fn(|cx| self.poll_end(cx)).await;
        closed
    }
}

impl Transport<RoleClient> for ChildProcess {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        Transport::<RoleClient>::send(&mut self.transport, message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleClient>>> + Send {
        Transport::<RoleClient>::receive(&mut self.transport)
    }

    async fn close(&mut self) -> io::Result<()> {
        // A server that does not read its last lines is stopped all the same.
        self.transport.outbox().close();
        let process = self.process();
        process.stop();
        // A server that is stuck writing could not see that its input has ended.
        let discard = async {
            while self.receive().await.is_some() {}
            std::future::pending().await
        };
        tokio::select! {
            _ = process.gone() => {}
            () = discard => {}
        }
        poll_fn(|cx| self.transport.poll_end(cx)).await;
        Ok(())
    }
}

/// `line` is the text that `message` was found in.
fn typed<R: ServiceRole>(message: Message<'_>, line: &[u8]) -> Result<RxJsonRpcMessage<R>> {
    Ok(match message {
        Message::Request {
            id, method, params, ..
        } => {
            let request = match tool_call(method, params) {
                Some(request) => request,
                None => serde_json::from_slice(line)?,
            };
            JsonRpcMessage::request(request, request_id(id)?)
        }
        Message::Notification { .. } => JsonRpcMessage::notification(serde_json::from_slice(line)?),
        Message::Result { id, result, .. } => {
            JsonRpcMessage::response(serde_json::from_str(result.text())?, request_id(id)?)
        }
        Message::Error { id, error, .. } => JsonRpcMessage::error(
            serde_json::from_str(error.text())?,
            id.map(request_id).transpose()?,
        ),
    })
}

fn request_id(id: Id<'_>) -> Result<RequestId> {
    serde_json::from_str(id.text())
}

/// Decodes a well-formed `tools/call` directly, if `T` is the request that a server receives.
fn tool_call<T: Any>(method: JsonStr<'_>, params: Option<Raw<'_>>) -> Option<T> {
    let mut request = None::<T>;
    let slot = (&mut request as &mut dyn Any).downcast_mut::<Option<ClientRequest>>()?;
    let params = params.filter(|params| method == "tools/call" && params.is_object())?;
    let mut params: CallToolRequestParams = serde_json::from_str(params.text()).ok()?;
    // rmcp keeps `_meta` among the extensions, and looks for it there.
    let meta = params.meta.take();
    let mut call = CallToolRequest::new(params);
    if let Some(meta) = meta {
        call.extensions.insert(meta);
    }
    *slot = Some(call.into());
    request
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use linewire_core::{Frame, Parser};
    use rmcp::model::{ClientJsonRpcMessage, GetMeta};

    use super::*;

    fn route(line: &str) -> Message<'_> {
        match Parser::default().parse(line.as_bytes()) {
            Ok(Frame::Message(message)) => message,
            other => panic!("{line}: {other:?}"),
        }
    }

    /// Returns whether the direct path for tool calls took the line.
    fn assert_as_rmcp_reads(line: &str) -> bool {
        let message = route(line);
        let ours = typed::<RoleClient>(message, line.as_bytes()).ok();
        let theirs = serde_json::from_str::<RxJsonRpcMessage<RoleClient>>(line).ok();
        assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));

        let Message::Request { method, params, .. } = message else {
            return false;
        };
        let Some(ours) = tool_call::<ClientRequest>(method, params) else {
            return false;
        };
        let theirs: ClientJsonRpcMessage = serde_json::from_str(line).unwrap();
        let (theirs, _) = theirs.into_request().unwrap();
        assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
        assert_eq!(ours.get_meta(), theirs.get_meta());
        true
    }

    #[test]
    fn tool_calls_are_what_rmcp_would_read() {
        for (params, direct) in [
            (r#"{"name":"a"}"#, true),
            (
                r#"{"name":"a","arguments":{"n":18446744073709551616},"_meta":null,"x":1}"#,
                true,
            ),
            (
                r#"{"_meta":{"progressToken":7},"name":"a","requestState":"s"}"#,
                true,
            ),
            (r#"{"name":"a","arguments":null}"#, false),
            (r#"{"arguments":{}}"#, false),
            (r#"[null,"a"]"#, false),
        ] {
            let line =
                format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":1.0}}"#);
            assert_eq!(assert_as_rmcp_reads(&line), direct, "{line}");
        }
    }

    #[test]
    fn recorded_traffic_is_what_rmcp_would_read() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/data");
        let entries = folder.read_dir().unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let mut direct = 0;
        for path in paths.filter(|path| path.extension().is_some_and(|end| end == "jsonl")) {
            let text = std::fs::read_to_string(path).unwrap();
            direct += text
                .lines()
                .filter(|line| assert_as_rmcp_reads(line))
                .count();
        }
        assert!(direct > 0);
    }
}
