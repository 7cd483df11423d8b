//! Makes a command of one server's entry.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file::Listed;
use super::host::Host;
use super::variables::Variables;
use crate::text;

/// Variables to set, in order. One with no value is removed.
pub type Changes = Vec<(OsString, Option<OsString>)>;

/// How a host starts one server.
pub struct Entry {
    pub name: String,
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The changes to the small environment that every server gets.
    pub env: Changes,
    pub cwd: Option<PathBuf>,
    /// Why the server may behave differently under its host.
    pub warning: Option<&'static str>,
}

impl Entry {
    pub(super) fn new(server: &Listed, current: &Path) -> Result<Self, String> {
        let folder = server.project.as_deref().unwrap_or(current);
        let variables = Variables { server, folder };
        let (members, program) = match &server.members["command"] {
            // Zed's older form has `path`, `args` and `env` inside the command.
            command @ Value::Object(_) => (command, &command["path"]),
            program => (&server.members, program),
        };
        let is_remote = ["url", "httpUrl", "serverUrl"]
            .iter()
            .any(|key| members[key].is_string());
        let is_blank = program.is_null() || program == "";
        if matches!(members["type"].as_str(), Some("http" | "sse")) || (is_remote && is_blank) {
            return Err("it is reached at a URL, and linewire speaks only to servers that it starts on stdio".into());
        } else if server.is_disabled() {
            return Err(
                "it is disabled, so its host does not start it; enable it in the file".into(),
            );
        } else if is_blank {
            return Err("it has no `command`".into());
        }

        let path = |key| match &members[key] {
            Value::Null => Ok(None),
            value => expand(&variables, key, value).map(|path| Some(folder.join(path))),
        };
        let cwd = path("cwd")?.or_else(|| server.project.clone());
        if let Some(cwd) = cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            return Err(format!(
                "it runs in {}, which is not a folder",
                cwd.display()
            ));
        }
        let program = expand(&variables, "command", program)?;
        let mut words = vec![locate(program, cwd.as_deref())];
        for argument in list(members, "args")? {
            words.push(expand(&variables, "args", argument)?);
        }
        let mut env = passed_on(members)?;
        if let Some(file) = path("envFile")? {
            env.extend(
                read_env_file(&file)
                    .map_err(|cause| format!("envFile {}: {cause}", file.display()))?,
            );
        }
        env.extend(own_variables(&variables, &members["env"])?);
        let is_literal = server.host == Host::ClaudeDesktop && members.to_string().contains("${");
        let warning =
            "Claude Desktop expands no variables, so there the server gets each ${...} as text";
        Ok(Self {
            name: server.name.clone(),
            words,
            env,
            cwd,
            warning: is_literal.then_some(warning),
        })
    }
}

/// Expands a string. A number or a boolean, such as a port that has no quotes, becomes its text.
fn expand(variables: &Variables<'_>, key: &str, value: &Value) -> Result<OsString, String> {
    match value {
        Value::String(text) => variables
            .expand(text)
            .map_err(|cause| format!("in `{key}`, {cause}")),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string().into()),
        _ => Err(format!(
            "`{key}` holds a list, an object or null where a string belongs"
        )),
    }
}

fn list<'a>(members: &'a Value, key: &str) -> Result<&'a [Value], String> {
    match &members[key] {
        Value::Null => Ok(&[]),
        Value::Array(elements) => Ok(elements),
        _ => Err(format!(
            "`{key}` must be a list, with one string for each word"
        )),
    }
}

/// Makes a relative path start at `cwd`, which `Command` leaves to the platform. A bare name stays
/// as it is, for the search of `PATH`.
fn locate(program: OsString, cwd: Option<&Path>) -> OsString {
    match cwd {
        Some(cwd) if Path::new(&program).components().count() > 1 => cwd.join(program).into(),
        _ => program,
    }
}

/// Codex's `env_vars`, each a name or an object with a `name`.
fn passed_on(members: &Value) -> Result<Changes, String> {
    let pass_on = |variable: &Value| {
        let name = variable.as_str().or(variable["name"].as_str());
        let name = name.ok_or("`env_vars` must be a list of names")?;
        let value = env::var_os(name)
            .ok_or_else(|| format!("`env_vars` names the variable {name}, which is not set"))?;
        Ok((name.into(), Some(value)))
    };
    list(members, "env_vars")?.iter().map(pass_on).collect()
}

fn read_env_file(file: &Path) -> Result<Changes, String> {
    let entries = dotenvor::parse_str(&text::read_file(file).map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())?;
    Ok(entries
        .into_iter()
        .map(|entry| (entry.key.into(), Some(entry.value.into())))
        .collect())
}

fn own_variables(variables: &Variables<'_>, env: &Value) -> Result<Changes, String> {
    if !env.is_object() && !env.is_null() {
        return Err("`env` must be an object, with a member for each variable".into());
    }
    let change = |(name, value): (&String, &Value)| {
        if name.is_empty() || name.contains('=') {
            return Err("each key of `env` must be a variable's name, with no `=`".into());
        } else if value.is_null() {
            return Ok((name.into(), None));
        }
        let mut value = expand(variables, &format!("env.{name}"), value)?;
        if variables.server.host == Host::VsCode
            && name.eq_ignore_ascii_case("PATH")
            && let Some(mut path) = env::var_os(name)
        {
            path.push(if cfg!(windows) { ";" } else { ":" });
            path.push(value);
            value = path;
        }
        Ok((name.into(), Some(value)))
    };
    env.as_object().into_iter().flatten().map(change).collect()
}
