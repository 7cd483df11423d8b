//! The encoder and the payload decoder, against serde_json and against each other.

mod decode;
mod tree;
mod typed;

use std::panic::{AssertUnwindSafe, catch_unwind};

use linewire_core::{
    EncodeError, Encoder, ErrorId, Frame, Id, Kernel, MAX_DEPTH, Parser, Sink, SliceSink,
};

use self::tree::Tree;
use crate::choices::Choices;
use crate::{generate, reference};

/// What is in a sink before the message, and must stay there.
const EARLIER: &[u8] = b"{}\n";

/// Checks one input: `=` and lines to decode, or choices from which a value is made.
pub fn run(data: &[u8]) {
    if let Some(text) = crate::literal(data) {
        return String::from_utf8_lossy(text)
            .split('\n')
            .for_each(decode::check);
    }
    let choices = &mut Choices::new(data);
    if choices.one_in(3) {
        let mut text = String::new();
        if choices.one_in(2) {
            typed::write(choices, 2, &mut text);
        } else {
            generate::value(choices, 4, &mut text);
        }
        let mut bytes = text.into_bytes();
        if choices.one_in(4) {
            generate::damage(choices, &mut bytes);
        }
        return decode::check(&String::from_utf8_lossy(&bytes));
    }
    let (form, shortfall) = (choices.pick(&FORMS), choices.byte());
    let mut id = String::new();
    generate::id(choices, &mut id);
    let draft = Draft {
        form,
        id: Id::parse(&id).unwrap(),
        method: tree::text(choices),
        payload: Tree::new(choices, 4),
    };
    check_encoding(&draft, shortfall.into());
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Result,
    Request,
    Notification,
    Error,
    ErrorWithNullId,
    ErrorWithNoId,
    Value,
}

const FORMS: [Form; 7] = [
    Form::Result,
    Form::Request,
    Form::Notification,
    Form::Error,
    Form::ErrorWithNullId,
    Form::ErrorWithNoId,
    Form::Value,
];

#[derive(Debug)]
struct Draft<'a> {
    form: Form,
    id: Id<'a>,
    method: String,
    payload: Tree,
}

impl Draft<'_> {
    /// `None` if the payload panicked.
    fn encode(&self, kernel: Kernel, sink: &mut impl Sink) -> Option<Result<(), EncodeError>> {
        let (encoder, id, payload) = (Encoder::new(kernel), self.id, &self.payload);
        sink.put(EARLIER).unwrap();
        let encode = || match self.form {
            Form::Result => encoder.result(sink, id, payload),
            Form::Request => encoder.request(sink, id, &self.method, payload),
            Form::Notification => encoder.notification(sink, &self.method, payload),
            Form::Error => encoder.error(sink, ErrorId::Known(id), payload),
            Form::ErrorWithNullId => encoder.error(sink, ErrorId::Null, payload),
            Form::ErrorWithNoId => encoder.error(sink, ErrorId::Absent, payload),
            Form::Value => encoder.value(sink, payload),
        };
        let outcome = catch_unwind(AssertUnwindSafe(encode)).ok();
        assert!(
            outcome.is_some() || payload.misbehaves(),
            "the encoder panicked"
        );
        outcome
    }

    /// The line, as serde_json writes its parts; `None` if nothing may be written.
    fn expected(&self) -> Option<String> {
        if self.payload.misbehaves() {
            return None;
        }
        // A raw CR or LF can only be whitespace that came in with JSON text.
        let payload = serde_json::to_string(&self.payload)
            .ok()?
            .replace(['\r', '\n'], "");
        let method = serde_json::to_string(&self.method).unwrap();
        let call = match payload.as_bytes()[0] {
            b'{' | b'[' => Some(format!(r#""method":{method},"params":{payload}"#)),
            b'n' => Some(format!(r#""method":{method}"#)),
            _ => None,
        };
        let id = self.id;
        let members = match self.form {
            Form::Result => format!(r#""id":{id},"result":{payload}"#),
            Form::Request => format!(r#""id":{id},{}"#, call?),
            Form::Notification => call?,
            Form::Error => format!(r#""id":{id},"error":{payload}"#),
            Form::ErrorWithNullId => format!(r#""id":null,"error":{payload}"#),
            Form::ErrorWithNoId => format!(r#""error":{payload}"#),
            Form::Value => return Some(payload),
        };
        Some(format!("{{\"jsonrpc\":\"2.0\",{members}}}\n"))
    }
}

fn check_encoding(draft: &Draft<'_>, shortfall: usize) {
    let expected = draft.expected();
    let wanted = [EARLIER, expected.as_deref().unwrap_or("").as_bytes()].concat();
    for kernel in Kernel::available() {
        let mut sink = Stingy::default();
        let outcome = draft.encode(kernel, &mut sink);
        let written = str::from_utf8(&sink.written).unwrap();
        assert!(
            sink.written == wanted,
            "{kernel} wrote {written:?}, not {expected:?}: {outcome:?}"
        );
        assert_eq!(outcome == Some(Ok(())), expected.is_some(), "{outcome:?}");
        if let Some(Err(error)) = outcome {
            assert!(!error.is_full() && format!("{error:?}").contains(&error.to_string()));
        }

        // Params that turn out to be null need room until they are taken back.
        let needed = wanted.len()
            + if draft.form == Form::Result {
                0
            } else {
                r#","params":null"#.len()
            };
        let too_little = wanted
            .len()
            .saturating_sub(1 + shortfall)
            .max(EARLIER.len());
        for (room, fits) in [(needed, expected.is_some()), (too_little, false)] {
            let mut buffer = vec![0; room];
            let mut sink = SliceSink::new(&mut buffer);
            let outcome = draft.encode(kernel, &mut sink);
            assert!(
                sink.written() == if fits { &wanted } else { EARLIER },
                "{kernel}, room {room}"
            );
            assert_eq!(outcome == Some(Ok(())), fits);
            if expected.is_some() && !fits {
                assert_eq!(outcome, Some(Err(EncodeError::full())));
            }
        }
    }
    if let Some(line) = expected {
        check_round_trip(draft, line.strip_suffix('\n').unwrap_or(&line));
    }
}

fn check_round_trip(draft: &Draft<'_>, line: &str) {
    assert!(
        reference::valid(line).is_some() && !line.contains(['\r', '\n']),
        "{line}"
    );
    if draft.form == Form::Value {
        return decode::check(line);
    }
    let parser = Parser::default().strict(reference::depth(line) <= MAX_DEPTH);
    let Ok(Frame::Message(message)) = parser.parse(line.as_bytes()) else {
        panic!("our own line was refused: {line}");
    };
    let has_id = matches!(draft.form, Form::Result | Form::Request | Form::Error);
    assert_eq!(message.id(), has_id.then_some(draft.id));
    assert!(
        message
            .method()
            .is_none_or(|method| method == *draft.method)
    );
    if let Some(payload) = message.payload() {
        decode::check(payload.text());
    }
}

/// A growing sink that gives no more room than is asked for, in an allocation of that size.
#[derive(Default)]
struct Stingy {
    written: Vec<u8>,
    spare: Box<[u8]>,
}

impl Sink for Stingy {
    fn position(&self) -> usize {
        self.written.len()
    }

    fn truncate(&mut self, position: usize) {
        self.written.truncate(position);
    }

    fn spare(&mut self, want: usize) -> &mut [u8] {
        assert!(want <= 4096, "asked for {want} bytes");
        self.spare = vec![b'\n'; want].into();
        &mut self.spare
    }

    fn commit(&mut self, count: usize) {
        self.written.extend_from_slice(&self.spare[..count]);
    }
}
