//! The ways to call, and how a call ends without a reply.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use linewire::{Config, Connection, Error, Kernel, Raw};
use linewire_tests::message::{cancel, notification, progress, request, result};
use linewire_tests::{NEVER, PATIENCE};
use serde_json::{Value, json};

use crate::support::host::{close_cleanly, expect, launch, say};

/// An executor with nothing of a runtime, which polls only when it has been woken.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Ring(mpsc::Sender<()>);
    impl Wake for Ring {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let (sender, woken) = mpsc::channel();
    let (waker, mut future) = (Waker::from(Arc::new(Ring(sender))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv_timeout(PATIENCE).unwrap(),
        }
    }
}

#[test]
fn calls_block_or_are_awaited_or_call_back_from_any_thread() {
    let child = launch(&["serve"]).start(()).unwrap();
    let peer = child.peer();
    let calls = |thread: u32| {
        for n in 0..50 {
            let (params, text) = ((thread, n), format!("[{thread},{n}]"));
            let awaited = peer.request("echo/thread", &params).send();
            let (sender, called_back) = mpsc::channel();
            peer.request("echo/thread", &params)
                .on_reply(move |outcome| sender.send(outcome.unwrap().text().to_owned()).unwrap());
            assert_eq!(peer.call::<(u32, u32)>("echo", &params).unwrap(), params);
            assert_eq!(block_on(awaited).unwrap().text(), text);
            assert_eq!(called_back.recv_timeout(PATIENCE).unwrap(), text);
        }
    };
    thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || calls(thread)))));
    child.process().stop();
    assert!(block_on(child.process().gone()).status().unwrap().success());
}

#[test]
fn replies_are_matched_by_id_and_errors_tell_their_kind() {
    let child = launch(&["serve"]).start(()).unwrap();
    let peer = child.peer();
    let held = peer.request("hold", &()).send();
    assert!(matches!(peer.call::<Value>("nope", &()), Err(Error::Rpc(e)) if e.code() == -32601));
    assert!(matches!(
        peer.call::<u8>("ping", &()),
        Err(Error::Decode(_))
    ));
    let malformed = Raw::new("[1,]", Kernel::detect());
    assert!(matches!(
        peer.call::<Value>("echo", &malformed),
        Err(Error::Encode(_))
    ));
    assert!(!held.is_finished());
    peer.call::<()>("release", &()).unwrap();
    assert_eq!(held.wait().unwrap().text(), r#""released""#);
    let peer = peer.clone();
    close_cleanly(child);
    assert!(matches!(
        peer.call::<Value>("ping", &()),
        Err(Error::Exited(_))
    ));
}

#[test]
fn a_callback_that_blocks_or_panics_does_not_stop_the_loop() {
    let child = launch(&["serve"]).start(()).unwrap();
    let ((sender, inner), peer) = (mpsc::channel(), child.peer().clone());
    child.peer().request("ping", &()).on_reply(move |_| {
        sender.send(peer.call::<String>("ping", &())).unwrap();
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(matches!(
        inner.recv_timeout(PATIENCE).unwrap(),
        Err(Error::WouldDeadlock)
    ));
    assert_eq!(child.peer().call::<String>("ping", &()).unwrap(), "pong");
    close_cleanly(child);
}

#[test]
fn a_timeout_or_a_dropped_call_sends_a_cancellation_unless_told_not_to() {
    let steps = [1, 2, 3]
        .map(|id| ["read".into(), expect(cancel(id))])
        .concat();
    let last = [
        "read".into(),
        "read".into(),
        say(result(5, 0)),
        "expect-eof".into(),
    ];
    let soon = Duration::from_millis(20);
    let config = Config::new().timeout(soon);
    let child = launch(&[&steps[..], &last].concat())
        .config(config)
        .start(())
        .unwrap();
    let call = || child.peer().request("work", &());
    assert!(matches!(call().send().wait(), Err(Error::Timeout)));
    let start = Instant::now();
    assert!(matches!(
        call().timeout(5 * soon).send().wait(),
        Err(Error::Timeout)
    ));
    assert!(start.elapsed() >= 5 * soon);
    drop(call().timeout(NEVER).send());
    assert!(matches!(
        call().cancel_silently().send().wait(),
        Err(Error::Timeout)
    ));
    call().timeout(NEVER).send().wait().unwrap();
    close_cleanly(child);
}

/// On a clock of the test's own, which no load can upset.
#[test]
fn progress_extends_a_timeout_up_to_the_maximum() {
    let seconds = Duration::from_secs;
    let mut client =
        Connection::client(Config::new().timeout(seconds(10)).max_timeout(seconds(25)));
    let send = |token| {
        client
            .peer()
            .request("work", &json!({"_meta": {"progressToken": token}}))
            .send()
    };
    let calls = ["silent", "once", "always"].map(send);
    let (start, mut ended_at) = (Instant::now(), [None; 3]);
    for second in 0..30 {
        let token = if second == 7 {
            r#""once""#
        } else {
            r#""always""#
        };
        client
            .read_from(&mut (progress(token, second) + "\n").as_bytes())
            .unwrap();
        client.process(&mut (), start + seconds(second.into()));
        for (call, ended_at) in calls.iter().zip(&mut ended_at) {
            *ended_at = ended_at.or(call.is_finished().then_some(second));
        }
    }
    assert_eq!(ended_at, [10, 17, 25].map(Some));
    assert!(
        calls
            .into_iter()
            .all(|call| matches!(call.wait(), Err(Error::Timeout)))
    );
}

#[test]
fn progress_from_a_real_server_keeps_a_call_alive_up_to_the_maximum() {
    let child = launch(&["serve"]).start(()).unwrap();
    child.peer().call::<String>("ping", &()).unwrap();
    let (timeout, maximum, start) = (
        Duration::from_secs(2),
        Duration::from_secs(3),
        Instant::now(),
    );
    let endless = json!({"steps": 1_000_000, "_meta": {"progressToken": 1}});
    let call = child
        .peer()
        .request("ticks", &endless)
        .timeout(timeout)
        .max_timeout(maximum);
    assert!(matches!(
        call.on_progress(|_| ()).send().wait(),
        Err(Error::Timeout)
    ));
    assert!(start.elapsed() >= maximum);
    close_cleanly(child);
}

#[test]
fn what_one_thread_sends_arrives_in_order_even_when_close_follows_at_once() {
    let lines = [
        notification("a", "[1]"),
        request(1, "b", "[2]"),
        notification("c", "[3]"),
    ];
    let steps = [
        &lines.map(expect)[..],
        &["expect-eof".into(), say(result(1, 5))],
    ]
    .concat();
    let child = launch(&steps).start(()).unwrap();
    child.peer().notify("a", &[1]).unwrap();
    let call = child.peer().request("b", &[2]).send();
    child.peer().notify("c", &[3]).unwrap();
    close_cleanly(child);
    assert_eq!(call.wait().unwrap().text(), "5");
}
