//! `credentials.toml`: the keys that `tenon login` has stored.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_core::Home;
use tenon_core::config::{self, ConfigError};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    providers: BTreeMap<String, Entry>,
}

/// Untagged only for the sake of its error, which would otherwise quote a key that is in the wrong place.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a table with api_key = \"KEY\" in it")]
enum Entry {
    Key { api_key: String },
}

impl Credentials {
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        config::read(&home.credentials())
    }

    pub fn store(home: &Home, provider: &str, key: &str) -> Result<(), ConfigError> {
        // Indexing below is safe only on a file of the right shape.
        Self::load(home)?;
        config::edit(&home.credentials(), |document| {
            let mut implicit = toml_edit::Table::new();
            implicit.set_implicit(true);
            let providers = document["providers"].or_insert(implicit.into());
            providers[provider].or_insert(toml_edit::table())["api_key"] = key.into();
        })
    }

    /// Removes one provider's key, or all keys. Returns the providers that had one.
    pub fn remove(home: &Home, provider: Option<&str>) -> Result<Vec<String>, ConfigError> {
        let stored = Self::load(home)?.providers.into_keys();
        let removed: Vec<_> = stored.filter(|id| provider.is_none_or(|provider| provider == id)).collect();
        if !removed.is_empty() {
            config::edit(&home.credentials(), |document| {
                if let Some(providers) = document["providers"].as_table_like_mut() {
                    removed.iter().for_each(|id| drop(providers.remove(id)));
                }
            })?;
        }
        Ok(removed)
    }

    pub(crate) fn key(&self, provider: &str) -> Option<String> {
        let Entry::Key { api_key } = self.providers.get(provider)?;
        Some(api_key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = String> {
        self.providers.keys().filter_map(|provider| self.key(provider))
    }
}
