//! `linewire check` must pass a sound server, and each check must catch its fault.
//!
//! This binary is also that server: `--serve FAULT` runs it with the fault that the check of
//! that name looks for.

mod faulty;

use std::process::{Command, Output};

use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};

const LINEWIRE: &str = env!("CARGO_BIN_EXE_linewire");

/// What is asked of a sound server, whose passes must not depend on the machine's load.
const PATIENT: &[&str] = &["--timeout", "30"];

const TOOL: &[&str] = &["--tool", "sleep", "--arguments", r#"{"ms":1000}"#];

fn check(flags: &[&[&str]], server: &[&str]) -> Output {
    let mut command = Command::new(LINEWIRE);
    command
        .arg("check")
        .args(flags.concat())
        .arg("--")
        .args(server);
    command.env_remove("CLICOLOR_FORCE").output().unwrap()
}

fn check_faulty(flags: &[&[&str]], fault: &str) -> Output {
    let this = std::env::current_exe().unwrap();
    check(flags, &[this.to_str().unwrap(), "--serve", fault])
}

fn report(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

fn passes_all(run: impl Fn(&[&[&str]]) -> Output) {
    for era in [&[][..], &["--era", "legacy"]] {
        let output = run(&[&["--json", "--strict"], PATIENT, TOOL, era]);
        for row in report(&output)["checks"].as_array().unwrap() {
            let may_skip = row["found"] == "for Unix"
                || row["found"] == "for the modern era" && !era.is_empty();
            assert!(row["verdict"] == "pass" || may_skip, "{row:#}");
        }
        assert!(output.status.success());
    }
}

fn catches(name: &str, worst: &str) {
    // The checks of the output judge what this one provokes.
    let only = format!("{name},unknown-method");
    let output = check_faulty(
        &[&["--json", "--timeout", "3", "--only", &only], TOOL],
        name,
    );
    let report = report(&output);
    let mut rows = report["checks"].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == name).unwrap();
    if row["found"] == "for Unix" {
        return;
    }
    assert_eq!(row["verdict"], worst, "{report:#}");
    assert!(row["found"].is_string() && row["fix"].is_string());
    assert_ne!(row["transcript"], json!([]));
    assert_eq!(output.status.code(), Some((worst == "breach").into()));
}

fn strict_makes_fragility_fail() {
    let output = check_faulty(&[&["--only", "bom", "--strict"], PATIENT], "bom");
    assert_eq!(output.status.code(), Some(1));
    let text = String::from_utf8(output.stdout).unwrap();
    for wanted in ["fragile bom", r"→ \u{feff}{", "← {", "-32700", "fix: "] {
        assert!(text.contains(wanted), "no {wanted} in:\n{text}");
    }
}

fn no_tool_is_called_unless_named() {
    let output = check_faulty(&[&["--json", "--strict"], PATIENT], "dies-on-a-tool-call");
    assert!(output.status.success(), "{:#}", report(&output));
    let named = check_faulty(
        &[&["--only", "tool-result"], TOOL, PATIENT],
        "dies-on-a-tool-call",
    );
    assert_eq!(named.status.code(), Some(1));
}

fn a_server_that_never_runs_is_explained() {
    for (output, wanted) in [
        (check(&[], &["no-such-server"]), "no-such-server"),
        (
            check_faulty(&[PATIENT], "dies-at-once"),
            "stderr: no API key",
        ),
    ] {
        assert_eq!(output.status.code(), Some(3));
        assert!(String::from_utf8(output.stderr).unwrap().contains(wanted));
    }
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() {
    if let [_, flag, fault] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--serve"
    {
        return faulty::serve(fault);
    }

    let mut trials = vec![
        trial("passes_the_test_server_without_a_fault", || {
            passes_all(|flags| check_faulty(flags, "none"));
        }),
        trial("passes_the_reference_server", || {
            passes_all(|flags| check(flags, &[LINEWIRE, "serve"]));
        }),
        trial("strict_makes_fragility_fail", strict_makes_fragility_fail),
        trial(
            "no_tool_is_called_unless_named",
            no_tool_is_called_unless_named,
        ),
        trial(
            "a_server_that_never_runs_is_explained",
            a_server_that_never_runs_is_explained,
        ),
    ];
    // The list comes from the binary, so a new check fails here until it has its fault.
    for row in report(&check(&[&["--list", "--json"]], &[]))["checks"]
        .as_array()
        .unwrap()
    {
        let [name, worst] = ["name", "worst"].map(|key| row[key].as_str().unwrap().to_owned());
        trials.push(trial(&format!("catches::{name}"), move || {
            catches(&name, &worst)
        }));
    }

    let mut arguments = Arguments::from_args();
    // Most of the time goes by waiting for replies that never come.
    arguments.test_threads.get_or_insert(8);
    libtest_mimic::run(&arguments, trials).exit();
}
