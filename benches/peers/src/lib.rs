//! What the peers share. The programs themselves are in `src/bin`.

pub mod rate;
pub mod remote;

pub use linewire_typed::Failure;

/// The resource that every test server offers.
pub const NOTE_URI: &str = "linewire://note";

/// Serves an rmcp handler on the transport that the first argument names.
#[cfg(feature = "rmcp")]
pub async fn serve_rmcp(server: impl rmcp::ServerHandler) -> Result<(), Failure> {
    use rmcp::ServiceExt;

    let running = match std::env::args().nth(1).as_deref() {
        Some("stdio") => server.serve(rmcp::transport::stdio()).await?,
        Some("pipes") => server.serve(rmcp::transport::io::stdio_pipes()).await?,
        Some("linewire") => server.serve(linewire_tokio::rmcp::stdio()).await?,
        _ => return Err("usage: SERVER stdio|pipes|linewire".into()),
    };
    running.waiting().await?;
    Ok(())
}

/// Splits a client's command line into its mode and the server's command.
pub fn client_arguments() -> Result<(String, std::process::Command), Failure> {
    let mut arguments = std::env::args().skip(1);
    let (Some(mode), Some(program)) = (arguments.next(), arguments.next()) else {
        return Err("usage: CLIENT auto|legacy[-rate] SERVER [ARGUMENT]...".into());
    };
    let mut server = std::process::Command::new(program);
    server.args(arguments);
    Ok((mode, server))
}
