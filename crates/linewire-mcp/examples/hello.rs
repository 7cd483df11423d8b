//! An MCP server with one typed tool.
use linewire_mcp::{Server, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn main() -> std::io::Result<()> {
    Server::new("hello", "1.0.0")
        .tool(Tool::new("greet", "Greets someone"), |args: Greet, _| {
            format!("Hello, {}!", args.name)
        })
        .serve_stdio()
}
