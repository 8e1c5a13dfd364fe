//! Reads and edits TOML files that people also write by hand.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, Value};

use crate::{Home, text};

#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ConfigError {
    place: String,
    cause: String,
}

impl ConfigError {
    pub fn new(place: impl Display, cause: impl Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }
}

/// Reads `path`. A missing file is the default value.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, ConfigError> {
    source(path)?.map_or_else(|| Ok(T::default()), |source| parse(path, &source))
}

/// Changes `path` and keeps its comments. A file that does not parse is left alone.
pub fn edit(path: &Path, change: impl FnOnce(&mut DocumentMut)) -> Result<(), ConfigError> {
    let failed = |error| ConfigError::new(path.display(), error);
    let folder = path.parent().unwrap_or(path);
    Home::create_private(folder).map_err(failed)?;
    // Without the lock, two processes editing at once would each drop the other's change.
    let lock = File::create(folder.join(".lock")).map_err(failed)?;
    lock.lock().map_err(failed)?;

    let source = source(path)?.unwrap_or_default();
    let mut document: DocumentMut =
        source.parse().map_err(|error: toml_edit::TomlError| located(path, &source, error.span(), error.message()))?;
    change(&mut document);
    Home::save(path, document.to_string().as_bytes()).map_err(failed)
}

/// Sets a value within an [`edit`], keeping any comment on its line.
pub fn set(item: &mut Item, value: impl Into<Value>) {
    let mut value = value.into();
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = value.into();
}

fn source(path: &Path) -> Result<Option<String>, ConfigError> {
    text::read(path).map_err(|error| ConfigError::new(path.display(), error))
}

pub(crate) fn parse<T: DeserializeOwned>(path: &Path, source: &str) -> Result<T, ConfigError> {
    toml::from_str(source).map_err(|error| located(path, source, error.span(), error.message()))
}

/// Names the file, line and key. The line itself is not quoted, since it may hold a secret.
fn located(path: &Path, source: &str, span: Option<std::ops::Range<usize>>, message: &str) -> ConfigError {
    let start = source.floor_char_boundary(span.map_or(0, |span| span.start));
    let number = source[..start].matches('\n').count() + 1;
    let key = source.lines().nth(number - 1).and_then(|line| line.split_once('=')).map(|(key, _)| key.trim());
    let cause = match (suggestion(message), key) {
        (Some(suggestion), _) if message.starts_with("unknown field") => suggestion,
        (suggestion, Some(key)) => format!("`{key}`: {}", suggestion.as_deref().unwrap_or(message)),
        (_, None) => message.into(),
    };
    ConfigError::new(format_args!("{}:{number}", path.display()), cause)
}

/// Serde reports a stray name as "unknown field `a`, expected one of `b`, `c`".
fn suggestion(message: &str) -> Option<String> {
    let what = if message.strip_prefix("unknown ")?.starts_with("field") { "key" } else { "value" };
    let mut names = message.split('`').skip(1).step_by(2);
    let stray = names.next()?;
    let known: Vec<_> = names.collect();
    Some(match text::nearest(stray, known.iter().copied()) {
        Some(nearest) => format!("unknown {what} `{stray}`; did you mean `{nearest}`?"),
        None => format!("unknown {what} `{stray}`; the choices are {}", known.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn error(source: &str) -> String {
        parse::<Config>(Path::new("config.toml"), source).unwrap_err().to_string()
    }

    #[test]
    fn errors_name_the_line_the_key_and_the_nearest_spelling() {
        assert_eq!(error("\nmodle = \"a/b\""), "config.toml:2: unknown key `modle`; did you mean `model`?");
        assert_eq!(error("[limit]"), "config.toml:1: unknown key `limit`; did you mean `limits`?");
        assert_eq!(
            error("approval = \"aks\""),
            "config.toml:1: `approval`: unknown value `aks`; the choices are auto, ask"
        );
        assert!(error("[limits]\r\nretries = \"3\"").starts_with("config.toml:2: `retries`: invalid type"));
        assert!(error("model = \"gpt\"").contains("write provider/model"));
    }
}
