//! What servers say about the models installed on them.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

use reqwest::Method;
use serde_json::{Value, json};
use tenon_core::{Home, lock};

use crate::catalog::Profile;
use crate::endpoint::Endpoint;

/// Ollama allocates the whole window up front, and most models' full one would not fit in memory.
const DEFAULT_WINDOW: u64 = 32_768;

pub(crate) struct LocalModels {
    /// The last listing of each provider, so that a picker needs no connection.
    listing_file: PathBuf,
    /// Ollama's `/api/show`, by server and model.
    shown: Mutex<HashMap<(String, String), Shown>>,
}

#[derive(Default)]
struct Shown {
    trained_window: Option<u64>,
    /// `num_ctx` in the Modelfile.
    own_window: Option<u64>,
    capabilities: Option<Vec<String>>,
    think_levels: Vec<String>,
}

impl LocalModels {
    pub fn new(home: &Home) -> Self {
        Self { listing_file: home.cache().join("installed-models.json"), shown: Mutex::default() }
    }

    pub fn names(&self, provider: &str) -> Vec<String> {
        self.listing().remove(provider).unwrap_or_default()
    }

    pub fn remember(&self, provider: &str, names: &[String]) {
        let mut listing = self.listing();
        if listing.insert(provider.into(), names.into()).as_deref() != Some(names)
            && let Err(error) = Home::save(&self.listing_file, json!(listing).to_string().as_bytes())
        {
            tracing::warn!(%error, "cannot cache the list of installed models");
        }
    }

    fn listing(&self) -> BTreeMap<String, Vec<String>> {
        serde_json::from_slice(&std::fs::read(&self.listing_file).unwrap_or_default()).unwrap_or_default()
    }

    /// Asks Ollama about `model`, once. A failure is left for the request itself to report.
    pub async fn inspect(&self, endpoint: &Endpoint, model: &str) {
        let key = (endpoint.base_url.to_string(), model.to_owned());
        if lock(&self.shown).contains_key(&key) {
            return;
        }
        let ask = async {
            endpoint.fetch_json(endpoint.request(Method::POST, "api/show")?.json(&json!({"model": model}))).await
        };
        if let Ok(answer) = ask.await {
            lock(&self.shown).insert(key, Shown::from(answer));
            if let Ok(names) = endpoint.list_models().await {
                self.remember(&endpoint.id, &names);
            }
        }
    }

    /// Whether Ollama says that `model` can call tools. Unknown counts as yes.
    pub fn calls_tools(&self, endpoint: &Endpoint, model: &str) -> bool {
        lock(&self.shown)
            .get(&(endpoint.base_url.to_string(), model.into()))
            .is_none_or(|shown| shown.can("tools") != Some(false))
    }

    /// `profile` with the window that the server will really be asked for. The user's own settings win.
    pub fn refine(&self, endpoint: &Endpoint, profile: &Profile) -> Profile {
        let (all, unknown, mut profile) = (lock(&self.shown), Shown::default(), profile.clone());
        let shown = all.get(&(endpoint.base_url.to_string(), profile.info.id.name.clone())).unwrap_or(&unknown);
        let wanted = profile.configured_window.or(shown.own_window).unwrap_or(DEFAULT_WINDOW);
        profile.info.context_window = wanted.min(shown.trained_window.unwrap_or(u64::MAX));
        profile.info.images &= shown.can("vision") != Some(false);
        if profile.info.efforts.is_empty() && shown.can("thinking") == Some(true) {
            let on_or_off = || vec!["none".into(), "on".into()];
            profile.info.efforts = if shown.think_levels.is_empty() { on_or_off() } else { shown.think_levels.clone() };
        }
        profile
    }
}

impl Shown {
    fn can(&self, capability: &str) -> Option<bool> {
        Some(self.capabilities.as_ref()?.iter().any(|own| own == capability))
    }
}

impl From<Value> for Shown {
    fn from(answer: Value) -> Self {
        let strings =
            |list: &Value| Some(list.as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        let mut facts = answer["model_info"].as_object().into_iter().flatten();
        let mut parameters = answer["parameters"].as_str().unwrap_or_default().lines();
        Self {
            trained_window: facts.find(|(key, _)| key.ends_with(".context_length")).and_then(|(_, size)| size.as_u64()),
            own_window: parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok()),
            capabilities: strings(&answer["capabilities"]),
            think_levels: strings(&answer["thinking"]["values"]).unwrap_or_default(),
        }
    }
}
