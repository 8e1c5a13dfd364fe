//! Finds what has to be protected inside the workspace. Only folders that have changed are listed again.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Access;
use crate::gate::Rules;

const MAX_FOLDERS: usize = 200_000;
/// A change within this time of the last may leave a folder's timestamp as it was.
const TIMESTAMP_GRAIN: Duration = Duration::from_secs(2);
/// Installed packages: large, and full of certificates and test keys that programs need.
const DEPENDENCY_FOLDERS: &[&str] = &["__pycache__", "node_modules", "site-packages"];

#[derive(Default)]
pub(crate) struct Survey {
    rules: Arc<Rules>,
    listings: HashMap<PathBuf, Listing>,
}

#[derive(Default)]
struct Listing {
    /// `None` if the folder was changed too lately for its timestamp to be relied on.
    changed: Option<SystemTime>,
    folders: Vec<PathBuf>,
    protected: Vec<(PathBuf, Access)>,
}

impl Survey {
    /// All under `roots` that `limit` restricts. `limit` may depend on a path's name and on `rules`, and no more.
    pub(super) fn protected<'a>(
        &mut self,
        roots: impl Iterator<Item = &'a Path>,
        rules: &Arc<Rules>,
        limit: impl Fn(&Path) -> Option<Access>,
    ) -> Result<Vec<(PathBuf, Access)>, String> {
        let mut known = std::mem::take(&mut self.listings);
        if std::mem::replace(&mut self.rules, rules.clone()) != *rules {
            known.clear();
        }
        let (mut pending, mut protected) = (roots.map(Path::to_owned).collect::<Vec<_>>(), vec![]);
        while let Some(folder) = pending.pop() {
            if self.listings.len() == MAX_FOLDERS {
                return Err(format!("the workspace has over {MAX_FOLDERS} folders, too many to check for secrets"));
            }
            let changed = fs::metadata(&folder).ok().and_then(|metadata| change_time(&metadata));
            let listing =
                known.remove(&folder).filter(|listing| listing.changed.is_some() && listing.changed == changed);
            let listing = listing.unwrap_or_else(|| list(&folder, changed, &limit));
            pending.extend_from_slice(&listing.folders);
            protected.extend_from_slice(&listing.protected);
            self.listings.insert(folder, listing);
        }
        Ok(protected)
    }
}

fn list(folder: &Path, changed: Option<SystemTime>, limit: impl Fn(&Path) -> Option<Access>) -> Listing {
    let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age > TIMESTAMP_GRAIN);
    let mut listing = Listing { changed: changed.filter(is_settled), ..Listing::default() };
    let mut is_cache = false;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        is_cache |= name == "CACHEDIR.TAG";
        let access = limit(&path);
        let is_skipped = access == Some(Access::Hidden)
            || name == ".git"
            || DEPENDENCY_FOLDERS.iter().any(|skipped| name == *skipped);
        if !is_skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            listing.folders.push(path.clone());
        }
        listing.protected.extend(access.map(|access| (path, access)));
    }
    // Any command could drop such a tag, so it counts only where cargo puts it.
    if is_cache && folder.ends_with("target") {
        listing.folders.clear();
    }
    listing
}

/// Unlike the modification time, this cannot be set back.
#[cfg(unix)]
fn change_time(metadata: &fs::Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    Some(
        SystemTime::UNIX_EPOCH
            + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?),
    )
}

#[cfg(not(unix))]
fn change_time(metadata: &fs::Metadata) -> Option<SystemTime> {
    metadata.modified().ok()
}
