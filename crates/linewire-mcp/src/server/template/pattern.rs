//! Matches URIs against a template, in time and memory linear in the URI for each of its parts.
//! The server limits the length of a URI before it gets here.

use serde::de::DeserializeOwned;

use super::uri::{escaped_byte, normalize_escapes, normalize_uri};
use super::variables::{Variable, Variables, has_required_fields};

#[derive(Debug)]
pub(crate) struct Template {
    parts: Vec<Part>,
    /// Whether the handler's type can do without the variables that a URI leaves out.
    is_enough: fn(&Variables) -> bool,
}

/// A literal, or a prefix followed by a value.
#[derive(Debug)]
struct Part {
    prefix: String,
    /// The bytes that end the value.
    stops: Vec<u8>,
    holds: Holds,
}

#[derive(Debug)]
enum Holds {
    /// The part is a literal.
    Nothing,
    /// A value of at least one character, which is a list if it holds `separator`.
    Variable { name: String, separator: char },
    /// Query parameters in any order. Those that are not named are ignored.
    Query(Vec<Name>),
}

#[derive(Debug)]
struct Name {
    name: String,
    is_exploded: bool,
}

impl Part {
    /// An undefined variable expands to nothing, prefix included (RFC 6570, section 3.2.1). One
    /// with no prefix is required here, or `users://{id}` would match `users://`.
    fn is_optional(&self) -> bool {
        !matches!(self.holds, Holds::Nothing) && !self.prefix.is_empty()
    }

    fn names(&self) -> Vec<&str> {
        match &self.holds {
            Holds::Nothing => Vec::new(),
            Holds::Variable { name, .. } => vec![name],
            Holds::Query(names) => names.iter().map(|known| &*known.name).collect(),
        }
    }
}

impl Template {
    /// Reads a template with any expression but the prefix form `{x:3}`, which loses the value.
    pub fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut template = Self {
            parts: Vec::new(),
            is_enough: |_| true,
        };
        while !text.is_empty() {
            text = if let Some(rest) = text.strip_prefix('{') {
                let (expression, rest) = rest.split_once('}').ok_or("a `{` is not closed")?;
                template.push_expression(expression)?;
                rest
            } else {
                let (literal, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
                let prefix = match template.parts.is_empty() {
                    true => normalize_uri(literal),
                    false => normalize_escapes(literal),
                };
                template.push(&prefix, b"", Holds::Nothing)?;
                rest
            };
        }
        let mut names = Vec::from_iter(template.parts.iter().flat_map(Part::names));
        names.sort_unstable();
        if names.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err("a variable is used twice");
        }
        Ok(template)
    }

    /// Makes a URI that leaves out a path variable no match, if `A` requires that variable.
    #[must_use]
    pub fn for_type<A: DeserializeOwned>(mut self) -> Self {
        self.is_enough = has_required_fields::<A>;
        self
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.names().contains(&name))
    }

    fn push_expression(&mut self, expression: &str) -> Result<(), &'static str> {
        let has_operator = expression.starts_with(['+', '#', '/', '.', ';', '?', '&']);
        let (operator, names) = expression.split_at(usize::from(has_operator));
        let names: Vec<_> = names
            .split(',')
            .map(Name::parse)
            .collect::<Result<_, _>>()?;
        match (operator, self.parts.last_mut().map(|last| &mut last.holds)) {
            ("?" | "&", Some(Holds::Query(earlier))) => earlier.extend(names),
            ("?", _) => self.push("?", b"#", Holds::Query(names))?,
            _ => {
                for (index, name) in names.into_iter().enumerate() {
                    self.push_variable(operator, name, index == 0)?;
                }
            }
        }
        Ok(())
    }

    /// The prefixes and separators are those of RFC 6570, appendix A.
    fn push_variable(
        &mut self,
        operator: &str,
        Name { name, is_exploded }: Name,
        is_first: bool,
    ) -> Result<(), &'static str> {
        let prefix = match operator {
            ";" | "&" if is_exploded => return Err("write a list of parameters as `{?x*}`"),
            ";" | "&" => format!("{operator}{name}="),
            "" | "+" | "#" if !is_first => ",".into(),
            "+" => String::new(),
            _ => operator.into(),
        };
        let (stops, separator): (&[u8], _) = match operator {
            "+" | "#" => (b"", ','),
            "/" if is_exploded => (b"?#", '/'),
            "." if is_exploded => (b"/?#", '.'),
            ";" => (b"/?#;", ','),
            "&" => (b"#&", ','),
            _ => (b"/?#", ','),
        };
        self.push(&prefix, stops, Holds::Variable { name, separator })
    }

    fn push(&mut self, prefix: &str, stops: &[u8], holds: Holds) -> Result<(), &'static str> {
        if self.ends_in_query() && !prefix.starts_with('#') {
            return Err("only `{&x}` or a fragment may follow `{?x}`");
        }
        // A URI's first `?` starts its query and its first `#` its fragment (RFC 3986, section 3).
        for delimiter in prefix.bytes().filter(|byte| b"?#".contains(byte)) {
            self.parts
                .iter_mut()
                .for_each(|part| part.stops.push(delimiter));
        }
        self.parts.push(Part {
            prefix: prefix.into(),
            stops: stops.into(),
            holds,
        });
        Ok(())
    }

    fn ends_in_query(&self) -> bool {
        matches!(
            self.parts.last().map(|last| &last.holds),
            Some(Holds::Query(_))
        )
    }

    /// The variables of `uri`, or `None` if it does not match. The error is for a URI that matches
    /// but holds a value that must not reach the handler. The variables named in `exempt` may hold
    /// any path.
    pub fn capture(&self, uri: &str, exempt: &[String]) -> Option<Result<Variables, String>> {
        let uri = normalize_uri(uri);
        let uri = match uri.split_once('#') {
            Some((before, _)) if self.ends_in_query() => before,
            _ => &uri,
        };
        let values = self.split(uri)?;
        let variables = self
            .decode(&values)
            .and_then(|found| found.confined(exempt));
        let lacks_one = (self.parts.iter().zip(&values))
            .any(|(part, value)| value.is_none() && matches!(part.holds, Holds::Variable { .. }));
        match variables {
            Ok(found) if lacks_one && !(self.is_enough)(&found) => None,
            variables => Some(variables),
        }
    }

    /// The value of each part, still encoded. The split with the most parts present is chosen, so
    /// that `{name}{.ext}` finds an extension. Among such splits, earlier variables take the most.
    fn split<'a>(&self, uri: &'a str) -> Option<Vec<Option<&'a str>>> {
        let first = self.parts.first().filter(|part| !part.is_optional());
        if first.is_some_and(|part| !uri.starts_with(&part.prefix)) {
            return None;
        }
        let scores = self.scores(uri.as_bytes());
        scores[0][0]?;
        let mut at = 0;
        let values = self
            .parts
            .iter()
            .zip(scores.windows(2))
            .map(|(part, scores)| {
                let (wanted, rest) = (scores[0][at], &scores[1]);
                let after = uri[at..].strip_prefix(&part.prefix)?;
                let start = at + part.prefix.len();
                let run = after
                    .bytes()
                    .take_while(|b| !part.stops.contains(b))
                    .count();
                let ends = match part.holds {
                    Holds::Nothing => start..=start,
                    Holds::Variable { .. } => start + 1..=start + run,
                    Holds::Query(_) => start..=start + run,
                };
                at = ends
                    .rev()
                    .find(|&end| rest[end].map(|score| score + 1) == wanted)?;
                Some(&uri[start..at])
            });
        Some(values.collect())
    }

    /// `scores[p][i]` is the most parts from `p` on that can be present when they match `uri[i..]`,
    /// or `None` if they cannot match it.
    fn scores(&self, uri: &[u8]) -> Vec<Vec<Option<u16>>> {
        let mut scores = vec![vec![None; uri.len() + 1]; self.parts.len() + 1];
        scores[self.parts.len()][uri.len()] = Some(0);
        for (p, part) in self.parts.iter().enumerate().rev() {
            // The best score of the later parts, after a value that starts at `i` and is not empty.
            let mut after_value = vec![None; uri.len() + 1];
            for i in (0..=uri.len()).rev() {
                let rest = &scores[p + 1];
                if uri.get(i).is_some_and(|byte| !part.stops.contains(byte)) {
                    after_value[i] = after_value[i + 1].max(rest[i + 1]);
                }
                let start = i + part.prefix.len();
                let present = match part.holds {
                    _ if !uri[i..].starts_with(part.prefix.as_bytes()) => None,
                    Holds::Nothing => rest[start],
                    Holds::Variable { .. } => after_value[start],
                    Holds::Query(_) => after_value[start].max(rest[start]),
                };
                let absent = rest[i].filter(|_| part.is_optional());
                let best = present.map(|score| score + 1).max(absent);
                scores[p][i] = best.filter(|_| starts_a_character(uri, i));
            }
        }
        scores
    }

    fn decode(&self, values: &[Option<&str>]) -> Result<Variables, String> {
        let mut found = Vec::new();
        for (part, value) in self.parts.iter().zip(values) {
            match (&part.holds, value) {
                (Holds::Variable { name, separator }, Some(value)) => {
                    found.push(Variable::list(name, value.split(*separator), *separator)?);
                }
                (Holds::Query(names), Some(query)) => found.extend(parameters(names, query)?),
                _ => {}
            }
        }
        Ok(Variables(found))
    }
}

impl Name {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let name = text.strip_suffix('*').unwrap_or(text);
        let is_allowed = |b: u8| b.is_ascii_alphanumeric() || b"_.-".contains(&b);
        if name.is_empty() || !name.bytes().all(is_allowed) {
            return Err("a variable has a name of ASCII letters, digits and `_.-`, and no `:3`");
        }
        Ok(Self {
            name: name.into(),
            is_exploded: name != text,
        })
    }
}

/// The variables of a query. An exploded one is a list written as `x=1&x=2`, or else a map of the
/// parameters that no variable names (RFC 6570, section 3.2.8).
fn parameters(names: &[Name], query: &str) -> Result<Vec<Variable>, String> {
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let unnamed = pairs
        .clone()
        .filter(|(key, _)| names.iter().all(|known| known.name != *key));
    let mut found = Vec::new();
    for Name { name, is_exploded } in names {
        let own = pairs.clone().filter(|(key, _)| key == name);
        match (
            &Vec::from_iter(own.map(|(_, value)| value))[..],
            is_exploded,
        ) {
            ([], false) => {}
            ([value], false) => found.push(Variable::list(name, value.split(','), ',')?),
            (_, false) => return Err(format!("{name}: the parameter is given twice")),
            ([], true) => found.push(Variable::map(name, unnamed.clone())?),
            (values, true) => found.push(Variable::list(name, values.iter().copied(), ',')?),
        }
    }
    Ok(found)
}

/// Whether a normalised URI can be cut at `at` without cutting an escape or a UTF-8 sequence.
fn starts_a_character(uri: &[u8], at: usize) -> bool {
    !uri[at.saturating_sub(2)..at].contains(&b'%')
        && !matches!(escaped_byte(&uri[at..]), Some(0x80..=0xBF))
}
