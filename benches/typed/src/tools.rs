//! The tools, as plain functions on owned types. They do little, so that the figures show what a
//! server adds.

#![allow(missing_docs, reason = "doc comments would become part of the schemas")]

use std::sync::LazyLock;

use fastrand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// The size of the text that `read` returns and `write` takes.
pub const FILE_BYTES: usize = 16 * 1024;
const PAGE_ROWS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    Normal,
    Urgent,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub title: String,
    pub priority: Priority,
    pub quantity: u32,
    pub price: f64,
    pub assignee: Option<String>,
    pub tags: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub title: String,
    pub assignee: String,
    pub urgent: bool,
    pub total: f64,
    pub tags: Vec<String>,
}

/// Six mixed fields in, and a record of five out.
pub fn record(order: Order) -> Record {
    Record {
        title: order.title,
        assignee: order.assignee.unwrap_or_default(),
        urgent: order.priority == Priority::Urgent,
        total: (f64::from(order.quantity) * order.price * 100.0).round() / 100.0,
        tags: order.tags,
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    pub embedding: Vec<f32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    pub key: u32,
    pub title: String,
    pub score: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hits {
    pub hits: Vec<Hit>,
}

/// Several hundred floats in, and ten hits out. Each float counts towards a score.
pub fn vector(query: Query) -> Hits {
    let parts = query
        .embedding
        .chunks(query.embedding.len().div_ceil(10).max(1));
    let hit = |(part, row): (&[f32], &Row)| Hit {
        key: row.key,
        title: row.name.clone(),
        score: (f64::from(part.iter().sum::<f32>()) * 1e4).round() / 1e4,
    };
    Hits {
        hits: parts.zip(&*TABLE).map(hit).collect(),
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub table: String,
    pub offset: u32,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row {
    pub key: u32,
    pub name: String,
    pub price: f64,
    pub stock: u16,
    pub active: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rows {
    pub table: String,
    pub rows: Vec<Row>,
}

static TABLE: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(1);
    let row = |_| Row {
        key: rng.u32(..1_000_000),
        name: text::phrase(&mut rng, 6..24),
        price: f64::from(rng.u32(..100_000)) / 100.0,
        stock: rng.u16(..2000),
        active: rng.bool(),
    };
    (0..10 * PAGE_ROWS).map(row).collect()
});

/// Two fields in, and a hundred rows out, which are about 8 KiB once encoded.
pub fn rows(page: Page) -> Rows {
    let first = page.offset as usize % (TABLE.len() - PAGE_ROWS);
    Rows {
        table: page.table,
        rows: TABLE[first..][..PAGE_ROWS].to_vec(),
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub path: String,
}

static FILES: LazyLock<[String; 8]> = LazyLock::new(|| {
    std::array::from_fn(|seed| text::source(&mut Rng::with_seed(seed as u64), FILE_BYTES))
});

fn checksum(text: &str) -> u8 {
    text.bytes().fold(0, u8::wrapping_add)
}

/// A path in, and 16 KiB of source text out. The files are in memory.
pub fn read(location: Location) -> String {
    FILES[usize::from(checksum(&location.path)) % FILES.len()].clone()
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct File {
    pub path: String,
    pub content: String,
}

/// A path and 16 KiB of source text in, and one line out, which shows that the text was decoded.
pub fn write(file: File) -> String {
    let (len, sum) = (file.content.len(), checksum(&file.content));
    format!(
        "Wrote {len} bytes to {}, with the checksum {sum}",
        file.path
    )
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Seed {
    pub seed: u32,
}

/// Keeps a core busy for some hundred microseconds.
pub fn compute(Seed { seed }: Seed) -> String {
    let step = |state: u64, _| Rng::with_seed(state).u64(..);
    (0..100_000).fold(u64::from(seed), step).to_string()
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    pub text: String,
}

/// Returns its text. This is the tool that `linewire bench` calls.
pub fn echo(echo: Echo) -> String {
    echo.text
}
