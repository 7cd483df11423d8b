//! The shared table of cases, on the engine.

use linewire::{Config, Problem};
use linewire_tests::cases::{self, Case};

use crate::rig::Side::{Client, Server};
use crate::rig::{End, Side};

fn name_of(problem: &Problem) -> String {
    let text = match problem {
        Problem::Invalid(cause) => format!("{cause:?}"),
        other => format!("{other:?}"),
    };
    text.split('(').next().unwrap().to_owned()
}

fn check(side: Side, case: &Case) {
    let input = String::from_utf8_lossy(&case.input);
    let about = format!("{}: {input:.200}", case.name);
    let config = case
        .line_limit
        .into_iter()
        .fold(Config::new(), Config::line_limit);
    let outcome = side.with(config).run(&case.input);
    let (problems, refusal) = (outcome.problems(), case.refusal.as_ref());

    let causes = Vec::from_iter(problems.iter().map(name_of));
    assert_eq!(
        causes,
        Vec::from_iter(refusal.map(|it| it.cause)),
        "{about}"
    );
    let dispatched = outcome
        .dispatched
        .iter()
        .filter_map(|it| Some(it.split_once(" ping ")?.0));
    assert_eq!(Vec::from_iter(dispatched), case.pings, "{about}");
    assert_eq!(outcome.dispatched.len(), case.pings.len(), "{about}");

    let error = refusal
        .filter(|it| side == Server || it.client_answers)
        .and_then(|it| it.answer.as_ref())
        .map(|(id, code)| format!("{id} -> error {code}"));
    if let (Some(_), Some(limit)) = (&error, case.line_limit) {
        assert!(
            outcome.lines[0].contains(&format!("limit of {limit} bytes")),
            "{about}"
        );
    }
    let pongs = case.pings.iter().map(|id| format!(r#"{id} -> "pong""#));
    assert_eq!(
        outcome.answers(),
        Vec::from_iter(error.into_iter().chain(pongs)),
        "{about}"
    );

    let failed = refusal
        .and_then(|it| it.failed_call)
        .filter(|_| side == Client);
    let failed = failed.map(|call| (call, End::BadReply(problems[0])));
    let results = case
        .results
        .iter()
        .map(|(id, text)| (*id, End::Result(text.clone())));
    assert_eq!(
        outcome.ended,
        Vec::from_iter(failed.into_iter().chain(results)),
        "{about}"
    );
}

#[test]
fn a_server_does_what_each_case_says() {
    for case in cases::all().iter().filter(|case| case.results.is_empty()) {
        check(Server, case);
    }
}

#[test]
fn a_client_does_what_each_case_says() {
    cases::all().iter().for_each(|case| check(Client, case));
}
