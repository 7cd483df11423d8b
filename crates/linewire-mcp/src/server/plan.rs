//! Finds the handler for a request, and what that handler needs to know of it.

use std::ops::Range;
use std::sync::Arc;

use linewire::{Raw, RpcError};

use super::asking::Answers;
use super::exchange::{Arguments, Exchange, Way, no_arguments, part_of, resource_not_found};
use super::params::{Method, Params, quote, string};
use super::registry::{Entry, Registry};
use super::seal::Binding;
use super::state::{Details, Handler, Offers, Role, Server};
use super::template::normalize_uri;
use crate::revision::Revision;

/// A routed request. Its parts are ranges of its params, so it can outlive the line.
#[derive(Clone)]
pub(super) struct Plan {
    pub entry: Arc<Entry<Handler>>,
    pub method: Method,
    pub revision: Revision,
    pub arguments: Range<usize>,
    pub meta: Range<usize>,
}

impl Plan {
    /// It gives `None` if the user has no handler for this method.
    #[inline(always)]
    pub fn find(
        offers: &Offers,
        method: &str,
        params: &Params<'_>,
        details: &mut Option<Box<Details>>,
    ) -> Result<Option<Self>, RpcError> {
        let (entry, arguments) = match (offers.methods.get(method), params.method) {
            (Some(entry), kind) if method != "initialize" => {
                if kind == Method::ReadResource {
                    details.get_or_insert_default().uri = Some(params.uri()?.into());
                }
                (entry, params.all)
            }
            (_, Method::CallTool) => (find_named(&offers.tools, "tool", params)?, params.arguments),
            (_, Method::GetPrompt) => (
                find_named(&offers.prompts, "prompt", params)?,
                params.arguments,
            ),
            (_, Method::ReadResource) => (
                find_resource(offers, params, details.get_or_insert_default())?,
                None,
            ),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            entry: Arc::clone(entry),
            method: params.method,
            revision: params.revision,
            arguments: params.range_of(arguments),
            meta: params.range_of(params.meta),
        }))
    }

    /// The exchange through which the handler answers. `params` are those that the plan was made
    /// from, or `None` for the responder's own.
    #[inline(always)]
    pub fn exchange<'a>(
        &'a self,
        way: Way<'a>,
        params: Option<Raw<'a>>,
        server: &'a Server,
        details: Option<&'a Details>,
    ) -> Exchange<'a> {
        let mut exchange = Exchange::new(way, self.method, self.revision, &server.0.brief_info);
        exchange.arguments = match params {
            Some(_) => {
                Arguments::Borrowed(part_of(params, &self.arguments).unwrap_or_else(no_arguments))
            }
            None => Arguments::Kept(self.arguments.clone()),
        };
        match &self.entry.handler.role {
            Role::Tool(_, output) => exchange.output = output.as_ref(),
            Role::Resource { mime_type, .. } => {
                let uri = details.and_then(|details| details.uri.as_deref());
                exchange.resource = (uri.unwrap_or_default(), mime_type.as_deref());
            }
            Role::Prompt | Role::Method => {}
        }
        exchange
    }
}

/// The handler that `name` names, provided that `arguments` is an object or nothing.
#[inline(always)]
fn find_named<'r>(
    registry: &'r Registry<Handler>,
    noun: &str,
    params: &Params<'_>,
) -> Result<&'r Arc<Entry<Handler>>, RpcError> {
    let Some(name) = string(params.name) else {
        return Err(RpcError::invalid_params(
            "params.name must be a string of Unicode text",
        ));
    };
    let Some(entry) = registry.get(&name) else {
        return Err(RpcError::invalid_params(format!(
            "Unknown {noun}: {}",
            quote(&name)
        )));
    };
    if params.arguments.is_some_and(|raw| !raw.is_object()) {
        return Err(RpcError::invalid_params(
            "params.arguments must be an object",
        ));
    }
    Ok(entry)
}

/// The resource with the request's URI, or else the first template that matches it.
fn find_resource<'r>(
    offers: &'r Offers,
    params: &Params<'_>,
    details: &mut Details,
) -> Result<&'r Arc<Entry<Handler>>, RpcError> {
    let uri = details.uri.insert(params.uri()?.into());
    if let Some(entry) = offers.resources.get(&normalize_uri(uri)) {
        return Ok(entry);
    }
    for entry in offers.templates.iter() {
        if let Role::Resource {
            template: Some((template, any_path)),
            ..
        } = &entry.handler.role
            && let Some(variables) = template.capture(uri, any_path)
        {
            details.variables = Some(
                variables
                    .map_err(|cause| RpcError::invalid_params(format!("invalid URI: {cause}")))?,
            );
            return Ok(entry);
        }
    }
    Err(resource_not_found(uri, params.revision))
}

/// Takes the answers that a modern client has sent with its retry. Without a state that this server
/// sealed for this call, no question has been asked, and so nothing counts as an answer.
#[cold]
pub(super) fn read_answers(
    server: &Server,
    params: &Params<'_>,
    details: &mut Option<Box<Details>>,
) -> Result<(), RpcError> {
    let Some(method) = params.method.name_if_it_may_ask() else {
        return Ok(());
    };
    let responses = params.get("inputResponses")?;
    if responses.is_some_and(|responses| !responses.is_object()) {
        return Err(RpcError::invalid_params(
            "params.inputResponses must be an object",
        ));
    }
    if let Some(state) = params.get("requestState")? {
        let details = details.get_or_insert_default();
        let key = server.sealing_key().map_err(RpcError::internal)?;
        let call = Binding::new(method, &details.principal, params.all);
        details.answers = Answers::open(&key, &call, state, responses)?;
    }
    Ok(())
}
