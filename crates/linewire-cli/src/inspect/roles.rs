//! Who may send what in MCP.

use std::fmt;

use linewire_core::{Message, Raw};
use serde::Serialize;

use crate::recording::Stream;

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn of(stream: Stream) -> Option<Self> {
        match stream {
            Stream::Client => Some(Self::Client),
            Stream::Server => Some(Self::Server),
            Stream::Stderr => None,
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    /// The only side that sends a method, if there is one.
    pub fn sending(method: &str) -> Option<Self> {
        match method {
            "initialize"
            | "server/discover"
            | "subscriptions/listen"
            | "tools/list"
            | "tools/call"
            | "prompts/list"
            | "prompts/get"
            | "resources/list"
            | "resources/templates/list"
            | "resources/read"
            | "resources/subscribe"
            | "resources/unsubscribe"
            | "completion/complete"
            | "logging/setLevel"
            | "notifications/initialized"
            | "notifications/roots/list_changed" => Some(Self::Client),
            "roots/list"
            | "sampling/createMessage"
            | "elicitation/create"
            | "notifications/message"
            | "notifications/elicitation/complete"
            | "notifications/subscriptions/acknowledged"
            | "notifications/tools/list_changed"
            | "notifications/prompts/list_changed"
            | "notifications/resources/list_changed"
            | "notifications/resources/updated" => Some(Self::Server),
            _ => None,
        }
    }
}

/// Whether a result is shaped like one of roots, sampling or elicitation.
pub fn answers_a_server(result: Raw<'_>) -> bool {
    matches!(
        result.get_many(["roots", "model", "role", "action"]),
        Ok([Some(_), ..] | [_, Some(_), Some(_), _] | [.., Some(_)])
    )
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Client => "client",
            Self::Server => "server",
        })
    }
}

/// Follows a connection's era, on which the rules for directions depend.
#[derive(Debug, Default)]
pub struct DirectionRules {
    initialized: bool,
    modern: bool,
}

impl DirectionRules {
    /// Takes note of a message, and says why `from` may not send it, if so.
    pub fn check(
        &mut self,
        from: Side,
        message: &Message<'_>,
        method: Option<&str>,
    ) -> Option<String> {
        if let (Side::Client, Message::Request { params, .. }) = (from, message) {
            self.initialized |= method == Some("initialize");
            // A probe alone settles nothing: the client may yet fall back.
            self.modern = !self.initialized
                && (self.modern || method != Some("server/discover") && is_modern(*params));
        }
        if let Some(method) = method
            && Side::sending(method) == Some(from.other())
        {
            return Some(format!("only a {} sends {method}", from.other()));
        }
        match (from, message) {
            _ if !self.modern => None,
            (Side::Server, Message::Request { .. }) => {
                Some("in the modern era a server sends no requests".to_owned())
            }
            (Side::Client, Message::Result { .. } | Message::Error { .. }) => {
                Some("in the modern era a client sends no responses".to_owned())
            }
            _ => None,
        }
    }
}

fn is_modern(params: Option<Raw<'_>>) -> bool {
    let version = || {
        let meta = params?.get("_meta").ok()??;
        meta.get(linewire_mcp::internal::meta::VERSION).ok()?
    };
    version().is_some()
}
