//! A linewire server whose tools run on the event loop.

use linewire_mcp::{Server, Structured, Tool};
use linewire_typed::tools;

fn main() -> std::io::Result<()> {
    Server::new("inline", "1.0.0")
        .tool_on_loop(Tool::new("record", "Files an order"), |it, _| {
            Structured(tools::record(it))
        })
        .tool_on_loop(Tool::new("vector", "Finds neighbours"), |it, _| {
            Structured(tools::vector(it))
        })
        .tool_on_loop(Tool::new("rows", "Lists a page"), |it, _| {
            Structured(tools::rows(it))
        })
        .tool_on_loop(Tool::new("read", "Reads a file"), |it, _| tools::read(it))
        .tool_on_loop(Tool::new("write", "Writes a file"), |it, _| {
            tools::write(it)
        })
        .tool_on_loop(Tool::new("echo", "Returns the text"), |it, _| {
            tools::echo(it)
        })
        .serve_stdio()
}
