//! What the judge needs to remember of a request until its result comes.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use linewire_core::Raw;
use linewire_mcp::Revision;
use linewire_mcp::internal::meta;

use super::rules::RESULTS;
use super::shape::Member;
use crate::json::{member, nested, raw, string};

/// The methods by which a server asks a client for input, and the capability that each needs.
pub const INPUT_METHODS: [(&str, &str); 3] = [
    ("elicitation/create", "elicitation"),
    ("sampling/createMessage", "sampling"),
    ("roots/list", "roots"),
];

/// A request, in a fixed size however long its params are.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// The rule for its result, if MCP defines the method.
    pub(super) rule: Option<&'static Member>,
    /// The revision that the request itself names.
    pub(super) revision: Option<Revision>,
    /// The [`name_key`] of the tool that it calls.
    pub(super) tool: Option<u64>,
    pub(super) has_cursor: bool,
    /// Whether a task or an extension may give the result a shape that is unknown here.
    pub(super) is_extended: bool,
    /// For each of [`INPUT_METHODS`], whether the request says that the client lacks it.
    pub(super) lacks: [bool; 3],
}

impl Question {
    pub fn new(method: &str, params: Option<Raw<'_>>) -> Self {
        let params = params.unwrap_or(raw("{}"));
        let members = params.get_many(["_meta", "protocolVersion", "name", "cursor", "task"]);
        let [meta, offered, name, cursor, task] = members.unwrap_or_default();
        let in_meta = |key| member(meta?, key);
        let capabilities = in_meta(meta::CAPABILITIES);
        let revision = in_meta(meta::VERSION).or(offered).and_then(string);
        Self {
            rule: RESULTS.iter().find(|rule| rule.name == method),
            revision: revision.and_then(|name| Revision::from_name(&name)),
            tool: name.and_then(string).map(|name| name_key(&name)),
            has_cursor: cursor.is_some(),
            is_extended: task
                .or(capabilities.and_then(|it| member(it, "extensions")))
                .is_some(),
            lacks: INPUT_METHODS
                .map(|(_, needed)| capabilities.is_some_and(|it| nested(it, &[needed]).is_none())),
        }
    }
}

/// A hash that stands for a tool's name, so that a long name costs no memory.
pub(super) fn name_key(name: &str) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(name)
}
