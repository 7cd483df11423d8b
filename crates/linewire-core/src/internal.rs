//! What linewire's other crates build on. It is no part of the public API.

pub use crate::cursor::checked_end;
pub use crate::numeral::Numeral;
pub use crate::scan::string::{plain_string, tiny_string};
pub use crate::scan::unescape::{UNESCAPE_SLACK, Unescaped, copy_text, unescape};
pub use crate::syntax::{is_space, read_escape};
