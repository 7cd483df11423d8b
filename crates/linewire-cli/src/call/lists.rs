//! Reads every page of a server's lists: to print them, or to find one tool.

use linewire::RpcError;
use linewire_core::Raw;
use linewire_mcp::{Client, Error};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::connection::{NoResult, ServerConnection};
use super::request::Listing;
use super::signature;
use crate::json::{entries, member, raw, string_member};
use crate::judge::{Judge, Question, Violation};
use crate::pages::Pages;
use crate::term::{self, Paint};

pub struct List {
    pub method: &'static str,
    /// The member of a page that has the entries.
    key: &'static str,
    capability: &'static str,
    heading: &'static str,
}

pub static LISTS: [List; 4] = [
    List {
        method: "tools/list",
        key: "tools",
        capability: "tools",
        heading: "Tools",
    },
    List {
        method: "prompts/list",
        key: "prompts",
        capability: "prompts",
        heading: "Prompts",
    },
    List {
        method: "resources/list",
        key: "resources",
        capability: "resources",
        heading: "Resources",
    },
    List {
        method: "resources/templates/list",
        key: "resourceTemplates",
        capability: "resources",
        heading: "Resource templates",
    },
];

impl List {
    fn is_declared(&self, client: &Client) -> bool {
        client.server_capabilities()[self.capability] != Value::Null
    }

    /// Shows `each` the params and the result of every page, for as long as it returns true.
    fn read(
        &self,
        server: &mut ServerConnection<'_>,
        client: &Client,
        mut each: impl FnMut(&Value, Raw<'_>) -> bool,
    ) -> Result<(), NoResult> {
        let broken = |why: &str| NoResult::Client(Error::Protocol(why.to_owned()));
        let (mut pages, mut next) = (Pages::default(), Some(json!({})));
        while let Some(params) = next {
            let page = server.wait(
                self.method,
                client.request::<Box<RawValue>>(self.method, &params),
            )?;
            let page = raw(page.get());
            if !each(&params, page) {
                break;
            }
            if !member(page, self.key).is_some_and(|it| it.is_array() || it.is_null()) {
                return Err(broken(&format!("`{}` is not an array", self.key)));
            }
            next = pages.after(page).map_err(|why| broken(why.describe()))?;
        }
        Ok(())
    }
}

/// What a server has listed.
#[derive(Default)]
pub struct Catalog {
    /// The JSON of each list's entries, and the list's first page.
    lists: Vec<(&'static List, String, String)>,
    pub violations: Vec<Violation>,
    /// Why lists were not read to their ends.
    pub failures: Vec<String>,
}

impl Catalog {
    /// Reads one list, or with none all that the server declares.
    pub fn read(
        server: &mut ServerConnection<'_>,
        client: &Client,
        judge: &mut Judge,
        only: Option<&'static List>,
    ) -> Result<Self, NoResult> {
        let mut catalog = Self::default();
        let declared = LISTS
            .iter()
            .filter(|list| only.is_none() && list.is_declared(client));
        for list in declared.chain(only) {
            let (mut all, mut first) = (String::new(), None);
            let read = list.read(server, client, |params, page| {
                let question = Question::new(list.method, Some(raw(&params.to_string())));
                catalog.violations.extend(judge.result(&question, page));
                catalog.violations.truncate(10_000);
                entries(page, list.key).for_each(|entry| all.extend([",", entry.text()]));
                first.get_or_insert_with(|| page.text().to_owned());
                true
            });
            match read {
                Ok(()) => {}
                Err(error) if only.is_some() && first.is_none() => return Err(error),
                // A server with resources need not know the method for templates.
                Err(NoResult::Client(Error::Rpc(error)))
                    if error.code() == RpcError::METHOD_NOT_FOUND
                        && list.key == "resourceTemplates" => {}
                Err(NoResult::Client(error @ (Error::Rpc(_) | Error::Protocol(_)))) => {
                    catalog
                        .failures
                        .push(format!("{} failed: {error}", list.method));
                }
                Err(stop) => return Err(stop),
            }
            let all = format!("[{}]", all.trim_start_matches(','));
            catalog.lists.push((list, all, first.unwrap_or_default()));
        }
        Ok(catalog)
    }

    /// One result with the entries of all pages. A single list keeps its other members.
    pub fn to_json(&self) -> String {
        let mut members = Vec::from_iter(
            self.lists
                .iter()
                .map(|(list, all, _)| format!("\"{}\":{all}", list.key)),
        );
        if let [(list, _, first)] = &self.lists[..] {
            let others = raw(first).members().map_while(Result::ok);
            let others = others.filter(|(key, _)| *key != list.key && *key != "nextCursor");
            members.extend(
                others.map(|(key, value)| format!("{}:{}", json!(key.to_string()), value.text())),
            );
        }
        format!("{{{}}}", members.join(","))
    }

    pub fn print(&self) {
        let filled = self.lists.iter().filter(|(_, all, _)| all != "[]");
        if filled.clone().next().is_none() {
            outln!("The server lists nothing.");
        }
        for (index, (list, all, _)) in filled.enumerate() {
            let entries = raw(all).elements().map_while(Result::ok);
            let shown = entries.map(|entry| signature::show(entry, list.capability != "resources"));
            let lines = String::from_iter(
                shown.map(|entry| format!("\n  {}", entry.replace('\n', "\n  "))),
            );
            outln!(
                "{}{}{lines}",
                if index > 0 { "\n" } else { "" },
                list.heading.bold()
            );
        }
    }
}

/// Reads pages of tools until one has the tool `name`. A list that fails gets a warning.
pub fn find_tool(
    server: &mut ServerConnection<'_>,
    client: &Client,
    name: &str,
) -> Result<Listing, NoResult> {
    let (tools, mut listing) = (&LISTS[0], Listing::default());
    let read = tools.read(server, client, |_, page| {
        for tool in entries(page, tools.key) {
            match string_member(tool, "name") {
                Some(listed) if listed == name => listing.tool = Some(tool.text().to_owned()),
                listed => listing
                    .names
                    .extend(listed.filter(|_| listing.names.len() < 100)),
            }
        }
        listing.tool.is_none()
    });
    match read {
        Ok(()) => {}
        // A server without tools is right not to know the method.
        Err(NoResult::Client(Error::Rpc(error)))
            if error.code() == RpcError::METHOD_NOT_FOUND && !tools.is_declared(client) => {}
        Err(NoResult::Client(
            error @ (Error::Rpc(_) | Error::Protocol(_) | Error::InputRequired(_)),
        )) => {
            let (problem, name) = (term::excerpt(error.to_string(), 400), term::escape(name));
            server.say(format!(
                "{} tools/list failed: {problem}\n  {name} is called as a tool, without its schema",
                "warning:".warn()
            ));
            listing.has_failed = true;
        }
        Err(stop) => return Err(stop),
    }
    Ok(listing)
}
