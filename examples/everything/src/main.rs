//! A server that uses every feature of `linewire-mcp`. It serves stdio or, with `--http PORT`, the
//! path `/mcp` on 127.0.0.1. The handlers are the same for both.
//!
//! Replicas that answer one client in turn get the same 32 secret bytes in `EVERYTHING_STATE_KEY`.
//!
//! The official conformance suite prescribes the names that start with `test` or `json_schema`.

mod caller;
mod content;
mod questions;

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use linewire_http::HttpService;
use linewire_mcp::Server;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

async fn serve_http(server: &Server, port: u16) -> std::io::Result<()> {
    let router = axum::Router::new().route_service("/mcp", HttpService::new(server));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    axum::serve(listener, router).await
}

fn run() -> Result<(), Box<dyn Error>> {
    let port = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => None,
        [flag, port] if flag == "--http" => {
            let port = port.to_string_lossy().parse();
            Some(port.map_err(|_| "PORT is a number from 0 to 65535")?)
        }
        _ => return Err("usage: everything [--http PORT]".into()),
    };
    let wanted = Targets::new()
        .with_default(Level::WARN)
        .with_target("everything", Level::INFO);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .finish()
        .with(wanted)
        .init();

    let runtime = Runtime::new()?;
    let handle = runtime.handle().clone();
    let server =
        Server::new("everything", "1.0.0").spawn_with(move |task| drop(handle.spawn(task)));
    if let Some(key) = std::env::var_os("EVERYTHING_STATE_KEY") {
        let key = key.as_encoded_bytes().try_into();
        server.state_key(key.map_err(|_| "EVERYTHING_STATE_KEY must be 32 bytes long")?);
    }
    caller::add_to(&server);
    content::add_to(&server);
    questions::add_to(&server);

    match port {
        None => server.serve_stdio()?,
        Some(port) => runtime.block_on(serve_http(&server, port))?,
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("everything: {error}");
            ExitCode::FAILURE
        }
    }
}
