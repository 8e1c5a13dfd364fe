//! One call into a plugin, and everything that the plugin can do during it. Each effect passes the gate here.

mod clearance;
mod commands;
mod files;
mod search;
mod stopwatch;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::commands::Barriers;
pub use self::files::{Applied, Change, Expected, File};
use self::stopwatch::Stopwatch;
use crate::event::{Card, Location};
use crate::gate::{Effect, EffectKind};
use crate::process::ProcessId;
use crate::record::Record;
use crate::session::Shared;
use crate::turn::Turn;
use crate::workspace::ResolvedPath;
use crate::{EffectError, Plugin, lock};

const MAX_LOCATIONS: usize = 32;
const MAX_STATE_WRITES: usize = 256;
const MAX_STATE_BYTES: usize = 64 << 10;

pub struct Call {
    turn: Arc<Turn>,
    plugin: Arc<dyn Plugin>,
    declared: Vec<EffectKind>,
    stopwatch: Stopwatch,
    trail: Mutex<Trail>,
}

/// What the call has done so far.
struct Trail {
    card: Card,
    /// Reads that the user has allowed, so that a file read in pieces asks once.
    allowed_reads: HashSet<String>,
    /// These end with the call.
    processes: Vec<ProcessId>,
    state_writes: usize,
    /// The next command would be confined.
    confines: bool,
}

impl Call {
    pub(crate) fn new(turn: Arc<Turn>, plugin: Arc<dyn Plugin>, declared: Vec<EffectKind>, card: Card) -> Arc<Self> {
        let trail = Trail { card, allowed_reads: HashSet::new(), processes: vec![], state_writes: 0, confines: false };
        Arc::new(Self { turn, plugin, declared, stopwatch: Stopwatch::start(), trail: Mutex::new(trail) })
    }

    /// Stops what the call left running, and returns its card.
    pub(crate) fn end(&self) -> Card {
        let mut trail = lock(&self.trail);
        trail.processes.drain(..).for_each(|id| self.session().processes.remove(id));
        trail.card.clone()
    }

    /// How long the plugin may work. Waiting for the user or for a command does not count.
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.turn.config.limits.plugin_seconds.get())
    }

    /// Completes once the plugin has used up its [`time_limit`](Self::time_limit).
    pub async fn out_of_time(&self) {
        self.stopwatch.reach(self.time_limit()).await;
    }

    /// Waits for something that is not the plugin's own work.
    pub async fn off_the_clock<T>(&self, wait: impl Future<Output = T>) -> T {
        let _paused = self.stopwatch.pause();
        wait.await
    }

    /// A value that this plugin stored earlier in the session.
    pub fn state(&self, key: &str) -> Option<String> {
        self.session().context(|context| context.state(self.plugin.name(), key))
    }

    /// Stores `value` if the key still holds `expected`, and says whether it did.
    pub fn swap_state(&self, key: &str, expected: Option<&str>, value: Option<String>) -> Result<bool, EffectError> {
        let writes = &mut lock(&self.trail).state_writes;
        *writes += 1;
        if *writes > MAX_STATE_WRITES || key.len() + value.as_ref().map_or(0, String::len) > MAX_STATE_BYTES {
            return Err(EffectError::Invalid(format!(
                "a call may store {MAX_STATE_WRITES} values of up to 64 KiB each"
            )));
        }
        let plugin = self.plugin.name();
        Ok(self.session().record_if(|context| {
            let unchanged = context.state(plugin, key).as_deref() == expected;
            unchanged.then(|| Record::State { plugin: plugin.into(), key: key.into(), value })
        })?)
    }

    fn session(&self) -> &Shared {
        &self.turn.session
    }

    /// Resolves `path` and clears it for reading.
    async fn readable(&self, path: &str) -> Result<ResolvedPath, EffectError> {
        let path = self.session().workspace.resolve(path)?;
        let (key, shown) = (path.to_string_lossy().into_owned(), self.shown(&path));
        if !lock(&self.trail).allowed_reads.contains(&key) {
            self.clear(&[Effect::Read(&path)], |card| locate(card, shown, None)).await?;
            lock(&self.trail).allowed_reads.insert(key);
        }
        Ok(path)
    }

    /// `path` as cards name it.
    fn shown(&self, path: &ResolvedPath) -> String {
        self.session().workspace.for_editor(path).to_string_lossy().into()
    }
}

fn locate(card: &mut Card, path: String, line: Option<usize>) {
    match card.locations.iter().position(|location| location.path == path) {
        Some(known) => card.locations[known].line = line.or(card.locations[known].line),
        None if card.locations.len() < MAX_LOCATIONS => card.locations.push(Location { path, line }),
        None => {}
    }
}

/// Runs blocking work on `path` off the async threads.
async fn on_disk<T: Send + 'static>(
    path: &ResolvedPath,
    work: impl FnOnce(&ResolvedPath) -> std::io::Result<T> + Send + 'static,
) -> Result<T, EffectError> {
    let path = path.clone();
    blocking(move || work(&path).map_err(|error| EffectError::io(&path, error))).await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, EffectError> + Send + 'static,
) -> Result<T, EffectError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| EffectError::Failed(error.to_string()))?
}
