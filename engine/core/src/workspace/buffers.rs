//! Decides which text of a file counts when the editor and the disk disagree.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::lock;

#[derive(Debug, PartialEq)]
pub(crate) enum Version {
    Editor,
    Disk,
    /// Both have changed since they last agreed.
    Conflict,
}

/// For each file that has been seen, a fingerprint of the text on disk that the editor's buffer grew from.
/// `None` stands for whatever is on disk at the next look.
#[derive(Default)]
pub(crate) struct Buffers(Mutex<HashMap<PathBuf, Option<u64>>>);

impl Buffers {
    pub fn has_seen(&self, path: &Path) -> bool {
        lock(&self.0).contains_key(path)
    }

    pub fn set_base(&self, path: &Path, text: &str) {
        lock(&self.0).insert(path.into(), Some(fingerprint(text)));
    }

    pub fn newer(&self, path: &Path, disk: &str, buffer: &str) -> Version {
        let (disk, buffer) = (fingerprint(disk), fingerprint(buffer));
        let mut bases = lock(&self.0);
        let base = bases.entry(path.into()).or_default().get_or_insert(disk);
        if buffer == disk {
            *base = disk;
        }
        match *base {
            base if base == disk => Version::Editor,
            base if base == buffer => Version::Disk,
            _ => Version::Conflict,
        }
    }

    /// Starts afresh after a write through the editor, which may or may not have saved it.
    pub fn forget(&self, path: &Path) {
        lock(&self.0).insert(path.into(), None);
    }
}

pub(crate) fn is_same_text(disk: &str, buffer: &str) -> bool {
    disk == buffer || fingerprint(disk) == fingerprint(buffer)
}

/// Blind to the byte order mark and to line endings, which editors keep outside the buffer.
fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_side_that_changed_wins_and_both_is_a_conflict() {
        let (buffers, path) = (Buffers::default(), Path::new("f"));
        assert_eq!(buffers.newer(path, "one\r\n", "unsaved"), Version::Editor);
        assert_eq!(buffers.newer(path, "two", "one\n"), Version::Disk);
        assert_eq!(buffers.newer(path, "two", "unsaved"), Version::Conflict);
        assert_eq!(buffers.newer(path, "two", "two"), Version::Editor);
        assert_eq!(buffers.newer(path, "two", "unsaved"), Version::Editor);
    }
}
