//! Turns the words of the command line into a method and its params.

use std::collections::BTreeMap;

use linewire_mcp::Revision;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::exit::Failure;
use crate::params;

/// Methods that the modern era has dropped.
const LEGACY_ONLY: [&str; 5] = [
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
];

#[derive(Debug)]
pub struct Request {
    /// A method, or a tool.
    pub name: String,
    /// Whether the user has said that it is a tool, by `tools/call NAME`.
    is_tool: bool,
    params: Params,
}

/// What the server's list of tools says of a name.
#[derive(Debug, Default)]
pub struct Listing {
    /// The tool of that name, as JSON.
    pub tool: Option<String>,
    /// The first names of other tools.
    pub names: Vec<String>,
    pub has_failed: bool,
}

#[derive(Debug)]
enum Params {
    Json(Box<RawValue>),
    Pairs(BTreeMap<String, Given>),
}

#[derive(Debug)]
enum Given {
    /// `key=text`, whose type is still open.
    Text(String),
    /// `key:=json`.
    Json(Box<RawValue>),
}

fn is_json(word: &str) -> bool {
    word == "-" || word.trim_start().starts_with(['{', '[', '@'])
}

impl Request {
    pub fn parse(method: &str, words: &[String]) -> Result<Self, Failure> {
        let (name, is_tool, words) = match words {
            [tool, rest @ ..]
                if method == "tools/call" && !is_json(tool) && !tool.contains('=') =>
            {
                (tool.as_str(), true, rest)
            }
            _ => (method, false, words),
        };
        let params = match words {
            [word] if is_json(word) => Params::Json(params::object(word)?),
            _ => Params::Pairs(pairs(words)?),
        };
        Ok(Self {
            name: name.to_owned(),
            is_tool,
            params,
        })
    }

    fn is_legacy_only(&self) -> bool {
        !self.is_tool && LEGACY_ONLY.contains(&self.name.as_str())
    }

    /// The revisions in which this call can be made.
    pub fn revisions(&self) -> Vec<Revision> {
        let all = Revision::ALL.iter().copied();
        all.filter(|revision| !(revision.is_modern() && self.is_legacy_only()))
            .collect()
    }

    /// Whether the server's list of tools is needed to make sense of it.
    pub fn may_be_tool(&self) -> bool {
        self.is_tool || !(self.name.contains('/') || self.is_legacy_only())
    }

    /// The keys of `KEY=VALUE`, whose types the tool's schema decides.
    pub fn untyped_keys(&self) -> Vec<String> {
        let Params::Pairs(pairs) = &self.params else {
            return Vec::new();
        };
        let untyped = pairs
            .iter()
            .filter(|(_, given)| matches!(given, Given::Text(_)));
        untyped.map(|(key, _)| key.clone()).collect()
    }

    /// The method and its params. A name that a whole list of tools lacks is a method. The values
    /// of the keys in `strings` stay strings.
    pub fn resolve(&self, listing: &Listing, strings: &[String]) -> (&str, Box<RawValue>) {
        #[derive(Serialize)]
        struct Call<'a> {
            name: &'a str,
            arguments: Box<RawValue>,
        }
        let arguments = match &self.params {
            Params::Json(json) => json.clone(),
            Params::Pairs(pairs) => {
                let typed = pairs
                    .iter()
                    .map(|(key, given)| (key, given.typed(strings.contains(key))));
                raw(&typed.collect::<BTreeMap<_, _>>())
            }
        };
        let name = &self.name;
        match self.is_tool || listing.tool.is_some() || listing.has_failed {
            true => ("tools/call", raw(&Call { name, arguments })),
            false => (name, arguments),
        }
    }
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("strings and JSON always encode")
}

fn pairs(words: &[String]) -> Result<BTreeMap<String, Given>, Failure> {
    let mut pairs = BTreeMap::new();
    for word in words {
        let pair = word.split_once('=');
        let Some((key, text)) = pair.filter(|(key, _)| !key.is_empty() && !is_json(key)) else {
            return Err(Failure::usage(format!("expected KEY=VALUE, not {word}"))
                .note("JSON must be one quoted word, and the server's command follows --"));
        };
        let (key, given) = match key.strip_suffix(':') {
            None => (key, Given::Text(text.to_owned())),
            Some(key) => match serde_json::from_str(text) {
                Ok(json) => (key, Given::Json(json)),
                Err(error) => {
                    let message = format!("the value of {key} is not valid JSON: {error}");
                    return Err(Failure::usage(message));
                }
            },
        };
        if pairs.insert(key.to_owned(), given).is_some() {
            return Err(Failure::usage(format!("{key} is given twice"))
                .note(format!("a list is written as '{key}:=[1, 2]'")));
        }
    }
    Ok(pairs)
}

impl Given {
    /// Text stays a string if the schema takes one there, and else is JSON if it reads as that.
    fn typed(&self, is_string: bool) -> Box<RawValue> {
        match self {
            Self::Json(json) => json.clone(),
            Self::Text(text) if is_string => raw(text),
            Self::Text(text) => serde_json::from_str(text).unwrap_or_else(|_| raw(text)),
        }
    }
}
