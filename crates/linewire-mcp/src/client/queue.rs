//! Requests that wait for a restarted server's handshake, in the order in which they were made.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use linewire::internal::{lock, unpoisoned};

use super::draft::Draft;
use super::error::Error;

/// The bytes of waiting requests at which [`Queue::wait_for_room`] blocks.
const LIMIT: usize = 16 << 20;
/// What a waiting request costs beyond its text, in bytes and rounded up.
const OVERHEAD: usize = 512;

/// A request that has left.
pub(super) struct Sent {
    pub call: linewire::Call,
    /// The run of the server that it went to.
    pub run: u32,
    pub is_modern: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    places: Mutex<Places>,
    has_room: Condvar,
}

#[derive(Default)]
struct Places {
    next_key: u64,
    waiting: BTreeMap<u64, Waiting>,
    /// The cost of all that is in `waiting`.
    bytes: usize,
    /// Outcomes that their tickets have not collected yet.
    settled: BTreeMap<u64, Result<Sent, Error>>,
}

struct Waiting {
    draft: Draft,
    deadline: Option<Instant>,
    waker: Option<Waker>,
}

impl Queue {
    pub fn push(self: &Arc<Self>, draft: Draft, max_wait: Duration) -> Ticket {
        let deadline = Instant::now().checked_add(max_wait);
        let mut places = lock(&self.places);
        places.next_key += 1;
        places.bytes += draft.size() + OVERHEAD;
        let key = places.next_key;
        places.waiting.insert(
            key,
            Waiting {
                draft,
                deadline,
                waker: None,
            },
        );
        Ticket {
            place: Place {
                queue: Arc::clone(self),
                key,
            },
            deadline,
            timer: None,
        }
    }

    /// Blocks while the queue is past its limit, but not past `deadline`.
    fn wait_for_room(&self, deadline: Option<Instant>) {
        let timeout = deadline.map_or(Duration::MAX, |at| {
            at.saturating_duration_since(Instant::now())
        });
        let waited = (self.has_room)
            .wait_timeout_while(lock(&self.places), timeout, |places| places.bytes > LIMIT);
        drop(unpoisoned(waited));
    }

    /// Ends the wait of every request, in order, with what `settle` makes of it. The caller wakes
    /// the wakers once it holds no lock, since waking can run an executor's code.
    #[must_use]
    pub fn settle_all(&self, mut settle: impl FnMut(&Draft) -> Result<Sent, Error>) -> Vec<Waker> {
        let (mut places, now, mut wakers) = (lock(&self.places), Instant::now(), Vec::new());
        for (key, waiting) in mem::take(&mut places.waiting) {
            let outcome = match waiting.deadline {
                Some(deadline) if deadline <= now => Err(Error::Timeout.not_sent()),
                _ => settle(&waiting.draft),
            };
            places.settled.insert(key, outcome);
            wakers.extend(waiting.waker);
        }
        places.bytes = 0;
        self.has_room.notify_all();
        wakers
    }
}

/// Where in the queue a request stands.
#[derive(Clone)]
pub(super) struct Place {
    queue: Arc<Queue>,
    key: u64,
}

impl Place {
    /// Takes the request out of the queue, or cancels it if it has left.
    pub fn withdraw(&self) {
        let mut places = lock(&self.queue.places);
        let (waiting, settled) = (
            places.waiting.remove(&self.key),
            places.settled.remove(&self.key),
        );
        if let Some(waiting) = &waiting {
            places.bytes -= waiting.draft.size() + OVERHEAD;
            self.queue.has_room.notify_all();
        }
        // A draft holds the caller's callback, whose `Drop` must not run under the lock.
        drop(places);
        drop((waiting, settled));
    }
}

/// The caller's side of a waiting request. Dropping it withdraws the request.
pub(super) struct Ticket {
    pub place: Place,
    deadline: Option<Instant>,
    timer: Option<futures_timer::Delay>,
}

impl Ticket {
    /// Blocks while the queue is past its limit, for as long as this request may wait.
    pub fn wait_for_room(&self) {
        self.place.queue.wait_for_room(self.deadline);
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Sent, Error>> {
        let is_overdue = self.deadline.is_some_and(|deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            let timer = self
                .timer
                .get_or_insert_with(|| futures_timer::Delay::new(left));
            left.is_zero() || std::pin::Pin::new(timer).poll(cx).is_ready()
        });
        let mut places = lock(&self.place.queue.places);
        if let Some(outcome) = places.settled.remove(&self.place.key) {
            return Poll::Ready(outcome);
        }
        match places.waiting.get_mut(&self.place.key) {
            None => Poll::Ready(Err(Error::CANCELLED)),
            // `settle_all` checks the same deadline, so the request can no longer leave.
            Some(_) if is_overdue => Poll::Ready(Err(Error::Timeout.not_sent())),
            Some(waiting) => {
                waiting.waker = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.place.withdraw();
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use super::*;
    use crate::client::wait::block_on;

    fn push(queue: &Arc<Queue>, max_wait: Duration) -> Ticket {
        queue.push(Draft::new("ping", |_| Ok(())).unwrap(), max_wait)
    }

    #[test]
    fn withdrawn_requests_are_not_sent_and_do_not_pile_up() {
        let queue = Arc::default();
        (0..1000).for_each(|_| drop(push(&queue, Duration::MAX)));
        assert_eq!(lock(&queue.places).bytes, 0);
        drop(queue.settle_all(|_| panic!("a withdrawn request was sent")));
    }

    #[test]
    fn a_request_that_has_failed_or_is_overdue_is_not_sent_to_a_later_run() {
        let queue = Arc::default();
        let mut failed = push(&queue, Duration::MAX);
        drop(queue.settle_all(|_| Err(Error::CLOSED)));
        let mut overdue = push(&queue, Duration::ZERO);
        drop(queue.settle_all(|_| panic!("it was sent")));
        assert!(matches!(
            block_on(poll_fn(|cx| failed.poll(cx))),
            Err(Error::Connection(_))
        ));
        assert!(matches!(
            block_on(poll_fn(|cx| overdue.poll(cx))),
            Err(Error::NotSent(_))
        ));
    }

    #[test]
    fn a_sender_waits_while_the_queue_is_past_its_limit() {
        let queue: Arc<Queue> = Arc::default();
        let mut tickets =
            Vec::from_iter((0..LIMIT / OVERHEAD).map(|_| push(&queue, Duration::MAX)));
        let (began, max_wait) = (Instant::now(), Duration::from_millis(30));
        push(&queue, max_wait).wait_for_room();
        assert!(began.elapsed() >= max_wait);

        let last = push(&queue, Duration::MAX);
        let sender = std::thread::spawn(move || last.wait_for_room());
        tickets.truncate(tickets.len() / 2);
        sender.join().unwrap();
    }
}
