//! The example programs, as real processes.

use std::path::Path;
use std::process::Command;

use linewire::Launch;
use linewire_mcp::Client;
use serde_json::{Value, json};

/// `cargo test` builds the examples beside the tests, unless it is asked for one test binary.
fn launch(name: &str, arguments: &[&Path]) -> Client {
    let file = format!("../examples/{name}{}", std::env::consts::EXE_SUFFIX);
    let tests = std::env::current_exe().unwrap();
    let program = tests.parent().unwrap().join(file);
    assert!(
        program.exists(),
        "run `cargo build -p linewire-mcp --examples` first"
    );
    let mut command = Command::new(program);
    command.args(arguments);
    let client = Client::builder("test", "1").probe_timeout(crate::PATIENCE);
    client.launch(&Launch::new(command)).unwrap()
}

#[test]
fn hello_greets_in_at_most_twenty_lines() {
    assert!(include_str!("../../examples/hello.rs").lines().count() <= 20);
    let client = launch("hello", &[]);
    assert_eq!(
        client
            .call_tool("greet", &json!({"name": "Ada"}))
            .wait()
            .unwrap()
            .text(),
        "Hello, Ada!"
    );
    assert!(client.close().unwrap().status().unwrap().success());
}

#[test]
fn search_finds_lines_and_reads_files() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("sub dir")).unwrap();
    std::fs::write(root.path().join("sub dir/é.txt"), "one\r\na Needle\r\n").unwrap();
    std::fs::write(root.path().join("binary"), b"needle\0\xff").unwrap();
    std::fs::write(root.path().join("huge"), vec![b'n'; (4 << 20) + 1]).unwrap();
    std::fs::write(root.path().join("many"), "hay\n".repeat(1001)).unwrap();
    let client = launch("search", &[root.path()]);

    let (report, reports) = std::sync::mpsc::channel();
    let call = client.call_tool("search", &json!({"text": "needle", "ignore_case": true}));
    let found = call
        .on_progress(move |progress| report.send(progress).unwrap())
        .wait()
        .unwrap();
    let matches = json!([{"path": "sub dir/é.txt", "line": 2, "text": "a Needle"}]);
    assert_eq!(
        found.structured(),
        Some(&json!({"matches": matches, "truncated": false, "skipped": 2}))
    );
    assert!(reports.try_recv().is_ok());
    let found = client
        .call_tool("search", &json!({"text": "hay"}))
        .wait()
        .unwrap();
    assert_eq!(found.structured().unwrap()["truncated"], true);

    for marked in [&b"\xef\xbb\xbfhi"[..], b"\xff\xfeh\0i\0", b"\xfe\xff\0h\0i"] {
        std::fs::write(root.path().join("many"), marked).unwrap();
        assert_eq!(
            client
                .call_tool("read", &json!({"path": "many"}))
                .wait()
                .unwrap()
                .text(),
            "hi"
        );
    }

    let read = |uri| client.read_resource(uri).wait().unwrap().remove(0);
    assert_eq!(
        read("search:///").as_text(),
        Some("binary\nhuge\nmany\nsub dir/\n")
    );
    assert_eq!(
        read("search:///sub%20dir/%C3%A9.txt").as_text(),
        Some("one\r\na Needle\r\n")
    );
    assert_eq!(
        read("search:///binary").to_bytes().unwrap(),
        b"needle\0\xff"
    );
}

#[test]
fn search_shows_each_match_and_counts_what_it_cannot_read() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("cr"), "one\rcafé\r").unwrap();
    std::fs::write(root.path().join("latin"), b"caf\xe9").unwrap();
    std::fs::write(root.path().join("long"), "é".repeat(3000) + "café").unwrap();
    let client = launch("search", &[root.path()]);
    let found = client.call_tool("search", &json!({"text": "café"})).wait();
    let matches = json!([
        {"path": "cr", "line": 2, "text": "café"},
        {"path": "long", "line": 1, "text": "é".repeat(40) + "café"},
    ]);
    assert_eq!(
        found.unwrap().structured(),
        Some(&json!({"matches": matches, "truncated": false, "skipped": 1}))
    );
}

#[test]
fn search_folds_case_and_shows_the_match() {
    let root = tempfile::tempdir().unwrap();
    let long = "İ".repeat(1000) + "İzmir";
    std::fs::write(root.path().join("a"), format!("ΟΔΟΣΤΡΩΜΑ\nοδος\n{long}")).unwrap();
    let client = launch("search", &[root.path()]);
    let lines = |text: &str| {
        let call = client.call_tool("search", &json!({"text": text, "ignore_case": true}));
        let found: Value = serde_json::from_str(&call.wait().unwrap().text()).unwrap();
        let matches = found["matches"].as_array().unwrap().iter();
        Vec::from_iter(matches.map(|found| found["text"].as_str().unwrap().to_owned()))
    };
    assert_eq!(lines("ΟΔΟΣ"), ["ΟΔΟΣΤΡΩΜΑ", "οδος"]);
    assert_eq!(lines("İZMIR"), ["İ".repeat(41) + "zmir"]);
}

#[test]
fn search_hides_git_folders_from_every_request() {
    let root = tempfile::tempdir().unwrap();
    let mut folders = vec![".git", "./.git", "sub/.git", "sub/../.git", ".GIT"];
    for folder in [".git", "sub/.git"].map(|folder| root.path().join(folder)) {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("config"), "token").unwrap();
    }
    if cfg!(unix) {
        #[cfg(unix)]
        std::os::unix::fs::symlink(".git", root.path().join("link")).unwrap();
        folders.push("link");
    }
    let client = launch("search", &[root.path()]);
    let call = |name, arguments| client.call_tool(name, &arguments).wait().unwrap();
    assert!(
        !call("search", json!({"text": "token"}))
            .text()
            .contains("config")
    );
    for folder in folders {
        let path = format!("{folder}/config");
        assert!(call("read", json!({"path": path})).is_error(), "{path}");
        assert!(call("search", json!({"text": "token", "under": folder})).is_error());
        assert!(
            client
                .read_resource(&format!("search:///{path}"))
                .wait()
                .is_err()
        );
    }
}

#[cfg(unix)]
#[test]
fn search_cannot_leave_its_root() {
    use std::os::unix::fs::symlink;
    let outside = tempfile::tempdir().unwrap();
    let (root, secret) = (outside.path().join("root"), outside.path().join("secret"));
    std::fs::create_dir(&root).unwrap();
    std::fs::write(&secret, "hidden words").unwrap();
    std::fs::write(root.join("open"), "plain words").unwrap();
    symlink(&secret, root.join("absolute")).unwrap();
    symlink("../secret", root.join("relative")).unwrap();
    symlink("..", root.join("up")).unwrap();
    symlink(".", root.join("loop")).unwrap();
    let client = launch("search", &[&root]);

    let read = |path: &str| {
        client
            .call_tool("read", &json!({"path": path}))
            .wait()
            .unwrap()
    };
    assert_eq!(read("loop/open").text(), "plain words");
    for path in [
        "../secret",
        secret.to_str().unwrap(),
        "absolute",
        "relative",
        "up/secret",
        "loop/../secret",
    ] {
        assert!(read(path).is_error(), "{path}");
        for path in [
            path.to_owned(),
            path.replace('/', "%2F").replace('.', "%2E"),
        ] {
            assert!(
                client
                    .read_resource(&format!("search:///{path}"))
                    .wait()
                    .is_err(),
                "{path}"
            );
        }
    }
    let search = |under: &str| {
        client
            .call_tool("search", &json!({"text": "words", "under": under}))
            .wait()
            .unwrap()
    };
    assert_eq!(
        search("").structured().unwrap()["matches"],
        json!([{"path": "open", "line": 1, "text": "plain words"}])
    );
    for under in ["..", "up", outside.path().to_str().unwrap()] {
        assert!(search(under).is_error(), "{under}");
    }
}
