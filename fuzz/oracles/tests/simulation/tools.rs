//! The server's side: a tool of each kind, which does what its arguments say.

use std::future::poll_fn;
use std::task::Poll;

use linewire_mcp::{Context, Failure, InputRequired, Server, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ledger;

pub const NAMES: [&str; 4] = ["inline", "on_loop", "pooled", "async"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Ending {
    Reply,
    Fail,
    Panic,
    /// It asks the client a question first, and then replies.
    Ask,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub tag: usize,
    /// How often it reports progress and lets the world go on.
    pub stages: u8,
    pub ending: Ending,
    pub reply_size: usize,
    pub padding: String,
}

impl Order {
    /// Text that only this call gives, with characters that need escapes or several bytes.
    pub fn text(&self) -> String {
        let unit = format!("{}\"é\n", self.tag);
        unit.repeat(1 + self.reply_size / unit.len())
    }

    fn end(&self, cx: Option<&Context>) -> Result<String, Failure> {
        match self.ending {
            Ending::Fail => Err(self.text().into()),
            // This passes by the hook that would print each panic.
            Ending::Panic => std::panic::resume_unwind(Box::new("on purpose")),
            Ending::Ask if cx.is_some_and(|cx| cx.input("roots").is_none()) => {
                Err(InputRequired::new()
                    .with_request("roots", "roots/list", json!({}))
                    .into())
            }
            Ending::Ask | Ending::Reply => Ok(self.text()),
        }
    }
}

/// The ledger counts a handler as running while this lives.
struct Running(usize);

impl Running {
    fn begin(order: &Order) -> Self {
        ledger::with(|ledger| {
            ledger.note(format_args!("call {} began", order.tag));
            let runs = ledger.runs.entry(order.tag).or_default();
            *runs += 1;
            let is_due = *runs <= 1 + usize::from(order.ending == Ending::Ask);
            ledger.require(is_due, format_args!("call {} ran again", order.tag));
            let was_refused = ledger.refused.contains(&order.tag);
            ledger.require(
                !was_refused,
                format_args!("call {} ran after its refusal", order.tag),
            );
            ledger.running.insert(order.tag, false);
        });
        Self(order.tag)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        ledger::note(format_args!("call {} returned", self.0));
        ledger::with(|ledger| ledger.running.remove(&self.0));
    }
}

/// A pooled tool has no thread of its own here. It calls `let_others_run` where a thread would be
/// slow, and the rest of the world moves on within that call.
pub fn server(let_others_run: fn()) -> Server {
    let [inline, on_loop, pooled, asynchronous] =
        NAMES.map(|name| Tool::new(name, "Follows its order"));
    Server::new("simulated", "1")
        .inline_tool(inline, |call| {
            let order = call.arguments()?;
            let _running = Running::begin(&order);
            call.reply_text(order.end(None)?);
            Ok(())
        })
        .tool_on_loop(on_loop, |order: Order, cx| {
            let _running = Running::begin(&order);
            order.end(Some(&cx))
        })
        .tool(pooled, move |order: Order, cx| {
            let _running = Running::begin(&order);
            for stage in (0..order.stages).take_while(|_| !cx.is_cancelled()) {
                cx.progress(stage.into(), None, None);
                let_others_run();
            }
            if cx.is_cancelled() {
                ledger::with(|ledger| ledger.running.insert(order.tag, true));
                let_others_run();
            }
            order.end(Some(&cx))
        })
        .async_tool(asynchronous, |order: Order, cx| async move {
            let _running = Running::begin(&order);
            let mut stages = 0..order.stages;
            poll_fn(|task| {
                let Some(stage) = stages.next() else {
                    return Poll::Ready(());
                };
                cx.progress(stage.into(), None, None);
                task.waker().wake_by_ref();
                Poll::Pending
            })
            .await;
            order.end(Some(&cx))
        })
}
