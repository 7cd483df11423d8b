//! The client's side: a host that makes calls, cancels some, and checks how each one ends.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use fastrand::Rng;
use linewire_mcp::{Call, Change, Client, Error, RpcError, Subscription, ToolResult};

use crate::end::Alarm;
use crate::ledger::{self, GRACE_PERIOD, News, STALL, TOPICS};
use crate::tools::{Ending, NAMES, Order};

/// About the most bytes in the arguments of a call, and in its result.
pub const LARGEST: usize = 3000;

pub struct Host {
    pub client: Client,
    pub open: Vec<OpenCall>,
    subscription: Subscription,
    news_alarm: Arc<Alarm>,
    made: usize,
}

pub struct OpenCall {
    pub order: Order,
    call: Call<ToolResult>,
    alarm: Arc<Alarm>,
    earliest_timeout: Duration,
    was_cancelled: bool,
}

impl Host {
    pub fn new(client: Client, subscription: Subscription) -> Self {
        Self {
            client,
            open: Vec::new(),
            subscription,
            news_alarm: Arc::default(),
            made: 0,
        }
    }

    pub fn call(&mut self, random: &mut Rng) {
        let sizes = [0, 0, 100, LARGEST];
        let endings = [
            Ending::Reply,
            Ending::Reply,
            Ending::Reply,
            Ending::Fail,
            Ending::Panic,
            Ending::Ask,
        ];
        let order = Order {
            tag: self.made,
            stages: random.u8(..4),
            ending: random.choice(endings).unwrap(),
            reply_size: random.choice(sizes).unwrap(),
            padding: "x".repeat(random.choice(sizes).unwrap()),
        };
        self.made += 1;
        let name = NAMES[random.choice([0, 1, 2, 2, 2, 3, 3]).unwrap()];
        let timeout = Duration::from_millis(random.choice([100, 60_000, 60_000]).unwrap());
        ledger::note(format_args!(
            "call {} is made: {name}, {:?}, {timeout:?}",
            order.tag, order.ending
        ));
        let mut call = self.client.call_tool(name, &order).timeout(timeout);
        if random.bool() {
            call = call.on_progress(|_| {});
        }
        self.open.push(OpenCall {
            call: call.send(),
            order,
            alarm: Arc::default(),
            earliest_timeout: ledger::with(|ledger| ledger.now) + timeout,
            was_cancelled: false,
        });
    }

    /// Cancels a call in either way: by its canceller, or by dropping it.
    pub fn cancel(&mut self, random: &mut Rng) {
        let Some(index) = random.choice(0..self.open.len()) else {
            return;
        };
        let open = &mut self.open[index];
        ledger::note(format_args!("call {} is cancelled", open.order.tag));
        if random.bool() {
            open.was_cancelled = true;
            open.call.canceller().cancel();
        } else {
            self.open.remove(index);
        }
    }

    /// Polls what has been woken, and says whether there was any.
    pub fn poll(&mut self) -> bool {
        let mut polled = false;
        self.open.retain_mut(|open| {
            let Some(waker) = open.alarm.take() else {
                return true;
            };
            polled = true;
            let outcome = Pin::new(&mut open.call).poll(&mut Context::from_waker(&waker));
            outcome.map(|outcome| open.check(&outcome)).is_pending()
        });
        if let Some(waker) = self.news_alarm.take() {
            polled = true;
            while let Poll::Ready(Ok(change)) =
                pin!(self.subscription.recv()).poll(&mut Context::from_waker(&waker))
            {
                let topic = match &change {
                    Change::ResourceUpdated(uri) => uri,
                    _ => TOPICS[0],
                };
                ledger::with(|ledger| ledger.advance(topic, News::Written, News::Heard));
            }
        }
        polled
    }
}

impl OpenCall {
    /// A call must end for a cause that has happened.
    fn check(&self, outcome: &Result<ToolResult, Error>) {
        let Order { tag, ending, .. } = self.order;
        ledger::with(|ledger| {
            let has_run = ledger.runs.contains_key(&tag);
            // A tool on the loop takes its place in the queue only once it has a question.
            let has_only_asked = ending == Ending::Ask && ledger.runs.get(&tag) == Some(&1);
            let is_past_grace = ledger
                .ending_since
                .is_some_and(|since| ledger.now >= since + GRACE_PERIOD);
            let (situation, has_cause) = match outcome {
                Ok(result) if result.text() == self.order.text() => match result.is_error() {
                    false => ("a result", matches!(ending, Ending::Reply | Ending::Ask)),
                    true => ("a failure", ending == Ending::Fail),
                },
                Ok(result) => {
                    let may_go_unanswered = result.text().contains("never sent")
                        || ledger.is_disturbed
                        || ledger.now >= Duration::from_secs(600);
                    (
                        "an unanswered question",
                        result.is_error() && ending == Ending::Ask && may_go_unanswered,
                    )
                }
                Err(Error::Rpc(error)) if error.message().contains("panicked") => (
                    "a panic",
                    ending == Ending::Panic && error.code() == RpcError::INTERNAL_ERROR,
                ),
                // A server refuses a call only after it has been stuck for seconds, or as it ends.
                Err(Error::Rpc(error)) if error.message().contains("never ran") => {
                    ledger.refused.insert(tag);
                    (
                        "a refusal",
                        (!has_run || has_only_asked) && (ledger.now >= STALL || is_past_grace),
                    )
                }
                Err(Error::Rpc(error)) if error.message().contains("shut down") => {
                    ("an abandoned call", is_past_grace)
                }
                Err(Error::Rpc(error)) if error.message().contains("cut off") => (
                    "a request that was cut off",
                    ledger.is_disturbed && !has_run,
                ),
                Err(Error::InputRequired(_)) => ("a question", ending == Ending::Ask),
                Err(Error::Timeout) => ("a timeout", ledger.now >= self.earliest_timeout),
                Err(Error::Connection(linewire::Error::Cancelled)) => {
                    ("a cancellation", self.was_cancelled)
                }
                Err(Error::Connection(linewire::Error::BadReply(linewire::Problem::CutOff))) => {
                    ("a reply that was cut off", ledger.is_disturbed)
                }
                Err(Error::Connection(linewire::Error::Closed) | Error::NotSent(_)) => {
                    ("a call lost with its connection", ledger.is_disturbed)
                }
                Err(_) => ("another error", false),
            };
            ledger.note(format_args!("call {tag} ended with {situation}"));
            ledger.require(
                has_cause,
                format_args!("call {tag} ended for no cause with {outcome:?}"),
            );
            ledger.reached.insert(situation);
        });
    }
}
