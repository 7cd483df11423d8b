//! Faults planted in the test server, and what `check` must say of each.

/// A fault in one result, in the notation of the test server.
pub struct BadResult {
    pub fault: &'static str,
    pub era: &'static str,
    pub check: &'static str,
    pub verdict: &'static str,
    pub path: &'static str,
    /// Whether the official TypeScript client refuses the result.
    pub is_refused: bool,
}

const fn breach(
    era: &'static str,
    check: &'static str,
    fault: &'static str,
    path: &'static str,
) -> BadResult {
    BadResult {
        fault,
        era,
        check,
        verdict: "breach",
        path,
        is_refused: true,
    }
}

const fn fragile(check: &'static str, fault: &'static str, path: &'static str) -> BadResult {
    BadResult {
        verdict: "fragile",
        is_refused: false,
        ..breach("legacy", check, fault, path)
    }
}

impl BadResult {
    /// For the results on which the TypeScript client and the specification disagree.
    const fn typescript_differs(self) -> Self {
        Self {
            is_refused: !self.is_refused,
            ..self
        }
    }
}

#[rustfmt::skip]
pub const BAD_RESULTS: &[BadResult] = &[
    breach("legacy", "initialize-result", "initialize /serverInfo -", "serverInfo"),
    breach("legacy", "initialize-result", "initialize /serverInfo/version 1", "serverInfo.version"),
    breach("legacy", "initialize-result", "initialize /capabilities/prompts true", "capabilities.prompts"),
    breach("legacy", "initialize-result", "initialize /instructions null", "instructions"),
    breach("modern", "discover-result", "server/discover /ttlMs -", "ttlMs").typescript_differs(),
    breach("legacy", "tool-list", "tools/list /tools/0/description null", r#"tools["sleep"].description"#),
    breach("legacy", "tool-list", r#"tools/list /tools/0/inputSchema/required "ms""#, r#"tools["sleep"].inputSchema.required"#),
    breach("legacy", "tool-list", "tools/list /tools/0/inputSchema/type -", r#"tools["sleep"].inputSchema.type"#),
    breach("legacy", "tool-list", r#"tools/list /tools/0/inputSchema/properties/ms/type "int""#, r#"tools["sleep"].inputSchema"#).typescript_differs(),
    breach("legacy", "tool-list", r#"tools/list /tools/0/annotations/readOnlyHint "yes""#, r#"tools["sleep"].annotations.readOnlyHint"#),
    breach("legacy", "tool-list", r#"tools/list /tools/0/icons/0/sizes "48x48""#, r#"tools["sleep"].icons[0].sizes"#),
    breach("legacy", "tool-list", "tools/list#2 /tools/0/inputSchema -", r#"tools["ask"].inputSchema"#),
    breach("legacy", "tool-list", "tools/list#2 /nextCursor null", "nextCursor"),
    breach("modern", "tool-list", "tools/list /ttlMs -", "ttlMs"),
    breach("modern", "tool-list", r#"tools/list#2 /cacheScope "all""#, "cacheScope"),
    breach("modern", "tool-list", "tools/list /resultType -", "resultType"),
    breach("modern", "tool-list", r#"tools/list /resultType "input_required""#, "resultType"),
    fragile("tool-list", r#"tools/list#2 /tools/0/name "sleep""#, r#"tools["sleep"].name"#),
    fragile("tool-list", r#"tools/list#2 /tools/0/name "get weather""#, r#"tools["get weather"].name"#),
    fragile("tool-list", r#"tools/list /tools/0/inputSchema/properties/ms/type "array""#, r#"tools["sleep"].inputSchema/properties/ms"#),
    breach("legacy", "tool-result", "tools/call /content null", "content"),
    breach("legacy", "tool-result", "tools/call /content -", "content").typescript_differs(),
    breach("legacy", "tool-result", "tools/call /content/0/text 7", "content[0].text"),
    breach("legacy", "tool-result", r#"tools/call /content/0/type "json""#, "content[0].type"),
    breach("legacy", "tool-result", "tools/call /content/0/annotations/priority 5", "content[0].annotations.priority"),
    breach("legacy", "tool-result", r#"tools/call /content/1/data "data:image/png;base64,AAAA""#, "content[1].data"),
    breach("legacy", "tool-result", "tools/call /content/1/mimeType -", "content[1].mimeType"),
    breach("legacy", "tool-result", "tools/call /content/2/resource/blob -", "content[2].resource.text"),
    breach("legacy", "tool-result", "tools/call /content/3/name -", "content[3].name"),
    breach("legacy", "tool-result", r#"tools/call /isError "true""#, "isError"),
    breach("legacy", "tool-result", "tools/call /structuredContent -", "structuredContent"),
    breach("legacy", "tool-result", r#"tools/call /structuredContent/slept "1""#, "structuredContent.slept"),
    breach("modern", "tool-result", "tools/call /structuredContent [1]", "structuredContent"),
    fragile("tool-result", r#"tools/call /content/0/annotations/lastModified "2025-01-12T15:00:58""#, "content[0].annotations.lastModified").typescript_differs(),
    breach("legacy", "prompt-list", "prompts/list /prompts null", "prompts"),
    breach("legacy", "prompt-list", "prompts/list /prompts/0/arguments {}", r#"prompts["greet"].arguments"#),
    breach("legacy", "prompt-result", r#"prompts/get /messages/0/role "system""#, "messages[0].role"),
    breach("legacy", "prompt-result", r#"prompts/get /messages/0/content "Hello""#, "messages[0].content"),
    breach("legacy", "resource-list", "resources/list /resources/0/name -", "resources[0].name"),
    breach("legacy", "resource-result", "resources/read /contents/0/uri -", "contents[0].uri"),
    breach("modern", "resource-result", "resources/read /ttlMs -1", "ttlMs"),
];

/// Other faults: the fault, the check that must catch it, its verdict, and words of its finding.
/// Each check that is named nowhere here or above has a fault of its own name.
#[rustfmt::skip]
pub const OTHERS: &[[&str; 4]] = &[
    ["prompts/list", "prompt-list", "breach", "its capability is declared"],
    ["resources/templates/list", "template-list", "fragile", "-32601"],
    ["resources/templates/list /resourceTemplates/0/uriTemplate -", "template-list", "breach", "uriTemplate"],
    ["completion/complete /completion/values [1]", "completion", "breach", "values[0]"],
    ["logging/setLevel", "log-level", "breach", "its capability is declared"],
    ["resources/subscribe", "subscribe", "breach", "its capability is declared"],
    ["resources/unsubscribe", "subscribe", "fragile", "its capability is declared"],
    [r#"tools/list#2 /nextCursor "2""#, "tool-list", "breach", "a cursor repeats"],
    ["initialize /capabilities/tools -", "tool-list", "breach", "does not declare"],
    ["empty-question", "tool-result", "breach", "neither `inputRequests` nor `requestState`"],
    ["input-required", "input-required", "breach", "did not declare `elicitation`"],
    ["cancel", "cancel", "breach", "the cancelled call got"],
    ["progress-after-cancel", "cancel", "breach", "the cancelled call got progress"],
    ["unknown-notice", "unknown-notice", "breach", "it was answered"],
    ["late-notice", "unknown-notice", "breach", "it was answered"],
    ["batch", "batch", "breach", "no reply"],
    ["nothing-unasked", "nothing-unasked", "breach", "roots/list as a request"],
    ["undeclared-request", "nothing-unasked", "breach", "lacks the capability"],
    ["undeclared-change", "nothing-unasked", "breach", "without declaring `listChanged`"],
    ["unsubscribed-update", "nothing-unasked", "fragile", "nobody subscribed"],
    ["unsubscribed-change", "nothing-unasked", "breach", "outside any subscription"],
    ["unfiltered-change", "nothing-unasked", "breach", "prompts/list_changed"],
    ["valid-messages", "valid-messages", "breach", "error.message"],
    ["bad-log-level", "valid-messages", "breach", "level"],
    ["null-error", "valid-messages", "breach", "error"],
];
