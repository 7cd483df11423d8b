//! A request as middleware sees it, and what middleware leaves with it.

use std::borrow::Cow;
use std::fmt;

use linewire::internal::shield;
use linewire::{Payload, Raw, RpcError};
use serde::Serialize;

use super::exchange::ReplyHook;
use super::extensions::Extensions;
use super::failure::Failure;
use super::params::string;

type Around = Box<dyn FnMut(&mut dyn FnMut()) + Send>;

/// A request on its way to its handler. See [`Server::middleware`](crate::Server::middleware).
pub struct Incoming<'a> {
    method: &'a str,
    params: Option<Raw<'a>>,
    pub(super) changed_params: Option<Payload>,
    pub(super) extensions: Extensions,
    pub(super) principal: String,
    pub(super) hooks: Hooks,
}

/// What middleware has asked to be called for during one request.
#[derive(Default)]
pub(super) struct Hooks {
    pub around: Vec<Around>,
    pub on_reply: Vec<ReplyHook>,
}

impl<'a> Incoming<'a> {
    pub(super) fn new(method: &'a str, params: Option<Raw<'a>>, extensions: Extensions) -> Self {
        Self {
            method,
            params,
            changed_params: None,
            extensions,
            principal: String::new(),
            hooks: Hooks::default(),
        }
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The name of the tool or prompt that is asked for.
    pub fn name(&self) -> Option<Cow<'_, str>> {
        string(self.params()?.get("name").ok()?)
    }

    /// The params, as earlier middleware left them. They are valid JSON.
    pub fn params(&self) -> Option<Raw<'_>> {
        self.changed_params
            .as_ref()
            .map(Payload::as_raw)
            .or(self.params)
    }

    /// Replaces the params, `_meta` included. The request is routed by the new ones.
    ///
    /// # Errors
    /// If they cannot be encoded.
    pub fn set_params(&mut self, params: &(impl Serialize + ?Sized)) -> Result<(), Failure> {
        self.changed_params = Some(Payload::encode(params)?);
        Ok(())
    }

    /// The values that go to later middleware and to the handler's
    /// [`Context::extension`](crate::Context::extension).
    pub fn extensions(&mut self) -> &mut Extensions {
        &mut self.extensions
    }

    /// Names the authenticated caller. The state of a call with several rounds is then accepted
    /// from the same caller only.
    pub fn set_principal(&mut self, principal: &str) {
        self.principal = principal.to_owned();
    }

    /// Wraps the handler, on whichever thread runs it. `wrapper` must call the function that it is
    /// given. For an async handler it wraps each poll.
    pub fn around(&mut self, wrapper: impl FnMut(&mut dyn FnMut()) + Send + 'static) {
        self.hooks.around.push(Box::new(wrapper));
    }

    /// Shows `hook` the result or the error just before it is sent, and lets it change either. It
    /// runs on the thread that answers. A call that is cancelled before it has a reply drops it.
    pub fn on_reply(&mut self, hook: impl FnOnce(&mut Result<Payload, RpcError>) + Send + 'static) {
        self.hooks.on_reply.push(Box::new(hook));
    }
}

impl fmt::Debug for Incoming<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}

/// Runs the user's code inside its wrappers. It gives `None` if the code panicked or was not run.
#[inline(always)]
pub(super) fn run_wrapped<T>(around: &mut [Around], code: impl FnOnce() -> T) -> Option<T> {
    fn nest(around: &mut [Around], code: &mut dyn FnMut()) {
        match around.split_first_mut() {
            Some((outer, inner)) => outer(&mut || nest(inner, code)),
            None => code(),
        }
    }
    let (mut code, mut outcome) = (Some(code), None);
    let mut run_once = || {
        code.take()
            .into_iter()
            .for_each(|code| outcome = Some(code()))
    };
    shield(|| {
        if around.is_empty() {
            run_once()
        } else {
            nest(around, &mut run_once)
        }
    });
    outcome
}
