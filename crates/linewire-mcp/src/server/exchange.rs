//! A call that is being answered, and the one writer of replies.

use std::fmt;
use std::ops::Range;

use linewire::internal::{Encoder, Output, Sink};
use linewire::{DecodeError, EncodeError, Kernel, Payload, Raw, Request, Responder, RpcError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::failure::{Failure, Reason};
use super::params::{Method, quote};
use crate::revision::{Revision, code, meta};
use crate::schema::OutputRules;
use crate::types::{ObjectWriter, Shaped, ToolResult};

/// Middleware's view of a reply, which it may change.
pub(super) type ReplyHook = Box<dyn FnOnce(&mut Result<Payload, RpcError>) + Send>;

/// The way back to the client.
pub(super) enum Way<'a> {
    /// The call is answered on the loop, straight into the output.
    Now(Request<'a>),
    Later(Responder),
}

/// What a handler decodes: the `arguments` of a tool or prompt, or a method's whole params.
pub(super) enum Arguments<'a> {
    Borrowed(Raw<'a>),
    /// A part of the params that the [`Responder`] holds.
    Kept(Range<usize>),
}

/// One call with its way back. The first reply counts, and later ones are dropped.
pub struct Exchange<'a> {
    pub(super) way: Option<Way<'a>>,
    pub(super) arguments: Arguments<'a>,
    pub(super) method: Method,
    pub(super) revision: Revision,
    /// The server's name and version, as JSON.
    server_info: &'a str,
    /// The output schema of the tool that is called.
    pub(super) output: Option<&'a OutputRules>,
    /// The URI that is read, and the media type that its listing gives.
    pub(super) resource: (&'a str, Option<&'a str>),
    pub(super) hooks: Vec<ReplyHook>,
    /// The size of the result that was sent.
    pub(super) written: usize,
}

/// Which of the members that the server adds to a modern result it holds already.
#[derive(Default)]
pub(super) struct Given<'a> {
    pub meta: Option<Raw<'a>>,
    pub result_type: bool,
    pub ttl: bool,
    pub cache_scope: bool,
}

impl<'a> Exchange<'a> {
    #[inline]
    pub(super) fn new(
        way: Way<'a>,
        method: Method,
        revision: Revision,
        server_info: &'a str,
    ) -> Self {
        Self {
            way: Some(way),
            arguments: Arguments::Kept(0..0),
            method,
            revision,
            server_info,
            output: None,
            resource: ("", None),
            hooks: Vec::new(),
            written: 0,
        }
    }

    /// Moves the call to a new exchange, which may borrow for a shorter time.
    pub(super) fn take(&mut self) -> Self {
        let answered = Self {
            way: None,
            arguments: Arguments::Kept(0..0),
            hooks: Vec::new(),
            ..*self
        };
        std::mem::replace(self, answered)
    }

    /// The arguments as they came. Absent ones read as `{}`.
    #[inline]
    pub(super) fn arguments(&self) -> Raw<'_> {
        match (&self.arguments, &self.way) {
            (Arguments::Borrowed(raw), _) => Some(*raw),
            (Arguments::Kept(range), Some(Way::Later(responder))) => {
                part_of(responder.raw_params(), range)
            }
            (Arguments::Kept(_), _) => None,
        }
        .unwrap_or_else(no_arguments)
    }

    /// Decodes with the connection's settings.
    #[inline]
    pub(super) fn decode<T: DeserializeOwned>(&self, raw: Raw<'_>) -> Result<T, DecodeError> {
        match &self.way {
            Some(Way::Now(request)) => request.peer().decode_owned(raw),
            Some(Way::Later(responder)) => responder.decode_part(raw),
            None => Payload::from(raw).decode(),
        }
    }

    /// Answers a tool's call with one block of text. `text` serializes as a string.
    #[inline]
    pub(super) fn send_text(&mut self, text: &(impl Serialize + ?Sized)) -> Result<(), Failure> {
        self.check_output(None)?;
        self.send(Given::default(), |result| {
            write_text_block(result, |out| Encoder::default().value(out, text))
        });
        Ok(())
    }

    /// Answers a tool's call with `value`, which is serialized once. Those bytes go out escaped as
    /// the text, and as they are as the structured content.
    #[inline]
    pub(super) fn send_structured(&mut self, value: &impl Serialize) -> Result<(), Failure> {
        let json = &mut Output::default();
        match Encoder::default().value(json, value) {
            Ok(()) => self.send_structured_json(json.written_since(0)),
            Err(error) => Err(format!("the tool's result could not be encoded: {error}").into()),
        }
    }

    fn send_structured_json(&mut self, json: &[u8]) -> Result<(), Failure> {
        self.check_output(Some(json))?;
        let has_structured = self.revision.has_structured(json.starts_with(b"{"));
        self.send(Given::default(), |result| {
            write_text_block(result, |out| Encoder::default().quoted(out, json))?;
            if has_structured {
                result.key("structuredContent").copy(json);
            }
            Ok(())
        });
        Ok(())
    }

    pub(super) fn send_tool_result(&mut self, result: &ToolResult) -> Result<(), Failure> {
        if !result.is_error() {
            self.check_output(result.structured_json().map(|json| json.text().as_bytes()))?;
        }
        self.send_shaped(result);
        Ok(())
    }

    /// A tool that lists an output schema must give a structured result that conforms to it:
    /// <https://modelcontextprotocol.io/specification/2026-07-28/server/tools#output-schema>.
    #[inline]
    fn check_output(&self, structured: Option<&[u8]>) -> Result<(), Failure> {
        match (self.output, structured) {
            (None, _) => Ok(()),
            (Some(_), None) => {
                Err("the tool has an output schema, and gave no structured result".into())
            }
            (Some(rules), Some(json)) => Ok(rules.check(json)?),
        }
    }

    pub(super) fn send_shaped(&mut self, result: &(impl Shaped + ?Sized)) {
        let revision = self.revision;
        let given = Given {
            meta: result.result_meta(),
            ..Given::default()
        };
        self.send(given, |out| result.write_members(revision, out));
    }

    /// Answers with an object, or null for an empty one. Its members go out as they were encoded.
    pub(super) fn send_object(&mut self, value: &impl Serialize) -> Result<(), Failure> {
        let unencodable =
            |cause: &dyn fmt::Display| format!("the result could not be encoded: {cause}");
        let encoded = Payload::encode(value).map_err(|error| unencodable(&error))?;
        let object = Some(encoded.as_raw()).filter(|raw| !raw.is_null());
        let object = object.unwrap_or_else(no_arguments);
        let found = object.get_many(["_meta", "resultType", "ttlMs", "cacheScope"]);
        let [meta, result_type, ttl, cache_scope] = found.map_err(|error| unencodable(&error))?;
        let meta = meta.filter(|meta| !meta.is_null());
        if meta.is_some_and(|meta| !meta.is_object()) {
            return Err(unencodable(&"its _meta is not an object").into());
        } else if result_type.is_some_and(|kind| kind.text() == r#""input_required""#) {
            return Err("a handler asks for input by returning InputRequired as its error".into());
        }
        let given = Given {
            meta,
            result_type: result_type.is_some(),
            ttl: ttl.is_some(),
            cache_scope: cache_scope.is_some(),
        };
        self.send(given, |out| {
            let mut members = object
                .members()
                .flatten()
                .filter(|(key, _)| *key != "_meta");
            members.try_for_each(|(key, value)| out.copy_member(key, value))
        });
        Ok(())
    }

    /// Answers with the members that `write` gives, and those that the revision adds to them.
    #[inline]
    pub(super) fn send(
        &mut self,
        given: Given<'_>,
        write: impl FnOnce(&mut ObjectWriter<'_>) -> Result<(), EncodeError>,
    ) {
        let (method, server_info) = (self.method, self.server_info);
        let is_modern = self.revision.is_modern();
        let mut written = 0;
        let write_result = |out: &mut Output| {
            let start = out.position();
            let mut result = ObjectWriter::open(out);
            write(&mut result)?;
            if is_modern {
                write_modern_members(&mut result, &given, method, server_info)?;
            } else if let Some(meta) = given.meta {
                result.member("_meta", &meta.to_json_unchecked())?;
            }
            result.close();
            written = out.position() - start;
            Ok(())
        };
        if !self.hooks.is_empty() {
            let mut out = Output::default();
            let outcome = write_result(&mut out);
            self.send_through_hooks(into_payload(outcome, &out));
        } else {
            match self.way.take() {
                Some(Way::Now(request)) => request.reply_with(write_result),
                Some(Way::Later(responder)) => responder.reply_with(write_result),
                None => {}
            }
        }
        self.written += written;
    }

    /// The middleware that was added last sees the reply first.
    #[cold]
    fn send_through_hooks(&mut self, mut reply: Result<Payload, RpcError>) {
        while let Some(hook) = self.hooks.pop() {
            hook(&mut reply);
        }
        // A result that middleware has made itself lacks the members that the revision adds.
        if let Ok(result) = &reply
            && self.revision.is_modern()
            && !matches!(result.as_raw().get("resultType"), Ok(Some(_)))
        {
            let sent = self.send_object(result);
            return sent.unwrap_or_else(|failure| self.fail(failure));
        }
        match (self.way.take(), reply) {
            (Some(Way::Now(request)), Ok(result)) => request.reply(&result),
            (Some(Way::Now(request)), Err(error)) => request.fail(error),
            (Some(Way::Later(responder)), Ok(result)) => responder.reply(&result),
            (Some(Way::Later(responder)), Err(error)) => responder.fail(error),
            (None, _) => {}
        }
    }

    #[cold]
    pub(super) fn fail(&mut self, failure: impl Into<Failure>) {
        let error = match *failure.into().0 {
            Reason::Text(text) if self.method == Method::CallTool => {
                return self.send_shaped(&ToolResult::error(text));
            }
            Reason::Text(text) => RpcError::internal(text),
            Reason::Rpc(error) => error,
            Reason::Input(_) => {
                RpcError::internal("only a handler with a Context can ask for input")
            }
            Reason::ResourceNotFound => resource_not_found(self.resource.0, self.revision),
        };
        self.send_through_hooks(Err(error));
    }

    /// Leaves the answer to `start`, which runs on the loop once the call may run.
    pub(super) fn defer(mut self, start: impl FnOnce(Responder, Vec<ReplyHook>) + Send + 'static) {
        let hooks = std::mem::take(&mut self.hooks);
        match self.way.take() {
            Some(Way::Now(request)) => request.defer(move |responder| start(responder, hooks)),
            Some(Way::Later(responder)) => start(responder, hooks),
            None => {}
        }
    }
}

pub(super) fn resource_not_found(uri: &str, revision: Revision) -> RpcError {
    let code = if revision.is_modern() {
        RpcError::INVALID_PARAMS
    } else {
        code::LEGACY_RESOURCE_NOT_FOUND
    };
    RpcError::new(code, format!("Resource not found: {}", quote(uri)))
        .with_data(&json!({"uri": uri}))
}

#[inline]
fn write_text_block(
    result: &mut ObjectWriter<'_>,
    write_text: impl FnOnce(&mut Output) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let out = result.key("content");
    out.copy(br#"[{"type":"text","text":"#);
    write_text(out)?;
    out.copy(b"}]");
    Ok(())
}

/// Every modern result has a type and names its server, and lists and reads say how they may be
/// cached: <https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/caching>.
/// Anything here can change, so they may not be.
#[inline(always)]
fn write_modern_members(
    result: &mut ObjectWriter<'_>,
    given: &Given<'_>,
    method: Method,
    server_info: &str,
) -> Result<(), EncodeError> {
    if matches!(method, Method::List | Method::ReadResource) {
        if !given.ttl {
            result.key("ttlMs").copy(b"0");
        }
        if !given.cache_scope {
            result.key("cacheScope").copy(br#""private""#);
        }
    }
    if !given.result_type {
        result.key("resultType").copy(br#""complete""#);
    }
    let out = result.key("_meta");
    out.copy_all([
        b"{\"",
        meta::SERVER_INFO.as_bytes(),
        b"\":",
        server_info.as_bytes(),
    ]);
    if let Some(own) = given.meta {
        copy_other_meta(own, out)?;
    }
    out.copy(b"}");
    Ok(())
}

fn copy_other_meta(own: Raw<'_>, out: &mut Output) -> Result<(), EncodeError> {
    let mut meta = ObjectWriter::resume(out);
    let mut members = own
        .members()
        .flatten()
        .filter(|(key, _)| *key != meta::SERVER_INFO);
    members.try_for_each(|(key, value)| meta.copy_member(key, value))
}

fn into_payload(outcome: Result<(), EncodeError>, out: &Output) -> Result<Payload, RpcError> {
    let text = outcome.map(|()| String::from_utf8_lossy(out.written_since(0)));
    let text = text
        .map_err(|error| RpcError::internal(format!("the reply could not be encoded: {error}")))?;
    Ok(Raw::new(&text, Kernel::detect()).into())
}

#[inline]
pub(super) fn no_arguments<'a>() -> Raw<'a> {
    Raw::new("{}", Kernel::portable())
}

/// The part of `params` at `range`, unless that is empty.
#[inline]
pub(super) fn part_of<'a>(params: Option<Raw<'a>>, range: &Range<usize>) -> Option<Raw<'a>> {
    let params = params.filter(|_| !range.is_empty())?;
    Some(Raw::new(&params.text()[range.clone()], params.kernel()))
}

impl fmt::Debug for Exchange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange")
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}
