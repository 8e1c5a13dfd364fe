//! /undo and /redo. A file is put back only if it is exactly as the turn left it.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use super::{FileChange, Form, Store, Version};
use crate::record::Record;
use crate::session::Shared;
use crate::workspace::{ResolvedPath, lock_for_writing, on_disk};
use crate::{Error, Event, text};

const MAX_NAMED_FILES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Undo,
    Redo,
}

/// All that a turn did to one file.
struct Span {
    from: Option<Version>,
    to: Option<Version>,
    /// Somebody else changed it between two of the turn's own changes.
    is_interleaved: bool,
}

impl Shared {
    /// Returns what to tell the user. The files go first, so that after a crash the same command finishes the job.
    pub async fn travel(&self, direction: Direction) -> Result<String, Error> {
        let timeline = self.timeline()?;
        let (deeds, record, verb, done) = match direction {
            Direction::Undo => (timeline.to_undo(), Record::Undo, "undo", "Undid"),
            Direction::Redo => (timeline.to_redo(), Record::Redo, "redo", "Redid"),
        };
        let Some(deeds) = deeds else { return Ok(format!("There is nothing to {verb}.")) };
        let mut spans = spans(deeds.changes, direction);
        // Removals go first, since a file may have taken the place of a folder.
        spans.sort_by_key(|(_, span)| span.to.is_some());

        let (mut restored, mut left) = (vec![], vec![]);
        for (path, span) in spans {
            let shown = format!("`{}`", self.workspace.show(Path::new(&path)));
            match self.restore(&*self.engine.undo_store()?, &path, span).await {
                Ok(()) => restored.push(shown),
                Err(reason) => left.push(format!("{shown}: {reason}")),
            }
        }
        self.record(record)?;
        self.emit(Event::Plan { entries: self.context(|context| context.plan.clone()) });
        if !left.is_empty() {
            self.record(Record::Note(format!(
                "The user ran /{verb}. These files were not put back:{}",
                list(&left, MAX_NAMED_FILES)
            )))?;
        }
        let mut report = format!("{done} the turn “{}”.", deeds.prompt);
        for (heading, files, most) in [("Restored", restored, MAX_NAMED_FILES), ("Left alone", left, 1_000)] {
            report.extend((!files.is_empty()).then(|| format!("\n\n{heading}:{}", list(&files, most))));
        }
        if deeds.is_incomplete {
            report += "\n\nWhat its commands changed was not recorded, and stays as it is.";
        }
        Ok(report)
    }

    async fn restore(&self, store: &Store, name: &str, Span { from, to, is_interleaved }: Span) -> Result<(), String> {
        if [&from, &to].into_iter().flatten().any(|version| !version.is_kept()) {
            return Err("it is not kept, as it is over 8 MiB or holds a provider's key".into());
        }
        let path = self.workspace.resolve_entry(name).ok_or("a folder above it has become a link")?;
        let _held = lock_for_writing([&*path].into_iter()).await;
        let (form, is_folder) = (Form::at(&path), !path.is_symlink() && path.is_dir());
        let content = match &to {
            Some(version) => Some(
                store
                    .content(&version.digest)
                    .map_err(|error| error.to_string())?
                    .ok_or("the turn is over 30 days old")?,
            ),
            None => None,
        };
        let current = match form {
            Form::File(_) if !is_folder => Some(self.current(&path).await.map_err(|error| error.to_string())?),
            _ => None,
        };
        let digest = match &current {
            Some(current) => current.exact().map(text::digest),
            None => path.read_link().ok().map(|target| text::digest(target.as_os_str().as_encoded_bytes())),
        };
        let now = digest.map(|digest| Version { digest, form });
        if now == to {
            return Ok(());
        } else if now != from || is_interleaved {
            return Err("it has other changes too".into());
        }
        let written = match current.filter(|current| current.is_unsaved) {
            Some(current) => self.store(&path, &current, content).await.map(drop),
            None => on_disk(&path, move |path| put(path, to.map(|version| version.form).zip(content))).await,
        };
        self.remove_emptied_folders(&path);
        written.map_err(|error| error.to_string())
    }

    /// As git does, since a folder is only where files are.
    fn remove_emptied_folders(&self, file: &Path) {
        let is_inside = |folder: &&Path| self.workspace.roots().any(|root| folder.starts_with(root) && *folder != root);
        let _ = file.ancestors().skip(1).take_while(is_inside).try_for_each(fs::remove_dir);
    }
}

fn spans(changes: Vec<FileChange>, direction: Direction) -> Vec<(String, Span)> {
    let mut spans = BTreeMap::<String, Span>::new();
    for FileChange { path, before, after } in changes {
        let span = spans.entry(path).or_insert_with(|| Span {
            from: before.clone(),
            to: before.clone(),
            is_interleaved: false,
        });
        // Commands that overlap in time both see the same change.
        span.is_interleaved |= span.to != before && span.to != after;
        span.to = after;
    }
    spans.retain(|_, span| span.from != span.to);
    if direction == Direction::Undo {
        spans.values_mut().for_each(|span| std::mem::swap(&mut span.from, &mut span.to));
    }
    spans.into_iter().collect()
}

fn put(path: &ResolvedPath, wanted: Option<(Form, Vec<u8>)>) -> io::Result<()> {
    let is_link = path.is_symlink();
    if is_link || path.is_file() && !matches!(wanted, Some((Form::File(_), _))) {
        path.delete()?;
    }
    match wanted {
        None => Ok(()),
        Some((Form::File(mode), bytes)) => path.write(&bytes).and_then(|()| path.set_mode(mode)),
        Some((Form::Link, target)) => path.link_to(&text::decode(&target)),
    }
}

fn list(files: &[String], most: usize) -> String {
    let named: String = files.iter().take(most).map(|file| format!("\n- {file}")).collect();
    match files.len().saturating_sub(most) {
        0 => named,
        more => format!("{named}\n- and {more} more"),
    }
}
