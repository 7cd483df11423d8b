//! What each message of a server must look like, given what it was asked.

use linewire::{Id, Notification, Request};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::reference::{self, is_id};

const MODERN: &str = "2026-07-28";
const ERROR_CODES: [&str; 8] = [
    "-32700", "-32600", "-32601", "-32602", "-32603", "-32002", "-32021", "-32022",
];

#[derive(Default)]
pub(super) struct Log {
    requests: Vec<Asked>,
    cancelled: Vec<String>,
    pub(super) has_panicked: bool,
    /// The last `requestState` that the server sent, as JSON.
    pub(super) last_state: String,
}

struct Asked {
    id: String,
    method: String,
    is_modern: bool,
    progress_token: Option<String>,
    answers: usize,
}

/// Text stays text, since ids and echoed strings may hold what a `serde_json::Value` cannot.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    jsonrpc: &'a str,
    id: Member<'a>,
    method: Member<'a>,
    params: Member<'a>,
    result: Member<'a>,
    error: Member<'a>,
}

/// Unlike an `Option`, it tells null from an absent member.
#[derive(Default)]
struct Member<'a>(Option<&'a str>);

impl<'de: 'a, 'a> Deserialize<'de> for Member<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(from).map(|raw| Self(Some(raw.get())))
    }
}

/// An object whose keys the server chose, so that none has an escape.
#[derive(Debug)]
struct Object<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Object<'a> {
    fn new(json: &'a str) -> Self {
        Self(reference::members(json).unwrap_or_else(|| panic!("no object: {json}")))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        let mut found = self
            .0
            .iter()
            .filter(|(key, _)| &key[1..key.len() - 1] == name);
        let first = found.next();
        assert!(found.next().is_none(), "{name} is repeated in {self:?}");
        first.map(|&(_, value)| value)
    }

    /// Each of these members must be there, with a value that starts as given.
    #[track_caller]
    fn require(&self, members: &[(&str, char)]) {
        for &(name, first) in members {
            assert!(
                self.get(name).is_some_and(|value| value.starts_with(first)),
                "no {name} in {self:?}"
            );
        }
    }
}

fn is_same_id(one: &str, other: &str) -> bool {
    Id::parse(one) == Id::parse(other)
}

impl Log {
    pub(super) fn request(&mut self, request: &Request<'_>) {
        let meta = |key| request.params()?.get("_meta").ok()??.get(key).ok()?;
        let version = meta("io.modelcontextprotocol/protocolVersion").and_then(|raw| raw.as_str());
        self.requests.push(Asked {
            id: request.id().text().into(),
            method: request.method().into(),
            is_modern: request.method() != "initialize"
                && version.is_some_and(|name| name == MODERN),
            progress_token: meta("progressToken").map(|raw| raw.text().into()),
            answers: 0,
        });
    }

    pub(super) fn notification(&mut self, notification: &Notification<'_>) {
        if notification.method() == "notifications/cancelled" {
            let id = notification
                .params()
                .and_then(|params| params.get("requestId").ok()?);
            self.cancelled.extend(id.map(|id| id.text().into()));
        }
    }

    /// Takes output as soon as it is written, so that no later request can be taken for its cause.
    pub(super) fn output(&mut self, output: &str) {
        assert!(!self.has_panicked, "the server's handler panicked");
        assert!(!output.contains('\r') && (output.is_empty() || output.ends_with('\n')));
        for line in output.lines() {
            let messages = match line.starts_with('[') {
                true => serde_json::from_str(line),
                false => serde_json::from_str(line).map(|only| vec![only]),
            };
            let messages = messages.unwrap_or_else(|error| panic!("{error}: {line}"));
            assert!(!messages.is_empty());
            messages
                .into_iter()
                .for_each(|message| self.message(message, line));
        }
    }

    pub(super) fn finish(self) {
        for asked in &self.requests {
            let was_cancelled = self.cancelled.iter().any(|id| is_same_id(id, &asked.id));
            assert!(
                asked.answers > 0 || was_cancelled,
                "{} was not answered",
                asked.id
            );
        }
    }

    fn message(&mut self, message: Message<'_>, json: &str) {
        let Message {
            jsonrpc,
            id,
            method,
            params,
            result,
            error,
        } = message;
        let [id, method, params, result, error] =
            [id, method, params, result, error].map(|member| member.0);
        assert!(jsonrpc == "2.0" && id.is_none_or(is_id), "{json}");
        match (method, id, result, error) {
            (Some(method), _, None, None) => {
                self.call(method.trim_matches('"'), id.is_some(), params)
            }
            (None, Some(id), Some(result), None) if params.is_none() => self.result(id, result),
            (None, _, None, Some(error)) if params.is_none() => {
                let error = Object::new(error);
                error.require(&[("message", '"')]);
                assert!(
                    error
                        .get("code")
                        .is_some_and(|code| ERROR_CODES.contains(&code)),
                    "{json}"
                );
                assert!(
                    !error
                        .get("message")
                        .unwrap()
                        .starts_with("\"the handler panicked"),
                    "{json}"
                );
                // The engine also refuses lines that never reach the handler.
                let mut open = self.requests.iter_mut().filter(|asked| asked.answers == 0);
                if let Some(asked) = open.find(|asked| Some(&*asked.id) == id) {
                    asked.answers += 1;
                }
            }
            _ => panic!("no message: {json}"),
        }
    }

    fn call(&self, method: &str, has_id: bool, params: Option<&str>) {
        assert_eq!(has_id, method == "roots/list", "{method}");
        let params = Object::new(params.unwrap_or("{}"));
        let open = || {
            self.requests
                .iter()
                .filter(|asked| asked.answers == 0 || self.is_shared(&asked.id))
        };
        match method {
            "roots/list" => assert!(
                open().any(|asked| !asked.is_modern),
                "asked a modern client"
            ),
            "notifications/progress" => {
                let token = params.get("progressToken").filter(|token| is_id(token));
                assert!(
                    token.is_some() && open().any(|asked| asked.progress_token.as_deref() == token)
                );
                assert!(
                    params
                        .get("progress")
                        .is_some_and(|n| n.parse::<f64>().is_ok())
                );
            }
            "notifications/resources/updated" => params.require(&[("uri", '"')]),
            "notifications/subscriptions/acknowledged" => {
                params.require(&[("notifications", '{'), ("_meta", '{')])
            }
            "notifications/cancelled" => assert!(params.get("requestId").is_some_and(is_id)),
            _ => panic!("the server sent {method}"),
        }
        let meta = params.get("_meta").map(Object::new);
        if let Some(id) = meta.and_then(|meta| meta.get("io.modelcontextprotocol/subscriptionId")) {
            assert!(open().any(|asked| asked.id == id && asked.method == "subscriptions/listen"));
        }
    }

    /// Whether several requests had this id, so that replies cannot be told apart.
    fn is_shared(&self, id: &str) -> bool {
        self.requests.iter().filter(|asked| asked.id == id).count() > 1
    }

    fn result(&mut self, id: &str, result: &str) {
        let result = &Object::new(result);
        if let Some(state) = result.get("requestState") {
            state.clone_into(&mut self.last_state);
        }
        let is_shared = self.is_shared(id);
        let asked = self.requests.iter_mut().filter(|asked| asked.id == id);
        let asked = asked
            .min_by_key(|asked| asked.answers)
            .expect("a result for no request");
        asked.answers += 1;
        if !is_shared {
            check_result(asked, result);
        }
    }
}

fn check_result(asked: &Asked, result: &Object<'_>) {
    let kind = result.get("resultType");
    if asked.is_modern && kind == Some("\"input_required\"") {
        return result.require(&[("inputRequests", '{'), ("requestState", '"')]);
    }
    assert_eq!(
        kind,
        asked.is_modern.then_some("\"complete\""),
        "{result:?}"
    );
    let method = &*asked.method;
    if asked.is_modern
        && (method.ends_with("/list") || ["resources/read", "server/discover"].contains(&method))
    {
        result.require(&[("ttlMs", '0'), ("cacheScope", '"')]);
    }
    let (list, members): (_, &[_]) = match (method, asked.is_modern) {
        ("tools/call", _) => ("content", &[("type", '"')]),
        ("tools/list", _) => ("tools", &[("name", '"'), ("inputSchema", '{')]),
        ("resources/list", _) => ("resources", &[("name", '"'), ("uri", '"')]),
        ("resources/templates/list", _) => {
            ("resourceTemplates", &[("name", '"'), ("uriTemplate", '"')])
        }
        ("resources/read", _) => ("contents", &[("uri", '"')]),
        ("prompts/list", _) => ("prompts", &[("name", '"')]),
        ("prompts/get", _) => ("messages", &[("role", '"'), ("content", '{')]),
        ("initialize", _) => {
            return result.require(&[
                ("protocolVersion", '"'),
                ("capabilities", '{'),
                ("serverInfo", '{'),
            ]);
        }
        ("server/discover", true) => {
            return result.require(&[("supportedVersions", '['), ("capabilities", '{')]);
        }
        ("subscriptions/listen", true) => return result.require(&[("_meta", '{')]),
        ("ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe", false) => {
            return assert!(result.0.is_empty(), "{result:?}");
        }
        _ => panic!("{method} has no result in this era"),
    };
    result.require(&[(list, '[')]);
    for entry in reference::elements(result.get(list).unwrap()).unwrap() {
        let entry = Object::new(entry);
        entry.require(members);
        if entry.get("type") == Some("\"text\"") {
            entry.require(&[("text", '"')]);
            if let Some(structured) = result.get("structuredContent") {
                let text = entry.get("text").unwrap();
                assert!(
                    reference::spells(text, structured),
                    "{text} is not {structured}"
                );
            }
        }
    }
    assert!(
        asked.is_modern
            || result
                .get("structuredContent")
                .is_none_or(|value| value.starts_with('{'))
    );
}
