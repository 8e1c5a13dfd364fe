//! The user's configuration. It is read afresh for each turn, so a change needs no restart.

mod file;

use std::collections::BTreeMap;
use std::env;
use std::num::NonZero;

use serde::Deserialize;
use url::Url;

pub use self::file::{ConfigError, edit, read, set};
use crate::Home;
use crate::model::{ModelId, Price};
use crate::options::Approval;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<ModelId>,
    pub effort: Option<String>,
    pub approval: Option<Approval>,
    /// Models that take over, in this order, when the chosen one is down or out of quota.
    pub fallback: Vec<ModelId>,
    /// Where `tenon models --refresh` gets its data.
    pub catalog_url: Option<Url>,
    pub limits: Limits,
    pub models: BTreeMap<ModelId, ModelConfig>,
    pub providers: BTreeMap<String, ProviderConfig>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model requests in one turn.
    pub max_steps: NonZero<u32>,
    /// Further attempts at a model request that failed.
    pub retries: u32,
    /// A plugin's own time in one call.
    pub plugin_seconds: NonZero<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        const { Self { max_steps: NonZero::new(200).unwrap(), retries: 4, plugin_seconds: NonZero::new(30).unwrap() } }
    }
}

/// Overrides what the catalog says about one model.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    pub context_window: Option<NonZero<u64>>,
    pub max_output: Option<NonZero<u64>>,
    pub images: Option<bool>,
    pub efforts: Option<Vec<String>>,
    pub price: Option<Price>,
}

/// Overrides a built-in provider, or describes a new one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    pub wire: Option<WireFormat>,
    pub base_url: Option<Url>,
    pub api_key_env: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// How long the provider may stay silent in the middle of a request.
    pub idle_seconds: Option<NonZero<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WireFormat {
    Anthropic,
    Chat,
    Gemini,
    Ollama,
    Responses,
}

impl Config {
    /// The home's `config.toml`, overridden by the environment.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        let mut config: Self = read(&home.config())?;
        if let Some(model) = variable("TENON_MODEL") {
            config.model = Some(model.parse().map_err(|cause| ConfigError::new("TENON_MODEL", cause))?);
        }
        Ok(config)
    }
}

/// An environment variable, trimmed. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
