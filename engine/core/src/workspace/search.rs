//! Finds files by name and lines by pattern: in parallel, minding `.gitignore`, and within bounds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::relative_to;
use crate::{EffectError, lock};

const MAX_RESULTS: usize = 10_000;
const SMALL_FILE_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 500;
/// Files with longer lines are data, and are skipped from there on.
const MAX_BUFFER_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match {
    pub path: String,
    pub line: u64,
    pub text: String,
}

/// Sorted results, with paths relative to the workspace where they lie in it.
pub struct Found<T> {
    pub items: Vec<T>,
    pub truncated: bool,
}

pub(crate) struct Search<F> {
    pub root: PathBuf,
    pub cwd: PathBuf,
    /// Says which files the caller may see.
    pub visible: F,
    pub limit: usize,
    pub cancel: CancellationToken,
}

impl<F: Fn(&Path) -> bool + Sync> Search<F> {
    pub fn glob(&self, pattern: &str) -> Result<Found<String>, EffectError> {
        Ok(self.walk(Some(name_matcher(pattern)?), || |file: &Path, _| vec![relative_to(&self.cwd, file)]))
    }

    pub fn grep(&self, pattern: &str, glob: Option<&str>) -> Result<Found<Match>, EffectError> {
        let regex = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern);
        let regex =
            regex.map_err(|error| EffectError::Invalid(format!("the pattern is not a valid regex: {error}")))?;
        Ok(self.walk(glob.map(name_matcher).transpose()?, || {
            let mut searcher = SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .line_terminator(grep_matcher::LineTerminator::crlf())
                .heap_limit(Some(MAX_BUFFER_BYTES))
                .build();
            let (regex, mut start) = (regex.clone(), vec![0; SMALL_FILE_BYTES]);
            move |file: &Path, most: usize| {
                let mut matches = vec![];
                let sink = sinks::Lossy(|line, text: &str| {
                    let text = text.trim_end_matches(['\r', '\n']);
                    let cut = text.floor_char_boundary(MAX_LINE_BYTES);
                    let text = format!("{}{}", &text[..cut], if cut < text.len() { "…" } else { "" });
                    matches.push(Match { path: relative_to(&self.cwd, file), line, text });
                    Ok(matches.len() < most)
                });
                let searched = File::open(file).and_then(|mut opened| match opened.read(&mut start)? {
                    // System calls are most of the cost, and this way a small file takes one read.
                    length @ ..SMALL_FILE_BYTES => searcher.search_slice(&regex, &start[..length], sink),
                    _ => searcher.search_reader(&regex, start.chain(opened), sink),
                });
                if let Err(error) = searched {
                    tracing::debug!(file = %file.display(), %error, "not searched to its end");
                }
                matches
            }
        }))
    }

    /// Gives each thread a visitor, which turns a file into at most so many results.
    fn walk<T, V>(&self, names: Option<GlobMatcher>, visitor: impl Fn() -> V) -> Found<T>
    where
        T: Ord + Send,
        V: FnMut(&Path, usize) -> Vec<T> + Send,
    {
        let (limit, found) = (self.limit.min(MAX_RESULTS), Mutex::new(vec![]));
        let mut walk = WalkBuilder::new(&self.root);
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        walk.build_parallel().run(|| {
            let (mut visit, names, found) = (visitor(), &names, &found);
            Box::new(move |entry| {
                if self.cancel.is_cancelled() {
                    return WalkState::Quit;
                }
                let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
                else {
                    return WalkState::Continue;
                };
                let file = entry.path();
                let inside = file.strip_prefix(&self.root).ok().filter(|_| entry.depth() > 0).unwrap_or(file);
                let named = names.as_ref().is_none_or(|names| names.is_match(inside) || names.is_match(file));
                let results = if named { visit(file, limit + 1) } else { vec![] };
                // Few files match, so this is the cheaper moment to ask.
                if results.is_empty() || !(self.visible)(file) {
                    return WalkState::Continue;
                }
                let mut found = lock(found);
                found.extend(results);
                if found.len() > limit { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let mut items = std::mem::take(&mut *lock(&found));
        let truncated = items.len() > limit;
        items.sort_unstable();
        items.truncate(limit);
        Found { items, truncated }
    }
}

/// As in `.gitignore`, a pattern without a slash matches a file name at any depth.
fn name_matcher(pattern: &str) -> Result<GlobMatcher, EffectError> {
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    Ok(glob
        .map_err(|error| EffectError::Invalid(format!("the pattern is not a valid glob: {error}")))?
        .compile_matcher())
}
