// The types here are compared by their `Debug` form, so their fields are never read.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pattern::Template;
use super::uri::normalize_uri;
use super::variables::from_strings;

/// The value, or the error after a `!`.
fn read<A: DeserializeOwned + Debug>(template: &str, uri: &str) -> Option<String> {
    let template = Template::parse(template).unwrap().for_type::<A>();
    let variables = template.capture(uri, &["free".into()])?;
    let value = variables.and_then(|found| from_strings::<A>(&found).map_err(|e| e.to_string()));
    Some(value.map_or_else(|why| format!("! {why}"), |value| format!("{value:?}")))
}

fn capture(template: &str, uri: &str) -> Option<String> {
    let found = read::<BTreeMap<String, String>>(template, uri)?;
    Some(
        found
            .replace(['"', '{', '}'], "")
            .replace(": ", "=")
            .replace(", ", " "),
    )
}

#[test]
fn captures_each_kind_of_expression() {
    for (template, uri, expected) in [
        ("x://{a}/{b}", "x://1/two%20words", Some("a=1 b=two words")),
        ("x://{a}", "x://1/2", None),
        ("x://{a}", "x://", None),
        ("x://{a}", "x://100%", Some("a=100%")),
        ("x://{a}", "x://%2541", Some("a=%41")),
        ("x://{a}", "x://%ff", Some("! a=the value is not UTF-8")),
        ("x://{+a}/end", "x://1/end/2/end", Some("a=1/end/2")),
        ("x://{a}{.b}", "x://v1.tar.gz", Some("a=v1.tar b=gz")),
        ("x://h{/a*}{#b}", "x://h/1/2#top", Some("a=1/2 b=top")),
        ("x://h{/a,b}{;c,d}", "x://h/1/2;d=4", Some("a=1 b=2 d=4")),
        ("x://{a,b}", "x://1,2", Some("a=1 b=2")),
        ("x://{a}{?b,c}", "x://1?c=%26&other=2", Some("a=1 c=&")),
        ("x://{+a}{?b}{&c}", "x://1/2?c=?&b=+", Some("a=1/2 b=+ c=?")),
        ("x://h?v=1{&a}", "x://h?v=1&a=2", Some("a=2")),
        (
            "x://h{?a}",
            "x://h?a=1&a=2",
            Some("! a=the parameter is given twice"),
        ),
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
fn a_fragment_is_no_part_of_the_query_or_of_the_path_before_it() {
    for (template, uri, expected) in [
        ("x://h{?a}{#b}", "x://h?a=1#top", "a=1 b=top"),
        ("x://h{?a}{#b}", "x://h#top?a=1", "b=top?a=1"),
        ("x://h{?a}", "x://h?a=1#top", "a=1"),
        ("x://{+a}{#b}", "x://1/2#3#4", "a=1/2 b=3#4"),
    ] {
        assert_eq!(
            capture(template, uri).unwrap(),
            expected,
            "{template} on {uri}"
        );
    }
}

#[test]
fn a_value_never_ends_inside_an_escape_or_a_character() {
    for (uri, expected) in [
        ("x://a%41", Some("a=a b=A")),
        ("x://a%20", Some("a=a b= ")),
        ("x://é字", Some("a=é b=字")),
        ("x://%C3%A9%E5%AD%97", Some("a=é b=字")),
        ("x://字", None),
    ] {
        assert_eq!(capture("x://{a}{b}", uri).as_deref(), expected, "{uri}");
    }
    assert_eq!(capture("x://{a}0", "x://a%20"), None);
}

#[test]
fn equivalent_spellings_of_a_uri_are_equal() {
    for uri in ["notes://día 1~", "NOTES://d%c3%ad%61%201%7E"] {
        assert_eq!(normalize_uri(uri), "notes://d%C3%ADa%201~");
        assert_eq!(capture("Notes://día {n}~", uri).unwrap(), "n=1");
    }
    for uri in ["x://A/%2F?%26=&#%25", "urn:X"] {
        assert_eq!(normalize_uri(uri), uri);
    }
}

#[test]
fn a_variable_may_be_absent_where_the_type_allows_it() {
    #[derive(Debug, Deserialize)]
    struct Page {
        a: u8,
        b: Option<String>,
    }
    let template = "x://h{/a}{.b}";
    assert_eq!(
        read::<Page>(template, "x://h/1").unwrap(),
        "Page { a: 1, b: None }"
    );
    assert_eq!(read::<Page>(template, "x://h"), None);
    assert_eq!(
        read::<Page>("x://h{?a}", "x://h").unwrap(),
        "! missing field `a`"
    );
}

#[test]
fn lists_and_maps_are_read_from_their_expansions() {
    type Lists = BTreeMap<String, Vec<String>>;
    assert_eq!(
        read::<Lists>("x://{a}{/b*}{?c*,d*}", "x://1,2%2C/3%2F4/5?c=6&c=7").unwrap(),
        r#"{"a": ["1", "2,"], "b": ["3/4", "5"], "c": ["6", "7"], "d": []}"#
    );
    type Maps = BTreeMap<String, BTreeMap<String, u8>>;
    assert_eq!(
        read::<Maps>("x://h{?all*}", "x://h?a=1&b%20=2").unwrap(),
        r#"{"all": {"a": 1, "b ": 2}}"#
    );
}

#[test]
fn a_value_that_would_leave_its_folder_is_refused_unless_it_is_exempt() {
    for value in [
        "..",
        "..%2Fa",
        "%2E%2E",
        "%2Fabs",
        "a%00b",
        "a%2F..%2F..",
        ".%2F..",
        "..%5Ca",
        "%5C%5Chost",
        "C:%5Ca",
        "c:a",
        "a%5Cb%2F..%2F..",
        "..%20",
    ] {
        for template in ["x://f/{a}", "x://f/{+a}", "x://f{/a*}"] {
            let found = capture(template, &format!("x://f/{value}")).unwrap();
            assert!(found.starts_with("! a="), "{template} on {value}: {found}");
        }
        assert!(
            capture("x://f{?a}", &format!("x://f?a={value}"))
                .unwrap()
                .starts_with('!')
        );
        assert!(
            capture("x://f/{free}", &format!("x://f/{value}"))
                .unwrap()
                .starts_with("free=")
        );
    }
    for value in ["a..b", "...", "..a", "a/b", "a/../b", "ab:c"] {
        assert_eq!(
            capture("x://f/{+a}", &format!("x://f/{value}")).unwrap(),
            format!("a={value}")
        );
    }
}

#[test]
fn numbers_are_finite_and_are_read_in_flattened_structs_too() {
    #[derive(Debug, Deserialize)]
    struct Numbers {
        a: String,
        b: u32,
        c: Option<f32>,
    }
    #[derive(Debug, Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        numbers: Numbers,
    }
    for read in [read::<Numbers>, read::<Flattened>] {
        let read = |query: &str| read("x://h{?a,b,c}", &format!("x://h?{query}")).unwrap();
        assert!(read("a=4&b=4&c=.5").contains(r#"a: "4", b: 4, c: Some(0.5)"#));
        assert!(read("a=4&b=4&c=").contains("c: None"));
        assert!(read("a=x&b=-1").starts_with("! b: "));
        for number in ["NaN", "-inf", "1e39"] {
            assert!(read(&format!("a=x&b=1&c={number}")).starts_with("! c: "));
        }
    }
}

#[test]
fn a_near_miss_does_not_backtrack() {
    let template = "{+a}a{+b}a{+c}a{+d}a{+e}!";
    assert_eq!(capture(template, &"a".repeat(8000)), None);
}

#[test]
fn refuses_what_it_cannot_match() {
    for template in ["{a", "{}", "{a:3}", "{;a*}", "{?a}/b", "{é}", "{a}/{a}"] {
        assert!(Template::parse(template).is_err(), "{template}");
    }
}
