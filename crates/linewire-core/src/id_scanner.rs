//! Finds the id of a line that is too long to keep.

use crate::cursor::Cursor;
use crate::parser::Member;
use crate::scan::skip::Skip;
use crate::syntax::BOM;
use crate::{Id, Intent, Kernel, syntax};

/// The longest id that is recovered, not counting a string's quotes.
const LONGEST_ID: usize = 256;

/// Walks a line piece by piece, in constant memory, and keeps only its id and its intent.
///
/// ```
/// use linewire_core::{IdScanner, Intent, Kernel};
///
/// let mut scanner = IdScanner::new(Kernel::detect());
/// scanner.feed(br#"{"method":"put","params":{"id":1,"te"#);
/// scanner.feed(br#"xt":"..."},"jsonrpc":"2.0","id":7}"#);
/// assert_eq!(scanner.intent(), Intent::Request);
/// assert_eq!(scanner.id().unwrap().as_u64(), Some(7));
/// ```
#[derive(Clone, Debug)]
pub struct IdScanner {
    kernel: Kernel,
    state: State,
    /// The key or value being read.
    token: Excerpt,
    member: Option<Member>,
    /// Set once a comma or a brace has followed it.
    id: Option<Excerpt>,
    has_id: bool,
    id_is_repeated: bool,
    has_method: bool,
    has_outcome: bool,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// After so many bytes of a byte order mark.
    Start(usize),
    BeforeKey,
    InKey(Skip),
    BeforeColon,
    BeforeValue,
    InValue(Skip),
    InScalar,
    AfterValue,
    Closed,
    Lost,
}

/// A token, if it is short.
#[derive(Clone, Debug)]
struct Excerpt {
    bytes: [u8; LONGEST_ID + 2],
    len: usize,
}

impl Excerpt {
    fn push(&mut self, more: &[u8]) {
        let end = self.len.saturating_add(more.len());
        if let Some(room) = self.bytes.get_mut(self.len..end) {
            room.copy_from_slice(more);
        }
        self.len = end;
    }

    fn whole(&self) -> Option<&[u8]> {
        self.bytes.get(..self.len)
    }
}

impl IdScanner {
    /// A scanner at the start of a line.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            state: State::Start(0),
            token: Excerpt {
                bytes: [0; LONGEST_ID + 2],
                len: 0,
            },
            member: None,
            id: None,
            has_id: false,
            id_is_repeated: false,
            has_method: false,
            has_outcome: false,
        }
    }

    /// Takes the line's next bytes.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let [byte, after @ ..] = bytes {
            let (end, next) = match &mut self.state {
                State::Closed | State::Lost => return,
                State::InKey(skip) => (skip.resume(self.kernel, bytes), State::BeforeColon),
                State::InValue(skip) => (skip.resume(self.kernel, bytes), State::AfterValue),
                State::InScalar => (
                    bytes.iter().position(|&byte| syntax::is_delimiter(byte)),
                    State::AfterValue,
                ),
                _ => {
                    self.state = self.after_byte(*byte);
                    bytes = after;
                    continue;
                }
            };
            let (taken, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            self.token.push(taken);
            bytes = rest;
            if end.is_some() {
                self.state = next;
            }
        }
    }

    /// What the line seems meant to be, from the bytes so far. A batch is [`Intent::Unknown`].
    pub fn intent(&self) -> Intent {
        let may_have_id = self.has_id || !matches!(self.state, State::Closed);
        Intent::infer(self.has_method, self.has_outcome, may_have_id)
    }

    /// The id, on the terms of [`Invalid::id`](crate::Invalid::id), if it is at most 256 bytes
    /// long without its quotes.
    pub fn id(&self) -> Option<Id<'_>> {
        let token = self.id.as_ref().filter(|_| !self.id_is_repeated)?.whole()?;
        Id::parse(core::str::from_utf8(token).ok()?)
    }

    /// The id that an error in answer may carry: the [`id`](Self::id), if the line is a request.
    /// Any other line's could end a call that has nothing to do with it.
    pub fn request_id(&self) -> Option<Id<'_>> {
        self.id().filter(|_| self.intent() == Intent::Request)
    }

    /// The state after a byte between tokens.
    fn after_byte(&mut self, byte: u8) -> State {
        match (self.state, byte) {
            (State::Start(seen), _) if BOM.get(seen) == Some(&byte) => State::Start(seen + 1),
            (State::Start(1 | 2), _) => State::Lost,
            (State::Start(_), b'{') => State::BeforeKey,
            (State::Start(_), _) if syntax::is_space(byte) => State::Start(BOM.len()),
            (state, _) if syntax::is_space(byte) => state,
            (State::BeforeKey, b'"') => self.begin(byte, State::InKey(Skip::string())),
            (State::BeforeColon, b':') => self.end_key(),
            (State::BeforeValue, b'"') => self.begin(byte, State::InValue(Skip::string())),
            (State::BeforeValue, b'{' | b'[') => {
                self.begin(byte, State::InValue(Skip::container()))
            }
            (State::BeforeValue, _) if !syntax::is_delimiter(byte) => {
                self.begin(byte, State::InScalar)
            }
            (State::AfterValue, b',') => self.end_value(State::BeforeKey),
            (State::AfterValue, b'}') => self.end_value(State::Closed),
            _ => State::Lost,
        }
    }

    fn begin(&mut self, byte: u8, state: State) -> State {
        self.token.len = 0;
        self.token.push(&[byte]);
        state
    }

    fn end_key(&mut self) -> State {
        self.member = self
            .token
            .whole()
            .and_then(|key| Member::named(Cursor::new(key, 0).value(self.kernel).ok()?, key));
        match self.member {
            Some(Member::Id) if self.has_id => self.id_is_repeated = true,
            Some(Member::Id) => self.has_id = true,
            Some(Member::Method) => self.has_method = true,
            Some(Member::Result | Member::Error) => self.has_outcome = true,
            Some(Member::Version | Member::Params) | None => {}
        }
        State::BeforeValue
    }

    fn end_value(&mut self, state: State) -> State {
        if self.member == Some(Member::Id) {
            self.id = Some(self.token.clone());
        }
        state
    }
}
