//! A server and a client, each on the real loop, over wires with seeded faults: short reads and
//! writes, `EINTR`, `EAGAIN`, spurious wake-ups and `EPIPE`.

mod ends;

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, io, thread};

use fastrand::Rng;

use self::ends::{faulty, in_memory};
use crate::{Config, Connection, Error, EventLoop, Handler, Peer, Request, Responder, Wire};

const PATIENCE: Duration = Duration::from_secs(120);
const CALLS: usize = 40;

type Join = fn() -> [Wire; 2];

const WIRES: &[(&str, Join)] = &[
    ("memory", in_memory),
    ("threads", || pipes(Wire::from_blocking)),
    #[cfg(unix)]
    ("pipes", || pipes(Wire::from_fds)),
    #[cfg(unix)]
    ("socket", || {
        let (one, other) = std::os::unix::net::UnixStream::pair().unwrap();
        [one, other].map(|socket| Wire::from_socket(socket).unwrap())
    }),
];

fn pipes(join: fn(io::PipeReader, io::PipeWriter) -> io::Result<Wire>) -> [Wire; 2] {
    let (there, back) = (io::pipe().unwrap(), io::pipe().unwrap());
    [
        join(there.0, back.1).unwrap(),
        join(back.0, there.1).unwrap(),
    ]
}

/// Runs `test` on every kind of wire with a few seeds, or as many as `LINEWIRE_FAULT_SEEDS` says.
fn for_each_seed(test: impl Fn([Wire; 2], &mut Rng)) {
    let seeds = env::var("LINEWIRE_FAULT_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seeds {
        for (name, join) in WIRES {
            println!("seed {seed} over {name}");
            test(join(), &mut Rng::with_seed(seed));
        }
    }
}

/// Starts a loop on a thread, and gives what its `run` will return.
fn start(
    wire: Wire,
    connection: Connection,
    handler: impl Handler + Send + 'static,
) -> Receiver<io::Result<()>> {
    let (ended, end) = mpsc::channel();
    thread::spawn(move || {
        let mut event_loop = EventLoop::new().unwrap();
        event_loop.add(wire, connection, handler);
        let _ = ended.send(event_loop.run());
    });
    end
}

/// Echoes params: on the loop, or from a worker that reports progress first.
fn echo_server() -> impl Handler + Send {
    let (queue, jobs) = mpsc::channel::<Responder>();
    thread::spawn(move || {
        for responder in jobs {
            let _ = responder.context().notify("working", &());
            let params = responder.params().cloned();
            responder.reply(&params);
        }
    });
    move |request: Request<'_>| {
        if request.method() == "inline" {
            let params = request.params();
            return request.reply(&params);
        }
        let queue = queue.clone();
        request.defer(move |responder| queue.send(responder).unwrap());
    }
}

/// Sends calls from a few bytes to more than a pipe holds, and counts those that came back.
/// The rest must have failed because the wire broke.
fn exchange(peer: &Peer, random: &mut Rng) -> usize {
    let (outcomes, outcome) = mpsc::channel();
    for number in 0..CALLS {
        let len = random
            .choice([0, 0, 10, 100, 100, 1000, 5000, 70_000])
            .unwrap();
        let text = format!("{number}ab\\\"é{{]").repeat(len / 8);
        let (params, outcomes) = ((number, text), outcomes.clone());
        let call = peer.request(if random.bool() { "inline" } else { "deferred" }, &params);
        let wanted = serde_json::to_string(&params).unwrap();
        call.on_reply(move |reply| {
            outcomes
                .send(reply.map(|raw| raw.text() == wanted))
                .unwrap();
        });
    }
    let outcomes = (0..CALLS).map(|_| outcome.recv_timeout(PATIENCE).expect("a call hangs"));
    let came_back = outcomes.filter(|outcome| match outcome {
        Ok(true) => true,
        Err(Error::Closed | Error::BadReply(crate::Problem::CutOff)) => false,
        Err(Error::Rpc(error)) if error.message().contains("cut off") => false,
        other => panic!("a reply was damaged: {other:?}"),
    });
    came_back.count()
}

/// Gives the number of calls that came back. Both loops must end without an error.
fn session([near, far]: [Wire; 2], random: &mut Rng, budgets: [usize; 2]) -> usize {
    // No deadline may stand in for a wake-up that was lost.
    let config = Config::new()
        .ring_size(4096)
        .output_limit(random.choice([1, 10_000, 1 << 20]).unwrap())
        .running_limit(4)
        .timeout(Duration::MAX)
        .grace_period(Duration::MAX)
        .flush_timeout(Duration::MAX);
    let (client, server) = (
        Connection::client(config.clone()),
        Connection::server(config),
    );
    let peer = client.peer().clone();
    let ends = [
        start(faulty(near, random, budgets[0]), client, ()),
        start(faulty(far, random, budgets[1]), server, echo_server()),
    ];
    let came_back = exchange(&peer, random);
    peer.close();
    for end in ends {
        end.recv_timeout(PATIENCE).expect("a loop hangs").unwrap();
    }
    came_back
}

#[test]
fn passing_faults_cost_no_message() {
    for_each_seed(|wires, random| assert_eq!(session(wires, random, [usize::MAX; 2]), CALLS));
}

#[test]
fn a_broken_pipe_at_any_byte_ends_every_call_and_both_loops() {
    for_each_seed(|wires, random| {
        let mut budgets = [random.usize(..40 * CALLS), usize::MAX];
        random.shuffle(&mut budgets);
        assert!(session(wires, random, budgets) < CALLS);
    });
}
