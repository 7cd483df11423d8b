//! Every kernel against the portable one, and all of them against serde_json.

use linewire_core::{Kernel, Raw};
use proptest::prelude::*;
use serde_json::Value;

use crate::support::{
    any_message, any_mutant, any_text, any_value, assert_as_serde_json, encode, is_json, message,
    parse, seeded,
};

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn valid_messages_are_read_as_serde_json_reads_them(line in any_message()) {
        assert_as_serde_json(message(&line), &line);
    }

    #[test]
    fn the_guarantee_holds_for_any_line(line in any_mutant()) {
        let (lazy, strict) = (parse(&line, false), parse(&line, true));
        let is_syntax_error = strict.as_ref().is_err_and(|invalid| invalid.cause().is_syntax());
        if is_json(&line) {
            prop_assert!(!is_syntax_error);
            prop_assert_eq!(&lazy, &strict);
            if let Ok([Ok(found)]) = lazy.as_deref() {
                assert_as_serde_json(*found, str::from_utf8(&line).unwrap());
            }
        } else if !line.trim_ascii().is_empty() {
            prop_assert!(is_syntax_error, "{:?}", strict);
        }
    }

    /// A space in front keeps a line off the fast path.
    #[test]
    fn the_fast_path_accepts_only_what_the_walk_does(line in any_mutant(), strict: bool) {
        let indented = [b" ", &line[..]].concat();
        prop_assert_eq!(parse(&line, strict).ok(), parse(&indented, strict).ok());
    }

    #[test]
    fn values_are_encoded_as_serde_json_encodes_them(value in any_value()) {
        prop_assert_eq!(encode(&value).unwrap(), value.to_string());
    }

    #[test]
    fn strings_mean_what_was_encoded(text in any_text()) {
        let json = encode(&text).unwrap();
        for kernel in Kernel::available() {
            let string = Raw::new(&json, kernel).as_str().unwrap();
            prop_assert_eq!(string, text.as_str());
            prop_assert_eq!(&string.to_string(), &text);
            prop_assert_eq!(string.as_plain(), (!json.contains('\\')).then_some(text.as_str()));
            prop_assert_eq!(&encode(&string).unwrap(), &json);
        }
    }

    #[test]
    fn every_part_of_a_payload_can_be_reached(value in any_value(), pretty: bool) {
        let text = if pretty { format!("{value:#}") } else { value.to_string() };
        for kernel in Kernel::available() {
            assert_parts(Raw::new(&text, kernel), &value);
        }
    }
}

fn assert_parts(raw: Raw<'_>, value: &Value) {
    assert!(raw.validate().is_ok());
    match value {
        Value::Object(members) => {
            assert_eq!(raw.members().count(), members.len());
            for (found, (key, value)) in raw.members().map(Result::unwrap).zip(members) {
                assert_eq!(found.0, key.as_str());
                assert_eq!(raw.get(key), Ok(Some(found.1)));
                assert_parts(found.1, value);
            }
        }
        Value::Array(elements) => {
            assert_eq!(raw.elements().count(), elements.len());
            raw.elements()
                .zip(elements)
                .for_each(|(found, value)| assert_parts(found.unwrap(), value));
        }
        scalar => assert_eq!(raw.text(), scalar.to_string().as_str()),
    }
}
