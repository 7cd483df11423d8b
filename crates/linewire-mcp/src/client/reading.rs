//! Turns a reply into a typed result, and the pages of a list into one list.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use linewire::{Payload, Raw};
use serde::de::DeserializeOwned;

use super::error::Error;
use crate::types::{
    Departures, FromJson, InputRequired, JsonText, ToolResult, decode_lossy, read_list,
};

/// The limits on one list.
const MAX_PAGES: usize = 10_000;
const MAX_LIST_BYTES: usize = 64 << 20;

pub(super) enum Reader<T> {
    /// One reply is the whole result.
    Whole(fn(Payload, &mut Departures) -> Result<T, Error>),
    Pages(Box<dyn Pages<T> + Send>),
}

/// Reads a result into one of the protocol's types, which keeps its text.
pub(super) fn typed<T: FromJson>(result: Payload, departures: &mut Departures) -> Result<T, Error> {
    let json = JsonText::checked(result).map_err(Error::unreadable)?;
    // `from_json` refuses a result of another type, so the usual result is not searched twice.
    T::from_json(json.clone(), departures).or_else(|cause| {
        require_complete(json.source())?;
        Err(Error::unreadable(cause))
    })
}

pub(super) fn tool_result(
    result: Payload,
    departures: &mut Departures,
) -> Result<ToolResult, Error> {
    ToolResult::in_one_pass(result).or_else(|result| typed(result, departures))
}

/// Decodes a result into the caller's type, which may be that of an extension's result.
pub(super) fn any<T: DeserializeOwned>(result: Payload, _: &mut Departures) -> Result<T, Error> {
    match require_complete(&result) {
        Ok(()) | Err(Error::Extension { .. }) => {
            decode_lossy(result.as_raw()).map_err(Error::unreadable)
        }
        Err(error) => Err(error),
    }
}

/// Turns a result that is not complete into the error that its `resultType` stands for.
fn require_complete(result: &Payload) -> Result<(), Error> {
    let kind = result
        .as_raw()
        .get("resultType")
        .map_err(Error::unreadable)?;
    match kind
        .filter(|kind| !kind.is_null())
        .as_ref()
        .map(Raw::as_str)
    {
        None => Ok(()),
        Some(Some(kind)) if kind == "complete" => Ok(()),
        Some(Some(kind)) => {
            let json = JsonText::checked(result.clone()).map_err(Error::unreadable)?;
            if kind != "input_required" {
                return Err(Error::Extension {
                    result_type: kind.to_string(),
                    result: result.clone(),
                });
            }
            let input = InputRequired::from_json(json, &mut Departures::default());
            Err(input.map_or_else(Error::unreadable, Error::InputRequired))
        }
        Some(None) => Err(Error::unreadable("its resultType is no string")),
    }
}

/// What follows a page.
pub(super) enum Next<T> {
    Done(T),
    /// The cursor of the next page, as the server wrote it.
    Cursor(Payload),
}

/// Gathers the pages of one list.
pub(super) trait Pages<T> {
    fn add(
        &mut self,
        page: Payload,
        is_modern: bool,
        departures: &mut Departures,
    ) -> Result<Next<T>, Error>;

    /// Forgets the pages so far, and says whether there were any.
    fn start_over(&mut self) -> bool;
}

pub(super) struct List<E> {
    /// The member of a page that holds its entries.
    key: &'static str,
    entries: Vec<E>,
    bytes: usize,
    cursors: HashSet<String>,
    /// A hash of the entries of each page so far.
    pages: HashSet<u64>,
    hasher: RandomState,
}

impl<E> List<E> {
    pub fn new(key: &'static str) -> Self {
        Self {
            key,
            entries: Vec::new(),
            bytes: 0,
            cursors: HashSet::new(),
            pages: HashSet::new(),
            hasher: RandomState::new(),
        }
    }
}

/// See <https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/pagination>.
impl<E: FromJson> Pages<Vec<E>> for List<E> {
    fn add(
        &mut self,
        page: Payload,
        is_modern: bool,
        departures: &mut Departures,
    ) -> Result<Next<Vec<E>>, Error> {
        require_complete(&page)?;
        self.bytes += page.text().len();
        let page = JsonText::checked(page).map_err(Error::unreadable)?;
        let [list, cursor] = page
            .raw()
            .get_many([self.key, "nextCursor"])
            .map_err(Error::unreadable)?;
        let mut cursor = cursor.filter(|cursor| !cursor.is_null());
        let mut is_new = true;
        if let Some(token) = cursor.map(|cursor| cursor.text()) {
            is_new = self
                .pages
                .insert(self.hasher.hash_one(list.map(|list| list.text())));
            let ending = if token == r#""""# && !is_modern {
                // Only 2026-07-28 says that an empty cursor leads on. Legacy servers whose language
                // has no optional strings send one with their last page.
                Some("`nextCursor` is empty, which was taken as the end of the list")
            } else if !self.cursors.insert(token.to_owned()) {
                Some("`nextCursor` repeats a cursor, so the list was ended there")
            } else {
                None
            };
            departures.tolerated.extend(ending.map(Into::into));
            cursor = cursor.filter(|_| ending.is_none());
        }
        // A server that ignores a cursor sends its first page again.
        if is_new {
            read_list(&page, (self.key, list), &mut self.entries, departures)
                .map_err(Error::unreadable)?;
        }
        match cursor {
            None => Ok(Next::Done(std::mem::take(&mut self.entries))),
            Some(_) if self.cursors.len() == MAX_PAGES || self.bytes > MAX_LIST_BYTES => {
                Err(Error::unreadable(format_args!(
                    "the list runs past {MAX_PAGES} pages or 64 MiB"
                )))
            }
            Some(cursor) => Ok(Next::Cursor(cursor.into())),
        }
    }

    fn start_over(&mut self) -> bool {
        std::mem::replace(self, Self::new(self.key)).bytes > 0
    }
}
