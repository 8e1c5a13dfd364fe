//! Remembers what the files in the home's `plugins/` hold, so that a start reads and hashes none of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tenon_core::Home;

use crate::package::Summary;
use crate::{Package, PackageError};

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// The time of the inode's last change, which no program can set back.
    changed: (i64, i64),
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = (0, 0);
        Some(Self { size: metadata.len(), modified: metadata.modified().ok(), changed })
    }
}

pub(crate) struct Index {
    file: PathBuf,
    entries: BTreeMap<PathBuf, (Stamp, Summary)>,
    has_changed: bool,
}

impl Index {
    /// An index that is missing or damaged is an empty one.
    pub fn read(home: &Home) -> Self {
        let file = home.cache().join("plugins.json");
        let entries = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { file, entries: entries.unwrap_or_default(), has_changed: false }
    }

    pub fn package(&mut self, file: &Path, stamp: Stamp) -> Result<Package, PackageError> {
        if self.entries.get(file).is_none_or(|(known, _)| *known != stamp) {
            self.entries.insert(file.into(), (stamp, Package::summarise(file)?));
            self.has_changed = true;
        }
        Package::from_summary(&self.entries[file].1, file)
    }

    pub fn save(mut self) {
        if self.has_changed {
            self.entries.retain(|file, _| file.exists());
            let json = serde_json::to_vec(&self.entries).map_err(Into::into);
            if let Err(error) = json.and_then(|json| Home::save(&self.file, &json)) {
                tracing::debug!(%error, "cannot save the index of plugins");
            }
        }
    }
}
