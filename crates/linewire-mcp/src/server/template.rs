//! Matches URIs against RFC 6570 templates, in time linear in the URI for each part of the template.

use percent_encoding::percent_decode_str;

#[derive(Debug)]
pub(super) struct Template {
    parts: Vec<Part>,
    /// The names in a closing `{?a,b}`.
    query: Vec<String>,
}

#[derive(Debug)]
enum Part {
    Literal(String),
    /// One or more bytes, none of them in `stops`.
    Variable {
        name: String,
        stops: &'static [u8],
    },
}

impl Template {
    /// Reads `{x}`, `{+x}`, `{#x}`, `{/x}`, `{/x*}`, `{.x}`, and `{?x,y}` at the end.
    pub fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut template = Self {
            parts: Vec::new(),
            query: Vec::new(),
        };
        while !text.is_empty() {
            if !template.query.is_empty() {
                return Err("nothing may follow `{?...}`");
            }
            text = if let Some(rest) = text.strip_prefix('{') {
                let (expression, rest) = rest.split_once('}').ok_or("a `{` is not closed")?;
                template.push_expression(expression)?;
                rest
            } else {
                let (literal, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
                template.parts.push(Part::Literal(literal.to_owned()));
                rest
            };
        }
        Ok(template)
    }

    fn push_expression(&mut self, expression: &str) -> Result<(), &'static str> {
        let has_operator = expression.starts_with(['+', '#', '/', '.', '?']);
        let (operator, names) = expression.split_at(usize::from(has_operator));
        if operator == "?" {
            self.query = names
                .split(',')
                .map(checked_name)
                .collect::<Result<_, _>>()?;
            return Ok(());
        }
        let (name, stops): (_, &[u8]) = match (operator, names.strip_suffix('*')) {
            ("/", Some(name)) => (name, b"?#"),
            ("+" | "#", _) => (names, b""),
            _ => (names, b"/?#"),
        };
        if has_operator && operator != "+" {
            self.parts.push(Part::Literal(operator.to_owned()));
        }
        self.parts.push(Part::Variable {
            name: checked_name(name)?,
            stops,
        });
        Ok(())
    }

    /// The variables, percent-decoded, if `uri` matches. Earlier variables take as much as they can.
    pub fn capture(&self, uri: &str) -> Option<Vec<(String, String)>> {
        let (path, query) = match uri.split_once('?') {
            Some(split) if !self.query.is_empty() => split,
            _ => (uri, ""),
        };
        let bytes = path.as_bytes();
        let fits = self.fits(path);
        if !fits[0][0] {
            return None;
        }
        let mut found = Vec::new();
        let mut at = 0;
        for (part, rest_fits) in self.parts.iter().zip(&fits[1..]) {
            match part {
                Part::Literal(literal) => at += literal.len(),
                Part::Variable { name, stops } => {
                    let run = bytes[at..]
                        .iter()
                        .take_while(|b| !stops.contains(b))
                        .count();
                    let end = (at + 1..=at + run).rfind(|&end| rest_fits[end])?;
                    found.push((name.clone(), decode(&path[at..end])?));
                    at = end;
                }
            }
        }
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if self.query.iter().any(|known| known == name) {
                found.push((name.to_owned(), decode(value)?));
            }
        }
        Some(found)
    }

    /// `fits[p][i]` says whether the parts from `p` on match `path[i..]`.
    fn fits(&self, path: &str) -> Vec<Vec<bool>> {
        let bytes = path.as_bytes();
        let mut fits = vec![vec![false; bytes.len() + 1]; self.parts.len() + 1];
        fits[self.parts.len()][bytes.len()] = true;
        for (p, part) in self.parts.iter().enumerate().rev() {
            let mut could_run_on = false;
            for i in (0..bytes.len()).rev() {
                fits[p][i] = match part {
                    Part::Literal(literal) => {
                        bytes[i..].starts_with(literal.as_bytes()) && fits[p + 1][i + literal.len()]
                    }
                    Part::Variable { stops, .. } => {
                        could_run_on =
                            !stops.contains(&bytes[i]) && (could_run_on || fits[p + 1][i + 1]);
                        could_run_on && path.is_char_boundary(i)
                    }
                };
            }
        }
        fits
    }
}

fn checked_name(name: &str) -> Result<String, &'static str> {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'_' || b == b'.';
    if name.is_empty() || !name.bytes().all(allowed) {
        return Err("only {x}, {+x}, {#x}, {/x}, {/x*}, {.x} and {?x,y} can be matched");
    }
    Ok(name.to_owned())
}

fn decode(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::Template;

    fn capture(template: &str, uri: &str) -> Option<String> {
        let found = Template::parse(template).unwrap().capture(uri)?;
        Some(
            found
                .iter()
                .map(|(k, v)| format!("{k}={v}"))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    #[test]
    fn captures_each_kind_of_expression() {
        for (template, uri, expected) in [
            ("x://{a}/{b}", "x://1/two%20words", Some("a=1 b=two words")),
            ("x://{a}", "x://1/2", None),
            ("x://{a}", "x://", None),
            ("x://{a}", "x://%ff", None),
            ("x://{+a}/end", "x://1/end/2/end", Some("a=1/end/2")),
            ("x://{a}{.b}", "x://v1.tar.gz", Some("a=v1.tar b=gz")),
            ("x://h{/a*}{#b}", "x://h/1/2#top", Some("a=1/2 b=top")),
            ("x://{a}{?b,c}", "x://1?c=%26&other=2", Some("a=1 c=&")),
            ("x://{a}{?b}", "x://1", Some("a=1")),
            ("x://{a}{b}", "x://é字", Some("a=é b=字")),
            ("x://{a}{b}", "x://字", None),
            ("x://fixed", "x://fixed/", None),
        ] {
            assert_eq!(
                capture(template, uri).as_deref(),
                expected,
                "{template} on {uri}"
            );
        }
    }

    #[test]
    fn a_near_miss_does_not_backtrack() {
        let uri = "a".repeat(8000);
        assert_eq!(capture("{+a}a{+b}a{+c}a{+d}a{+e}!", &uri), None);
    }

    #[test]
    fn refuses_what_it_cannot_match() {
        for template in [
            "{a", "{}", "{a,b}", "{a:3}", "{;a}", "{a*}", "{?a}/b", "{é}",
        ] {
            assert!(Template::parse(template).is_err(), "{template}");
        }
    }
}
