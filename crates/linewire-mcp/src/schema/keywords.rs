//! Which keywords hold subschemas, and which only annotate.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// The keywords whose value is a list of schemas for the same value.
pub(super) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Whether the keyword forbids no value. `format` is among these, as JSON Schema 2020-12 has it
/// (Validation, section 7.2.1).
pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "title"
            | "description"
            | "default"
            | "examples"
            | "deprecated"
            | "readOnly"
            | "writeOnly"
            | "format"
            | "$comment"
            | "$defs"
            | "definitions"
    ) || keyword.starts_with("x-")
}

fn holds_named_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions"
    )
}

fn holds_schemas(keyword: &str) -> bool {
    COMBINATORS.contains(&keyword)
        || matches!(
            keyword,
            "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else"
        )
}

/// The schemas directly inside `schema`, each with its keyword and its name or index there.
pub(super) fn subschemas(schema: &Value) -> Vec<(&str, Option<String>, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if holds_named_schemas(keyword) => {
                found.extend(named.iter().map(|(n, s)| (keyword, Some(n.clone()), s)));
            }
            Value::Array(list) if holds_schemas(keyword) => {
                let indexed = list.iter().enumerate();
                found.extend(indexed.map(|(i, s)| (keyword, Some(i.to_string()), s)));
            }
            single if holds_schemas(keyword) => found.push((keyword, None, single)),
            _ => {}
        }
    }
    found
}

/// Calls `change` on each schema directly inside `schema`, with its keyword.
pub(super) fn change_subschemas(schema: &mut Object, mut change: impl FnMut(&str, &mut Value)) {
    for (keyword, value) in schema {
        match value {
            Value::Object(named) if holds_named_schemas(keyword) => {
                named.values_mut().for_each(|s| change(keyword, s));
            }
            Value::Array(list) if holds_schemas(keyword) => {
                list.iter_mut().for_each(|s| change(keyword, s));
            }
            single if holds_schemas(keyword) => change(keyword, single),
            _ => {}
        }
    }
}

/// Calls `change` on every schema that is an object, the inner ones first.
pub(super) fn change_all(schema: &mut Value, change: &mut impl FnMut(&mut Object)) {
    if let Value::Object(schema) = schema {
        change_subschemas(schema, |_, inner| change_all(inner, change));
        change(schema);
    }
}

/// What a `$ref` points to, if it is a JSON pointer into `root`.
pub(super) fn resolve<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let fragment = reference.as_str()?.strip_prefix('#')?;
    let pointer = percent_encoding::percent_decode_str(fragment);
    root.pointer(&pointer.decode_utf8().ok()?)
}

/// The elements of a keyword's list, or none if it has no list.
pub(super) fn list(keyword: Option<&Value>) -> &[Value] {
    keyword.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
