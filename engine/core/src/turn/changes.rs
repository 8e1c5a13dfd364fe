//! Notes what a turn does to files, for /undo. Sub-agents' changes are their parent's.

use std::sync::Arc;
use std::time::SystemTime;

use super::Turn;
use crate::record::Record;
use crate::session::Current;
use crate::undo::{FileChange, Form, Snapshot, Version};
use crate::workspace::ResolvedPath;
use crate::{Error, lock};

/// The workspace as it was before a command.
pub(crate) struct Checkpoint {
    taken: SystemTime,
    snapshots: Vec<Arc<Snapshot>>,
}

impl Turn {
    /// An edit is not held up by a failure here, which costs only its undo.
    pub fn note_edit(&self, path: &ResolvedPath, form: Form, before: &Current, after: &Current) -> Result<(), Error> {
        let session = &self.root().session;
        let version = |bytes: Option<&[u8]>, form| match bytes {
            None => Ok::<_, Error>(None),
            Some(bytes) if self.scope.secrets.are_in(bytes) => Ok(Some(Version::unkept(bytes, form))),
            Some(bytes) => Ok(Some(Version { digest: session.engine.undo_store()?.keep(&session.id, bytes)?, form })),
        };
        match version(before.exact(), form).and_then(|before| Ok((before, version(after.exact(), Form::at(path))?))) {
            Ok((before, after)) => {
                session.record(Record::Changes(vec![FileChange { path: path.to_string_lossy().into(), before, after }]))
            }
            Err(error) => self.lose_track(&error.to_string()),
        }
    }

    pub async fn checkpoint(self: &Arc<Self>) -> Result<Option<Checkpoint>, Error> {
        let (turn, taken) = (self.clone(), SystemTime::now());
        let snapshots = move || {
            let session = &turn.root().session;
            let store = session.engine.undo_store().map_err(|error| error.to_string())?;
            let take = |root| Snapshot::take(root, &session.places, &turn.scope.secrets, &store, &session.id);
            session.workspace.roots().map(take).collect()
        };
        match tokio::task::spawn_blocking(snapshots).await.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(snapshots) => Ok(Some(Checkpoint { taken, snapshots })),
            Err(reason) => self.lose_track(&reason).map(|()| None),
        }
    }

    /// Journals what has changed since the checkpoints of the calls that have ended.
    pub(super) async fn settle_changes(self: &Arc<Self>) -> Result<(), Error> {
        let unsettled = std::mem::take(&mut *lock(&self.scope.unsettled));
        let Some(earliest) = unsettled.into_iter().min_by_key(|checkpoint| checkpoint.taken) else { return Ok(()) };
        let Some(now) = self.checkpoint().await? else { return Ok(()) };
        let pairs = now.snapshots.iter().zip(&earliest.snapshots);
        let changes: Vec<_> = pairs.flat_map(|(now, then)| now.since(then, earliest.taken)).collect();
        if changes.is_empty() { Ok(()) } else { self.root().session.record(Record::Changes(changes)) }
    }

    fn lose_track(&self, reason: &str) -> Result<(), Error> {
        self.session.warn_once(&format!("/undo will not cover all changes here: {reason}."));
        self.root().session.record(Record::ChangesUnknown)
    }
}
