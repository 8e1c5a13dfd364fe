//! Confinement on Linux: namespaces for the view, then Landlock and seccomp for what a view cannot express.

mod restrict;
mod sys;
mod view;
mod watch;

use std::path::Path;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, WaitOptions, getgid, getuid, set_parent_process_death_signal, waitpid};
use rustix::thread::UnshareFlags;

pub(super) use self::watch::Watcher;
use super::Confinement;

/// Which of two processes [`enter`] has returned in.
pub(crate) enum Side {
    /// Process 1 of the sandbox. When it ends, so does all in it.
    Inside,
    Outside(Init),
}

pub(crate) struct Init(Pid);

impl Init {
    pub fn wait(self) -> io::Result<i32> {
        let status = waitpid(Some(self.0), WaitOptions::empty())?.map(|(_, status)| status);
        Ok(status.and_then(|status| status.exit_status()).unwrap_or(128 + 9))
    }
}

/// Forks, and confines the child. The process must have only one thread, which the kernel checks.
pub(crate) fn enter(confinement: &Confinement) -> io::Result<Side> {
    let (user, group, cwd) = (getuid().as_raw(), getgid().as_raw(), env::current_dir()?);
    let sockets = view::listening_sockets(confinement);
    doing("create a user namespace", || {
        sys::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWPID)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
    })?;
    if let Some(init) = sys::fork()? {
        return Ok(Side::Outside(Init(init)));
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if !confinement.network {
        doing("create a network namespace", || {
            sys::unshare(UnshareFlags::NEWNET).and_then(|()| sys::raise_loopback())
        })?;
    }
    doing("create a mount namespace", || sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC))?;
    doing("build the file system", || view::build(confinement, &sockets))?;
    env::set_current_dir(if cwd.exists() { &cwd } else { Path::new("/") })?;
    doing("give up privileges", || restrict::apply(confinement))?;
    Ok(Side::Inside)
}

fn doing(what: &str, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    work().map_err(|error| io::Error::other(format!("cannot {what}: {error}")))
}
