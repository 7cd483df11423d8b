//! Odd and bad input, with what every receiver must do about it.
//!
//! The engine, the rmcp transports and the core each run this table. A runner sends a case's
//! input, an LF and then a good message, which must be served too. It should also cut the bytes
//! into reads in several ways, since that must change nothing.
//!
//! Every request here has an id that rmcp can hold, and every sound one is a `ping`. A client has
//! calls in flight with the ids from 1 to [`CALLS`], and a server has none.

use crate::message::{notification, ping, request, result, sized};

/// The highest id that a response in the table answers.
pub const CALLS: u64 = 12;

/// One input, and all that it causes.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The behaviour that the case holds.
    pub name: &'static str,
    /// One or more lines, without the last LF.
    pub input: Vec<u8>,
    /// The receiver's limit on a line, where that is not its default.
    pub line_limit: Option<usize>,
    /// The ids of the pings that either side serves, as JSON text.
    pub pings: Vec<String>,
    /// The calls that a client completes, each with the text of its result. A server has made no
    /// calls, so it does not run a case that has any.
    pub results: Vec<(u64, String)>,
    /// The one line that is refused, which comes before those pings and results.
    pub refusal: Option<Refusal>,
}

/// What is done about a line that is never dispatched. Either side reports it once.
#[derive(Clone, Debug, Default)]
pub struct Refusal {
    /// The name of the variant of `Cause`, or else of `Problem`, that is reported.
    pub cause: &'static str,
    /// The id, as JSON text, and the code of the error that a server sends. A receiver that may
    /// not write the id `null` leaves it out.
    pub answer: Option<(String, i64)>,
    /// Whether a client sends that error too.
    pub client_answers: bool,
    /// The call that a client fails.
    pub failed_call: Option<u64>,
}

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;

fn case(name: &'static str, input: impl AsRef<[u8]>) -> Case {
    Case {
        name,
        input: input.as_ref().into(),
        ..Case::default()
    }
}

impl Case {
    fn limited(self, limit: usize) -> Self {
        Self {
            line_limit: Some(limit),
            ..self
        }
    }

    fn serves(self, ids: &[&str]) -> Self {
        Self {
            pings: ids.iter().map(|&id| id.into()).collect(),
            ..self
        }
    }

    fn completes(self, ids: &[u64]) -> Self {
        Self {
            results: ids.iter().map(|&id| (id, "{}".into())).collect(),
            ..self
        }
    }

    fn reported(self, cause: &'static str) -> Self {
        Self {
            refusal: Some(Refusal {
                cause,
                ..Refusal::default()
            }),
            ..self
        }
    }

    fn and(mut self, change: impl FnOnce(&mut Refusal)) -> Self {
        change(self.refusal.as_mut().expect("`reported` comes first"));
        self
    }

    fn server_answers(self, id: &str, code: i64) -> Self {
        self.and(|refusal| refusal.answer = Some((id.into(), code)))
    }

    fn both_answer(self, id: &str, code: i64) -> Self {
        self.server_answers(id, code)
            .and(|refusal| refusal.client_answers = true)
    }

    fn fails(self, call: u64) -> Self {
        self.and(|refusal| refusal.failed_call = Some(call))
    }
}

/// Every case.
pub fn all() -> Vec<Case> {
    [sound(), too_long(), ambiguous(), broken(), junk()].concat()
}

fn sound() -> Vec<Case> {
    let mut cases = Vec::new();
    for (before, after) in [
        ("", "\r"),
        ("\n\n", "\n"),
        ("\r\n", "\r\n\r"),
        (" \t ", "\t \r"),
        (" \n\t\n", " "),
        ("\u{FEFF}", ""),
        ("\u{FEFF}\n\u{FEFF} ", "\r"),
    ] {
        let name = "CRLF, blank lines, spaces and a byte order mark change nothing";
        let two = |a: String, b: String| format!("{before}{a}{after}\n{before}{b}{after}");
        cases.push(case(name, two(ping(1), ping(2))).serves(&["1", "2"]));
        cases.push(case(name, two(result(1, "{}"), result(2, "{}"))).completes(&[1, 2]));
    }
    let name = "all messages of one write are served while the input stays open";
    cases.push(case(name, [1, 2, 3].map(ping).join("\n")).serves(&["1", "2", "3"]));
    let replies = [3, 1, 2].map(|id| result(id, "{}")).join("\n");
    cases.push(case(name, replies).completes(&[3, 1, 2]));

    let id = "\"🦀 \u{2028} \u{2029} \u{85} 漢\"";
    cases.push(case("only LF ends a line", ping(id)).serves(&[id]));
    cases.push(case("only LF ends a line", ping(1).replace(',', ",\r")).serves(&["1"]));
    let escaped = r#"{"jsonrpc":"2\u002e0","\u0069d":1,"\u006dethod":"p\u0069ng"}"#;
    cases.push(case("escapes in keys and methods are read", escaped).serves(&["1"]));
    for id in ["0", "-1", r#""""#, r#""1""#, "9007199254740993"] {
        cases.push(case("an id comes back as it was sent", ping(id)).serves(&[id]));
    }
    for limit in LIMITS {
        let padded = |id| {
            sized(limit, |x| {
                request(id, "ping", format!(r#"{{"pad":"{x}"}}"#))
            })
        };
        let lines = format!("{}\n{}\n\u{FEFF}{}\r", padded(1), ping(2), padded(3));
        let exact = case("the limit is for each line, and a line may reach it", lines);
        cases.push(exact.limited(limit).serves(&["1", "2", "3"]));
    }
    cases
}

const LIMITS: [usize; 3] = [400, 4096, 8201];

fn too_long() -> Vec<Case> {
    let mut cases = Vec::new();
    let id_of = |len: usize| sized(2 + len, |x| format!(r#""{x}""#));
    let params = |x: &str| format!(r#"{{"id":9,"text":"\"}}\\{x}"}}"#);
    for limit in LIMITS {
        let over = |name, line: String| case(name, line).limited(limit).reported("LineTooLong");
        for (id, len) in [
            ("7", limit + 1),
            (r#""a\"}""#, 2 * limit),
            (&id_of(256), limit + 9),
        ] {
            let id_first = sized(len, |x| request(id, "ping", params(x)));
            let id_last = sized(len, |x| {
                format!(
                    r#"{{"method":"ping","params":{},"jsonrpc":"2.0","id":{id}}}"#,
                    params(x)
                )
            });
            let name = "a request over the limit is refused with its id";
            cases.extend(
                [id_first, id_last].map(|it| over(name, it).both_answer(id, INVALID_REQUEST)),
            );
        }
        let line = sized(limit + 100, |x| request(id_of(257), "ping", params(x)));
        let name = "an id past 256 bytes is left out, not cut short";
        cases.push(over(name, line).server_answers("null", INVALID_REQUEST));

        let responses = [
            sized(limit + 1, |x| result(1, format!(r#""{x}""#))),
            sized(3 * limit, |x| {
                format!(r#"{{"result":{},"jsonrpc":"2.0","id":1}}"#, params(x))
            }),
            sized(limit + 1, |x| {
                format!(r#"{{"jsonrpc":"2.0","error":{{"code":1,"message":"{x}"}},"id":1}}"#)
            }),
        ];
        let name = "a response over the limit fails its call";
        cases.extend(responses.map(|line| over(name, line).fails(1)));
        let line = sized(limit + 1, |x| notification("tick", params(x)));
        cases.push(over("a notification over the limit is not answered", line));
    }
    cases
}

fn ambiguous() -> Vec<Case> {
    let mut cases = Vec::new();
    let object = |name, members: &str| case(name, format!("{{{members}}}"));
    for id in ["null", "true", r#"{"id":1}"#, "[1]"] {
        let refused = case("a request with an unusable id is no notification", ping(id));
        cases.push(
            refused
                .reported("BadId")
                .server_answers("null", INVALID_REQUEST),
        );
        cases.push(
            case("a result with an unusable id ends no call", result(id, 5)).reported("BadId"),
        );
    }
    for (members, cause) in [
        (
            r#""jsonrpc":"2.0","id":1,"method":"ping","method":"echo""#,
            "RepeatedMember",
        ),
        (
            r#""jsonrpc":"2.0","method":"ping","params":[],"params":[],"id":1"#,
            "RepeatedMember",
        ),
        (r#""id":1,"method":"ping""#, "BadVersion"),
        (r#""jsonrpc":"1.0","id":1,"method":"ping""#, "BadVersion"),
        (r#""jsonrpc":2.0,"method":"ping","id":1"#, "BadVersion"),
        (r#""jsonrpc":"2.0","id":1,"method":7"#, "BadMethod"),
        (r#""jsonrpc":"2.0","method":null,"id":1"#, "BadMethod"),
        (
            r#""jsonrpc":"2.0","id":1,"method":"ping","result":5"#,
            "MethodWithResponse",
        ),
        (
            r#""jsonrpc":"2.0","id":1,"error":{},"method":"ping""#,
            "MethodWithResponse",
        ),
    ] {
        let refused = object("an ambiguous request is refused with its id", members);
        cases.push(refused.reported(cause).both_answer("1", INVALID_REQUEST));
    }
    for second in ["id", r"\u0069d"] {
        let name = "a message with two ids has none";
        let members = format!(r#""jsonrpc":"2.0","id":1,"method":"ping","{second}":2"#);
        let refused = object(name, &members).reported("RepeatedMember");
        cases.push(refused.server_answers("null", INVALID_REQUEST));
        let members = format!(r#""jsonrpc":"2.0","id":1,"result":5,"{second}":2"#);
        cases.push(object(name, &members).reported("RepeatedMember"));
    }
    let error = r#""error":{"code":1,"message":""}"#;
    for (members, cause) in [
        (
            r#""jsonrpc":"2.0","id":1,"result":5,"result":6"#,
            "RepeatedMember",
        ),
        (
            &format!(r#""jsonrpc":"2.0",{error},{error},"id":1"#),
            "RepeatedMember",
        ),
        (
            &format!(r#""jsonrpc":"2.0","id":1,"result":5,{error}"#),
            "ResultWithError",
        ),
        (r#""id":1,"result":5"#, "BadVersion"),
    ] {
        let name = "an ambiguous response fails its call, and nobody answers it";
        cases.push(object(name, members).reported(cause).fails(1));
    }
    cases
}

/// The ways to break a message whose id comes first, and which holds `"abc"`.
fn breakages(message: &str) -> [(Vec<u8>, &'static str); 7] {
    let (front, back) = message.split_once("abc").unwrap();
    let around = |bytes: &[u8]| [front.as_bytes(), bytes, back.as_bytes()].concat();
    [
        (front.into(), "Torn"),
        (message[..message.len() - 1].into(), "Torn"),
        (format!("{message}{}", result(2, 5)).into(), "TwoMessages"),
        (format!("{message} done").into(), "TextAfter"),
        (around(b"\xFF"), "InvalidUtf8"),
        (around(b"\xC0\xAF"), "InvalidUtf8"),
        (around(b"\xED\xA0\xBD"), "InvalidUtf8"),
    ]
}

fn broken() -> Vec<Case> {
    let requests = breakages(&request(1, "ping", r#"["abc"]"#)).map(|(line, cause)| {
        let refused = case("a broken request is a parse error with its id", line);
        refused.reported(cause).server_answers("1", PARSE_ERROR)
    });
    let responses = breakages(&result(1, r#"["abc"]"#)).map(|(line, cause)| {
        case("a broken response fails its call", line)
            .reported(cause)
            .fails(1)
    });
    let torn = |members| {
        let name = "an id counts only with a delimiter, and with the member that gives it meaning";
        case(name, format!(r#"{{"jsonrpc":"2.0",{members}"#)).reported("Torn")
    };
    let torn_ids = [
        torn(r#""method":"ping","id":12"#).server_answers("null", PARSE_ERROR),
        torn(r#""method":"ping","id":12,"#).server_answers("12", PARSE_ERROR),
        torn(r#""result":5,"id":12"#),
        torn(r#""result":5,"id":12,"#).fails(12),
        torn(r#""id":12,"#).server_answers("null", PARSE_ERROR),
    ];
    [&requests[..], &responses, &torn_ids].concat()
}

fn junk() -> Vec<Case> {
    let logs = [
        "oops",
        "[INFO] ready",
        "{'id': 1}",
        "2026-01-01 started",
        "\x1b[32mok\x1b[0m",
    ];
    let logs = logs.map(|line| {
        let refused = case("a server answers a log line once, and a client never", line);
        refused
            .reported("NotJson")
            .server_answers("null", PARSE_ERROR)
    });
    let responses = [
        (r#"{"jsonrpc":"2.0","result":5}"#, "MissingId"),
        (r#"{"result":"#, "Torn"),
        (r#"{"error":{"code":1},"id":{}}"#, "BadVersion"),
        (r#"[{"jsonrpc":"2.0","id":99,"result":5},"#, "Torn"),
        (r#"log: {"jsonrpc":"2.0","id":99,"result":5}"#, "TextBefore"),
    ];
    let responses = responses.map(|(line, cause)| {
        case("nobody answers a response, however malformed", line).reported(cause)
    });
    let header = |message| {
        let name = "a Content-Length header is named, and its length is not honoured";
        let refused = case(name, format!("Content-Length: 999\r\n\r\n{message}"));
        refused
            .reported("ContentLength")
            .server_answers("null", PARSE_ERROR)
    };
    let headers = [
        header(ping(1)).serves(&["1"]),
        header(result(1, "{}")).completes(&[1]),
    ];
    [&logs[..], &responses, &headers].concat()
}
