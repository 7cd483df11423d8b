//! The words in which the rules for results are written.

use linewire_mcp::Revision;

/// What a JSON value must be like.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Any,
    Boolean,
    Number,
    Integer,
    /// An integer that is not negative.
    Count,
    /// A number from 0 to 1.
    Fraction,
    /// A string or an integer.
    Id,
    Text,
    Base64,
    Uri,
    /// A date and time with its zone, as in RFC 3339.
    Timestamp,
    /// One of these strings.
    Word(&'static [&'static str]),
    List(&'static Shape),
    /// A list of at most this many values.
    ShortList(usize, &'static Shape),
    /// An object whose members all have this shape.
    Map(&'static Shape),
    /// An object with the members of all these groups. Other members are allowed.
    Object(&'static [&'static [Member]]),
    /// An object whose member of this name says which of the variants it is.
    Tagged(&'static str, &'static [Member]),
    /// An object that has the first shape if it has this member, and else the second.
    Either(&'static str, &'static Shape, &'static Shape),
}

/// A member of an object, or a variant of a tagged one, in the revisions that define it.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: &'static str,
    pub shape: Shape,
    pub is_required: bool,
    since: Revision,
    until: Option<Revision>,
}

pub const fn optional(name: &'static str, shape: Shape) -> Member {
    Member {
        name,
        shape,
        is_required: false,
        since: Revision::V2024_11_05,
        until: None,
    }
}

pub const fn required(name: &'static str, shape: Shape) -> Member {
    Member {
        is_required: true,
        ..optional(name, shape)
    }
}

impl Member {
    /// Names the first revision that has this member.
    pub const fn since(self, since: Revision) -> Self {
        Self { since, ..self }
    }

    /// Names the last revision that has this member.
    pub const fn until(self, last: Revision) -> Self {
        Self {
            until: Some(last),
            ..self
        }
    }

    pub fn is_in(&self, revision: Revision) -> bool {
        self.since <= revision && self.until.is_none_or(|last| revision <= last)
    }
}

impl Shape {
    /// The shape in words, to follow "must be".
    pub fn describe(self) -> String {
        match self {
            Self::Any => "a value",
            Self::Boolean => "true or false",
            Self::Number => "a number",
            Self::Integer => "an integer",
            Self::Count => "an integer that is not negative",
            Self::Fraction => "a number from 0 to 1",
            Self::Id => "a string or an integer",
            Self::Text | Self::Uri | Self::Timestamp => "a string",
            Self::Base64 => "a string of base64",
            Self::Word(words) => return format!("\"{}\"", words.join("\" or \"")),
            Self::List(_) => "an array",
            Self::ShortList(most, _) => return format!("an array of at most {most} values"),
            Self::Map(_) | Self::Object(_) | Self::Tagged(..) | Self::Either(..) => "an object",
        }
        .to_owned()
    }
}
