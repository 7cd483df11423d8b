//! Compares JSON text with a [`Shape`]. It builds no tree, and goes no deeper than the shape does.

use std::fmt::{Display, Write};

use linewire_core::Raw;
use linewire_mcp::Revision;

use super::shape::{Member, Shape};
use crate::json::{member, string};
use crate::term;

/// The most violations that are reported for one message.
const LIMIT: usize = 1000;

/// How grave a violation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It goes against a recommendation, or some hosts are known to refuse it.
    Warning,
    /// A member is `null` where it must not be. That is a breach which a client can read past.
    Null,
    /// It breaks a requirement of the revision.
    Breach,
}

/// One place where a message departs from its revision's rules.
#[derive(Clone, Debug)]
pub struct Violation {
    pub severity: Severity,
    /// Such as `tools["echo"].description`.
    pub path: String,
    pub rule: String,
    pub cure: String,
}

pub struct Walk {
    pub revision: Revision,
    pub violations: Vec<Violation>,
    path: String,
}

impl Walk {
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            violations: Vec::new(),
            path: String::new(),
        }
    }

    /// Reports a violation at the current path.
    pub fn report(&mut self, severity: Severity, rule: impl Display, cure: impl Display) {
        // Warnings get half of the room, so that they cannot hide a breach.
        let limit = if severity == Severity::Warning {
            LIMIT / 2
        } else {
            LIMIT
        };
        if self.violations.len() < limit {
            self.violations.push(Violation {
                severity,
                path: self.path.strip_prefix('.').unwrap_or("result").to_owned(),
                rule: rule.to_string(),
                cure: cure.to_string(),
            });
        }
    }

    /// Runs `visit` with `step` added to the path.
    pub fn at(&mut self, step: impl Display, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let _ = write!(self.path, "{step}");
        visit(self);
        self.path.truncate(length);
    }

    /// Visits each value of an array. The path gives an entry's name if it has one, since that
    /// stays the same when the list changes.
    pub fn each<'a>(&mut self, list: Raw<'a>, mut visit: impl FnMut(&mut Self, Raw<'a>)) {
        for (index, entry) in list.elements().map_while(Result::ok).enumerate() {
            if self.violations.len() == LIMIT {
                break;
            }
            match member(entry, "name").filter(|name| name.as_str().is_some()) {
                Some(name) => self.at(format_args!("[{}]", quote(name)), |walk| visit(walk, entry)),
                None => self.at(format_args!("[{index}]"), |walk| visit(walk, entry)),
            }
        }
    }

    pub fn value(&mut self, value: Raw<'_>, shape: Shape) {
        if !fits(value, shape) {
            return self.mismatch(value, shape, true);
        }
        match shape {
            Shape::List(inner) | Shape::ShortList(_, inner) => {
                self.each(value, |walk, entry| walk.value(entry, *inner));
            }
            Shape::Map(inner) => {
                for (key, entry) in value.members().map_while(Result::ok) {
                    let key = term::excerpt(key.to_string(), 100);
                    self.at(format_args!(".{key}"), |walk| walk.value(entry, *inner));
                }
            }
            Shape::Object(groups) => self.object(value, groups),
            Shape::Tagged(tag, variants) => self.tagged(value, tag, variants),
            Shape::Either(key, with, without) => {
                let has_it = member(value, key).is_some_and(|it| !it.is_null());
                self.value(value, if has_it { *with } else { *without });
            }
            Shape::Uri if !has_scheme(&string(value).unwrap_or_default()) => self.report(
                Severity::Warning,
                format_args!("should be a URI, but is {}", quote(value)),
                "Start it with a scheme, such as `file:`, as RFC 3986 requires.",
            ),
            Shape::Timestamp if !is_timestamp(&string(value).unwrap_or_default()) => self.report(
                Severity::Warning,
                format_args!("should be a time with its zone, but is {}", quote(value)),
                "Write it as 2025-01-12T15:00:58Z. The TypeScript client refuses other forms.",
            ),
            _ => {}
        }
    }

    fn object(&mut self, object: Raw<'_>, groups: &[&[Member]]) {
        let revision = self.revision;
        let rules = groups.iter().copied().flatten();
        let mut rules = Vec::from_iter(rules.filter(|it| it.is_in(revision)).map(|it| (it, false)));
        for (key, value) in object.members().map_while(Result::ok) {
            if let Some((rule, is_seen)) = rules.iter_mut().find(|(rule, _)| key == rule.name) {
                *is_seen = true;
                self.at(format_args!(".{}", rule.name), |walk| {
                    match value.is_null() && !fits(value, rule.shape) {
                        true => walk.mismatch(value, rule.shape, rule.is_required),
                        false => walk.value(value, rule.shape),
                    }
                });
            }
        }
        for (rule, _) in rules
            .iter()
            .filter(|(rule, is_seen)| rule.is_required && !is_seen)
        {
            let (name, wanted) = (rule.name, rule.shape.describe());
            self.at(format_args!(".{name}"), |walk| {
                let cure = format_args!("Add `{name}`, which must be {wanted}.");
                walk.report(
                    Severity::Breach,
                    format_args!("is required in {revision}"),
                    cure,
                );
            });
        }
    }

    fn tagged(&mut self, object: Raw<'_>, tag: &str, variants: &[Member]) {
        let (revision, found) = (self.revision, member(object, tag));
        let known = || variants.iter().filter(|variant| variant.is_in(revision));
        let name = found.and_then(string);
        if let Some(variant) = known().find(|variant| name.as_deref() == Some(variant.name)) {
            return self.value(object, variant.shape);
        }
        let names = Vec::from_iter(known().map(|variant| variant.name)).join(", ");
        let found = found.map_or("missing".to_owned(), quote);
        self.at(format_args!(".{tag}"), |walk| {
            let rule = format_args!("must be one of {names} in {revision}, but is {found}");
            let cure = format_args!("Give it a `{tag}` that the client's revision has.");
            walk.report(Severity::Breach, rule, cure);
        });
    }

    fn mismatch(&mut self, value: Raw<'_>, shape: Shape, is_required: bool) {
        let wanted = shape.describe();
        let cure = match shape {
            _ if value.is_null() && !is_required => {
                "Leave the member out when it has no value; do not write null.".to_owned()
            }
            Shape::List(_) if value.is_null() => "Write [] for an empty list.".to_owned(),
            Shape::Base64 => {
                "Encode the bytes in standard base64, with no `data:` prefix.".to_owned()
            }
            Shape::Text if !value.is_null() => "Convert the value to a string.".to_owned(),
            _ => format!("Write {wanted} here."),
        };
        let is_absent = value.is_null() && (!is_required || matches!(shape, Shape::List(_)));
        let severity = if is_absent {
            Severity::Null
        } else {
            Severity::Breach
        };
        self.report(
            severity,
            format_args!("must be {wanted}, but is {}", quote(value)),
            cure,
        );
    }
}

fn quote(value: Raw<'_>) -> String {
    term::excerpt(value.text(), 100)
}

/// Whether a value has the shape, apart from what is nested in it.
fn fits(value: Raw<'_>, shape: Shape) -> bool {
    let is_text = || value.as_str().is_some();
    let integer = || value.as_f64().filter(|number| number.fract() == 0.0);
    match shape {
        Shape::Any => true,
        Shape::Boolean => value.as_bool().is_some(),
        Shape::Number => value.as_f64().is_some(),
        Shape::Integer => integer().is_some(),
        Shape::Count => integer().is_some_and(|number| number >= 0.0),
        Shape::Fraction => value.as_f64().is_some_and(|it| (0.0..=1.0).contains(&it)),
        Shape::Id => is_text() || integer().is_some(),
        Shape::Text | Shape::Uri | Shape::Timestamp => is_text(),
        Shape::Base64 => value.as_str().is_some_and(|text| is_base64(text.chars())),
        Shape::Word(words) => {
            (value.as_str()).is_some_and(|it| words.iter().any(|word| it == *word))
        }
        Shape::List(_) => value.is_array(),
        Shape::ShortList(most, _) => value.is_array() && value.elements().nth(most).is_none(),
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged(..) | Shape::Either(..) => {
            value.is_object()
        }
    }
}

/// Whether `atob` takes the text: spaces and line breaks are ignored, and padding is optional.
/// See <https://infra.spec.whatwg.org/#forgiving-base64-decode>.
fn is_base64(text: impl Iterator<Item = char>) -> bool {
    let (mut digits, mut padding) = (0_usize, 0_usize);
    for c in text.filter(|c| !c.is_ascii_whitespace()) {
        match c {
            '=' => padding += 1,
            'A'..='Z' | 'a'..='z' | '0'..='9' | '+' | '/' if padding == 0 => digits += 1,
            _ => return false,
        }
    }
    matches!((digits % 4, padding), (0 | 2 | 3, 0) | (2, 2) | (3, 1))
}

/// See RFC 3986, section 3.1.
fn has_scheme(uri: &str) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

fn is_timestamp(text: &str) -> bool {
    // humantime reads only UTC, so an offset such as +02:00 is replaced by Z.
    let local = match text.as_bytes() {
        [local @ .., b'+' | b'-', _, _, b':', _, _] | [local @ .., b'Z'] => local,
        _ => return false,
    };
    let in_utc = format!("{}Z", String::from_utf8_lossy(local));
    !matches!(
        humantime::parse_rfc3339(&in_utc),
        Err(humantime::TimestampError::InvalidFormat | humantime::TimestampError::InvalidDigit)
    )
}
