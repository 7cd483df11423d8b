//! Checks JSON and finds its parts in one pass, where the text has the usual form.
//!
//! Each step gives `None` for a fault, and also for what is valid but rare, such as a key with
//! escapes. The caller then takes the general path, which reads such text or names its fault.

use linewire::Raw;
use linewire::internal::{checked_end, plain_string};

/// Anything that nests deeper below the walk is left to the general path, which has the limit.
const MAX_DEPTH: usize = 64;

pub(super) struct Walk<'a> {
    json: Raw<'a>,
    at: usize,
}

impl<'a> Walk<'a> {
    pub fn new(json: Raw<'a>) -> Self {
        Self { json, at: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.at == self.json.text().len()
    }

    /// Reads `mark` and one space after it, which is how Python's `json` module writes.
    #[inline(always)]
    fn eat(&mut self, mark: u8) -> bool {
        let bytes = self.json.text().as_bytes();
        let found = bytes.get(self.at) == Some(&mark);
        if found {
            self.at += 1 + usize::from(
                matches!(mark, b',' | b':') && bytes.get(self.at + 1) == Some(&b' '),
            );
        }
        found
    }

    #[inline(always)]
    fn since(&self, start: usize) -> Option<Raw<'a>> {
        Some(Raw::new(
            self.json.text().get(start..self.at)?,
            self.json.kernel(),
        ))
    }

    /// Reads a string that has no escapes.
    #[inline]
    pub fn plain_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.eat(b'"').then_some(())?;
        let text = plain_string(self.json.kernel(), self.json.text(), start)?;
        self.at = start + text.len() + 2;
        Some(text)
    }

    /// Checks all of any value.
    #[inline]
    pub fn value(&mut self) -> Option<Raw<'a>> {
        let (start, bytes) = (self.at, self.json.text().as_bytes());
        self.at = checked_end(self.json.kernel(), bytes, start, MAX_DEPTH).ok()?;
        self.since(start)
    }

    /// Reads an object. `member` gets each key, and must read its value.
    #[inline(always)]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Option<()>,
    ) -> Option<Raw<'a>> {
        self.container(*b"{}", |walk| {
            let key = walk.plain_string()?;
            walk.eat(b':').then_some(())?;
            member(walk, key)
        })
    }

    /// Reads an array. `element` must read one value.
    #[inline(always)]
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Option<()>) -> Option<Raw<'a>> {
        self.container(*b"[]", element)
    }

    #[inline(always)]
    fn container(
        &mut self,
        [open, close]: [u8; 2],
        mut entry: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<Raw<'a>> {
        let start = self.at;
        self.eat(open).then_some(())?;
        let mut is_first = true;
        while !self.eat(close) {
            (std::mem::take(&mut is_first) || self.eat(b',')).then_some(())?;
            entry(self)?;
        }
        self.since(start)
    }
}

/// Fills `slot`, unless an earlier member of the same name has.
#[inline(always)]
pub(super) fn set_once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}
