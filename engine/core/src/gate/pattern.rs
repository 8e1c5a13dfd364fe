//! Patterns over paths and commands, as grants and permission rules write them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::shell::{Script, SimpleCommand, Word};

/// A glob: relative to the workspace, or absolute, or under `~/`. A match covers all that lies below it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PathPattern {
    source: String,
    glob: Glob,
    /// Compiled on first use, to keep regex building out of start-up.
    matcher: OnceLock<GlobMatcher>,
}

impl PathPattern {
    pub fn matches(&self, path: &Path, cwd: &Path) -> bool {
        if self.source == "/**" {
            return true;
        }
        let absolute = Path::new(self.glob.glob()).has_root();
        let Some(subject) = (if absolute { Some(path) } else { path.strip_prefix(cwd).ok() }) else { return false };
        let matcher = self.matcher.get_or_init(|| self.glob.compile_matcher());
        // `src/**` is also meant to cover listing `src` itself.
        self.glob.glob().strip_suffix("/**").is_some_and(|folder| subject == Path::new(folder))
            || subject.ancestors().any(|path| matcher.is_match(path))
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        if source.is_empty() || source.split('/').any(|part| part == "..") {
            return Err(format!("\"{source}\" can match nothing: write a path without `..`, such as src/**"));
        }
        let pattern = match (source.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => format!("{}/{rest}", globset::escape(&home.to_string_lossy())),
            _ if source == "." => "**".into(),
            _ => source.strip_prefix("./").unwrap_or(source).into(),
        };
        let glob = GlobBuilder::new(pattern.trim_end_matches('/')).literal_separator(true).build();
        Ok(Self { source: source.into(), glob: glob.map_err(|error| error.to_string())?, matcher: OnceLock::new() })
    }
}

/// The words of one command. A final `*` stands for any further words, and `*` alone for any command line.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CommandPattern {
    source: String,
    words: Vec<String>,
    open_ended: bool,
}

impl CommandPattern {
    fn is_anything(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether `command` is certainly one of those meant.
    pub fn allows(&self, command: &SimpleCommand) -> bool {
        let Some((head, rest)) = command.words.split_at_checked(self.words.len()) else { return false };
        head.iter().map(Word::literal).eq(self.words.iter().map(|word| Some(word.as_str())))
            && (self.open_ended || rest.is_empty())
    }

    /// Whether every part of `script` is allowed by one of `patterns`, with nothing else going on in it.
    pub fn all_allow<'a>(patterns: impl Iterator<Item = &'a Self> + Clone, script: &Script) -> bool {
        patterns.clone().any(Self::is_anything)
            || script.is_plain()
                && script.redirects.is_empty()
                && script.commands.iter().all(|command| patterns.clone().any(|pattern| pattern.allows(command)))
    }
}

impl FromStr for CommandPattern {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let source = source.trim();
        let fixed = if source == "*" { Some("") } else { source.strip_suffix(" *") };
        let script = Script::parse(fixed.unwrap_or(source));
        let words = match script.commands.as_slice() {
            [] if source == "*" => Some(vec![]),
            [command] if script.is_plain() && script.redirects.is_empty() => {
                command.words.iter().map(|word| word.literal().map(str::to_owned)).collect()
            }
            _ => None,
        };
        let problem = || format!("\"{source}\" is not one plain command: write its words, then ` *` for any more");
        Ok(Self { source: source.into(), words: words.ok_or_else(problem)?, open_ended: fixed.is_some() })
    }
}

macro_rules! written_as_text {
    ($($pattern:ty),*) => {$(
        impl TryFrom<String> for $pattern {
            type Error = String;

            fn try_from(source: String) -> Result<Self, String> {
                source.parse()
            }
        }

        impl fmt::Display for $pattern {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.source)
            }
        }
    )*};
}

written_as_text!(PathPattern, CommandPattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_pattern_stays_inside_the_workspace() {
        let matches =
            |pattern: &str, path: &str| pattern.parse::<PathPattern>().unwrap().matches(path.as_ref(), "/w".as_ref());
        assert!(matches("**", "/w/a/b") && matches("**", "/w") && !matches("**", "/etc/passwd"));
        assert!(matches("src/**", "/w/src") && matches("src", "/w/src/a/b") && !matches("src", "/w/srcs"));
        assert!(matches("*.md", "/w/a.md") && !matches("*.md", "/w/docs/a.md"));
        assert!(matches("/etc/*", "/etc/hosts"));
    }

    #[test]
    fn a_compound_line_is_allowed_only_if_every_part_is() {
        let patterns: Vec<CommandPattern> = ["cargo test *", "ls"].map(|source| source.parse().unwrap()).into();
        let allowed = |line| CommandPattern::all_allow(patterns.iter(), &Script::parse(line));
        assert!(allowed("cargo test") && allowed("ls && cargo 'test' -p $name 2>&1"));
        for line in ["ls -a", "cargo testx", "ls; id", "cargo test $(id)", "PATH=. ls", "ls > out", "cargo $x", "ls '"]
        {
            assert!(!allowed(line), "{line}");
        }
    }
}
