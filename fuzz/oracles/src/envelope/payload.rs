//! Reading values on demand: `Raw`, `Json`, `JsonStr` and `Id`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use linewire_core::{Id, Json, JsonError, JsonStr, Kernel, MAX_DEPTH, Message, Raw};

use super::focus::Focus;
use crate::reference::{self, IdValue};

/// How many levels of a value are walked, and how many of its scalars are compared in pairs.
const LEVELS: usize = 3;
const PAIRED: usize = 6;

/// The parts of a message remember what the parser checked, and must not remember too much.
pub(super) fn check_message(message: &Message<'_>) {
    if let Some(payload) = message.payload() {
        check_validity(payload);
    }
    if let Some(method) = message.method() {
        check_string(method);
    }
}

pub(super) fn check_text(text: &str, focus: &Focus) {
    let plain = Raw::new(text, focus.kernel);
    let walk = |raw| {
        let (members, elements) = (
            Vec::from_iter(Raw::members(&raw)),
            Vec::from_iter(raw.elements()),
        );
        (
            raw.validate(),
            raw.get_many(["id", "params"]),
            members,
            elements,
        )
    };
    for &kernel in &focus.others {
        assert_eq!(Kernel::from_name(&kernel.to_string()), Some(kernel));
        assert_eq!(walk(Raw::new(text, kernel)), walk(plain), "{kernel:?}");
    }
    match Json::parse(text) {
        Ok(json) => assert_eq!(
            Ok(json.as_raw()),
            plain.validate().map(|json| json.as_raw())
        ),
        Err(error) => check_error(error, text, true),
    }

    let mut ids = Vec::new();
    check_value(plain, LEVELS, &mut ids);
    let ids = &ids[ids.len().saturating_sub(PAIRED)..];
    for (index, &one) in ids.iter().enumerate() {
        ids[index..]
            .iter()
            .for_each(|&other| check_pair(one, other));
    }
}

/// Says whether it is valid JSON.
fn check_validity(raw: Raw<'_>) -> bool {
    let text = raw.text();
    let is_valid = reference::valid(text).is_some();
    assert_eq!(
        raw.validate().is_ok(),
        is_valid && reference::depth(text) <= MAX_DEPTH,
        "{raw:?}"
    );
    assert_eq!(
        raw.as_str().is_some(),
        is_valid && text.starts_with('"'),
        "{raw:?}"
    );
    assert_eq!(
        raw.as_id().is_some(),
        is_valid && reference::is_id(text),
        "{raw:?}"
    );
    is_valid
}

fn check_value<'a>(raw: Raw<'a>, levels: usize, ids: &mut Vec<Id<'a>>) {
    let members: Result<Vec<_>, _> = raw.members().collect();
    let elements: Result<Vec<_>, _> = raw.elements().collect();
    let values = members.iter().flatten().map(|&(_, value)| value);
    let children = Vec::from_iter(values.chain(elements.iter().flatten().copied()));

    if check_validity(raw) {
        let text = raw.text();
        let as_text = |&(key, value): &(JsonStr<'a>, Raw<'a>)| (key.as_json().text(), value.text());
        let found = members
            .as_ref()
            .ok()
            .map(|all| Vec::from_iter(all.iter().map(as_text)));
        assert_eq!(found, reference::members(text));
        assert_eq!(found.is_some(), raw.is_object());
        check_lookups(raw, found.as_deref());
        let found = elements
            .as_ref()
            .ok()
            .map(|all| Vec::from_iter(all.iter().map(Raw::text)));
        assert_eq!(found, reference::elements(text));
        for &error in [members.as_ref().err(), elements.as_ref().err()]
            .iter()
            .flatten()
        {
            check_error(*error, text, false);
        }
        if let Some(id) = raw.as_id() {
            check_id(id);
            ids.push(id);
        }
    } else if members.is_ok() || elements.is_ok() {
        let is_bad = |child: &Raw<'_>| reference::valid(child.text()).is_none();
        assert!(
            children.iter().any(is_bad),
            "a bad level was walked: {raw:?}"
        );
    }
    if levels > 0 {
        children
            .into_iter()
            .for_each(|child| check_value(child, levels - 1, ids));
    }
}

fn check_lookups(raw: Raw<'_>, members: Option<&[(&str, &str)]>) {
    let Some(members) = members else {
        return assert!(raw.get("a").is_err());
    };
    let last = members
        .last()
        .map(|(key, _)| reference::lossy(reference::string(key).unwrap()));
    for name in ["a", &last.unwrap_or_default()] {
        match (raw.get(name), &reference::named(members, name)[..]) {
            (Ok(None), []) => {}
            (Ok(Some(found)), [wanted]) => assert_eq!(found.text(), *wanted),
            (Err(error), [_, _, ..]) => check_error(error, raw.text(), false),
            (found, wanted) => panic!("{name:?} gave {found:?}, not {wanted:?}"),
        }
    }
}

fn check_error(error: JsonError, text: &str, is_syntax: bool) {
    assert_eq!(error.is_syntax(), is_syntax, "{error}");
    assert!(error.offset() <= text.len(), "{error}");
    assert!(error.to_string().ends_with(&error.offset().to_string()));
}

fn check_string(string: JsonStr<'_>) {
    let json = string.as_json().text();
    assert_eq!(reference::valid(json), Some(json));
    let exact = reference::string(json).unwrap();
    let text = reference::lossy(exact.clone());
    assert_eq!(string.to_string(), text);
    assert_eq!(String::from_iter(string.chars()), text);
    assert_eq!(string.as_plain(), (!json.contains('\\')).then_some(&*text));
    assert_eq!(
        string == text.as_str(),
        exact == text.as_bytes(),
        "{string:?}"
    );
    assert!(string != format!("{text}a").as_str());
}

fn check_id(id: Id<'_>) {
    let json = id.text();
    assert_eq!(id.to_string(), json);
    assert_eq!(Id::parse(json), Some(id));
    assert_eq!(
        id.as_u64(),
        IdValue::of(json).and_then(|value| value.to_u64()),
        "{id:?}"
    );
    id.as_str().into_iter().for_each(check_string);

    // The same number, with its point moved.
    if let Some(IdValue::Number(digits, power)) = IdValue::of(json) {
        let respelled = format!("{digits}00.0E{:+}", power - 2);
        let other = Id::parse(&respelled).unwrap();
        assert_eq!(id, other);
        check_pair(id, other);
    }
}

fn check_pair(one: Id<'_>, other: Id<'_>) {
    let are_equal = one == other;
    assert_eq!(are_equal, other == one);
    if let (Some(a), Some(b)) = (IdValue::of(one.text()), IdValue::of(other.text())) {
        assert_eq!(are_equal, a == b, "{one:?} and {other:?}");
    }
    if let (Some(a), Some(b)) = (one.as_str(), other.as_str()) {
        assert_eq!(are_equal, a == b);
    }
    let hash = |id| BuildHasherDefault::<DefaultHasher>::new().hash_one(id);
    assert!(
        !are_equal || hash(one) == hash(other),
        "{one:?} and {other:?}"
    );
}
