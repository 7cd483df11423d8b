//! Whatever stdin, stdout and stderr are, and whoever shares them.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use linewire_tests::message::{ping, request, result};
use linewire_tests::process::wait_until_idle;
use linewire_tests::server::{Lines, Server};
use linewire_tests::stream::{Ends, KINDS, Kind, is_nonblocking, terminal};
use rustix::io::ioctl_fionbio;

use crate::support::{serve, start};

/// Selects the way of macOS on Linux.
const PORTABLE: &str = "LINEWIRE_PORTABLE_STDIO";

/// Small and large messages pass, and the idle server sleeps.
#[track_caller]
fn exercise(server: &mut Server) {
    server.sync();
    let params = format!(r#"["{}"]"#, "x".repeat(300_000));
    server.send([request(1, "echo", &params), request(2, "echo/thread", "[]")]);
    assert!(server.line() == result(1, &params));
    assert_eq!(server.receive(), "2 -> []");
    wait_until_idle(server.process.id());
    server.sync();
}

#[test]
fn pipes_sockets_named_pipes_and_terminals_work_in_any_pair() {
    for (input_kind, output_kind) in KINDS.into_iter().flat_map(|a| KINDS.map(|b| (a, b))) {
        for nonblocking in [false, true] {
            eprintln!("{input_kind:?} to {output_kind:?}, non-blocking: {nonblocking}");
            let (input, output) = (input_kind.input(), output_kind.output());
            ioctl_fionbio(&input.theirs, nonblocking).unwrap();
            ioctl_fionbio(&output.theirs, nonblocking).unwrap();
            let mut server = Server::on(serve(&[]), input, output);
            exercise(&mut server);
            server.finish_quietly();
        }
    }
}

#[test]
fn one_socket_serves_both_directions() {
    for nonblocking in [false, true] {
        let (ours, theirs) = UnixStream::pair().unwrap();
        theirs.set_nonblocking(nonblocking).unwrap();
        let ends = || Ends::new(ours.try_clone().unwrap(), theirs.try_clone().unwrap());
        let mut server = Server::on(serve(&[]), ends(), ends());
        drop(theirs);
        exercise(&mut server);
        server.send([request(3, "sleep", "[50]")]);
        ours.shutdown(Shutdown::Write).unwrap();
        assert_eq!(server.finish(), [r#"3 -> "awake""#]);
    }
}

#[test]
fn regular_files_are_used_from_where_they_stand() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    let lines =
        |line: &dyn Fn(u32) -> String| (0..5000).map(|id| line(id) + "\n").collect::<String>();
    fs::write(&input, format!("read already\n{}", lines(&|id| ping(id)))).unwrap();
    let (mut stdin, mut stdout) = (File::open(&input).unwrap(), File::create(&output).unwrap());
    stdin.seek(SeekFrom::Start(13)).unwrap();
    stdout.write_all(b"written already\n").unwrap();
    let mut command = serve(&[]);
    command.stdin(stdin).stdout(stdout);
    Server::spawn(command).finish_quietly();
    let expected = format!("written already\n{}", lines(&|id| result(id, r#""pong""#)));
    assert!(fs::read_to_string(&output).unwrap() == expected);
}

#[test]
fn the_null_device_and_files_cost_nothing_while_idle() {
    let mut command = serve(&[]);
    command.stdin(Stdio::null());
    Server::spawn(command).finish_quietly();
    for stdout in [Stdio::null(), tempfile::tempfile().unwrap().into()] {
        let mut command = serve(&[]);
        command.stdout(stdout);
        let mut server = Server::spawn(command);
        server.send([request(1, "blob", "[3000000]"), request(2, "print", "[]")]);
        assert_eq!(server.stderr.next().unwrap(), "noise from Rust");
        wait_until_idle(server.process.id());
        server.finish_quietly();
    }
}

#[test]
fn a_terminal_as_a_shell_leaves_it_ends_at_ctrl_d() {
    let Ends { ours, theirs } = terminal(false);
    let ends = || Ends::new(ours.try_clone().unwrap(), theirs.try_clone().unwrap());
    let mut command = serve(&[]);
    command.stderr(theirs.try_clone().unwrap());
    let mut server = Server::on(command, ends(), ends());
    server.send([request(1, "print", "[]")]);
    let shown: Vec<_> = server.output.by_ref().take(5).collect();
    assert_eq!(
        shown[1], "noise from Rust\r",
        "a terminal shows prints, though it is the wire"
    );
    assert_eq!(shown[4], result(1, true) + "\r");
    server.input.write_all(b"\x04").unwrap();
    assert!(server.wait().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_packet_mode_pipe_strands_and_loses_nothing() {
    use rustix::pipe::{PipeFlags, pipe_with};

    let (reader, writer) = pipe_with(PipeFlags::DIRECT | PipeFlags::CLOEXEC).unwrap();
    let mut server = Server::on(serve(&[]), Ends::new(writer, reader), Kind::Pipe.output());
    // The subprocess keeps the server from reading, so that the packets wait together.
    server.send([request(0, "print", "[]")]);
    (1..=10).for_each(|id| server.send([ping(id)]));
    assert_eq!(server.receive(), "0 -> true");
    (1..=10).for_each(|id| assert_eq!(server.receive(), format!(r#"{id} -> "pong""#)));
    // What a read has no room for of a packet is gone, and these do not divide the ring.
    let params = format!(r#"["{}"]"#, "x".repeat(200_000));
    let line = request(11, "echo", &params) + "\n";
    line.as_bytes()
        .chunks(3000)
        .for_each(|packet| server.input.write_all(packet).unwrap());
    let echo = server.line();
    assert!(echo == result(11, params), "{} bytes came back", echo.len());
    server.finish_quietly();
}

#[test]
fn streams_that_are_also_stderr_never_become_nonblocking() {
    for (kind, is_portable) in KINDS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (input, output) = (kind.input(), kind.output());
        let shared = [&input.theirs, &output.theirs].map(|fd| fd.try_clone().unwrap());
        let mut command = serve(&[]);
        command.stderr(output.theirs.try_clone().unwrap());
        if is_portable {
            command.env(PORTABLE, "1");
        }
        let mut server = Server::on(command, input, output);
        exercise(&mut server);
        assert!(
            !shared.iter().any(is_nonblocking),
            "{kind:?}, during the run"
        );
        server.send([request(1, "exit", "[0]")]);
        assert!(server.wait().success());
        assert!(
            !shared.iter().any(is_nonblocking),
            "{kind:?}, after the run"
        );
    }
}

#[test]
fn prints_and_diagnostics_are_dropped_where_stderr_is_the_wire() {
    let noisy = [
        "oops".into(),
        request(1, "print", "[]"),
        request(2, "panic", "[]"),
    ];
    let answers = ["null -> error -32700", "1 -> true", "2 -> error -32603"];
    for kind in [Kind::Pipe, Kind::Socket, Kind::NamedPipe] {
        let (output, mut command) = (kind.output(), serve(&[]));
        command.stderr(output.theirs.try_clone().unwrap());
        let mut server = Server::on(command, kind.input(), output);
        server.send(&noisy);
        assert_eq!(server.finish(), answers, "{kind:?}");
    }
    let (file, mut command) = (tempfile::NamedTempFile::new().unwrap(), serve(&[]));
    let copy = || file.as_file().try_clone().unwrap();
    command.stdout(copy()).stderr(copy());
    let mut server = Server::spawn(command);
    server.send(&noisy);
    server.finish_quietly();
    server.output = Lines::new(file.reopen().unwrap());
    assert_eq!(server.finish(), answers);
}

fn fill(fd: &OwnedFd) {
    ioctl_fionbio(fd, true).unwrap();
    for size in [4096, 1] {
        while rustix::io::write(fd, &vec![b'.'; size]).is_ok() {}
    }
    ioctl_fionbio(fd, false).unwrap();
}

#[test]
fn diagnostics_never_block_the_wire_or_the_exit() {
    let (stderr, mut command) = (Kind::Pipe.output(), serve(&[]));
    fill(&stderr.theirs);
    command.stderr(stderr.theirs);
    let mut server = Server::spawn(command);
    for _ in 0..50 {
        server.send(["junk"; 100]);
        (0..100).for_each(|_| assert_eq!(server.receive(), "null -> error -32700"));
        server.sync();
    }
    server.finish_quietly();
}

#[test]
fn diagnostics_go_to_stderr_at_a_limited_rate() {
    let mut server = start(&[]);
    server.send(["junk"; 2000]);
    assert_eq!(server.finish().len(), 100);
    let logged: Vec<_> = server.stderr.by_ref().collect();
    assert!(logged[0].starts_with("linewire: line 1 (byte 0): ") && logged[0].ends_with(": junk"));
    assert!(logged.len() < 1000, "{}", logged.len());
}

#[cfg(target_os = "linux")]
#[test]
fn pipes_are_widened_for_large_lines_and_return_to_their_first_size() {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

    let (input, output) = (Kind::Pipe.input(), Kind::Pipe.output());
    let Ok(chosen) = fcntl_setpipe_size(&input.ours, 1 << 20) else {
        return writeln!(std::io::stderr(), "skipped: this user may not widen a pipe").unwrap();
    };
    let pipes = [&input, &output].map(|ends| ends.ours.try_clone().unwrap());
    let widths = || pipes.each_ref().map(|it| fcntl_getpipe_size(it).unwrap());
    let first = widths();
    let mut server = Server::on(serve(&[]), input, output);
    linewire_tests::wait_until("the widest pipes", || {
        server.send([request(
            1,
            "echo",
            format!(r#"["{}"]"#, "x".repeat(2 << 20)),
        )]);
        server.line();
        widths() == [chosen, 1 << 20]
    });
    linewire_tests::wait_until("the first sizes", || widths() == first);
    drop(pipes);
    server.finish_quietly();
}

#[cfg(target_os = "linux")]
#[test]
fn linux_changes_no_flag_of_stdin_or_stdout() {
    for kind in KINDS {
        let (input, output) = (kind.input(), kind.output());
        let shared = [&input.theirs, &output.theirs].map(|fd| fd.try_clone().unwrap());
        let mut server = Server::on(serve(&[]), input, output);
        server.sync();
        assert!(!shared.iter().any(is_nonblocking), "{kind:?}");
    }
}

#[test]
fn the_portable_way_needs_no_thread_and_restores_the_flags_at_any_exit() {
    let one_socket = || {
        let input = Kind::Socket.input();
        let output = Ends::new(
            input.ours.try_clone().unwrap(),
            input.theirs.try_clone().unwrap(),
        );
        (input, output)
    };
    let pair = |kind: Kind| (kind.input(), kind.output());
    for (input, output, ends_by_eof) in [
        (pair(Kind::Pipe), true),
        (pair(Kind::Pipe), false),
        (pair(Kind::Socket), true),
        (one_socket(), false),
    ]
    .map(|((input, output), eof)| (input, output, eof))
    {
        let shared = [&input.theirs, &output.theirs].map(|fd| fd.try_clone().unwrap());
        let mut command = serve(&[]);
        command.env(PORTABLE, "1");
        let mut server = Server::on(command, input, output);
        server.sync();
        // The second thread is the fixture's own watchdog.
        #[cfg(target_os = "linux")]
        assert_eq!(linewire_tests::procfs::threads(server.process.id()), 2);
        exercise(&mut server);
        assert!(shared.iter().all(is_nonblocking));
        if ends_by_eof {
            server.close_input();
        } else {
            server.send([request(1, "exit", "[0]")]);
        }
        assert!(server.wait().success());
        assert!(!shared.iter().any(is_nonblocking));
    }
}

#[test]
fn panics_are_answered_and_reported_though_nobody_reads_stderr() {
    for (kind, backtrace) in [(Kind::Pipe, "0"), (Kind::Pipe, "1"), (Kind::Socket, "0")] {
        let (stderr, mut command) = (kind.output(), serve(&[]));
        command
            .stderr(stderr.theirs)
            .env("RUST_BACKTRACE", backtrace);
        let mut server = Server::spawn(command);
        for _ in 0..1000 {
            assert_eq!(server.ask(request(2, "panic", "[]")), "2 -> error -32603");
        }
        server.finish_quietly();
        assert!(Lines::new(stderr.ours).any(|line| line.contains("panicked at")));
    }
}
