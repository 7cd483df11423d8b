//! Seeded text that looks like what tools handle.

use std::ops::Range;

use fastrand::Rng;

/// Three to ten letters.
pub fn word(rng: &mut Rng) -> String {
    (0..rng.usize(3..11)).map(|_| rng.lowercase()).collect()
}

/// Words, to at least a length out of `len`.
pub fn phrase(rng: &mut Rng, len: Range<usize>) -> String {
    let len = rng.usize(len);
    let mut text = word(rng);
    while text.len() < len {
        text = text + " " + &word(rng);
    }
    text
}

/// At least `len` bytes of source code, with quotes, tabs, line breaks and some CJK.
pub fn source(rng: &mut Rng, len: usize) -> String {
    let mut text = String::new();
    while text.len() < len {
        let (name, other) = (word(rng), word(rng));
        text += &"\t".repeat(rng.usize(..3));
        text += &match rng.u8(..10) {
            0 => (0..rng.usize(4..24)).fold("// ".into(), |comment, _| {
                format!("{comment}{}", rng.char('一'..'龥'))
            }),
            1 => format!("// {}", phrase(rng, 20..70)),
            2 => format!("println!(\"{name}: {{{other}}}\\n\");"),
            3 => format!("if {name}[{}] == \"{other}\" {{", rng.u8(..)),
            4 => "}".into(),
            5 => format!("fn {name}({other}: &[u8]) -> usize {{"),
            _ => format!("let {name} = {other}.{}({});", word(rng), rng.u16(..)),
        };
        text.push('\n');
    }
    text
}
