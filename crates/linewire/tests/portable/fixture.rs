//! The processes that the tests start: this binary, with a role in its environment.

use std::io::{self, Read, Write};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use linewire::{
    Config, Connection, EventLoop, Request, RpcError, Wire, claim_stdio, serve_stdio,
    serve_stdio_with,
};
use linewire_tests::{NEVER, PATIENCE};
use serde_json::{Value, json};

use crate::support::request;

pub const ROLE: &str = "LINEWIRE_TEST_ROLE";
/// A file that a lingering process keeps locked while it lives.
pub const LIFELINE: &str = "LINEWIRE_TEST_LIFELINE";
/// What makes the test harness run [`main`] alone. It takes any further arguments as filters.
pub const ARGUMENTS: [&str; 6] = [
    "--exact",
    "--ignored",
    "--nocapture",
    "--quiet",
    "fixture::main",
    "--",
];
/// What the harness prints first.
pub const BANNER: &str = "\nrunning 1 test\n";

pub fn command(role: &str) -> Command {
    let binary = env::current_exe().unwrap();
    let emulator = env::var_os("LINEWIRE_TEST_EMULATOR");
    let mut command = Command::new(emulator.as_deref().unwrap_or(binary.as_os_str()));
    command.args(emulator.map(|_| binary)).args(ARGUMENTS);
    // A launched server gets few variables, and it and its descendants need these under qemu.
    let needed = ["LINEWIRE_TEST_EMULATOR", "QEMU_LD_PREFIX"];
    command.envs(env::vars_os().filter(|(name, _)| needed.iter().any(|it| name == it)));
    command.env(ROLE, role);
    command
}

#[test]
#[ignore = "not a test, but the process that the tests start"]
fn main() {
    let Ok(role) = env::var(ROLE) else { return };
    match role.as_str() {
        "server" => serve_stdio(serve).unwrap(),
        "patient" => serve_stdio_with(Config::new().grace_period(NEVER), serve).unwrap(),
        "banner" => {
            claim_stdio().unwrap();
            println!("a banner from Rust");
            print_in_c("a banner from C\n");
            assert!(command("nosy").status().unwrap().success());
            serve_stdio(serve).unwrap();
        }
        "impatient" => {
            let config = Config::new().flush_timeout(Duration::from_millis(100));
            let mut event_loop = EventLoop::new().unwrap();
            event_loop.add(Wire::stdio().unwrap(), Connection::server(config), serve);
            assert_eq!(
                event_loop.run().unwrap_err().kind(),
                io::ErrorKind::TimedOut
            );
        }
        "deaf" => {
            serve_stdio(serve).unwrap();
            thread::sleep(2 * PATIENCE);
        }
        "lingerer" => {
            let lifeline = fs::File::create(env::var_os(LIFELINE).unwrap()).unwrap();
            lifeline.lock().unwrap();
            fs::write(env::var(LIFELINE).unwrap() + ".held", "").unwrap();
            thread::sleep(2 * PATIENCE);
        }
        "nosy" => {
            let taken = io::stdin().read_to_end(&mut Vec::new()).unwrap();
            println!("a subprocess read {taken} bytes");
        }
        "dying" => answer_and_die(),
        #[cfg(windows)]
        "host" => crate::windows::launch_and_count(),
        #[cfg(windows)]
        "lender" => crate::windows::lend_handles(),
        #[cfg(unix)]
        _ => crate::unix::act(&role),
        #[cfg(windows)]
        _ => panic!("no such role: {role}"),
    }
    process::exit(0);
}

pub fn serve(mut request: Request<'_>) {
    match request.method() {
        "echo" => {
            let params = request.params();
            request.reply(&params);
        }
        "print" => {
            println!("printed by Rust");
            print_in_c("printed by C\n");
            let taken = io::stdin().read(&mut [0; 64]).unwrap();
            assert!(command("nosy").status().unwrap().success());
            request.reply(&[taken, read_in_c()]);
        }
        "shout" => {
            io::stderr().write_all(&[b'!'; 256 * 1024]).unwrap();
            request.reply("done");
        }
        "flood" => {
            eprintln!("flooding");
            request.reply(&"x".repeat(8 << 20));
        }
        "linger" => {
            leave_descendant();
            request.reply("done");
        }
        "surroundings" => {
            let (names,): (Vec<String>,) = request.decode().unwrap();
            let arguments = env::args().skip_while(|argument| argument != "--").skip(1);
            request.reply(&json!({
                "arguments": arguments.collect::<Vec<_>>(),
                "variables": names.iter().map(|name| env::var(name).ok()).collect::<Vec<_>>(),
                "folder": env::current_dir().unwrap().file_name().and_then(|name| name.to_str()),
            }));
        }
        "nap" => request.defer(|responder| {
            thread::spawn(|| {
                let nap = Duration::from_millis(responder.decode::<[u64; 1]>().unwrap()[0]);
                responder.context().wait_cancelled(nap);
                responder.reply("awake");
            });
        }),
        "ask" => request.defer(|responder| {
            let peer = responder.context().peer().clone();
            peer.request("question", &())
                .on_reply(|answer| responder.reply(&answer.is_ok()));
        }),
        "echo later" => {
            let peer = request.peer().clone();
            let [micros] = request.decode::<[u64; 1]>().unwrap();
            thread::spawn(move || {
                thread::sleep(Duration::from_micros(micros));
                peer.notify("later", &[micros]).unwrap();
            });
            request.reply(&());
        }
        "stall" => {
            eprintln!("stalling");
            thread::sleep(2 * PATIENCE);
        }
        "exit" => process::exit(3),
        _ => request.fail(RpcError::method_not_found()),
    }
}

/// Starts a process that inherits our standard streams, and waits until it holds its lifeline.
#[expect(clippy::zombie_processes, reason = "it is meant to outlive us")]
fn leave_descendant() {
    let mut lingerer = command("lingerer");
    lingerer.stdin(Stdio::null()).spawn().unwrap();
    let (held, start) = (env::var(LIFELINE).unwrap() + ".held", Instant::now());
    while !fs::exists(&held).unwrap() {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(5));
    }
}

/// Has no guard, so its descendant holds stdout too. It answers all calls before the one named
/// `exit` in one write, and is gone right after.
fn answer_and_die() {
    leave_descendant();
    let mut replies = String::new();
    for line in io::stdin().lines() {
        let call: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if call["method"] == "exit" {
            break;
        }
        replies += &format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": call["id"], "result": call["params"]})
        );
    }
    // The client's handler holds its loop up at this line until we are gone.
    print!("{}", request(0, "hold", &json!([])));
    io::stdout().write_all(replies.as_bytes()).unwrap();
    eprint!("{}last words", "-".repeat(4000));
    process::exit(3);
}

#[allow(unsafe_code)]
fn print_in_c(text: &str) {
    // SAFETY: the pointer and the length are those of `text`.
    let written = unsafe { libc::write(1, text.as_ptr().cast(), text.len() as _) };
    assert_eq!(written as usize, text.len());
}

#[allow(unsafe_code)]
fn read_in_c() -> usize {
    let mut buffer = [0_u8; 64];
    // SAFETY: the pointer and the length are those of `buffer`.
    let taken = unsafe { libc::read(0, buffer.as_mut_ptr().cast(), buffer.len() as _) };
    taken.try_into().unwrap()
}
