//! The variables of a matched URI, and how they are read into a type that has no schema.

use std::fmt::{self, Display};

use percent_encoding::percent_decode_str;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeOwned, Deserializer, Error as _, Expected, IntoDeserializer, Unexpected,
    Visitor,
};

/// The variables that a URI gives a value, percent-decoded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables(pub(super) Vec<Variable>);

/// One variable, in each form that a field may ask for.
#[derive(Clone, Debug, Default)]
pub(super) struct Variable {
    name: String,
    /// The items with their separators.
    text: String,
    items: Vec<String>,
    pairs: Vec<(String, String)>,
    /// Whether the URI leaves it out, so that it can only be an empty list or map.
    is_absent: bool,
}

impl Variable {
    pub fn list<'a>(
        name: &str,
        items: impl Iterator<Item = &'a str>,
        separator: char,
    ) -> Result<Self, String> {
        let items: Vec<_> = items
            .map(|item| decode(name, item))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            name: name.into(),
            text: items.join(&separator.to_string()),
            items,
            ..Self::default()
        })
    }

    pub fn map<'a>(
        name: &str,
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, String> {
        let pairs = pairs.map(|(key, value)| Ok((decode(name, key)?, decode(name, value)?)));
        let mut pairs: Vec<_> = pairs.collect::<Result<_, String>>()?;
        pairs.sort();
        if pairs.windows(2).any(|two| two[0].0 == two[1].0) {
            return Err(format!("{name}: a parameter is given twice"));
        }
        Ok(Self {
            name: name.into(),
            pairs,
            ..Self::default()
        })
    }
}

fn decode(name: &str, text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| format!("{name}: the value is not UTF-8"))
}

impl Variables {
    /// Refuses a value that would lead out of a folder that the handler joins it to.
    pub(super) fn confined(self, exempt: &[String]) -> Result<Self, String> {
        for variable in self.0.iter().filter(|v| !exempt.contains(&v.name)) {
            let pairs = variable.pairs.iter().flat_map(|(key, value)| [key, value]);
            let mut texts = variable.items.iter().chain([&variable.text]).chain(pairs);
            if texts.any(|text| leaves_its_folder(text)) {
                let name = &variable.name;
                return Err(format!(
                    "{name}: the value is an absolute path, climbs out with `..` or holds a NUL"
                ));
            }
        }
        Ok(self)
    }
}

/// Judges by the rules of both Unix and Windows, so that a server acts alike on each.
fn leaves_its_folder(path: &str) -> bool {
    let climbs_out = |separators: &[char]| {
        // Windows drops the spaces at the end of a name.
        let mut names = path
            .split(separators)
            .map(|name| name.trim_end_matches(' '));
        let depth = names.try_fold(0_usize, |depth, name| match name {
            ".." => depth.checked_sub(1),
            "" | "." => Some(depth),
            _ => Some(depth + 1),
        });
        depth.is_none()
    };
    let has_drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    path.starts_with(['/', '\\'])
        || path.contains('\0')
        || has_drive
        || climbs_out(&['/'])
        || climbs_out(&['/', '\\'])
}

/// Reads the variables into the fields of `T`. Numbers and booleans are parsed from their text,
/// and an error names the variable.
pub(crate) fn from_strings<T: DeserializeOwned>(variables: &Variables) -> Result<T, Error> {
    let error = match read(variables, &mut vec![false; variables.0.len()]) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let is_new = |name: &&str| variables.0.iter().all(|known| known.name != *name);
    let Some(name) = error.missing_field.filter(is_new) else {
        return Err(error);
    };
    // An empty list or map expands to nothing (RFC 6570, section 2.3), so the field may be one.
    let mut more = variables.clone();
    more.0.push(Variable {
        name: name.into(),
        is_absent: true,
        ..Variable::default()
    });
    from_strings(&more).map_err(|next| {
        let is_for_another = next
            .variable
            .as_deref()
            .or(next.missing_field)
            .is_some_and(|it| it != name);
        if is_for_another { next } else { error }
    })
}

pub(super) fn has_required_fields<T: DeserializeOwned>(variables: &Variables) -> bool {
    !from_strings::<T>(variables).is_err_and(|error| error.missing_field.is_some())
}

/// serde reads a flattened struct's fields before it knows their types, so they arrive as strings.
/// When such a field refuses its string, that variable is marked in `parsed` and given again as
/// the number or boolean that it spells.
fn read<T: DeserializeOwned>(variables: &Variables, parsed: &mut [bool]) -> Result<T, Error> {
    let fields = variables
        .0
        .iter()
        .zip(&*parsed)
        .map(|(variable, &is_parsed)| {
            let field = Field {
                variable,
                text: &variable.text,
                is_whole: true,
                is_parsed,
            };
            (variable.name.as_str(), field)
        });
    let mut error = match T::deserialize(MapDeserializer::new(fields)) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let refused = error.refused_string.take();
    for (index, variable) in variables.0.iter().enumerate() {
        if !parsed[index] && refused.as_ref() == Some(&variable.text) {
            parsed[index] = true;
            error = match read(variables, parsed) {
                Ok(value) => return Ok(value),
                Err(error) => error.in_variable(variable),
            };
            parsed[index] = false;
        }
    }
    Err(error)
}

/// Why the variables do not fit the type.
#[derive(Debug, Default)]
pub(crate) struct Error {
    variable: Option<String>,
    cause: String,
    missing_field: Option<&'static str>,
    /// A string that stood where a field of another type was wanted, if the field is not known.
    refused_string: Option<String>,
}

impl Error {
    fn in_variable(mut self, variable: &Variable) -> Self {
        self.refused_string = None;
        if self.missing_field.is_none() {
            self.variable.get_or_insert_with(|| variable.name.clone());
        }
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.variable {
            Some(name) => write!(f, "{name}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self {
            cause: cause.to_string(),
            ..Self::default()
        }
    }

    fn missing_field(name: &'static str) -> Self {
        Self {
            missing_field: Some(name),
            ..Self::custom(format_args!("missing field `{name}`"))
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let mut error = Self::custom(format_args!("invalid type: {found}, expected {expected}"));
        if let Unexpected::Str(text) = found {
            error.refused_string = Some(text.into());
        }
        error
    }
}

/// The text of a variable, or of one of its items.
#[derive(Clone, Copy)]
struct Field<'a> {
    variable: &'a Variable,
    text: &'a str,
    /// Whether this is the whole variable. An item has no items of its own.
    is_whole: bool,
    is_parsed: bool,
}

impl<'a> Field<'a> {
    fn named<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| error.in_variable(self.variable))
    }

    fn part(self, text: &'a str) -> Self {
        Self {
            text,
            is_whole: false,
            ..self
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parse_then_visit {
    ($($visit:ident for $($method:ident)+;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let parsed = self.text.parse().map_err(Error::custom);
            self.named(parsed.and_then(|value| visitor.$visit(value)))
        }
    )+)+};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text {
            _ if self.variable.is_absent => self.deserialize_seq(visitor),
            _ if self.is_whole && !self.variable.pairs.is_empty() => self.deserialize_map(visitor),
            text if !self.is_parsed => self.named(visitor.visit_str(text)),
            "" => visitor.visit_none(),
            "true" | "false" => self.deserialize_bool(visitor),
            text if text.parse::<u64>().is_ok() => self.deserialize_u64(visitor),
            text if text.parse::<i64>().is_ok() => self.deserialize_i64(visitor),
            // The field may be an `f32`, for which serde would round a larger number to infinity.
            text if !text.parse().is_ok_and(f32::is_finite) => self.deserialize_f32(visitor),
            _ => self.deserialize_f64(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let parsed = self.text.parse().ok().filter(|n: &f32| n.is_finite());
        self.named(
            parsed
                .ok_or_else(not_finite)
                .and_then(|n| visitor.visit_f32(n)),
        )
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let parsed = self.text.parse().ok().filter(|n: &f64| n.is_finite());
        self.named(
            parsed
                .ok_or_else(not_finite)
                .and_then(|n| visitor.visit_f64(n)),
        )
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // Hosts send a field that the user left blank as an empty string.
        if self.text.is_empty() && self.variable.pairs.is_empty() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.is_whole {
            return self.named(visitor.visit_str(self.text));
        }
        let items = self.variable.items.iter().filter(|_| !self.text.is_empty());
        self.named(SeqDeserializer::new(items.map(|item| self.part(item))).deserialize_any(visitor))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.is_whole || !self.text.is_empty() {
            return self.named(visitor.visit_str(self.text));
        }
        let pairs = self.variable.pairs.iter();
        let pairs = pairs.map(|(key, value)| (key.as_str(), self.part(value)));
        self.named(MapDeserializer::new(pairs).deserialize_any(visitor))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.named(visitor.visit_enum(self.text.into_deserializer()))
    }

    parse_then_visit! {
        visit_bool for deserialize_bool;
        visit_i64 for deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64;
        visit_u64 for deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        visit_i128 for deserialize_i128;
        visit_u128 for deserialize_u128;
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct struct identifier
        ignored_any
    }
}

fn not_finite() -> Error {
    Error::custom("the value is not a finite number of the field's type")
}
