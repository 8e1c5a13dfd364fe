//! The files of a folder that git would not ignore. Only those whose stamp has changed are read.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use ignore::{WalkBuilder, WalkState};
use serde::{Deserialize, Serialize};

use super::{FileChange, Form, Store, Version};
use crate::gate::Places;
use crate::model::Secrets;
use crate::{SessionId, lock, text};

const MAX_FILES: usize = 200_000;
const MAX_FILE_BYTES: u64 = 8 << 20;
/// What one snapshot may add to the store.
const MAX_NEW_BYTES: u64 = 512 << 20;
/// So that another process is not kept from the store for long.
const FILES_PER_TRANSACTION: usize = 2_000;
/// A change within this time of the last may leave a file's stamp as it was.
const TIMESTAMP_GRAIN: Duration = Duration::from_secs(2);

pub(crate) struct Snapshot {
    pub(super) root: PathBuf,
    /// By path within the root.
    pub(super) entries: HashMap<String, Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub version: Version,
    /// `None` if the file had changed too lately for its stamp to be relied on.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stamp {
    changed: SystemTime,
    size: u64,
}

impl Snapshot {
    /// Blocks on the disk. The error is a clause.
    pub fn take(
        root: &Path,
        places: &Places,
        secrets: &Secrets,
        store: &Store,
        session: &SessionId,
    ) -> Result<Arc<Self>, String> {
        let last = store.latest(root).map_err(|error| error.to_string())?;
        let (found, name) = (walk(root, places)?, root.to_string_lossy());
        let is_known = |path: &str, stamp| last.entries.get(path).is_some_and(|entry| entry.stamp == Some(stamp));
        let unknown =
            found.iter().filter(|(path, (stamp, _))| !is_known(path, *stamp)).map(|(path, found)| (path, Some(found)));
        let gone = last.entries.keys().filter(|path| !found.contains_key(*path)).map(|path| (path, None));
        let mut news: Vec<_> = unknown.chain(gone).collect();
        // In any other order, each transaction would rewrite most pages of the store's list.
        news.sort_unstable_by_key(|(path, _)| *path);
        let sizes = news.iter().filter_map(|(_, found)| Some((*found)?.0.size)).filter(|size| *size <= MAX_FILE_BYTES);
        if sizes.sum::<u64>() > MAX_NEW_BYTES {
            return Err("the files that git does not ignore take over 512 MiB".into());
        } else if news.is_empty() {
            store.remember(&last);
            return Ok(last);
        }

        let mut entries = last.entries.clone();
        for batch in news.chunks(FILES_PER_TRANSACTION) {
            let shelved = store.shelve(session, |shelving| {
                shelving.list_root(&name)?;
                for (path, found) in batch {
                    let (entry, bytes) =
                        found.and_then(|(stamp, form)| read(&root.join(path), *stamp, *form, secrets)).unzip();
                    let old = entries.remove(*path);
                    let digests = [&old, &entry].map(|entry| entry.as_ref().map(|entry| &entry.version.digest));
                    if let (Some(digest), Some(Some(bytes))) = (digests[1].filter(|_| digests[0] != digests[1]), bytes)
                    {
                        shelving.add(digest, &bytes)?;
                    }
                    // On a first look, nothing has changed yet that a session could want back.
                    if digests[0] != digests[1] && !last.entries.is_empty() {
                        digests.into_iter().flatten().try_for_each(|digest| shelving.hold(digest))?;
                    }
                    shelving.list(&name, path, entry.as_ref())?;
                    entries.extend(entry.map(|entry| ((*path).clone(), entry)));
                }
                Ok(())
            });
            shelved.map_err(|error| error.to_string())?;
        }
        let snapshot = Arc::new(Self { root: root.into(), entries });
        store.remember(&snapshot);
        Ok(snapshot)
    }

    /// What has changed since `earlier`, which was taken at `then`.
    pub fn since(self: &Arc<Self>, earlier: &Arc<Self>, then: SystemTime) -> Vec<FileChange> {
        if Arc::ptr_eq(self, earlier) {
            return vec![];
        }
        let gone = earlier.entries.iter().filter(|(path, _)| !self.entries.contains_key(*path));
        // An old file at a new path is a change if it was moved there.
        let vanished: HashSet<_> = gone.clone().map(|(_, entry)| &entry.version.digest).collect();
        let paths = self.entries.keys().chain(gone.map(|(path, _)| path));
        let change = |path: &String| {
            let [before, after] =
                [earlier, self].map(|snapshot| snapshot.entries.get(path).map(|entry| &entry.version));
            let file = (before != after).then(|| self.root.join(path))?;
            // A change of .gitignore makes files come and go that have been there all along.
            let has_only_moved_in_view = match (before, after, file.symlink_metadata()) {
                (None, Some(version), Ok(metadata)) => is_older(&metadata, then) && !vanished.contains(&version.digest),
                (_, None, Ok(metadata)) => !metadata.is_dir(),
                _ => false,
            };
            let change = FileChange { path: file.to_str()?.into(), before: before.cloned(), after: after.cloned() };
            (!has_only_moved_in_view).then_some(change)
        };
        let mut changes: Vec<_> = paths.filter_map(change).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

fn walk(root: &Path, places: &Places) -> Result<HashMap<String, (Stamp, Form)>, String> {
    let (found, home) = (Mutex::new(HashMap::new()), places.home.clone());
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != home);
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            let file =
                entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
            let seen = file.filter(|file| !places.is_hidden(file.path())).and_then(|file| {
                let metadata = file.metadata().ok()?;
                Some((
                    file.path().strip_prefix(root).ok()?.to_str()?.to_owned(),
                    (stamp(&metadata), Form::of(&metadata)),
                ))
            });
            let mut found = lock(&found);
            found.extend(seen);
            if found.len() > MAX_FILES { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let found = std::mem::take(&mut *lock(&found));
    if found.len() > MAX_FILES {
        Err(format!("there are over {MAX_FILES} files that git does not ignore"))
    } else {
        Ok(found)
    }
}

/// The entry, and the bytes unless they are not to be kept. `None` if the file has gone.
fn read(path: &Path, stamp: Stamp, form: Form, secrets: &Secrets) -> Option<(Entry, Option<Vec<u8>>)> {
    let bytes = match form {
        Form::Link => Some(path.read_link().ok()?.to_str()?.into()),
        Form::File(_) if stamp.size > MAX_FILE_BYTES => None,
        Form::File(_) => fs::read(path).ok().filter(|bytes| !secrets.are_in(bytes)),
    };
    let version = match &bytes {
        Some(bytes) => Version { digest: text::digest(bytes), form },
        None => Version::unkept(format!("{stamp:?}").as_bytes(), form),
    };
    let is_settled = stamp.changed.elapsed().is_ok_and(|age| age > TIMESTAMP_GRAIN);
    Some((Entry { version, stamp: is_settled.then_some(stamp) }, bytes))
}

/// The file system's clock lags by up to a tick.
fn is_older(metadata: &Metadata, then: SystemTime) -> bool {
    metadata.created().unwrap_or(stamp(metadata).changed) + Duration::from_millis(20) < then
}

fn stamp(metadata: &Metadata) -> Stamp {
    Stamp { changed: crate::workspace::change_time(metadata).unwrap_or_else(SystemTime::now), size: metadata.len() }
}
