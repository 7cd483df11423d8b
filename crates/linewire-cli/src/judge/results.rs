//! The judge, with the rules that a shape alone cannot state.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use linewire_core::{Message, Raw};
use linewire_mcp::Revision;
use linewire_mcp::internal::Validator;

use super::question::{INPUT_METHODS, Question, name_key};
use super::shape::{Shape, required};
use super::walk::{Severity, Violation, Walk};
use super::{rules, schemas};
use crate::json::{entries, is_true, member, raw, string_member};
use crate::term;

/// The most tools that are remembered, and the most bytes of their output schemas.
const TOOL_LIMIT: usize = 100_000;
const SCHEMA_BYTES_LIMIT: usize = 8 << 20;

/// The judge of one connection's results. It learns the revision and the tools from them.
#[derive(Debug)]
pub struct Judge {
    /// The revision of requests that name none. Without one, their results are not judged.
    pub revision: Option<Revision>,
    /// The longest that one schema may take. It becomes zero when one has taken longer, so that
    /// only one thread is ever abandoned.
    pub schema_time: Duration,
    names: HashSet<u64>,
    output_schemas: HashMap<u64, Arc<Validator>>,
    schema_bytes: usize,
}

impl Default for Judge {
    fn default() -> Self {
        Self {
            revision: None,
            schema_time: Duration::from_secs(10),
            names: HashSet::new(),
            output_schemas: HashMap::new(),
            schema_bytes: 0,
        }
    }
}

/// Judges what needs no request to be judged: a notification's params, an error's shape, and that
/// a result is an object.
pub fn message(revision: Revision, message: &Message<'_>) -> Vec<Violation> {
    const ERROR: Shape = Shape::Object(&[&[
        required("code", Shape::Integer),
        required("message", Shape::Text),
    ]]);
    let mut walk = Walk::new(revision);
    match *message {
        Message::Result { result, .. } => walk.value(result, Shape::Object(&[])),
        Message::Error { error, .. } => walk.at(".error", |walk| walk.value(error, ERROR)),
        Message::Notification { method, params, .. } => {
            let mut rules = rules::NOTIFICATIONS.iter();
            if let Some(rule) = rules.find(|rule| method == rule.name && rule.is_in(revision)) {
                let step = format_args!(".{} params", rule.name);
                walk.at(step, |walk| {
                    walk.value(params.unwrap_or(raw("{}")), rule.shape)
                });
            }
        }
        Message::Request { .. } => {}
    }
    walk.violations
}

impl Judge {
    /// Judges the result of a request.
    pub fn result(&mut self, question: &Question, result: Raw<'_>) -> Vec<Violation> {
        let Some(rule) = question.rule else {
            return Vec::new();
        };
        let mut revision = question.revision.or(self.revision);
        if rule.name == "initialize" {
            let agreed = string_member(result, "protocolVersion");
            revision = agreed
                .and_then(|name| Revision::from_name(&name))
                .or(revision);
            self.revision = revision;
        }
        let Some(revision) = revision.filter(|revision| rule.is_in(*revision)) else {
            return Vec::new();
        };

        let mut walk = Walk::new(revision);
        let kind = revision
            .is_modern()
            .then(|| string_member(result, "resultType"));
        // basic/patterns/mrtr in the specification names the methods that may ask for input.
        let may_ask = matches!(rule.name, "tools/call" | "prompts/get" | "resources/read");
        match kind.flatten().as_deref() {
            Some("input_required") if may_ask => input_required(&mut walk, question, result),
            Some(kind) if kind != "complete" && question.is_extended => {}
            None if question.is_extended && member(result, "task").is_some() => {}
            _ => {
                walk.value(result, rule.shape);
                match rule.name {
                    "tools/list" => self.tool_list(&mut walk, question, result),
                    "tools/call" => self.tool_result(&mut walk, question, result),
                    _ => {}
                }
            }
        }
        walk.violations
    }

    /// Forgets the tools, for a list that has changed.
    pub fn forget_tools(&mut self) {
        self.names.clear();
        self.output_schemas.clear();
        self.schema_bytes = 0;
    }

    /// Learns one tool's output schema, for a caller that does not have the whole list judged.
    pub fn learn_tool(&mut self, tool: Raw<'_>) {
        self.output_schema(&mut Walk::new(Revision::V2026_07_28), tool);
    }

    /// See server/tools in the specification.
    fn tool_list(&mut self, walk: &mut Walk, question: &Question, page: Raw<'_>) {
        if !question.has_cursor {
            self.forget_tools();
        }
        let Some(tools) = member(page, "tools") else {
            return;
        };
        walk.at(".tools", |walk| {
            walk.each(tools, |walk, tool| {
                if let Some(name) = string_member(tool, "name") {
                    let is_new =
                        self.names.len() == TOOL_LIMIT || self.names.insert(name_key(&name));
                    walk.at(".name", |walk| tool_name(walk, &name, is_new));
                }
                if let Some(schema) = member(tool, "inputSchema").filter(Raw::is_object) {
                    walk.at(".inputSchema", |walk| drop(self.schema(walk, schema, true)));
                }
                self.output_schema(walk, tool);
            });
        });
    }

    fn output_schema(&mut self, walk: &mut Walk, tool: Raw<'_>) {
        let schema = member(tool, "outputSchema").filter(Raw::is_object);
        if let (Some(schema), Some(name)) = (schema, string_member(tool, "name"))
            && walk.revision >= Revision::V2025_06_18
        {
            walk.at(".outputSchema", |walk| {
                let validator = self.schema(walk, schema, false);
                self.schema_bytes += schema.text().len().max(256);
                if let Some(validator) =
                    validator.filter(|_| self.schema_bytes <= SCHEMA_BYTES_LIMIT)
                {
                    self.output_schemas.insert(name_key(&name), validator);
                }
            });
        }
    }

    /// Runs work on a schema, unless an earlier one has taken too long.
    fn timed<T>(&mut self, walk: &mut Walk, work: impl FnOnce(Duration) -> Option<T>) -> Option<T> {
        let began = std::time::Instant::now();
        let done = (!self.schema_time.is_zero())
            .then(|| work(self.schema_time))
            .flatten();
        if done.is_none() {
            let rule = "could not be checked, since a schema is over 1 MiB or takes too long";
            walk.report(
                Severity::Warning,
                rule,
                "Simplify the schema: hosts have such limits too.",
            );
            if began.elapsed() >= self.schema_time {
                self.schema_time = Duration::ZERO;
            }
        }
        done
    }

    /// See "JSON Schema Usage" in basic/index of the specification, which 2025-11-25 added.
    fn schema(
        &mut self,
        walk: &mut Walk,
        schema: Raw<'_>,
        is_input: bool,
    ) -> Option<Arc<Validator>> {
        let (validator, problems) = self.timed(walk, |limit| schemas::compile(schema, limit))?;
        for problem in problems.iter().filter(|_| is_input) {
            walk.at(term::excerpt(&problem.path, 200), |walk| {
                let rule = format_args!("is refused by some hosts: {}", problem.rule);
                let cure = "Rewrite that part: one refused schema can make a host drop every tool.";
                walk.report(Severity::Warning, rule, cure);
            });
        }
        let report = |error: &String| {
            // A foreign dialect, a remote reference and an odd pattern may well be valid.
            let is_certain = (error.contains(" valid at ") || error.contains("Pointer"))
                && !error.contains("regex")
                && walk.revision >= Revision::V2025_11_25;
            let severity = if is_certain {
                Severity::Breach
            } else {
                Severity::Warning
            };
            let rule = format!("cannot be used: {}", term::excerpt(error, 300));
            let cure = "Make it a valid schema of the dialect in `$schema`, or else of 2020-12, \
                        that refers to nothing outside itself.";
            walk.report(severity, rule, cure);
        };
        validator.inspect_err(report).ok()
    }

    /// See "Output Schema" in server/tools of the specification.
    fn tool_result(&mut self, walk: &mut Walk, question: &Question, result: Raw<'_>) {
        if walk.revision < Revision::V2025_06_18 || is_true(member(result, "isError")) {
            return;
        }
        let validator = question
            .tool
            .and_then(|tool| self.output_schemas.get(&tool).cloned());
        let structured = member(result, "structuredContent");
        let has_text = || entries(result, "content").any(|block| member(block, "text").is_some());
        if structured.is_some_and(|it| !it.is_null())
            && member(result, "content").is_some_and(|it| it.is_array())
            && !has_text()
        {
            let rule = "should repeat the structured content as text";
            let cure = "Add a text block with the same JSON, for clients that read only `content`.";
            walk.at(".content", |walk| {
                walk.report(Severity::Warning, rule, cure)
            });
        }
        walk.at(".structuredContent", |walk| match (validator, structured) {
            (None, _) => {}
            (Some(_), None) => walk.report(
                Severity::Breach,
                "is required, since the tool has an output schema",
                "Return `structuredContent`, or remove the tool's `outputSchema`.",
            ),
            (Some(validator), Some(value)) => {
                if let Some(Err(broken)) =
                    self.timed(walk, |limit| schemas::validate(&validator, value, limit))
                {
                    // The validator also refuses what is past its own limits, which proves nothing.
                    let is_limit =
                        broken.rule.contains("levels deep") || broken.rule.contains("backtracking");
                    let severity = if is_limit {
                        Severity::Warning
                    } else {
                        Severity::Breach
                    };
                    let dot = if broken.path.is_empty() || broken.path.starts_with('[') {
                        ""
                    } else {
                        "."
                    };
                    walk.at(format_args!("{dot}{}", broken.path), |walk| {
                        let rule =
                            format_args!("does not pass the tool's output schema: {}", broken.rule);
                        walk.report(
                            severity,
                            rule,
                            "Make the value and the `outputSchema` agree.",
                        );
                    });
                }
            }
        });
    }
}

fn tool_name(walk: &mut Walk, name: &str, is_new: bool) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if !is_new {
        let rule = "should be unique, but another tool has it";
        walk.report(Severity::Warning, rule, "Rename one of the tools.");
    } else if !(1..=128).contains(&name.len()) || !name.chars().all(is_allowed) {
        let rule = "should have 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`";
        walk.report(
            Severity::Warning,
            rule,
            "Rename the tool, and put the text for people in `title`.",
        );
    }
}

/// See "Server Requirements" in basic/patterns/mrtr of the specification.
fn input_required(walk: &mut Walk, question: &Question, result: Raw<'_>) {
    walk.value(result, rules::INPUT_REQUIRED);
    let requests = member(result, "inputRequests");
    if requests.or(member(result, "requestState")).is_none() {
        let rule = "asks for input, but has neither `inputRequests` nor `requestState`";
        walk.report(Severity::Breach, rule, "Add at least one of them.");
    }
    for (key, request) in requests
        .iter()
        .flat_map(|it| it.members().map_while(Result::ok))
    {
        let method = string_member(request, "method");
        for ((name, needed), is_lacking) in INPUT_METHODS.into_iter().zip(question.lacks) {
            if is_lacking && method.as_deref() == Some(name) {
                walk.at(format_args!(".inputRequests.{}", term::excerpt(key.to_string(), 100)), |walk| {
                    let rule = format_args!("is {name}, but the client did not declare `{needed}`");
                    let cure = "Look at the capabilities in `_meta`, and answer -32021 if one is missing.";
                    walk.report(Severity::Breach, rule, cure);
                });
            }
        }
    }
}
