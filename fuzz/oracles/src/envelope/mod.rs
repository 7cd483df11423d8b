//! The parser, the id scanner and `Raw`, against serde_json, with every kernel agreeing.

mod focus;
mod payload;
mod rules;

use linewire_core::{Cause, Frame, IdScanner, Invalid, MAX_DEPTH, Message, Parser};

use self::focus::Focus;
use self::rules::{Reading, Summary};
use crate::choices::Choices;
use crate::{generate, reference};

/// The rest of an input counts as one line, so that many empty ones cannot slow a fuzzer.
const MOST_LINES: usize = 9;

/// Checks one input: `=` and lines of any bytes, or choices from which a message is made.
pub fn run(data: &[u8]) {
    if let Some(text) = crate::literal(data) {
        return text
            .splitn(MOST_LINES, |&byte| byte == b'\n')
            .for_each(check_line);
    }
    let choices = &mut Choices::new(data);
    let mut text = String::from(if choices.one_in(16) { "\u{FEFF}" } else { "" });
    generate::space(choices, &mut text);
    if choices.one_in(8) {
        text.push('[');
        for _ in 0..choices.below(3) {
            generate::message(choices, &mut text);
            text.push(',');
        }
        generate::value(choices, 1, &mut text);
        text.push(']');
    } else {
        generate::message(choices, &mut text);
    }
    generate::space(choices, &mut text);
    let mut line = text.into_bytes();
    while choices.one_in(3) {
        generate::damage(choices, &mut line);
    }
    check_line(&line);
}

type Parsed<'a> = Result<Message<'a>, Invalid<'a>>;

/// A parser's whole answer.
#[derive(Debug, PartialEq)]
enum Verdict<'a> {
    Blank,
    One(Parsed<'a>),
    Batch(Vec<Parsed<'a>>),
}

impl<'a> Verdict<'a> {
    fn of(parser: Parser, line: &'a [u8]) -> Self {
        match parser.parse(line) {
            Ok(Frame::Blank) => Self::Blank,
            Ok(Frame::Message(message)) => Self::One(Ok(message)),
            Ok(Frame::Batch(batch)) => {
                let (len, parts) = (batch.len(), Vec::from_iter(batch));
                assert_eq!(len, parts.len());
                Self::Batch(parts)
            }
            Err(invalid) => Self::One(Err(invalid)),
        }
    }

    fn parts(&self) -> &[Parsed<'a>] {
        match self {
            Self::Blank => &[],
            Self::One(part) => std::slice::from_ref(part),
            Self::Batch(parts) => parts,
        }
    }

    fn has_syntax_error(&self) -> bool {
        let mut refusals = self.parts().iter().filter_map(|part| part.err());
        refusals.any(|invalid| invalid.cause().is_syntax())
    }
}

fn check_line(line: &[u8]) {
    // An allocation of its own, so that AddressSanitizer sees a read past either end.
    let line = &*Box::<[u8]>::from(line);
    let focus = &Focus::on(line);
    let (lazy, strict) = (
        agreed_verdict(line, false, focus),
        agreed_verdict(line, true, focus),
    );
    for part in lazy.parts().iter().chain(strict.parts()) {
        match part {
            Ok(message) if focus.checks_payload => payload::check_message(message),
            Ok(_) => {}
            Err(invalid) => check_refusal(invalid, line),
        }
    }
    let scanner = focus.checks_scanner.then(|| agreed_scan(line, focus));
    let Ok(text) = str::from_utf8(line) else {
        assert!(
            matches!(lazy, Verdict::One(_)) && lazy.has_syntax_error(),
            "{lazy:?}"
        );
        return match lazy {
            // What follows the text is no message in strict mode if its payload is malformed.
            Verdict::One(Err(invalid)) if invalid.cause() == Cause::TextBefore => {
                assert!(matches!(strict, Verdict::One(_)) && strict.has_syntax_error());
            }
            _ => assert_eq!(lazy, strict),
        };
    };
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    if focus.checks_payload {
        payload::check_text(text, focus);
    }
    if text.trim_matches([' ', '\t', '\r', '\n']).is_empty() {
        return assert_eq!((lazy, strict), (Verdict::Blank, Verdict::Blank));
    }
    let Some(json) = reference::valid(text) else {
        assert!(
            strict.has_syntax_error(),
            "strict mode took bad JSON: {strict:?}"
        );
        return check_top_level(text, &lazy);
    };

    let depth = reference::depth(json);
    if depth <= MAX_DEPTH {
        assert_eq!(lazy, strict);
    }
    let elements = reference::elements(json).filter(|elements| !elements.is_empty());
    if let Some(elements) = elements {
        if depth <= MAX_DEPTH {
            assert!(matches!(&lazy, Verdict::Batch(parts) if parts.len() == elements.len()));
            elements
                .iter()
                .zip(lazy.parts())
                .for_each(|(json, part)| check_valid(json, part));
        }
        return;
    }
    let (Verdict::One(lazy), Verdict::One(strict)) = (&lazy, &strict) else {
        panic!("one value was read as {lazy:?} and {strict:?}");
    };
    if depth > MAX_DEPTH + 1
        && let Some((hollow, nested)) = rules::hollow_out(json)
        && rules::has_bad_unknown_member(&hollow, &nested)
    {
        return assert_eq!(
            [lazy, strict].map(|it| it.unwrap_err().cause()),
            [Cause::TooDeep; 2]
        );
    }
    check_valid(json, lazy);
    if depth > MAX_DEPTH + 1 {
        assert_eq!(strict.unwrap_err().cause(), Cause::TooDeep);
    } else {
        assert_eq!(lazy, strict);
    }
    let Some(scanner) = scanner else {
        return;
    };
    let Reading { intent, id, .. } = rules::read(json);
    let id = id.filter(|id| id.len() <= if id.starts_with('"') { 258 } else { 256 });
    assert_eq!(scanner.intent(), intent);
    if id.is_some() || scanner.id().is_some_and(|id| id.text().len() <= 256) {
        assert_eq!(scanner.id().map(|id| id.text()), id);
    }
    if let Ok(message) = lazy {
        check_torn(json.as_bytes(), message, focus);
    }
}

fn agreed_verdict<'a>(line: &'a [u8], strict: bool, focus: &Focus) -> Verdict<'a> {
    let verdict = Verdict::of(Parser::new(focus.kernel).strict(strict), line);
    for &kernel in &focus.others {
        let parser = Parser::new(kernel).strict(strict);
        assert_eq!(
            Verdict::of(parser, line),
            verdict,
            "{}, strict: {strict}",
            parser.kernel()
        );
    }
    verdict
}

/// Scans the line whole, and in pieces of another size with each kernel.
fn agreed_scan(line: &[u8], focus: &Focus) -> IdScanner {
    let mut whole = IdScanner::new(focus.kernel);
    whole.feed(line);
    let sizes = [
        65 + line.len() % 64,
        1 + line.len() % 7,
        64,
        1 + line.len() % 63,
    ];
    let kernels = focus.others.iter().chain([&focus.kernel]);
    for (&kernel, &size) in kernels.zip(sizes.iter().cycle().skip(line.len() % 4)) {
        let mut scanner = IdScanner::new(kernel);
        line.chunks(size).for_each(|piece| scanner.feed(piece));
        let (found, wanted) = (
            (scanner.intent(), scanner.id()),
            (whole.intent(), whole.id()),
        );
        assert_eq!(found, wanted, "{kernel}, in pieces of {size}");
    }
    whole
}

/// The guarantee: valid JSON is read as a full parser reads it.
fn check_valid(json: &str, parsed: &Parsed<'_>) {
    let reading = rules::read(json);
    assert_eq!(
        parsed.as_ref().ok().map(Summary::of),
        reading.message,
        "{parsed:?}"
    );
    if let Err(invalid) = parsed {
        assert!(
            !invalid.cause().is_syntax(),
            "valid JSON was refused: {invalid:?}"
        );
        let id = invalid.id().map(|id| id.text());
        assert_eq!((invalid.intent(), id), (reading.intent, reading.id));
    }
}

/// Lazy mode judges a malformed object as it would with nothing inside its payload.
fn check_top_level(text: &str, lazy: &Verdict<'_>) {
    let (Verdict::One(parsed), Some((hollow, nested))) = (lazy, rules::hollow_out(text)) else {
        return;
    };
    let Some(json) =
        reference::valid(&hollow).filter(|json| !rules::has_bad_unknown_member(json, &nested))
    else {
        return assert!(lazy.has_syntax_error(), "a bad top level passed: {lazy:?}");
    };
    let without_payload = |summary: Summary<'_>| {
        format!(
            "{:?}",
            Summary {
                payload: None,
                ..summary
            }
        )
    };
    let found = parsed.as_ref().ok().map(Summary::of).map(without_payload);
    assert_eq!(found, rules::read(json).message.map(without_payload));
}

/// A message that breaks off is refused, and never under another id.
fn check_torn(whole: &[u8], message: &Message<'_>, focus: &Focus) {
    let scattered = whole.iter().map(|&byte| usize::from(byte)).sum::<usize>() % whole.len();
    for len in [whole.len() - 1, scattered.max(1)] {
        let torn = Box::<[u8]>::from(&whole[..len]);
        let invalid = Parser::new(focus.kernel)
            .parse(&torn)
            .expect_err("a torn line passed");
        assert!(invalid.cause().is_syntax(), "{invalid:?}");
        let mut scanner = IdScanner::new(focus.kernel);
        scanner.feed(&torn);
        for id in [invalid.id(), scanner.id()].into_iter().flatten() {
            assert_eq!(Some(id), message.id(), "a torn id was taken");
        }
    }
}

fn check_refusal(invalid: &Invalid<'_>, line: &[u8]) {
    assert!(invalid.offset() <= line.len(), "{invalid:?}");
    assert!(
        invalid
            .to_string()
            .starts_with(&invalid.cause().to_string())
    );
    if let Some(id) = invalid.id().map(|id| id.text()) {
        assert!(
            reference::is_id(id) && reference::valid(id) == Some(id),
            "{invalid:?}"
        );
    }
}
