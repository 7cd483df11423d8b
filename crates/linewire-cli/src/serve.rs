//! `linewire serve`: the reference MCP server, built on the public API alone.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use linewire::internal::lock;
use linewire::{Config, Connection, EventLoop, Wire};
use linewire_mcp::{Context, Failure, Hint, InlineCall, Prompt, Resource, Server, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::exit::{self, Exit, Outcome};

const MAX_BLOB: u64 = 32 << 20;
const MAX_NOTE: usize = 64 << 10;
const NOTE_URI: &str = "linewire://note";
/// No tool here blocks, so a few threads are enough.
const WORKERS: usize = 4;

/// Options of `linewire serve`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// After each message, poll for this many microseconds before sleeping
    ///
    /// This lowers latency only if the server has a core to itself.
    #[arg(long, value_name = "MICROS", default_value_t)]
    busy_poll: u32,
}

pub fn run(args: &Args) -> Outcome {
    serve(args).map_err(|error| exit::Failure::new(Exit::Fault, error))?;
    Ok(Exit::Success)
}

fn serve(args: &Args) -> io::Result<()> {
    if args.busy_poll == 0 {
        return server().serve_stdio();
    }
    let wire = Wire::stdio()?;
    let mut event_loop = EventLoop::new()?.busy_poll(Duration::from_micros(args.busy_poll.into()));
    event_loop.handle().close_on_signal()?;
    event_loop.add(wire, Connection::server(Config::new()), server().handler());
    event_loop.run()
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// Any text.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Sleep {
    /// How long to sleep, in milliseconds.
    ms: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Blob {
    /// The length of the text.
    #[schemars(range(max = MAX_BLOB))]
    bytes: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn server() -> Server {
    let harmless = |name, description| {
        Tool::new(name, description)
            .with_hint(Hint::ReadOnly, true)
            .with_hint(Hint::OpenWorld, false)
    };
    let server = Server::new("linewire", env!("CARGO_PKG_VERSION"))
        .workers(WORKERS)
        .inline_tool(
            harmless("echo", "Returns the text").with_input::<Text>(),
            echo,
        )
        .async_tool(
            harmless("sleep", "Waits, reporting progress; can be cancelled"),
            sleep,
        )
        .inline_tool(
            harmless("blob", "Returns a text of that many bytes, up to 32 MiB")
                .with_input::<Blob>(),
            blob,
        )
        .tool(
            harmless("echo_pooled", "Returns the text, from a worker thread"),
            |Text { text }, _| text,
        );
    offer_note(
        &server,
        Arc::new(Mutex::new("Call the note tool to change this text.".into())),
    );
    server
}

fn echo(call: &mut InlineCall<'_>) -> Result<(), Failure> {
    let text = call.string("text")?;
    call.reply_text(text);
    Ok(())
}

/// A sleeper holds no thread, so any number of them delay nothing else.
async fn sleep(Sleep { ms }: Sleep, cx: Context) -> String {
    let (start, total) = (Instant::now(), Duration::from_millis(ms));
    let step = (total / 5).clamp(Duration::from_millis(1), Duration::from_millis(100));
    loop {
        let slept = start.elapsed().min(total);
        cx.progress(slept.as_millis() as f64, Some(ms as f64), None);
        if slept == total {
            return format!("slept {ms} ms");
        }
        futures_timer::Delay::new(step.min(total - slept)).await;
    }
}

/// This tool is inline, so its text goes straight into the output, and reading pauses until the
/// text has been written. On the pool, each worker would hold a text of its own in memory.
fn blob(call: &mut InlineCall<'_>) -> Result<(), Failure> {
    let Blob { bytes } = call.arguments()?;
    if bytes > MAX_BLOB {
        return Err(format!("invalid arguments: bytes: the most is {MAX_BLOB}").into());
    }
    call.reply_text(format_args!("{}", Filler(bytes as usize)));
    Ok(())
}

/// This many bytes of the alphabet, over and over.
struct Filler(usize);

impl fmt::Display for Filler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = "abcdefghijklmnopqrstuvwxyz".repeat(128);
        (0..self.0 / run.len()).try_for_each(|_| f.write_str(&run))?;
        f.write_str(&run[..self.0 % run.len()])
    }
}

/// Offers the note, the tool that sets it and a prompt. Setting the note offers all three anew, so
/// that a client can see each kind of change notification.
fn offer_note(server: &Server, note: Arc<Mutex<String>>) {
    let shown = Arc::clone(&note);
    let resource = Resource::new(NOTE_URI, "note").with_mime_type("text/plain");
    server.resource(resource, move |_| lock(&shown).clone());

    let prompt = Prompt::new("greet", "Asks for a greeting");
    server.prompt(prompt, |Greet { name }, _| {
        format!("Write a short greeting for {name}.")
    });

    let tool = Tool::new(
        "note",
        "Sets the text of linewire://note, and announces every kind of change",
    );
    server.tool(
        tool.with_hint(Hint::OpenWorld, false),
        move |Text { text }, cx| {
            if text.len() > MAX_NOTE {
                return Err(format!(
                    "invalid arguments: text: the most is {MAX_NOTE} bytes"
                ));
            }
            *lock(&note) = text;
            cx.server().resource_updated(NOTE_URI);
            offer_note(cx.server(), Arc::clone(&note));
            Ok("noted")
        },
    );
}
