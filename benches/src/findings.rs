//! What a contender reports about each line, and the check that it is right.

use std::hint::black_box;

use serde_json::Value;

/// A member of a message, in whichever form the contender has it.
#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    /// Its JSON text.
    Json(&'a str),
    /// A string, with its escapes read.
    Text(&'a str),
    /// An integer.
    Integer(i128),
    /// Any other number.
    Float(f64),
    /// Anything else that has been parsed. It passes as a payload, and as `null`.
    Other,
}

impl<'a> From<&'a Value> for Member<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            Value::Number(number) => match number.as_i128() {
                Some(integer) => Self::Integer(integer),
                None => number.as_f64().map_or(Self::Other, Self::Float),
            },
            _ => Self::Other,
        }
    }
}

impl Member<'_> {
    /// Whether this is the value whose JSON text is `json`.
    fn is(self, json: &str) -> bool {
        match self {
            Self::Json(text) => text.trim_ascii() == json,
            Self::Text(text) => serde_json::from_str::<String>(json).is_ok_and(|it| it == text),
            Self::Integer(integer) => json.parse() == Ok(integer),
            // A float that stands for a long integer has lost digits.
            Self::Float(float) => json.contains(['.', 'e', 'E']) && json.parse() == Ok(float),
            Self::Other => json == "null",
        }
    }
}

/// What a line holds.
#[derive(Debug)]
pub(crate) struct Expected {
    /// The file and the line's number, for a person to find it.
    pub place: String,
    /// The JSON text of its id, its method and its payload.
    pub members: [Option<String>; 3],
}

/// Takes what a contender finds.
#[derive(Debug, Default)]
pub struct Findings<'a> {
    /// Absent while the contender is timed.
    expected: Option<&'a [Expected]>,
    count: usize,
    mistake: Option<String>,
}

impl<'a> Findings<'a> {
    pub(crate) fn checking(expected: &'a [Expected]) -> Self {
        Self {
            expected: Some(expected),
            ..Self::default()
        }
    }

    /// Reports the next line. The payload is its `params`, `result` or `error`. A member that is
    /// `null` may be reported as absent.
    #[inline]
    pub fn add(
        &mut self,
        id: Option<Member<'_>>,
        method: Option<Member<'_>>,
        payload: Option<Member<'_>>,
    ) {
        let found = [id, method, payload];
        black_box(&found);
        if let Some(expected) = self.expected {
            self.check(expected, &found);
        }
    }

    #[cold]
    fn check(&mut self, expected: &[Expected], found: &[Option<Member<'_>>; 3]) {
        if self.mistake.is_some() {
            return;
        }
        let Some(line) = expected.get(self.count) else {
            self.mistake = Some("it found a message too many".into());
            return;
        };
        for ((name, found), json) in ["id", "method", "payload"]
            .iter()
            .zip(found)
            .zip(&line.members)
        {
            let is_right = match (found, json.as_deref()) {
                (None, json) => matches!(json, None | Some("null")),
                (Some(_), None) => false,
                (Some(member), Some(json)) => {
                    member.is(json) || (*name == "payload" && !matches!(member, Member::Json(_)))
                }
            };
            if !is_right {
                let (found, json) = (format!("{found:?}"), json.as_deref().unwrap_or("absent"));
                self.mistake = Some(format!(
                    "the {name} is {json:.60}, but it found {found:.60}"
                ));
                return;
            }
        }
        self.count += 1;
    }

    /// The first line that the contender got wrong, and why. `error` is the one that stopped it.
    pub(crate) fn verdict(self, error: Option<String>) -> Result<(), String> {
        let next = self.expected.unwrap_or_default().get(self.count);
        let missed = next.map(|_| "it stopped before this line".to_owned());
        match self.mistake.or(error).or(missed) {
            Some(why) => Err(format!(
                "{}: {why}",
                next.map_or("the end", |line| &line.place)
            )),
            None => Ok(()),
        }
    }
}
