//! Undoes what a view cannot prevent: the creation of a protected path that did not exist.

use std::fs;
use std::path::Path;

use super::{Access, Confinement, git};

impl Confinement {
    /// Moves aside whatever a command created at a reserved path, and says so. Nothing is deleted.
    pub fn sweep(&self) -> Vec<String> {
        self.reserved.iter().filter_map(|path| self.sweep_one(path)).collect()
    }

    fn sweep_one(&self, reserved: &Path) -> Option<String> {
        let mut way: Vec<_> = reserved.ancestors().skip(1).collect();
        way.reverse();
        // A link on the way is new, and could lead this unconfined process anywhere.
        let mut locked = vec![];
        let link = way.into_iter().filter(|folder| self.access(folder) == Access::Write).find(|folder| {
            let is_link = folder.is_symlink();
            locked.extend((!is_link).then(|| Some((*folder, unlock(folder)?))).flatten());
            is_link
        });
        let is_created = reserved.symlink_metadata().is_ok() && !git::is_inert_repository(reserved);
        let note = is_created.then(|| {
            format!(
                "The sandbox does not let a command create {}; {}.",
                reserved.display(),
                set_aside(link.unwrap_or(reserved))
            )
        });
        for (folder, permissions) in locked.into_iter().rev() {
            let _ = fs::set_permissions(folder, permissions);
        }
        note
    }
}

fn set_aside(path: &Path) -> String {
    let aside = path.with_added_extension(format!("blocked-{}", &uuid::Uuid::new_v4().simple().to_string()[..6]));
    match fs::rename(path, &aside) {
        Ok(()) => format!("it was moved to {}", aside.display()),
        Err(error) => format!("it could not be moved aside: {error}"),
    }
}

/// Gives the owner back the use of `folder`, and returns the permissions that it had if they were less.
#[cfg(unix)]
fn unlock(folder: &Path) -> Option<fs::Permissions> {
    use std::os::unix::fs::PermissionsExt;
    let before = folder.metadata().ok().filter(fs::Metadata::is_dir)?.permissions();
    let unlocked = fs::Permissions::from_mode(before.mode() | 0o700);
    (unlocked != before && fs::set_permissions(folder, unlocked).is_ok()).then_some(before)
}

#[cfg(not(unix))]
fn unlock(_: &Path) -> Option<fs::Permissions> {
    None
}
