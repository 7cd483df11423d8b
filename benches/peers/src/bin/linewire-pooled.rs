//! An echo server written the default way: its tool runs on the pool and takes a `String`.

use linewire_mcp::{Server, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

fn main() -> std::io::Result<()> {
    Server::new("pooled", "1.0.0")
        .tool(Tool::new("echo", "Returns the text"), |it: Echo, _| it.text)
        .serve_stdio()
}
