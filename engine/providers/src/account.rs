//! Requests to a provider that are not conversation: checking a key and listing models.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use tenon_core::Config;
use tenon_core::config::WireFormat;
use tenon_core::model::{Fault, ModelError, ModelId};

use crate::endpoint::Endpoint;
use crate::failure::root_cause;
use crate::{Provider, Providers, wire};

const CATALOG_URL: &str = "https://models.dev/api.json";

impl Endpoint {
    pub async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        let answer = self.fetch_json(self.request(Method::GET, wire::of(self.wire).models_route())?).await?;
        let models = answer["data"].as_array().or(answer["models"].as_array()).into_iter().flatten();
        let names = models.filter_map(|model| model["id"].as_str().or(model["name"].as_str()));
        Ok(names.map(str::to_owned).collect())
    }
}

impl Providers {
    /// Checks that the provider answers and accepts its key.
    pub async fn check(&self, provider: &Provider) -> Result<(), ModelError> {
        let endpoint = Endpoint::new(provider, self.http.clone())?;
        let route =
            provider.preset.and_then(|preset| preset.key_check).unwrap_or(wire::of(endpoint.wire).models_route());
        endpoint.fetch_json(endpoint.request(Method::GET, route)?).await.map(drop)
    }

    /// Asks a server which of its models tenon can use, and remembers the answer for pickers.
    pub async fn discover(&self, provider: &Provider) -> Result<Vec<ModelId>, ModelError> {
        let endpoint = Endpoint::new(provider, self.http.clone())?;
        let names = endpoint.list_models().await?;
        if endpoint.wire == WireFormat::Ollama {
            for name in &names {
                self.local.inspect(&endpoint, name).await;
            }
        }
        let names = self.local.remember(&provider.id, names);
        Ok(names.into_iter().map(|name| ModelId { provider: provider.id.clone(), name }).collect())
    }

    /// Downloads the current catalog, and returns the number of models in it.
    pub async fn refresh_catalog(&self, config: &Config) -> Result<usize, ModelError> {
        let url = config.catalog_url.clone().unwrap_or_else(|| CATALOG_URL.parse().expect("the constant is a URL"));
        let request = self.http.client_for(&url)?.get(url.clone()).timeout(Duration::from_secs(60));
        let full = async { request.send().await?.error_for_status()?.json::<Value>().await };
        let refreshed = full.await.map_err(|error| root_cause(&error)).and_then(|full| self.catalog.refresh(&full));
        refreshed.map_err(|cause| {
            ModelError::new(
                Fault::Rejected,
                format!("Cannot refresh the catalog from {url}: {cause}. The old one stays."),
            )
        })
    }
}
