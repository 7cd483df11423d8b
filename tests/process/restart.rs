//! A server that dies is started again, as its policy says.

use std::time::{Duration, Instant};

use linewire::Restart;
use linewire_tests::{NEVER, PATIENCE};

use crate::support::host::{Log, Seen, close, close_cleanly, code, exit_of, launch};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[test]
fn a_restart_is_announced_and_the_same_peer_goes_on() {
    let (child, log) =
        Log::start(&launch(&["serve"]).restart(Restart::new(1).backoff(ms(5), ms(5))));
    let (first, held) = (
        child.process().id(),
        child.peer().request("hold", &()).send(),
    );
    assert_eq!(
        code(&exit_of(child.peer().call::<()>("exit", &[3]))),
        Some(3)
    );
    assert_eq!(code(&exit_of(held.wait())), Some(3));
    log.expect([Seen::Exited(Some(3), Some(ms(5))), Seen::Started(1)]);
    assert_eq!(
        child.peer().call::<[u8; 0]>("held", &()).unwrap(),
        [0; 0],
        "a call was sent again"
    );
    assert_ne!(child.process().id(), first);
    close_cleanly(child);
    log.expect([Seen::Exited(Some(0), None), Seen::Closed]);
}

#[test]
fn nothing_that_was_queued_for_a_dead_server_reaches_the_next() {
    let policy = Restart::new(1).backoff(ms(0), ms(0));
    let (child, log) = Log::start(&launch(&["peek", "exit=3"]).restart(policy));
    let large = child.peer().request("work", &["x".repeat(2 << 20)]).send();
    log.expect([Seen::Exited(Some(3), Some(ms(0))), Seen::Started(1)]);
    assert_eq!(exit_of(large.wait()).stderr_tail(), "some input\n");
    assert_eq!(close(child).stderr_tail(), "no input\n");
}

#[test]
fn restarts_back_off_and_stop_at_the_cap() {
    let (policy, start) = (Restart::new(3).backoff(ms(20), ms(50)), Instant::now());
    let (child, log) = Log::start(&launch(&["log=boom", "exit=3"]).restart(policy));
    for (restarts, delay) in [(1, 20), (2, 40), (3, 50)] {
        log.expect([
            Seen::Exited(Some(3), Some(ms(delay))),
            Seen::Started(restarts),
        ]);
    }
    log.expect([Seen::Exited(Some(3), None), Seen::Closed]);
    assert!(start.elapsed() >= ms(110));
    assert_eq!(
        child.process().wait_gone(PATIENCE).unwrap().stderr_tail(),
        "boom\n"
    );
}

#[test]
fn during_the_backoff_calls_fail_at_once_and_close_does_not_wait() {
    let (child, log) =
        Log::start(&launch(&["exit=3"]).restart(Restart::new(1).backoff(NEVER, NEVER)));
    log.expect([Seen::Exited(Some(3), Some(NEVER))]);
    assert_eq!(
        code(&exit_of(child.peer().call::<()>("work", &()))),
        Some(3)
    );
    assert_eq!(child.process().wait_gone(ms(20)), None);
    assert_eq!(code(&close(child)), Some(3));
    log.expect([Seen::Closed]);
}

#[cfg(unix)]
#[test]
fn a_restart_that_cannot_start_counts_as_a_death_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = crate::support::fixture(&["read", "exit=3"]);
    command.current_dir(&folder);
    let policy = Restart::new(2).backoff(ms(1), ms(1));
    let (child, log) = Log::start(&linewire::Launch::new(command).restart(policy));
    folder.close().unwrap();
    child.peer().notify("go", &()).unwrap();
    log.expect([
        Seen::Exited(Some(3), Some(ms(1))),
        Seen::Exited(None, Some(ms(1))),
    ]);
    log.expect([Seen::Exited(None, None), Seen::Closed]);
    assert!(close(child).to_string().contains("cannot start"));
}

#[test]
fn a_restart_on_demand_needs_no_policy_and_lets_the_old_process_finish() {
    let (child, log) = Log::start(&launch(&["echo"]));
    for restarts in 1..=3 {
        let call = child.peer().request("echo", &[restarts]).send();
        child.process().restart();
        assert_eq!(call.wait().unwrap().text(), format!("[{restarts}]"));
        log.expect([Seen::Exited(Some(0), Some(ms(0))), Seen::Started(restarts)]);
    }
    close_cleanly(child);
}

#[test]
fn a_restart_on_demand_cuts_a_backoff_short() {
    let policy = Restart::new(1).backoff(NEVER, NEVER);
    let (child, log) = Log::start(&launch(&["exit=3"]).restart(policy));
    log.expect([Seen::Exited(Some(3), Some(NEVER))]);
    child.process().restart();
    log.expect([Seen::Started(1), Seen::Exited(Some(3), None), Seen::Closed]);
}

#[test]
fn a_failed_run_is_never_healthy_and_the_policy_goes_on() {
    let policy = Restart::new(2)
        .backoff(ms(1), ms(9))
        .healthy_after(Duration::from_nanos(1));
    let (child, log) = Log::start(&launch(&["hang"]).restart(policy));
    for (delay, next) in [
        (Some(ms(1)), Seen::Started(1)),
        (Some(ms(2)), Seen::Started(2)),
        (None, Seen::Closed),
    ] {
        child.process().fail_run();
        assert!(matches!(log.next(), Seen::Exited(_, after) if after == delay));
        log.expect([next]);
    }
}

#[cfg(unix)]
#[test]
fn a_restart_that_is_slow_to_start_holds_up_no_other_child() {
    use std::io::{Read, Write};
    use std::os::unix::process::CommandExt;

    // The new process reports that it has been forked, and waits for leave to run its program.
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut command = crate::support::fixture(&["exit=3"]);
    #[allow(unsafe_code)]
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || {
            (&theirs).write_all(b".")?;
            (&theirs).read_exact(&mut [0])
        });
    }
    let thread = linewire::LoopThread::new().unwrap();
    let sound = thread.launch(&launch(&["echo"]), ()).unwrap();
    ours.write_all(b".").unwrap();
    let policy = Restart::new(1).backoff(ms(0), ms(0));
    let crashing = thread
        .launch(&linewire::Launch::new(command).restart(policy), ())
        .unwrap();
    ours.read_exact(&mut [0; 2]).unwrap();
    let (reply, replied) = std::sync::mpsc::channel();
    sound
        .peer()
        .request("echo", &[7])
        .on_reply(move |it| reply.send(it.is_ok()).unwrap());
    let outcome = replied.recv_timeout(PATIENCE);
    ours.write_all(b".").unwrap();
    assert_eq!(outcome, Ok(true));
    assert_eq!(
        code(&crashing.process().wait_gone(PATIENCE).unwrap()),
        Some(3)
    );
    close_cleanly(sound);
}
