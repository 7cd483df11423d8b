//! What each message of a server must look like, given what it was asked.

use linewire::{Id, Notification, Request};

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
}

struct Asked {
    id: String,
    method: String,
    is_modern: bool,
    progress_token: Option<String>,
    answers: usize,
}

/// The value at `path` in valid JSON. Text stays text, since ids and echoed strings may hold what
/// a `serde_json::Value` cannot.
fn at<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, name| {
        let found = reference::named(&reference::members(json)?, name);
        assert!(found.len() <= 1, "{name} is repeated in {json}");
        found.first().copied()
    })
}

#[track_caller]
fn require(json: &str, members: &[(&str, char)]) {
    for &(name, first) in members {
        assert!(
            at(json, &[name]).is_some_and(|value| value.starts_with(first)),
            "no {name} in {json}"
        );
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
            assert_eq!(reference::valid(line), Some(line), "not one JSON value");
            let messages = reference::elements(line).unwrap_or_else(|| vec![line]);
            assert!(!messages.is_empty());
            messages
                .into_iter()
                .for_each(|message| self.message(message));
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

    fn message(&mut self, json: &str) {
        let names = ["jsonrpc", "id", "method", "params", "result", "error"];
        let found = names.map(|name| at(json, &[name]));
        assert_eq!(
            reference::members(json).unwrap().len(),
            found.iter().flatten().count(),
            "{json}"
        );
        let [version, id, method, params, result, error] = found;
        assert!(version == Some("\"2.0\"") && id.is_none_or(is_id), "{json}");
        match (method, id, result, error) {
            (Some(method), _, None, None) => {
                self.call(method.trim_matches('"'), id.is_some(), params)
            }
            (None, Some(id), Some(result), None) if params.is_none() => self.result(id, result),
            (None, _, None, Some(error)) if params.is_none() => {
                require(error, &[("message", '"')]);
                assert!(
                    at(error, &["code"]).is_some_and(|code| ERROR_CODES.contains(&code)),
                    "{json}"
                );
                assert!(
                    !at(error, &["message"])
                        .unwrap()
                        .starts_with("\"the handler panicked")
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
        let params = params.unwrap_or("{}");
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
                let token = at(params, &["progressToken"]).filter(|token| is_id(token));
                assert!(
                    token.is_some() && open().any(|asked| asked.progress_token.as_deref() == token)
                );
                assert!(at(params, &["progress"]).is_some_and(|n| n.parse::<f64>().is_ok()));
            }
            "notifications/resources/updated" => require(params, &[("uri", '"')]),
            "notifications/subscriptions/acknowledged" => {
                require(params, &[("notifications", '{'), ("_meta", '{')])
            }
            "notifications/cancelled" => assert!(at(params, &["requestId"]).is_some_and(is_id)),
            _ => panic!("the server sent {method}"),
        }
        if let Some(id) = at(params, &["_meta", "io.modelcontextprotocol/subscriptionId"]) {
            assert!(open().any(|asked| asked.id == id && asked.method == "subscriptions/listen"));
        }
    }

    /// Whether several requests had this id, so that replies cannot be told apart.
    fn is_shared(&self, id: &str) -> bool {
        self.requests.iter().filter(|asked| asked.id == id).count() > 1
    }

    fn result(&mut self, id: &str, result: &str) {
        assert!(result.starts_with('{'), "{result}");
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

fn check_result(asked: &Asked, result: &str) {
    let kind = at(result, &["resultType"]);
    if asked.is_modern && kind == Some("\"input_required\"") {
        return require(result, &[("inputRequests", '{'), ("requestState", '"')]);
    }
    assert_eq!(kind, asked.is_modern.then_some("\"complete\""), "{result}");
    let method = &*asked.method;
    if asked.is_modern
        && (method.ends_with("/list") || ["resources/read", "server/discover"].contains(&method))
    {
        require(result, &[("ttlMs", '0'), ("cacheScope", '"')]);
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
            return require(
                result,
                &[
                    ("protocolVersion", '"'),
                    ("capabilities", '{'),
                    ("serverInfo", '{'),
                ],
            );
        }
        ("server/discover", true) => {
            return require(result, &[("supportedVersions", '['), ("capabilities", '{')]);
        }
        ("subscriptions/listen", true) => return require(result, &[("_meta", '{')]),
        ("ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe", false) => {
            return assert_eq!(result, "{}");
        }
        _ => panic!("{method} has no result in this era"),
    };
    require(result, &[(list, '[')]);
    for entry in reference::elements(at(result, &[list]).unwrap()).unwrap() {
        require(entry, members);
        if at(entry, &["type"]) == Some("\"text\"") {
            require(entry, &[("text", '"')]);
        }
    }
    assert!(
        asked.is_modern
            || at(result, &["structuredContent"]).is_none_or(|value| value.starts_with('{'))
    );
}
