//! Subscriptions to servers that report less than was asked.

use std::time::Duration;

use linewire_mcp::{Change, Error, Filter};
use serde_json::{Value, json};

use crate::script::{LEGACY, MODERN, Scripted, assert_contains, reply, unknown_method};

const ALL: &str = r#"{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true}}"#;

fn updated() -> Change {
    Change::ResourceUpdated("a:b".into())
}

#[test]
fn a_narrower_acknowledgement_is_noticed() {
    let server = Scripted::declaring(MODERN, ALL, |request: &Value| {
        let meta = json!({"io.modelcontextprotocol/subscriptionId": request["id"]});
        let honoured =
            json!({"toolsListChanged": true, "resourceSubscriptions": ["a:b", "not:asked"]});
        let params = json!({"_meta": meta, "notifications": honoured});
        let method = "notifications/subscriptions/acknowledged";
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": method, "params": params})
        )
    });
    let changes = server
        .client
        .listen(Filter::lists().with(updated()))
        .unwrap();
    assert_eq!(
        changes.accepted(),
        Filter::new().with(Change::Tools).with(updated())
    );
    assert_contains(
        server.diagnostics(),
        r#"without {"promptsListChanged":true}"#,
    );
}

#[test]
fn only_a_server_that_promises_nothing_may_lack_the_method() {
    for revision in [LEGACY, MODERN] {
        let filter = Filter::lists().with(updated());
        let quiet = Scripted::declaring(
            revision,
            r#"{"tools":{"listChanged":false}}"#,
            unknown_method,
        );
        let mut changes = quiet.client.listen(filter.clone()).unwrap();
        assert_eq!(changes.accepted(), Filter::new());
        assert!(matches!(changes.wait(Duration::ZERO), Err(Error::Timeout)));

        let broken = Scripted::declaring(revision, ALL, unknown_method);
        assert!(matches!(broken.client.listen(filter), Err(Error::Rpc(_))));
    }
}

#[test]
fn a_result_in_place_of_the_acknowledgement_is_an_error_that_says_so() {
    let server = Scripted::declaring(MODERN, ALL, |request| reply(request, "{}"));
    assert_contains(
        server.client.listen(Filter::lists()).unwrap_err(),
        "without acknowledging",
    );
}
