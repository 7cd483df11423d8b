//! What is enforced for one tool or prompt, and the cheapest way to do it.

use std::sync::OnceLock;

use linewire::{DecodeError, Kernel, Payload, Raw};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::aliases::{self, TryDecode};
use super::derive;
use super::keywords::{change_all, is_annotation, list, subschemas};
use super::number::range_of;
use super::outline::Outline;
use super::plain::{self, Member};
use super::portable::as_arguments;
use super::probe::{self, Decode};
use super::rewrite::{Quoted, rewrite};
use super::types::Types;
#[cfg(feature = "validation")]
use super::validator::Validator;
use super::violation::{Refusal, Violation};

/// Gives the exact schema of the type that a tool's input schema was derived from, if there is one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InputSource(Option<fn() -> Value>);

impl InputSource {
    pub fn of<T: JsonSchema>() -> Self {
        Self(Some(derive::for_reading::<T>))
    }
}

/// Two tools are equal if their listings are.
impl PartialEq for InputSource {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The rules for the arguments of one tool or prompt.
#[derive(Debug)]
pub(crate) struct InputRules {
    checker: Checker,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    /// No type is known that could enforce the schema.
    Written,
    /// The type is `()`, which is read from `null` whatever the arguments hold.
    Unit,
    Derived {
        decode: Decode,
        /// Whether decoding alone enforces the schema. The first call finds out.
        type_enforces: OnceLock<bool>,
    },
}

impl InputRules {
    /// The rules of `A`'s exact schema, which still knows an enum's variants and an option's null.
    ///
    /// # Errors
    /// If the schema needs the `validation` feature, and that is off.
    pub fn derived<A: DeserializeOwned + JsonSchema>() -> Result<Self, String> {
        let origin = Origin::Derived {
            decode: |raw| Payload::from(raw).decode::<A>().map(drop),
            type_enforces: OnceLock::new(),
        };
        Self::exact(derive::for_reading::<A>(), origin)
    }

    /// The rules for a tool that reads its arguments itself: those of the exact schema if `schema`
    /// is still the listing of `source`, and else those of `schema` as it is written.
    ///
    /// # Errors
    /// As for [`written`](Self::written).
    pub fn listed(schema: &Value, source: InputSource) -> Result<Self, String> {
        let is_listed = |exact: &Value| as_arguments(exact.clone()).as_ref() == schema.as_object();
        match source.0.map(|exact| exact()).filter(is_listed) {
            Some(exact) => Self::exact(exact, Origin::Written),
            None => Self::written(schema),
        }
    }

    fn exact(mut schema: Value, mut origin: Origin) -> Result<Self, String> {
        if schema["type"] == "null" {
            (schema, origin) = (serde_json::json!({"type": "object"}), Origin::Unit);
        }
        add_ranges_of_formats(&mut schema);
        let checker = Checker::new(schema)?;
        Ok(Self { checker, origin })
    }

    /// The rules of a schema that is given as JSON.
    ///
    /// # Errors
    /// If it is no valid schema, refers to another document, or needs a feature that is off.
    pub fn written(schema: &Value) -> Result<Self, String> {
        Ok(Self {
            checker: Checker::compiled(schema)?,
            origin: Origin::Written,
        })
    }

    /// Decodes a tool's arguments with `decode`. If `lenient`, a string may stand for a value of
    /// another type.
    #[inline]
    pub fn decode<A>(
        &self,
        arguments: Raw<'_>,
        lenient: bool,
        decode: impl Fn(Raw<'_>) -> Result<A, DecodeError>,
    ) -> Result<A, Refusal> {
        match self.origin {
            Origin::Derived { .. } if arguments.is_object() => match decode(arguments) {
                Ok(value) if self.type_enforces() || self.passes_with_no_alias(arguments) => {
                    return Ok(value);
                }
                Err(error) if error.is_syntax() => return Err(error.into()),
                _ => {}
            },
            Origin::Derived { .. } => {}
            Origin::Written | Origin::Unit => {
                if self.passes_plainly(arguments, &mut []) {
                    return Ok(decode(self.text_to_decode(None, arguments))?);
                }
            }
        }
        self.rewrite_and_decode(arguments, quoted(lenient), &decode)
    }

    /// Decodes a prompt's arguments, which all arrive as strings, with `decode`.
    pub fn decode_prompt<A>(
        &self,
        arguments: Raw<'_>,
        decode: impl Fn(Raw<'_>) -> Result<A, DecodeError>,
    ) -> Result<A, Refusal> {
        self.rewrite_and_decode(arguments, Quoted::EveryMember, &decode)
    }

    /// Whether a plain schema passes the arguments as they are, with no allocation. If so, `listed`
    /// has the first of its properties that they hold.
    #[inline]
    pub fn passes_plainly<'a>(
        &self,
        arguments: Raw<'a>,
        listed: &mut [Option<Member<'a>>],
    ) -> bool {
        self.checker.is_plain()
            && arguments.is_object()
            && plain::check_object(&self.checker.outline, arguments, listed).is_ok()
    }

    /// Checks the arguments of a tool that reads them itself. Gives the text to read in their
    /// place, or `None` if they pass as they are.
    pub fn mend(&self, arguments: Raw<'_>, lenient: bool) -> Result<Option<String>, Refusal> {
        let mended = self.rewrite(arguments, quoted(lenient))?;
        self.checker.check(replaced(mended.as_deref(), arguments))?;
        Ok(mended)
    }

    /// For arguments that have passed [`mend`](Self::mend): replaces the aliases that `decode`
    /// knows, and checks the members that had them.
    pub fn check_aliases(
        &self,
        arguments: Raw<'_>,
        decode: TryDecode<'_>,
    ) -> Result<Option<String>, Refusal> {
        let renamed = self.replace_aliases(arguments, decode)?;
        if let Some(text) = &renamed {
            self.checker.check(Raw::new(text, arguments.kernel()))?;
        }
        Ok(renamed)
    }

    fn replace_aliases(
        &self,
        arguments: Raw<'_>,
        decode: TryDecode<'_>,
    ) -> Result<Option<String>, Violation> {
        let outline = &self.checker.outline;
        if matches!(self.origin, Origin::Unit) || !aliases::may_be_used(outline, arguments) {
            return Ok(None);
        }
        aliases::replace(outline, arguments, decode)
    }

    fn passes_with_no_alias(&self, arguments: Raw<'_>) -> bool {
        !aliases::may_be_used(&self.checker.outline, arguments)
            && self.checker.check(arguments).is_ok()
    }

    /// Whether a call that decodes needs no further check.
    #[inline]
    pub(super) fn type_enforces(&self) -> bool {
        let Origin::Derived {
            decode,
            type_enforces,
        } = &self.origin
        else {
            return false;
        };
        *type_enforces.get_or_init(|| {
            self.checker.is_plain() && probe::type_enforces(&self.checker.outline, *decode)
        })
    }

    fn rewrite(&self, arguments: Raw<'_>, quoted: Quoted) -> Result<Option<String>, Refusal> {
        arguments.validate()?;
        if !arguments.is_object() {
            return Err(plain::wrong_type(Types::of_text(arguments), Types::OBJECT).into());
        }
        Ok(rewrite(&self.checker.outline, arguments, quoted)?)
    }

    #[cold]
    fn rewrite_and_decode<A>(
        &self,
        arguments: Raw<'_>,
        quoted: Quoted,
        decode: &dyn Fn(Raw<'_>) -> Result<A, DecodeError>,
    ) -> Result<A, Refusal> {
        let mut mended = self.rewrite(arguments, quoted)?;
        let spelled = replaced(mended.as_deref(), arguments);
        mended = (self.replace_aliases(spelled, &mut |raw| decode(raw).map(drop))?).or(mended);
        let checked = self.checker.check(replaced(mended.as_deref(), arguments));
        let decode = || decode(self.text_to_decode(mended.as_deref(), arguments));
        let Err(violation) = checked else {
            return Ok(decode()?);
        };
        // The decoder's message quotes the value and names the Rust type, so it is the better one
        // where it knows the field. Inside a flattened struct it does not.
        let names_the_field = |error: &DecodeError| error.to_string().starts_with(&violation.path);
        let error = self.type_enforces().then(decode).and_then(Result::err);
        Err(error
            .filter(names_the_field)
            .map_or_else(|| violation.clone().into(), Into::into))
    }

    fn text_to_decode<'a>(&self, mended: Option<&'a str>, arguments: Raw<'a>) -> Raw<'a> {
        let is_unit = matches!(self.origin, Origin::Unit);
        replaced(if is_unit { Some("null") } else { mended }, arguments)
    }
}

fn quoted(lenient: bool) -> Quoted {
    if lenient {
        Quoted::Anything
    } else {
        Quoted::Nothing
    }
}

fn replaced<'a>(text: Option<&'a str>, original: Raw<'a>) -> Raw<'a> {
    text.map_or(original, |text| Raw::new(text, original.kernel()))
}

/// Gives each number the bounds of its Rust type. Inside a flattened struct or a tagged enum, serde
/// would refuse a large integer without naming its field, and turn `1e39` into an infinite `f32`.
fn add_ranges_of_formats(schema: &mut Value) {
    change_all(schema, &mut |schema| {
        let format = schema.get("format").and_then(Value::as_str);
        let range = range_of(format.unwrap_or_default());
        for (keyword, bound) in ["minimum", "maximum"].into_iter().zip(range) {
            if let Some(bound) = bound {
                schema.entry(keyword).or_insert(bound.into());
            }
        }
    });
}

/// The rules for the structured results of one tool.
#[derive(Debug)]
pub(crate) struct OutputRules(Option<Checker>);

impl OutputRules {
    /// The rules of `T`'s schema, for results that are values of `T`.
    ///
    /// # Errors
    /// If the schema needs the `validation` feature, and that is off.
    pub fn derived<T: JsonSchema>() -> Result<Self, String> {
        let schema = derive::for_writing::<T>();
        let checker = says_more_than_structure(&schema).then(|| Checker::new(schema));
        checker.transpose().map(Self)
    }

    /// The rules of a schema that is given as JSON.
    ///
    /// # Errors
    /// As for [`InputRules::written`].
    pub fn written(schema: &Value) -> Result<Self, String> {
        Checker::compiled(schema).map(Some).map(Self)
    }

    /// Checks a result's JSON. The error names the field and the rule.
    #[inline]
    pub fn check(&self, json: &[u8]) -> Result<(), String> {
        let Some(checker) = &self.0 else {
            return Ok(());
        };
        let checked = || {
            let text = str::from_utf8(json).map_err(Violation::new)?;
            let result = Raw::new(text, Kernel::detect());
            if checker.is_plain() && checker.check(result).is_ok() {
                return Ok(());
            }
            checker.check_any_text(result)
        };
        checked().map_err(|cause| format!("the result breaks the tool's output schema: {cause}"))
    }
}

/// Whether a value of the Rust type that has this schema could break it.
fn says_more_than_structure(schema: &Value) -> bool {
    let is_structure = |keyword: &str, value: &Value| match keyword {
        "type"
        | "properties"
        | "required"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "items"
        | "prefixItems"
        | "enum"
        | "const"
        | "$ref"
        | "allOf"
        | "anyOf"
        | "oneOf" => true,
        "minItems" | "maxItems" => {
            let elements = list(schema.get("prefixItems"));
            !elements.is_empty() && *value == elements.len()
        }
        "minimum" | "maximum" => {
            let [min, max] = range_of(schema["format"].as_str().unwrap_or_default());
            value.as_number() == if keyword == "minimum" { min } else { max }.as_ref()
        }
        _ => is_annotation(keyword),
    };
    let mut keywords = schema.as_object().into_iter().flatten();
    !keywords.all(|(keyword, value)| is_structure(keyword, value))
        || subschemas(schema)
            .iter()
            .any(|(.., inner)| says_more_than_structure(inner))
}

/// Checks text against one schema, by the plain walk if that is enough and else by the validator.
#[derive(Debug)]
struct Checker {
    outline: Outline,
    #[cfg(feature = "validation")]
    schema: Value,
    /// It is compiled when it is first needed, so that a server with many tools starts quickly.
    #[cfg(feature = "validation")]
    validator: OnceLock<Result<Validator, String>>,
}

impl Checker {
    #[inline]
    fn is_plain(&self) -> bool {
        self.outline.beyond_plain.is_none()
    }
}

#[cfg(feature = "validation")]
impl Checker {
    fn new(schema: Value) -> Result<Self, String> {
        Ok(Self {
            outline: Outline::new(&schema),
            schema,
            validator: OnceLock::new(),
        })
    }

    /// As `new`, but finds out at once whether the schema is valid.
    fn compiled(schema: &Value) -> Result<Self, String> {
        let checker = Self::new(schema.clone())?;
        if !checker.is_plain() {
            checker.validator().map_err(|violation| violation.rule)?;
        }
        Ok(checker)
    }

    fn validator(&self) -> Result<&Validator, Violation> {
        let compiled = self.validator.get_or_init(|| Validator::new(&self.schema));
        compiled.as_ref().map_err(Violation::new)
    }

    /// Unless the schema is plain, `value` must be well-formed.
    #[inline]
    fn check(&self, value: Raw<'_>) -> Result<(), Violation> {
        if self.is_plain() {
            plain::check(&self.outline, value)
        } else {
            self.validator()?.check_well_formed(value)
        }
    }

    fn check_any_text(&self, value: Raw<'_>) -> Result<(), Violation> {
        self.validator()?.check(value.text())
    }
}

#[cfg(not(feature = "validation"))]
impl Checker {
    fn new(schema: Value) -> Result<Self, String> {
        let outline = Outline::new(&schema);
        match &outline.beyond_plain {
            None => Ok(Self { outline }),
            Some(keyword) => Err(format!(
                "its schema has `{keyword}`, which only linewire-mcp's `validation` feature enforces"
            )),
        }
    }

    fn compiled(schema: &Value) -> Result<Self, String> {
        Self::new(schema.clone())
    }

    #[inline]
    fn check(&self, value: Raw<'_>) -> Result<(), Violation> {
        plain::check(&self.outline, value)
    }

    fn check_any_text(&self, value: Raw<'_>) -> Result<(), Violation> {
        self.check(value)
    }
}
