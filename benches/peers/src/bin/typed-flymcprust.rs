//! The typed tools on flymcprust, whose tools take each argument as a parameter.

#![allow(missing_docs, missing_debug_implementations)]

use flymcprust::prelude::*;
use linewire_typed::{Failure, tools};

/// Files an order.
#[tool]
async fn record(
    title: String,
    priority: tools::Priority,
    quantity: u32,
    price: f64,
    assignee: Option<String>,
    tags: Vec<String>,
) -> Json<tools::Record> {
    Json(tools::record(tools::Order {
        title,
        priority,
        quantity,
        price,
        assignee,
        tags,
    }))
}

/// Finds neighbours.
#[tool]
async fn vector(embedding: Vec<f32>) -> Json<tools::Hits> {
    Json(tools::vector(tools::Query { embedding }))
}

/// Lists a page.
#[tool]
async fn rows(table: String, offset: u32) -> Json<tools::Rows> {
    Json(tools::rows(tools::Page { table, offset }))
}

/// Reads a file.
#[tool]
async fn read(path: String) -> String {
    tools::read(tools::Location { path })
}

/// Writes a file.
#[tool]
async fn write(path: String, content: String) -> String {
    tools::write(tools::File { path, content })
}

/// Returns the text.
#[tool]
async fn echo(text: String) -> String {
    tools::echo(tools::Echo { text })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let server = Server::builder("flymcprust", "1.0.0")
        .tool::<record>()
        .tool::<vector>();
    let server = server
        .tool::<rows>()
        .tool::<read>()
        .tool::<write>()
        .tool::<echo>();
    Ok(server.build()?.serve_stdio().await?)
}
