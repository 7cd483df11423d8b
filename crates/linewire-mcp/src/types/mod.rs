//! What servers and clients exchange.

mod content;
mod input;
mod listing;
mod members;
mod object;
mod results;
mod subscription;

pub use content::{Content, ResourceContents};
pub use input::{InputRequest, InputRequired};
pub use listing::{Hint, Implementation, Prompt, Resource, ResourceTemplate, Tool};
pub use results::{PromptMessage, PromptResult, Role, ToolResult};
pub use subscription::{Change, Filter};

pub(crate) use members::{Members, split_meta};
pub(crate) use object::{Object, Shaped, object};
