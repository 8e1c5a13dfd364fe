//! The one place that decides whether an effect runs, waits for the user, or is refused.
//!
//! It judges effects and never tool names. First comes authority: may this plugin, in this tool, do such a thing
//! at all? Then policy: does the user want to be asked?

mod commands;
mod grant;
mod pattern;
mod places;
mod policy;
mod shell;

use serde::{Deserialize, Serialize};

pub use self::grant::Grant;
pub(crate) use self::places::Places;
pub(crate) use self::shell::Script;
use crate::options::Approval;
use crate::workspace::{ResolvedPath, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Read,
    Write,
    Command,
}

impl EffectKind {
    pub(crate) fn only_reads(self) -> bool {
        self == Self::Read
    }

    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Command => "command",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Effect<'a> {
    Read(&'a ResolvedPath),
    Write(&'a ResolvedPath),
    Delete(&'a ResolvedPath),
    Command(&'a Script),
}

impl Effect<'_> {
    fn kind(self) -> EffectKind {
        match self {
            Self::Read(_) => EffectKind::Read,
            Self::Write(_) | Self::Delete(_) => EffectKind::Write,
            Self::Command(_) => EffectKind::Command,
        }
    }

    /// What the user is asked to approve.
    pub fn describe(self, workspace: &Workspace) -> String {
        match self {
            Self::Read(path) => format!("Read {}", workspace.show(path)),
            Self::Write(path) => format!("Write {}", workspace.show(path)),
            Self::Delete(path) => format!("Delete {}", workspace.show(path)),
            Self::Command(script) => script.source.clone(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Run,
    /// With the reason, as a clause: "it is outside the workspace".
    Ask(String),
    Refuse(String),
}

/// On whose behalf an effect would happen.
pub(crate) struct Authority<'a> {
    pub plugin: &'a str,
    pub grant: &'a Grant,
    pub declared: &'a [EffectKind],
}

pub(crate) struct Gate<'a> {
    pub workspace: &'a Workspace,
    pub places: &'a Places,
    pub approval: Approval,
}

impl Gate<'_> {
    pub fn judge(&self, authority: &Authority<'_>, effect: Effect<'_>) -> Verdict {
        let (plugin, kind) = (authority.plugin, effect.kind());
        if !authority.declared.contains(&kind) {
            let name = kind.name();
            return Verdict::Refuse(format!("this tool of plugin \"{plugin}\" must list \"{name}\" among its effects"));
        }
        if let Err(missing) = authority.grant.covers(effect, self.workspace) {
            return Verdict::Refuse(format!("plugin \"{plugin}\" {missing}"));
        }
        match self.policy(effect) {
            Verdict::Run if self.approval == Approval::Ask && !kind.only_reads() => {
                Verdict::Ask("approval is set to ask".into())
            }
            verdict => verdict,
        }
    }
}
