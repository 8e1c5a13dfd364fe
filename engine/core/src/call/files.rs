//! Reading and changing files, in the editor where it has them and otherwise on disk.

use std::collections::HashSet;

use super::clearance::Screening;
use super::{Call, locate};
use crate::event::{Card, Diff};
use crate::gate::Effect;
use crate::session::Current;
use crate::undo::Form;
use crate::workspace::{Entry, ResolvedPath, lock_for_writing, on_disk};
use crate::{EffectError, lock, text};

const MAX_CHANGES: usize = 100;
/// Past this size, a diff on a card holds only the stretch that changed.
const MAX_DIFF_BYTES: usize = 256 << 10;

pub struct File {
    /// Absolute, and the same however the file was named.
    pub path: String,
    pub bytes: Vec<u8>,
    pub revision: String,
}

pub struct Change {
    pub path: String,
    /// `None` deletes the file.
    pub bytes: Option<Vec<u8>>,
    pub expected: Expected,
}

pub enum Expected {
    Absent,
    Revision(String),
    Anything,
}

pub struct Applied {
    pub path: String,
    /// `None` after a deletion.
    pub revision: Option<String>,
    /// The editor changed the text as it saved it.
    pub reformatted: bool,
}

struct Planned {
    path: ResolvedPath,
    before: Current,
    after: Option<Vec<u8>>,
}

impl Call {
    /// The one name of a file. It asks nobody, since it shows no content.
    pub fn resolve(&self, path: &str) -> Result<String, EffectError> {
        let path = self.session().workspace.resolve(path)?;
        // Either right will do. A refusal speaks of the one that the tool is for.
        let (read, write) = (Effect::Read(&path), Effect::Write(&path));
        let (own, other) = if self.declared.contains(&write.kind()) { (write, read) } else { (read, write) };
        if matches!(self.verdict(other, &[]), crate::gate::Verdict::Refuse(_)) {
            self.judge(own)?;
        }
        Ok(path.to_string_lossy().into())
    }

    pub async fn read(&self, path: &str) -> Result<File, EffectError> {
        let path = self.readable(path).await?;
        locate(&mut lock(&self.trail).card, self.shown(&path), None);
        let bytes = self.session().current(&path).await?.bytes;
        let bytes = bytes.ok_or_else(|| EffectError::io(&path, std::io::ErrorKind::NotFound.into()))?;
        Ok(File { path: path.to_string_lossy().into(), revision: revision(&bytes), bytes })
    }

    /// Part of a file of any size, always from disk.
    pub async fn read_range(&self, path: &str, offset: u64, length: u64) -> Result<Vec<u8>, EffectError> {
        let path = self.readable(path).await?;
        locate(&mut lock(&self.trail).card, self.shown(&path), None);
        on_disk(&path, move |path| path.read_range(offset, length)).await
    }

    /// The entry's name is its absolute path.
    pub async fn stat(&self, path: &str) -> Result<Entry, EffectError> {
        let path = self.readable(path).await?;
        path.stat().map_err(|error| EffectError::io(&path, error))
    }

    pub async fn entries(&self, path: &str) -> Result<Vec<Entry>, EffectError> {
        on_disk(&self.readable(path).await?, ResolvedPath::entries).await
    }

    /// Changes files. Nothing is written unless every change is allowed and every file is as expected.
    pub async fn apply(&self, changes: Vec<Change>) -> Result<Vec<Applied>, EffectError> {
        let (mut plans, mut screening) = (self.plan(changes).await?, Screening::default());
        for Planned { path, after, .. } in &mut plans {
            let text = after.as_deref().map(String::from_utf8_lossy);
            if let Some(replacement) = self.screen(effect(path, after), text.as_deref(), &mut screening).await? {
                *after = Some(replacement.into());
            }
        }
        let effects: Vec<_> = plans.iter().map(|plan| effect(&plan.path, &plan.after)).collect();
        let show = |card: &mut Card| plans.iter().for_each(|plan| self.show_change(card, plan, plan.after.as_deref()));
        self.clear_screened(&effects, screening, show).await?;

        let _held = lock_for_writing(plans.iter().map(|plan| &*plan.path)).await;
        for plan in &plans {
            let still_there = *self.session().workspace.resolve(&plan.path.to_string_lossy())? == *plan.path;
            if !still_there || self.session().current(&plan.path).await?.bytes != plan.before.bytes {
                return Err(self.changed(&plan.path));
            }
        }
        let mut applied = vec![];
        for plan in &plans {
            let form = Form::at(&plan.path);
            let stored = self.off_the_clock(self.session().store(&plan.path, &plan.before, plan.after.clone())).await?;
            self.turn.note_edit(&plan.path, form, &plan.before, &stored)?;
            let stored = stored.bytes;
            self.show_change(&mut lock(&self.trail).card, plan, stored.as_deref());
            let (revision, reformatted) = (stored.as_deref().map(revision), stored != plan.after);
            applied.push(Applied { path: plan.path.to_string_lossy().into(), revision, reformatted });
        }
        self.turn.lineage().for_each(|turn| lock(&turn.progress).writes_since_command += applied.len());
        Ok(applied)
    }

    async fn plan(&self, changes: Vec<Change>) -> Result<Vec<Planned>, EffectError> {
        let too_large =
            |change: &Change| change.bytes.as_ref().map_or(0, Vec::len) as u64 > ResolvedPath::MAX_WHOLE_BYTES;
        if changes.len() > MAX_CHANGES || changes.iter().any(too_large) {
            return Err(EffectError::Invalid(format!("a batch changes at most {MAX_CHANGES} files of up to 32 MiB")));
        }
        let (mut plans, mut seen) = (vec![], HashSet::new());
        for Change { path, bytes, expected } in changes {
            let path = self.session().workspace.resolve(&path)?;
            if !seen.insert(path.to_path_buf()) {
                return Err(EffectError::Invalid(format!("{} is changed twice in one batch", path.display())));
            }
            // A refusal comes before any look at the file, whose state is none of the caller's business then.
            self.judge(effect(&path, &bytes))?;
            let before = self.session().current(&path).await?;
            let as_expected = match (&expected, &before.bytes) {
                (Expected::Revision(expected), Some(bytes)) => *expected == revision(bytes),
                (Expected::Revision(_), None) | (Expected::Absent, Some(_)) => false,
                (Expected::Absent, None) | (Expected::Anything, _) => true,
            };
            if !as_expected {
                return Err(self.changed(&path));
            }
            plans.push(Planned { path, before, after: bytes });
        }
        Ok(plans)
    }

    fn changed(&self, path: &ResolvedPath) -> EffectError {
        let shown = self.session().workspace.show(path);
        EffectError::Conflict(format!("{shown} has changed since it was read, so nothing was written. Read it again."))
    }

    fn show_change(&self, card: &mut Card, plan: &Planned, after: Option<&[u8]>) {
        let readable = |bytes: &[u8]| {
            let mut text = match bytes.contains(&0) {
                true => format!("({} bytes that are not UTF-8 text)\n", bytes.len()),
                false => String::from_utf8_lossy(bytes).into_owned(),
            };
            self.turn.scope.secrets.blank(&mut text);
            text
        };
        let (mut old, mut new) = (plan.before.bytes.as_deref().map(readable), after.map(readable));
        let (old_text, new_text) = (old.as_deref().unwrap_or(""), new.as_deref().unwrap_or(""));
        let (old_lines, new_lines) = (old_text.split_inclusive('\n'), new_text.split_inclusive('\n'));
        let same_start: Vec<_> =
            old_lines.zip(new_lines).take_while(|(a, b)| a == b).map(|(line, _)| line.len()).collect();
        if old_text.len().max(new_text.len()) > MAX_DIFF_BYTES {
            let start = same_start.iter().sum();
            let (old_rest, new_rest) =
                (old_text[start..].split_inclusive('\n'), new_text[start..].split_inclusive('\n'));
            let end: usize = old_rest.rev().zip(new_rest.rev()).take_while(|(a, b)| a == b).map(|(a, _)| a.len()).sum();
            let stretch = |text: String| text::shorten(&text[start..text.len() - end], MAX_DIFF_BYTES).into_owned();
            (old, new) = (old.map(stretch), new.map(stretch));
        }
        let path = self.shown(&plan.path);
        locate(card, path.clone(), Some(same_start.len() + 1));
        if card.diffs.len() < MAX_CHANGES {
            card.diffs.push(Diff { path, old, new });
        }
    }
}

fn effect<'a>(path: &'a ResolvedPath, after: &Option<Vec<u8>>) -> Effect<'a> {
    if after.is_some() { Effect::Write(path) } else { Effect::Delete(path) }
}

fn revision(bytes: &[u8]) -> String {
    text::digest(bytes)[..32].into()
}
