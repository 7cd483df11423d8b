//! JSON Schemas for Rust types, in the form that MCP hosts accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::types::Object;

/// Whether `T` is `()` or a unit struct, which stands for "no arguments".
pub(crate) fn takes_nothing<T: JsonSchema>() -> bool {
    is_null(T::json_schema(&mut SchemaGenerator::default()).get("type"))
}

fn is_null(kind: Option<&Value>) -> bool {
    kind.is_some_and(|kind| kind == "null")
}

pub(crate) fn input_schema<T: JsonSchema>() -> Object {
    let mut schema = derive::<T>(SchemaSettings::draft2020_12());
    let kind = schema.insert("type".into(), "object".into());
    assert!(
        is_null(kind.as_ref()) || kind.is_none_or(|kind| kind == "object"),
        "arguments are a JSON object: `{}` must be a struct with named fields, a map or `()`",
        std::any::type_name::<T>(),
    );
    // Some model APIs refuse an object schema without this member.
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}

pub(crate) fn output_schema<T: JsonSchema>() -> Value {
    derive::<T>(SchemaSettings::draft2020_12().for_serialize()).into()
}

/// Subschemas are inlined, since not every host follows `$ref`. `$schema` is left out: 2020-12 is
/// the protocol's default.
fn derive<T: JsonSchema>(mut settings: SchemaSettings) -> Object {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let generator = settings.with_transform(RecursiveTransform(drop_number_format));
    let mut schema = generator.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    if schema
        .get("title")
        .is_some_and(|title| *title == *T::schema_name())
    {
        schema.remove("title");
    }
    // The legacy revisions want each property to be an object, not `true` or `false`.
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            if let Value::Bool(anything) = *property {
                *property = if anything {
                    json!({})
                } else {
                    json!({"not": {}})
                };
            }
        }
    }
    schema
}

/// Formats such as `uint64` are no part of JSON Schema, and validators warn of them.
fn drop_number_format(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or("");
    if ["int", "uint", "float", "double"]
        .iter()
        .any(|f| format.starts_with(f))
    {
        schema.remove("format");
    }
}
