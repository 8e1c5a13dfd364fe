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

pub(super) struct Pause<'a>(&'a Stopwatch);

impl Stopwatch {
    pub fn start() -> Self {
        Self(watch::Sender::new(Reading::Running(Instant::now())))
    }

    /// A guest makes one host call at a time, so pauses do not overlap.
    pub fn pause(&self) -> Pause<'_> {
        self.0.send_modify(|reading| {
            if let Reading::Running(start) = *reading {
                *reading = Reading::Paused(start.elapsed());
            }
        });
        Pause(self)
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
        self.0.0.send_modify(|reading| {
            if let Reading::Paused(elapsed) = *reading {
                *reading = Reading::Running(Instant::now() - elapsed);
            }
        });
    }
}
