//! What either end does about bad input, a full output and the end of its input.
//!
//! The engine, the tokio transports and the commands all decide by these functions, so that they
//! cannot drift apart. `docs/limits.md` states the same rules for users.

use std::time::Duration;

use linewire_core::{Batch, Cause, Frame, Id, Intent, Message, Parser, Raw};

use crate::diagnostic::Problem;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The default size of the input ring.
pub const RING_SIZE: usize = 64 * KIB;
/// The default for the longest line.
pub const LINE_LIMIT: usize = 64 * MIB;
/// The default for the unwritten output at which a server stops serving requests.
pub const OUTPUT_LIMIT: usize = MIB;
/// The default for the unwritten output at which a sender that cannot wait is refused.
pub const BACKLOG_LIMIT: usize = 64 * MIB;
/// The default for how long calls may go on after the end of the input, or the last reply since.
/// The official clients send SIGTERM two seconds after they close a server's input.
pub const GRACE_PERIOD: Duration = Duration::from_millis(1500);
/// The default for how long output may make no progress once the peer has closed our input.
pub const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// How many lines of junk in a row a server answers.
pub const JUNK_LIMIT: u32 = 100;
/// How many of a line's first `{` are tried as the start of a reply glued behind other text.
const GLUED_ATTEMPTS: usize = 16;

/// Which end of the connection we are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The end that was launched.
    Server,
    /// The end that launched the other.
    Client,
}

impl Side {
    /// Whether requests wait while the output is full. Only a server's do, because two ends that
    /// both waited could deadlock. A backlogged client drops a request and reports it.
    #[inline]
    pub fn pauses_for_output(self) -> bool {
        self == Self::Server
    }
}

/// What to do about a line that will not be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    /// Nobody waits for it.
    Ignore,
    /// It was meant as the reply to our call with this id, which now fails.
    FailCall(Id<'a>),
    /// The peer gets an error, with this id if there is one.
    Answer(Option<Id<'a>>),
}

/// Decides about a bad line, or a bad member of a batch.
///
/// Nobody answers a response or a notification (JSON-RPC 2.0, section 4.1). A client never
/// answers junk, since a server's stray prints are no requests.
pub fn answer_to_bad_line(
    side: Side,
    problem: Problem,
    intent: Intent,
    id: Option<Id<'_>>,
) -> Verdict<'_> {
    let has_sound_envelope = matches!(
        problem,
        Problem::LineTooLong(_)
            | Problem::Undecodable
            | Problem::Invalid(Cause::MalformedPayload | Cause::TooDeep)
    );
    let request_id = id.filter(|_| intent == Intent::Request);
    match intent {
        Intent::Response => id.map_or(Verdict::Ignore, Verdict::FailCall),
        Intent::Notification if has_sound_envelope => Verdict::Ignore,
        _ if side == Side::Server => Verdict::Answer(request_id),
        _ if request_id.is_some() && (has_sound_envelope || !problem.is_syntax()) => {
            Verdict::Answer(request_id)
        }
        _ => Verdict::Ignore,
    }
}

/// Decides about a batch that is refused as a whole. Each response in it fails its call, and a
/// server sends one error for all the rest.
pub fn answer_to_refused_batch<'a>(side: Side, batch: Batch<'a>, mut act: impl FnMut(Verdict<'a>)) {
    let mut only_responses = true;
    for member in batch {
        let (is_response, id) = match &member {
            Ok(message) => (message.method().is_none(), message.id()),
            Err(invalid) => (invalid.intent() == Intent::Response, invalid.id()),
        };
        if let Some(id) = id.filter(|_| is_response) {
            act(Verdict::FailCall(id));
        }
        only_responses &= is_response;
    }
    if !only_responses && side == Side::Server {
        act(Verdict::Answer(None));
    }
}

/// The ids of the requests in a refused batch, for a protocol in which every error needs an id.
pub fn requests_in(batch: Batch<'_>) -> impl Iterator<Item = Id<'_>> {
    batch.filter_map(|member| match member {
        Ok(message) => message.method().and(message.id()),
        Err(invalid) => invalid.id().filter(|_| invalid.intent() == Intent::Request),
    })
}

/// Counts the lines of junk since the last good message.
///
/// A peer that prints a log line for each line that it reads would otherwise trade errors with us
/// for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct JunkRun(u32);

impl JunkRun {
    /// A good message has come.
    #[inline]
    pub fn reset(&mut self) {
        self.0 = 0;
    }

    /// Counts a line's verdict, and drops an answer without an id past [`JUNK_LIMIT`].
    pub fn limit<'a>(&mut self, verdict: Verdict<'a>) -> Verdict<'a> {
        if verdict == Verdict::Answer(None) {
            self.0 = self.0.saturating_add(1);
            if self.0 > JUNK_LIMIT {
                return Verdict::Ignore;
            }
        }
        verdict
    }
}

/// The result or the error of a response that also has the other member, as `null`. JSON-RPC 1.0
/// required that, and some servers still send it.
pub fn member_beside_null(parser: Parser, line: &[u8]) -> Option<Result<Raw<'_>, Raw<'_>>> {
    let text = str::from_utf8(line).ok()?.trim_start_matches('\u{feff}');
    let response = Raw::new(text.trim(), parser.kernel());
    match response.get_many(["result", "error"]).ok()? {
        [Some(result), Some(error)] if error.text() == "null" => Some(Ok(result)),
        [Some(result), Some(error)] if result.text() == "null" => Some(Err(error)),
        _ => None,
    }
}

/// Finds a reply to an open call behind other text, as in `Loading...{"jsonrpc":…}`. It gives the
/// offset at which the reply starts.
pub fn glued_reply<'a>(
    parser: Parser,
    line: &'a [u8],
    is_open: impl Fn(Id<'_>) -> bool,
) -> Option<(usize, Message<'a>)> {
    let mut starts = memchr::memchr_iter(b'{', line).take(GLUED_ATTEMPTS);
    starts.find_map(|start| match parser.parse(&line[start..]) {
        Ok(Frame::Message(reply)) if reply.method().is_none() && is_open(reply.id()?) => {
            Some((start, reply))
        }
        _ => None,
    })
}
