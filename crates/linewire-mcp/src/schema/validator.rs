//! Full JSON Schema validation by the `jsonschema` crate, with errors that name field and rule.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError};
use linewire::{Kernel, Raw};
use serde_json::Value;

use super::plain::not_among;
use super::text::{Budget, Part, Text};
use super::violation::{MAX_DEPTH, Violation};

/// The most errors that are collected in order to explain one.
const MAX_ERRORS: usize = 1000;
/// With a pattern that needs backtracking: the most steps for one string, and the most bytes of
/// keys and strings that one validation reads.
const MAX_BACKTRACKING: usize = 100_000;
const MAX_BACKTRACKING_TEXT: usize = 64 * 1024;

/// A compiled schema, of the dialect that its `$schema` names or else of 2020-12.
pub struct Validator {
    compiled: jsonschema::Validator<Text>,
    max_text: usize,
}

impl Validator {
    /// Compiles `schema`. It never fetches a reference.
    ///
    /// # Errors
    /// If the schema is not valid, or refers to another document.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let options = || {
            let options = jsonschema::options_for::<Text>();
            options.offline().should_validate_formats(false)
        };
        // The `regex` engine takes linear time, but has no look-around and no backreferences.
        let linear = options().with_pattern_options(PatternOptions::regex());
        let (compiled, max_text) = match linear.build(schema) {
            Ok(compiled) => (Ok(compiled), usize::MAX),
            Err(_) => {
                let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);
                let compiled = options().with_pattern_options(patterns).build(schema);
                (compiled, MAX_BACKTRACKING_TEXT)
            }
        };
        let compiled = compiled.map_err(|error| match error.instance_path().as_str() {
            "" => format!("the schema is not valid: {error}"),
            path => format!("the schema is not valid at {path}: {error}"),
        })?;
        Ok(Self { compiled, max_text })
    }

    /// Checks a JSON text.
    ///
    /// # Errors
    /// If the text is malformed, nests more than 128 deep, or breaks the schema.
    pub fn check(&self, json: &str) -> Result<(), Violation> {
        self.check_well_formed(Raw::new(json, Kernel::detect()).validate()?.as_raw())
    }

    /// As [`check`](Self::check), for text that is known to be JSON.
    pub(super) fn check_well_formed(&self, raw: Raw<'_>) -> Result<(), Violation> {
        // A decoder skips an unknown member at any depth, but `uniqueItems` recurses into it.
        if nests_deeper(raw, MAX_DEPTH) {
            return Err(Violation::too_deep());
        }
        let budget = &Budget::new(usize::MAX, self.max_text);
        let is_valid = self.compiled.is_valid(Part { raw, budget });
        if budget.text.get() == 0 {
            return Err(Violation::new(format_args!(
                "more than {MAX_BACKTRACKING_TEXT} bytes of text would have to be checked against \
                 a schema whose pattern needs backtracking"
            )));
        }
        if is_valid {
            return Ok(());
        }
        let budget = &Budget::new(MAX_ERRORS, self.max_text);
        Err(match self.compiled.validate(Part { raw, budget }) {
            Err(error) => explain(&error),
            Ok(()) => Violation::new("the value does not match its schema"),
        })
    }
}

impl std::fmt::Debug for Validator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

fn nests_deeper(value: Raw<'_>, levels: usize) -> bool {
    let is_deeper = |inner| nests_deeper(inner, levels - 1);
    match value.text().as_bytes() {
        text if text.len() <= 2 * levels => false,
        [b'{', ..] => levels == 0 || value.members().flatten().any(|(_, inner)| is_deeper(inner)),
        [b'[', ..] => levels == 0 || value.elements().flatten().any(is_deeper),
        _ => false,
    }
}

fn explain(error: &ValidationError<'_>) -> Violation {
    let violation = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            if let Some(violation) = explain_branches(error, context) {
                return violation;
            }
            Violation::new("the value has none of the allowed forms")
        }
        Kind::Required { property } => Violation::missing(property.as_str().unwrap_or_default()),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            Violation::unknown(unexpected.iter().take(1).flat_map(|name| name.chars()))
        }
        Kind::Enum { options } => not_among(options.as_array().map_or(&[], Vec::as_slice)),
        Kind::PropertyNames { error } => Violation::new(format_args!(
            "{} (propertyNames)",
            error.masked_with("a key")
        )),
        kind => Violation::new(format_args!(
            "{} ({})",
            error.masked_with("the value"),
            kind.keyword()
        )),
    };
    locate(violation, error)
}

fn locate(violation: Violation, error: &ValidationError<'_>) -> Violation {
    let steps = error.instance_path().iter().rev();
    steps.fold(violation, |violation, step| match step {
        LocationSegment::Property(name) => violation.in_member(name.chars()),
        LocationSegment::Index(index) => violation.in_element(index),
    })
}

/// Explains a failed `anyOf` or `oneOf` by the branch that the value was most likely meant for,
/// so that a bad field inside an enum's variant is named.
fn explain_branches(
    outer: &ValidationError<'_>,
    branches: &[Vec<ValidationError<'static>>],
) -> Option<Violation> {
    let depth = |error: &ValidationError<'_>| error.instance_path().segments().count();
    let level = depth(outer);
    let tag_of = |error: &ValidationError<'_>| match error.kind() {
        Kind::Constant { expected_value } if depth(error) <= level + 1 => {
            Some(Value::clone(expected_value))
        }
        _ => None,
    };
    let is_for_another_type = |errors: &[ValidationError<'_>]| {
        (errors.iter()).any(|e| matches!(e.kind(), Kind::Type { .. }) && depth(e) == level)
    };
    let candidates = || {
        branches
            .iter()
            .filter(|errors| !is_for_another_type(errors))
    };
    let best = candidates()
        .filter(|errors| errors.iter().all(|error| tag_of(error).is_none()))
        .min_by_key(|errors| {
            (
                errors.iter().filter(|e| depth(e) == level).count(),
                errors.len(),
            )
        });
    if let Some(errors) = best {
        return errors.first().map(explain);
    }
    // No variant has the tag that was given, so the tags are listed.
    let tagged = || candidates().flatten().filter(|e| tag_of(e).is_some());
    let tags = Vec::from_iter(tagged().filter_map(tag_of));
    match tagged().next() {
        Some(first) => Some(locate(not_among(&tags), first)),
        None => branches.first()?.first().map(explain),
    }
}
