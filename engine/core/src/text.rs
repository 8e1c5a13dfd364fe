//! Reading text that people saved, and cutting text to size.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};

/// UTF-8, unless a byte order mark says otherwise.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Reads a text file. A missing file is `None`.
pub fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(decode(&bytes))),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Keeps the start and the end of `text`, `limit` bytes in all, and says how much lay between.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// `text` as a single line of at most about `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > limit {
        line.truncate(line.floor_char_boundary(limit));
        line.push('…');
    }
    line
}

/// `text` in a Markdown code fence that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let mut fence = "```".to_owned();
    while text.contains(&fence) {
        fence = fence.repeat(2);
    }
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let alike = candidates.into_iter().filter(|candidate| strsim::jaro_winkler(word, candidate) > 0.8);
    alike.min_by_key(|candidate| (strsim::osa_distance(word, candidate), word.len().abs_diff(candidate.len())))
}

/// About how many tokens a text of this length takes.
pub(crate) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_cuts_between_characters() {
        assert_eq!(shorten(&"日".repeat(10), 8), "日\n[… 24 bytes left out …]\n日");
        assert_eq!(one_line("日\n  日日", 8), "日 日…");
    }

    #[test]
    fn a_fence_outgrows_the_backticks_inside() {
        assert_eq!(fenced("a\n```\nb\n"), "``````\na\n```\nb\n``````");
    }
}
