//! One rmcp handler, served over linewire's stdio or, with `--http PORT`, over rmcp's own
//! Streamable HTTP on loopback. No bytes pass from one transport to the other.

use std::collections::HashMap;
use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{Json, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

const USAGE: &str = "usage: word-count [--http PORT]";

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// The text to count.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Counts {
    lines: usize,
    words: usize,
    /// The five most frequent words, in lower case, each with its count.
    commonest: Vec<(String, usize)>,
}

#[derive(Clone)]
struct WordCount;

#[tool_router]
impl WordCount {
    #[tool(description = "Counts the lines and words of a text, and finds its commonest words")]
    fn count(&self, Parameters(Text { text }): Parameters<Text>) -> Json<Counts> {
        let mut seen = HashMap::<String, usize>::new();
        for word in text
            .split(|c: char| c.is_whitespace() || c.is_ascii_punctuation())
            .filter(|word| !word.is_empty())
        {
            *seen.entry(word.to_lowercase()).or_default() += 1;
        }
        let words = seen.values().sum();
        let mut commonest = Vec::from_iter(seen);
        commonest.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        commonest.truncate(5);
        Json(Counts {
            lines: text.lines().count(),
            words,
            commonest,
        })
    }
}

#[tool_handler]
impl ServerHandler for WordCount {}

async fn serve_stdio() -> Result<(), Box<dyn Error>> {
    WordCount
        .serve(linewire_tokio::rmcp::stdio())
        .await?
        .waiting()
        .await?;
    Ok(())
}

async fn serve_http(port: u16) -> Result<(), Box<dyn Error>> {
    // By default rmcp accepts only a loopback `Host`. This also turns away every web page.
    let config = StreamableHttpServerConfig::default().enforce_origin_validation();
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(|| Ok(WordCount), sessions, config);

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let service = TowerToHyperService::new(service.clone());
                let mut http = http1::Builder::new();
                tokio::spawn(
                    http.timer(TokioTimer::new())
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
            Err(error) => {
                eprintln!("word-count: cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => serve_stdio().await,
        [flag, port] if flag == "--http" => match port.to_string_lossy().parse() {
            Ok(port) => serve_http(port).await,
            Err(_) => Err("PORT is a number from 0 to 65535".into()),
        },
        _ => Err(USAGE.into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("word-count: {error}");
            ExitCode::FAILURE
        }
    }
}
