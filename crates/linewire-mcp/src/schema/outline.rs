//! An index of what a schema says about types and members, with its references resolved.
//!
//! A schema is *plain* if it has only keywords that a Rust type can enforce by itself: `type`,
//! `properties`, `required`, `additionalProperties`, `items`, an `enum` of strings, the bounds of
//! a Rust number, and the `$ref` and `anyOf` that stand for a named type and an `Option`.

use std::collections::HashMap;
use std::ptr;

use serde_json::{Number, Value};

use super::keywords::{is_annotation, list, resolve};
use super::number::{FORMATS, range_of};
use super::types::Types;

/// The most properties of a plain object, so that a small array can record which have been seen.
pub(super) const MAX_PLAIN_PROPERTIES: usize = 128;
/// The longest chain of references and combinators through which types are worked out.
const MAX_CHAIN: usize = 64;

/// A node's place in [`Outline::nodes`].
pub(super) type NodeId = usize;
pub(super) const ROOT: NodeId = 0;

#[derive(Debug)]
pub(super) struct Outline {
    pub nodes: Vec<Node>,
    /// A keyword that keeps the schema from being plain.
    pub beyond_plain: Option<String>,
}

/// One subschema.
#[derive(Debug)]
pub(super) struct Node {
    /// At least the types that it allows, with `all` and `any` taken into account.
    pub types: Types,
    /// Sorted by name.
    pub properties: Vec<Property>,
    /// A name in `required` that is not among the properties.
    pub also_required: Vec<Box<str>>,
    pub additional: Option<NodeId>,
    pub by_pattern: Vec<NodeId>,
    pub prefix: Vec<NodeId>,
    pub items: Option<NodeId>,
    /// The values of `enum` or `const`. It is empty if there is neither.
    pub choices: Vec<Value>,
    /// `minimum` and `maximum`.
    pub range: [Option<Number>; 2],
    /// `allOf`, and the target of `$ref`.
    pub all: Vec<NodeId>,
    /// The branches of `anyOf`, and those of `oneOf`.
    pub any: Vec<Vec<NodeId>>,
}

#[derive(Debug)]
pub(super) struct Property {
    pub name: Box<str>,
    pub node: NodeId,
    pub is_required: bool,
}

impl Node {
    pub fn property(&self, name: &str) -> Option<&Property> {
        let found = self.properties.binary_search_by(|p| (*p.name).cmp(name));
        found.ok().map(|index| &self.properties[index])
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        let properties = self.properties.iter().filter(|p| p.is_required);
        (properties.map(|p| &p.name).chain(&self.also_required)).map(|name| &**name)
    }
}

/// The subschemas that apply to one value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Place(Vec<Applied>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Applied {
    node: NodeId,
    /// Whether it was reached through one of several branches, and so may not apply.
    is_alternative: bool,
}

impl Place {
    pub fn root() -> Self {
        Self(vec![Applied {
            node: ROOT,
            is_alternative: false,
        }])
    }

    /// Whether the schema says nothing of this value.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Outline {
    /// Takes time in proportion to the schema's size, whatever its references are.
    pub fn new(root: &Value) -> Self {
        let mut reader = Reader {
            root,
            schemas: Vec::new(),
            ids: HashMap::new(),
        };
        reader.id(root);
        let mut outline = Self {
            nodes: Vec::new(),
            beyond_plain: None,
        };
        while let Some(&schema) = reader.schemas.get(outline.nodes.len()) {
            outline.nodes.push(reader.node(schema));
            if outline.beyond_plain.is_none() {
                outline.beyond_plain = keyword_beyond_plain(schema, root).map(Into::into);
            }
        }
        let mut seen = vec![false; outline.nodes.len()];
        for id in 0..outline.nodes.len() {
            outline.narrow_types(id, &mut seen, 0);
        }
        let leads_nowhere = |id| outline.follow(id).is_none();
        if outline.beyond_plain.is_none() && (0..outline.nodes.len()).any(leads_nowhere) {
            outline.beyond_plain = Some("$ref".into());
        }
        outline
    }

    fn narrow_types(&mut self, id: NodeId, seen: &mut [bool], depth: usize) -> Types {
        if depth < MAX_CHAIN && !std::mem::replace(&mut seen[id], true) {
            let Node { all, any, .. } = &self.nodes[id];
            let groups = Vec::from_iter(all.iter().map(|&id| vec![id]).chain(any.clone()));
            for group in groups {
                let types = group
                    .iter()
                    .map(|&id| self.narrow_types(id, seen, depth + 1));
                let types = types.fold(Types::NONE, |either, types| either | types);
                self.nodes[id].types = self.nodes[id].types & types;
            }
        }
        self.nodes[id].types
    }

    /// In a plain schema, the node that holds the rules for a value that is not null.
    #[inline]
    pub fn follow(&self, mut id: NodeId) -> Option<&Node> {
        const MAX_STEPS: usize = 8;
        for _ in 0..MAX_STEPS {
            let node = &self.nodes[id];
            match node.all.first().or_else(|| node.any.first()?.first()) {
                Some(&next) => id = next,
                None => return Some(node),
            }
        }
        None
    }

    /// The node that holds all the rules for an object or an array, unless several may.
    pub fn only_node(&self, id: NodeId) -> Option<&Node> {
        let node = &self.nodes[id];
        let is_null = |id: &NodeId| self.nodes[*id].types == Types::NULL;
        let mut inner = node
            .all
            .iter()
            .chain(node.any.iter().flatten())
            .filter(|id| !is_null(id));
        let is_leaf = |node: &Node| node.all.is_empty() && node.any.is_empty();
        match (inner.next(), inner.next()) {
            (None, _) => Some(node),
            (Some(&id), None) if node.properties.is_empty() => {
                Some(&self.nodes[id]).filter(|it| is_leaf(it))
            }
            _ => None,
        }
        .filter(|node| node.by_pattern.is_empty())
    }

    /// At least the types that a value may have at `place`. A branch that does not mention the
    /// value has no say, so a field that only one variant of an enum has keeps its type.
    pub fn types(&self, place: &Place) -> Types {
        let (mut all, mut either) = (Types::ANY, None);
        for applied in &place.0 {
            let types = self.nodes[applied.node].types;
            if applied.is_alternative {
                either = Some(either.unwrap_or(Types::NONE) | types);
            } else {
                all = all & types;
            }
        }
        all & either.unwrap_or(Types::ANY)
    }

    /// Adds all that the subschemas of `place` refer to. Of each list of branches it takes those
    /// that `may_apply`, or all if none does.
    pub fn expand(&self, place: &Place, may_apply: impl Fn(&Node) -> bool) -> Place {
        let mut found = place.0.clone();
        let mut seen = std::collections::BTreeSet::new();
        let mut next = 0;
        while let Some(&outer) = found.get(next) {
            next += 1;
            let node = &self.nodes[outer.node];
            let mut add = |nodes: &[NodeId], is_choice: bool| {
                let is_alternative = outer.is_alternative || is_choice;
                let applied = nodes.iter().map(|&node| Applied {
                    node,
                    is_alternative,
                });
                found.extend(applied.filter(|applied| seen.insert(*applied)));
            };
            add(&node.all, false);
            for branches in &node.any {
                let mut likely = branches.clone();
                likely.retain(|&id| may_apply(&self.nodes[id]));
                let branches = if likely.is_empty() { branches } else { &likely };
                add(branches, branches.len() > 1);
            }
        }
        found.sort_unstable();
        found.dedup();
        Place(found)
    }

    /// The place of a member, within an [expanded](Self::expand) place.
    pub fn member(&self, object: &Place, name: &str) -> Place {
        let mut found = Vec::new();
        for outer in &object.0 {
            let node = &self.nodes[outer.node];
            let mut add = |node, is_choice: bool| {
                found.push(Applied {
                    node,
                    is_alternative: outer.is_alternative || is_choice,
                });
            };
            match node.property(name) {
                Some(property) => add(property.node, false),
                // Patterns are not run here, so any of these may be the one that applies.
                None => (node.by_pattern.iter().chain(&node.additional))
                    .for_each(|&id| add(id, !node.by_pattern.is_empty())),
            }
        }
        Place(found)
    }

    /// The place of an element, within an [expanded](Self::expand) place.
    pub fn element(&self, array: &Place, index: usize) -> Place {
        let inner = array.0.iter().filter_map(|outer| {
            let node = &self.nodes[outer.node];
            let node = node.prefix.get(index).copied().or(node.items)?;
            Some(Applied { node, ..*outer })
        });
        Place(inner.collect())
    }

    pub fn nodes_of<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = &'a Node> {
        place.0.iter().map(|applied| &self.nodes[applied.node])
    }
}

/// The types that an object's schema allows for the member `name`, as far as it says. It looks
/// through references and combinators, in time that follows the schema's size.
pub fn property_types(schema: &Value, name: &str) -> Types {
    let outline = Outline::new(schema);
    let object = outline.expand(&Place::root(), |_| true);
    outline.types(&outline.member(&object, name))
}

/// Gives each subschema that it meets an id, and queues it to be read.
struct Reader<'a> {
    root: &'a Value,
    schemas: Vec<&'a Value>,
    ids: HashMap<*const Value, NodeId>,
}

impl<'a> Reader<'a> {
    fn id(&mut self, schema: &'a Value) -> NodeId {
        *self.ids.entry(ptr::from_ref(schema)).or_insert_with(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        })
    }

    fn ids(&mut self, schemas: impl IntoIterator<Item = &'a Value>) -> Vec<NodeId> {
        schemas.into_iter().map(|schema| self.id(schema)).collect()
    }

    fn node(&mut self, schema: &'a Value) -> Node {
        let named = |keyword| schema[keyword].as_object().into_iter().flatten();
        let constant = schema.get("const").map(std::slice::from_ref);
        let choices = constant.unwrap_or_else(|| list(schema.get("enum")));
        let mut types = Types::named(&schema["type"]).unwrap_or(Types::ANY);
        if !choices.is_empty() || *schema == false {
            types = types & (choices.iter()).fold(Types::NONE, |all, c| all | Types::of_value(c));
        }
        let mut required: std::collections::BTreeSet<_> = list(schema.get("required"))
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let mut properties = Vec::from_iter(named("properties").map(|(name, inner)| Property {
            name: name.as_str().into(),
            node: self.id(inner),
            is_required: required.remove(name.as_str()),
        }));
        properties.sort_by(|a, b| a.name.cmp(&b.name));
        // Before 2020-12, a list under `items` had the meaning of `prefixItems`.
        let (prefix, items) = match schema["items"].is_array() {
            true => ("items", "additionalItems"),
            false => ("prefixItems", "items"),
        };
        let additional = schema.get("additionalProperties");
        let additional = additional.or(schema
            .get("unevaluatedProperties")
            .filter(|s| s.is_object()));
        let target = resolve(self.root, &schema["$ref"]);
        Node {
            types,
            properties,
            also_required: required.into_iter().map(Into::into).collect(),
            additional: additional.map(|inner| self.id(inner)),
            by_pattern: self.ids(named("patternProperties").map(|(_, inner)| inner)),
            prefix: self.ids(list(schema.get(prefix))),
            items: schema.get(items).map(|inner| self.id(inner)),
            choices: choices.to_vec(),
            range: range(schema),
            all: self.ids(list(schema.get("allOf")).iter().chain(target)),
            any: (["anyOf", "oneOf"].iter())
                .map(|keyword| self.ids(list(schema.get(keyword))))
                .filter(|branches| !branches.is_empty())
                .collect(),
        }
    }
}

fn range(schema: &Value) -> [Option<Number>; 2] {
    ["minimum", "maximum"].map(|keyword| schema[keyword].as_number().cloned())
}

fn keyword_beyond_plain<'a>(schema: &'a Value, root: &Value) -> Option<&'a str> {
    let Value::Object(keywords) = schema else {
        return (!schema.is_boolean()).then_some("a value that is no schema");
    };
    let stands_alone = || keywords.keys().filter(|k| !is_annotation(k)).count() == 1;
    let is_plain = |keyword: &str, value: &Value| match (keyword, value) {
        ("type", _) => Types::named(value).is_some(),
        ("properties", Value::Object(all)) => all.len() <= MAX_PLAIN_PROPERTIES,
        ("required", Value::Array(names)) => (names.iter()).all(|name| {
            name.as_str()
                .is_some_and(|n| schema["properties"].get(n).is_some())
        }),
        ("items" | "additionalProperties", _) => !value.is_array(),
        ("enum", Value::Array(choices)) => {
            !choices.is_empty() && choices.iter().all(|c| c.is_string() || c.is_null())
        }
        ("minimum" | "maximum", Value::Number(_)) => FORMATS
            .iter()
            .any(|format| range_of(format) == range(schema)),
        ("$ref", _) => stands_alone() && resolve(root, value).is_some(),
        ("anyOf", Value::Array(branches)) => {
            let is_null =
                |s: &Value| s["type"] == "null" && s.as_object().map(|s| s.len()) == Some(1);
            stands_alone() && matches!(&branches[..], [_, last] if is_null(last))
        }
        // These dialects agree on the keywords above.
        ("$schema", Value::String(dialect)) => matches!(
            dialect.trim_end_matches('#'),
            "https://json-schema.org/draft/2020-12/schema"
                | "https://json-schema.org/draft/2019-09/schema"
                | "http://json-schema.org/draft-07/schema"
        ),
        _ => is_annotation(keyword),
    };
    let beyond = keywords
        .iter()
        .find(|(keyword, value)| !is_plain(keyword, value));
    beyond.map(|(keyword, _)| keyword.as_str())
}
