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
        Id::parse(&self.0).expect("the token was copied from an id")
    }
}

/// Lends out the id of our call `number`.
pub(crate) fn with_number<T>(number: u64, user: impl FnOnce(Id<'_>) -> T) -> T {
    user(Id::parse(itoa::Buffer::new().format(number)).expect("an integer is an id"))
}
