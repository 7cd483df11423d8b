//! The typed tools on rmcp, at its fastest: one thread, and a router that is built once.
//!
//! Usage: `typed-rmcp stdio|pipes|linewire`, which names the transport.

use linewire_typed::{Failure, tools};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};

struct Server(ToolRouter<Self>);

#[tool_router]
impl Server {
    #[tool(description = "Files an order")]
    fn record(&self, Parameters(it): Parameters<tools::Order>) -> Json<tools::Record> {
        Json(tools::record(it))
    }

    #[tool(description = "Finds neighbours")]
    fn vector(&self, Parameters(it): Parameters<tools::Query>) -> Json<tools::Hits> {
        Json(tools::vector(it))
    }

    #[tool(description = "Lists a page")]
    fn rows(&self, Parameters(it): Parameters<tools::Page>) -> Json<tools::Rows> {
        Json(tools::rows(it))
    }

    #[tool(description = "Reads a file")]
    fn read(&self, Parameters(it): Parameters<tools::Location>) -> String {
        tools::read(it)
    }

    #[tool(description = "Writes a file")]
    fn write(&self, Parameters(it): Parameters<tools::File>) -> String {
        tools::write(it)
    }

    #[tool(description = "Returns the text")]
    fn echo(&self, Parameters(it): Parameters<tools::Echo>) -> String {
        tools::echo(it)
    }
}

#[tool_handler(router = self.0)]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    linewire_peers::serve_rmcp(Server(Server::tool_router())).await
}
