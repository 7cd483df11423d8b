//! Finds the servers in a file, wherever its host keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde::Deserialize;
use serde_json::Value;

use super::host::{Host, project_of};
use crate::text;

/// What editors allow beyond JSON. A missing comma breaks the file for its host, so it is an error.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

type Servers = Option<BTreeMap<String, Value>>;

/// The members of a file that lead to servers. All others are skipped.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct Settings {
    #[serde(rename = "mcpServers")]
    common: Servers,
    #[serde(rename = "servers", alias = "mcp.servers")]
    vs_code: Servers,
    #[serde(rename = "mcp_servers")]
    codex: Servers,
    #[serde(rename = "context_servers")]
    zed: Servers,
    inputs: Option<Vec<Value>>,
    /// VS Code's settings hold what its `mcp.json` does under this key.
    mcp: Option<Box<Settings>>,
    /// A `.code-workspace` file holds VS Code's settings under this key.
    settings: Option<Box<Settings>>,
    projects: Option<BTreeMap<PathBuf, Settings>>,
}

/// One server, as its file has it.
pub struct Listed {
    pub name: String,
    pub members: Value,
    pub host: Host,
    pub project: Option<PathBuf>,
    /// The defaults of the file's `${input:id}` variables, by id.
    pub input_defaults: BTreeMap<String, String>,
}

impl Listed {
    pub fn is_disabled(&self) -> bool {
        self.members["disabled"] == true || self.members["enabled"] == false
    }
}

/// The servers of the file at the absolute path `file`.
pub fn read(file: &Path) -> Result<Vec<Listed>, String> {
    let mut found = Vec::new();
    let settings = parse(
        file,
        &text::read_file(file).map_err(|error| error.to_string())?,
    )?;
    collect(
        settings,
        Host::of_mcp_servers(file),
        project_of(file).as_deref(),
        &mut found,
    );
    Ok(found)
}

/// No error quotes the file's line, since that may hold a secret.
fn parse(file: &Path, text: &str) -> Result<Settings, String> {
    let is_json = match file.extension().and_then(|it| it.to_str()) {
        Some("json" | "jsonc") => true,
        Some("toml") => false,
        _ => text.trim_start().starts_with(['{', '/']),
    };
    if is_json {
        let settings: Result<Option<_>, _> =
            jsonc_parser::parse_to_serde_value(text, &JSON_WITH_COMMENTS);
        return settings.map(Option::unwrap_or_default).map_err(|error| {
            let hint = match error.kind().to_string().contains("escape") {
                true => r"; a backslash in a path must be written \\",
                false => "",
            };
            format!("cannot be read as JSON: {error}{hint}")
        });
    }
    toml::from_str(text).map_err(|error| {
        let line = text::line_at(text, error.span().unwrap_or_default().start);
        format!("cannot be read as TOML: {} on line {line}", error.message())
    })
}

fn collect(settings: Settings, common_host: Host, project: Option<&Path>, found: &mut Vec<Listed>) {
    let default_of = |input: &Value| {
        Some((
            input["id"].as_str()?.into(),
            input["default"].as_str()?.into(),
        ))
    };
    let input_defaults: BTreeMap<_, _> = settings
        .inputs
        .iter()
        .flatten()
        .filter_map(default_of)
        .collect();
    for (servers, host) in [
        (settings.common, common_host),
        (settings.vs_code, Host::VsCode),
        (settings.codex, Host::Codex),
        (settings.zed, Host::Other),
    ] {
        found.extend(servers.into_iter().flatten().map(|(name, members)| Listed {
            name,
            members,
            host,
            project: project.map(Path::to_owned),
            input_defaults: input_defaults.clone(),
        }));
    }
    for nested in [settings.mcp, settings.settings].into_iter().flatten() {
        collect(*nested, common_host, project, found);
    }
    for (folder, nested) in settings.projects.into_iter().flatten() {
        collect(nested, Host::Other, Some(&folder), found);
    }
}

/// Chooses the server `name`, or the only one that is enabled. Among servers of one name, that of
/// the project around the folder `current` comes first, and then the user's own, as in Claude Code.
pub fn choose(
    mut servers: Vec<Listed>,
    name: Option<&str>,
    current: &Path,
) -> Result<Listed, String> {
    let names =
        |servers: &[Listed]| BTreeSet::from_iter(servers.iter().map(|it| format!("{:?}", it.name)));
    let all = Vec::from_iter(names(&servers)).join(", ");
    if servers.is_empty() {
        return Err("it lists no server under mcpServers, servers, mcp.servers, mcp_servers or context_servers".into());
    } else if let Some(name) = name {
        servers.retain(|server| server.name == name);
        if servers.is_empty() {
            return Err(format!("it has no server {name:?}, only {all}"));
        }
    } else if servers.iter().any(|server| !server.is_disabled()) {
        servers.retain(|server| !server.is_disabled());
    }
    if names(&servers).len() > 1 {
        return Err(format!("choose one of its servers with --server: {all}"));
    }
    let nearness = |server: &Listed| match &server.project {
        Some(project) if current.starts_with(project) => 1 + project.components().count(),
        Some(_) => 0,
        None => 1,
    };
    let nearest = servers.iter().map(nearness).max();
    servers.retain(|server| Some(nearness(server)) == nearest);
    let projects = BTreeSet::from_iter(servers.iter().filter_map(|server| server.project.as_ref()));
    match servers.len() {
        1 => Ok(servers.remove(0)),
        _ if projects.len() > 1 => Err(format!(
            "several projects have a server {:?}; run this command in one of {projects:?}",
            servers[0].name
        )),
        _ => Err(format!(
            "it has a server {:?} under several keys; remove all but one",
            servers[0].name
        )),
    }
}
