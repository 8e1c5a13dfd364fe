//! The user's configuration. It is read afresh for each turn, so a change needs no restart.

pub(crate) mod file;

use std::collections::BTreeMap;
use std::env;
use std::num::NonZero;
use std::path::Path;

use serde::Deserialize;
use url::Url;

pub use self::file::{ConfigError, edit, parse, provider_table, read, read_secret, set};
use crate::gate::Rules;
use crate::mcp::ServerConfig;
use crate::model::{ModelId, Price};
use crate::options::Approval;
use crate::project::Project;
use crate::{Home, sandbox, text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<ModelId>,
    pub mode: Option<String>,
    pub effort: Option<String>,
    pub approval: Option<Approval>,
    /// Models that take over, in this order, when the chosen one is down or out of quota.
    pub fallback: Vec<ModelId>,
    /// Where `tenon models --refresh` gets its data.
    pub catalog_url: Option<Url>,
    pub limits: Limits,
    pub models: BTreeMap<ModelId, ModelConfig>,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub mcp: BTreeMap<String, ServerConfig>,
    /// Each plugin's own settings.
    pub plugins: BTreeMap<String, toml::Table>,
    pub permissions: Rules,
    pub sandbox: sandbox::Settings,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model requests in one turn.
    pub max_steps: NonZero<u32>,
    /// US dollars in one turn.
    pub max_cost: Option<Positive>,
    /// How long a turn may take under ACP v2.
    pub turn_minutes: Positive,
    /// Further attempts at a model request that failed.
    pub retries: u32,
    /// A plugin's own time in one call.
    pub plugin_seconds: NonZero<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        const {
            Self {
                max_steps: NonZero::new(200).unwrap(),
                max_cost: None,
                turn_minutes: Positive(30.0),
                retries: 4,
                plugin_seconds: NonZero::new(30).unwrap(),
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount > 0.0 { Ok(Self(amount)) } else { Err("give an amount above zero, or leave the key out") }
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
    pub api_key_env: Option<VariableName>,
    pub headers: BTreeMap<String, String>,
    /// How long the provider may stay silent in the middle of a request.
    pub idle_seconds: Option<NonZero<u64>>,
}

/// Errors print this name, so a key pasted in its place must not pass for one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(pub String);

impl TryFrom<String> for VariableName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match !name.is_empty() && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_')) {
            true => Ok(Self(name)),
            false => Err("give a variable's name in capitals, such as MY_KEY; `tenon login` stores a key itself"),
        }
    }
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
    pub(crate) fn mode(&self) -> &str {
        self.mode.as_deref().unwrap_or("code")
    }

    /// The home's `config.toml`, overridden by the environment.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        read::<Self>(&home.config())?.checked(&home.config())?.with_environment()
    }

    /// The same, with a trusted project's own file in between, and the rules saved for it.
    pub fn for_project(home: &Home, project: &Project) -> Result<Self, ConfigError> {
        let mut config = Self::load(home)?;
        if let Some((path, bytes)) = project.trusted_files(".tenon/config.toml").next() {
            let (source, mut merged) = (text::decode(bytes), read(&home.config())?);
            // Parsed alone first, so that an error has its line.
            file::parse::<Self>(&path, &source)?;
            merge(&mut merged, file::parse(&path, &source)?, false);
            config = Self::deserialize(merged)
                .map_err(|error| ConfigError::new(path.display(), error.message()))?
                .checked(&path)?
                .with_environment()?;
        }
        config.permissions.allow.extend_from_slice(&project.allowed);
        Ok(config)
    }

    /// A model passes over an effort that it lacks, so one that no model has would never be noticed.
    fn checked(self, path: &Path) -> Result<Self, ConfigError> {
        const USUAL: [&str; 9] = ["default", "none", "on", "minimal", "low", "medium", "high", "xhigh", "max"];
        let mut listed = self.models.values().flat_map(|model| model.efforts.iter().flatten());
        if let Some(effort) = &self.effort
            && !USUAL.contains(&effort.as_str())
            && !listed.any(|level| level == effort)
        {
            let usual = USUAL.join(", ");
            let cause = format!("`effort`: unknown value `{effort}`; use one of {usual}, or of a model's `efforts`");
            return Err(ConfigError::new(path.display(), cause));
        }
        Ok(self)
    }

    fn with_environment(mut self) -> Result<Self, ConfigError> {
        if let Some(model) = variable("TENON_MODEL") {
            self.model = Some(model.parse().map_err(|cause| ConfigError::new("TENON_MODEL", cause))?);
        }
        Ok(self)
    }
}

/// Lists of rules and of folders add up, so that a project cannot drop the user's `deny`. A server is replaced whole.
fn merge(base: &mut toml::Table, over: toml::Table, lists_add_up: bool) {
    use toml::Value::{Array, Table};
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Table(servers)), Table(more)) if key == "mcp" => servers.extend(more),
            (Some(Table(base)), Table(over)) => merge(base, over, key == "permissions" || key == "sandbox"),
            (Some(Array(base)), Array(more)) if lists_add_up => base.extend(more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// An environment variable, trimmed. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
