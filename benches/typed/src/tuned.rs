//! The hand-tuned loop: what a careful engineer writes with no framework.
//!
//! It reads into one buffer, borrows the envelope from it, leaves the id and the arguments raw
//! until the tool is known, serializes each result once, and writes when the input runs dry. It
//! has no threads, limits or cancellation.

use std::fs::File;
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use simdutf8::basic::from_utf8;

use crate::{Failure, tools};

/// What a pipe holds on Linux, and so the most that one read or one unblocked write moves.
const PIPE_BYTES: usize = 64 * 1024;

const INITIALIZED: &str = r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"tuned","version":"1.0.0"}"#;
/// What revision 2026-07-28 adds to each result.
const STAMP: &str = r#""resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"tuned","version":"1.0.0"}},"#;

/// The JSON library under the loop.
pub trait Json {
    /// A value that is left as text.
    type Raw<'a>: Deserialize<'a>;
    /// That text.
    fn text<'a>(raw: &'a Self::Raw<'_>) -> &'a str;
    /// Parses a value.
    fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure>;
    /// Appends a value.
    fn encode<T: Serialize + ?Sized>(output: &mut Vec<u8>, value: &T) -> Result<(), Failure>;
}

#[derive(Deserialize)]
struct Request<'a, Raw> {
    id: Option<Raw>,
    method: &'a str,
    #[serde(borrow)]
    params: Option<Params<'a, Raw>>,
}

#[derive(Deserialize)]
struct Params<'a, Raw> {
    name: Option<&'a str>,
    arguments: Option<Raw>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<&'a str>,
}

#[derive(Default)]
struct Replies {
    output: Vec<u8>,
    scratch: Vec<u8>,
}

impl Replies {
    fn push(&mut self, text: &str) {
        self.output.extend_from_slice(text.as_bytes());
    }

    fn text<J: Json, A: DeserializeOwned>(
        &mut self,
        arguments: &str,
        tool: impl Fn(A) -> String,
    ) -> Result<(), Failure> {
        self.push(r#""content":[{"type":"text","text":"#);
        J::encode(&mut self.output, &tool(J::decode(arguments)?))?;
        self.push("}]");
        Ok(())
    }

    fn structured<J: Json, A: DeserializeOwned, R: Serialize>(
        &mut self,
        arguments: &str,
        tool: impl Fn(A) -> R,
    ) -> Result<(), Failure> {
        self.scratch.clear();
        J::encode(&mut self.scratch, &tool(J::decode(arguments)?))?;
        self.push(r#""content":[{"type":"text","text":"#);
        J::encode(&mut self.output, from_utf8(&self.scratch)?)?;
        self.push(r#"}],"structuredContent":"#);
        self.output.extend_from_slice(&self.scratch);
        Ok(())
    }

    fn call<J: Json>(&mut self, params: &Params<'_, J::Raw<'_>>) -> Result<(), Failure> {
        if params.meta.as_ref().and_then(|meta| meta.revision) == Some("2026-07-28") {
            self.push(STAMP);
        }
        let arguments = params.arguments.as_ref().map_or("{}", J::text);
        match params.name.unwrap_or_default() {
            "record" => self.structured::<J, _, _>(arguments, tools::record),
            "vector" => self.structured::<J, _, _>(arguments, tools::vector),
            "rows" => self.structured::<J, _, _>(arguments, tools::rows),
            "read" => self.text::<J, _>(arguments, tools::read),
            "write" => self.text::<J, _>(arguments, tools::write),
            "echo" => self.text::<J, _>(arguments, tools::echo),
            _ => Err("no such tool".into()),
        }
    }

    fn answer<J: Json>(&mut self, line: &[u8]) -> Result<(), Failure> {
        let request: Request<'_, J::Raw<'_>> = J::decode(from_utf8(line)?)?;
        let Some(id) = &request.id else { return Ok(()) };
        self.push(r#"{"jsonrpc":"2.0","id":"#);
        self.push(J::text(id));
        let after_id = self.output.len();
        self.push(r#","result":{"#);
        let outcome = match (request.method, &request.params) {
            ("tools/call", Some(params)) => self.call::<J>(params),
            ("initialize", _) => {
                self.push(INITIALIZED);
                Ok(())
            }
            _ => Err("no such method".into()),
        };
        if let Err(error) = outcome {
            self.output.truncate(after_id);
            self.push(r#","error":{"code":-32602,"message":"#);
            J::encode(&mut self.output, &error.to_string())?;
        }
        self.push("}}\n");
        Ok(())
    }

    fn flush(&mut self, stdout: &mut File) -> io::Result<()> {
        stdout.write_all(&self.output)?;
        self.output.clear();
        Ok(())
    }
}

/// Stdout without the standard library's buffer, which searches each write for line breaks.
fn raw_stdout() -> io::Result<File> {
    #[cfg(unix)]
    let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let stdout = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
    Ok(stdout.into())
}

/// Serves stdin until it ends.
pub fn serve<J: Json>() -> Result<(), Failure> {
    let (mut stdin, mut stdout) = (io::stdin().lock(), raw_stdout()?);
    let (mut input, mut filled, mut replies) = (Vec::new(), 0, Replies::default());
    loop {
        if input.len() < filled + PIPE_BYTES {
            input.resize(2 * (filled + PIPE_BYTES), 0);
        }
        let count = stdin.read(&mut input[filled..])?;
        if count == 0 {
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &input[filled..filled + count]) {
            replies.answer::<J>(&input[start..filled + end])?;
            start = filled + end + 1;
            // Writing before the buffer outgrows the cache is faster for large results.
            if replies.output.len() >= PIPE_BYTES {
                replies.flush(&mut stdout)?;
            }
        }
        replies.flush(&mut stdout)?;
        filled += count;
        if start > 0 {
            input.copy_within(start..filled, 0);
            filled -= start;
        }
    }
}
