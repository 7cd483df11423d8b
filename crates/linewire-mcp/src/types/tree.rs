//! Decoding a peer's JSON when the user asks for it.

use linewire::Raw;
pub(crate) use linewire::internal::decode_lossy;
use serde_json::Value;

/// The most memory that one tree may take. A tree can be a hundred times the size of its text.
const TREE_BUDGET: usize = 256 << 20;

/// What a tree spends on one more element, on a `Vec`'s first allocation, and on a `BTreeMap`'s
/// first node, in bytes and rounded up.
const ELEMENT_COST: usize = 64;
const ARRAY_COST: usize = 160;
const OBJECT_COST: usize = 704;

/// `json` as a tree, or `None` if the tree would pass [`TREE_BUDGET`] or the decoder refuses it.
pub(crate) fn tree(json: Raw<'_>) -> Option<Value> {
    fits_budget(json.text()).then(|| decode_lossy(json).ok())?
}

fn fits_budget(text: &str) -> bool {
    if text.len() < TREE_BUDGET / OBJECT_COST || text.starts_with('"') {
        return true;
    }
    let (mut cost, mut in_string) = (0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b',' | b':' => cost += ELEMENT_COST,
            b'[' => cost += ARRAY_COST,
            b'{' => cost += OBJECT_COST,
            _ => {}
        }
        if cost > TREE_BUDGET {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_count_against_the_budget_and_text_that_looks_like_them_does_not() {
        let objects = "{},".repeat(TREE_BUDGET / OBJECT_COST);
        assert!(!fits_budget(&format!("[{objects}0]")));
        assert!(fits_budget(&format!(r#"["\"{objects}"]"#)));
    }
}
