//! A linewire server written the default way: its tools run on the pool.

use linewire_mcp::{Server, Structured, Tool};
use linewire_typed::tools;

fn main() -> std::io::Result<()> {
    Server::new("pooled", "1.0.0")
        .tool(Tool::new("record", "Files an order"), |it, _| {
            Structured(tools::record(it))
        })
        .tool(Tool::new("vector", "Finds neighbours"), |it, _| {
            Structured(tools::vector(it))
        })
        .tool(Tool::new("rows", "Lists a page"), |it, _| {
            Structured(tools::rows(it))
        })
        .tool(Tool::new("read", "Reads a file"), |it, _| tools::read(it))
        .tool(Tool::new("write", "Writes a file"), |it, _| {
            tools::write(it)
        })
        .tool(Tool::new("echo", "Returns the text"), |it, _| {
            tools::echo(it)
        })
        .tool(Tool::new("compute", "Keeps a core busy"), |it, _| {
            tools::compute(it)
        })
        .serve_stdio()
}
