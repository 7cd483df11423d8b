//! Follows the cursors of a list, within the limits that the library's client has.
//!
//! See <https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/pagination>.

use std::collections::HashSet;

use linewire_core::Raw;
use serde_json::{Value, json};

use crate::json::string_member;
use crate::limits::LINE_LIMIT;

const PAGE_LIMIT: usize = 10_000;

/// Why a list was not read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    RepeatedCursor,
    /// The empty cursor repeats, so the server probably means it as the end.
    RepeatedEmptyCursor,
    TooLong,
}

impl Unfinished {
    pub fn describe(self) -> &'static str {
        match self {
            Self::RepeatedCursor => "a cursor repeats, so the list never ends",
            Self::RepeatedEmptyCursor => "the empty cursor repeats, so the list never ends",
            Self::TooLong => "the list has over 10,000 pages or 64 MiB",
        }
    }
}

#[derive(Debug, Default)]
pub struct Pages {
    cursors: HashSet<String>,
    bytes: usize,
}

impl Pages {
    /// The params that ask for the page after this one, if there is one.
    pub fn after(&mut self, page: Raw<'_>) -> Result<Option<Value>, Unfinished> {
        let Some(cursor) = string_member(page, "nextCursor") else {
            return Ok(None);
        };
        self.bytes += page.text().len();
        if self.cursors.len() == PAGE_LIMIT || self.bytes > LINE_LIMIT {
            return Err(Unfinished::TooLong);
        }
        match self.cursors.insert(cursor.clone()) {
            true => Ok(Some(json!({"cursor": cursor}))),
            false if cursor.is_empty() => Err(Unfinished::RepeatedEmptyCursor),
            false => Err(Unfinished::RepeatedCursor),
        }
    }
}
