//! Recorded traffic and JSONTestSuite, from the `shared` folder beside the repository.

use std::fs;
use std::path::{Path, PathBuf};

use linewire_core::{Kernel, Raw};
use serde::Deserialize;

use crate::support::{assert_as_serde_json, is_json, message, parse};

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared")
        .join(name)
}

#[test]
#[ignore = "needs ../shared"]
fn shared_traffic_is_read_as_serde_json_reads_it() {
    let mut lines = 0;
    for entry in fs::read_dir(shared("traffic")).unwrap() {
        let path = entry.unwrap().path();
        if path
            .extension()
            .is_some_and(|extension| extension == "jsonl")
        {
            for line in fs::read_to_string(path).unwrap().lines() {
                assert_as_serde_json(message(line), line);
                lines += 1;
            }
        }
    }
    assert!(lines > 0);
}

#[derive(Deserialize)]
struct GrammarCase {
    name: String,
    valid: Option<bool>,
    hex: String,
}

#[test]
#[ignore = "needs ../shared"]
fn each_shared_grammar_case_gets_its_verdict() {
    let cases = fs::read_to_string(shared("spec/json-grammar.jsonl")).unwrap();
    assert!(!cases.is_empty());
    for case in cases.lines() {
        let GrammarCase { name, valid, hex } = serde_json::from_str(case).unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
        let valid = valid.unwrap_or_else(|| is_json(&bytes));
        if let Ok(text) = str::from_utf8(&bytes) {
            for kernel in Kernel::available() {
                assert_eq!(Raw::new(text, kernel).validate().is_ok(), valid, "{name}");
            }
        }
        for indent in 0..64 {
            let front = format!(
                r#"{{"jsonrpc":"2.0","method":"m","params":{{"v":{:indent$}"#,
                ""
            );
            let line = [front.as_bytes(), &bytes, br#"},"id":1}"#].concat();
            assert_eq!(parse(&line, true).is_ok(), valid, "{name}");
            if valid {
                let line = str::from_utf8(&line).unwrap();
                assert_as_serde_json(message(line), line);
            }
        }
    }
}
