//! A type that takes each of the decoder's paths, and text that usually fits it.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Deserialize;

use crate::choices::Choices;
use crate::generate;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Typed {
    a: Option<i64>,
    b: Option<Box<Typed>>,
    id: (u8, bool),
    method: BTreeMap<i32, char>,
    #[serde(alias = "a_name_that_is_longer_than_any_word")]
    text: String,
    list: Vec<u128>,
    kind: Option<Kind>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    A,
    B(String),
    List(u64, ()),
    Text { a: i128 },
}

/// The members of a [`Typed`]. `#` stands for a number, `$` for a string, `*` for any value, `@`
/// for another `Typed`, and a space for any whitespace.
const MEMBERS: &[&str] = &[
    r#""a" : #"#,
    r#""b": @"#,
    r#""id":[ # , true ]"#,
    r#""method":{ "1" :"é", "-2":"\n"}"#,
    r#""text": $"#,
    r#""list":[#, #,#]"#,
    r#""kind":"a""#,
    r#""kind":{ "b":$ }"#,
    r#""kind":{"list":[#,null]}"#,
    r#""kind":{"text":{$:*,"a":#}}"#,
    r#""a_name_that_is_longer_than_any_word":$"#,
    r#""\u0061":null"#,
    r#""b":*"#,
    r#""method":{"1":"a","\u0031":"b"}"#,
    "$:*",
];

/// Writes a [`Typed`] that nests at most `depth` more.
pub(super) fn write(choices: &mut Choices<'_>, depth: usize, out: &mut String) {
    out.push('{');
    let mut next = 0;
    for index in 0..choices.below(8) {
        out.push_str(if index > 0 { "," } else { "" });
        // Members mostly come in the type's order, as they do from real peers.
        next += if choices.one_in(3) {
            choices.below(MEMBERS.len())
        } else {
            0
        };
        for character in MEMBERS[next % MEMBERS.len()].chars() {
            match character {
                '#' if choices.one_in(4) => generate::number(choices, out),
                '#' => write!(out, "{}", choices.byte()).unwrap(),
                '$' => generate::string(choices, out),
                '@' if depth > 0 => write(choices, depth - 1, out),
                '*' | '@' => generate::value(choices, 1, out),
                ' ' => generate::space(choices, out),
                other => out.push(other),
            }
        }
        next += 1;
    }
    out.push('}');
}
