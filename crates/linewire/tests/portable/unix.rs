//! What only Unix has: signals, `fork` and seccomp.

#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::thread;

use linewire::internal::{Item, LineReader};
use linewire::{Config, Connection, EventLoop, Kernel, Wire, serve_stdio};
use linewire_tests::message::request;
use linewire_tests::process::{Signal, piped, signal};
use linewire_tests::server::Server;
use linewire_tests::{NEVER, wait_for};

use crate::fixture::{self, serve};
use crate::support::start;

/// The servers that the tests here start.
pub fn act(role: &str) {
    match role {
        "loop" => {
            // SAFETY: it takes only numbers. A shell starts its background jobs with SIGINT ignored.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            let mut event_loop = EventLoop::new().unwrap();
            let connection = Connection::server(Config::new().grace_period(NEVER));
            event_loop.handle().close_on_signal().unwrap();
            event_loop.add(Wire::stdio().unwrap(), connection, serve);
            event_loop.run().unwrap();
        }
        "own handler" => {
            extern "C" fn leave(_: libc::c_int) {
                // SAFETY: `_exit` may be called in a signal handler.
                unsafe { libc::_exit(7) }
            }
            // SAFETY: the handler is safe in a signal.
            unsafe { libc::signal(libc::SIGTERM, leave as *const () as libc::sighandler_t) };
            serve_stdio(serve).unwrap();
        }
        "blocks signals" => {
            // SAFETY: all zeros are a valid set, and the calls only read and write that set.
            unsafe {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            }
            serve_stdio(serve).unwrap();
        }
        "ignores SIGURG" => {
            // SAFETY: it takes only numbers.
            unsafe { libc::signal(libc::SIGURG, libc::SIG_IGN) };
            serve_stdio(serve).unwrap();
        }
        "goes on" => {
            serve_stdio(serve).unwrap();
            eprintln!("served");
            thread::sleep(NEVER);
        }
        _ => panic!("no such role: {role}"),
    }
}

fn serving(role: &str) -> Server {
    let mut server = start(piped(fixture::command(role)));
    assert_eq!(server.ask(request(1, "echo", "[]")), "1 -> []");
    server
}

#[test]
fn a_signal_lets_running_calls_finish_and_ends_with_success() {
    for (role, sent) in [
        ("patient", Signal::TERM),
        ("loop", Signal::TERM),
        ("loop", Signal::INT),
    ] {
        let mut server = serving(role);
        server.send([request(2, "nap", "[300]")]);
        assert_eq!(server.ask(request(3, "echo", "[]")), "3 -> []");
        signal(server.process.id(), sent);
        assert_eq!(server.receive(), r#"2 -> "awake""#, "{role}");
        assert!(server.wait().success(), "{role}");
    }
}

#[test]
fn a_signal_after_the_end_of_the_input_cuts_the_grace_period_short() {
    for role in ["patient", "loop"] {
        let mut server = serving(role);
        server.send([request(2, "nap", "[3600000]"), request(3, "ask", "[]")]);
        assert_eq!(server.receive(), "1 question -");
        server.close_input();
        // Its question fails once it has seen the end of its input.
        assert_eq!(server.receive(), "3 -> false");
        signal(server.process.id(), Signal::TERM);
        assert_eq!(server.finish(), ["2 -> error -32603"], "{role}");
    }
}

#[test]
fn sigterm_ends_an_idle_server_however_long_it_has_served() {
    for calls in [0, 200] {
        let mut server = serving("server");
        (0..calls).for_each(|_| assert_eq!(server.ask(request(1, "echo", "[]")), "1 -> []"));
        signal(server.process.id(), Signal::TERM);
        assert!(server.wait().success());
    }
}

#[test]
fn another_thread_wakes_a_server_that_has_only_had_calls_for_a_while() {
    let mut random = fastrand::Rng::with_seed(1);
    for (role, variable) in [
        ("server", "UNUSED"),
        ("server", "LINEWIRE_PORTABLE_STDIO"),
        ("blocks signals", "UNUSED"),
        ("ignores SIGURG", "UNUSED"),
    ] {
        let mut command = piped(fixture::command(role));
        command.env(variable, "1");
        let mut server = start(command);
        for _ in 0..25 {
            for id in 0..random.u32(30..45) {
                assert_eq!(server.ask(request(id, "echo", "[]")), format!("{id} -> []"));
            }
            let params = format!("[{}]", random.u32(..200));
            let mut lines = [
                server.ask(request(1, "echo later", &params)),
                server.receive(),
            ];
            lines.sort();
            assert_eq!(lines, [format!("- later {params}"), "1 -> null".into()]);
        }
        server.finish_quietly();
    }
}

/// `/proc` shows the number of the system call in which each thread sleeps, and 0 is `read`.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_quiet_server_sleeps_in_its_read_and_still_takes_large_lines() {
    let mut server = serving("server");
    let threads = format!("/proc/{}/task", server.process.id());
    let is_in_read = |thread: std::fs::DirEntry| {
        let call = std::fs::read_to_string(thread.path().join("syscall"));
        call.is_ok_and(|call| call.starts_with("0 "))
    };
    for length in [20_000, 300_000] {
        linewire_tests::wait_until("a sleep in the read", || {
            let is_there = std::fs::read_dir(&threads)
                .unwrap()
                .flatten()
                .any(is_in_read);
            assert_eq!(server.ask(request(1, "echo", "[]")), "1 -> []");
            is_there
        });
        let params = format!(r#"["{}"]"#, "x".repeat(length));
        assert!(server.ask(request(1, "echo", &params)) == format!("1 -> {params}"));
    }
    server.finish_quietly();
}

#[test]
fn a_later_sigterm_kills_a_server_that_is_stuck() {
    let mut server = serving("server");
    server.send([request(2, "stall", "[]")]);
    assert_eq!(server.stderr.next().unwrap(), "stalling");
    let status = wait_for("the server to die", || {
        signal(server.process.id(), Signal::TERM);
        server.process.try_wait().unwrap()
    });
    assert_eq!(status.signal(), Some(libc::SIGTERM));
}

#[test]
fn a_programs_own_handler_for_sigterm_is_left_alone() {
    let mut server = serving("own handler");
    signal(server.process.id(), Signal::TERM);
    assert_eq!(server.wait().code(), Some(7));
}

#[test]
fn sigterm_kills_again_once_the_serving_is_over() {
    let mut server = serving("goes on");
    server.close_input();
    assert_eq!(server.stderr.next().unwrap(), "served");
    signal(server.process.id(), Signal::TERM);
    assert_eq!(server.wait().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_fork_cannot_change_a_line_that_its_parent_is_reading() {
    let mut reader = LineReader::new(64 * 1024, 1 << 20, Kernel::detect());
    reader.read_from(&mut &b"parent\nrest"[..]).unwrap();
    // SAFETY: the child neither allocates nor takes a lock, and leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            for _ in 0..100 {
                while reader.next_item().is_some() {}
                let _ = reader.read_from(&mut &[b'\n'; 4096][..]);
            }
            libc::_exit(0);
        }
        assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child);
    }
    assert!(matches!(reader.next_item(), Some(Item::Line(line)) if line.bytes() == b"parent"));
}

/// Makes each of these system calls kill the command's process, as seccomp(2) describes.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn forbid(command: &mut std::process::Command, calls: &[libc::c_long]) {
    use std::os::unix::process::CommandExt;

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    let step = |code: u32, k, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        steps.push(step(BPF_JMP | BPF_JEQ, call as u32, 1));
        steps.push(step(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0));
    }
    steps.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    // SAFETY: the closure only makes system calls, and `program` points at all of `steps`.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog {
                len: steps.len() as u16,
                filter: steps.as_mut_ptr(),
            };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_server_runs_under_a_filter_that_kills_on_unusual_system_calls() {
    use libc::{
        SYS_ftruncate, SYS_io_uring_setup, SYS_memfd_create, SYS_shmget, SYS_socket,
        SYS_socketpair, SYS_timerfd_create,
    };

    let mut command = piped(fixture::command("server"));
    let memory = [SYS_memfd_create, SYS_shmget, SYS_ftruncate];
    let others = [
        SYS_socket,
        SYS_socketpair,
        SYS_timerfd_create,
        SYS_io_uring_setup,
    ];
    forbid(&mut command, &[&memory[..], &others].concat());
    let mut server = start(command);
    for params in ["[]".into(), format!(r#"["{}"]"#, "x".repeat(300_000))] {
        assert!(server.ask(request(1, "echo", &params)) == format!("1 -> {params}"));
    }
    server.finish_quietly();

    let mut command = piped(fixture::command("server"));
    forbid(&mut command, &[libc::SYS_epoll_create1]);
    assert_eq!(Server::spawn(command).wait().signal(), Some(libc::SIGSYS));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn the_heap_of_a_host_is_trimmed_only_on_request() {
    use std::cell::Cell;
    use std::time::{Duration, Instant};

    thread_local!(static TRIMS: Cell<u32> = const { Cell::new(0) });

    // SAFETY: it takes the place of glibc's function, has its signature, and need do nothing.
    #[unsafe(no_mangle)]
    extern "C" fn malloc_trim(_: usize) -> libc::c_int {
        TRIMS.set(TRIMS.get() + 1);
        0
    }

    let line = request(1, "echo", format!(r#"["{}"]"#, "x".repeat(300_000))) + "\n";
    let asked = Config::new().release_memory(true);
    for (config, is_trimmed) in [(Config::new(), false), (asked, true)] {
        let (mut connection, mut input) = (Connection::server(config), line.as_bytes());
        let start = Instant::now();
        for seconds in 0..30 {
            if !input.is_empty() && connection.wants_read() {
                connection.read_from(&mut input).unwrap();
            }
            connection.process(&mut serve, start + Duration::from_secs(seconds));
            connection.write_to(&mut std::io::sink()).unwrap();
        }
        assert!(input.is_empty());
        assert_eq!(TRIMS.take() > 0, is_trimmed);
    }
}
