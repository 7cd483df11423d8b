//! `--config`: servers that are started from the files of real hosts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Output;

use crate::support::{LINEWIRE, assert_contains, finish, linewire, text};

/// Notes how it was started in the file `started` beside it, and becomes the reference server.
const SERVER: &str = r#"#!/bin/sh
{ echo "cwd $(pwd -P)"; for word; do echo "arg $word"; done; /usr/bin/env; } > "${0%/*}/started"
"#;

/// A home folder, with the server `my tools/server` and the folder `project` in it.
struct Home {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self {
            path: folder.path().canonicalize().unwrap(),
            _folder: folder,
        };
        home.write(
            "my tools/server",
            format!("{SERVER}exec '{LINEWIRE}' serve\n"),
        );
        fs::set_permissions(
            home.path.join("my tools/server"),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        fs::create_dir_all(home.path.join("project/src")).unwrap();
        home
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        let file = self.path.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }

    /// Puts the server's path for `SERVER`, and this folder's for `@`.
    fn fill(&self, text: &str) -> String {
        text.replace("SERVER", "@/my tools/server")
            .replace('@', self.path.to_str().unwrap())
    }

    fn save(&self, file: &str, text: &str) {
        self.write(file, self.fill(text));
    }

    fn run(&self, folder: &str, words: &str) -> Output {
        let mut command = linewire(&Vec::from_iter(words.split(' ')));
        command
            .current_dir(self.path.join(folder))
            .env("HOME", &self.path);
        command.envs([
            ("TOKEN", "t${0}k"),
            ("EMPTY", ""),
            ("LINEWIRE_INPUT_API_KEY", "typed"),
        ]);
        finish(command.spawn().unwrap(), b"")
    }

    /// Checks that the server `s` answers, and that `expected` are among the lines that it notes.
    #[track_caller]
    fn assert_starts(&self, folder: &str, file: &str, expected: &[&str]) -> String {
        let output = self.run(
            folder,
            &format!("call echo text=hi --config {file} --server s"),
        );
        assert_eq!(text(&output.stdout), "hi\n", "{output:?}");
        self.assert_noted(expected)
    }

    #[track_caller]
    fn assert_noted(&self, expected: &[&str]) -> String {
        let file = self.path.join("my tools/started");
        let started = fs::read_to_string(&file).unwrap();
        fs::remove_file(file).unwrap();
        for line in expected.iter().map(|line| self.fill(line)) {
            assert!(
                started.lines().any(|noted| noted == line),
                "no {line:?} in:\n{started}"
            );
        }
        started
    }

    #[track_caller]
    fn assert_refused(&self, options: &str, cause: &str) {
        let output = self.run("", &format!("call tools/list --config {options}"));
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert_contains(&output.stderr, cause);
        assert!(!text(&output.stderr).contains("s3cret"), "{output:?}");
    }
}

#[test]
fn every_command_gives_the_server_its_own_variables_and_few_others() {
    let home = Home::new();
    home.save("c.json", r#"{"theme":[1],"mcpServers":{"s":{"command":"SERVER","env":{"PORT":80,"A":"$TOKEN"}},"off":{"disabled":true}}}"#);
    for command in [
        "call tools/list",
        "check --only large-id",
        "bench --rounds 1 --calls 5 --size 16 --warm-up 1ms --settle 1ms",
    ] {
        let output = home.run("", &format!("{command} --config c.json"));
        assert!(output.status.success(), "{output:?}");
        let started = home.assert_noted(&["PORT=80", "A=$TOKEN", "HOME=@", "cwd @"]);
        assert!(
            !started.contains("TOKEN=") && !started.contains("arg "),
            "{started}"
        );
    }
}

#[test]
fn a_vs_code_workspace_has_its_folder_its_env_file_and_its_inputs() {
    let home = Home::new();
    home.write(
        "project/.env",
        "\u{feff}# note\r\nexport A=pa$s word\r\nB=C:\\new\r\nC='file'\r\n",
    );
    home.save(
        "project/.vscode/mcp.json",
        r#"// Servers
        {"inputs": [{"id": "api-key"}, {"id": "region", "default": "eu"}], "servers": {"s": {
            "type": "stdio", /* local */ "command": "../../my tools/server", "cwd": "src",
            "args": ["${workspaceFolder}${/}x", "~/y", "${workspaceFolderBasename}", "http://a//b",],
            "envFile": "${workspaceFolder}/.env",
            "env": {"C": "${env:TOKEN}", "D": "${input:api-key} ${input:region}", "HOME": null, "PATH": "/extra"},
        }}}"#,
    );
    let path = format!("PATH={}:/extra", std::env::var("PATH").unwrap());
    let arguments = [
        "cwd @/project/src",
        "arg @/project/x",
        "arg @/y",
        "arg project",
        "arg http://a//b",
    ];
    let variables = ["A=pa$s word", r"B=C:\new", "C=t${0}k", "D=typed eu"];
    let started = home.assert_starts(
        "",
        "project/.vscode/mcp.json",
        &[&arguments[..], &variables].concat(),
    );
    assert!(
        started.contains(&path) && !started.contains("HOME="),
        "{started}"
    );
}

#[test]
fn each_hosts_shape_is_read_with_its_own_variables() {
    let home = Home::new();
    let entry = r#"{"s":{"command":"SERVER","args":["${TOKEN}","$TOKEN","${NONE:-a}${EMPTY:-b}","${OWN}"],"env":{"OWN":"o"}}}"#;
    for (file, shape, cwd, bare) in [
        (
            "project/.mcp.json",
            r#"{"mcpServers":E}"#,
            "cwd @/project",
            "arg $TOKEN",
        ),
        (
            "project/.cursor/mcp.json",
            r#"{"mcpServers":E}"#,
            "cwd @/project",
            "arg $TOKEN",
        ),
        (
            ".gemini/settings.json",
            r#"{"mcp":{"allowed":[]},"mcpServers":E}"#,
            "cwd @",
            "arg t${0}k",
        ),
        (
            "User/settings.json",
            r#"{"mcp":{"servers":E}}"#,
            "cwd @",
            "arg $TOKEN",
        ),
        (
            "User/settings.json",
            r#"{"mcp.servers":E}"#,
            "cwd @",
            "arg $TOKEN",
        ),
        (
            "project/p.code-workspace",
            r#"{"settings":{"mcp":{"servers":E}}}"#,
            "cwd @/project",
            "arg $TOKEN",
        ),
        (
            "zed/settings.json",
            r#"{"context_servers":E}"#,
            "cwd @",
            "arg $TOKEN",
        ),
    ] {
        home.save(file, &shape.replace('E', entry));
        home.assert_starts("", file, &[cwd, bare, "arg t${0}k", "arg ab", "arg o"]);
    }
    home.save(
        "zed.json",
        r#"{"context_servers":{"s":{"command":{"path":"SERVER","args":["a"],"env":{"B":"b"}}}}}"#,
    );
    home.assert_starts("", "zed.json", &["arg a", "B=b"]);
    for env in [
        "env = { A = '$TOKEN' }",
        "[mcp_servers.s.env]\nA = '$TOKEN'",
    ] {
        let entry = "command = 'SERVER'\nargs = ['${TOKEN}']\ncwd = '@/project'\nenv_vars = ['TOKEN', { name = 'EMPTY' }]";
        home.save(
            "config.toml",
            &format!("[projects.'/a']\ntrust_level = 'trusted'\n[mcp_servers.s]\n{entry}\n{env}"),
        );
        home.assert_starts(
            "",
            "config.toml",
            &[
                "arg ${TOKEN}",
                "A=$TOKEN",
                "TOKEN=t${0}k",
                "EMPTY=",
                "cwd @/project",
            ],
        );
    }
}

#[test]
fn a_variable_that_claude_desktop_would_not_expand_is_pointed_out() {
    let home = Home::new();
    home.save(
        "claude_desktop_config.json",
        r#"{"mcpServers":{"s":{"command":"SERVER","args":["${HOME}"]}}}"#,
    );
    let output = home.run("", "call tools/list --config claude_desktop_config.json");
    assert_contains(&output.stderr, "Claude Desktop expands no variables");
}

#[test]
fn the_project_around_the_current_folder_comes_before_the_users_own_server() {
    let home = Home::new();
    let servers =
        |word| format!(r#""mcpServers":{{"s":{{"command":"SERVER","args":["{word}"]}}}}"#);
    let projects = format!(
        r#""projects":{{"@/project":{{{}}},"@/other":{{{}}}}}"#,
        servers("near"),
        servers("far")
    );
    home.save(
        ".claude.json",
        &format!("{{{},{projects}}}", servers("user")),
    );
    home.assert_starts(
        "project/src",
        "../../.claude.json",
        &["arg near", "cwd @/project"],
    );
    home.assert_starts("", ".claude.json", &["arg user"]);
    home.save(".claude.json", &format!("{{{projects}}}"));
    home.assert_refused(".claude.json", "several projects have a server \"s\"");
}

#[test]
fn a_file_is_the_same_with_a_byte_order_mark_and_in_utf_16() {
    let home = Home::new();
    for (file, text) in [
        (
            "c.json",
            "\u{feff}{\"mcpServers\":{\"s\":\r\n{\"command\":\"SERVER\",\"args\":[\"é\"]}}}",
        ),
        (
            "config",
            "\u{feff}[mcp_servers.s]\r\ncommand = 'SERVER'\r\nargs = ['é']",
        ),
    ] {
        let text = home.fill(text);
        for bytes in [
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.into_bytes(),
        ] {
            home.write(file, bytes);
            home.assert_starts("", file, &["arg é"]);
        }
    }
    home.write("c.json", b"{\n\"caf\xe9\":1}");
    home.assert_refused("c.json", "line 2 is not UTF-8");
}

#[test]
fn an_entry_that_cannot_be_started_is_refused_with_the_cause() {
    let home = Home::new();
    home.write("bad.env", "A=1\nB='s3cret\n");
    for (members, cause) in [
        (r#""url":"https://example.com/s3cret""#, "reached at a URL"),
        (r#""command":"a","disabled":true"#, "it is disabled"),
        (r#""args":[]"#, "no `command`"),
        (r#""command":"a","args":"b c""#, "`args` must be a list"),
        (
            r#""command":"a","args":[["s3cret"]]"#,
            "`args` holds a list",
        ),
        (
            r#""command":"a","env":["A=s3cret"]"#,
            "`env` must be an object",
        ),
        (r#""command":"a","env":{"A=s3cret":""}"#, "with no `=`"),
        (
            r#""command":"a","env":{"NONE":"${NONE}"}"#,
            "in `env.NONE`, ${NONE} has no value",
        ),
        (r#""command":"${env:NONE}""#, "NONE is not set"),
        (
            r#""command":"a","env_vars":["NONE"]"#,
            "NONE, which is not set",
        ),
        (r#""command":"${input:my-key}""#, "LINEWIRE_INPUT_MY_KEY"),
        (
            r#""command":"${config:python.path}""#,
            "only the host can expand",
        ),
        (r#""command":"a${s3cret""#, "has no `}`"),
        (
            r#""command":"a","cwd":"nowhere""#,
            "nowhere, which is not a folder",
        ),
        (r#""command":"a","envFile":"none.env""#, "none.env"),
        (r#""command":"a","envFile":"bad.env""#, "line 2"),
        (r#""command":"s3cret" "args":[]"#, "line 1"),
        (r#""command":"C:\s3cret""#, "a backslash"),
    ] {
        home.save(
            "c.json",
            &format!(r#"{{"mcpServers":{{"s":{{{members}}}}}}}"#),
        );
        home.assert_refused("c.json", cause);
    }
}

#[test]
fn a_file_that_names_no_one_server_is_refused_with_what_it_has() {
    let home = Home::new();
    home.save("c.json", r#"{"servers":{"a":{},"b":7}}"#);
    home.assert_refused("c.json", r#"--server: "a", "b""#);
    home.assert_refused("c.json --server c", r#"no server "c", only "a", "b""#);
    home.assert_refused("c.json --server b", "no `command`");
    home.assert_refused("c.json -- sh", "cannot be used with");
    home.assert_refused("none.json", "none.json");
    for (file, text, cause) in [
        ("c.json", "", "it lists no server"),
        ("c.json", &"{\"mcp\":".repeat(100_000), "depth"),
        ("c.toml", "\nkey = s3cret", "on line 2"),
    ] {
        home.save(file, text);
        home.assert_refused(file, cause);
    }
}
