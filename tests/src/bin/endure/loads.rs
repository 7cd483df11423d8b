//! Clients that would make a careless server run out of memory.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use linewire_tests::message::{ping, request};

use crate::subject::{Ledger, MIB, Subject, tool};

pub fn no_newline(program: &Path) {
    let (mut subject, filling) = (Subject::start(program), vec![b'x'; MIB]);
    subject.send(br#"{"jsonrpc":"2.0","method":"tools/call","params":{"text":""#);
    (0..4096).for_each(|_| subject.send(&filling));
    let resident = subject.resident_mib();
    subject.send(b"\"},\"id\":7}\n");
    let reply = subject.receive();
    assert_eq!((reply.number(), reply.outcome()), (Some(7), Err(-32600)));
    subject.ping();
    println!(
        "4 GiB without a newline: refused by id; peak {:.1} MiB, {resident:.1} MiB at its end",
        subject.peak_mib()
    );
    subject.finish();
}

pub fn unread(program: &Path) {
    let text = |len| format!(r#"{{"text":"{}"}}"#, "x".repeat(len));
    let calls = |name, arguments: String| move |id| tool(id, name, &arguments);
    unread_calls(program, "small echoes", 1_000_000, calls("echo", text(100)));
    unread_calls(
        program,
        "echoes of 60 MiB",
        4,
        calls("echo", text(60 * MIB)),
    );
    unread_calls(
        program,
        "blobs of 32 MiB",
        12,
        calls("blob", format!(r#"{{"bytes":{}}}"#, 32 * MIB)),
    );
    unread_calls(
        program,
        "echoes of 1 MiB on workers",
        400,
        calls("echo_pooled", text(MIB)),
    );
    unread_calls(program, "sleeps with progress", 3000, |id| {
        let params = format!(
            r#"{{"name":"sleep","arguments":{{"ms":300}},"_meta":{{"progressToken":{id}}}}}"#
        );
        request(id, "tools/call", params)
    });
}

/// Reads nothing until the server has taken no call for a second, and then every reply.
fn unread_calls(
    program: &Path,
    what: &str,
    count: usize,
    call: impl Fn(usize) -> String + Send + 'static,
) {
    let (mut subject, sent) = (Subject::start(program), Arc::new(AtomicUsize::new(0)));
    let counter = sent.clone();
    let sender = subject.send_meanwhile(move |input| {
        for id in 0..count {
            writeln!(input, "{}", call(id)).expect("the server reads");
            counter.fetch_add(1, Relaxed);
        }
    });
    let mut taken = usize::MAX;
    while taken != sent.load(Relaxed) {
        taken = sent.load(Relaxed);
        thread::sleep(Duration::from_secs(1));
    }
    let (mut ledger, mut refused) = (Ledger::new(count), 0);
    while ledger.open > 0 {
        let reply = subject.receive();
        if reply.method.is_none() {
            ledger.enter(reply.number().expect("an id"));
            match reply.outcome() {
                Ok(result) => assert!(!result.contains(r#""isError":true"#), "{result:.200}"),
                Err(-32603) => refused += 1,
                Err(code) => panic!("error {code}"),
            }
        }
    }
    subject.join(sender);
    subject.ping();
    println!(
        "unread, {count} {what}: {taken} sent before any read, all answered once \
         ({refused} refused); peak {:.1} MiB",
        subject.peak_mib()
    );
    subject.finish();
}

pub fn slow_calls(program: &Path) {
    const CALLS: usize = 1_000_000;
    let (mut subject, mut ledger) = (Subject::start(program), Ledger::new(CALLS));
    let sender = subject.send_meanwhile(|input| {
        let calls = (0..CALLS).map(|id| tool(id, "sleep", r#"{"ms":3600000}"#));
        calls
            .chain([ping(CALLS)])
            .for_each(|line| writeln!(input, "{line}").expect("the server reads"));
    });
    let mut take_error = |subject: &mut Subject| {
        let reply = subject.receive();
        let number = reply.number().filter(|&number| number < CALLS)?;
        assert_eq!(reply.outcome(), Err(-32603));
        ledger.enter(number);
        Some(())
    };
    let refused = std::iter::from_fn(|| take_error(&mut subject)).count();
    let peak = subject.peak_mib();
    subject.join(sender);
    subject.close_input();
    (refused..CALLS).for_each(|_| take_error(&mut subject).expect("the end of a call"));
    println!(
        "{CALLS} slow calls: {refused} refused by id, {} held and ended at EOF; peak {peak:.1} MiB",
        CALLS - refused
    );
    subject.finish();
}
