//! A small MCP server of both eras that shares no code with linewire, and has one fault at a time.

mod lines;
mod methods;
mod output;
mod results;

pub use lines::serve;
pub use results::sound_result;
