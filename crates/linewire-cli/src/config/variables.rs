//! Expands the variables in an entry's text. One that has no value is an error.

use std::env;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR_STR, Path};

use super::file::Listed;
use super::host::Host;

pub struct Variables<'a> {
    pub server: &'a Listed,
    /// The project's folder, or the current one if the file belongs to no project.
    pub folder: &'a Path,
}

impl Variables<'_> {
    /// A variable's value is not expanded again.
    pub fn expand(&self, text: &str) -> Result<OsString, String> {
        let (mut expanded, mut rest) = (OsString::new(), text);
        match (self.server.host, text.strip_prefix('~')) {
            (Host::Codex, _) => return Ok(text.into()),
            (Host::VsCode, Some(path)) if path.is_empty() || path.starts_with(['/', '\\']) => {
                (expanded, rest) = (self.value("userHome")?, path);
            }
            _ => {}
        }
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push(before);
            rest = match self.split_variable(after) {
                Some((variable, after)) => {
                    expanded.push(self.value(variable)?);
                    after
                }
                None => {
                    expanded.push("$");
                    after
                }
            };
        }
        expanded.push(rest);
        Ok(expanded)
    }

    /// Splits the text after a `$` into the variable that it starts with, and the rest.
    fn split_variable<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        if let Some(braced) = text.strip_prefix('{') {
            return Some(braced.split_once('}').unwrap_or((text, "")));
        }
        let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let end = text.find(|c| !is_name_character(c)).unwrap_or(text.len());
        (is_name && self.server.host == Host::Gemini).then(|| text.split_at(end))
    }

    fn value(&self, variable: &str) -> Result<OsString, String> {
        if variable.starts_with('{') {
            return Err("a `${` has no `}` after it".into());
        }
        let value = match variable {
            "workspaceFolder" | "workspaceRoot" => Some(self.folder.into()),
            "workspaceFolderBasename" => self.folder.file_name().map(Into::into),
            "userHome" => env::home_dir().map(Into::into),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.into()),
            _ => match variable.strip_prefix("input:") {
                Some(id) => return self.input(id),
                None => return self.environment(variable),
            },
        };
        value.ok_or_else(|| format!("${{{variable}}} has no value here"))
    }

    /// Reads `X`, `env:X` or `X:-default`.
    fn environment(&self, variable: &str) -> Result<OsString, String> {
        let name = variable
            .strip_prefix("env:")
            .filter(|name| !name.starts_with('-'))
            .unwrap_or(variable);
        let (name, default) = name
            .split_once(":-")
            .map_or((name, None), |(name, it)| (name, Some(it)));
        if name.contains(':') || default.is_some_and(|default| default.contains("${")) {
            return Err(format!(
                "only the host can expand ${{{variable}}}; write its value in its place"
            ));
        }
        // Proxies such as mcp-remote are given `${X}` in `args`, for an X that the entry sets.
        let own = self.server.members["env"][name]
            .as_str()
            .filter(|value| !value.contains('$'));
        match (env::var_os(name).or(own.map(Into::into)), default) {
            (Some(value), None) => Ok(value),
            (Some(value), Some(_)) if !value.is_empty() => Ok(value),
            (_, Some(default)) => Ok(default.into()),
            (None, None) => Err(format!(
                "${{{variable}}} has no value, since the variable {name} is not set"
            )),
        }
    }

    /// VS Code asks its user for these. They come from the environment, since most are secrets,
    /// and other users can see a command line.
    fn input(&self, id: &str) -> Result<OsString, String> {
        let name = id
            .replace(|c| !is_name_character(c), "_")
            .to_ascii_uppercase();
        let name = format!("LINEWIRE_INPUT_{name}");
        let default = self.server.input_defaults.get(id).map(Into::into);
        let missing = || {
            format!(
                "the host asks its user for ${{input:{id}}}; put the answer in the variable {name}"
            )
        };
        env::var_os(&name).or(default).ok_or_else(missing)
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
