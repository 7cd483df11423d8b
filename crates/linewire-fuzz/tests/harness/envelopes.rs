use linewire_core::{Frame, Kernel, Message, Parser, Raw};
use linewire_fuzz::{Envelope, test_envelope_parser};

use crate::report;

/// linewire's own lazy parser.
fn parse(line: &[u8]) -> Option<Envelope> {
    let Ok(Frame::Message(message)) = Parser::new(Kernel::detect()).parse(line) else {
        return None;
    };
    let text = |raw: Raw<'_>| raw.text().to_owned();
    Some(match message {
        Message::Request { id, method, params } => Envelope::Request {
            id: id.text().into(),
            method: method.to_string(),
            params: params.map(text),
        },
        Message::Notification { method, params } => Envelope::Notification {
            method: method.to_string(),
            params: params.map(text),
        },
        Message::Result { id, result } => Envelope::Result {
            id: id.text().into(),
            result: text(result),
        },
        Message::Error { id, error } => Envelope::Error {
            id: id.map(|id| id.text().into()),
            error: text(error),
        },
    })
}

#[test]
fn a_sound_parser_passes() {
    test_envelope_parser(parse);
}

fn with_id(line: &str, change: impl Fn(&str) -> Option<String>) -> Option<Envelope> {
    let mut envelope = parse(line.as_bytes())?;
    if let Envelope::Request { id, .. } | Envelope::Result { id, .. } = &mut envelope {
        *id = change(id).unwrap_or_else(|| id.clone());
    }
    Some(envelope)
}

#[test]
fn each_planted_bug_is_found_and_shrunk() {
    type Buggy = fn(&str) -> Option<Envelope>;
    let bugs: [(&str, Buggy); 8] = [
        // It takes the first "id" at any depth.
        ("the ids differ", |line| {
            let digits = |rest: &str| rest.chars().take_while(char::is_ascii_digit).collect();
            let first = line.split_once(r#""id":"#).map(|(_, rest)| digits(rest));
            with_id(line, |_| {
                first.clone().filter(|digits: &String| !digits.is_empty())
            })
        }),
        // It reads numeric ids as floats.
        ("the ids differ", |line| {
            with_id(line, |id| {
                Some((id.parse::<f64>().ok()? as i64).to_string())
            })
        }),
        // It takes the string "1" for the number 1.
        ("the ids differ", |line| {
            with_id(line, |id| {
                Some(id.trim_matches('"').parse::<u8>().ok()?.to_string())
            })
        }),
        // It takes a quote after an escaped backslash for an escaped quote.
        ("was refused", |line| {
            parse(line.replace(r#"\\""#, r#"\""#).as_bytes())
        }),
        // It does not unescape keys.
        ("the kinds differ", |line| {
            parse(line.replace(r#""\u0069d""#, r#""x""#).as_bytes())
                .or_else(|| parse(line.as_bytes()))
        }),
        // It knows no whitespace but the space.
        ("was refused", |line| {
            parse(line.as_bytes()).filter(|_| !line.contains('\t'))
        }),
        // It does not look for the closing brace.
        ("cut short", |line| {
            parse(line.as_bytes()).or_else(|| parse(format!("{line}}}").as_bytes()))
        }),
        // It stops at the end of the message.
        ("more after", |line| {
            parse(line.trim_end_matches('x').as_bytes())
        }),
    ];
    for (index, (sign, buggy)) in bugs.into_iter().enumerate() {
        let report = report(|| test_envelope_parser(|line| buggy(str::from_utf8(line).ok()?)));
        let report = report.unwrap_or_else(|| panic!("bug {index} was not found"));
        assert!(
            report.contains(sign) && report.contains("#[test]"),
            "{index}: {report}"
        );
        assert!(report.len() < 800, "{index}: {report}");
    }
}
