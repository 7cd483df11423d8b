//! Many children, many rounds and many deaths.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use linewire::{Config, EventLoop, Peer};
use linewire_tests::process::alone;
use linewire_tests::{PATIENCE, scaled};

use crate::support::host::{close_cleanly, launch};

const CHILDREN: usize = scaled(500);

/// Makes `left` calls, each when the last has been answered, and then closes.
fn call_in_turn(peer: Peer, child: usize, left: usize, answered: Arc<AtomicUsize>) {
    if left == 0 {
        return peer.close();
    }
    let next = peer.clone();
    peer.request("echo", &[child, left])
        .on_reply(move |outcome| {
            let is_right = outcome.is_ok_and(|result| result.text() == format!("[{child},{left}]"));
            answered.fetch_add(usize::from(is_right), Relaxed);
            call_in_turn(next, child, left - 1, answered);
        });
}

#[test]
fn five_hundred_children_on_one_thread_each_answer_a_hundred_calls() {
    alone(
        "scale::five_hundred_children_on_one_thread_each_answer_a_hundred_calls",
        || {
            #[cfg(unix)]
            {
                use rustix::process::{Resource::Nofile, getrlimit, setrlimit};
                let mut limit = getrlimit(Nofile);
                limit.current = Some(limit.maximum.map_or(4096, |most| most.min(4096)));
                setrlimit(Nofile, limit).unwrap();
            }
            #[cfg(target_os = "linux")]
            let threads = || linewire_tests::procfs::threads(std::process::id());
            #[cfg(target_os = "linux")]
            let before = threads();

            let (mut event_loop, answered) =
                (EventLoop::new().unwrap(), Arc::<AtomicUsize>::default());
            let launch = launch(&["serve"]).config(Config::new().timeout(3 * PATIENCE));
            let children: Vec<_> = (0..CHILDREN)
                .map(|_| event_loop.launch(&launch, ()).unwrap())
                .collect();
            #[cfg(target_os = "linux")]
            let (sender, during) = std::sync::mpsc::channel();
            #[cfg(target_os = "linux")]
            children[0]
                .peer()
                .request("ping", &())
                .on_reply(move |_| sender.send(threads()).unwrap());
            for (number, child) in children.iter().enumerate() {
                call_in_turn(child.peer().clone(), number, 100, answered.clone());
            }
            event_loop.run().unwrap();
            assert_eq!(answered.load(Relaxed), CHILDREN * 100);
            #[cfg(target_os = "linux")]
            assert_eq!(during.recv(), Ok(before));
            children.into_iter().for_each(close_cleanly);
        },
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_thousand_rounds_of_launch_and_close_leave_nothing_behind() {
    use linewire_tests::{procfs, wait_until};
    use rustix::process::{WaitId, WaitIdOptions, waitid};

    alone(
        "scale::a_thousand_rounds_of_launch_and_close_leave_nothing_behind",
        || {
            let us = std::process::id();
            let held = || (procfs::threads(us), procfs::descriptors(us));
            let (before, mut peers) = (held(), Vec::new());
            let (launch, missing) = (
                launch(&["serve"]),
                linewire::Launch::new(std::process::Command::new("/")),
            );
            for round in 0..scaled(1000) {
                let child = launch.start(()).unwrap();
                if round % 2 == 0 {
                    assert_eq!(child.peer().call::<String>("ping", &()).unwrap(), "pong");
                }
                // A handle that is kept holds nothing of the OS's.
                peers.push(child.peer().clone());
                if round % 5 == 0 {
                    drop(child)
                } else {
                    close_cleanly(child)
                }
                missing.start(()).unwrap_err();
            }
            wait_until("the threads and descriptors to go", || held() == before);
            let any = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            assert_eq!(
                waitid(WaitId::All, any).err(),
                Some(rustix::io::Errno::CHILD)
            );
        },
    );
}

#[cfg(unix)]
#[test]
fn with_the_server_killed_at_a_thousand_moments_every_call_ends_once_and_rightly() {
    use std::os::unix::process::ExitStatusExt;
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use linewire::{Error, Restart};

    use crate::support::host::{Log, Seen};

    let policy = Restart::new(u32::MAX).backoff(Duration::ZERO, Duration::ZERO);
    let (child, log) = Log::start(&launch(&["serve"]).restart(policy));
    let (mut random, (sender, ends)) = (fastrand::Rng::with_seed(3), channel());
    let (mut answered, mut failed) = (0, 0);
    for round in 1..=scaled(1000) as u32 {
        let (server, calls) = (child.process().id().unwrap(), random.usize(20..80));
        let (kill_at, mut ended) = (random.usize(..calls), Vec::new());
        for number in 0..calls {
            let longest = if random.u8(..12) == 0 { 200_000 } else { 500 };
            let text = "x".repeat(random.usize(..longest));
            let (expected, sender) = (format!(r#"[{round},{number},"{text}"]"#), sender.clone());
            let method = random
                .choice(["echo", "echo/deferred", "echo/thread"])
                .unwrap();
            child
                .peer()
                .request(method, &(round, number, text))
                .on_reply(move |outcome| {
                    sender
                        .send((
                            round,
                            number,
                            outcome.map(|result| result.text() == expected),
                        ))
                        .unwrap();
                });
            if number == kill_at {
                ended.extend(
                    (0..random.usize(..=number)).map(|_| ends.recv_timeout(PATIENCE).unwrap()),
                );
                linewire_tests::process::kill(server);
            }
        }
        ended.extend((ended.len()..calls).map(|_| ends.recv_timeout(PATIENCE).unwrap()));
        ended.sort_by_key(|&(_, number, _)| number);
        for (expected, (of_round, number, outcome)) in ended.into_iter().enumerate() {
            assert_eq!((of_round, number), (round, expected));
            match outcome {
                Ok(true) => answered += 1,
                Err(Error::Exited(exit)) if exit.status().unwrap().signal() == Some(9) => {
                    failed += 1
                }
                other => panic!("call {number} of round {round}: {other:?}"),
            }
        }
        let mut events = std::iter::repeat_with(|| log.next());
        let cut_off = Seen::Problem(linewire::Problem::CutOff);
        assert_eq!(
            events.find(|seen| *seen != cut_off),
            Some(Seen::Exited(None, Some(Duration::ZERO)))
        );
        log.expect([Seen::Started(round)]);
    }
    assert!(
        answered > scaled(1000) && failed > scaled(1000),
        "{answered} and {failed}"
    );
    close_cleanly(child);
}

#[cfg(target_os = "linux")]
#[test]
fn raw_children_share_one_thread_and_take_four_descriptors_each() {
    use linewire_tests::{procfs, wait_until};

    alone(
        "scale::raw_children_share_one_thread_and_take_four_descriptors_each",
        || {
            let us = std::process::id();
            let held = || (procfs::threads(us), procfs::descriptors(us));
            let before = held();
            let children = [(); 20].map(|()| launch(&["drain"]).start_raw().unwrap());
            assert_eq!(held(), (before.0 + 1, before.1 + 2 + 4 * 20));
            children[0].1.terminate();
            let exit = children[0].1.wait_gone(linewire_tests::PATIENCE).unwrap();
            assert_eq!(exit.status().unwrap().code(), None);
            drop(children);
            wait_until("the thread and the descriptors to go", || held() == before);
        },
    );
}
