//! The limits that several commands share.

use std::time::Duration;

/// The longest line that is read, as in the engine by default.
pub const LINE_LIMIT: usize = 64 << 20;

/// A reply that stands behind other text on its line may follow a print that had no newline, or
/// may be quoted by a log line. It counts only if no other reply to its call comes in this time.
pub const GLUED_REPLY_WAIT: Duration = Duration::from_secs(3);
