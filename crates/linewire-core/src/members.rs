//! Reads the members of an object and the elements of an array.

use core::iter::FusedIterator;

use crate::cursor::{Cursor, Token};
use crate::simd::{Simd, Task};
use crate::syntax::{Fault, JsonError};
use crate::{JsonStr, Raw};

/// Fills `found` with the members of `object` that `keys` name.
pub(crate) fn find<'a>(
    object: Raw<'a>,
    keys: &[&str],
    found: &mut [Option<Raw<'a>>],
) -> Result<(), JsonError> {
    object.kernel().run(Find {
        object,
        keys,
        found,
    })
}

struct Find<'a, 'k> {
    object: Raw<'a>,
    keys: &'k [&'k str],
    found: &'k mut [Option<Raw<'a>>],
}

impl Task for Find<'_, '_> {
    type Output = Result<(), JsonError>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let text = self.object.text();
        let mut cursor = Cursor::new(text.as_bytes(), 0);
        if !cursor.eat(b'{') {
            return Err(Fault::NotAnObject.at(0));
        }
        let mut more = !cursor.eat(b'}');
        while more {
            let key = cursor.key(simd)?;
            let value = cursor.value(simd)?;
            for (wanted, slot) in self.keys.iter().zip(&mut *self.found) {
                if key.spells(text.as_bytes(), wanted)
                    && slot
                        .replace(value.raw(text, self.object.kernel()))
                        .is_some()
                {
                    return Err(Fault::RepeatedKey.at(key.start));
                }
            }
            more = cursor.has_more(b'}')?;
        }
        cursor.finish()
    }
}

/// A walk over either kind of container, which ends at its first error.
#[derive(Clone, Debug)]
struct Entries<'a> {
    container: Raw<'a>,
    cursor: Option<Cursor<'a>>,
}

impl<'a> Entries<'a> {
    fn new(container: Raw<'a>) -> Self {
        let cursor = Some(Cursor::new(container.text().as_bytes(), 0));
        Self { container, cursor }
    }

    fn next<T>(
        &mut self,
        [opener, closer]: [u8; 2],
        wrong_shape: Fault,
        read: impl FnOnce(&mut Cursor<'a>) -> Result<T, JsonError>,
    ) -> Result<Option<T>, JsonError> {
        let Some(mut cursor) = self.cursor.take() else {
            return Ok(None);
        };
        let more = if cursor.at > 0 {
            cursor.has_more(closer)?
        } else if cursor.eat(opener) {
            !cursor.eat(closer)
        } else {
            return Err(wrong_shape.at(0));
        };
        if !more {
            return cursor.finish().map(|()| None);
        }
        let entry = read(&mut cursor)?;
        self.cursor = Some(cursor);
        Ok(Some(entry))
    }
}

fn part<'a>(container: Raw<'a>, token: Token) -> Raw<'a> {
    token.raw(container.text(), container.kernel())
}

/// The keys and values of an object; see [`Raw::members`]. It ends at its first error.
#[derive(Clone, Debug)]
pub struct Members<'a>(Entries<'a>);

impl<'a> Members<'a> {
    pub(crate) fn new(object: Raw<'a>) -> Self {
        Self(Entries::new(object))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = Result<(JsonStr<'a>, Raw<'a>), JsonError>;

    fn next(&mut self) -> Option<Self::Item> {
        let object = self.0.container;
        let read = |cursor: &mut Cursor<'a>| {
            let key = JsonStr::new(part(object, cursor.key(object.kernel())?));
            Ok((key, part(object, cursor.value(object.kernel())?)))
        };
        self.0.next(*b"{}", Fault::NotAnObject, read).transpose()
    }
}

impl FusedIterator for Members<'_> {}

/// The values of an array; see [`Raw::elements`]. It ends at its first error.
#[derive(Clone, Debug)]
pub struct Elements<'a>(Entries<'a>);

impl<'a> Elements<'a> {
    pub(crate) fn new(array: Raw<'a>) -> Self {
        Self(Entries::new(array))
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Result<Raw<'a>, JsonError>;

    fn next(&mut self) -> Option<Self::Item> {
        let array = self.0.container;
        let read = |cursor: &mut Cursor<'a>| Ok(part(array, cursor.value(array.kernel())?));
        self.0.next(*b"[]", Fault::NotAnArray, read).transpose()
    }
}

impl FusedIterator for Elements<'_> {}
