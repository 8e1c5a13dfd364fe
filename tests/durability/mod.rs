//! Nothing is lost: undo, crashes, full disks, and stores from other versions.

mod crashes;
mod stores;
mod undo;
