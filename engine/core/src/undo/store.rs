//! The contents that an undo may need, each stored once, in a database of their own beside the journal.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::Snapshot;
use super::snapshot::Entry;
use crate::journal::{failure, now, open_database};
use crate::{Error, Home, SessionId, lock, text};

const FORMAT: i64 = 1;
const KEPT_FOR_MS: i64 = 30 * 24 * 3_600_000;
/// Snapshots held in memory; any other is read back from `files`.
const MAX_LATEST: usize = 16;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, bytes BLOB NOT NULL);
    -- The latest snapshot of each folder.
    CREATE TABLE IF NOT EXISTS roots (root TEXT PRIMARY KEY, used_ms INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS files (
        root TEXT NOT NULL REFERENCES roots ON DELETE CASCADE,
        path TEXT NOT NULL,
        digest TEXT NOT NULL,
        entry TEXT NOT NULL,
        PRIMARY KEY (root, path)
    ) WITHOUT ROWID;
    -- Other contents, for as long as a session may want them back.
    CREATE TABLE IF NOT EXISTS kept (
        session TEXT NOT NULL,
        digest TEXT NOT NULL,
        since_ms INTEGER NOT NULL,
        PRIMARY KEY (session, digest)
    ) WITHOUT ROWID;";
const COLLECT: &str =
    "DELETE FROM contents WHERE digest NOT IN (SELECT digest FROM files UNION SELECT digest FROM kept)";

pub(crate) struct Store {
    folder: PathBuf,
    database: Mutex<Connection>,
    latest: Mutex<HashMap<PathBuf, Arc<Snapshot>>>,
}

/// One transaction, on behalf of one session.
pub(super) struct Shelving<'s> {
    transaction: Transaction<'s>,
    session: &'s SessionId,
}

impl Store {
    pub fn open(home: &Home) -> Result<Arc<Self>, Error> {
        let folder = home.journal();
        let database = Mutex::new(open_database(&folder, "undo.db", FORMAT, SCHEMA)?);
        let store = Self { folder, database, latest: Mutex::default() };
        store.with(|database| {
            let expired = database.execute("DELETE FROM kept WHERE since_ms < ?", [now() - KEPT_FOR_MS])?
                + database.execute("DELETE FROM roots WHERE used_ms < ?", [now() - KEPT_FOR_MS])?;
            if expired > 0 { database.execute_batch(COLLECT) } else { Ok(()) }
        })?;
        Ok(Arc::new(store))
    }

    /// Stores `bytes` and returns their digest.
    pub fn keep(&self, session: &SessionId, bytes: &[u8]) -> Result<String, Error> {
        let digest = text::digest(bytes);
        self.shelve(session, |shelving| shelving.add(&digest, bytes).and_then(|()| shelving.hold(&digest)))?;
        Ok(digest)
    }

    pub fn content(&self, digest: &str) -> Result<Option<Vec<u8>>, Error> {
        self.with(|database| {
            database.query_row("SELECT bytes FROM contents WHERE digest = ?", [digest], |row| row.get(0)).optional()
        })
    }

    /// Erases what only `session` wanted, and the snapshot of its folder, which may hold its last writes.
    pub fn forget(&self, session: &SessionId, root: &str) -> Result<(), Error> {
        lock(&self.latest).remove(Path::new(root));
        self.with(|database| {
            if database.execute("DELETE FROM kept WHERE session = ?", [session.as_str()])? > 0 {
                database.execute("DELETE FROM roots WHERE root = ?", [root])?;
                database.execute_batch(&format!("{COLLECT}; PRAGMA wal_checkpoint(TRUNCATE)"))?;
            }
            Ok(())
        })
    }

    /// The last snapshot of `root`, if all its contents are still here.
    pub(super) fn latest(&self, root: &Path) -> Result<Arc<Snapshot>, Error> {
        let name = root.to_string_lossy();
        let is_stored = self.with(|database| {
            database.prepare_cached("UPDATE roots SET used_ms = ? WHERE root = ?")?.execute(params![now(), name])
        })? > 0;
        if let Some(snapshot) = lock(&self.latest).get(root).filter(|_| is_stored) {
            return Ok(snapshot.clone());
        }
        let entries = self.with(|database| {
            let mut select = database.prepare("SELECT path, entry FROM files WHERE root = ?")?;
            let rows = select.query_map([&name], |row| {
                Ok((row.get::<_, String>(0)?, serde_json::from_str::<Entry>(row.get_ref(1)?.as_str()?).ok()))
            })?;
            rows.filter_map(|row| row.map(|(path, entry)| Some((path, entry?))).transpose()).collect()
        })?;
        Ok(Arc::new(Snapshot { root: root.into(), entries }))
    }

    pub(super) fn remember(&self, snapshot: &Arc<Snapshot>) {
        let mut latest = lock(&self.latest);
        if latest.len() == MAX_LATEST && !latest.contains_key(&snapshot.root) {
            latest.clear();
        }
        latest.insert(snapshot.root.clone(), snapshot.clone());
    }

    pub(super) fn shelve<T>(
        &self,
        session: &SessionId,
        work: impl FnOnce(&Shelving<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.with(|database| {
            let shelving =
                Shelving { transaction: database.transaction_with_behavior(TransactionBehavior::Immediate)?, session };
            let output = work(&shelving)?;
            shelving.transaction.commit().map(|()| output)
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&mut lock(&self.database)).map_err(|error| failure(&self.folder, error))
    }
}

impl Shelving<'_> {
    pub fn add(&self, digest: &str, bytes: &[u8]) -> rusqlite::Result<()> {
        self.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", params![digest, bytes])
    }

    pub fn hold(&self, digest: &str) -> rusqlite::Result<()> {
        self.run("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", params![self.session.as_str(), digest, now()])
    }

    pub fn list_root(&self, root: &str) -> rusqlite::Result<()> {
        self.run("INSERT OR IGNORE INTO roots VALUES (?, ?)", params![root, now()])
    }

    pub fn list(&self, root: &str, path: &str, entry: Option<&Entry>) -> rusqlite::Result<()> {
        match entry {
            None => self.run("DELETE FROM files WHERE root = ? AND path = ?", params![root, path]),
            Some(entry) => {
                let json = serde_json::to_string(entry).unwrap_or_default();
                self.run(
                    "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)",
                    params![root, path, entry.version.digest, json],
                )
            }
        }
    }

    fn run(&self, statement: &str, values: impl rusqlite::Params) -> rusqlite::Result<()> {
        self.transaction.prepare_cached(statement)?.execute(values).map(drop)
    }
}
