//! Starts the fixture, as a server that a test talks to or as the child of a client.

pub mod host;
#[cfg(unix)]
pub mod link;
pub mod server;

use std::env;
use std::ffi::OsStr;
use std::process::Command;

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture");

pub fn fixture(arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(FIXTURE);
    command.args(arguments).env("RUST_BACKTRACE", "0");
    command
}

/// Runs the test called `name` again in a process of its own, and there runs `test`.
#[track_caller]
pub fn alone(name: &str, test: impl FnOnce()) {
    const MARK: &str = "LINEWIRE_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command
        .args(["--exact", name])
        .env(MARK, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        report.contains("ok. 1 passed"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[cfg(unix)]
fn pid(id: u32) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(id as i32).unwrap()
}

#[cfg(unix)]
pub fn kill(id: u32) {
    rustix::process::kill_process(pid(id), rustix::process::Signal::KILL).unwrap();
}

/// Whether a process has this id, if only as a zombie.
#[cfg(unix)]
pub fn exists(id: u32) -> bool {
    rustix::process::test_kill_process(pid(id)).is_ok()
}

/// Whether a process that is no child of ours runs. Reaping it is not up to us.
#[cfg(unix)]
pub fn runs(id: u32) -> bool {
    #[cfg(target_os = "linux")]
    return linewire_tests::procfs::is_running(id);
    #[cfg(not(target_os = "linux"))]
    exists(id)
}

/// Waits until a process uses no CPU at all, where that can be seen.
#[track_caller]
pub fn wait_until_idle(id: u32) {
    let window = std::time::Duration::from_millis(100);
    #[cfg(target_os = "linux")]
    linewire_tests::wait_until("an idle process", || {
        linewire_tests::procfs::sleeps_through(id, window)
    });
    #[cfg(not(target_os = "linux"))]
    {
        let _ = id;
        std::thread::sleep(window);
    }
}

/// Checks the most memory that a process has had, where that can be seen.
#[track_caller]
pub fn assert_peak_below(id: u32, mib: usize) {
    #[cfg(target_os = "linux")]
    {
        let peak = linewire_tests::procfs::peak_resident(id) >> 20;
        assert!(peak < mib, "{peak} MiB");
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (id, mib);
}
