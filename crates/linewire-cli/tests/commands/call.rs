use serde_json::json;

use crate::support::*;

fn call(args: &[&str]) -> std::process::Output {
    run(&[&["call"], args].concat(), "")
}

#[test]
fn a_tool_is_called_by_name_in_every_revision() {
    for revision in linewire_mcp::Revision::ALL {
        let output = call(&["echo", "text=42", "--revision", revision.name()]);
        assert_eq!((text(&output.stdout), text(&output.stderr)), ("42\n", ""));
        assert!(output.status.success());
    }
    assert_eq!(text(&call(&["blob", "bytes=3"]).stdout), "abc\n");
    assert_eq!(
        text(&call(&["tools/call", "echo", r#"text:="a=b""#]).stdout),
        "a=b\n"
    );
}

#[test]
fn a_method_is_called_in_an_era_that_has_it() {
    assert_eq!(json(&call(&["ping"])), json!({}));
    assert_eq!(
        json(&call(&["tools/list", "--json"]))["resultType"],
        "complete"
    );
    let read = call(&["resources/read", "uri=linewire://note", "--json"]);
    assert_eq!(json(&read)["contents"][0]["uri"], "linewire://note");
    assert_eq!(text(&read.stdout).lines().count(), 1);
}

#[test]
fn params_come_from_an_argument_a_file_or_stdin() {
    let params = "{\r\n  \"name\": \"echo\",\r\n  \"arguments\": {\"text\": \"é😀\"}\r\n}\r\n";
    assert_eq!(text(&call(&["tools/call", params]).stdout), "é😀\n");
    assert_eq!(
        text(&run(&["call", "tools/call", "-"], params).stdout),
        "é😀\n"
    );

    let marked = format!("\u{feff}{params}");
    let file = tempfile::NamedTempFile::new().unwrap();
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        std::fs::write(&file, saved).unwrap();
        let output = call(&["tools/call", &format!("@{}", file.path().display())]);
        assert_eq!(text(&output.stdout), "é😀\n");
    }
}

#[test]
fn wrong_params_are_refused_before_anything_starts() {
    for (params, input, cause) in [
        (&["{\"a\":1,}"][..], &b""[..], "line 1 column 8"),
        (&["[1]"], b"", "not an object"),
        (&["@no-such-file"], b"", "cannot read no-such-file"),
        (&["-"], b"", "stdin is empty"),
        (&["-"], b"{\n\"caf\xe9\":1}", "line 2 is not UTF-8"),
        (&["python", "server.py"], b"", "expected KEY=VALUE"),
        (&["a=1", "a=2"], b"", "given twice"),
        (&["a:=oops"], b"", "not valid JSON"),
    ] {
        let output = run(
            &[&["call", "echo"], params, &["--", "no-such-server"]].concat(),
            input,
        );
        assert_eq!(output.status.code(), Some(2));
        assert_contains(&output.stderr, cause);
    }
}

#[test]
fn an_error_or_a_failed_tool_exits_with_1() {
    let unknown = call(&["ehco", "--json"]);
    assert_eq!(unknown.status.code(), Some(1));
    assert_eq!(json(&unknown)["error"]["code"], -32601);
    assert_contains(&unknown.stderr, "none of the tools: ");

    let failed = call(&["sleep", "ms=soon"]);
    assert_eq!(failed.status.code(), Some(1));
    assert_contains(&failed.stdout, "ms");
}

#[test]
fn a_result_cannot_act_on_the_terminal() {
    let argument = "text=a\x1b[2J\u{9b}\u{202e}\nb";
    assert_eq!(
        text(&call(&["echo", argument]).stdout),
        "a\\u{1b}[2J\\u{9b}\\u{202e}\nb\n"
    );
    let output = call(&["echo", argument, "--json"]);
    assert!(output.stdout.is_ascii());
    assert_eq!(json(&output)["content"][0]["text"], argument[5..]);
}

#[test]
fn with_no_method_the_server_is_listed() {
    let output = call(&[]);
    assert!(output.status.success());
    for line in [
        "  sleep(ms: integer)\n      Waits, ",
        "Prompts\n  greet(name)\n",
        "  linewire://note  note\n",
    ] {
        assert_contains(&output.stdout, line);
    }
    assert_eq!(json(&call(&["--json"]))["prompts"][0]["name"], "greet");
}

#[test]
fn a_missing_server_is_named() {
    let output = call(&["ping", "--", "no-such-server"]);
    assert_eq!(output.status.code(), Some(3));
    assert_contains(&output.stderr, "no-such-server");
}

#[cfg(unix)]
mod scripts {
    use std::fs;

    use linewire_tests::wait_until;
    use rustix::process::{Pid, Signal, test_kill_process};

    use super::*;

    /// Runs a shell script as the server. In it, `$0` is our binary and `$1` a scratch file.
    fn start(args: &[&str], script: &str) -> (std::process::Child, impl Fn() -> String + use<>) {
        let folder = tempfile::TempDir::new().unwrap();
        let file = folder.path().join("file");
        let server = ["--", "sh", "-c", script, LINEWIRE, file.to_str().unwrap()];
        let child = linewire(&[&["call"], args, &server].concat())
            .spawn()
            .unwrap();
        (child, move || {
            fs::read_to_string(folder.path().join("file")).unwrap_or_default()
        })
    }

    const RECORDED: &str = r#"exec "$0" tap --record "$1" -- "$0" serve"#;

    #[test]
    fn a_death_is_explained() {
        let script = r"echo Starting up; printf 'no \033[1mAPI key\n' >&2; exit 7";
        let output = finish(start(&["tools/list"], script).0, b"");
        assert_eq!(output.status.code(), Some(3));
        for wanted in ["exit status: 7", r"no \u{1b}[1mAPI key"] {
            assert_contains(&output.stderr, wanted);
        }
        assert_eq!(text(&output.stderr).matches("Starting up").count(), 1);
    }

    #[test]
    fn silence_is_explained() {
        let script = "printf Loading...; cat >/dev/null";
        let output = finish(start(&["ping", "--timeout", "1"], script).0, b"");
        assert_eq!(output.status.code(), Some(3));
        assert_contains(&output.stderr, "no reply to the handshake within 1s");
        assert_contains(&output.stderr, "Loading...");
    }

    #[test]
    fn a_noisy_server_that_dies_on_the_probe_still_answers() {
        let script =
            r#"[ -e "$1" ] || { touch "$1"; exit 1; }; printf Loading...; exec "$0" serve"#;
        let (child, _file) = start(&["echo", "text=hi"], script);
        let output = finish(child, b"");
        assert_eq!(text(&output.stdout), "hi\n");
        assert_contains(&output.stderr, "Loading...");
    }

    #[test]
    fn json_reaches_the_server_as_it_was_written() {
        let arguments = r#"{"z":18446744073709551617,"a":"\ud83d","text":"hi"}"#;
        let (child, recording) = start(&["echo", arguments], RECORDED);
        assert!(finish(child, b"").status.success());
        assert_contains(
            &run(&["inspect", "-", "--extract", "client"], recording()).stdout,
            arguments,
        );
    }

    #[test]
    fn ctrl_c_cancels_the_call() {
        let (child, recording) = start(&["sleep", "ms=600000"], RECORDED);
        wait_until("the call runs", || {
            recording().contains("notifications/progress")
        });
        signal(&child, Signal::INT);
        assert_eq!(finish(child, b"").status.code(), Some(130));
        let report = json(&run(&["inspect", "--json", "-"], recording()));
        assert_eq!(report["cancelled"], 1);
        assert_eq!(report["recording"]["exit_code"], 0);
    }

    #[test]
    fn ctrl_c_in_the_handshake_leaves_no_process() {
        let (child, id) = start(&["ping"], r#"trap '' TERM; echo $$ >"$1"; exec sleep 600"#);
        wait_until("the server runs", || id().ends_with('\n'));
        signal(&child, Signal::INT);
        assert_eq!(finish(child, b"").status.code(), Some(130));
        let server = Pid::from_raw(id().trim().parse().unwrap()).unwrap();
        assert!(test_kill_process(server).is_err());
    }

    /// A legacy server. For `tools/list` it runs `$1`, and for `tools/call` it runs `$2`.
    const SCRIPTED: &str = r#"
        reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
        fail() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"%s"}}\n' "$id" "$1" "$2"; }
        said() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
        while read -r line; do
            id=${line#*'"id":'}; id=${id%%[,\}]*}
            case $line in
            *'"initialize"'*) reply '{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"logging":{}},"serverInfo":{"name":"a","version":"1"}}';;
            *'"tools/list"'*) eval "$1";;
            *'"tools/call"'*) eval "$2";;
            *'"id"'*) echo "$line" >&2; fail -32601 unknown;;
            esac
        done"#;

    const ECHO_ARGUMENTS: &str = r#"line=${line#*'"arguments":'}; reply "{\"content\":[],\"structuredContent\":${line%%\}*}}}""#;

    fn listing(tool: &str) -> String {
        format!(r#"reply '{{"tools":[{{"name":"t",{tool}}}]}}'"#)
    }

    fn scripted(args: &[&str], list: &str, on_call: &str) -> std::process::Output {
        call(&[args, &["--", "sh", "-c", SCRIPTED, "sh", list, on_call]].concat())
    }

    fn answering(args: &[&str], on_call: &str) -> std::process::Output {
        scripted(
            args,
            &listing(r#""inputSchema":{"type":"object"}"#),
            on_call,
        )
    }

    #[test]
    fn the_schema_decides_whether_text_is_a_string() {
        let number = r#""inputSchema":{"maximum":1000000000000000000000,"properties":{"pin":{"type":"integer"}}}"#;
        let sent = |tool: &str| {
            json(&scripted(
                &["t", "pin=12", "--json"],
                &listing(tool),
                ECHO_ARGUMENTS,
            ))["structuredContent"]["pin"]
                .take()
        };
        assert_eq!([sent(number), sent(r#""inputSchema":{}"#)], [12, 12]);
        let looping = vec![r##"{"$ref":"#/properties/pin"}"##; 5000].join(",");
        for schema in [
            r#"{"properties":{"pin":{"type":["string","null"],"maximum":1e999}}}"#,
            r#"{"properties":{"pin":{"const":"12"}}}"#,
            r#"{"oneOf":[{"properties":{"pin":{"type":"string"}}}]}"#,
            r#"{"allOf":[{"properties":{"pin":{"enum":["12"]}}}]}"#,
            r##"{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"pin":{"type":"string"}}}}}"##,
            r#"{"additionalProperties":{"type":"string"}}"#,
        ] {
            assert_eq!(
                sent(&format!(r#""inputSchema":{schema}"#)),
                "12",
                "{schema}"
            );
        }
        // The schema is too long for one argument, so the server reads it from a file.
        let file = tempfile::NamedTempFile::new().unwrap();
        let schema = format!(r#"{{"properties":{{"pin":{{"anyOf":[{looping}]}}}}}}"#);
        fs::write(&file, listing(&format!(r#""inputSchema":{schema}"#))).unwrap();
        let output = scripted(
            &["t", "pin=a"],
            &format!(". '{}'", file.path().display()),
            "said done",
        );
        assert_eq!(text(&output.stdout), "done\n");
    }

    #[test]
    fn a_logged_reply_is_never_the_result() {
        let output = answering(
            &["t"],
            "printf 'last time: '; said old; sleep 0.3; said real",
        );
        assert_eq!((text(&output.stdout), output.status.code()), ("", Some(1)));
        assert_contains(&output.stderr, "two replies");
        assert_eq!(
            text(&answering(&["t"], "printf 50%%; said real").stdout),
            "real\n"
        );
    }

    #[test]
    fn a_second_reply_on_a_line_of_its_own_is_a_failure() {
        let output = answering(&["t"], "said old; said real");
        assert_eq!(output.status.code(), Some(1));
        assert_contains(&output.stderr, "a second reply");
    }

    #[test]
    fn every_page_is_listed_and_a_list_that_never_ends_fails() {
        let list = |last: &str| {
            format!(
                r#"case $line in
        *cursor*) reply '{{"tools":[{{"name":"b","inputSchema":{{"type":"object"}}}}]{last}}}';;
        *) reply '{{"tools":[{{"name":"a","inputSchema":{{"type":"object"}}}}],"nextCursor":""}}';;
        esac"#
            )
        };
        assert_eq!(
            text(&scripted(&["tools/list"], &list(""), "").stdout),
            "Tools\n  a()\n  b()\n"
        );
        let merged = json(&scripted(&["tools/list", "--json"], &list(""), ""));
        assert_eq!(
            (&merged["tools"][1]["name"], merged.get("nextCursor")),
            (&json!("b"), None)
        );
        let endless = scripted(&[], &list(r#","nextCursor":"""#), "");
        assert_eq!(endless.status.code(), Some(1));
        assert_contains(&endless.stdout, "b()");
        assert_contains(&endless.stderr, "cursor repeats");
    }

    #[test]
    fn a_result_is_judged() {
        let flag = answering(&["t"], r#"reply '{"content":[],"isError":"true"}'"#);
        assert_eq!(flag.status.code(), Some(1));
        assert_contains(&flag.stderr, "isError must be true or false");

        let null = answering(&["t"], r#"reply '{"content":null}'"#);
        assert!(null.status.success());
        assert_contains(&null.stderr, "warning: content must be an array");

        let tool =
            listing(r#""inputSchema":{},"outputSchema":{"properties":{"n":{"type":"string"}}}"#);
        let broken = scripted(&["t", "n=1000000000000000000000"], &tool, ECHO_ARGUMENTS);
        assert_eq!(broken.status.code(), Some(1));
        assert_contains(&broken.stdout, "1000000000000000000000");
        assert_contains(&broken.stderr, "structuredContent.n");
    }

    #[test]
    fn a_failed_listing_is_reported_and_the_name_is_still_a_tool() {
        for (list, cause) in [
            (
                r#"reply '{"tools":[],"nextCursor":"a"}'"#,
                "a cursor repeats",
            ),
            ("fail -32603 broken", "broken"),
            (r#"reply '{"tools":7}'"#, "not an array"),
        ] {
            let output = scripted(&["t"], list, "said done");
            assert_eq!(text(&output.stdout), "done\n");
            assert_contains(&output.stderr, cause);
        }
    }

    #[test]
    fn verbose_asks_for_log_messages() {
        assert_contains(
            &answering(&["t", "-v"], "said done").stderr,
            r#""level":"debug""#,
        );
        let (child, recording) = start(&["echo", "text=a", "-v"], RECORDED);
        assert!(finish(child, b"").status.success());
        assert!(recording().contains(r#"logLevel\":\"debug"#));
    }

    #[test]
    fn an_error_of_several_lines_is_shown_as_such() {
        let output = answering(&["t"], r"fail -32602 'first\nsecond'");
        assert_contains(&output.stderr, "error: first\n  second (-32602)");
    }

    #[test]
    fn redirected_text_is_not_altered() {
        assert_eq!(
            text(&call(&["echo", "text=a\r\nb\r\n"]).stdout),
            "a\r\nb\r\n"
        );
        let (file, sent) = (
            tempfile::NamedTempFile::new().unwrap(),
            "\u{feff}a\r\x0cb\n",
        );
        let mut command = linewire(&["call", "echo", &format!("text={sent}")]);
        assert!(
            command
                .stdout(file.reopen().unwrap())
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(fs::read_to_string(file).unwrap(), sent);
    }

    #[test]
    fn a_server_that_starts_after_the_probe_is_given_up_is_not_blamed() {
        let output = finish(
            start(&["echo", "text=hi"], r#"sleep 6; exec "$0" serve"#).0,
            b"",
        );
        assert_eq!((text(&output.stdout), text(&output.stderr)), ("hi\n", ""));
    }

    #[test]
    fn a_server_that_waits_for_a_login_or_does_not_flush_is_explained() {
        let silent = |script| finish(start(&["tools/list", "--timeout", "1"], script).0, b"");
        let login = silent("echo 'Please log in' >&2; cat >/dev/null");
        assert_contains(&login.stderr, "no reply to the handshake");
        assert_contains(&login.stderr, "Please log in");
        assert!(!text(&login.stderr).contains("flush"));
        assert_contains(
            &silent(r#"all=$("$0" serve); echo "$all""#).stderr,
            "does not flush",
        );
    }

    #[test]
    fn ctrl_c_stops_a_call_whose_stdout_is_full() {
        let mut child = linewire(&["call", "blob", "bytes=2000000"])
            .spawn()
            .unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        signal(&child, Signal::INT);
        wait_until("call has exited", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }

    #[test]
    fn the_server_gets_the_whole_environment() {
        for command in [
            &["call", "ping"][..],
            &["check"],
            &["bench"],
            &["tap", "--quiet-stdout"],
        ] {
            let server = ["--", "sh", "-c", r#"echo "key=$SOME_KEY" >&2"#];
            let mut command = linewire(&[command, &server].concat());
            let output = finish(command.env("SOME_KEY", "given").spawn().unwrap(), b"");
            assert_contains(&[output.stdout, output.stderr].concat(), "key=given");
        }
    }
}
