//! The OS sandbox for commands. This module decides what a command sees; the keeper then builds that view.

mod git;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
mod plan;
#[cfg(any(target_os = "macos", test))]
pub(crate) mod seatbelt;
mod survey;
mod sweep;
mod toolchains;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::plan::Plan;
pub(crate) use self::survey::Survey;

/// `[sandbox]` in the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Without it, commands are asked about instead.
    pub enabled: bool,
    pub network: bool,
    /// Further folders: absolute, under `~`, or relative to the workspace.
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, network: false, read: vec![], write: vec![] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

/// One command's view of the machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Confinement {
    /// Resolved paths that exist, sorted, so each after its parents. The nearest one above a path decides its access, and a
    /// path with none is hidden. None of them can be renamed or removed from inside.
    pub layers: Vec<(PathBuf, Access)>,
    /// Other names of layers, such as `/bin` for `/usr/bin`.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Folders and links on the way to a layer. They stay in place, or the next command would not find what to protect.
    pub pinned: Vec<PathBuf>,
    /// Protected paths that do not exist yet, and so cannot be layers.
    pub reserved: Vec<PathBuf>,
    pub network: bool,
    /// Without the network, the keeper of a job whose loopback it shares.
    pub loopback_of: Option<u32>,
}

impl Confinement {
    /// The least that a shell needs, for finding out whether the sandbox works here.
    pub fn trial() -> Self {
        let mut draft = plan::Draft::default();
        toolchains::SYSTEM.iter().for_each(|folder| draft.set(Path::new(folder), Access::Read));
        draft.finish()
    }

    pub fn access(&self, path: &Path) -> Access {
        self.layer_of(path).map_or(Access::Hidden, |(_, access)| *access)
    }

    fn layer_of(&self, path: &Path) -> Option<&(PathBuf, Access)> {
        let find = |folder: &Path| self.layers.binary_search_by(|(layer, _)| layer.as_path().cmp(folder)).ok();
        path.ancestors().find_map(find).map(|index| &self.layers[index])
    }
}
