//! One request, from its options to its typed result.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_timer::Delay;
use linewire::{EncodeError, Payload};
use serde_json::{Map, Value};

use super::canceller::{Canceller, Target};
use super::draft::{Draft, Progress};
use super::error::Error;
use super::owner::Owner;
use super::queue::{Sent, Ticket};
use super::reading::{Next, Reader};
use super::runs::Posted;
use super::wait::block_on;
use crate::types::{Departures, InputRequired};

/// How often a request is made again for a server that sends a state and no question, and the
/// pause before each time, which doubles.
const MAX_ROUNDS: u8 = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// How often a list starts over because its server was restarted between two pages.
const MAX_FRESH_STARTS: u8 = 3;

/// A request that is ready to go. [`wait`](Self::wait) for it, `.await` it, or
/// [`send`](Self::send) it and do either later.
#[must_use = "nothing is sent before `wait`, `send` or `.await`"]
pub struct CallBuilder<'a, T> {
    owner: &'a Arc<Owner>,
    draft: Result<Draft, Error>,
    reader: Reader<T>,
}

impl<'a, T: 'static> CallBuilder<'a, T> {
    #[inline]
    pub(super) fn new(
        owner: &'a Arc<Owner>,
        draft: Result<Draft, EncodeError>,
        reader: Reader<T>,
    ) -> Self {
        let draft = draft.map_err(Error::unencodable);
        Self {
            owner,
            draft,
            reader,
        }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Draft)) -> Self {
        if let Ok(draft) = &mut self.draft {
            edit(draft);
        }
        self
    }

    /// How long to wait for the reply or for progress, in place of the connection's
    /// [timeout](linewire::Config::timeout). For a list it holds for each page.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.edit(|draft| draft.options().timeout = Some(timeout))
    }

    /// How long to wait in all, however much progress comes and whatever holds the request back,
    /// in place of the connection's [`max_timeout`](linewire::Config::max_timeout). For a list it
    /// holds for each page.
    pub fn max_timeout(self, max_timeout: Duration) -> Self {
        self.edit(|draft| draft.options().max_timeout = Some(max_timeout))
    }

    /// Asks for progress, each report of which restarts the [`timeout`](Self::timeout).
    /// `callback` runs on the loop's thread, before the result is delivered, and
    /// must not block.
    pub fn on_progress(self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.edit(|draft| draft.options().on_progress = Some(Arc::new(Mutex::new(callback))))
    }

    /// Sets a member of the request's `_meta`.
    pub fn meta(self, key: &str, value: impl Into<Value>) -> Self {
        self.edit(|draft| draft.set_meta(key, &value.into()))
    }

    /// Makes this the retry of a request that ended in [`Error::InputRequired`]. Each answer goes
    /// under its question's key.
    ///
    /// ```
    /// # use linewire_mcp::{Client, Error, ToolResult};
    /// # fn deploy(client: &Client) -> Result<ToolResult, Error> {
    /// match client.call_tool("deploy", &()).wait() {
    ///     Err(Error::InputRequired(input)) => {
    ///         let answers = input.requests().map(|(key, _)| (key, serde_json::json!({"action": "decline"})));
    ///         client.call_tool("deploy", &()).answering(&input, answers).wait()
    ///     }
    ///     other => other,
    /// }
    /// # }
    /// ```
    pub fn answering<K: Into<String>>(
        mut self,
        input: &InputRequired,
        answers: impl IntoIterator<Item = (K, Value)>,
    ) -> Self {
        let answers = answers
            .into_iter()
            .map(|(key, answer)| (key.into(), answer));
        self.draft = self.draft.and_then(|mut draft| {
            answer(&mut draft, input, &answers.collect())?;
            Ok(draft)
        });
        self
    }

    /// Sends the request, and returns without waiting for its reply.
    ///
    /// A request that the server has no room for waits, and keeps its place in the order. So does one
    /// for a server that is being restarted. This blocks once the connection's
    /// [backlog](linewire::Config::backlog_limit) is full, or 16 MiB wait for a restart. `.await`
    /// never blocks.
    #[inline]
    pub fn send(self) -> Call<T> {
        let may_block = self.owner.lifecycle.runs.check_may_block().is_ok();
        let call = self.start(may_block);
        if let Stage::Queued(ticket) = &call.stage
            && may_block
        {
            ticket.wait_for_room();
        }
        call
    }

    /// Sends the request and blocks until it ends.
    pub fn wait(self) -> Result<T, Error> {
        self.owner.lifecycle.runs.check_may_block()?;
        block_on(self.start(true))
    }

    #[inline]
    fn start(self, may_block: bool) -> Call<T> {
        let mut call = Call {
            stage: Stage::Ended(None),
            draft: None,
            reader: self.reader,
            rounds: 0,
            fresh_starts: 0,
            held_since: None,
            canceller: None,
            owner: Arc::clone(self.owner),
        };
        match self.draft {
            Ok(draft) => call.draft.insert(draft).start_clock(),
            Err(error) => call.stage = Stage::Ended(Some(Box::new(error))),
        }
        match &call.draft {
            Some(draft) if may_block && !draft.wait_for_room(&call.owner.peer) => {
                call.stage = Stage::Ended(Some(Box::new(Error::FULL.not_sent())));
            }
            _ => call.post(may_block),
        }
        call
    }
}

/// Makes `draft` the retry that `input` asks for.
fn answer(
    draft: &mut Draft,
    input: &InputRequired,
    answers: &Map<String, Value>,
) -> Result<(), Error> {
    let answers = Some(answers).filter(|answers| !answers.is_empty());
    let answered = draft.set("inputResponses", answers);
    let answered = answered.and_then(|()| draft.set("requestState", input.state().as_ref()));
    answered.map_err(Error::unencodable)
}

impl<T: 'static> IntoFuture for CallBuilder<'_, T> {
    type Output = Result<T, Error>;
    type IntoFuture = Call<T>;

    fn into_future(self) -> Call<T> {
        self.start(false)
    }
}

impl<T> fmt::Debug for CallBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.draft.as_ref().map(|draft| &draft.method);
        f.debug_struct("CallBuilder")
            .field("method", &method)
            .finish_non_exhaustive()
    }
}

/// A request in flight: a future that runs on any executor. Dropping it cancels the request.
#[must_use = "dropping a request cancels it"]
pub struct Call<T> {
    // This is dropped first, so that the cancellation goes out before the client can close.
    stage: Stage,
    /// It is kept for the next page or round. It is `None` if the params could not be encoded.
    draft: Option<Draft>,
    reader: Reader<T>,
    rounds: u8,
    fresh_starts: u8,
    /// When a full backlog first refused it.
    held_since: Option<Instant>,
    canceller: Option<Canceller>,
    owner: Arc<Owner>,
}

enum Stage {
    Sent(Sent),
    /// It waits for a restarted server's handshake.
    Queued(Box<Ticket>),
    /// It waits for its next round.
    Paused(Delay),
    /// It may not block, and waits to look again for room in the backlog.
    Held(Delay),
    /// It has ended, with this error if that has not been returned yet.
    Ended(Option<Box<Error>>),
}

impl<T> Call<T> {
    /// Blocks until the request ends.
    #[inline]
    pub fn wait(self) -> Result<T, Error> {
        self.owner.lifecycle.runs.check_may_block()?;
        block_on(self)
    }

    /// A handle with which another thread can cancel this request while one waits for it.
    ///
    /// ```
    /// use linewire_mcp::{Client, Error, Server, Tool, linewire};
    /// use std::time::Duration;
    ///
    /// let server = Server::new("slow", "1.0.0").tool(Tool::new("nap", "Takes an hour"), |(), cx| {
    ///     cx.wait_cancelled(Duration::from_secs(3600));
    /// });
    /// let client = Client::builder("test", "1.0.0").connect_in_process(&server)?;
    ///
    /// let mut call = client.call_tool("nap", &()).send();
    /// let canceller = call.canceller();
    /// std::thread::spawn(move || canceller.cancel());
    /// assert!(matches!(call.wait(), Err(Error::Connection(linewire::Error::Cancelled))));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn canceller(&mut self) -> Canceller {
        let target = self.target();
        let canceller = self.canceller.get_or_insert_with(Canceller::new);
        canceller.follow(target, None);
        canceller.clone()
    }

    fn target(&self) -> Option<Target> {
        match &self.stage {
            Stage::Sent(sent) => Some(Target::Sent(sent.call.canceller())),
            Stage::Queued(ticket) => Some(Target::Queued(ticket.place.clone())),
            Stage::Paused(_) | Stage::Held(_) | Stage::Ended(_) => None,
        }
    }

    #[inline]
    fn post(&mut self, has_room: bool) {
        let Some(draft) = &self.draft else { return };
        self.stage = match self.owner.lifecycle.runs.send(draft, has_room) {
            Ok(Posted::Sent(sent)) => Stage::Sent(sent),
            Ok(Posted::Queued(ticket)) => Stage::Queued(ticket),
            Err(error) => Stage::Ended(Some(Box::new(error))),
        };
    }

    fn poll_stages(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
        loop {
            let has_reply = matches!(&self.stage, Stage::Sent(sent) if sent.call.is_finished());
            if let Some(canceller) = &self.canceller
                && canceller.follow(self.target(), Some(cx.waker()))
                && !has_reply
            {
                return Poll::Ready(Err(Error::CANCELLED));
            }
            match &mut self.stage {
                Stage::Sent(sent) => {
                    let reply = ready!(Pin::new(&mut sent.call).poll(cx)).map_err(Error::from);
                    let (run, is_modern) = (sent.run, sent.is_modern);
                    match self.read(reply, run, is_modern) {
                        Ok(Some(result)) => return Poll::Ready(Ok(result)),
                        Ok(None) => {}
                        Err(error) => self.recover(error)?,
                    }
                }
                Stage::Queued(ticket) => self.stage = Stage::Sent(ready!(ticket.poll(cx))?),
                Stage::Paused(pause) => {
                    ready!(Pin::new(pause).poll(cx));
                    self.post(false);
                }
                Stage::Held(pause) => {
                    ready!(Pin::new(pause).poll(cx));
                    // This checks the deadline, and pauses again unless there is room.
                    self.hold()?;
                    if self
                        .owner
                        .peer
                        .wait_until_calls_fit(None, Some(Duration::ZERO))
                    {
                        self.post(false);
                    }
                }
                Stage::Ended(error) => {
                    return Poll::Ready(Err(error.take().map_or(Error::CANCELLED, |error| *error)));
                }
            }
        }
    }

    /// Returns the result, or `None` once it has asked for the next page.
    #[inline]
    fn read(
        &mut self,
        reply: Result<Payload, Error>,
        run: u32,
        is_modern: bool,
    ) -> Result<Option<T>, Error> {
        let (lifecycle, mut departures) = (&self.owner.lifecycle, Departures::default());
        let next = match &mut self.reader {
            Reader::Whole(read) => Next::Done(read(reply?, &mut departures)?),
            Reader::Pages(pages) => pages.add(reply?, is_modern, &mut departures)?,
        };
        let draft = self.draft.as_mut().ok_or(Error::CANCELLED)?;
        lifecycle.settings.report_result(&draft.method, &departures);
        let cursor = match next {
            Next::Done(result) => return Ok(Some(result)),
            Next::Cursor(cursor) => cursor,
        };
        draft
            .set("cursor", Some(&cursor))
            .map_err(Error::unencodable)?;
        draft.start_clock();
        // A cursor means nothing to another run of the server.
        self.stage = Stage::Sent(lifecycle.runs.send_in(run, draft).ok_or(Error::CLOSED)?);
        Ok(None)
    }

    fn hold(&mut self) -> Result<(), Error> {
        let held_for = self.held_since.get_or_insert_with(Instant::now).elapsed();
        let is_overdue = match self.draft.as_ref().and_then(Draft::time_left) {
            Some(left) => left.is_zero(),
            None => held_for > self.owner.peer.max_timeout(),
        };
        if is_overdue {
            return Err(Error::FULL.not_sent());
        }
        self.stage = Stage::Held(Delay::new(FIRST_PAUSE));
        Ok(())
    }

    /// Makes the request again where that is safe and called for, and else returns `error`.
    #[cold]
    fn recover(&mut self, error: Error) -> Result<(), Error> {
        let Some(draft) = &mut self.draft else {
            return Err(error);
        };
        match (&error, &mut self.reader) {
            (Error::Connection(linewire::Error::Full), _) => return self.hold(),
            // A state with no question means "call again":
            // https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr
            (Error::InputRequired(input), _) if input.requests().next().is_none() => {
                let pause = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << self.rounds));
                if input.state().is_none() {
                    return Err(Error::unreadable(
                        "it asks for input, with no question and no state",
                    ));
                } else if self.rounds == MAX_ROUNDS {
                    return Err(error);
                } else if draft.time_left().is_some_and(|left| left <= pause) {
                    return Err(Error::Timeout);
                }
                answer(draft, input, &Map::new())?;
                (self.stage, self.rounds) = (Stage::Paused(Delay::new(pause)), self.rounds + 1);
            }
            (_, Reader::Pages(pages))
                if error.is_gone() && self.fresh_starts < MAX_FRESH_STARTS =>
            {
                if !pages.start_over() {
                    return Err(error);
                }
                self.fresh_starts += 1;
                draft
                    .set("cursor", None::<&()>)
                    .map_err(Error::unencodable)?;
                draft.start_clock();
                self.post(false);
            }
            _ => return Err(error),
        }
        Ok(())
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T, Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = ready!(self.poll_stages(cx));
        self.stage = Stage::Ended(None);
        Poll::Ready(outcome)
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
