//! Confinement on Linux: namespaces for the view, then Landlock and seccomp for what a view cannot express.

mod restrict;
mod sys;
mod view;
mod watch;

use std::os::fd::AsFd;
use std::path::Path;
use std::{env, fs, io};

use rustix::process::{
    Pid, PidfdFlags, Signal, WaitOptions, getgid, getuid, pidfd_open, set_parent_process_death_signal, waitpid,
};
use rustix::thread::{ThreadNameSpaceType, UnshareFlags, move_into_thread_name_spaces};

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
    let (cwd, sockets) = (env::current_dir()?, view::listening_sockets(confinement));
    // A job that has ended meanwhile has no ports left to reach.
    if confinement.network || confinement.loopback_of.is_none_or(|keeper| join(keeper).is_err()) {
        isolate(confinement.network)?;
    }
    doing("create a process namespace", || sys::unshare(UnshareFlags::NEWPID))?;
    if let Some(init) = sys::fork()? {
        return Ok(Side::Outside(Init(init)));
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    doing("create a mount namespace", || sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC))?;
    doing("build the file system", || view::build(confinement, &sockets))?;
    env::set_current_dir(if cwd.exists() { &cwd } else { Path::new("/") })?;
    doing("give up privileges", || restrict::apply(confinement))?;
    Ok(Side::Inside)
}

fn isolate(keeps_network: bool) -> io::Result<()> {
    let (user, group) = (getuid().as_raw(), getgid().as_raw());
    doing("create a user namespace", || {
        // In one step, so that no other keeper can join this one while it still has the machine's network.
        sys::unshare(if keeps_network { UnshareFlags::NEWUSER } else { UnshareFlags::NEWUSER | UnshareFlags::NEWNET })?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
    })?;
    if keeps_network { Ok(()) } else { doing("set up the loopback", sys::raise_loopback) }
}

/// Enters the network namespace of another keeper, and the user namespace that owns it: both, or neither.
fn join(keeper: u32) -> io::Result<()> {
    let keeper = pidfd_open(Pid::from_raw(keeper as i32).ok_or(io::ErrorKind::InvalidInput)?, PidfdFlags::empty())?;
    Ok(move_into_thread_name_spaces(keeper.as_fd(), ThreadNameSpaceType::USER | ThreadNameSpaceType::NETWORK)?)
}

fn doing(what: &str, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    work().map_err(|error| io::Error::other(format!("cannot {what}: {error}")))
}
