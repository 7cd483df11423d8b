//! Ways to split lines, check their UTF-8, and get the id, the method and the payload of each.

mod peers;
#[cfg(feature = "sonic")]
mod sonic;

use std::hint::black_box;

use linewire_core::{Frame, Kernel, Parser, Piece, Splitter};
use serde::{Deserialize, Serialize};

/// What a contender found, to be compared with what the others found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Lines read.
    pub lines: usize,
    /// Lines that have an id.
    pub ids: usize,
    /// Lines that have a method.
    pub methods: usize,
    /// Lines that have params, a result or an error.
    pub payloads: usize,
}

impl Tally {
    #[inline]
    fn count<A, B, C>(&mut self, id: Option<A>, method: Option<B>, payload: Option<C>) {
        self.lines += 1;
        self.ids += usize::from(id.is_some());
        self.methods += usize::from(method.is_some());
        self.payloads += usize::from(payload.is_some());
        black_box((&id, &method, &payload));
    }
}

/// How a contender is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// linewire.
    Ours,
    /// Does the whole job.
    Peer,
    /// Finds only the id, and stops there.
    StopsEarly,
    /// Finds only the newlines.
    Limit,
}

/// One pass over whole lines, which it leaves unchanged. `None` if it could not parse one.
pub type Pass = Box<dyn FnMut(&mut [u8]) -> Option<Tally>>;

/// An entry in the comparison.
pub struct Contender {
    /// The name in reports.
    pub name: &'static str,
    /// How it is compared.
    pub role: Role,
    /// Whether it checks all of a line's JSON.
    pub validates: bool,
    /// What it checks, in words.
    pub checks: &'static str,
    /// Whether it needs a `target-cpu=native` build for its full speed.
    pub wants_native: bool,
    /// The work.
    pub pass: Pass,
}

impl std::fmt::Debug for Contender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl Contender {
    fn validating(
        name: &'static str,
        role: Role,
        pass: impl FnMut(&mut [u8]) -> Option<Tally> + 'static,
    ) -> Self {
        let checks = "UTF-8 and all JSON";
        Self {
            name,
            role,
            validates: true,
            checks,
            wants_native: false,
            pass: Box::new(pass),
        }
    }

    fn checking_only(self, checks: &'static str) -> Self {
        Self {
            validates: false,
            checks,
            ..self
        }
    }
}

/// Every contender in this build, with ours on `kernel`.
pub fn all(kernel: Kernel) -> Vec<Contender> {
    let parser = Parser::new(kernel);
    let lazy = Contender::validating("linewire", Role::Ours, move |bytes| linewire(parser, bytes));
    let strict = move |bytes: &mut [u8]| linewire(parser.strict(true), bytes);
    let mut all = vec![
        lazy.checking_only("UTF-8, the top level's JSON, and JSON-RPC's rules"),
        Contender::validating("linewire strict", Role::Ours, strict),
    ];
    all.extend(peers::all());
    #[cfg(feature = "sonic")]
    all.extend(sonic::all());
    all
}

/// Whether the contenders that are in every build agree on `line`.
pub(crate) fn all_parse(line: &[u8]) -> bool {
    let mut line = line.to_vec();
    let ours = linewire(Parser::default().strict(true), &mut line);
    let mut peers = peers::all()
        .into_iter()
        .filter(|peer| peer.role == Role::Peer);
    ours.is_some() && peers.all(|mut peer| (peer.pass)(&mut line) == ours)
}

/// The input stands for a ring that one read has filled.
fn linewire(parser: Parser, bytes: &mut [u8]) -> Option<Tally> {
    let len = bytes.len();
    let mut splitter = Splitter::new(bytes);
    splitter.commit(len);
    let mut tally = Tally::default();
    while let Some(Piece::Line(line)) = splitter.next_piece() {
        let Ok(Frame::Message(message)) = &parser.parse(line) else {
            return None;
        };
        tally.count(message.id(), message.method(), message.payload());
    }
    Some(tally)
}

/// Splits with `memchr`.
#[inline]
fn each_line(bytes: &[u8], mut read: impl FnMut(&[u8], &mut Tally) -> Option<()>) -> Option<Tally> {
    let (mut tally, mut start) = (Tally::default(), 0);
    for end in memchr::memchr_iter(b'\n', bytes) {
        read(&bytes[start..end], &mut tally)?;
        start = end + 1;
    }
    Some(tally)
}

/// Splits with `memchr`, and checks UTF-8 with the fastest library for it.
#[inline]
fn each_text(bytes: &[u8], mut read: impl FnMut(&str, &mut Tally) -> Option<()>) -> Option<Tally> {
    each_line(bytes, |line, tally| {
        read(simdutf8::basic::from_utf8(line).ok()?, tally)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contenders_find_what_is_there() {
        let lines = concat!(
            r#"{"method":"a","params":{"id":1},"jsonrpc":"2.0"}"#,
            "\n",
            r#"{"result":{"method":"b\n"},"jsonrpc":"2.0","id":"c"}"#,
            "\n",
            r#"{"jsonrpc":"2.0","id":2,"error":{}}"#,
            "\n",
            r#"{"jsonrpc":"2.0","method":"d"}"#,
            "\n",
        );
        for mut contender in all(Kernel::detect()) {
            let [ids, methods, payloads] = match contender.role {
                Role::Ours | Role::Peer => [2, 2, 3],
                Role::StopsEarly => [2, 0, 0],
                Role::Limit => [0, 0, 0],
            };
            let mut bytes = lines.as_bytes().to_vec();
            let found = (contender.pass)(&mut bytes);
            assert_eq!(
                found,
                Some(Tally {
                    lines: 4,
                    ids,
                    methods,
                    payloads
                }),
                "{contender:?}"
            );
            assert_eq!(bytes, lines.as_bytes(), "{contender:?}");
        }
    }

    #[test]
    fn contenders_validate_as_they_say() {
        for mut contender in all(Kernel::detect()) {
            let mut line = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[1,,2]}\n".to_vec();
            assert_eq!(
                (contender.pass)(&mut line).is_none(),
                contender.validates,
                "{contender:?}"
            );
        }
    }
}
