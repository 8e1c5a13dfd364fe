//! Gives up every power with which the view could be changed or left.

use std::io;
use std::path::Path;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::sandbox::{Access, Confinement};

pub fn apply(confinement: &Confinement) -> io::Result<()> {
    // Without these bits, root would get its capabilities back with the next program that it runs.
    rustix::thread::set_capabilities_secure_bits(
        CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
    )?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    rustix::thread::set_no_new_privs(true)?;
    // Or a command could take over this process, whose job is to end it.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    landlock(confinement).map_err(io::Error::other)?;
    seccomp().map_err(io::Error::other)
}

/// A second fence round writing, as far as the kernel has it. It also shuts out the abstract sockets of the host,
/// which a command with the network could otherwise reach.
fn landlock(confinement: &Confinement) -> Result<(), landlock::RulesetError> {
    let writing = AccessFs::from_write(ABI::V3);
    let writable =
        confinement.layers.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path.as_path());
    Ruleset::default()
        // The first version of Landlock would forbid moving files between folders, so it is not used at all.
        .set_compatibility(CompatLevel::SoftRequirement)
        .handle_access(AccessFs::Refer)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(writing)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(writable.chain(["/dev", "/tmp"].map(Path::new)), writing))?
        .restrict_self()
        .map(drop)
}

/// Namespaces cover neither the user's keyring nor sockets to a hypervisor, which io_uring can also open.
/// Mounts are ruled out here for kernels without Landlock: a nested namespace could otherwise shed the pins.
fn seccomp() -> Result<(), seccompiler::Error> {
    let is_vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    let outside = [libc::SYS_add_key, libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_request_key];
    let mounting =
        [libc::SYS_mount, libc::SYS_move_mount, libc::SYS_open_tree, libc::SYS_pivot_root, libc::SYS_umount2];
    let always = outside.into_iter().chain(mounting).map(|call| (call, vec![]));
    let rules = always.chain([(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?])]).collect();
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
