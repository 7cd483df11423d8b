//! Running, signalling and watching a process.

use std::env;
use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

#[cfg(unix)]
pub use rustix::process::Signal;

/// The command with pipes for all three streams.
pub fn piped(mut command: Command) -> Command {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Feeds a process, closes its stdin, and collects what it writes until it exits.
pub fn finish(mut child: Child, input: &[u8]) -> Output {
    let mut stdin = child.stdin.take().expect("stdin is a pipe");
    std::thread::scope(|scope| {
        // The process may exit before it has read everything.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    })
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

/// Sends a signal to a process that the test started.
#[cfg(unix)]
pub fn signal(id: u32, signal: Signal) {
    rustix::process::kill_process(pid(id), signal).unwrap();
}

/// Sends SIGKILL to a process that the test started.
#[cfg(unix)]
pub fn kill(id: u32) {
    signal(id, Signal::KILL);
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
    return crate::procfs::is_running(id);
    #[cfg(not(target_os = "linux"))]
    exists(id)
}

/// Waits until a process uses no CPU at all, where that can be seen.
#[track_caller]
pub fn wait_until_idle(id: u32) {
    let window = std::time::Duration::from_millis(100);
    #[cfg(target_os = "linux")]
    crate::wait::wait_until("an idle process", || {
        crate::procfs::sleeps_through(id, window)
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
        let peak = crate::procfs::peak_resident(id) >> 20;
        assert!(peak < mib, "{peak} MiB");
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (id, mib);
}
