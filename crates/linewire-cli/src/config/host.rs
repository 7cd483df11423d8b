//! How hosts differ in what they make of an entry.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// It expands no variables. Since an entry that has some is broken there, we say so.
    ClaudeDesktop,
    /// It expands no variables, and has `env_vars` to pass them on.
    Codex,
    /// It expands `$X` as well as `${X}`.
    Gemini,
    /// It expands a leading `~`, and appends an entry's `PATH` to its own. See `startNodeMpc` in
    /// its `extHostMcpNode.ts`.
    VsCode,
    Other,
}

impl Host {
    /// Many hosts share the key `mcpServers`, so only the file's name tells them apart.
    pub fn of_mcp_servers(file: &Path) -> Self {
        match file.file_name().and_then(|name| name.to_str()) {
            Some("claude_desktop_config.json") => Self::ClaudeDesktop,
            Some("settings.json") => Self::Gemini,
            _ => Self::Other,
        }
    }
}

/// The project that `file` belongs to, unless it holds a user's settings for all projects.
pub fn project_of(file: &Path) -> Option<PathBuf> {
    const HOST_FOLDERS: [&str; 5] = [".codex", ".cursor", ".gemini", ".vscode", ".zed"];
    let folder = file.parent()?;
    if HOST_FOLDERS.iter().any(|name| folder.ends_with(name)) {
        let project = folder.parent()?.to_owned();
        return Some(project).filter(|project| Some(project) != std::env::home_dir().as_ref());
    }
    let is_workspace = file.extension().is_some_and(|it| it == "code-workspace");
    (is_workspace || file.ends_with(".mcp.json")).then(|| folder.to_owned())
}
