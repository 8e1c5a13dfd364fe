//! Says when it was the sandbox that made a command fail, and what to ask for.

use tenon_sdk::{Result, process, session};

/// All lower case.
#[rustfmt::skip]
const NETWORK_FAILURES: &[&str] = &[
    "connection refused", "could not connect", "could not resolve", "couldn't connect", "couldn't resolve", "dns error",
    "eai_again", "econnrefused", "enetunreach", "enotfound", "failed to connect", "name or service not known",
    "name resolution", "network is unreachable", "no such host", "nodename nor servname",
];
const WRITE_FAILURES: &[&str] =
    &["device or resource busy", "ebusy", "erofs", "could not write config file", "read-only file system"];
/// The last two are what git says of a hidden file.
const DENIALS: &[&str] = &[
    "eacces",
    "eperm",
    "operation not permitted",
    "permission denied",
    "can only add regular files",
    "unsupported file type",
];
const ABSENCES: &[&str] = &["can't open", "cannot open", "does not exist", "enoent", "no such file", "not found"];

/// A pipeline can hide a failure behind exit code 0, so then the signs that name a path still count.
pub fn annotate(id: process::Id, output: String, failed: bool) -> Result<String> {
    let lines_with = |signs: &[&[&str]]| -> Vec<&str> {
        let shows = |line: &&str| signs.concat().iter().any(|sign| line.to_lowercase().contains(sign));
        output.lines().rev().take(200).filter(shows).collect()
    };
    let (refusals, misses) = (lines_with(&[WRITE_FAILURES, DENIALS]), lines_with(&[ABSENCES]));
    let lacks_network = failed && !lines_with(&[NETWORK_FAILURES]).is_empty();
    if refusals.is_empty() && misses.is_empty() && !lacks_network {
        return Ok(output);
    }
    let Some(barriers) = process::barriers_of(id, &paths_in(refusals.iter().chain(&misses)))? else {
        return Ok(output);
    };
    let unwritable = barriers.read_only.iter().find(|path| refusals.iter().any(|line| line.contains(*path)));
    let (cause, argument) = match (barriers.hidden.first(), unwritable) {
        (Some(path), _) => (format!("hides {path}"), "unsandboxed"),
        (_, Some(path)) => (format!("keeps {path} read-only"), "unsandboxed"),
        _ if lacks_network && barriers.network => ("has no network, and only its own loopback".into(), "network"),
        _ if failed && !lines_with(&[WRITE_FAILURES]).is_empty() => ("refused a write".into(), "unsandboxed"),
        _ => return Ok(output),
    };
    let advice = match session::info()?.ceiling.as_str() {
        "full" => format!("If the task needs it, run this again with {argument}: true, which asks the user."),
        _ => "This mode is read-only, so that cannot be lifted.".into(),
    };
    Ok(format!("{output}\n[The sandbox {cause}. {advice}]"))
}

/// The words of error messages that could be paths.
fn paths_in<'a>(lines: impl Iterator<Item = &'a &'a str>) -> Vec<String> {
    // The shell starts its own messages with its path.
    let lines = lines.map(|line| line.split_once("sh: line ").map_or(*line, |(_, message)| message));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c)));
    words
        .filter(|word| word.trim_end_matches('.').contains(['/', '.']) || word.starts_with("id_"))
        .map(str::to_owned)
        .collect()
}
