//! `linewire call`: start a server, make one call, print the result.

mod args;
mod connection;
mod lists;
mod print;
mod request;
mod signature;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use linewire::RpcError;
use linewire_mcp::Error;
use serde_json::json;
use serde_json::value::RawValue;

pub use self::args::Args;
use self::connection::{NoResult, ServerConnection};
use self::lists::{Catalog, LISTS};
use self::request::{Listing, Request};
use crate::exit::{Exit, Failure, Outcome};
use crate::interrupt;
use crate::json::{member, raw};
use crate::judge::{self, Judge, Question, Violation};

use crate::term::{self, Paint};

enum Answer {
    /// A result, and what the judge found in it.
    Single {
        result: Box<RawValue>,
        is_tool: bool,
        violations: Vec<Violation>,
        time: Duration,
    },
    Lists(Catalog),
}

pub fn run(args: &Args) -> Outcome {
    let request = Request::parse(args.method.as_deref().unwrap_or_default(), &args.params)?;
    // Asides are for a person who is watching.
    let is_watched = io::stderr().is_terminal() && !args.json;

    interrupt::catch();
    let mut server = ServerConnection::new(args);
    let mut listing = Listing::default();
    let answer = call(args, &request, &mut server, &mut listing, is_watched);
    server.end_waiting();

    let outcome = match answer {
        Ok(Answer::Single {
            result,
            is_tool,
            violations,
            time,
        }) => {
            let exit = print::result(&result, is_tool, args.json);
            let is_valid = print::violations(&violations);
            if is_watched {
                let size = term::bytes(result.get().len() as u64);
                errln!("{}", format!("{size} in {}", term::duration(time)).dim());
            }
            Ok(if is_valid { exit } else { Exit::Fault })
        }
        Ok(Answer::Lists(catalog)) => {
            match args.json {
                true => print::json(&catalog.to_json(), true),
                false => catalog.print(),
            }
            match (
                print::violations(&catalog.violations),
                &catalog.failures[..],
            ) {
                (true, []) => Ok(Exit::Success),
                (false, []) => Ok(Exit::Fault),
                (_, failures) => Err(Failure::new(Exit::Fault, failures.join("\n"))),
            }
        }
        Err(NoResult::Client(Error::Extension { result, .. })) => {
            print::json(result.text(), args.json);
            Ok(Exit::Success)
        }
        Err(NoResult::Client(Error::Rpc(error))) => {
            if args.json {
                outln!("{{\"error\":{}}}", term::to_json(&error));
            }
            let mut failure = refusal(&error, &request, &listing);
            if error.code() == RpcError::INTERNAL_ERROR && !args.verbose {
                failure = failure.note("--verbose shows the server's stderr, which may say more");
            }
            Err(failure)
        }
        Err(NoResult::Client(Error::InputRequired(input))) => {
            print::json(input.json().map_or("{}", |json| json.text()), args.json);
            Err(Failure::new(Exit::Fault, "the server needs input")
                .note("call again, with `inputResponses` and any `requestState` in the params"))
        }
        Err(NoResult::Client(error)) => Err(server.explain(&error)),
        Err(NoResult::Failure(failure)) => Err(failure),
    };
    server.stop();
    if matches!(outcome, Ok(Exit::Success)) && server.has_seen_extra_reply() {
        return Err(Failure::new(
            Exit::Fault,
            "the server sent a second reply, so the one above may not be the real one",
        )
        .note("it must log to stderr, and answer each request once"));
    }
    match interrupt::is_raised() && term::stdout_is_closed() {
        true => Err(Failure::interrupted()),
        false => outcome,
    }
}

fn call(
    args: &Args,
    request: &Request,
    server: &mut ServerConnection<'_>,
    listing: &mut Listing,
    is_watched: bool,
) -> Result<Answer, NoResult> {
    let began = Instant::now();
    let program = args.target.or_reference().map_err(NoResult::Failure)?;
    let client = server.connect(
        &program,
        &args
            .revision
            .map_or_else(|| request.revisions(), |it| vec![it]),
    )?;
    let revision = client.revision();
    if is_watched {
        let name = (client.server_info()).map(|info| format!("{} {}", info.name(), info.version()));
        let name = term::excerpt(name.as_deref().unwrap_or("a server").trim(), 80);
        let time = term::duration(began.elapsed());
        server.say(format!("{name}, MCP {revision}, ready in {time}").dim());
    }
    let mut judge = Judge::default();
    (judge.revision, judge.schema_time) = (Some(revision), judge.schema_time.min(args.timeout));
    let list = LISTS.iter().find(|list| list.method == request.name);
    if args.method.is_none() || list.is_some() && args.params.is_empty() {
        let catalog = Catalog::read(server, &client, &mut judge, list)?;
        server.confirm_reply()?;
        return Ok(Answer::Lists(catalog));
    } else if request.may_be_tool() {
        *listing = lists::find_tool(server, &client, &request.name)?;
    }
    let mut strings = Vec::new();
    if let Some(tool) = listing.tool.as_deref().map(raw) {
        judge.learn_tool(tool);
        if let (Some(schema), keys @ [_, ..]) =
            (member(tool, "inputSchema"), &request.untyped_keys()[..])
        {
            let found = judge::string_properties(schema, keys.to_vec(), args.timeout);
            strings = found.ok_or_else(|| {
                let failure =
                    Failure::usage("the tool's schema is too large to give KEY=VALUE its types");
                NoResult::Failure(failure.note("write the arguments as KEY:=JSON"))
            })?;
        }
    }

    let (method, params) = request.resolve(listing, &strings);
    let mut call = client.request::<Box<RawValue>>(method, &params);
    // A server sends log messages only from the level that a client asks for.
    if args.verbose && revision.is_modern() {
        call = call.meta("io.modelcontextprotocol/logLevel", "debug");
    } else if args.verbose && client.server_capabilities()["logging"].is_object() {
        let set_level =
            client.request::<Box<RawValue>>("logging/setLevel", &json!({"level": "debug"}));
        if let Err(stop @ NoResult::Failure(_)) = server.wait("logging/setLevel", set_level) {
            return Err(stop);
        }
    }
    let began = Instant::now();
    let (result, time) = (server.wait(&request.name, call), began.elapsed());
    if matches!(
        result,
        Ok(_) | Err(NoResult::Client(Error::Rpc(_) | Error::InputRequired(_)))
    ) {
        server.confirm_reply()?;
    }
    let result = result?;
    let question = Question::new(method, Some(raw(params.get())));
    Ok(Answer::Single {
        violations: judge.result(&question, raw(result.get())),
        is_tool: method == "tools/call",
        result,
        time,
    })
}

/// An error reply, and the tools that the user may have meant.
fn refusal(error: &RpcError, request: &Request, listing: &Listing) -> Failure {
    let message = format!("{} ({})", error.message(), error.code());
    let mut failure = Failure::new(Exit::Fault, message);
    if let Some(data) = error.data() {
        failure = failure.note(term::excerpt(data.text(), 2000));
    }
    if listing.tool.is_none() && !listing.names.is_empty() {
        let names = term::excerpt(listing.names.join(", "), 400);
        failure = failure.note(format!("{} is none of the tools: {names}", request.name));
    }
    failure
}
