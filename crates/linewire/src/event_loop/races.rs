//! loom's check of the bell, which saves a system call unless the loop is asleep.

use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Poll, Token};

use super::watch::Bell;

#[test]
fn a_ring_is_collected_or_interrupts_the_sleep() {
    loom::model(|| {
        let mut poll = Poll::new().unwrap();
        let bell = Arc::new(Bell::new(poll.registry()).unwrap());
        let ringers = [1, 2].map(|token| {
            let bell = bell.clone();
            loom::thread::spawn(move || bell.ring(Token(token)))
        });
        let (mut early, mut late) = (Vec::new(), Vec::new());
        bell.prepare_to_sleep();
        bell.wake_up(&mut early);
        let mut events = Events::with_capacity(1);
        poll.poll(&mut events, Some(Duration::ZERO)).unwrap();

        let sleeps = bell.prepare_to_sleep();
        ringers
            .into_iter()
            .for_each(|ringer| ringer.join().unwrap());
        poll.poll(&mut events, Some(Duration::ZERO)).unwrap();
        bell.wake_up(&mut late);
        assert_eq!(early.len() + late.len(), 2);
        assert!(
            !sleeps || late.is_empty() || !events.is_empty(),
            "slept through a ring"
        );
    });
}
