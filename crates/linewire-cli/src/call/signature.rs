//! Shows a listed tool, prompt or resource as a line that reads like TypeScript.

use linewire_core::Raw;

use crate::json::{abridged, entries, is_true, member, nested, string_member, wording};
use crate::term::{self, Paint};

/// How deep, and through how many subschemas, one signature goes. The rest is shown as `…`.
const DEPTH_LIMIT: usize = 6;
const STEP_LIMIT: usize = 500;

/// Each reference is found by a scan of the whole schema, so a longer one has none followed.
const REFERENCE_SIZE_LIMIT: usize = 1 << 20;

/// An entry of a list, escaped, with its description under it.
pub fn show(entry: Raw<'_>, is_callable: bool) -> String {
    let text = |name| {
        member(entry, name)
            .filter(|it| !it.is_null())
            .map(|it| wording(it, 2000))
    };
    let name = text("name").unwrap_or_default();
    let (start, rest) = match text("uri").or(text("uriTemplate")) {
        Some(uri) if !is_callable => (uri, format!("  {name}")),
        _ => (name, parameters(entry)),
    };
    let mut shown = format!("{}{}", term::escape(start).accent(), term::escape(rest));
    let description = text("description").or(text("title")).unwrap_or_default();
    for line in description
        .trim()
        .lines()
        .take_while(|line| !line.trim().is_empty())
    {
        shown += &format!("\n    {}", term::escape(line.trim()).dim());
    }
    shown
}

fn parameters(entry: Raw<'_>) -> String {
    let Some(input) = member(entry, "inputSchema") else {
        let arguments = entries(entry, "arguments")
            .take(STEP_LIMIT)
            .map(|argument| {
                let mark = if is_true(member(argument, "required")) {
                    ""
                } else {
                    "?"
                };
                string_member(argument, "name").unwrap_or_default() + mark
            });
        return format!("({})", Vec::from_iter(arguments).join(", "));
    };
    let describe = |root| Describer { root, steps: 0 }.describe(root, 0);
    let input = describe(input);
    let fields = input.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let input = match fields.filter(|_| !has_alternatives(&input)) {
        None if input == "object" || input == "any" => "",
        fields => fields.unwrap_or(&input),
    };
    let output = member(entry, "outputSchema").filter(Raw::is_object);
    format!(
        "({input}){}",
        output
            .map(|it| format!(" -> {}", describe(it)))
            .unwrap_or_default()
    )
}

/// Whether a type has `|` or `&` outside all of its brackets.
fn has_alternatives(described: &str) -> bool {
    let mut depth = 0;
    described.chars().any(|c| {
        depth += i32::from("{(".contains(c)) - i32::from("})".contains(c));
        depth == 0 && "|&".contains(c)
    })
}

struct Describer<'a> {
    root: Raw<'a>,
    steps: usize,
}

impl<'a> Describer<'a> {
    fn describe(&mut self, schema: Raw<'a>, depth: usize) -> String {
        self.steps += 1;
        if depth > DEPTH_LIMIT || self.steps > STEP_LIMIT {
            return "…".to_owned();
        }
        if let Some(reference) = string_member(schema, "$ref") {
            let path = Vec::from_iter(reference.split('/'));
            let is_local = path[0] == "#" && self.root.text().len() <= REFERENCE_SIZE_LIMIT;
            // A type that holds itself is spelled out once, and named from then on.
            return match is_local.then(|| nested(self.root, &path[1..])).flatten() {
                Some(target) if depth <= DEPTH_LIMIT / 2 => self.describe(target, depth + 2),
                _ => path[path.len() - 1].to_owned(),
            };
        }
        let values = member(schema, "const")
            .into_iter()
            .chain(entries(schema, "enum"));
        let mut values = Vec::from_iter(values.take(21).map(|value| abridged(value, 60)));
        if let Some(last) = values.get_mut(20) {
            "…".clone_into(last);
        }
        if !values.is_empty() {
            return values.join(" | ");
        }
        if let Some(properties) =
            member(schema, "properties").filter(|it| it.members().next().is_some())
        {
            return self.fields(schema, properties, depth);
        }
        for (keyword, joint) in [("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")] {
            let parts = entries(schema, keyword).take(20);
            let parts = Vec::from_iter(parts.map(|part| self.describe(part, depth + 1)));
            if !parts.is_empty() {
                return parts.join(joint);
            }
        }
        let one = member(schema, "type").filter(|it| !it.is_array());
        let names = one.into_iter().chain(entries(schema, "type")).take(8);
        let types =
            Vec::from_iter(
                names.map(|name| match (wording(name, 20), member(schema, "items")) {
                    (name, Some(items)) if name == "array" => match self.describe(items, depth + 1)
                    {
                        union if has_alternatives(&union) => {
                            format!("({union})[]")
                        }
                        items => items + "[]",
                    },
                    (name, _) => name,
                }),
            );
        if types.is_empty() {
            "any".to_owned()
        } else {
            types.join(" | ")
        }
    }

    fn fields(&mut self, schema: Raw<'a>, properties: Raw<'a>, depth: usize) -> String {
        let required = Vec::from_iter(
            entries(schema, "required")
                .take(STEP_LIMIT)
                .map(|it| wording(it, 100)),
        );
        let mut fields = Vec::new();
        for (name, property) in properties.members().map_while(Result::ok) {
            if self.steps > STEP_LIMIT {
                fields.push("…".to_owned());
                break;
            }
            let name = String::from_iter(name.chars().take(100));
            let mark = if required.contains(&name) { "" } else { "?" };
            let default = member(property, "default").map(|it| format!(" = {}", abridged(it, 60)));
            let kind = self.describe(property, depth + 1);
            fields.push(format!(
                "{name}{mark}: {kind}{}",
                default.unwrap_or_default()
            ));
        }
        format!("{{{}}}", fields.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::parameters;
    use crate::json::raw;

    #[test]
    fn a_schema_reads_as_a_signature() {
        let tool = r##"{"inputSchema":{"type":"object","required":["path"],"properties":{
            "path":{"type":"string"},"limit":{"type":"integer","default":10},
            "mode":{"$ref":"#/$defs/Mode"},"tags":{"type":"array","items":{"type":["string","null"]}},
            "at":{"anyOf":[{"properties":{"x":{"type":"number"}}},{"type":"null"}]},"extra":{}},
            "$defs":{"Mode":{"enum":["a","b"]}}},
            "outputSchema":{"properties":{"hits":{"type":"integer"}},"required":["hits"]}}"##;
        let wanted = "(path: string, limit?: integer = 10, mode?: \"a\" | \"b\", tags?: (string | null)[], \
                      at?: {x?: number} | null, extra?: any) -> {hits: integer}";
        assert_eq!(parameters(raw(tool)), wanted);
        assert_eq!(
            parameters(raw(r#"{"inputSchema":{"type":"object","properties":{}}}"#)),
            "()"
        );
    }

    #[test]
    fn a_schema_that_holds_itself_has_a_short_signature() {
        let tool = r##"{"inputSchema":{"properties":{"tree":{"$ref":"#/$defs/Node"}},
            "$defs":{"Node":{"properties":{"next":{"$ref":"#/$defs/Node"}}}}}}"##;
        assert_eq!(parameters(raw(tool)), "(tree?: {next?: Node})");
    }
}
