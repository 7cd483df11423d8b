//! An rmcp server on linewire's stdio transport, with tools that misbehave on request.
//!
//! The argument picks the form of the transport: `rmcp-3`, which is the default, `pair` or
//! `bytes`. `LINE_LIMIT` in the environment sets the line limit, and `THREADS` asks for worker
//! threads. With `HOST_SHOUT`, it is a client instead, which has its own child write that much to
//! stderr.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

struct Fixture;

impl ServerHandler for Fixture {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        let bytes = arguments["bytes"].as_u64().unwrap_or(0) as usize;
        let text = match &*call.name {
            "echo" => arguments["text"].as_str().unwrap_or_default().to_owned(),
            "blob" => "x".repeat(bytes),
            "print" => {
                println!("printed");
                let status = Command::new("sh")
                    .args(["-c", "cat; echo inherited"])
                    .status();
                status.expect("sh starts").to_string()
            }
            "shout" => {
                let noise = "e".repeat(bytes) + "the end";
                std::io::stderr()
                    .write_all(noise.as_bytes())
                    .expect("stderr is open");
                "shouted".to_owned()
            }
            // Sends large progress notifications until the call is cancelled.
            "chatter" => {
                let token = context
                    .meta
                    .get_progress_token()
                    .expect("the call has a token");
                for step in 0.. {
                    let update = ProgressNotificationParam::new(token.clone(), step.into());
                    if context
                        .peer
                        .notify_progress(update.with_message("p".repeat(bytes)))
                        .await
                        .is_err()
                    {
                        break;
                    }
                }
                String::new()
            }
            // The files stay open until after the reply has filled the pipe.
            "hoard" => {
                let files = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
                tokio::spawn(async {
                    tokio::time::sleep(Duration::from_secs(60)).await;
                    drop(files);
                });
                "x".repeat(bytes)
            }
            "exit" => std::process::exit(3),
            _ => return Err(ErrorData::invalid_params("unknown tool", None)),
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn host(bytes: u64) -> Result<(), Box<dyn Error>> {
    let mut server = Command::new(std::env::current_exe()?);
    server.env_remove("HOST_SHOUT");
    let client = ().serve(linewire_tokio::rmcp::ChildProcess::new(server)?).await?;
    let arguments = serde_json::Map::from_iter([("bytes".into(), bytes.into())]);
    client
        .call_tool(CallToolRequestParams::new("shout").with_arguments(arguments))
        .await?;
    client.cancel().await?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(bytes) = std::env::var("HOST_SHOUT") {
        return host(bytes.parse()?);
    }
    let transport = || match std::env::var("LINE_LIMIT") {
        Ok(limit) => linewire_tokio::rmcp::stdio().line_limit(limit.parse().expect("a number")),
        Err(_) => linewire_tokio::rmcp::stdio(),
    };
    let mut runtime = match std::env::var_os("THREADS") {
        Some(_) => tokio::runtime::Builder::new_multi_thread(),
        None => tokio::runtime::Builder::new_current_thread(),
    };
    runtime
        .worker_threads(4)
        .enable_all()
        .build()?
        .block_on(async {
            let running = match std::env::args().nth(1).as_deref() {
                Some("bytes") => Fixture.serve(linewire_tokio::stdio()?).await?,
                Some("pair") => Fixture.serve(transport().server_pair()).await?,
                _ => Fixture.serve(transport()).await?,
            };
            running.waiting().await?;
            Ok(())
        })
}
