//! The right to append to a session: a locked file, which the system unlocks however the process ends.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

/// A lock can outlive a killed process for a moment, in a command that it had forked and not yet executed.
const PATIENCE: Duration = Duration::from_millis(250);

/// Removing the file leaves a narrow race for two new holders; the records' primary key then stops the second.
pub(super) struct Lease {
    path: PathBuf,
    _locked: File,
}

impl Lease {
    pub fn take(path: PathBuf) -> Result<Self, TryLockError> {
        let started = Instant::now();
        loop {
            // Opened anew each time, since a holder removes it as it lets go.
            let file = File::create(&path).map_err(TryLockError::Error)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if started.elapsed() < PATIENCE => {
                    thread::sleep(Duration::from_millis(5))
                }
                locked => return locked.map(|()| Self { path, _locked: file }),
            }
        }
    }

    pub fn is_taken(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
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

    #[test]
    fn a_lock_that_lingers_is_waited_out_and_one_that_is_held_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.lock");
        let inherited = File::create(&path).unwrap();
        inherited.lock().unwrap();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(10));
            drop(inherited);
        });
        let _held = Lease::take(path.clone()).unwrap();
        assert!(matches!(Lease::take(path), Err(TryLockError::WouldBlock)));
    }
}
