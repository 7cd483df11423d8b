//! Children that write too much, or read too little.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use linewire::{Config, Diagnostic, Error, Handler, LoopThread, Notification, RpcError};
use linewire_tests::message::notification;
use linewire_tests::{NEVER, wait_until};

use crate::support::host::{Log, Seen, close, close_cleanly, exit_of, launch, launch_deaf, say};

#[test]
fn stderr_never_blocks_and_a_bounded_tail_is_kept() {
    let (steps, total) = (
        ["log-bytes=262144", "log=end", "echo"],
        Arc::new(AtomicUsize::new(0)),
    );
    let counted = total.clone();
    let with_callback = launch(&steps)
        .stderr_tail_limit(100)
        .on_stderr(move |bytes| {
            counted.fetch_add(bytes.len(), Relaxed);
        });
    for (launch, limit) in [(launch(&steps), 8192), (with_callback, 100)] {
        let child = launch.start(()).unwrap();
        child.peer().call::<()>("work", &()).unwrap();
        assert_eq!(close(child).stderr_tail(), "e".repeat(limit - 4) + "end\n");
    }
    assert_eq!(total.load(Relaxed), 262_144 + 4);
}

#[test]
fn ten_thousand_calls_before_any_reply_do_not_deadlock() {
    let child = launch(&["echo"])
        .config(Config::new().timeout(NEVER))
        .start(())
        .unwrap();
    let params = |n| (n, "x".repeat(1024));
    let calls: Vec<_> = (0..10_000)
        .map(|n| child.peer().request("echo", &params(n)).send())
        .collect();
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(
            call.wait().unwrap().decode::<(usize, String)>().unwrap(),
            params(n)
        );
    }
    close_cleanly(child);
}

#[test]
fn calls_past_the_backlog_limit_slow_their_sender_and_all_arrive() {
    let config = Config::new().backlog_limit(1 << 20);
    let child = launch(&["serve"]).config(config).start(()).unwrap();
    let params = ["x".repeat(100_000)];
    let send = |_| child.peer().request("echo/thread", &params).send();
    for call in Vec::from_iter((0..81).map(send)) {
        assert!(call.wait().unwrap().decode::<[String; 1]>().unwrap() == params);
    }
    close_cleanly(child);
}

#[test]
fn an_error_that_is_passed_on_leaves_out_the_stderr_of_the_child() {
    let child = launch(&["read", "log=token", "exit=3"]).start(()).unwrap();
    let error = child.peer().call::<()>("work", &()).unwrap_err();
    assert!(!error.to_string().contains("token"));
    assert!(!RpcError::from(error.clone()).message().contains("token"));
    assert!(exit_of::<()>(Err(error)).to_string().contains("token"));
}

#[test]
fn timeouts_and_close_cover_a_stuck_write() {
    let child = launch_deaf(&["hang"]).start(()).unwrap();
    let large = ["x".repeat(2 << 20)];
    let call = |timeout| child.peer().request("work", &large).timeout(timeout).send();
    let stuck = call(NEVER);
    assert!(matches!(
        call(Duration::from_millis(50)).wait(),
        Err(Error::Timeout)
    ));
    let peer = child.peer().clone();
    let blocked = std::thread::spawn(move || peer.notify("more", &()));
    let exit = close(child);
    assert!(!exit.status().unwrap().success());
    assert_eq!(exit_of(stuck.wait()), exit);
    assert!(blocked.join().unwrap().is_err());
}

#[test]
fn a_client_whose_output_is_full_refuses_calls_and_goes_on_reading() {
    let steps = [
        "read",
        "sleep=100",
        &say(notification("still", "[]")),
        "hang",
    ];
    let (child, log) =
        Log::start(&launch_deaf(&steps).config(Config::new().backlog_limit(1 << 20)));
    child.peer().notify("go", &()).unwrap();
    let _stuck = child.peer().request("work", &["x".repeat(4 << 20)]).send();
    let waits = child
        .peer()
        .request("work", &())
        .timeout(Duration::from_millis(50));
    assert!(matches!(waits.send().wait(), Err(Error::Full)));
    let hasty = child.peer().clone().nonblocking();
    assert!(matches!(hasty.call::<()>("work", &()), Err(Error::Full)));
    log.expect([Seen::Notification("still".into())]);
    close(child);
}

#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Handler for Count {
    fn notification(&mut self, _: Notification<'_>) {
        self.0.fetch_add(1, Relaxed);
    }

    fn diagnostic(&mut self, _: &Diagnostic) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn children_that_flood_or_stall_do_not_starve_the_others() {
    let thread = LoopThread::new().unwrap();
    let counts = [(); 3].map(|()| Count::default());
    let logged = counts[2].0.clone();
    let floods = [
        launch_deaf(&[format!("flood={}", notification("tick", "[]"))]),
        launch_deaf(&["flood=a line of a log that should have gone to stderr"]),
        launch_deaf(&["flood-log"]).on_stderr(move |_| _ = logged.fetch_add(1, Relaxed)),
    ];
    let floods = floods
        .iter()
        .zip(&counts)
        .map(|(launch, count)| thread.launch(launch, count.clone()));
    let mut others: Vec<_> = floods.map(Result::unwrap).collect();
    let stalled = thread
        .launch(
            &launch_deaf(&["write={\"result\":", "hang"]),
            Count::default(),
        )
        .unwrap();
    let _stuck = stalled
        .peer()
        .request("work", &["x".repeat(2 << 20)])
        .send();
    others.push(stalled);

    let sound = thread.launch(&launch(&["echo"]), ()).unwrap();
    for n in 0..5 {
        let before = counts.each_ref().map(|count| count.0.load(Relaxed));
        let all_moved = || {
            counts
                .iter()
                .zip(before)
                .all(|(count, before)| count.0.load(Relaxed) > before)
        };
        wait_until("each flood to be read", all_moved);
        assert_eq!(sound.peer().call::<[u32; 1]>("echo", &[n]).unwrap(), [n]);
    }
    close_cleanly(sound);
    others.into_iter().for_each(|child| drop(close(child)));
}
