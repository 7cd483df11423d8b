//! A payload as a stream of tokens, from the tape or from the text.

use simd_json::{Node, StaticNode};

use super::text::Text;

/// A scalar, a key, or the opening of a container. `'t` is the payload's own lifetime.
#[derive(Clone, Copy)]
pub(super) enum Token<'a, 't> {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    /// An integer past 64 bits.
    BigInteger(&'t str),
    /// A number with a fraction or an exponent that no `f64` holds.
    HugeNumber(&'t str),
    Str(&'a str),
    /// A string whose lone surrogates have been replaced.
    Damaged(&'a str),
    /// An array, with its length if that is known.
    Array(Option<usize>),
    Object(Option<usize>),
}

/// Valid JSON, read front to back. `'a` is the lifetime of the decoder's memory.
pub(super) struct Source<'a, 't> {
    /// While this is set, `text` has not moved.
    tape: Option<&'t [Node<'a>]>,
    text: Text<'a, 't>,
    /// How many tokens have been read, which is also the index of the next node on the tape.
    read: usize,
}

impl<'a, 't> Source<'a, 't> {
    #[inline]
    pub(super) fn new(
        tape: Option<&'t [Node<'a>]>,
        text: &'t str,
        arena: &'a mut Vec<u8>,
        lossy: bool,
    ) -> Self {
        Self {
            tape,
            text: Text::new(text, arena, lossy),
            read: 0,
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Token<'a, 't> {
        let token = match self.tape.and_then(|tape| tape.get(self.read)) {
            Some(&Node::String(text)) => Token::Str(text),
            Some(&Node::Object { len, .. }) => Token::Object(Some(len)),
            Some(&Node::Array { len, .. }) => Token::Array(Some(len)),
            Some(&Node::Static(StaticNode::Null)) => Token::Null,
            Some(&Node::Static(StaticNode::Bool(value))) => Token::Bool(value),
            Some(&Node::Static(StaticNode::U64(value))) => Token::Unsigned(value),
            // Only `-0` is put on the tape like this.
            Some(&Node::Static(StaticNode::I64(0))) => Token::Float(-0.0),
            Some(&Node::Static(StaticNode::I64(value))) => Token::Signed(value),
            #[allow(
                clippy::useless_conversion,
                reason = "simd-json has a feature that wraps floats"
            )]
            Some(&Node::Static(StaticNode::F64(value))) => Token::Float(value.into()),
            // This also covers the nodes that simd-json's `128bit` feature adds.
            _ => self.leave_tape().next(),
        };
        self.read += 1;
        token
    }

    /// Goes on from the text, which knows what the tape has forgotten. A value must come next.
    fn leave_tape(&mut self) -> &mut Text<'a, 't> {
        if self.tape.take().is_some() {
            self.text.skip_tokens(self.read);
        }
        &mut self.text
    }

    #[inline]
    pub(super) fn next_is_null(&mut self) -> bool {
        match self.tape {
            Some(tape) => matches!(tape.get(self.read), Some(Node::Static(StaticNode::Null))),
            None => self.text.peek() == b'n',
        }
    }

    /// Whether the open container has another entry; if not, closes it. `left` is what remains of
    /// the length in its opening token.
    #[inline]
    pub(super) fn has_entry(&mut self, left: Option<usize>) -> bool {
        match self.tape {
            Some(_) => left != Some(0),
            None => !self.text.close(),
        }
    }

    #[inline]
    pub(super) fn skip_value(&mut self) {
        self.read += match self.tape.map(|tape| tape.get(self.read)) {
            Some(Some(Node::Object { count, .. } | Node::Array { count, .. })) => count + 1,
            Some(_) => 1,
            None => {
                self.text.skip_value();
                1
            }
        };
    }

    /// The next value's text, as it was sent.
    pub(super) fn raw_value(&mut self) -> &'a str {
        let raw = self.leave_tape().raw_value();
        self.read += 1;
        raw
    }

    /// Lends the next value to `read`, and skips it if `read` does not touch it.
    #[inline]
    pub(super) fn value<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.read;
        let result = read(self);
        if self.read == before {
            self.skip_value();
        }
        result
    }

    /// Whether anything read or skipped so far was nested past the limit.
    #[inline]
    pub(super) fn was_too_deep(&self) -> bool {
        self.text.was_too_deep()
    }
}
