//! The OS sandbox for commands. This module decides what a command sees; the keeper then builds that view.

mod git;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
mod plan;
#[cfg(any(target_os = "macos", test))]
pub(crate) mod seatbelt;
mod survey;
mod toolchains;

use std::fs;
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
    /// Resolved paths that exist, each after its parents. The nearest one above a path decides its access, and a
    /// path with none is hidden. None of them can be renamed or removed from inside.
    pub layers: Vec<(PathBuf, Access)>,
    /// Other names of layers, such as `/bin` for `/usr/bin`.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Protected paths that do not exist yet, and so cannot be layers.
    pub reserved: Vec<PathBuf>,
    pub network: bool,
}

impl Confinement {
    /// The least that a shell needs, for finding out whether the sandbox works here.
    pub fn trial() -> Self {
        let mut draft = plan::Draft::default();
        toolchains::SYSTEM.iter().for_each(|folder| draft.set(Path::new(folder), Access::Read));
        draft.finish()
    }

    pub fn access(&self, path: &Path) -> Access {
        self.layers.iter().rfind(|(layer, _)| path.starts_with(layer)).map_or(Access::Hidden, |(_, access)| *access)
    }

    /// Moves aside whatever a command created at a reserved path, and says so. Nothing is deleted.
    pub fn sweep(&self) -> Vec<String> {
        let created =
            self.reserved.iter().filter(|path| path.symlink_metadata().is_ok() && !git::is_inert_repository(path));
        let set_aside = |path: &PathBuf| {
            let aside =
                path.with_added_extension(format!("blocked-{}", &uuid::Uuid::new_v4().simple().to_string()[..6]));
            let outcome = match fs::rename(path, &aside) {
                Ok(()) => format!("it was moved to {}", aside.display()),
                Err(error) => format!("it could not be moved aside: {error}"),
            };
            format!("The sandbox does not let a command create {}; {outcome}.", path.display())
        };
        created.map(set_aside).collect()
    }
}
