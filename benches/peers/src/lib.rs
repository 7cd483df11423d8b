//! What the peers share. The programs themselves are in `src/bin`.

pub mod rate;
pub mod remote;

/// The resource that every test server offers.
pub const NOTE_URI: &str = "linewire://note";

/// Why a peer stops.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Splits a client's command line into its mode and the server's command.
pub fn client_arguments() -> Result<(String, std::process::Command), Failure> {
    let mut arguments = std::env::args().skip(1);
    let (Some(mode), Some(program)) = (arguments.next(), arguments.next()) else {
        return Err("usage: CLIENT auto|legacy|rate SERVER [ARGUMENT]...".into());
    };
    let mut server = std::process::Command::new(program);
    server.args(arguments);
    Ok((mode, server))
}
