//! loom's check of wake-ups, which save a system call unless the loop is asleep.

use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Poll, Token};

use super::wakeups::Wakeups;

#[test]
fn a_wake_up_is_collected_or_interrupts_the_sleep() {
    loom::model(|| {
        let mut poll = Poll::new().unwrap();
        let wakeups = Arc::new(Wakeups::new(poll.registry()).unwrap());
        let senders = [1, 2].map(|token| {
            let wakeups = wakeups.clone();
            loom::thread::spawn(move || wakeups.send(Token(token)))
        });
        let (mut early, mut late) = (Vec::new(), Vec::new());
        wakeups.prepare_to_sleep();
        wakeups.take(&mut early);
        let mut events = Events::with_capacity(1);
        poll.poll(&mut events, Some(Duration::ZERO)).unwrap();

        let sleeps = wakeups.prepare_to_sleep();
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
        poll.poll(&mut events, Some(Duration::ZERO)).unwrap();
        wakeups.take(&mut late);
        assert_eq!(early.len() + late.len(), 2);
        assert!(
            !sleeps || late.is_empty() || !events.is_empty(),
            "slept through a wake-up"
        );
    });
}
