//! The form of a schema that every host takes.
//!
//! Hosts hand input schemas to model APIs that know only a part of JSON Schema. Every change here
//! keeps or widens what a schema allows, except that an option's `null` is no longer shown.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::derive::{self, comment, describe, drop_unused_definitions, string_choices};
use super::keywords::{
    COMBINATORS, Object, change_all, change_subschemas, is_annotation, list, resolve, subschemas,
};
use super::number::FORMATS;
use super::types::Types;
use super::violation::Violation;

/// The input schema that is listed for arguments of type `T`.
///
/// # Panics
/// If `T` is not read from a JSON object and is not `()`.
pub(crate) fn input_schema<T: JsonSchema>() -> Object {
    as_arguments(derive::for_reading::<T>()).unwrap_or_else(|| {
        panic!(
            "arguments are a JSON object: `{}` must be a struct with named fields, a map or `()`",
            std::any::type_name::<T>(),
        )
    })
}

/// The output schema that is listed for results of type `T`. It allows exactly what `T`'s does.
pub(crate) fn output_schema<T: JsonSchema>() -> Value {
    let mut schema = derive::for_writing::<T>();
    change_all(&mut schema, &mut respell);
    schema
}

pub(super) fn as_arguments(mut schema: Value) -> Option<Object> {
    if schema["type"] != "object" {
        move_recursion_off_the_root(&mut schema);
    }
    change_all(&mut schema, &mut hide_null);
    let fields = Fields::of(&schema, &schema, 0).or_else(|| {
        // `()` stands for no arguments.
        (schema["type"] == "null").then(Fields::default)
    })?;
    let root = schema.as_object_mut()?;
    if COMBINATORS
        .iter()
        .chain(&["$ref"])
        .any(|k| root.contains_key(*k))
    {
        root.retain(|keyword, _| is_annotation(keyword));
        fields.write_to(root);
        drop_unused_definitions(&mut schema);
    }
    schema["type"] = json!("object");
    change_all(&mut schema, &mut |schema| {
        respell(schema);
        avoid_rare_keywords(schema);
    });
    let mut root = std::mem::take(schema.as_object_mut()?);
    // Some model APIs refuse an object schema without this member.
    root.entry("properties").or_insert_with(|| json!({}));
    Some(root)
}

/// The root is about to become an object, but where the type holds itself it may be anything.
fn move_recursion_off_the_root(schema: &mut Value) {
    let mut is_recursive = false;
    change_all(schema, &mut |schema| {
        if let Some(reference) = schema.get_mut("$ref").filter(|r| *r == "#") {
            *reference = json!("#/$defs/Self");
            is_recursive = true;
        }
    });
    if is_recursive {
        let mut copy = schema.clone();
        copy.as_object_mut().map(|copy| copy.remove("$defs"));
        schema["$defs"]["Self"] = copy;
    }
}

/// Removes the `null` that an `Option` adds to `type`, `enum`, `anyOf` or `default`.
fn hide_null(schema: &mut Object) {
    let nulls = [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({"type": "null"})),
    ];
    for (keyword, null) in nulls {
        if let Some(Value::Array(entries)) = schema.get_mut(keyword)
            && entries.iter().any(|entry| *entry != null)
        {
            entries.retain(|entry| *entry != null);
        }
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let [only] = list(schema.get("type")) {
        schema.insert("type".into(), only.clone());
    }
    if let [Value::Object(only)] = list(schema.get("anyOf"))
        && schema.keys().all(|k| is_annotation(k) || k == "anyOf")
    {
        let only = only.clone();
        schema.remove("anyOf");
        for (keyword, value) in only {
            match (schema.get_mut(&keyword), value) {
                // The inner description lists an enum's variants, so both are kept.
                (Some(outer), Value::String(inner)) if keyword == "description" => {
                    *outer = format!("{}\n\n{inner}", outer.as_str().unwrap_or("")).into();
                }
                (Some(_), _) => {}
                (None, value) => drop(schema.insert(keyword, value)),
            }
        }
    }
}

/// Changes that keep a schema's meaning.
fn respell(schema: &mut Object) {
    if has_number_format(schema) {
        schema.remove("format");
    }
    if lacks_items(schema) {
        // A tuple's `maxItems` leaves `items` nothing to apply to, but hosts that know no
        // `prefixItems` apply it to every element.
        let elements = list(schema.get("prefixItems"));
        let is_tuple = schema.get("maxItems") == Some(&json!(elements.len()));
        let items = any_of(if is_tuple { elements.to_vec() } else { vec![] });
        schema.insert("items".into(), items);
    }
    change_subschemas(schema, |keyword, inner| {
        if is_refused_boolean(keyword, inner) {
            *inner = if *inner == true {
                json!({})
            } else {
                json!({"not": {}})
            };
        }
    });
}

/// Formats such as `uint64` are no part of JSON Schema, and validators warn of them.
fn has_number_format(schema: &Object) -> bool {
    let is_number = |types| types & Types::NUMBER != Types::NONE;
    let format = schema.get("format").and_then(Value::as_str);
    format.is_some_and(|format| FORMATS.contains(&format))
        && schema
            .get("type")
            .and_then(Types::named)
            .is_none_or(is_number)
}

fn lacks_items(schema: &Object) -> bool {
    let types = schema.get("type").and_then(Types::named);
    types.is_some_and(|types| types.contains(Types::ARRAY)) && !schema.contains_key("items")
}

/// Hosts take a boolean for a schema only where it closes an object.
fn is_refused_boolean(keyword: &str, schema: &Value) -> bool {
    let closes = matches!(keyword, "additionalProperties" | "unevaluatedProperties");
    schema.as_bool().is_some_and(|allows| allows || !closes)
}

/// Writes `const` as `enum`, and `oneOf` or a list of types as `anyOf`.
fn avoid_rare_keywords(schema: &mut Object) {
    if let Some(constant) = schema.remove("const") {
        schema.insert("enum".into(), json!([constant]));
    }
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.remove("oneOf")
    {
        schema.insert("anyOf".into(), branches);
    }
    if let Some(Value::Array(names)) = schema.get("type").cloned() {
        schema.remove("type");
        let branch = |name| match name == "array" {
            true => json!({"type": name, "items": {}}),
            false => json!({"type": name}),
        };
        let branches = names.into_iter().map(branch).collect();
        schema.entry("anyOf").or_insert(branches);
    }
}

/// A schema that allows what any of `schemas` does. With no schemas it allows everything.
fn any_of(schemas: Vec<Value>) -> Value {
    let without_notes = |schema: &Value| {
        let mut schema = schema.as_object().cloned().ok_or(schema.as_bool());
        let _ = schema.as_mut().map(|s| s.retain(|k, _| !is_annotation(k)));
        schema
    };
    let mut distinct: Vec<Value> = Vec::new();
    for schema in schemas {
        let branches = match schema.as_object() {
            Some(only) if only.len() == 1 && only.contains_key("anyOf") => list(only.get("anyOf")),
            _ => std::slice::from_ref(&schema),
        };
        for branch in branches {
            if !distinct
                .iter()
                .any(|d| without_notes(d) == without_notes(branch))
            {
                distinct.push(branch.clone());
            }
        }
    }
    match (
        distinct.len(),
        distinct.iter().map(string_choices).collect(),
    ) {
        (0, _) => json!({}),
        (1, _) => distinct.remove(0),
        (_, Some::<Vec<_>>(strings)) => {
            let mut choices = Vec::new();
            for choice in strings.into_iter().flatten() {
                if !choices.contains(&choice) {
                    choices.push(choice);
                }
            }
            json!({"type": "string", "enum": choices})
        }
        (_, None) => json!({"anyOf": distinct}),
    }
}

/// The members that an object may have, over all variants of the enums that it is made of.
#[derive(Default)]
struct Fields {
    properties: Object,
    required: Vec<Value>,
    /// The schemas of a map's values.
    others: Vec<Value>,
    /// A line for each variant, which says what it is for and what it needs.
    notes: Vec<String>,
}

impl Fields {
    /// Gives `None` if the schema allows no object.
    fn of(schema: &Value, root: &Value, depth: usize) -> Option<Self> {
        /// Only a type that is one of its own variants gets this deep.
        const MAX_DEPTH: usize = 8;
        let types = Types::named(&schema["type"]).unwrap_or(Types::ANY);
        if !types.contains(Types::OBJECT) || *schema == false || depth > MAX_DEPTH {
            return None;
        }
        let holds_map_values = |keyword: &str, inner: &Value| {
            let is_for_others = keyword.ends_with("Properties");
            is_for_others && *inner != false
        };
        let mut fields = Self {
            properties: schema["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
            required: list(schema.get("required")).to_vec(),
            others: (subschemas(schema).into_iter())
                .filter(|(keyword, _, inner)| holds_map_values(keyword, inner))
                .map(|(.., inner)| inner.clone())
                .collect(),
            notes: Vec::new(),
        };
        let target = resolve(root, &schema["$ref"]);
        for part in list(schema.get("allOf")).iter().chain(target) {
            fields.add(Self::of(part, root, depth + 1)?);
        }
        for branches in [list(schema.get("oneOf")), list(schema.get("anyOf"))] {
            let variant = |branch| Some((Self::of(branch, root, depth + 1)?, comment(branch)));
            if !branches.is_empty() {
                fields.add(Self::either(branches.iter().filter_map(variant).collect())?);
            }
        }
        Some(fields)
    }

    /// Adds the fields of another part of the same object.
    fn add(&mut self, part: Self) {
        for (name, schema) in part.properties {
            self.properties.entry(name).or_insert(schema);
        }
        for name in part.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        self.others.extend(part.others);
        self.notes.extend(part.notes);
    }

    /// The fields of an object that is one of `variants`, each of which has its doc comment.
    fn either(variants: Vec<(Self, Option<String>)>) -> Option<Self> {
        let all = || variants.iter().map(|(variant, _)| variant);
        let mut merged = Self {
            required: all().next()?.required.clone(),
            ..Self::default()
        };
        merged
            .required
            .retain(|name| all().all(|v| v.required.contains(name)));
        for name in all().flat_map(|variant| variant.properties.keys()) {
            let schemas = all().flat_map(|variant| match variant.properties.get(name) {
                Some(schema) => std::slice::from_ref(schema),
                None => &variant.others,
            });
            let merge = || any_of(schemas.cloned().collect());
            merged.properties.entry(name).or_insert_with(merge);
        }
        for (variant, comment) in &variants {
            merged.others.extend_from_slice(&variant.others);
            merged.notes.extend(variant.note(comment.as_deref()));
            merged.notes.extend_from_slice(&variant.notes);
        }
        Some(merged)
    }

    /// A line such as "- `shape` = "circle", `radius`, optionally `colour`: A round one."
    fn note(&self, comment: Option<&str>) -> Option<String> {
        let mut names = Vec::from_iter(self.properties.iter().map(|(name, schema)| {
            match (
                string_choices(schema),
                self.required.iter().any(|r| r == name),
            ) {
                (Some([tag]), true) => (0, format!("`{name}` = {tag}")),
                (_, true) => (1, format!("`{name}`")),
                (_, false) => (2, format!("optionally `{name}`")),
            }
        }));
        names.sort();
        let names = Vec::from_iter(names.into_iter().map(|(_, name)| name)).join(", ");
        let comment = comment.map_or_else(String::new, |comment| format!(": {comment}"));
        (!names.is_empty()).then(|| format!("- {names}{comment}"))
    }

    fn write_to(mut self, schema: &mut Object) {
        schema.insert("properties".into(), self.properties.into());
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.into());
        }
        if !self.others.is_empty() {
            schema.insert("additionalProperties".into(), any_of(self.others));
        }
        if !self.notes.is_empty() {
            self.notes
                .insert(0, "The fields go together as follows.".into());
            describe(schema, &self.notes);
        }
    }
}

/// The things in an input schema that some hosts are known to refuse. Each path is a JSON pointer.
pub fn portability_problems(input_schema: &Value) -> Vec<Violation> {
    let mut found = Vec::new();
    if input_schema["type"] != "object" {
        found.push(Violation::new("the root's `type` is not \"object\""));
    }
    for keyword in COMBINATORS.iter().filter(|k| input_schema.get(k).is_some()) {
        found.push(Violation::new(format_args!("`{keyword}` at the root")));
    }
    let mut waiting = vec![(String::new(), "", input_schema)];
    while let Some((path, keyword, schema)) = waiting.pop() {
        // A hand-written `"additionalProperties": true` is common, and hosts take it.
        let is_boolean = keyword != "additionalProperties" && is_refused_boolean(keyword, schema);
        let constants = list(schema.get("oneOf"));
        let problems = [
            (is_boolean, "a boolean in place of a schema"),
            (schema["type"].is_array(), "a list as `type`"),
            (
                list(schema.get("enum")).contains(&Value::Null),
                "null inside `enum`",
            ),
            (
                schema.as_object().is_some_and(lacks_items),
                "an array without `items`",
            ),
            (
                !constants.is_empty() && constants.iter().all(|c| string_choices(c).is_some()),
                "a `oneOf` of constants in place of `enum`",
            ),
            (
                schema["format"]
                    .as_str()
                    .is_some_and(|f| f.starts_with("uint")),
                "a Rust number type as `format`",
            ),
        ];
        found.extend(
            problems
                .iter()
                .filter(|(is, _)| *is)
                .map(|(_, rule)| Violation {
                    path: path.clone(),
                    rule: (*rule).into(),
                }),
        );
        for (keyword, name, inner) in subschemas(schema).into_iter().rev() {
            let step = name.map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1")));
            waiting.push((
                format!("{path}/{keyword}{}", step.unwrap_or_default()),
                keyword,
                inner,
            ));
        }
    }
    found
}
