//! Tools that run on the loop, and write their reply straight into the output.

use std::fmt;

use linewire::{JsonStr, Kernel, Payload, Raw, Request, RpcError};
use serde::{Deserialize, Serialize};

use super::job::completed;
use super::json_text::{JsonText, is_object};
use super::register::wrong_arguments;
use super::reply::Reason;
use super::{Failure, IntoReply, Server};
use crate::types::Shaped;
use crate::{Revision, ToolResult};

/// A [`JsonStr`] up to this length is copied between constant pieces of JSON, which is quicker than
/// encoding them. A longer one is not worth the copy.
const SHORT_TEXT: usize = 1024;

/// One call of an [inline tool](Server::inline_tool).
///
/// The first reply counts. A handler that returns `Ok` without one gives an empty result.
pub struct InlineCall<'a> {
    request: Option<Request<'a>>,
    arguments: Raw<'a>,
    revision: Revision,
    server: &'a Server,
    scratch: &'a mut String,
}

impl<'a> InlineCall<'a> {
    pub(super) fn scratch() -> String {
        String::with_capacity(2 * SHORT_TEXT)
    }

    #[inline]
    pub(super) fn serve(
        request: Request<'a>,
        arguments: Option<Raw<'a>>,
        revision: Revision,
        server: &'a Server,
        scratch: &'a mut String,
        handler: impl Fn(&mut Self) -> Result<(), Failure>,
    ) {
        let arguments = arguments.filter(|raw| raw.is_object());
        let arguments = arguments.unwrap_or_else(|| Raw::new("{}", Kernel::portable()));
        let mut call = Self {
            request: Some(request),
            arguments,
            revision,
            server,
            scratch,
        };
        match handler(&mut call) {
            Ok(()) if call.request.is_none() => {}
            Ok(()) => call.send([(); 0], None::<()>),
            Err(failure) => call.fail(failure),
        }
    }

    /// The revision that this request is in.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Decodes the arguments. `T` may borrow its strings, whether or not they had escapes.
    ///
    /// # Errors
    /// If they do not fit `T`, in which case the failure names the field; or after the reply.
    pub fn arguments<T: Deserialize<'a>>(&mut self) -> Result<T, Failure> {
        let request = self.request.as_mut().ok_or("the call has been answered")?;
        request.decode_part(self.arguments).map_err(wrong_arguments)
    }

    /// The arguments as they came, not yet parsed.
    pub fn raw_arguments(&self) -> Raw<'a> {
        self.arguments
    }

    /// One string argument, checked but still escaped. Nothing else is read, and
    /// [`reply_text`](Self::reply_text) writes it back as it is.
    ///
    /// # Errors
    /// If the argument is missing or no string.
    #[inline]
    pub fn string(&self, name: &str) -> Result<JsonStr<'a>, Failure> {
        match self.arguments.get(name) {
            Ok(Some(raw)) => raw.as_str().ok_or_else(|| no_string(name, raw)),
            Ok(None) => Err(format!("invalid arguments: missing field `{name}`").into()),
            Err(error) => Err(RpcError::from(error).into()),
        }
    }

    /// Answers with one block of text.
    #[inline]
    pub fn reply_text(&mut self, text: impl Text) {
        match text.as_json().filter(|json| json.len() <= SHORT_TEXT) {
            Some(json) => self.send_short_text(json),
            None => self.send([TextBlock::new(text)], None::<()>),
        }
    }

    /// Answers with `value`, both as structured content and as JSON text.
    pub fn reply_structured(&mut self, value: &impl Serialize) {
        let structured = match is_object(value) {
            Ok(is_object) => self.revision.has_structured(is_object),
            Err(error) => return self.fail(error.into()),
        };
        let content = [TextBlock::new(JsonText(value))];
        self.send(content, structured.then_some(value));
    }

    /// Answers with anything that a pooled tool may return. Unlike the other replies, it allocates.
    pub fn reply(&mut self, reply: impl IntoReply<ToolResult>) {
        match reply.into_reply() {
            Ok(result) => {
                let result = completed(result.shape(self.revision), self.revision, self.server);
                self.request
                    .take()
                    .into_iter()
                    .for_each(|request| request.reply(&result));
            }
            Err(failure) => self.fail(failure),
        }
    }

    #[inline]
    fn send(&mut self, content: impl Serialize, structured_content: Option<impl Serialize>) {
        let meta = self
            .revision
            .is_modern()
            .then_some(&self.server.0.result_meta);
        if let Some(request) = self.request.take() {
            request.reply(&Blocks {
                content,
                structured_content,
                result_type: meta.map(|_| "complete"),
                meta,
            });
        }
    }

    /// Writes the same bytes as `send`. `json` is one checked JSON string.
    #[inline]
    fn send_short_text(&mut self, json: &str) {
        let Some(request) = self.request.take() else {
            return;
        };
        let result = &mut *self.scratch;
        result.clear();
        result.push_str(r#"{"content":[{"type":"text","text":"#);
        result.push_str(json);
        if self.revision.is_modern() {
            result.push_str(r#"}],"resultType":"complete","_meta":"#);
            result.push_str(self.server.0.result_meta.text());
            result.push('}');
        } else {
            result.push_str("}]}");
        }
        request.reply(&Raw::new(result, self.arguments.kernel()).to_json_unchecked());
    }

    #[cold]
    fn fail(&mut self, failure: Failure) {
        let error = match *failure.0 {
            Reason::Text(text) => return self.reply(ToolResult::error(text)),
            Reason::Rpc(error) => error,
            _ => RpcError::internal("an inline tool cannot ask for input"),
        };
        if let Some(request) = self.request.take() {
            request.fail(error);
        }
    }
}

#[cold]
fn no_string(name: &str, found: Raw<'_>) -> Failure {
    match found.validate() {
        Ok(_) => format!("invalid arguments: {name}: expected a string").into(),
        Err(error) => RpcError::new(
            RpcError::PARSE_ERROR,
            format!("invalid params: {name}: {error}"),
        )
        .into(),
    }
}

impl fmt::Debug for InlineCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InlineCall")
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}

/// What [`InlineCall::reply_text`] takes: a `str`, a `String`, a [`JsonStr`] or `format_args!`.
pub trait Text: Serialize + sealed::Sealed {}

impl<T: Serialize + sealed::Sealed + ?Sized> Text for T {}

mod sealed {
    pub trait Sealed {
        /// The text as a checked JSON string, if it is one already.
        fn as_json(&self) -> Option<&str> {
            None
        }
    }

    impl Sealed for str {}
    impl Sealed for String {}
    impl Sealed for std::fmt::Arguments<'_> {}

    impl Sealed for linewire::JsonStr<'_> {
        #[inline]
        fn as_json(&self) -> Option<&str> {
            Some(linewire::JsonStr::as_json(self).text())
        }
    }

    impl<T: Sealed + ?Sized> Sealed for &T {
        fn as_json(&self) -> Option<&str> {
            T::as_json(self)
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blocks<'a, C, S> {
    content: C,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a Payload>,
}

#[derive(Serialize)]
struct TextBlock<T> {
    r#type: &'static str,
    text: T,
}

impl<T> TextBlock<T> {
    fn new(text: T) -> Self {
        Self {
            r#type: "text",
            text,
        }
    }
}
