//! The schedule: which part of the world moves at each step, and how a run ends.

use std::cell::RefCell;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::Context;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use linewire::{Config, Connection};
use linewire_mcp::{Change, Client, Filter, Revision, Server, ServerEvent, Task, Tool};
use serde_json::json;

use crate::end::{Alarm, End};
use crate::host::{Host, LARGEST};
use crate::ledger::{self, GRACE_PERIOD, Ledger, News, STALL, Side, TOPICS};
use crate::pipe::Pipe;
use crate::tools;

const CUTS: [usize; 6] = [1, 7, 100, 1000, usize::MAX, usize::MAX];
/// The largest limit that a run gives to any queue, in bytes.
const LARGEST_QUEUE: usize = 8192;
const RING_SIZE: usize = 4096;
const MOST_RUNNING: usize = 4;
/// How many pooled handlers can be in the middle of their work at once.
const WORKERS: usize = 3;
/// No run needs nearly this many rounds to come to rest.
const MOST_ROUNDS: usize = 50_000;

/// Something that can be slow or stall by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Actor {
    Loop(Side),
    Reader(Side),
    Writer(Side),
    Worker,
    Runtime,
    Host,
}

const ACTORS: [Actor; 9] = [
    Actor::Writer(Side::Client),
    Actor::Reader(Side::Server),
    Actor::Loop(Side::Server),
    Actor::Worker,
    Actor::Runtime,
    Actor::Writer(Side::Server),
    Actor::Reader(Side::Client),
    Actor::Loop(Side::Client),
    Actor::Host,
];

struct World {
    random: Rng,
    epoch: Instant,
    /// These are indexed by `Side`. An end is `None` once its process is gone.
    ends: [Option<End>; 2],
    /// The pipe that each side writes to.
    pipes: [Pipe; 2],
    server: Server,
    host: Option<Host>,
    run_chore: Rc<dyn Fn() -> bool>,
    busy_workers: usize,
    spawned: mpsc::Receiver<Task>,
    tasks: Vec<(Task, Arc<Alarm>)>,
    /// Each stalled actor, with the steps that are left of its stall.
    stalls: Vec<(Actor, usize)>,
    /// Whether the schedule is over, and everything only runs to its end.
    is_settling: bool,
}

thread_local!(static WORLD: RefCell<Option<World>> = const { RefCell::new(None) });

/// A pooled handler takes steps of its own, so the world is never borrowed while one runs.
fn world<T>(access: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| access(world.as_mut().unwrap()))
}

pub fn run(seed: u64) -> Ledger {
    record_panic(|| {
        WORLD.set(Some(World::new(Rng::with_seed(seed))));
        let mut random = world(|world| world.random.fork());
        for _ in 0..random.usize(1..4) {
            (0..random.usize(..400)).for_each(|_| step());
            if random.bool() {
                check_at_rest(random.u8(..4) == 0);
            }
        }
        stop(&mut random);
    });
    WORLD.take();
    ledger::with(std::mem::take)
}

fn record_panic(code: impl FnOnce() + std::panic::UnwindSafe) {
    ledger::require(catch_unwind(code).is_ok(), "the panic above ended the run");
}

/// What happens while a pooled handler is slow.
fn let_others_run() {
    let steps = world(|world| {
        if world.is_settling {
            0
        } else {
            world.random.usize(..30)
        }
    });
    record_panic(|| (0..steps).for_each(|_| step()));
}

fn step() {
    let moves = world(World::choose);
    moves
        .into_iter()
        .for_each(|(actor, cut)| _ = act(actor, cut));
}

/// Lets `actor` do one thing, with at most `cut` bytes, and says whether it had anything to do.
fn act(actor: Actor, cut: usize) -> bool {
    if world(|world| world.stalls.iter().any(|(stalled, _)| *stalled == actor)) {
        return false;
    } else if actor != Actor::Worker {
        return world(|world| world.act(actor, cut));
    }
    let Some(run_chore) = world(World::free_worker) else {
        return false;
    };
    let has_run = run_chore();
    world(|world| world.busy_workers -= 1);
    has_run
}

/// Gives every actor a turn, and says whether any had something to do.
fn round(cut: usize) -> bool {
    ACTORS.iter().filter(|&&actor| act(actor, cut)).count() > 0
}

/// Runs with the clock stopped until every actor waits.
fn settle() {
    world(|world| world.is_settling = true);
    let rests = (0..MOST_ROUNDS).any(|_| !round(usize::MAX));
    ledger::require(rests, "the world never comes to rest");
    world(|world| world.is_settling = false);
}

/// With both ends alive, nothing may need a timeout to get done. The one exception is a server that
/// has stopped reading while its calls wait for answers: only time can tell it to read on.
fn check_at_rest(floods: bool) {
    world(|world| world.stalls.clear());
    settle();
    if ledger::with(|ledger| ledger.is_disturbed) {
        return;
    }
    for _ in (0..100).take_while(|_| world(|world| world.server_is_stuck())) {
        ledger::with(|ledger| ledger.now += STALL);
        settle();
    }
    if floods {
        flood();
        settle();
    }
    world(|world| world.require_no_open_call());
    for (topic, news) in TOPICS.iter().zip(ledger::with(|ledger| ledger.news)) {
        ledger::require(
            news == News::Heard,
            format_args!("a change of {topic} is still {news:?}"),
        );
    }
}

/// One resource changes faster than the client reads. A tool that is added meanwhile must still be
/// announced, and a request must still be served.
fn flood() {
    ledger::reach("a flood of changes");
    let burst = || world(|world| (0..20).for_each(|_| world.change(1)));
    for _ in 0..10 {
        burst();
        act(Actor::Loop(Side::Server), 0);
    }
    let mut listing = world(|world| {
        world.change(0);
        world.host().client.list_prompts().send()
    });
    let is_served = (0..4 * LARGEST_QUEUE / 100).any(|_| {
        burst();
        round(100);
        let cx = &mut Context::from_waker(std::task::Waker::noop());
        let outcome = std::pin::Pin::new(&mut listing).poll(cx);
        outcome
            .map(|outcome| ledger::require(outcome.is_ok(), "a flood of changes fails a request"))
            .is_ready()
    });
    ledger::require(is_served, "a flood of changes starves the input");
}

/// Ends the session if nothing has yet. Both ends must then stop, even if the handlers never do.
fn stop(random: &mut Rng) {
    world(|world| {
        if !ledger::with(|ledger| ledger.is_disturbed) {
            world.disturb();
        }
        world.stalls.clear();
        if random.u8(..4) == 0 {
            ledger::note("the handlers hang");
            world.stalls = vec![(Actor::Worker, usize::MAX), (Actor::Runtime, usize::MAX)];
        }
    });
    let latest = ledger::with(|ledger| ledger.now) + Duration::from_secs(60);
    loop {
        settle();
        let next = world(|world| {
            let ends = world.ends.iter().flatten();
            Some(ends.filter_map(|end| end.connection.deadline()).min()? - world.epoch)
        });
        match next.filter(|&next| next <= latest && ledger::with(|ledger| ledger.fault.is_none())) {
            Some(next) => ledger::with(|ledger| ledger.now = next),
            None => break,
        }
    }
    world(|world| {
        for side in [Side::Client, Side::Server] {
            ledger::require(
                world.ends[side as usize].is_none(),
                format_args!("the {side:?} never stops"),
            );
        }
        world.require_no_open_call();
        world.stalls.clear();
    });
    // What is still queued refers to the pool, and would never be freed.
    settle();
}

fn config(random: &mut Rng) -> Config {
    Config::new()
        .ring_size(RING_SIZE)
        .grace_period(GRACE_PERIOD)
        .stall_timeout(10 * STALL)
        .call_limit(random.choice([3, 1024]).unwrap())
        .output_limit(random.choice([1, 300, 4096]).unwrap())
        .backlog_limit(random.choice([4096, LARGEST_QUEUE]).unwrap())
        .waiting_limit(random.choice([0, 1000, LARGEST_QUEUE]).unwrap())
        .running_limit(random.usize(2..=MOST_RUNNING))
}

impl World {
    fn new(mut random: Rng) -> Self {
        let server = tools::server(let_others_run);
        let (spawn, spawned) = mpsc::channel();
        if random.bool() {
            server.spawn_with(move |task| drop(spawn.send(task)));
        }
        let (router, run_chore) = server.handler_without_threads();
        let (to_server, to_client) = (config(&mut random), config(&mut random));
        let revision = *random.choice(Revision::ALL).unwrap();
        let setup =
            format!("{revision:?}, a server with {to_server:?}, and a client with {to_client:?}");

        let (report, reports) = mpsc::channel();
        let builder = Client::builder("host", "1")
            .revisions(&[revision])
            .capability("roots", json!({}))
            .on_request(|request| request.reply(&json!({"roots": []})))
            .on_event(move |event| drop(report.send(event)));
        let connection = Connection::client(to_client);
        let (client, handler) = builder.for_connection(connection.peer());
        let mut world = Self {
            ends: [
                Some(End::new(Side::Client, connection, Box::new(handler))),
                Some(End::new(
                    Side::Server,
                    Connection::server(to_server),
                    Box::new(router),
                )),
            ],
            pipes: [Side::Client, Side::Server]
                .map(|side| Pipe::new(side, random.choice([200, 4096, 65_536]).unwrap())),
            random,
            epoch: Instant::now(),
            server,
            host: None,
            run_chore: Rc::new(run_chore),
            busy_workers: 0,
            spawned,
            tasks: Vec::new(),
            stalls: Vec::new(),
            is_settling: false,
        };
        // The handshake and `listen` block threads, so they are done before the schedule begins.
        world.serve_until(|| matches!(reports.try_recv(), Ok(ServerEvent::Started { .. })));
        let resources = TOPICS[1..]
            .iter()
            .map(|&uri| Change::ResourceUpdated(uri.into()));
        let filter = resources.fold(Filter::new().with(Change::Tools), Filter::with);
        let listener = client.clone();
        let listening = thread::spawn(move || listener.listen(filter));
        world.serve_until(|| listening.is_finished());
        world.host = Some(Host::new(client, listening.join().unwrap().unwrap()));
        ledger::with(|ledger| ledger.events = vec![setup]);
        world
    }

    fn serve_until(&mut self, is_done: impl Fn() -> bool) {
        let began = Instant::now();
        let mut done = false;
        loop {
            done = done || is_done();
            if ACTORS
                .iter()
                .filter(|&&actor| self.act(actor, usize::MAX))
                .count()
                == 0
            {
                if done {
                    return;
                }
                assert!(began.elapsed().as_secs() < 100, "the session never began");
                thread::sleep(Duration::from_micros(50));
            }
        }
    }

    fn host(&mut self) -> &mut Host {
        self.host.as_mut().unwrap()
    }

    /// Makes one thing happen from outside, or gives the actors that move next, each with its cut.
    fn choose(&mut self) -> Vec<(Actor, usize)> {
        self.stalls.retain_mut(|(_, left)| {
            *left -= 1;
            *left > 0
        });
        let mut random = self.random.fork();
        let mut any_actor = || (random.choice(ACTORS).unwrap(), random.choice(CUTS).unwrap());
        match self.random.usize(..1000) {
            ..400 => return vec![any_actor()],
            400..700 => return ACTORS.map(|actor| (actor, any_actor().1)).into(),
            700..800 => self.call(&mut random),
            800..810 => (0..20).for_each(|_| self.call(&mut random)),
            810..870 => self.host().cancel(&mut random),
            870..940 => self.change(random.usize(..TOPICS.len())),
            940..950 => (0..100).for_each(|_| self.change(1)),
            950..975 => {
                let stall = (any_actor().0, random.usize(1..150));
                ledger::note(format_args!("a stall: {stall:?}"));
                self.stalls.push(stall);
            }
            975..997 => {
                let millis = random.choice([1, 1, 60, 60, 1000, 6000]).unwrap();
                ledger::with(|ledger| ledger.now += Duration::from_millis(millis));
            }
            _ => self.disturb(),
        }
        Vec::new()
    }

    /// At a full backlog the host waits, as one with a thread of its own would. The client would
    /// otherwise hold the call on a real timer, which no seed repeats.
    fn call(&mut self, random: &mut Rng) {
        let has_room = |end: &End| {
            end.connection
                .peer()
                .wait_until_calls_fit(None, Some(Duration::ZERO))
        };
        if self.ends[Side::Client as usize]
            .as_ref()
            .is_none_or(has_room)
        {
            self.host().call(random);
        } else {
            ledger::reach("a host that has to wait");
        }
    }

    fn change(&mut self, topic: usize) {
        if !self.server_is_writable() {
            ledger::reach("a change while the output is full");
        }
        ledger::with(|ledger| ledger.news[topic] = News::Unwritten);
        match topic {
            0 if self.server.remove_tool("added") => {}
            0 => drop(
                self.server
                    .inline_tool(Tool::new("added", "Comes and goes"), |_| Ok(())),
            ),
            _ => self.server.resource_updated(TOPICS[topic]),
        }
    }

    fn disturb(&mut self) {
        ledger::with(|ledger| ledger.is_disturbed = true);
        match self.random.u8(..6) {
            0 => self.kill(Side::Client),
            1 => self.kill(Side::Server),
            2 | 3 => {
                ledger::note("the server's input is closed");
                self.pipes[Side::Client as usize].has_writer = false;
            }
            _ => {
                ledger::note("the host closes the client");
                self.host().client.close();
            }
        }
    }

    fn kill(&mut self, side: Side) {
        ledger::note(format_args!("{side:?} dies"));
        if !self.pipes[side as usize].unfinished.is_empty() {
            ledger::reach("a death inside a line");
        }
        self.remove(side);
    }

    /// Ends a process. What that frees is what its queues held.
    fn remove(&mut self, side: Side) {
        self.pipes[side as usize].has_writer = false;
        self.pipes[1 - side as usize].has_reader = false;
        let end = self.ends[side as usize].take();
        let held = -allocation_counter::measure(|| drop(end)).bytes_current;
        // Each queue may pass its limit by one message, and a buffer may be twice what it holds.
        let messages = MOST_RUNNING + WORKERS + 4;
        let mut bound = 2 * (RING_SIZE + 3 * LARGEST_QUEUE + messages * 2 * LARGEST);
        if side == Side::Client {
            // The calls that the host waits for are the host's to bound.
            bound += self
                .host()
                .open
                .iter()
                .map(|open| 1000 + open.order.padding.len())
                .sum::<usize>();
        }
        ledger::require(
            held <= bound as i64,
            format_args!("the {side:?} held {held} bytes, past {bound}"),
        );
    }

    fn server_is_stuck(&self) -> bool {
        let server = self.ends[Side::Server as usize].as_ref();
        server.is_some_and(|end| {
            !end.connection.wants_read() && end.connection.counters().pending_calls > 0
        })
    }

    fn server_is_writable(&self) -> bool {
        let server = self.ends[Side::Server as usize].as_ref();
        server.is_none_or(|end| end.connection.peer().is_writable())
    }

    /// As on stdio, no call starts while the client is behind with reading.
    fn free_worker(&mut self) -> Option<Rc<dyn Fn() -> bool>> {
        (self.busy_workers < WORKERS && self.server_is_writable()).then(|| {
            self.busy_workers += 1;
            Rc::clone(&self.run_chore)
        })
    }

    fn act(&mut self, actor: Actor, cut: usize) -> bool {
        let side = match actor {
            Actor::Loop(side) | Actor::Reader(side) | Actor::Writer(side) => side,
            Actor::Worker => return false,
            Actor::Runtime => return self.poll_task(),
            Actor::Host => return self.host.as_mut().is_some_and(Host::poll),
        };
        let Some(end) = &mut self.ends[side as usize] else {
            return false;
        };
        let [output, input] = self
            .pipes
            .get_disjoint_mut([side as usize, 1 - side as usize])
            .unwrap();
        (output.cut, input.cut) = (cut, cut);
        let moved = match actor {
            Actor::Reader(_) => end.read(input),
            Actor::Writer(_) => end.write(output),
            _ => end.process(self.epoch + ledger::with(|ledger| ledger.now)),
        };
        let connection = &end.connection;
        if actor == Actor::Loop(Side::Server) && input.has_writer && !connection.wants_read() {
            ledger::reach("a server that has stopped reading");
        }
        if connection.is_closed() {
            ledger::note(format_args!("{side:?} closed"));
            self.remove(side);
        } else if connection.is_output_finished() {
            output.has_writer = false;
        }
        moved
    }

    fn poll_task(&mut self) -> bool {
        self.tasks
            .extend(self.spawned.try_iter().map(|task| (task, Arc::default())));
        // Tasks are not shuffled before there are any, so that the prelude draws no numbers.
        if !self.tasks.is_empty() {
            self.random.shuffle(&mut self.tasks);
        }
        let woken =
            (0..self.tasks.len()).find_map(|index| Some((index, self.tasks[index].1.take()?)));
        let Some((index, waker)) = woken else {
            return false;
        };
        if self.tasks[index]
            .0
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_ready()
        {
            drop(self.tasks.swap_remove(index));
        }
        true
    }

    fn require_no_open_call(&mut self) {
        let tags = Vec::from_iter(self.host().open.iter().map(|open| open.order.tag));
        ledger::require(
            tags.is_empty(),
            format_args!("the calls {tags:?} never end"),
        );
    }
}
