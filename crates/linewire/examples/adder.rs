//! A plain JSON-RPC server on stdin and stdout.

use linewire::{Request, RpcError};

fn main() -> std::io::Result<()> {
    linewire::serve_stdio(|mut request: Request<'_>| match request.method() {
        "ping" => request.reply("pong"),
        "add" => match request.decode::<(f64, f64)>() {
            Ok((a, b)) => request.reply(&(a + b)),
            Err(error) => request.fail(error),
        },
        _ => request.fail(RpcError::method_not_found()),
    })
}
