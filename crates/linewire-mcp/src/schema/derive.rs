//! The exact schema of a Rust type, with named types written in place up to a stated size.

use std::ptr;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::keywords::{
    Object, change_all, change_subschemas, is_annotation, list, resolve, subschemas,
};

/// The size in bytes up to which named types are written in place, since not every host follows
/// `$ref`. Without a limit, the size can grow exponentially with the depth of the types.
pub(super) const MAX_INLINED: usize = 32 * 1024;

/// Whether `T` is `()` or a unit struct, which stands for "no arguments".
pub(crate) fn takes_nothing<T: JsonSchema>() -> bool {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    schema.get("type").is_some_and(|kind| kind == "null")
}

/// The schema of the values that `T` is read from.
pub(super) fn for_reading<T: JsonSchema>() -> Value {
    let generate = SchemaGenerator::into_root_schema_for::<T>;
    derive(SchemaSettings::draft2020_12(), generate, &T::schema_name())
}

/// The schema of the values that `T` is written as.
pub(super) fn for_writing<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let generate = SchemaGenerator::into_root_schema_for::<T>;
    derive(settings, generate, &T::schema_name())
}

fn derive(
    mut settings: SchemaSettings,
    generate: fn(SchemaGenerator) -> Schema,
    name: &str,
) -> Value {
    // `$schema` is left out, since 2020-12 is the protocol's default.
    settings.meta_schema = None;
    let mut schema = generate(settings.clone().into_generator()).to_value();
    if schema.get("$defs").is_some() {
        let mut room = MAX_INLINED;
        if fits_inlined(&schema, &schema, &mut Vec::new(), &mut room) {
            settings.inline_subschemas = true;
            schema = generate(settings.into_generator()).to_value();
        } else {
            inline_outer_levels(&mut schema);
        }
    }
    if let Some(root) = schema.as_object_mut()
        && root.get("title").is_some_and(|title| title == name)
    {
        root.remove("title");
    }
    change_all(&mut schema, &mut join_constants);
    schema
}

/// The references in `schema`, outside its `$defs`.
fn references(schema: &Value) -> Vec<&Value> {
    let inner = subschemas(schema).into_iter();
    let inner = inner.filter(|(keyword, ..)| *keyword != "$defs");
    let found = inner.flat_map(|(.., inner)| references(inner));
    found.chain(schema.get("$ref")).collect()
}

/// The length of the schema's text, less its `$defs`.
fn size(schema: &Value) -> usize {
    let length = |value: &Value| value.to_string().len();
    length(schema) - schema.get("$defs").map_or(0, length)
}

/// Whether `schema` takes at most `room` bytes with every reference replaced by its target. As in
/// schemars, a reference to a type that is `open` around it stays.
fn fits_inlined<'a>(
    root: &'a Value,
    schema: &'a Value,
    open: &mut Vec<&'a Value>,
    room: &mut usize,
) -> bool {
    if open.iter().any(|outer| ptr::eq(*outer, schema)) {
        return true;
    }
    let Some(left) = room.checked_sub(size(schema)) else {
        return false;
    };
    *room = left;
    open.push(schema);
    let mut targets = references(schema)
        .into_iter()
        .filter_map(|r| resolve(root, r));
    let fits = targets.all(|target| fits_inlined(root, target, open, room));
    open.pop();
    fits
}

/// Replaces references one level at a time, from the outside in, for as long as the result fits.
fn inline_outer_levels(schema: &mut Value) {
    /// Recursive types would otherwise be unrolled until they fill the room.
    const MAX_LEVELS: usize = 4;
    for _ in 0..MAX_LEVELS {
        let mut next = schema.clone();
        inline_once(&mut next, schema);
        if size(&next) > MAX_INLINED {
            break;
        }
        *schema = next;
    }
    drop_unused_definitions(schema);
}

fn inline_once(schema: &mut Value, root: &Value) {
    let Value::Object(schema) = schema else {
        return;
    };
    change_subschemas(schema, |keyword, inner| {
        if keyword != "$defs" {
            inline_once(inner, root);
        }
    });
    let reference = schema.get("$ref").filter(|reference| *reference != "#");
    let Some(Value::Object(target)) = reference.and_then(|r| resolve(root, r)) else {
        return;
    };
    let reference = schema.remove("$ref");
    if schema.keys().all(|keyword| is_annotation(keyword)) {
        for (keyword, value) in target {
            schema.entry(keyword).or_insert_with(|| value.clone());
        }
    } else {
        schema.extend(reference.map(|reference| ("$ref".into(), reference)));
    }
}

pub(super) fn drop_unused_definitions(root: &mut Value) {
    let (mut used, mut waiting) = (Vec::<&Value>::new(), references(root));
    while let Some(reference) = waiting.pop() {
        if let Some(target) = resolve(root, reference)
            && !used.iter().any(|known| ptr::eq(*known, target))
        {
            used.push(target);
            waiting.extend(references(target));
        }
    }
    let definitions = root.get("$defs").and_then(Value::as_object);
    let kept: Object = (definitions.into_iter().flatten())
        .filter(|(_, schema)| used.iter().any(|known| ptr::eq(*known, *schema)))
        .map(|(name, schema)| (name.clone(), schema.clone()))
        .collect();
    if let Value::Object(root) = root {
        root.remove("$defs");
        root.extend((!kept.is_empty()).then(|| ("$defs".into(), kept.into())));
    }
}

/// The strings of a schema that allows nothing but certain strings.
pub(super) fn string_choices(schema: &Value) -> Option<&[Value]> {
    let choices = schema.get("const").map(std::slice::from_ref);
    let choices = choices.unwrap_or_else(|| list(schema.get("enum")));
    let is_simple = |k: &String| is_annotation(k) || ["type", "const", "enum"].contains(&&**k);
    let only_strings = !choices.is_empty() && choices.iter().all(Value::is_string);
    (only_strings && schema.as_object()?.keys().all(is_simple)).then_some(choices)
}

/// schemars writes an enum whose unit variants have doc comments as a `oneOf` of constants. This
/// makes it one `enum`, with the comments in its description.
fn join_constants(schema: &mut Object) {
    let branches = list(schema.get("oneOf"));
    let (mut choices, mut notes) = (Vec::new(), Vec::new());
    for branch in branches {
        let Some(strings) = string_choices(branch) else {
            return;
        };
        choices.extend_from_slice(strings);
        if let (Some(name), Some(comment)) = (strings[0].as_str(), comment(branch)) {
            notes.push(format!("- `{name}`: {comment}"));
        }
    }
    if !choices.is_empty() {
        schema.remove("oneOf");
        schema.insert("type".into(), json!("string"));
        schema.insert("enum".into(), choices.into());
        describe(schema, &notes);
    }
}

/// A doc comment, which schemars splits into a title and a description if it has a heading.
pub(super) fn comment(schema: &Value) -> Option<String> {
    let parts = ["title", "description"].map(|keyword| schema[keyword].as_str());
    let parts = Vec::from_iter(parts.into_iter().flatten());
    (!parts.is_empty()).then(|| parts.join(". "))
}

/// Adds lines to a schema's description.
pub(super) fn describe(schema: &mut Object, lines: &[String]) {
    if !lines.is_empty() {
        let before = schema.get("description").and_then(Value::as_str);
        let before = before.map_or_else(String::new, |text| format!("{text}\n\n"));
        schema.insert("description".into(), (before + &lines.join("\n")).into());
    }
}
