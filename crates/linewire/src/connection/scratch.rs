//! The decoders that a connection lends to its handler.

use linewire_core::Raw;
use serde::Deserialize;

use crate::{DecodeError, Decoder};

/// The decoders that stay when memory is given back.
const KEPT: usize = 4;

/// A chain of decoders. A decoded value may borrow from its decoder for as long as the message
/// lives, so each further decoding of one message takes the next link.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    decoder: Option<Box<Link>>,
}

#[derive(Debug)]
struct Link {
    decoder: Decoder,
    next: Scratch,
}

impl Scratch {
    /// Gives the value, and the rest of the chain.
    pub(super) fn decode<'a, T: Deserialize<'a>>(
        &'a mut self,
        raw: Raw<'_>,
        lossy: bool,
    ) -> (Result<T, DecodeError>, &'a mut Self) {
        let Link { decoder, next } = &mut **self.decoder.get_or_insert_with(|| {
            Box::new(Link {
                decoder: Decoder::new().lossy_strings(lossy),
                next: Self::default(),
            })
        });
        (decoder.decode(raw), next)
    }

    #[inline]
    pub(super) fn has_spare_memory(&self) -> bool {
        let links = std::iter::successors(self.decoder.as_ref(), |link| link.next.decoder.as_ref());
        links
            .enumerate()
            .any(|(index, link)| index >= KEPT || link.decoder.has_spare_memory())
    }

    pub(super) fn trim(&mut self) {
        if self.has_spare_memory() {
            *self = Self::default();
        }
    }
}

impl Drop for Scratch {
    /// Link by link, since recursion could overflow the stack.
    fn drop(&mut self) {
        while let Some(mut link) = self.decoder.take() {
            link.decoder.trim();
            self.decoder = link.next.decoder.take();
        }
    }
}
