//! Tools that borrow their arguments from the line, and write their reply straight into the output.

use std::fmt;

use linewire::{JsonStr, Kernel, Raw, RpcError};
use serde::{Deserialize, Serialize};

use super::exchange::{Exchange, Way};
use super::failure::Failure;
use super::middleware::run_wrapped;
use super::returns::IntoReply;
use crate::revision::Revision;
use crate::schema::{InputRules, Member};
use crate::types::ToolResult;

const REMEMBERED_ARGUMENTS: usize = 4;

/// One call of an [inline tool](crate::Server::inline_tool).
///
/// The first reply counts. A handler that returns `Ok` without one gives an empty result.
pub struct InlineCall<'a> {
    pub(super) exchange: Exchange<'a>,
    arguments: Raw<'a>,
    /// Some arguments that the schema's check has found already.
    listed: [Option<Member<'a>>; REMEMBERED_ARGUMENTS],
    /// The rules that a member sent under an alias has yet to be held to. Only its type knows those.
    alias_rules: Option<&'a InputRules>,
}

/// Holds the arguments to `rules`, and then runs `handler`.
#[inline(always)]
pub(super) fn serve(
    call: &mut InlineCall<'_>,
    rules: &InputRules,
    is_lenient: impl FnOnce() -> bool,
    handler: &impl Fn(&mut InlineCall<'_>) -> Result<(), Failure>,
) {
    if rules.passes_plainly(call.arguments, &mut call.listed) {
        run(call, handler);
    } else {
        mend_and_run(call, rules, is_lenient(), handler);
    }
}

fn mend_and_run(
    call: &mut InlineCall<'_>,
    rules: &InputRules,
    is_lenient: bool,
    handler: &dyn Fn(&mut InlineCall<'_>) -> Result<(), Failure>,
) {
    match rules.mend(call.arguments, is_lenient) {
        Ok(mended) => {
            let mended = mended.as_ref().map(|text| Raw::new(text, Kernel::detect()));
            let arguments = mended.unwrap_or(call.arguments);
            let mut call = InlineCall::new(call.exchange.take(), arguments);
            call.alias_rules = Some(rules);
            run(&mut call, handler);
        }
        Err(refusal) => call.exchange.fail(Failure::of_tool_arguments(refusal)),
    }
}

#[inline(always)]
fn run(
    call: &mut InlineCall<'_>,
    handler: &(impl Fn(&mut InlineCall<'_>) -> Result<(), Failure> + ?Sized),
) {
    match run_wrapped(&mut [], || handler(call)) {
        Some(Ok(())) if call.exchange.way.is_none() => {}
        Some(Ok(())) => call.reply(()),
        Some(Err(failure)) => call.exchange.fail(failure),
        None => call.exchange.fail(Failure::panicked()),
    }
}

impl<'a> InlineCall<'a> {
    #[inline(always)]
    pub(super) fn new(exchange: Exchange<'a>, arguments: Raw<'a>) -> Self {
        Self {
            exchange,
            arguments,
            listed: [None; REMEMBERED_ARGUMENTS],
            alias_rules: None,
        }
    }

    /// The revision that this request is in.
    pub fn revision(&self) -> Revision {
        self.exchange.revision
    }

    /// Decodes the arguments. `T` may borrow its strings, whether or not they had escapes.
    ///
    /// # Errors
    /// If they do not fit `T`, in which case the failure names the field; or after the reply.
    pub fn arguments<T: Deserialize<'a>>(&mut self) -> Result<T, Failure> {
        let Some(Way::Now(request)) = &mut self.exchange.way else {
            return Err("the call has been answered".into());
        };
        let mut renamed = None;
        if let Some(rules) = self.alias_rules {
            let decode = &mut |raw: Raw<'_>| request.decode_part::<T>(raw).map(drop);
            let checked = rules.check_aliases(self.arguments, decode);
            renamed = checked.map_err(Failure::of_tool_arguments)?;
        }
        let renamed = renamed
            .as_ref()
            .map(|text| Raw::new(text, self.arguments.kernel()));
        request
            .decode_part(renamed.unwrap_or(self.arguments))
            .map_err(|error| match error.is_syntax() {
                true => RpcError::from(error).into(),
                false => format!("invalid arguments: {error}").into(),
            })
    }

    /// The arguments as JSON text.
    pub fn raw_arguments(&self) -> Raw<'a> {
        self.arguments
    }

    /// One string argument, still escaped. [`reply_text`](Self::reply_text) writes it back as it is.
    ///
    /// # Errors
    /// If the argument is missing or is not a string.
    #[inline]
    pub fn string(&self, name: &str) -> Result<JsonStr<'a>, Failure> {
        let refuse =
            |cause: &dyn fmt::Display| Failure::from(format!("invalid arguments: {cause}"));
        let listed = self.listed.iter().flatten().find(|(key, _)| *key == name);
        match listed.map_or_else(|| self.arguments.get(name), |(_, value)| Ok(Some(*value))) {
            Ok(Some(raw)) => raw
                .as_str()
                .ok_or_else(|| refuse(&format_args!("{name}: expected a string"))),
            Ok(None) => Err(refuse(&format_args!("missing field `{name}`"))),
            Err(error) => Err(refuse(&error)),
        }
    }

    /// Answers with one block of text.
    #[inline]
    pub fn reply_text(&mut self, text: impl Text) {
        let sent = self.exchange.send_text(&text);
        self.settle(sent);
    }

    /// Answers with `value`, both as structured content and as JSON text.
    pub fn reply_structured(&mut self, value: &impl Serialize) {
        let sent = self.exchange.send_structured(value);
        self.settle(sent);
    }

    /// Answers with anything that a pooled tool may return.
    pub fn reply(&mut self, reply: impl IntoReply<ToolResult>) {
        let sent = reply.send(&mut self.exchange);
        self.settle(sent);
    }

    #[inline]
    fn settle(&mut self, sent: Result<(), Failure>) {
        if let Err(failure) = sent {
            self.exchange.fail(failure);
        }
    }
}

impl fmt::Debug for InlineCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InlineCall")
            .field("arguments", &self.arguments)
            .finish_non_exhaustive()
    }
}

/// What [`InlineCall::reply_text`] takes: a `str`, a `String`, a [`JsonStr`] or `format_args!`.
pub trait Text: Serialize + sealed::Sealed {}

impl<T: Serialize + sealed::Sealed + ?Sized> Text for T {}

mod sealed {
    pub trait Sealed {}

    impl Sealed for str {}
    impl Sealed for String {}
    impl Sealed for std::fmt::Arguments<'_> {}
    impl Sealed for linewire::JsonStr<'_> {}
    impl<T: Sealed + ?Sized> Sealed for &T {}
}
