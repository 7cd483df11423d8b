//! Everything that a server offers.

use std::collections::BTreeMap;
use std::sync::Arc;

use linewire::Notification;
use serde_json::json;

use super::executor::Task;
use super::registry::Registry;
use crate::types::{Change, Object, object};

type OnNotification = dyn Fn(Notification<'_>) + Send + Sync;

/// `H` is a handler, and `M` one piece of middleware.
pub(super) struct Catalog<H, M> {
    pub tools: Registry<H>,
    pub resources: Registry<H>,
    pub templates: Registry<H>,
    pub prompts: Registry<H>,
    /// Handlers of whole methods. These are never listed.
    pub methods: Registry<H>,
    pub middleware: Vec<M>,
    pub notifications: BTreeMap<String, Arc<OnNotification>>,
    pub capabilities: Object,
    pub instructions: Option<String>,
    pub page_size: usize,
    pub spawn: Option<Arc<dyn Fn(Task) + Send + Sync>>,
}

impl<H, M> Default for Catalog<H, M> {
    fn default() -> Self {
        Self {
            tools: Registry::default(),
            resources: Registry::default(),
            templates: Registry::default(),
            prompts: Registry::default(),
            methods: Registry::default(),
            middleware: Vec::new(),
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

impl<H, M> Catalog<H, M> {
    /// Whether the capabilities say that this kind of change is announced.
    pub fn announces(&self, change: &Change) -> bool {
        let (capability, flag) = match change {
            Change::Tools => ("tools", "listChanged"),
            Change::Resources => ("resources", "listChanged"),
            Change::Prompts => ("prompts", "listChanged"),
            Change::ResourceUpdated(_) => ("resources", "subscribe"),
            Change::Missed => return false,
        };
        (self.capabilities.get(capability)).is_some_and(|declared| declared[flag] == true)
    }
}
