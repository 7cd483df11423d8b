//! The decoders that a thread lends to the handlers of all its connections.

use std::cell::Cell;
use std::iter;
use std::ops::{Deref, DerefMut};

use linewire_core::Raw;
use serde::Deserialize;

use super::decoder::Decoder;
use super::error::DecodeError;

/// A longer chain is freed when memory is given back.
const KEPT: usize = 4;

thread_local!(static OF_THREAD: Cell<Scratch> = const { Cell::new(Scratch(None)) });

/// A chain of decoders. A decoded value may borrow from its decoder for as long as the message
/// lives, so each further decoding of one message takes the next link.
#[derive(Debug, Default)]
pub(crate) struct Scratch(Option<Box<Link>>);

#[derive(Debug, Default)]
struct Link {
    decoder: Decoder,
    next: Scratch,
}

impl Scratch {
    /// This thread's chain. While it is out, a second loan starts with an empty one.
    #[inline]
    pub(crate) fn of_thread() -> impl DerefMut<Target = Self> {
        Loan(OF_THREAD.try_with(Cell::take).unwrap_or_default())
    }

    /// Gives the value, and the rest of the chain.
    pub(crate) fn decode<'a, T: Deserialize<'a>>(
        &'a mut self,
        raw: Raw<'_>,
        lossy: bool,
    ) -> (Result<T, DecodeError>, &'a mut Self) {
        let Link { decoder, next } = &mut **self.0.get_or_insert_default();
        decoder.lossy = lossy;
        (decoder.decode(raw), next)
    }

    #[inline]
    pub(crate) fn has_spare_memory(&self) -> bool {
        let links = iter::successors(self.0.as_ref(), |link| link.next.0.as_ref());
        links
            .enumerate()
            .any(|(index, link)| index >= KEPT || link.decoder.has_spare_memory())
    }

    pub(crate) fn trim(&mut self) {
        if self.has_spare_memory() {
            *self = Self::default();
        }
    }
}

impl Drop for Scratch {
    /// Link by link, since recursion could overflow the stack.
    #[inline]
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take() {
            link.decoder.trim();
            self.0 = link.next.0.take();
        }
    }
}

struct Loan(Scratch);

impl Deref for Loan {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut Scratch {
        &mut self.0
    }
}

impl Drop for Loan {
    #[inline]
    fn drop(&mut self) {
        let _ = OF_THREAD.try_with(|kept| kept.set(std::mem::take(&mut self.0)));
    }
}
