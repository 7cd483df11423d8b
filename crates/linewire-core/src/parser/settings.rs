//! The parser, and what can be set on it.

use crate::simd::Kernel;

/// Finds a line's kind, id and method without parsing its payload.
///
/// For a line of valid JSON, it finds what a full parser finds, or refuses the line as invalid
/// JSON-RPC. UTF-8 and the grammar of the top level are always checked. What is nested is checked
/// when it is read, or at once in [`strict`](Self::strict) mode.
///
/// ```
/// use linewire_core::{Frame, Kind, Parser};
///
/// let line = br#"{"method":"add","params":{"id":"inner"},"jsonrpc":"2.0","id":7}"#;
/// let Ok(Frame::Message(message)) = Parser::default().parse(line) else { panic!() };
/// assert_eq!(message.kind(), Kind::Request);
/// assert_eq!(message.id().unwrap().as_u64(), Some(7));
/// assert_eq!(message.payload().unwrap().text(), r#"{"id":"inner"}"#);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Parser {
    pub(super) kernel: Kernel,
    pub(super) strict: bool,
}

impl Parser {
    /// A lazy parser that runs on `kernel`.
    pub const fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            strict: false,
        }
    }

    /// Whether to check all of a message's JSON before returning it. Off by default.
    #[must_use]
    pub const fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// The kernel that it runs on.
    pub const fn kernel(&self) -> Kernel {
        self.kernel
    }
}
