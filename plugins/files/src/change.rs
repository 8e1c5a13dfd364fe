//! The `write` and `edit` tools.

use tenon_sdk::files::{self, Change, Expected};
use tenon_sdk::{HostError, Result, arguments, bail, tool};

use crate::encoding::Encoding;
use crate::replace::replace;
use crate::seen::{Seen, Style};

#[arguments]
pub struct WriteArgs {
    path: String,
    content: String,
}

/// Create a file, or replace one whole. Missing folders are created. To change part of a file, use edit.
#[tool(kind = "edit", title = "Write {path}", effects = ["read", "write"])]
pub fn write(WriteArgs { path, content }: WriteArgs) -> Result<String> {
    let seen = Seen::recall(&files::resolve(&path)?)?;
    if seen.is_some() && content.contains(char::REPLACEMENT_CHARACTER) && is_shown_lossily(&path) {
        bail!("{path} is not UTF-8, and writing back U+FFFD would ruin the bytes that it stands for. Use edit.");
    }
    let style = seen.as_ref().map_or(Style::PLAIN, |seen| seen.style);
    let expected = seen.map_or(Expected::Anything, |seen| Expected::Revision(seen.revision));
    let is_gone = || matches!(files::stat(&path), Err(HostError::NotFound(_)));
    let applied = match apply(&path, style.apply(&content), expected) {
        Err(HostError::Conflict(_)) if is_gone() => apply(&path, style.apply(&content), Expected::Absent)?,
        applied => applied?,
    };
    report(format!("Wrote {path}."), applied, style)
}

fn is_shown_lossily(path: &str) -> bool {
    let text = files::read(path).ok().and_then(|file| Encoding::decode(&file.bytes).ok());
    text.is_some_and(|(_, text)| str::from_utf8(&text).is_err())
}

#[arguments]
pub struct EditArgs {
    path: String,
    /// The exact text, without line numbers. It must be unique unless replace_all is set.
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

/// Replace text in a file. Line endings and encoding are kept for you.
#[tool(kind = "edit", title = "Edit {path}", effects = ["read", "write"])]
pub fn edit(EditArgs { path, old_string, new_string, replace_all }: EditArgs) -> Result<String> {
    let file = files::read(&path)?;
    if Seen::recall(&file.path)?.is_some_and(|seen| seen.revision != file.revision) {
        bail!("{path} has changed since it was read, so nothing was written. Read it again.");
    }
    let (encoding, text) = Encoding::decode(&file.bytes)?;
    let edited = replace(&text, &old_string, &new_string, replace_all)?;
    let applied = apply(&path, encoding.encode(&edited.text), Expected::Revision(file.revision))?;
    let done = match edited.count {
        1 if edited.reindented => {
            format!("Edited {path}. The text matched but for whitespace; the file's indentation was used.")
        }
        1 => format!("Edited {path}."),
        count => format!("Edited {path} in {count} places."),
    };
    report(done, applied, Style::of(encoding, &text))
}

fn apply(path: &str, bytes: Vec<u8>, expected: Expected) -> Result<files::Applied, HostError> {
    Ok(files::apply(&[Change { path: path.into(), bytes: Some(bytes), expected }])?.remove(0))
}

fn report(done: String, applied: files::Applied, style: Style) -> Result<String> {
    if let Some(revision) = applied.revision {
        Seen { revision, style }.remember(&applied.path)?;
    }
    Ok(if applied.reformatted { done + " The editor then reformatted it: read it before the next edit." } else { done })
}
