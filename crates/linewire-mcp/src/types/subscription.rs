//! Changes on a server, and the choice of which to hear about.

use std::collections::BTreeSet;
use std::ops::Not;

use linewire::Raw;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The changes that a client wants to hear about. See [`Client::listen`](crate::Client::listen).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    #[serde(skip_serializing_if = "Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    prompts_list_changed: bool,
    #[serde(
        rename = "resourceSubscriptions",
        skip_serializing_if = "BTreeSet::is_empty"
    )]
    pub(crate) uris: BTreeSet<String>,
}

impl Filter {
    /// Lets nothing through.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets through changes to the lists of tools, resources and prompts.
    pub fn lists() -> Self {
        Self::new()
            .with(Change::Tools)
            .with(Change::Resources)
            .with(Change::Prompts)
    }

    /// Lets `change` through as well.
    #[must_use]
    pub fn with(mut self, change: Change) -> Self {
        match change {
            Change::Tools => self.tools_list_changed = true,
            Change::Resources => self.resources_list_changed = true,
            Change::Prompts => self.prompts_list_changed = true,
            Change::ResourceUpdated(uri) => drop(self.uris.insert(uri)),
            Change::Missed => {}
        }
        self
    }

    /// Whether `change` gets through.
    pub fn contains(&self, change: &Change) -> bool {
        match change {
            Change::Tools => self.tools_list_changed,
            Change::Resources => self.resources_list_changed,
            Change::Prompts => self.prompts_list_changed,
            Change::ResourceUpdated(uri) => self.uris.contains(uri),
            Change::Missed => true,
        }
    }
}

/// Something that changed on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools.
    Tools,
    /// The list of resources or of resource templates.
    Resources,
    /// The list of prompts.
    Prompts,
    /// The contents of the resource at this URI.
    ResourceUpdated(String),
    /// Anything may have changed: the server was restarted, or too many changes went unread. Every
    /// filter lets it through.
    Missed,
}

const LISTS: [(Change, &str); 3] = [
    (Change::Tools, "notifications/tools/list_changed"),
    (Change::Resources, "notifications/resources/list_changed"),
    (Change::Prompts, "notifications/prompts/list_changed"),
];
const UPDATED: &str = "notifications/resources/updated";

impl Change {
    pub(crate) fn to_notification(&self) -> Option<(&'static str, Value)> {
        match self {
            Self::ResourceUpdated(uri) => Some((UPDATED, json!({"uri": uri}))),
            list => LISTS
                .into_iter()
                .find(|(c, _)| c == list)
                .map(|(_, method)| (method, json!({}))),
        }
    }

    pub(crate) fn from_notification(method: &str, params: Option<Raw<'_>>) -> Option<Self> {
        if method == UPDATED {
            return Some(Self::ResourceUpdated(
                params?.get("uri").ok()??.as_str()?.chars().collect(),
            ));
        }
        LISTS
            .into_iter()
            .find(|(_, known)| *known == method)
            .map(|(change, _)| change)
    }
}
