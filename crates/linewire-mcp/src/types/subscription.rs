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

    /// The part of this filter that a server with these capabilities promises to report.
    pub(crate) fn declared_in(&self, capabilities: Option<Raw<'_>>) -> Self {
        let declares = |kind, flag| is_true(member(capabilities, kind), flag);
        let takes_uris = declares("resources", "subscribe");
        Self {
            tools_list_changed: self.tools_list_changed && declares("tools", "listChanged"),
            resources_list_changed: self.resources_list_changed
                && declares("resources", "listChanged"),
            prompts_list_changed: self.prompts_list_changed && declares("prompts", "listChanged"),
            uris: self.uris.iter().filter(|_| takes_uris).cloned().collect(),
        }
    }

    /// The part of this filter that the filter in an acknowledgement has too.
    pub(crate) fn honoured_in(&self, theirs: Option<Raw<'_>>) -> Self {
        let uris = member(theirs, "resourceSubscriptions");
        let uris = uris.iter().flat_map(Raw::elements).flatten();
        let uris = uris.filter_map(|uri| Some(uri.as_str()?.to_string()));
        Self {
            tools_list_changed: self.tools_list_changed && is_true(theirs, "toolsListChanged"),
            resources_list_changed: self.resources_list_changed
                && is_true(theirs, "resourcesListChanged"),
            prompts_list_changed: self.prompts_list_changed
                && is_true(theirs, "promptsListChanged"),
            uris: uris.filter(|uri| self.uris.contains(uri)).collect(),
        }
    }

    /// The part of this filter that `other` lacks.
    pub(crate) fn without(&self, other: &Self) -> Self {
        Self {
            tools_list_changed: self.tools_list_changed && !other.tools_list_changed,
            resources_list_changed: self.resources_list_changed && !other.resources_list_changed,
            prompts_list_changed: self.prompts_list_changed && !other.prompts_list_changed,
            uris: &self.uris - &other.uris,
        }
    }
}

fn member<'a>(object: Option<Raw<'a>>, key: &str) -> Option<Raw<'a>> {
    object?.get(key).ok()?
}

fn is_true(object: Option<Raw<'_>>, key: &str) -> bool {
    member(object, key).is_some_and(|flag| flag.text() == "true")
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
