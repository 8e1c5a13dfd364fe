//! What one plugin may touch at most.

use serde::Deserialize;

use super::Effect;
use super::pattern::{CommandPattern, PathPattern};
use crate::workspace::Workspace;

/// The `[needs]` of a manifest, and the part of them that a user has granted. Policy still applies within it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    read: Vec<PathPattern>,
    write: Vec<PathPattern>,
    commands: Vec<CommandPattern>,
}

impl Grant {
    /// The error gives the line that would allow `effect`.
    pub(crate) fn covers(&self, effect: Effect<'_>, workspace: &Workspace) -> Result<(), String> {
        let any =
            |patterns: &[PathPattern], path| patterns.iter().any(|pattern| pattern.matches(path, workspace.cwd()));
        let (verb, key, what) = match effect {
            Effect::Read(path) if !any(&self.read, path) => ("read", "read", workspace.show(path)),
            Effect::Write(path) | Effect::Delete(path) if !any(&self.write, path) => {
                ("change", "write", workspace.show(path))
            }
            Effect::Command(script) if !CommandPattern::all_allow(self.commands.iter(), script) => {
                ("run", "commands", script.source.clone())
            }
            _ => return Ok(()),
        };
        Err(format!("may not {verb} {what}: add  {key} = [{what:?}]  under [needs] in plugin.toml"))
    }
}
