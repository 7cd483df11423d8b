//! The calls that are made of each tool, with their right results.

use fastrand::Rng;
use serde::Serialize;

use crate::text::{phrase, source, word};
use crate::tools::{self, FILE_BYTES, File, Location, Order, Page, Priority, Query, Seed};

/// How many different calls of a tool take turns, so that branches cannot be memorised.
const VARIANTS: usize = 256;
/// The same for calls that are long enough to vary within themselves.
const LONG_VARIANTS: usize = 32;

/// What a tool must return.
#[derive(Debug)]
pub enum Answer {
    /// One block of text.
    Text(String),
    /// This JSON, as `structuredContent` and also as one block of text.
    Structured(String),
}

/// One call.
#[derive(Debug)]
pub struct Call {
    /// Its arguments, as JSON.
    pub arguments: String,
    /// Its result.
    pub answer: Answer,
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the tools' types serialize")
}

fn structured(value: impl Serialize) -> Answer {
    Answer::Structured(json(&value))
}

fn generate<A: Serialize>(
    count: usize,
    arguments: impl Fn(&mut Rng) -> A,
    tool: impl Fn(A) -> Answer,
) -> Vec<Call> {
    let mut rng = Rng::with_seed(0);
    let call = |_| {
        let arguments = arguments(&mut rng);
        Call {
            arguments: json(&arguments),
            answer: tool(arguments),
        }
    };
    (0..count).map(call).collect()
}

/// Arguments for `record`.
pub fn order(rng: &mut Rng) -> Order {
    Order {
        title: phrase(rng, 12..40),
        priority: [Priority::Low, Priority::Normal, Priority::Urgent][rng.usize(..3)],
        quantity: rng.u32(1..500),
        price: f64::from(rng.u32(1..100_000)) / 100.0,
        assignee: rng.bool().then(|| word(rng)),
        tags: (0..rng.usize(1..4)).map(|_| word(rng)).collect(),
    }
}

fn path(rng: &mut Rng) -> String {
    format!("src/{}/{}.rs", word(rng), word(rng))
}

/// The calls of the tool with this name, the same ones each time.
pub fn calls(tool: &str) -> Option<Vec<Call>> {
    Some(match tool {
        "record" => generate(VARIANTS, order, |it| structured(tools::record(it))),
        "vector" => generate(
            LONG_VARIANTS,
            |rng| Query {
                embedding: (0..384).map(|_| (rng.f32() - 0.5) / 4.0).collect(),
            },
            |it| structured(tools::vector(it)),
        ),
        "rows" => generate(
            LONG_VARIANTS,
            |rng| Page {
                table: word(rng),
                offset: rng.u32(..5000),
            },
            |it| structured(tools::rows(it)),
        ),
        "read" => generate(
            LONG_VARIANTS,
            |rng| Location { path: path(rng) },
            |it| Answer::Text(tools::read(it)),
        ),
        "write" => generate(
            LONG_VARIANTS,
            |rng| File {
                path: path(rng),
                content: source(rng, FILE_BYTES),
            },
            |it| Answer::Text(tools::write(it)),
        ),
        "compute" => generate(
            LONG_VARIANTS,
            |rng| Seed { seed: rng.u32(..) },
            |it| Answer::Text(tools::compute(it)),
        ),
        _ => return None,
    })
}
