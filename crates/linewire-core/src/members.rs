//! Reads the members of an object and the elements of an array.

use core::iter::FusedIterator;

use crate::cursor::{Cursor, Token};
use crate::scan::escape::is_short_and_plain;
use crate::simd::{Simd, Task};
use crate::syntax::{Fault, JsonError};
use crate::{JsonStr, Raw};

impl<'a> Raw<'a> {
    /// The member named `key`.
    ///
    /// # Errors
    /// If this is no object, its top level is malformed, or `key` is repeated.
    #[inline(always)]
    pub fn get(&self, key: &str) -> Result<Option<Raw<'a>>, JsonError> {
        self.get_many([key]).map(|[value]| value)
    }

    /// The members named by `keys`, in one walk.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    #[inline(always)]
    pub fn get_many<const N: usize>(
        &self,
        keys: [&str; N],
    ) -> Result<[Option<Raw<'a>>; N], JsonError> {
        let mut prepared = [Key::new(""); N];
        for index in 0..N {
            prepared[index] = Key::new(keys[index]);
        }
        let mut found = [None; N];
        find(self, &prepared, &mut found)?;
        // The walk fills the first place of a key that is asked for twice.
        for later in 1..N {
            for earlier in 0..later {
                if keys[earlier] == keys[later] {
                    found[later] = found[earlier];
                }
            }
        }
        Ok(found)
    }

    /// An object's keys and values, in order. Anything else yields one error.
    pub fn members(&self) -> Members<'a> {
        Members::new(*self)
    }

    /// An array's values, in order. Anything else yields one error.
    pub fn elements(&self) -> Elements<'a> {
        Elements::new(*self)
    }

    /// As `try_for_each` on [`members`](Self::members), but it enters the SIMD code once, and not
    /// for each key and value.
    #[doc(hidden)]
    #[inline]
    pub fn each_member<E: From<JsonError>>(
        &self,
        visit: impl FnMut(JsonStr<'a>, Raw<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.kernel().run(EachMember(self, visit))
    }
}

const WORD: usize = size_of::<u128>();

/// The name of a member that is looked for. A short one is also kept as the word `"name":`, which
/// is how nearly every encoder writes it, and is found without a scan for the closing quote.
#[derive(Clone, Copy)]
pub(crate) struct Key<'k> {
    name: &'k str,
    word: u128,
    mask: u128,
}

impl<'k> Key<'k> {
    /// For a constant, the compiler does all of this.
    #[inline(always)]
    pub(crate) fn new(name: &'k str) -> Self {
        let len = name.len();
        let (mut word, mut mask) = (1, 0); // Matches nothing.
        if len + 3 <= WORD && is_short_and_plain(name.as_bytes()) {
            let mut bytes = [0; WORD];
            bytes[0] = b'"';
            bytes[1..][..len].copy_from_slice(name.as_bytes());
            bytes[1 + len..][..2].copy_from_slice(b"\":");
            word = u128::from_le_bytes(bytes);
            mask = u128::MAX >> (8 * (WORD - len - 3));
        }
        Self { name, word, mask }
    }

    #[inline(always)]
    fn starts(&self, word: u128) -> bool {
        word & self.mask == self.word
    }
}

/// Fills `found` with the members of `object` that `keys` name.
pub(crate) fn find<'a>(
    object: &Raw<'a>,
    keys: &[Key<'_>],
    found: &mut [Option<Raw<'a>>],
) -> Result<(), JsonError> {
    object.kernel().run(Find {
        object,
        keys,
        found,
    })
}

struct Find<'a, 'k> {
    object: &'k Raw<'a>,
    keys: &'k [Key<'k>],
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
            let mut start = cursor.at;
            let front = text.as_bytes()[start..].first_chunk();
            let word = front.map_or(0, |front| u128::from_le_bytes(*front));
            let mut wanted = self.keys.iter().position(|key| key.starts(word));
            if let Some(index) = wanted {
                cursor.at += self.keys[index].name.len() + 3;
            } else {
                let token = cursor.key(simd)?;
                start = token.start;
                wanted = self
                    .keys
                    .iter()
                    .position(|key| token.spells(text.as_bytes(), key.name));
            }
            let value = match cursor.short_string(text) {
                Some(value) => value,
                None => cursor.value(simd)?,
            };
            if let Some(index) = wanted
                && self.found[index]
                    .replace(part(*self.object, value))
                    .is_some()
            {
                return Err(Fault::RepeatedKey.at(start));
            }
            more = cursor.has_more(b'}')?;
        }
        cursor.finish()
    }
}

struct EachMember<'a, 'r, F>(&'r Raw<'a>, F);

impl<'a, E, F> Task for EachMember<'a, '_, F>
where
    E: From<JsonError>,
    F: FnMut(JsonStr<'a>, Raw<'a>) -> Result<(), E>,
{
    type Output = Result<(), E>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self(object, mut visit) = self;
        let mut cursor = Cursor::new(object.text().as_bytes(), 0);
        if !cursor.eat(b'{') {
            return Err(Fault::NotAnObject.at(0).into());
        }
        let mut more = !cursor.eat(b'}');
        while more {
            let key = JsonStr::new(part(*object, cursor.likely_short_key(object.text(), simd)?));
            visit(key, part(*object, cursor.value(simd)?))?;
            more = cursor.has_more(b'}')?;
        }
        Ok(cursor.finish()?)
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

#[inline(always)]
fn part<'a>(container: Raw<'a>, token: Token) -> Raw<'a> {
    Raw::of_token(container.text(), token, container.kernel())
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
