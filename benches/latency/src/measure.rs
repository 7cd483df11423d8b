//! What is measured. The contenders take short turns, so that the machine's drift hits all alike.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, io, thread};

use linewire_tests::procfs::resident;
use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::caller::{Caller, Protocol};

const CAT: &str = "`cat`";
const OURS: &str = "linewire";
const SMALL: usize = 40;
const LARGE: usize = 1 << 20;
const TURNS: usize = 16;
const ROUND_TRIPS_A_TURN: usize = 400;
const STEADY_CALLS_A_TURN: usize = 1000;
const PERIOD: Duration = Duration::from_micros(50);
const IDLE_CONNECTIONS: usize = 5000;

/// The CPUs that the client and the servers run on.
#[derive(Clone, Copy)]
struct Cpus {
    client: usize,
    server: usize,
}

/// A server's process, which is killed when this is dropped.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Measures everything once, and prints the figures.
pub fn round(mcp_server: Option<&str>) -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut cpus = (0..CpuSet::MAX_CPU)
        .rev()
        .filter(|&cpu| allowed.is_set(cpu));
    let (Some(server), Some(client)) = (cpus.next(), cpus.next()) else {
        return Err(io::Error::other("this benchmark needs two CPUs"));
    };
    let two = Cpus { client, server };
    round_trips(
        "Round trip, one core",
        Cpus {
            client: server,
            server,
        },
        mcp_server,
    )?;
    round_trips("Round trip, two cores", two, mcp_server)?;
    steady_calls(two)?;
    idle_memory(two)
}

fn round_trips(row: &str, cpus: Cpus, mcp_server: Option<&str>) -> io::Result<()> {
    let mut portable = ours("--serve")?;
    portable.env("LINEWIRE_PORTABLE_STDIO", "1");
    let mut contenders = vec![
        (CAT, Command::new("cat"), Protocol::Mirror),
        (OURS, ours("--serve")?, Protocol::Plain),
        ("linewire, macOS path", portable, Protocol::Plain),
    ];
    contenders.extend(mcp_server.map(|it| ("linewire, MCP tool", Command::new(it), Protocol::Mcp)));
    let mut running = Vec::new();
    for (name, command, protocol) in contenders {
        running.push((name, start(command, protocol, cpus)?, Vec::new()));
    }
    for _ in 0..TURNS {
        for (_, (_, caller), times) in &mut running {
            for _ in 0..ROUND_TRIPS_A_TURN {
                times.push(caller.call()?);
            }
        }
    }
    for (name, _, mut times) in running {
        print_quantile(row, name, &mut times, 0.5);
    }
    Ok(())
}

fn steady_calls(cpus: Cpus) -> io::Result<()> {
    let (_cat, cat) = start(Command::new("cat"), Protocol::Mirror, cpus)?;
    let (_alone, alone) = start(ours("--serve")?, Protocol::Plain, cpus)?;
    let (_shared, shared, [mut large_alone, large]) = start_with_large_callers(cpus)?;
    let mut large = large.spinning()?;
    let (mut cat, mut alone, mut shared) = (cat.spinning()?, alone.spinning()?, shared.spinning()?);
    let mut times: [Vec<Duration>; 4] = Default::default();
    for _ in 0..TURNS {
        times[0].extend(cat.call_steadily(STEADY_CALLS_A_TURN, PERIOD, None)?);
        times[1].extend(alone.call_steadily(STEADY_CALLS_A_TURN, PERIOD, None)?);
        times[2].extend(shared.call_steadily(STEADY_CALLS_A_TURN, PERIOD, Some(&mut large))?);
        for _ in 0..4 {
            times[3].push(large_alone.call()?);
        }
    }
    for (label, share) in [("p99", 0.99), ("p99.9", 0.999)] {
        let row = format!("20,000 calls a second, {label}");
        print_quantile(&row, CAT, &mut times[0], share);
        print_quantile(&row, OURS, &mut times[1], share);
    }
    print_quantile("Beside 1 MiB calls, p99", OURS, &mut times[2], 0.99);
    print_quantile("One 1 MiB call", OURS, &mut times[3], 0.5);
    Ok(())
}

/// The growth of the server's resident memory, a moment after the last connection has had its call.
fn idle_memory(cpus: Cpus) -> io::Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit)?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    let mut command = ours("--listen")?;
    command.arg(&path);
    let (server, _stdio) = start(command, Protocol::Plain, cpus)?;
    let before = resident(server.0.id());
    let mut sockets = Vec::new();
    for _ in 0..IDLE_CONNECTIONS {
        let socket = UnixStream::connect(&path)?;
        caller_on(&socket, 20_000)?.call()?;
        sockets.push(socket);
    }
    thread::sleep(Duration::from_millis(100));
    let growth = resident(server.0.id()).saturating_sub(before);
    println!(
        "Idle memory a connection\t{OURS}\t{}",
        growth / sockets.len()
    );
    Ok(())
}

fn ours(flag: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(flag);
    Ok(command)
}

/// Starts a server on its CPU, and warms it up.
fn start(mut command: Command, protocol: Protocol, cpus: Cpus) -> io::Result<(Server, Caller)> {
    let ((input, stdout), (stdin, output)) = (io::pipe()?, io::pipe()?);
    pin(cpus.server)?;
    let server = Server(command.stdin(stdin).stdout(stdout).spawn()?);
    pin(cpus.client)?;
    // The command holds the server's ends of the pipes, which would hide a crash.
    drop(command);
    let mut caller = Caller::new(input, output, protocol, SMALL)?;
    for _ in 0..ROUND_TRIPS_A_TURN {
        caller.call()?;
    }
    Ok((server, caller))
}

/// Starts a server with two further connections, for large calls. They are pipes because a virtual
/// machine can take milliseconds to supply the large pages that a socket's buffers are made of.
fn start_with_large_callers(cpus: Cpus) -> io::Result<(Server, Caller, [Caller; 2])> {
    let pipes = [(io::pipe()?, io::pipe()?), (io::pipe()?, io::pipe()?)];
    let mut command = ours("--pipes")?;
    for ((stdin, _), (_, stdout)) in &pipes {
        let ends = [stdin.as_raw_fd(), stdout.as_raw_fd()];
        command.args(ends.map(|fd| format!("/proc/{}/fd/{fd}", std::process::id())));
    }
    let (server, small) = start(command, Protocol::Plain, cpus)?;
    let [first, second] =
        pipes.map(|((_, output), (input, _))| Caller::new(input, output, Protocol::Plain, LARGE));
    Ok((server, small, [first?, second?]))
}

fn caller_on(socket: &UnixStream, size: usize) -> io::Result<Caller> {
    Caller::new(
        socket.try_clone()?,
        socket.try_clone()?,
        Protocol::Plain,
        size,
    )
}

/// Keeps this thread, and the processes that it starts from now on, on one CPU.
fn pin(cpu: usize) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(None, &set)?)
}

fn print_quantile(row: &str, column: &str, times: &mut [Duration], share: f64) {
    let (_, time, _) = times.select_nth_unstable((times.len() as f64 * share) as usize);
    println!("{row}\t{column}\t{}", time.as_nanos());
}
