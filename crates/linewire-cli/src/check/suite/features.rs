//! The methods of each capability that the server declares, apart from calls of tools.

use linewire_core::Raw;
use serde_json::{Map, Value, json};

use super::check::{Check, Needs, Test};
use super::expect::{call_declared, declares, list, list_quietly, require, result};
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::{Received, TestedServer};
use crate::json::{entries, is_true, member, string_member};

/// How many prompts are got, and how many resources are read.
const SAMPLE: usize = 10;

pub const CHECKS: &[Check] = &[
    Check {
        name: "prompt-list",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "every page of prompts keeps its revision's rules",
        fix: "Answer `prompts/list` with `prompts`, a list.",
        test: Test::Running(prompt_list),
    },
    Check {
        name: "prompt-result",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "the first prompts give valid messages",
        fix: "Answer `prompts/get` with `messages`, a list.",
        test: Test::Running(prompt_result),
    },
    Check {
        name: "resource-list",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "every page of resources keeps its revision's rules",
        fix: "Answer `resources/list` with `resources`, a list.",
        test: Test::Running(resource_list),
    },
    Check {
        name: "template-list",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "every page of templates keeps its revision's rules",
        fix: "Answer `resources/templates/list` with `resourceTemplates`, even if it is empty.",
        test: Test::Running(template_list),
    },
    Check {
        name: "resource-result",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "the first resources give valid contents",
        fix: "Answer `resources/read` of each listed URI with `contents`, a list.",
        test: Test::Running(resource_result),
    },
    Check {
        name: "completion",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "declared completions are served",
        fix: "Answer `completion/complete` with `completion.values`, even if it is empty.",
        test: Test::Running(completion),
    },
    Check {
        name: "log-level",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "a server that declares logging takes a level",
        fix: "Answer `logging/setLevel` with `{}`.",
        test: Test::Running(log_level),
    },
    Check {
        name: "subscribe",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "declared subscriptions to resources are served",
        fix: "Answer `resources/subscribe` and `resources/unsubscribe` with `{}`.",
        test: Test::Running(subscribe),
    },
    Check {
        name: "listen",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "a subscription is acknowledged under its id",
        fix: "First send notifications/subscriptions/acknowledged, with the request's id in `_meta`.",
        test: Test::Running(listen),
    },
];

/// What `pick` makes of the first entries of the list of a declared capability.
fn sample<T>(
    server: &mut TestedServer<'_>,
    kind: &str,
    pick: impl Fn(Raw<'_>) -> Option<T>,
) -> Checked<Vec<T>> {
    declares(server, kind)?;
    let mut picked = Vec::new();
    list_quietly(server, &format!("{kind}/list"), kind, |entry| {
        picked.extend((picked.len() < SAMPLE).then(|| pick(entry)).flatten());
    })?;
    match picked.is_empty() {
        true => Err(Stop::skip(format!("the server lists no {kind} to try"))),
        false => Ok(picked),
    }
}

fn prompt_list(server: &mut TestedServer<'_>) -> Checked {
    declares(server, "prompts")?;
    list(server, "prompts/list", "prompts", |_| ())
}

fn prompt_result(server: &mut TestedServer<'_>) -> Checked {
    let prompts = sample(server, "prompts", |prompt| {
        let required = entries(prompt, "arguments").filter(|it| is_true(member(*it, "required")));
        let arguments = required.filter_map(|it| Some((string_member(it, "name")?, json!("1"))));
        let arguments = Map::from_iter(arguments.take(100));
        Some(json!({"name": string_member(prompt, "name")?, "arguments": arguments}))
    })?;
    // The arguments are made up, so a prompt may well refuse them.
    let mut outcome = Err(Stop::skip("every prompt refused its made-up arguments"));
    for params in prompts {
        if !call_declared(server, "prompts/get", params)?.is_error {
            outcome = Ok(());
        }
    }
    outcome
}

fn resource_list(server: &mut TestedServer<'_>) -> Checked {
    declares(server, "resources")?;
    list(server, "resources/list", "resources", |_| ())
}

fn template_list(server: &mut TestedServer<'_>) -> Checked {
    const METHOD: &str = "resources/templates/list";
    declares(server, "resources")?;
    // server/resources in the specification does not demand this method, but hosts call it.
    if server.call(METHOD, Value::Null)?.code() == Some(-32601) {
        return Err(Stop::fragile(format!("{METHOD} got error -32601")));
    }
    list(server, METHOD, "resourceTemplates", |_| ())
}

fn resource_result(server: &mut TestedServer<'_>) -> Checked {
    let mut outcome = Ok(());
    for uri in sample(server, "resources", |resource| {
        string_member(resource, "uri")
    })? {
        let reply = call_declared(server, "resources/read", json!({"uri": uri}))?;
        if reply.is_error {
            let uri = crate::term::excerpt(uri, 100);
            outcome = outcome.and(Err(Stop::fragile(format!(
                "the listed {uri} got {}",
                reply.describe()
            ))));
        }
    }
    outcome
}

fn completion(server: &mut TestedServer<'_>) -> Checked {
    declares(server, "completions")?;
    let params =
        |reference, name| json!({"ref": reference, "argument": {"name": name, "value": ""}});
    let of_prompts = sample(server, "prompts", |prompt| {
        let reference = json!({"type": "ref/prompt", "name": string_member(prompt, "name")?});
        Some(params(
            reference,
            string_member(entries(prompt, "arguments").next()?, "name")?,
        ))
    });
    // With no prompt to complete, the server must still know the method.
    let unknown = || {
        params(
            json!({"type": "ref/prompt", "name": "linewire-no-such-prompt"}),
            "a".into(),
        )
    };
    for params in of_prompts.unwrap_or_else(|_| vec![unknown()]) {
        call_declared(server, "completion/complete", params)?;
    }
    Ok(())
}

fn log_level(server: &mut TestedServer<'_>) -> Checked {
    declares(server, "logging")?;
    result(call_declared(
        server,
        "logging/setLevel",
        json!({"level": "info"}),
    )?)
    .map(drop)
}

fn has_flag(server: &TestedServer<'_>, capability: &str, flag: &str) -> bool {
    is_true(
        server
            .capability(capability)
            .and_then(|it| member(it, flag)),
    )
}

fn subscribe(server: &mut TestedServer<'_>) -> Checked {
    if !has_flag(server, "resources", "subscribe") {
        return Err(Stop::skip(
            "the server does not declare `resources.subscribe`",
        ));
    }
    let uris = sample(server, "resources", |resource| {
        string_member(resource, "uri")
    })?;
    server.watch.has_subscribed_to_resource = true;
    // A server may refuse to watch one resource, but must know the method. No sentence of
    // server/resources in the specification demands `resources/unsubscribe`.
    call_declared(server, "resources/subscribe", json!({"uri": uris[0]}))?;
    call_declared(server, "resources/unsubscribe", json!({"uri": uris[0]}))
        .map(drop)
        .map_err(Stop::at_most_fragile)
}

/// See basic/patterns/subscriptions in the specification of 2026-07-28.
fn listen(server: &mut TestedServer<'_>) -> Checked {
    let id = server.id();
    server.watch.subscription = Some(id.clone());
    let params = json!({"notifications": {"toolsListChanged": true}});
    server.send(server.request(&id, "subscriptions/listen", params));
    let first = server.take(server.args.timeout, |received: &Received| {
        received.answers(&id)
            || received.is_notification("notifications/subscriptions/acknowledged")
    });
    let first = first.ok_or_else(|| Stop::breach("the subscription was not acknowledged"))?;

    let mut kinds = ["tools", "prompts", "resources"].into_iter();
    let announces = kinds
        .any(|kind| has_flag(server, kind, "listChanged") || has_flag(server, kind, "subscribe"));
    if first.is_error && !announces {
        return Err(Stop::skip("the server declares no change notifications"));
    }
    let found = format!(
        "the subscription got {}, and no acknowledgement",
        first.describe()
    );
    require(!first.answers(&id), found)?;
    server.cancel(&id);
    require(
        server.watch.is_on_subscription(first.body()),
        "the acknowledgement lacks the subscription's id",
    )?;
    let filter = member(first.body(), "notifications");
    let extra = filter.is_some_and(|filter| {
        let mut lists = ["promptsListChanged", "resourcesListChanged"].into_iter();
        lists.any(|kind| is_true(member(filter, kind)))
            || entries(filter, "resourceSubscriptions").next().is_some()
    });
    require(
        !extra,
        "the acknowledgement has notifications that were not asked for",
    )
    .map_err(|stop| stop.with_fix("Acknowledge only a subset of the request's `notifications`."))?;
    server.settle()
}
