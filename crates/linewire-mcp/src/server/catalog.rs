//! Everything that a server offers, as one value that connections share until it changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use linewire::Notification;
use serde_json::json;

use super::job::Run;
use super::registry::Registry;
use super::template::{Template, Variables};
use super::{Context, Failure, InlineCall, Task};
use crate::revision::MAX_URI;
use crate::types::{Object, Shaped, object};
use crate::{Prompt, Resource, ResourceContents, ResourceTemplate, Tool};

type Contents = Result<Vec<ResourceContents>, Failure>;
type Inline = dyn Fn(&mut InlineCall<'_>) -> Result<(), Failure> + Send + Sync;
type Read = dyn Fn(Context) -> Contents + Send + Sync;
type ReadMatch = dyn Fn(&Variables, Context) -> Contents + Send + Sync;
type Notified = dyn Fn(Notification<'_>) + Send + Sync;

pub(super) enum ToolHandler {
    Inline(Box<Inline>),
    Job(Run),
}

#[derive(Clone)]
pub(super) struct Catalog {
    pub tools: Registry<Tool, ToolHandler>,
    pub resources: Registry<Resource, Box<Read>>,
    pub templates: Registry<ResourceTemplate, (Template, Box<ReadMatch>)>,
    pub prompts: Registry<Prompt, Run>,
    pub methods: BTreeMap<String, Run>,
    pub notifications: BTreeMap<String, Arc<Notified>>,
    pub capabilities: Object,
    pub instructions: Option<String>,
    pub page_size: usize,
    pub spawn: Option<Arc<dyn Fn(Task) + Send + Sync>>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self {
            tools: Registry::default(),
            resources: Registry::default(),
            templates: Registry::default(),
            prompts: Registry::default(),
            methods: BTreeMap::new(),
            notifications: BTreeMap::new(),
            // A list that is empty now may be filled later, and capabilities are told only once.
            capabilities: object([
                ("tools", json!({"listChanged": true})),
                ("resources", json!({"listChanged": true, "subscribe": true})),
                ("prompts", json!({"listChanged": true})),
            ]),
            instructions: None,
            page_size: 1000,
            spawn: None,
        }
    }
}

impl Catalog {
    /// Reads the resource with the request's URI, or else the first template that matches it.
    pub fn read(&self, cx: &Context) -> Result<Object, Failure> {
        let uri = cx
            .uri()
            .filter(|uri| uri.len() <= MAX_URI)
            .ok_or_else(super::era::bad_uri)?;
        let (contents, mime_type) = if let Some(entry) = self.resources.get(uri) {
            ((entry.handler)(cx.clone())?, entry.listing.mime_type())
        } else {
            let mut templates = self.templates.iter();
            let (entry, variables) = templates
                .find_map(|entry| Some((entry, entry.handler.0.capture(uri, &[])?)))
                .ok_or_else(Failure::resource_not_found)?;
            (
                (entry.handler.1)(
                    &variables.map_err(linewire::RpcError::invalid_params)?,
                    cx.clone(),
                )?,
                entry.listing.mime_type(),
            )
        };
        let complete = |mut contents: ResourceContents| {
            if contents.uri().is_empty() {
                contents = contents.with("uri", uri);
            }
            match (contents.mime_type(), mime_type) {
                (None, Some(mime_type)) => contents.with_mime_type(mime_type),
                _ => contents,
            }
        };
        Ok(contents
            .into_iter()
            .map(complete)
            .collect::<Vec<_>>()
            .shape(cx.revision()))
    }
}
