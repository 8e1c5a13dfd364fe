//! Builds a root file system that holds only the layers of a confinement.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::CWD;
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount,
    mount_change, mount_remount, move_mount, open_tree, unmount,
};

use super::sys;
use crate::sandbox::{Access, Confinement};

/// Where the real root stays while the new one is built.
const OLD_ROOT: &str = "/.old";
const DEVICES: [&str; 6] = ["full", "null", "random", "tty", "urandom", "zero"];
const DEVICE_LINKS: [(&str, &str); 5] =
    [("fd", "/proc/self/fd"), ("ptmx", "pts/ptmx"), ("stderr", "fd/2"), ("stdin", "fd/0"), ("stdout", "fd/1")];
const INERT: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV.union(MountAttrFlags::MOUNT_ATTR_NOSUID);
const READ_ONLY: MountAttrFlags = INERT.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

/// The sockets of other programs that would be in view. Through one such as tmux's, a command could run anything.
pub fn listening_sockets(confinement: &Confinement) -> BTreeSet<PathBuf> {
    let table = String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let named: BTreeSet<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
    let resolved = named.into_iter().filter_map(|name| fs::canonicalize(name).ok());
    resolved.filter(|path| confinement.access(path) != Access::Hidden && is_socket(path)).collect()
}

pub fn build(confinement: &Confinement, sockets: &BTreeSet<PathBuf>) -> io::Result<()> {
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
    // Any folder serves as the stage: the pivot takes the new root off it again.
    empty_folder(Path::new("/etc"), c"mode=755")?;
    fs::create_dir(format!("/etc{OLD_ROOT}"))?;
    rustix::process::pivot_root("/etc", format!("/etc{OLD_ROOT}"))?;

    // Programs write to /tmp whatever TMPDIR says.
    empty_folder(Path::new("/tmp"), c"mode=1777")?;
    let mut to_seal = vec![Path::new("/")];
    let hidden_sockets = sockets.iter().map(|socket| (socket, &Access::Hidden));
    for (path, access) in confinement.layers.iter().map(|(path, access)| (path, access)).chain(hidden_sockets) {
        let source = old(path);
        let placed = match access {
            Access::Write => pin_below(path, confinement).and_then(|()| bind(&source, path, INERT)),
            Access::Read => bind(&source, path, READ_ONLY),
            Access::Hidden if source.is_dir() => empty_folder(path, c"mode=111").map(|()| to_seal.push(path)),
            // A device on a mount that allows none cannot be opened, even by root.
            Access::Hidden => source.metadata().and_then(|_| bind(&old(Path::new("/dev/null")), path, READ_ONLY)),
        };
        match placed {
            // It has gone since the plan was made.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !source.exists() => {}
            placed => placed.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?,
        }
    }
    for (name, target) in &confinement.links {
        // Where the link is in view already, this fails and nothing is lost.
        let _ = name.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(target, name));
    }
    devices()?;
    fs::create_dir_all("/proc")?;
    mount(
        "proc",
        "/proc",
        "proc",
        MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC,
        None,
    )?;

    unmount(OLD_ROOT, UnmountFlags::DETACH)?;
    fs::remove_dir(OLD_ROOT)?;
    let sealed = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    Ok(to_seal.into_iter().try_for_each(|folder| mount_remount(folder, sealed, ""))?)
}

/// A mount point cannot be renamed or removed, even if its mount is out of sight. So the pins go on a copy of the
/// layer that the real one then covers: in sight, they would keep files from being moved across them.
fn pin_below(layer: &Path, confinement: &Confinement) -> io::Result<()> {
    let is_below =
        |pin: &&PathBuf| pin.starts_with(layer) && confinement.layer_of(pin).is_some_and(|(own, _)| own == layer);
    let pins: Vec<_> = confinement.pinned.iter().filter(is_below).collect();
    if !pins.is_empty() {
        bind(&old(layer), layer, READ_ONLY)?;
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    for pin in pins {
        let placed = open_tree(CWD, old(pin), flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)
            .and_then(|tree| move_mount(tree, "", CWD, pin, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH));
        placed.or_else(|error| if error == rustix::io::Errno::NOENT { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

fn devices() -> io::Result<()> {
    let dev = Path::new("/dev");
    empty_folder(dev, c"mode=755")?;
    for device in DEVICES.map(|name| dev.join(name)) {
        bind(&old(&device), &device, MountAttrFlags::MOUNT_ATTR_NOSUID)?;
    }
    DEVICE_LINKS.iter().try_for_each(|(name, target)| symlink(target, dev.join(name)))?;
    ["pts", "shm"].iter().try_for_each(|name| fs::create_dir(dev.join(name)))?;
    Ok(mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, c"newinstance,ptmxmode=666")?)
}

fn old(path: &Path) -> PathBuf {
    Path::new(OLD_ROOT).join(path.strip_prefix("/").unwrap_or(path))
}

fn empty_folder(path: &Path, options: &CStr) -> io::Result<()> {
    fs::create_dir_all(path)?;
    Ok(mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, options)?)
}

fn bind(source: &Path, target: &Path, attributes: MountAttrFlags) -> io::Result<()> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(CWD, source, flags)?;
    sys::restrict_mounts(tree.as_fd(), attributes)?;
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::File::create(target)?;
    }
    Ok(move_mount(tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
