//! The protocol's revisions, and the names that both roles use.

use std::fmt;

use linewire::Dialect;

/// The longest URI that a server reads or subscribes to, in bytes.
pub(crate) const MAX_URI: usize = 8192;

/// The levels of log messages, from the least severe.
pub const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// A revision of the Model Context Protocol. Later revisions compare greater.
///
/// ```
/// use linewire_mcp::Revision;
///
/// let revision = Revision::from_name("2025-06-18").unwrap();
/// assert!(revision < Revision::V2026_07_28 && !revision.is_modern());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// The first revision.
    V2024_11_05,
    /// Adds audio and tool annotations. The only revision with batches.
    V2025_03_26,
    /// Adds structured results, resource links and titles.
    V2025_06_18,
    /// Adds icons. The last revision with a handshake.
    V2025_11_25,
    /// Stateless: every request names its revision and the client's capabilities.
    V2026_07_28,
}

impl Revision {
    /// Every revision that this crate speaks, oldest first.
    pub const ALL: &'static [Self] = &[
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];

    pub(crate) const NEWEST_LEGACY: Self = Self::V2025_11_25;

    /// The date that names this revision on the wire.
    pub const fn name(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// The revision with this name, if this crate speaks it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().rfind(|r| r.name() == name)
    }

    /// Whether this revision is stateless. The others, called legacy, start with `initialize`.
    pub fn is_modern(self) -> bool {
        self > Self::NEWEST_LEGACY
    }

    pub(crate) fn dialect(self) -> Dialect {
        Dialect::new()
            .null_id(false)
            .errors_without_id(self >= Self::V2025_11_25)
            .batches(self == Self::V2025_03_26)
    }

    /// Whether a tool's structured result can be sent: objects came first, other values later.
    pub(crate) fn has_structured(self, is_object: bool) -> bool {
        self.is_modern() || (is_object && self >= Self::V2025_06_18)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Members of `_meta`.
#[allow(missing_docs, reason = "only linewire's own crates see them")]
pub(crate) mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS_TOKEN: &str = "progressToken";
}

/// The error codes that MCP adds to JSON-RPC's.
#[allow(missing_docs, reason = "only linewire's own crates see them")]
pub(crate) mod code {
    pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
}
