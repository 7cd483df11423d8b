//! `linewire check` must pass a sound server, and each check must catch its faults.
//!
//! This binary is also that server: `--serve FAULT` runs it with that fault.

mod faulty;
mod official;
mod planted;
mod support;

use libtest_mimic::{Arguments, Trial};
use serde_json::json;

use self::planted::{BAD_RESULTS, BadResult, OTHERS};
use self::support::{LINEWIRE, assert_ends, check, command, faulty, report, row};

/// What is asked of a sound server, whose passes must not depend on the machine's load.
const PATIENT: &str = "--timeout 12";

const SLOW_TOOL: &str = r#"--tool sleep --arguments {"ms":2000}"#;
const QUICK_TOOL: &str = r#"--tool sleep --arguments {"ms":0}"#;

fn passes_all(server: &[String], era: &str, may_skip: &[&str]) {
    let flags = format!("--json --strict {PATIENT} {SLOW_TOOL} {era}");
    let output = command(&flags, server).output().unwrap();
    for row in report(&output)["checks"].as_array().unwrap() {
        let may_skip = row["found"] == "for Unix"
            || row["found"] == "for the modern era" && !era.is_empty()
            || may_skip.iter().any(|name| row["name"] == *name);
        assert!(
            row["verdict"] == "pass" || row["verdict"] == "skip" && may_skip,
            "{row:#}"
        );
    }
    assert!(output.status.success());
}

fn catches([fault, name, verdict, words]: [&str; 4]) {
    let flags = match name {
        "input-required" | "tool-result" => "--tool ask",
        "unknown-tool" | "progress" => QUICK_TOOL,
        "cancel" | "busy" => SLOW_TOOL,
        "batch" => "--revision 2025-03-26",
        _ => "",
    };
    // The checks of the output judge what the other two provoke.
    let output = check(
        &format!("--json --timeout 4 --only {name},unknown-method,listen {flags}"),
        fault,
    );
    let row = row(&output, name);
    if row["found"] == "for Unix" {
        return;
    }
    assert_eq!(row["verdict"], verdict, "{row:#}");
    assert!(row["found"].as_str().unwrap().contains(words), "{row:#}");
    assert!(row["fix"].is_string());
    assert_ne!(row["transcript"], json!([]));
    assert_eq!(output.status.code(), Some((verdict == "breach").into()));
}

fn catches_result(planted: &BadResult) {
    let BadResult {
        era, check: name, ..
    } = planted;
    let output = check(
        &format!("--json {PATIENT} --era {era} --only {name} {QUICK_TOOL}"),
        planted.fault,
    );
    let row = row(&output, name);
    assert_eq!(row["verdict"], planted.verdict, "{row:#}");
    assert_eq!(row["findings"][0]["path"], planted.path, "{row:#}");
    assert!(row["found"].as_str().unwrap().starts_with(planted.path) && row["fix"].is_string());
    assert_eq!(
        output.status.code(),
        Some((planted.verdict == "breach").into())
    );
}

fn strict_makes_fragility_fail() {
    let output = check(&format!("--only bom --strict {PATIENT}"), "bom");
    for words in ["fragile bom", r"→ \u{feff}{", "← {", "-32700", "fix: "] {
        assert_ends(&output, 1, words);
    }
}

fn no_tool_is_called_unless_named() {
    assert_ends(
        &check(&format!("--strict {PATIENT}"), "dies-on-a-tool-call"),
        0,
        "No faults",
    );
    let named = check(
        &format!("--only tool-result {QUICK_TOOL} {PATIENT}"),
        "dies-on-a-tool-call",
    );
    assert_ends(&named, 1, "BREACH  tool-result");
}

fn a_server_that_never_runs_is_explained() {
    assert_ends(
        &command("", &["no-such-server"]).output().unwrap(),
        3,
        "no-such-server",
    );
    assert_ends(&check("", "dies-at-once"), 3, "stderr: no API key");
    assert_ends(
        &check("--start-timeout 0.2 --timeout 0.2", "slow-start"),
        3,
        "--start-timeout",
    );
    assert_ends(
        &check(&format!("--start-timeout 1 {PATIENT}"), "no-flush"),
        1,
        "Flush stdout",
    );
}

fn nothing_tested_is_never_green() {
    assert_ends(
        &check("--only bom --era legacy", "dies-after-initialize"),
        1,
        "BREACH  handshake",
    );
    assert_ends(
        &check("--only bom --era legacy", "dies-by-itself"),
        3,
        "harmless requests",
    );
    assert_ends(
        &check("--only ping --tool slep", "none"),
        2,
        "its tools: sleep, ask",
    );
    assert_ends(
        &check("--only tool-result --tool sleep", "none"),
        2,
        "refused the call",
    );
    assert_ends(&check("--only cancel", "none"), 2, "nothing was tested");
}

fn an_unusual_but_sound_server_passes() {
    let some = "--strict --only initialize-result,no-discover,tool-list,version-fallback,eof-exit";
    // It starts more slowly than a reply may take, and still both of its eras are found.
    let slow = check(&format!("{some} --timeout 2"), "slow-start");
    assert_ends(&slow, 0, "5 passed");
    assert_ends(
        &check(&format!("{some} {PATIENT}"), "deep-schema"),
        0,
        "5 passed",
    );
    assert_ends(
        &check(&format!("{some} --timeout 3"), "ignores-the-probe"),
        0,
        "4 passed",
    );
    let folder = tempfile::tempdir().unwrap();
    let lock = format!("lock={}", folder.path().join("lock").display());
    assert_ends(&check(&format!("{some} {PATIENT}"), &lock), 0, "5 passed");
}

fn a_late_reply_counts_for_its_own_check_alone() {
    let flags =
        format!("--json {PATIENT} --only parse-error,junk-line,null-id,blank-lines,stray-response");
    assert_eq!(
        report(&check(&flags, "late-parse-error"))["totals"]["pass"],
        5
    );
}

fn every_round_of_a_call_that_asks_for_input_is_judged() {
    let flags = format!("{PATIENT} --tool ask --only tool-result,input-required");
    assert_ends(&check(&flags, "none"), 0, "2 passed");
    assert_ends(
        &check(&flags, "tools/call /content/0/text 7"),
        1,
        "content[0].text",
    );
}

fn results_are_judged_in_both_eras_by_the_agreed_revision() {
    let flags = format!("{PATIENT} {QUICK_TOOL} --only tool-list,tool-result");
    let legacy_only = check(&flags, "tools/list /tools/0/outputSchema/type -");
    assert_ends(
        &legacy_only,
        1,
        "outputSchema.type is required in 2025-11-25",
    );
    let old = check(&flags, r#"initialize /protocolVersion "2024-11-05""#);
    assert_ends(&old, 1, r#"in 2024-11-05, but is "audio""#);
}

fn a_baseline_fails_on_new_findings_and_names_stale_ones() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.txt");
    let run = |flag: &str, fault| {
        let mut command = std::process::Command::new(LINEWIRE);
        command
            .args(["check", "--timeout", "12", "--only", "tool-list", flag])
            .arg(&file);
        command.arg("--").args(faulty(fault)).output().unwrap()
    };
    let known = "tools/list /tools/0/description null";
    assert_ends(&run("--write-baseline", known), 0, "BREACH");
    // A file that was edited on Windows is as good, and a check that did not run is not stale.
    let text = std::fs::read_to_string(&file).unwrap() + "fragile  bom\n";
    std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_ends(&run("--baseline", known), 0, "0 new, 0 stale");
    assert_ends(
        &run("--baseline", "none"),
        0,
        r#"stale breach tool-list tools["sleep"].description"#,
    );
    assert_ends(
        &run("--baseline", "tools/list /tools/0/title null"),
        1,
        "1 new, 1 stale",
    );
    std::fs::write(&file, "breach tool-lsit\n").unwrap();
    assert_ends(&run("--baseline", known), 2, "line 1 of");
}

fn fuzzing_passes_sound_servers() {
    let flags = format!("--fuzz --streams 4 {PATIENT}");
    assert_ends(&check(&flags, "none"), 0, "1 passed");
    assert_ends(
        &command(&flags, &[LINEWIRE, "serve"]).output().unwrap(),
        0,
        "1 passed",
    );
}

fn a_fuzzing_failure_shrinks_to_a_file_that_fails_again() {
    for (fault, verdict) in [
        ("dies-of-bad-bytes", "fragile"),
        ("dies-of-a-cut-character", "breach"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let run = |flags: &str, fault| {
            let mut command = command(&format!("--json {PATIENT} {flags}"), &faulty(fault));
            command.current_dir(&folder).output().unwrap()
        };
        let failed = run("--fuzz", fault);
        assert_ends(&failed, 1, "in linewire-fuzz.jsonl");
        assert_eq!(row(&failed, "fuzz")["verdict"], verdict);
        let saved = std::fs::read_to_string(folder.path().join("linewire-fuzz.jsonl")).unwrap();
        assert!(saved.lines().count() <= 8, "{saved}");
        assert_ends(
            &run("--replay linewire-fuzz.jsonl", fault),
            1,
            "the server ended",
        );
        assert_ends(
            &run("--replay linewire-fuzz.jsonl", "none"),
            0,
            r#""verdict":"pass""#,
        );
    }
}

#[cfg(target_os = "linux")]
fn a_flood_does_not_fill_the_memory() {
    let mut command = command("--era legacy --only ping --timeout 120", &faulty("flood"));
    let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:");
        peak = words.nth(1).map_or(peak, |kib| kib.parse().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert!(
        child.wait().unwrap().success() && (1..64 << 10).contains(&peak),
        "{peak} KiB"
    );
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

macro_rules! trials {
    ($($test:ident),* $(,)?) => { vec![$(trial(stringify!($test), $test)),*] };
}

fn main() {
    if let [_, flag, fault] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--serve"
    {
        return faulty::serve(fault);
    }

    let mut trials = trials![
        strict_makes_fragility_fail,
        no_tool_is_called_unless_named,
        a_server_that_never_runs_is_explained,
        nothing_tested_is_never_green,
        an_unusual_but_sound_server_passes,
        a_late_reply_counts_for_its_own_check_alone,
        every_round_of_a_call_that_asks_for_input_is_judged,
        results_are_judged_in_both_eras_by_the_agreed_revision,
        a_baseline_fails_on_new_findings_and_names_stale_ones,
        fuzzing_passes_sound_servers,
        a_fuzzing_failure_shrinks_to_a_file_that_fails_again,
    ];
    #[cfg(target_os = "linux")]
    trials.extend(trials![a_flood_does_not_fill_the_memory]);
    for (suffix, era) in [("both_eras", ""), ("the_legacy_era", "--era legacy")] {
        trials.push(trial(
            &format!("passes_the_test_server_in_{suffix}"),
            move || {
                passes_all(&faulty("none"), era, &["input-required"]);
            },
        ));
        trials.push(trial(
            &format!("passes_the_reference_server_in_{suffix}"),
            move || {
                let server = [LINEWIRE, "serve"].map(String::from);
                passes_all(&server, era, &["input-required", "completion", "log-level"]);
            },
        ));
    }

    for planted in BAD_RESULTS {
        let name = format!("{}::{}", planted.era, planted.fault);
        trials.push(trial(&format!("catches::{name}"), || {
            catches_result(planted)
        }));
        let compare = || official::typescript_gives_its_known_verdict(planted);
        trials.push(trial(&format!("typescript::{name}"), compare).with_ignored_flag(true));
    }
    for &planted in OTHERS {
        trials.push(trial(&format!("catches::{}", planted[0]), move || {
            catches(planted)
        }));
    }
    // The list comes from the binary, so a new check fails here until it has its fault.
    let listed = report(&command("--list --json", &[""; 0]).output().unwrap());
    for row in listed["checks"].as_array().unwrap() {
        let [name, worst] = ["name", "worst"].map(|key| row[key].as_str().unwrap().to_owned());
        if BAD_RESULTS.iter().all(|it| it.check != name) && OTHERS.iter().all(|it| it[1] != name) {
            trials.push(trial(&format!("catches::{name}"), move || {
                catches([&name, &name, &worst, ""])
            }));
        }
    }
    let accepts = || {
        for era in ["legacy", "modern"] {
            assert_eq!(official::typescript_errors(era, "none"), [""; 0]);
        }
    };
    trials.push(
        trial("typescript::accepts_the_server_without_a_fault", accepts).with_ignored_flag(true),
    );
    let agrees = official::the_rules_agree_with_the_official_schemas;
    trials.push(
        trial("shared::the_rules_agree_with_the_official_schemas", agrees).with_ignored_flag(true),
    );

    let mut arguments = Arguments::from_args();
    // Most of the time goes by waiting for replies that never come.
    arguments.test_threads.get_or_insert(8);
    libtest_mimic::run(&arguments, trials).exit();
}
