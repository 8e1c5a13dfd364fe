//! The SQLite store of sessions: an index, and append-only records with one writer for each session.

mod index;

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OptionalExtension, params};

pub use self::index::{Page, Summary};
use crate::message::Content;
use crate::record::Record;
use crate::{Error, Home, SessionId, lock, text};

const FORMAT: i64 = 1;
const TITLE_BYTES: usize = 80;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS sessions (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        cwd TEXT NOT NULL,
        title TEXT,
        updated_ms INTEGER NOT NULL
    );
    CREATE INDEX IF NOT EXISTS latest_sessions ON sessions (updated_ms);
    CREATE TABLE IF NOT EXISTS records (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (session, position)
    );";

pub(crate) struct Journal {
    folder: PathBuf,
    database: Mutex<Connection>,
}

/// The right to append to one session.
pub(crate) struct Writer {
    journal: Arc<Journal>,
    key: i64,
    next_position: i64,
    lease: Option<Lease>,
}

pub(crate) struct History {
    pub records: Vec<Record>,
    /// How many records did not decode. They stay in the store.
    pub damaged: usize,
}

impl Journal {
    pub fn open(home: &Home) -> Result<Arc<Self>, Error> {
        let folder = home.journal();
        Home::create_private(&folder).map_err(|error| failure(&folder, error))?;
        // Turning on WAL ignores the busy timeout, so processes that meet on a new home have to retry.
        let started = Instant::now();
        let (database, format) = loop {
            match connect(&folder.join("sessions.db")) {
                Err(error) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                result => break result.map_err(|error| failure(&folder, error))?,
            }
        };
        if format > FORMAT {
            return Err(failure(&folder, format!("it has format {format}, from a newer tenon: upgrade this one")));
        }
        Ok(Arc::new(Self { folder, database: Mutex::new(database) }))
    }

    pub fn create(self: &Arc<Self>, id: &SessionId, cwd: &Path) -> Result<Writer, Error> {
        let insert = "INSERT INTO sessions (id, cwd, updated_ms) VALUES (?, ?, ?)";
        self.with(|database| database.execute(insert, params![id.as_str(), cwd.to_string_lossy(), now()]))?;
        self.writer(id)
    }

    pub fn writer(self: &Arc<Self>, id: &SessionId) -> Result<Writer, Error> {
        let find = "SELECT key FROM sessions WHERE id = ?";
        let key: Option<i64> =
            self.with(|database| database.query_row(find, [id.as_str()], |row| row.get(0)).optional())?;
        let key = key.ok_or_else(|| Error::UnknownSession(id.clone()))?;
        let lease = Lease::take(self.folder.join(format!("{key}.lock"))).map_err(|error| match error {
            TryLockError::WouldBlock => Error::SessionInUse(id.clone()),
            TryLockError::Error(error) => failure(&self.folder, error),
        })?;
        let next = "SELECT coalesce(max(position) + 1, 0) FROM records WHERE session = ?";
        let next_position = self.with(|database| database.query_row(next, [key], |row| row.get(0)))?;
        Ok(Writer { journal: self.clone(), key, next_position, lease: Some(lease) })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&mut lock(&self.database)).map_err(|error| failure(&self.folder, error))
    }
}

impl Writer {
    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        let json = serde_json::to_string(record).map_err(|error| failure(&self.journal.folder, error))?;
        self.journal.with(|database| {
            let transaction = database.transaction()?;
            let mut insert = transaction.prepare_cached("INSERT INTO records VALUES (?, ?, ?)")?;
            insert.execute(params![self.key, self.next_position, json])?;
            drop(insert);
            if let Record::User { content, .. } = record {
                let title = content.iter().find_map(Content::text).map(|prompt| text::one_line(prompt, TITLE_BYTES));
                let touch = "UPDATE sessions SET updated_ms = ?, title = coalesce(title, ?) WHERE key = ?";
                transaction.prepare_cached(touch)?.execute(params![now(), title, self.key])?;
            }
            transaction.commit()
        })?;
        self.next_position += 1;
        Ok(())
    }

    pub fn history(&self) -> Result<History, Error> {
        self.journal.with(|database| {
            let mut history = History { records: vec![], damaged: 0 };
            let mut select = database.prepare("SELECT record FROM records WHERE session = ? ORDER BY position")?;
            let mut rows = select.query([self.key])?;
            while let Some(row) = rows.next()? {
                match serde_json::from_slice(row.get_ref(0)?.as_bytes().unwrap_or_default()) {
                    Ok(record) => history.records.push(record),
                    Err(_) => history.damaged += 1,
                }
            }
            Ok(history)
        })
    }

    /// Lets the session be opened again, without waiting for the last handle to go.
    pub fn release(&mut self) {
        self.lease = None;
    }
}

fn connect(path: &Path) -> rusqlite::Result<(Connection, i64)> {
    let database = Connection::open(path)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    let format = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format == 0 {
        // An empty store has nothing to lose, so start-up need not wait for the disk.
        database.execute_batch(&format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
             BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
        ))?;
    }
    // In WAL mode, NORMAL survives any crash of the process; a power cut may cost the last commits.
    database.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")?;
    Ok((database, format))
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn failure(folder: &Path, cause: impl Display) -> Error {
    Error::Journal { path: folder.into(), cause: cause.to_string() }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// A locked file, which the system unlocks however the process ends.
///
/// Removing it leaves a narrow race for two new holders; the records' primary key then stops the second.
struct Lease {
    path: PathBuf,
    _locked: File,
}

impl Lease {
    fn take(path: PathBuf) -> Result<Self, TryLockError> {
        let file = File::create(&path).map_err(TryLockError::Error)?;
        file.try_lock()?;
        Ok(Self { path, _locked: file })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn journal() -> (tempfile::TempDir, Arc<Journal>) {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(&Home::at(folder.path())).unwrap();
        (folder, journal)
    }

    #[test]
    fn a_damaged_record_is_counted_and_the_rest_are_kept() {
        let (folder, journal) = journal();
        let mut writer = journal.create(&SessionId::random(), folder.path()).unwrap();
        (0..3).for_each(|_| writer.append(&Record::SignaturesVoid).unwrap());
        journal.with(|database| database.execute("UPDATE records SET record = '{' WHERE position = 1", [])).unwrap();
        let history = writer.history().unwrap();
        assert_eq!((history.records.len(), history.damaged), (2, 1));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let (folder, journal) = journal();
        journal.with(|database| database.pragma_update(None, "user_version", FORMAT + 1)).unwrap();
        let error = Journal::open(&Home::at(folder.path())).err().unwrap();
        assert!(error.to_string().contains("from a newer tenon"), "{error}");
    }
}
