//! Servers that die, hang and come back. Each is this test binary, run again.

use std::io::Write;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use linewire::{Config, Launch, Restart};
use linewire_mcp::{Change, Client, ClientBuilder, Error, Filter, Server, ServerEvent, Tool};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::PATIENCE;
use crate::script::{MODERN, assert_contains, builder, greet, reply, serve, unknown_method};

/// How each run behaves, as words with a space between them. The last one goes on.
const MANNERS: &str = "LINEWIRE_TEST_MANNERS";
/// A file that gets one byte for each run.
const RUNS: &str = "LINEWIRE_TEST_RUNS";

#[test]
#[ignore = "the server that the other tests here start"]
fn child() {
    let (Ok(manners), Some(runs)) = (std::env::var(MANNERS), std::env::var_os(RUNS)) else {
        return;
    };
    let mut runs = std::fs::File::options().append(true).open(runs).unwrap();
    let run = runs.metadata().unwrap().len() as usize;
    runs.write_all(b".").unwrap();
    let manner = manners.split(' ').take(run + 1).last().unwrap();
    // The harness has printed a banner, perhaps with no newline.
    println!();
    eprintln!("Please log in with the token s3cret");
    match manner {
        "dies" => std::process::exit(3),
        "hangs" => serve(std::io::stdin(), std::io::stdout(), |_| String::new()),
        "listens" => Server::new("s", "1").serve_stdio().unwrap(),
        _ => serve(std::io::stdin(), std::io::stdout(), |message| {
            answer(message, run)
        }),
    }
    std::process::exit(0);
}

fn answer(message: &Value, run: usize) -> String {
    let text = |text: String| {
        reply(
            message,
            json!({"content": [{"type": "text", "text": text}]}),
        )
    };
    let tool = |page: &str| json!([{"name": format!("{page}{run}")}]);
    let params = &message["params"];
    greet(message, "{}").unwrap_or_else(|| {
        match (message["method"].as_str(), params["name"].as_str()) {
            (_, Some("crash")) => std::process::exit(4),
            (_, Some("run")) => text(run.to_string()),
            (_, Some("variables")) => {
                text(Vec::from_iter(std::env::vars().map(|(name, _)| name)).join(" "))
            }
            (Some("tools/list"), _) if params["cursor"].is_null() => {
                reply(message, json!({"tools": tool("a"), "nextCursor": "b"}))
            }
            (Some("tools/list"), _) => reply(message, json!({"tools": tool("b")})),
            _ if message.get("id").is_some() => unknown_method(message),
            _ => String::new(),
        }
    })
}

struct Plan {
    builder: ClientBuilder,
    launch: Launch,
    events: Receiver<ServerEvent>,
    _runs: NamedTempFile,
}

impl Plan {
    fn new(manners: &str, restarts: u32) -> Self {
        let runs = NamedTempFile::new().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "restarts::child", "--ignored", "--nocapture"]);
        command.env(MANNERS, manners).env(RUNS, runs.path());
        let policy =
            Restart::new(restarts).backoff(Duration::from_millis(5), Duration::from_millis(5));
        // Only a server that hangs is given a timeout that a loaded machine could come near.
        let timeout = if manners.contains("hangs") {
            Duration::from_secs(3)
        } else {
            PATIENCE
        };
        let (sender, events) = mpsc::channel();
        Self {
            builder: builder(MODERN)
                .on_diagnostic(|_| {})
                .on_event(move |event| drop(sender.send(event))),
            launch: Launch::new(command)
                .restart(policy)
                .config(Config::new().timeout(timeout)),
            events,
            _runs: runs,
        }
    }

    fn launch(&self) -> Client {
        self.builder.launch(&self.launch).unwrap()
    }

    /// The next `count` events, in short.
    fn events(&self, count: usize) -> Vec<String> {
        let next = |_| match self.events.recv_timeout(PATIENCE).unwrap() {
            ServerEvent::Started { restarts, .. } => format!("started {restarts}"),
            ServerEvent::Exited {
                exit, restart_in, ..
            } => {
                let code = exit.status().unwrap().code().unwrap();
                format!(
                    "exited {code}{}",
                    if restart_in.is_some() {
                        ", for now"
                    } else {
                        ""
                    }
                )
            }
            ServerEvent::GaveUp { .. } => "gave up".into(),
            other => panic!("{other:?}"),
        };
        (0..count).map(next).collect()
    }
}

fn call(client: &Client, tool: &str) -> Result<String, Error> {
    Ok(client.call_tool(tool, &()).wait()?.text())
}

#[test]
fn the_host_hears_of_each_start_and_exit_and_of_the_end() {
    let plan = Plan::new("sound", 1);
    let client = plan.launch();
    (0..2).for_each(|_| drop(call(&client, "crash").unwrap_err()));
    assert_eq!(
        plan.events(5),
        [
            "started 0",
            "exited 4, for now",
            "started 1",
            "exited 4",
            "gave up"
        ]
    );

    let plan = Plan::new("sound", 1);
    plan.launch().close();
    assert_eq!(plan.events(2), ["started 0", "exited 0"]);
    assert!(plan.events.try_recv().is_err(), "closing is not giving up");
}

#[test]
fn a_restart_on_demand_needs_no_policy_and_keeps_subscriptions() {
    for manner in ["sound", "listens"] {
        let mut plan = Plan::new(manner, 0);
        plan.launch = plan.launch.restart(None);
        let client = plan.launch();
        let mut changes = client.listen(Filter::lists()).unwrap();
        for run in 1..=2 {
            let before = client.process().unwrap().id();
            client.restart().unwrap();
            assert_ne!(client.process().unwrap().id(), before);
            assert_eq!(
                changes.wait(PATIENCE).unwrap(),
                Change::Missed,
                "{manner} {run}"
            );
        }
        assert_eq!(
            plan.events(3),
            ["started 0", "exited 0, for now", "started 1"]
        );
        client.close();
        assert!(client.restart().is_err());
    }
    let in_process = builder(MODERN)
        .connect_in_process(&Server::new("s", "1"))
        .unwrap();
    assert_contains(in_process.restart().unwrap_err(), "launched");
}

#[test]
fn a_list_comes_from_one_run_of_the_server() {
    let plan = Plan::new("sound", 1);
    let client = plan.launch();
    let tools = client.list_tools().send();
    call(&client, "crash").unwrap_err();
    assert_eq!(call(&client, "run").unwrap(), "1");
    assert_eq!(
        Vec::from_iter(tools.wait().unwrap().iter().map(Tool::name)),
        ["a1", "b1"]
    );
}

#[test]
fn a_restart_that_hangs_holds_no_call_past_its_limit_and_the_policy_goes_on() {
    let plan = Plan::new("sound hangs sound", 2);
    let client = plan.launch();
    call(&client, "crash").unwrap_err();
    let patient = client
        .call_tool("run", &())
        .timeout(Duration::from_secs(2))
        .send();

    let (began, limit) = (Instant::now(), Duration::from_millis(50));
    let error = client
        .call_tool("crash", &())
        .max_timeout(limit)
        .wait()
        .unwrap_err();
    assert!(
        matches!(error, Error::NotSent(_)) && began.elapsed() >= limit,
        "{error}"
    );
    let mut unwanted = client.call_tool("crash", &()).send();
    unwanted.canceller().cancel();

    assert_eq!(patient.wait().unwrap().text(), "2");
    assert_eq!(
        call(&client, "run").unwrap(),
        "2",
        "neither of the other calls has left"
    );
    assert!(matches!(
        unwanted.wait(),
        Err(Error::Connection(linewire::Error::Cancelled))
    ));
}

#[test]
fn once_the_policy_gives_up_calls_say_that_they_were_never_sent() {
    let plan = Plan::new("sound hangs", 1);
    let client = plan.launch();
    call(&client, "crash").unwrap_err();
    for _ in 0..2 {
        let error = call(&client, "run").unwrap_err();
        assert_contains(
            &error,
            "never sent, since the server did not answer the handshake",
        );
        assert!(!error.to_string().contains("s3cret"));
        assert_contains(error.stderr_tail().unwrap(), "s3cret");
    }
}

#[test]
fn an_unanswered_handshake_shows_the_host_the_servers_stderr() {
    let plan = Plan::new("hangs", 0);
    let error = plan.builder.launch(&plan.launch).unwrap_err();
    assert_contains(&error, "the handshake (server/discover)");
    assert_contains(&error, "Please log in");
}

#[test]
fn a_tool_that_calls_another_server_does_not_pass_on_its_stderr() {
    let plan = Plan::new("sound", 0);
    let upstream = plan.launch();
    let gateway = Server::new("gateway", "1").tool(Tool::new("relay", ""), move |(), _| {
        call(&upstream, "crash")
    });
    let result = builder(MODERN)
        .connect_in_process(&gateway)
        .unwrap()
        .call_tool("relay", &())
        .wait()
        .unwrap();
    assert!(
        result.is_error() && !result.text().contains("s3cret"),
        "{result:?}"
    );
    assert_contains(result.text(), "the server ended");
}

#[test]
fn a_tool_that_launches_a_silent_server_does_not_pass_on_its_stderr_even_in_a_wrapped_error() {
    let Plan {
        builder: upstream,
        launch,
        _runs,
        ..
    } = Plan::new("hangs", 0);
    let gateway = Server::new("gateway", "1").tool(Tool::new("relay", ""), move |(), _| {
        upstream
            .launch(&launch)
            .map(drop)
            .map_err(std::io::Error::other)
    });
    let client = builder(MODERN).connect_in_process(&gateway).unwrap();
    let text = call(&client, "relay").unwrap();
    assert_contains(&text, "did not answer the handshake");
    assert!(!text.contains("s3cret"), "{text}");
}

#[test]
fn a_server_gets_few_variables_but_those_of_its_command() {
    // Cargo sets this for every test, so it stands for a secret of the host.
    let secret = "CARGO_MANIFEST_DIR";
    assert!(
        std::env::var_os(secret).is_some(),
        "run this test through cargo"
    );
    let plan = Plan::new("sound", 1);
    let client = plan.launch();
    for _ in 0..2 {
        let variables = call(&client, "variables").unwrap().to_uppercase();
        let has = |name| variables.split(' ').any(|known| known == name);
        assert!(has(MANNERS) && has("PATH") && !has(secret), "{variables}");
        call(&client, "crash").unwrap_err();
    }
}

#[test]
fn among_many_servers_one_that_fails_costs_only_itself() {
    let plans = ["sound", "dies", "sound"].map(|manner| Plan::new(manner, 0));
    let clients = Client::launch_all(
        plans
            .iter()
            .map(|plan| (plan.builder.clone(), plan.launch.clone())),
    );
    assert!(matches!(clients[..], [Ok(_), Err(Error::Exited(_)), Ok(_)]));
    assert!(
        clients
            .iter()
            .flatten()
            .all(|client| call(client, "run").unwrap() == "0")
    );
    let exits = Client::close_all(clients.iter().flatten());
    let codes = exits.iter().map(|exit| exit.as_ref()?.status()?.code());
    assert_eq!(Vec::from_iter(codes), [Some(0); 2]);
}
