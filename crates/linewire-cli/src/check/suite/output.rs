//! Everything that the server wrote to stdout during the other checks.

use super::check::{Check, Needs, Test};
use crate::check::finding::Verdict;
use crate::check::watch::Rule;

pub const CHECKS: &[Check] = &[
    Check {
        name: "only-messages",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "stdout holds nothing but messages",
        fix: "Log to stderr. Until then, run the server behind `linewire tap --quiet-stdout`.",
        test: Test::Watch(Rule::OnlyMessages),
    },
    Check {
        name: "valid-messages",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "every message is valid JSON-RPC in UTF-8",
        fix: "Write each message with a JSON encoder, compact, as UTF-8, with `\"jsonrpc\":\"2.0\"`.",
        test: Test::Watch(Rule::ValidMessages),
    },
    Check {
        name: "one-reply",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "no request gets two replies",
        fix: "Return after sending a reply, on error paths too.",
        test: Test::Watch(Rule::OneReply),
    },
    Check {
        name: "nothing-unasked",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "no request or notification that the client did not allow",
        fix: "Send only what the client's requests and capabilities allow.",
        test: Test::Watch(Rule::NothingUnasked),
    },
];
