//! Adding and removing tools.

use std::sync::atomic::Ordering;

use linewire::{Kernel, Raw};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::exchange::Exchange;
use super::failure::Failure;
use super::inline::{self, InlineCall};
use super::returns::{DerivedOutput, IntoReply};
use super::state::{Context, Handler, Role, Run, Server};
use super::typed::{self, Decode};
use crate::schema::{InputRules, OutputRules, input_schema, takes_nothing};
use crate::types::{Change, Tool, ToolResult};

impl Server {
    /// Adds a tool that runs on the [pool](Self::workers), where it may block. It replaces any tool
    /// of that name.
    ///
    /// `A` is a struct of the arguments, `()` for none, or a [`Value`] for any. The input schema is
    /// derived from it, with its doc comments as descriptions, and is enforced. [`IntoReply`] lists
    /// what `handler` may return.
    ///
    /// # Panics
    /// If `A` is not read from a JSON object and is not `()`, or a schema cannot be enforced.
    pub fn tool<A, R>(
        &self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply<ToolResult>,
    {
        let (tool, decode) = arguments_of::<A>(tool);
        self.add_tool(tool, R::output(), typed::pooled(decode, handler))
    }

    /// Adds a tool that runs on the loop, which saves the cost of queueing its call. **Nothing else
    /// is served while it runs**, so it must not block. The rest is as for [`tool`](Self::tool).
    pub fn tool_on_loop<A, R>(
        &self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply<ToolResult>,
    {
        let (tool, decode) = arguments_of::<A>(tool);
        self.add_tool(
            tool,
            R::output(),
            Run::OnLoop(typed::blocking(decode, handler)),
        )
    }

    /// Adds a tool that is a future. A cancellation drops it.
    ///
    /// It runs on the runtime given to [`spawn_with`](Self::spawn_with). Without one the pool polls
    /// it, which suits futures that need no particular runtime. The rest is as for
    /// [`tool`](Self::tool).
    pub fn async_tool<A, F>(
        &self,
        tool: Tool,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoReply<ToolResult>> + Send + 'static,
    {
        let (tool, decode) = arguments_of::<A>(tool);
        self.add_tool(
            tool,
            F::Output::output(),
            typed::asynchronous(decode, handler),
        )
    }

    /// Adds a tool that runs on the loop and borrows its arguments, so that it need not allocate.
    /// **Nothing else is served while it runs**, so it must not block.
    ///
    /// ```
    /// use linewire_mcp::{Server, Tool};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Count<'a> {
    ///     text: &'a str,
    /// }
    ///
    /// let tool = Tool::new("count", "Counts words").with_input::<Count>();
    /// Server::new("words", "1.0.0").inline_tool(tool, |call| {
    ///     let Count { text } = call.arguments()?;
    ///     call.reply_text(format_args!("{}", text.split_whitespace().count()));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Panics
    /// If a schema cannot be enforced.
    pub fn inline_tool(
        &self,
        mut tool: Tool,
        handler: impl Fn(&mut InlineCall<'_>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        if tool.input_schema().is_none() {
            tool = tool.with_input::<()>();
        }
        let rules = InputRules::listed(tool.input_schema().unwrap_or(&Value::Null), tool.1);
        let rules = enforceable(&tool, "input", rules);
        let run = Run::Borrowing(Box::new(move |call, server| {
            inline::serve(call, &rules, || server.is_lenient(), &handler);
        }));
        self.add_tool(tool, None, run)
    }

    /// Removes a tool, and says whether there was one. Calls that have begun still finish, and
    /// those that wait for their turn are refused.
    pub fn remove_tool(&self, name: &str) -> bool {
        let removed = self.edit(|catalog| catalog.tools.remove(name));
        removed.map(|_| self.announce(Change::Tools)).is_some()
    }

    /// The listing of the tool with this name.
    #[doc(hidden)]
    pub fn find_tool(&self, name: &str) -> Option<Tool> {
        match &self.catalog().tools.get(name)?.handler.role {
            Role::Tool(tool, _) => Some(tool.clone()),
            _ => None,
        }
    }

    fn add_tool(&self, mut tool: Tool, derived: Option<DerivedOutput>, run: Run) -> Self {
        warn_of_name(tool.name());
        let rules = match (tool.output_schema(), derived) {
            (Some(written), Some(derived)) if *written == derived.schema => Some((derived.rules)()),
            (Some(written), _) => Some(OutputRules::written(written)),
            (None, Some(derived)) => {
                tool = tool.with("outputSchema", derived.schema);
                Some((derived.rules)())
            }
            (None, None) => None,
        };
        let rules = rules.map(|rules| enforceable(&tool, "output", rules));
        let (name, role) = (tool.name().to_owned(), Role::Tool(tool.clone(), rules));
        self.edit(|catalog| catalog.tools.insert(&name, tool, Handler { run, role }));
        self.announce(Change::Tools)
    }

    #[inline]
    fn is_lenient(&self) -> bool {
        !self.0.strict_arguments.load(Ordering::Relaxed)
    }
}

/// Gives the tool its input schema, unless it has one, and makes the decoder that enforces it.
fn arguments_of<A: DeserializeOwned + JsonSchema>(
    mut tool: Tool,
) -> (Tool, impl Decode<A> + use<A>) {
    let derived = Value::from(input_schema::<A>());
    let rules = match tool.input_schema() {
        Some(written) if *written != derived => InputRules::written(written),
        _ => {
            tool = tool.with("inputSchema", derived);
            InputRules::derived::<A>()
        }
    };
    let (rules, nothing) = (enforceable(&tool, "input", rules), takes_nothing::<A>());
    let decode = move |exchange: &Exchange<'_>, cx: &Context| {
        let (arguments, lenient) = (exchange.arguments(), cx.server().is_lenient());
        let decoded = rules.decode(arguments, lenient, |raw| {
            exchange.decode(if nothing {
                Raw::new("null", Kernel::portable())
            } else {
                raw
            })
        });
        decoded.map_err(Failure::of_tool_arguments)
    };
    (tool, decode)
}

fn enforceable<T>(tool: &Tool, which: &str, rules: Result<T, String>) -> T {
    rules.unwrap_or_else(|cause| {
        panic!(
            "the {which} schema of the tool {:?} cannot be enforced: {cause}",
            tool.name()
        )
    })
}

/// The rule is from <https://modelcontextprotocol.io/specification/2026-07-28/server/tools#tool-names>.
fn warn_of_name(name: &str) {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if !(1..=128).contains(&name.len()) || !name.bytes().all(is_allowed) {
        linewire::internal::log(&format_args!(
            "warning: hosts may refuse the tool {:?}: a tool's name should have 1 to 128 characters, \
             each an ASCII letter, a digit, `_`, `-` or `.`",
            super::params::quote(name)
        ));
        linewire::Diagnostic::flush_log();
    }
}
