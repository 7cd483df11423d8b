//! An id that outlives the line it came in.

use linewire_core::Id;

/// The token of an [`Id`].
#[derive(Debug)]
pub(crate) struct OwnedId(Box<str>);

impl OwnedId {
    pub(crate) fn new(id: Id<'_>) -> Self {
        Self(id.text().into())
    }

    pub(crate) fn get(&self) -> Id<'_> {
        Id::from_token(&self.0)
    }
}

/// Lends out the id of our call `number`.
pub(crate) fn with_number<T>(number: u64, user: impl FnOnce(Id<'_>) -> T) -> T {
    user(Id::from_token(itoa::Buffer::new().format(number)))
}
