//! What servers and clients exchange.
//!
//! Each revision adds members, and peers add their own. These types therefore keep the JSON text
//! that they were made from (`json_text`), and are written out from it (`writer`). A
//! `serde_json::Value` is built only for a member that the user asks for (`tree`).

mod content;
mod departures;
mod input;
mod json_text;
mod listing;
mod object;
mod other_members;
mod results;
mod subscription;
mod transcode;
mod tree;
mod walk;
mod writer;

pub use content::{Content, ResourceContents};
pub use input::{InputRequest, InputRequired};
pub use listing::{Hint, Implementation, Prompt, Resource, ResourceTemplate, Tool};
pub use results::{PromptMessage, PromptResult, Role, ToolResult};
pub use subscription::{Change, Filter};

pub(crate) use departures::Departures;
pub(crate) use input::Unaskable;
pub(crate) use json_text::JsonText;
pub(crate) use object::{FromJson, Object, object, read_list};
pub(crate) use tree::{decode_lossy, tree};
pub(crate) use writer::{ObjectWriter, Shaped};
