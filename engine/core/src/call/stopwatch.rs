//! Measures a plugin's own time.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub(super) struct Stopwatch(watch::Sender<Reading>);

#[derive(Clone, Copy)]
enum Reading {
    /// Since this moment, moved forward by every pause.
    Running(Instant),
    Paused(Duration),
}

pub(super) struct Pause<'a>(Option<&'a Stopwatch>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(watch::Sender::new(Reading::Running(Instant::now())))
    }

    /// A guest makes one host call at a time, so pauses nest, and only the outermost counts.
    pub fn pause(&self) -> Pause<'_> {
        let was_running = self.0.send_if_modified(|reading| {
            let Reading::Running(start) = *reading else { return false };
            *reading = Reading::Paused(start.elapsed());
            true
        });
        Pause(was_running.then_some(self))
    }

    pub async fn reach(&self, limit: Duration) {
        let mut readings = self.0.subscribe();
        loop {
            let reading = *readings.borrow_and_update();
            let left = match reading {
                Reading::Running(start) => limit.saturating_sub(start.elapsed()),
                Reading::Paused(_) => Duration::MAX,
            };
            if left.is_zero() || tokio::time::timeout(left, readings.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let Some(stopwatch) = self.0 else { return };
        stopwatch.0.send_modify(|reading| {
            if let Reading::Paused(elapsed) = *reading {
                *reading = Reading::Running(Instant::now() - elapsed);
            }
        });
    }
}
