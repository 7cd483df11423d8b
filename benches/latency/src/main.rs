//! One round of the latency benchmark. Each line of its output is a row, a column and a value in
//! nanoseconds or bytes, with tabs between them. `benches/compare latency` makes a table of many.
//!
//! `latency [MCP_SERVER]` needs Linux and two CPUs. With an MCP server that has an `echo` tool, it
//! measures that server's round trip too.

#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod server;

#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [flag] if flag == "--serve" => server::serve(),
        [flag, path] if flag == "--listen" => server::listen(path),
        [flag, paths @ ..] if flag == "--pipes" => server::serve_pipes(paths),
        [] | [_] => measure::round(arguments.first().map(String::as_str)),
        _ => Err(std::io::Error::other("usage: latency [MCP_SERVER]")),
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("this benchmark needs Linux")
}
