//! `linewire call`: start a server, make one call, print the result.

mod print;
mod request;
mod server;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use linewire::RpcError;
use linewire_mcp::{Error, Revision, Tool};
use serde_json::value::RawValue;

use self::request::Request;
use self::server::{Server, Stop};
use crate::exit::{Exit, Failure, Outcome};
use crate::term::{self, Paint};
use crate::{interrupt, params};

const EXAMPLES: &str = "\
Examples:
  linewire call echo text=hello
  linewire call tools/list -- python server.py
  linewire call resources/read uri=linewire://note
  linewire call tools/call @params.json --json -- node server.js";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A method, such as tools/list, or the name of a tool
    method: String,

    /// Its params or arguments: a JSON object, @FILE, - for stdin, or KEY=VALUE pairs
    params: Vec<String>,

    /// Print the result, or {"error": ...}, as one line of JSON
    #[arg(long)]
    json: bool,

    /// Speak this revision of MCP [default: the newest that the server has]
    #[arg(long, value_name = "DATE", value_parser = params::revision)]
    revision: Option<Revision>,

    /// How long to wait for a reply, or for the next report of progress
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = params::timeout)]
    timeout: Duration,

    /// Show the server's stderr and notifications as they come
    #[arg(long, short)]
    verbose: bool,

    /// The server's command and its arguments [default: linewire serve]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    let request = Request::parse(&args.method, &args.params)?;
    let revisions = match args.revision {
        Some(revision) => vec![revision],
        None => request.revisions(),
    };
    // Asides are for a person who is watching.
    let is_watched = io::stderr().is_terminal() && !args.json;

    interrupt::catch();
    let mut server = Server::new(&args)?;
    let mut tools = None;
    let mut call = || {
        let began = Instant::now();
        let client = server.connect(&revisions)?;
        if is_watched {
            let info = client.server_info();
            let name = info.map(|info| format!("{} {}", info.name(), info.version()));
            let name = term::excerpt(name.as_deref().unwrap_or("a server").trim(), 80);
            let (revision, time) = (client.revision(), term::duration(began.elapsed()));
            server.say(format!("{name}, MCP {revision}, ready in {time}").dim());
        }
        if request.may_be_tool() {
            tools = match server.wait("tools/list", client.list_tools()) {
                // Without a list, the name is tried as it is.
                Err(Stop::Failed(Error::Rpc(_) | Error::Protocol(_))) => None,
                listed => Some(listed?),
            };
        }
        let (method, params) = request.resolve(tools.as_deref());
        let began = Instant::now();
        let result = server.wait(&request.name, client.request(method, &params))?;
        Ok((result, method == "tools/call", began.elapsed()))
    };
    let answer: Result<(Box<RawValue>, _, _), Stop> = call();
    server.end_waiting();

    let outcome = match answer {
        Ok((result, is_tool, time)) => {
            let exit = print::result(&result, is_tool, args.json);
            if is_watched {
                let (size, time) = (term::bytes(result.get().len() as u64), term::duration(time));
                errln!("{}", format!("{size} in {time}").dim());
            }
            Ok(exit)
        }
        Err(Stop::Failed(Error::Rpc(error))) => {
            if args.json {
                outln!("{{\"error\":{}}}", term::to_json(&error));
            }
            let mut failure = refusal(&error, &request, tools.as_deref());
            if error.code() == RpcError::INTERNAL_ERROR && !args.verbose {
                failure = failure.note("--verbose shows the server's stderr, which may say more");
            }
            Err(failure)
        }
        Err(Stop::Failed(Error::InputRequired(input))) => {
            print::json(&term::to_json(&input), args.json);
            Err(Failure::new(Exit::Fault, "the server needs input")
                .note("call again, with `inputResponses` and any `requestState` in the params"))
        }
        Err(Stop::Failed(error)) => return Err(server.explain(error)),
        Err(Stop::Interrupted) => Err(Failure::interrupted()),
    };
    server.close();
    outcome
}

/// An error reply, and the tools that the user may have meant.
fn refusal(error: &RpcError, request: &Request, tools: Option<&[Tool]>) -> Failure {
    let message = format!("{} ({})", error.message(), error.code());
    let mut failure = Failure::new(Exit::Fault, message);
    if let Some(data) = error.data() {
        failure = failure.note(term::excerpt(data.text(), 2000));
    }
    let names: Vec<_> = tools.unwrap_or_default().iter().map(Tool::name).collect();
    if !names.is_empty() && !names.contains(&request.name.as_str()) {
        let names = term::excerpt(names.join(", "), 400);
        failure = failure.note(format!("{} is none of the tools: {names}", request.name));
    }
    failure
}
