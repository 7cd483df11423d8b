//! What only Windows has: batch-file shims, and threads for each child.

#![allow(unsafe_code)]

use std::io::{self, Read};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, ptr, thread};

use linewire::Launch;
use linewire_tests::{PATIENCE, wait_until};
use serde_json::{Value, json};
use windows_sys::Win32::Foundation::{CloseHandle, DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE};

use crate::fixture::{self, ARGUMENTS, ROLE};
use crate::support::{Quiet, Scratch, close, patient};

/// Lays `npx` out as Node.js does: a batch file beside a script for `sh`.
fn install_shim(name: &str) -> Scratch {
    let scratch = Scratch::new(name);
    let binary = env::current_exe().unwrap();
    let script = format!("@\"{}\" {} %*\r\n", binary.display(), ARGUMENTS.join(" "));
    fs::write(scratch.0.join("npx.cmd"), script).unwrap();
    fs::write(scratch.0.join("npx"), "#!/bin/sh\n").unwrap();
    scratch
}

fn npx(folder: &Scratch) -> Command {
    let mut command = Command::new("npx");
    command.env("Path", &folder.0).env(ROLE, "server");
    command
}

fn surroundings(command: Command, variables: &[&str]) -> Value {
    let child = patient(command).start(Quiet).unwrap();
    let seen = child.peer().call("surroundings", &[variables]).unwrap();
    assert!(close(child).status().unwrap().success());
    seen
}

fn assert_arguments_stay_text(name: &str, arguments: &[&str]) {
    let folder = install_shim(name);
    let mut command = npx(&folder);
    command.args(arguments).current_dir(&folder.0);
    assert_eq!(surroundings(command, &[])["arguments"], json!(arguments));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn a_shims_arguments_stay_text() {
    let plain = [
        "-y",
        "@scope/server@1.2",
        "",
        "two words",
        r"C:\a folder\",
        "é漢",
    ];
    let special = ["a&echo>made", "a|b", "<in", "^", "(x)", "!PATH!", "a;b,c=d"];
    let quoted = [r#"{"key":"a b"}"#, r#""&echo>made&""#];
    assert_arguments_stay_text("text", &[&plain[..], &special, &quoted].concat());
}

#[test]
fn a_shims_arguments_keep_their_percent_signs() {
    assert_arguments_stay_text("percent", &["%PATH%", "100%", "a%20b%20c"]);
}

#[test]
fn an_argument_that_a_shim_cannot_take_is_refused() {
    let folder = install_shim("refused");
    let mut command = npx(&folder);
    command.arg("two\nlines");
    let error = Launch::new(command).start(()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
    assert!(error.to_string().contains("`npx`"), "{error}");
}

#[test]
fn a_shim_gets_the_commands_folder_and_environment() {
    let folder = install_shim("environment");
    let variables = ["ADDED", "USERPROFILE", "APPDATA"];
    let mut command = npx(&folder);
    command
        .env("ADDED", "1")
        .env_remove("USERPROFILE")
        .current_dir(&folder.0);
    let seen = surroundings(command, &variables);
    assert_eq!(
        seen["variables"],
        json!(["1", null, env::var("APPDATA").unwrap()])
    );
    assert_eq!(
        seen["folder"],
        folder.0.file_name().unwrap().to_str().unwrap()
    );

    // By its path, this time.
    let mut command = Command::new(folder.0.join("npx"));
    command
        .env_clear()
        .env(ROLE, "server")
        .env("SystemRoot", env::var("SystemRoot").unwrap());
    assert_eq!(
        surroundings(command, &variables)["variables"],
        json!([null, null, null])
    );
}

#[test]
fn a_program_with_a_dot_in_its_name_is_found_without_its_extension() {
    let folder = install_shim("dotted");
    fs::copy(env::current_exe().unwrap(), folder.0.join("python3.12.exe")).unwrap();
    fs::rename(folder.0.join("npx.cmd"), folder.0.join("server.v2.cmd")).unwrap();
    for (name, arguments) in [("python3.12", &ARGUMENTS[..]), ("server.v2", &[])] {
        let mut command = Command::new(name);
        command.env("Path", &folder.0).env(ROLE, "server");
        command.args(arguments).arg("found");
        assert_eq!(surroundings(command, &[])["arguments"], json!(["found"]));
    }
}

#[test]
fn a_shim_in_the_servers_folder_is_not_run() {
    let folder = install_shim("planted");
    fs::rename(folder.0.join("npx.cmd"), folder.0.join("planted.cmd")).unwrap();
    let mut command = Command::new("planted");
    command.env("PATH", ";").current_dir(&folder.0);
    let error = Launch::new(command).start(()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
}

#[test]
fn closing_a_shim_ends_all_behind_it() {
    let folder = install_shim("tree");
    let mut command = npx(&folder);
    command
        .env(ROLE, "deaf")
        .env(fixture::LIFELINE, folder.0.join("lifeline"));
    let launch = Launch::new(command).shutdown_waits(Duration::ZERO, Duration::ZERO);
    let child = launch.start(Quiet).unwrap();
    child.peer().call::<String>("linger", &()).unwrap();
    assert!(folder.is_descendant_alive());
    close(child);
    wait_until("the descendant's end", || !folder.is_descendant_alive());
}

/// `cmd.exe` may give one handle for both streams, where std gives two.
#[test]
fn a_shim_may_merge_stderr_into_the_wire() {
    let folder = install_shim("merged");
    let script = fs::read_to_string(folder.0.join("npx.cmd")).unwrap();
    fs::write(folder.0.join("npx.cmd"), script.replace("%*", "2>&1")).unwrap();
    let (wire, process) = patient(npx(&folder)).start_raw().unwrap();
    let (mut reader, mut writer) = wire.split();
    let call = crate::support::request(1, "print", &json!([]));
    io::Write::write_all(&mut writer, call.as_bytes()).unwrap();
    drop(writer);
    let mut output = Vec::new();
    wait_until("the end", || reader.read_to_end(&mut output).is_ok());
    let reply = output.strip_prefix(fixture::BANNER.as_bytes()).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(reply).unwrap()["result"],
        json!([0, 0])
    );
    drop(process);
}

#[test]
fn closed_children_leave_no_thread_behind() {
    let output = fixture::command("host").output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Runs in a process of its own, where no other test starts threads.
pub fn launch_and_count() {
    let launch = Launch::new(fixture::command("lender"));
    let launch = launch.shutdown_waits(Duration::ZERO, Duration::ZERO);
    let before = count_threads();
    let child = launch.start(Quiet).unwrap();
    // With copies of its ends outside the job, its death closes none of the pipes.
    let _copies = child
        .peer()
        .call::<[usize; 3]>("lend", &())
        .unwrap()
        .map(|handle| copy_handle(child.process().id().unwrap(), handle));
    let large = child.peer().request("echo", &["x".repeat(1 << 20)]);
    large
        .timeout(Duration::from_millis(100))
        .send()
        .wait()
        .unwrap_err();
    assert!(count_threads() >= before + 4);
    close(child);
    wait_until("the end of the threads", || count_threads() <= before);
}

/// Answers one call with its standard handles, and reads no more.
pub fn lend_handles() {
    let call = io::stdin().lines().next().unwrap().unwrap();
    let id = &serde_json::from_str::<Value>(&call).unwrap()["id"];
    let handles = [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ];
    println!(
        "{}",
        json!({"jsonrpc": "2.0", "id": id, "result": handles.map(|handle| handle.addr())})
    );
    thread::sleep(2 * PATIENCE);
}

fn copy_handle(process_id: u32, handle: usize) -> OwnedHandle {
    let mut copy = ptr::null_mut();
    // SAFETY: a call that is given a bad handle only fails, and the copy is ours alone.
    unsafe {
        let (from, to) = (
            OpenProcess(PROCESS_DUP_HANDLE, 0, process_id),
            GetCurrentProcess(),
        );
        assert_ne!(
            DuplicateHandle(
                from,
                handle as _,
                to,
                &mut copy,
                0,
                0,
                DUPLICATE_SAME_ACCESS
            ),
            0
        );
        CloseHandle(from);
        OwnedHandle::from_raw_handle(copy)
    }
}

fn count_threads() -> u32 {
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    // SAFETY: `entry` states its size, and the snapshot is closed after its last use.
    unsafe {
        let snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
        assert_ne!(Process32FirstW(snapshot, &mut entry), 0);
        while entry.th32ProcessID != process::id() {
            assert_ne!(Process32NextW(snapshot, &mut entry), 0);
        }
        CloseHandle(snapshot);
    }
    entry.cntThreads
}
