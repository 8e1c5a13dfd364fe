//! `tenon plugin dev`: installs a folder again at each change. Open sessions follow the home by themselves.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tenon_wasm::{Library, Manifest};
use tokio::sync::Notify;

use super::folder::{self, Folder};
use super::install::Candidate;
use super::source::Source;
use crate::app::App;
use crate::terminal;

/// Saving a file is a burst of changes.
const SETTLE: Duration = Duration::from_millis(30);

pub async fn run(app: &App, dir: &Path, yes: bool) -> Result<()> {
    let (path, changed) = (Folder::open(dir)?.path, Arc::new(Notify::new()));
    let relay = changed.clone();
    let mut watcher =
        RecommendedWatcher::new(move |_| relay.notify_one(), Config::default().with_event_kinds(EventKindMask::CORE))?;
    // Kept here too, since a first build that fails leaves no pin to hold it.
    let first = candidate(app, &path, None, yes).await?;
    let (approved, mut built) = (first.manifest().clone(), String::new());
    eprintln!("Watching {}. Ctrl-C stops that, and leaves the plugin installed.", path.display());
    loop {
        // Folder by folder, to stay out of the build's own output.
        for entry in folder::sources(&path).filter(|entry| entry.file_type().is_dir()) {
            watcher.watch(entry.path(), RecursiveMode::NonRecursive).context("cannot watch for changes")?;
        }
        let fingerprint = folder::fingerprint(&path);
        if std::mem::replace(&mut built, fingerprint) != built {
            match reload(app, &path, &approved).await {
                Ok(()) => eprintln!("Loaded. Open sessions have it from their next turn."),
                Err(error) => terminal::error(format_args!("{error:#}\nSessions keep the last good build.")),
            }
        }
        changed.notified().await;
        tokio::time::sleep(SETTLE).await;
    }
}

async fn reload(app: &App, path: &Path, approved: &Manifest) -> Result<()> {
    let candidate = candidate(app, path, Some(approved), false).await?;
    candidate.commit(app, &candidate.prepare(app).await?)
}

/// The folder as it is now, with the user's word for whatever neither its pin nor `approved` covers.
async fn candidate(app: &App, path: &Path, approved: Option<&Manifest>, yes: bool) -> Result<Candidate> {
    let candidate = Candidate::fetch(Source::Folder(path.into())).await?;
    let name = &candidate.manifest().name;
    let pin = app.plugins.store().pins()?.remove(name).filter(|pin| Path::new(&pin.source) == path);
    let at_start = approved.filter(|manifest| manifest.name == *name).map(Library::asks);
    let known = [pin.map(|pin| pin.approved), at_start].into_iter().flatten().reduce(|a, b| [a, b].concat());
    candidate.approve(known.as_deref(), yes).await?;
    Ok(candidate)
}
