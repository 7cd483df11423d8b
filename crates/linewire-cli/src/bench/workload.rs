//! The requests that are sent.

use std::ops::Range;

use serde_json::{Value, json};

use super::args::Args;
use super::template::{DIGITS, FIRST, Template};
use crate::handshake;

const CLIENT: &str = "linewire-bench";

/// What a pipe holds, and so the most that is worth offering in one write.
const BATCH: usize = 64 * 1024;

/// One kind of call, in a few variants so that a server cannot learn its branches.
#[derive(Debug)]
pub struct Workload {
    /// The handshake's request, with the id 0.
    pub opening: String,
    /// What follows the handshake's reply.
    pub opened: String,
    /// What an echo has before the text.
    pub prefix: String,
    /// A power of two of them.
    pub variants: Vec<Variant>,
}

/// One request.
#[derive(Debug)]
pub struct Variant {
    /// The line, without its LF.
    pub request: Template,
    /// The text to be echoed, if this is an echo. It starts with the call's number if that fits.
    pub text: Option<String>,
}

impl Workload {
    /// Echoes of `size` bytes, or with no size the user's own request.
    pub fn new(args: &Args, size: Option<usize>) -> Self {
        let (method, params) = handshake::opening(&args.protocol, CLIENT);
        let (opening, meta) = (line(method, &params, 0), params.get("_meta"));
        let opened = match meta {
            Some(_) => String::new(),
            None => format!("{}\n", handshake::INITIALIZED),
        };
        let variants = match size {
            Some(size) => (0..(BATCH / size.max(1)).clamp(1, 16).next_power_of_two())
                .map(|seed| echo(args, text(size, seed as u64), meta))
                .collect(),
            None => vec![custom(args, meta)],
        };
        Self {
            opening: opening + "\n",
            opened,
            prefix: args.prefix.clone(),
            variants,
        }
    }

    /// The variant that the call `number` uses.
    pub fn index(&self, number: u64) -> usize {
        number as usize & (self.variants.len() - 1)
    }

    /// About the length of a request.
    pub fn request_length(&self) -> usize {
        self.variants[0].request.bytes().len() + 1
    }
}

/// A request as the TypeScript SDK writes it, with the id last.
fn line(method: &str, params: &impl std::fmt::Display, id: u64) -> String {
    let method = Value::from(method);
    format!(r#"{{"method":{method},"params":{params},"jsonrpc":"2.0","id":{id}}}"#)
}

fn template(line: &str, stamp: Option<usize>) -> Template {
    let mut template = Template::default();
    template.set(line.as_bytes(), line.len() - 1 - DIGITS, stamp);
    template
}

/// The params of a call of the user's tool.
fn tool_params(args: &Args, arguments: &str, meta: Option<&Value>) -> String {
    let meta = meta.map_or(String::new(), |meta| format!(r#","_meta":{meta}"#));
    format!(
        r#"{{"name":{},"arguments":{arguments}{meta}}}"#,
        json!(args.tool)
    )
}

fn echo(args: &Args, text: String, meta: Option<&Value>) -> Variant {
    let head = format!("{{{}:", json!(args.argument));
    let params = tool_params(args, &format!("{head}{}}}", json!(text)), meta);
    let line = line("tools/call", &params, FIRST);
    let head = format!(r#""arguments":{head}"#);
    let text_at = line.find(&head).map(|at| at + head.len() + 1);
    Variant {
        request: template(&line, text_at.filter(|_| text.len() >= DIGITS)),
        text: Some(text),
    }
}

fn custom(args: &Args, meta: Option<&Value>) -> Variant {
    let params = args.params.clone().unwrap_or_default();
    let params = handshake::with_meta(params.into(), &args.protocol, CLIENT);
    let request = match &args.arguments {
        Some(arguments) => line("tools/call", &tool_params(args, arguments, meta), FIRST),
        None => line(args.method.as_deref().unwrap_or_default(), &params, FIRST),
    };
    Variant {
        request: template(&request, None),
        text: None,
    }
}

/// `size` bytes like source code with a few CJK comments. About one in twenty needs an escape.
fn text(size: usize, seed: u64) -> String {
    const WORDS: [&str; 16] = [
        "let ", "queue", ".push(", "item", ") ", "= ", "return ", "count ", "if ", "self.",
        "len() ", "{ ", "} ", "next, ", "buffer", "[0] ",
    ];
    const RARE: [&str; 8] = [
        ";\n",
        ";\n    ",
        "{\n        ",
        "\n",
        "\"name\"",
        "\"a\\b\"",
        "\t",
        "// 次の行を読む\n",
    ];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::with_capacity(size);
    if size >= DIGITS {
        text += &FIRST.to_string();
    }
    while text.len() < size {
        let words: &[&str] = if random.u8(..6) == 0 { &RARE } else { &WORDS };
        let word = words[random.usize(..words.len())];
        text += if text.len() + word.len() <= size {
            word
        } else {
            "."
        };
    }
    text
}

/// Prebuilt requests, back to back. Sending some only rewrites their numbers.
#[derive(Debug)]
pub struct Outbox {
    bytes: Vec<u8>,
    /// Where each request starts, and where the last ends.
    starts: Vec<usize>,
    batch: usize,
    unsent: Range<usize>,
}

impl Outbox {
    /// Builds enough requests to fill a pipe, whichever variant comes first.
    pub fn new(workload: &Workload) -> Self {
        let batch = (BATCH / workload.request_length()).max(1);
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        let slots = batch + workload.variants.len() - 1;
        for variant in workload.variants.iter().cycle().take(slots) {
            bytes.extend_from_slice(variant.request.bytes());
            bytes.push(b'\n');
            starts.push(bytes.len());
        }
        Self {
            bytes,
            starts,
            batch,
            unsent: 0..0,
        }
    }

    /// Once all before is sent: readies up to `wanted` calls from `number` on, and says how many.
    pub fn ready(&mut self, workload: &Workload, number: u64, wanted: u64) -> u64 {
        let count = wanted.min(self.batch as u64);
        let first = workload.index(number);
        for (number, &start) in (number..number + count).zip(&self.starts[first..]) {
            let request = &workload.variants[workload.index(number)].request;
            request.fill(&mut self.bytes[start..], number);
        }
        self.unsent = self.starts[first]..self.starts[first + count as usize];
        count
    }

    /// What is ready and not yet written.
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.unsent.clone()]
    }

    /// Counts `length` bytes as written.
    pub fn advance(&mut self, length: usize) {
        self.unsent.start += length;
    }
}
