//! A file as the user has it: in the editor where it is there, and otherwise on disk.

use std::path::Path;

use super::Shared;
use crate::workspace::{ResolvedPath, Version, is_same_text, on_disk};
use crate::{EffectError, Error, text};

const RECENT_CHANGES: usize = 16;

pub(crate) struct Current {
    /// `None` if there is no such file.
    pub bytes: Option<Vec<u8>>,
    in_editor: bool,
    pub is_unsaved: bool,
    /// The same text as it is on disk, with the line endings and the mark that editors keep outside the buffer.
    saved: Option<Vec<u8>>,
}

impl Current {
    fn on_disk(bytes: Option<Vec<u8>>) -> Self {
        Self { bytes, in_editor: false, is_unsaved: false, saved: None }
    }

    /// What would have to be written to bring this state back.
    pub fn exact(&self) -> Option<&[u8]> {
        self.saved.as_deref().or(self.bytes.as_deref())
    }
}

impl Shared {
    pub async fn current(&self, path: &ResolvedPath) -> Result<Current, EffectError> {
        let disk = on_disk(path, ResolvedPath::read).await?;
        // An editor would hand back anything but UTF-8 text decoded, and that cannot be written back faithfully.
        let Some(disk_text) = as_text(disk.as_deref().unwrap_or_default()) else { return Ok(Current::on_disk(disk)) };
        let buffer = self.client.read_buffer(&self.workspace.for_editor(path)).await;
        // Some editors answer for a missing file with an empty buffer.
        let Some(buffer) = buffer.filter(|buffer| disk.is_some() || !buffer.is_empty()) else {
            return Ok(Current::on_disk(disk));
        };
        let is_unsaved = !is_same_text(disk_text, &buffer);
        if is_unsaved
            && !self.family.buffers.has_seen(path)
            && self.has_replaced(path, &buffer, disk_text).unwrap_or(false)
        {
            self.family.buffers.set_base(path, &buffer);
        }
        match self.family.buffers.newer(path, disk_text, &buffer) {
            Version::Editor => Ok(Current {
                bytes: Some(buffer.into()),
                in_editor: true,
                is_unsaved,
                saved: disk.filter(|_| !is_unsaved),
            }),
            Version::Disk => Ok(Current { in_editor: true, ..Current::on_disk(disk) }),
            Version::Conflict => Err(EffectError::Conflict(format!(
                "{} has changed on disk and also has unsaved changes in the editor. Ask the user to save or reload it.",
                self.workspace.show(path)
            ))),
        }
    }

    /// Whether this session's latest changes to the file led from `text` to `disk`, so that a buffer with that text
    /// has only missed them.
    fn has_replaced(&self, path: &Path, text: &str, disk: &str) -> Result<bool, Error> {
        let changes = self.engine.journal()?.writer(&self.root, self.workspace.cwd())?.changes()?;
        let mut own = changes.into_iter().rev().filter(|change| Path::new(&change.path) == path).peekable();
        if own.peek().and_then(|last| last.after.as_ref()).is_none_or(|after| after.digest != text::digest(disk)) {
            return Ok(false);
        }
        for version in own.take(RECENT_CHANGES).filter_map(|change| change.before) {
            let earlier = self.engine.undo_store()?.content(&version.digest)?;
            if earlier.as_deref().and_then(as_text).is_some_and(|earlier| is_same_text(earlier, text)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes or deletes a file, and returns what it then holds, which an editor may have formatted.
    pub async fn store(
        &self,
        path: &ResolvedPath,
        before: &Current,
        after: Option<Vec<u8>>,
    ) -> Result<Current, EffectError> {
        let Some(bytes) = after else {
            return on_disk(path, ResolvedPath::delete).await.map(|()| Current::on_disk(None));
        };
        let was_text = before.bytes.as_deref().is_none_or(|bytes| as_text(bytes).is_some());
        if let Some(text) = as_text(&bytes).filter(|_| was_text) {
            on_disk(path, ResolvedPath::create_parents).await?;
            match self.client.write_buffer(&self.workspace.for_editor(path), text).await {
                Some(Ok(())) => {
                    self.family.buffers.forget(path);
                    return self.current(path).await;
                }
                Some(Err(reason)) if before.in_editor => {
                    return Err(EffectError::Failed(format!("the editor did not write {}: {reason}", path.display())));
                }
                // The editor does not know this file, so the disk is the only place it lives.
                Some(Err(_)) | None => {}
            }
        }
        on_disk(path, move |path| path.write(&bytes).map(|()| Current::on_disk(Some(bytes)))).await
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
