//! Presents a package to the engine as a plugin, compiling it when it is first wanted.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde_json::Value;
use tenon_core::Plugin;
use tenon_core::call::Call;
use tenon_core::gate::Grant;
use tenon_core::message::{Content, Image};
use tenon_core::plugin::{Descriptor, Export};

use crate::bindings::tenon::plugin::types;
use crate::guest::Guest;
use crate::runtime::Runtime;
use crate::{Package, cache};

pub(crate) struct Compiler {
    cache: PathBuf,
    runtime: OnceLock<Result<Arc<Runtime>, String>>,
}

impl Compiler {
    pub fn new(cache: PathBuf) -> Arc<Self> {
        Arc::new(Self { cache, runtime: OnceLock::new() })
    }

    fn compile(&self, package: &Arc<Package>) -> Result<Guest, String> {
        let explain = |error: wasmtime::Error| format!("{error:#}");
        let runtime = self.runtime.get_or_init(|| Runtime::new().map_err(explain)).clone()?;
        let component = cache::load_or_compile(&runtime.engine, &self.cache, &package.bytes).map_err(explain)?;
        Guest::new(runtime, &component, Some(package.clone())).map_err(explain)
    }
}

#[derive(Clone)]
pub(crate) struct WasmPlugin(Arc<Inner>);

struct Inner {
    package: Arc<Package>,
    grant: Grant,
    compiler: Arc<Compiler>,
    guest: OnceLock<Result<Guest, String>>,
}

impl WasmPlugin {
    pub fn new(package: Package, grant: Grant, compiler: Arc<Compiler>) -> Self {
        Self(Arc::new(Inner { package: package.into(), grant, compiler, guest: OnceLock::new() }))
    }

    /// Blocks until the plugin is compiled, by this thread or another.
    pub fn compile(&self) -> &Result<Guest, String> {
        self.0.guest.get_or_init(|| self.0.compiler.compile(&self.0.package))
    }

    fn stopped(&self, crash: &str) -> String {
        format!("Plugin \"{}\" was stopped: {crash}", self.name())
    }

    async fn guest(&self, call: &Call) -> Result<&Guest, String> {
        if self.0.guest.get().is_none() {
            let plugin = self.clone();
            let compiling = tokio::task::spawn_blocking(move || plugin.compile().is_ok());
            call.off_the_clock(compiling).await.map_err(|error| error.to_string())?;
        }
        self.compile().as_ref().map_err(|error| format!("Plugin \"{}\" cannot be loaded: {error}", self.name()))
    }
}

#[async_trait]
impl Plugin for WasmPlugin {
    fn name(&self) -> &str {
        &self.0.package.manifest.name
    }

    fn descriptor(&self) -> &Descriptor {
        &self.0.package.descriptor
    }

    fn grant(&self) -> &Grant {
        &self.0.grant
    }

    async fn run_tool(&self, tool: &str, arguments: &str, call: Arc<Call>) -> Result<Vec<Content>, String> {
        let outcome = self.guest(&call).await?.run_tool(tool, arguments, call).await;
        let parts = outcome.map_err(|crash| self.stopped(&crash))??;
        let convert = |part| match part {
            types::Content::Text(text) => Ok(Content::Text(text)),
            types::Content::Image(image) => Image::new(&image.mime, &image.data).map(Content::Image),
        };
        parts.into_iter().map(convert).collect()
    }

    async fn invoke(&self, export: Export, name: &str, input: Value, call: Arc<Call>) -> Result<Value, String> {
        let input = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
        let outcome = self.guest(&call).await?.invoke(export, name, input, call).await;
        serde_json::from_str(&outcome.map_err(|crash| self.stopped(&crash))??)
            .map_err(|error| format!("its answer is not JSON: {error}"))
    }
}
