//! Requests that wait for a restarted server's handshake, in the order in which they were made.

use std::sync::{Arc, Mutex, Weak};

use linewire::Call;

use super::Error;
use super::draft::Draft;
use crate::lock;

struct Place {
    draft: Option<Draft>,
    outcome: Option<Result<Call, Error>>,
}

/// A request's place in the queue. Dropping it withdraws the request, or cancels its call.
pub(super) struct Ticket(Arc<Mutex<Place>>);

impl Ticket {
    /// The call, or why there is none; `None` if the request still waits.
    pub fn redeem(self) -> Option<Result<Call, Error>> {
        lock(&self.0).outcome.take()
    }
}

#[derive(Default)]
pub(super) struct Queue(Mutex<Vec<Weak<Mutex<Place>>>>);

impl Queue {
    pub fn push(&self, draft: Draft) -> Ticket {
        let place = Arc::new(Mutex::new(Place {
            draft: Some(draft),
            outcome: None,
        }));
        let mut places = lock(&self.0);
        if places.len() == places.capacity() {
            places.retain(|place| place.strong_count() > 0);
            // Twice the room keeps this sweep rare.
            let kept = places.len();
            places.reserve(kept);
        }
        places.push(Arc::downgrade(&place));
        Ticket(place)
    }

    pub fn flush(&self, send: impl Fn(Draft) -> Call) {
        self.settle(|place| place.draft.take().map(&send).map(Ok));
    }

    pub fn fail(&self, error: &Error) {
        self.settle(|_| Some(Err(error.clone())));
    }

    fn settle(&self, outcome: impl Fn(&mut Place) -> Option<Result<Call, Error>>) {
        let places = std::mem::take(&mut *lock(&self.0));
        for place in places.iter().filter_map(Weak::upgrade) {
            let place = &mut *lock(&place);
            place.outcome = outcome(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft() -> Draft {
        Draft::new("ping", Default::default())
    }

    #[test]
    fn withdrawn_requests_are_not_sent_and_do_not_pile_up() {
        let queue = Queue::default();
        (0..1000).for_each(|_| drop(queue.push(draft())));
        assert!(lock(&queue.0).len() < 10);
        queue.flush(|_| panic!("a withdrawn request was sent"));
    }

    #[test]
    fn a_request_that_has_failed_is_not_sent_to_a_later_run() {
        let queue = Queue::default();
        let ticket = queue.push(draft());
        queue.fail(&Error::Timeout);
        queue.flush(|_| panic!("a failed request was sent"));
        assert!(matches!(ticket.redeem(), Some(Err(Error::Timeout))));
    }
}
