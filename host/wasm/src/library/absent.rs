//! Stands in for an installed guard that cannot be loaded, so that nothing passes unguarded.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tenon_core::Plugin;
use tenon_core::call::Call;
use tenon_core::gate::Grant;
use tenon_core::message::Content;
use tenon_core::plugin::{Descriptor, Export, HookEvent};

use crate::Pin;

pub(super) struct AbsentGuard {
    name: String,
    descriptor: Descriptor,
    grant: Grant,
}

impl AbsentGuard {
    /// `None` unless the plugin was approved to guard effects.
    pub fn of(name: &str, pin: &Pin) -> Option<Arc<dyn Plugin>> {
        let grant: Grant = serde_json::from_value(json!({"hooks": [HookEvent::BeforeEffect]})).ok()?;
        let hooks = json!({"hooks": [{"name": "guard", "event": HookEvent::BeforeEffect}]});
        let was_a_guard = grant.lines().iter().all(|line| pin.approved.contains(line));
        let descriptor = serde_json::from_value(hooks).ok().filter(|_| was_a_guard)?;
        Some(Arc::new(Self { name: name.into(), descriptor, grant }))
    }

    fn excuse(&self) -> String {
        format!("it cannot be loaded: install it again, or run `tenon plugin remove {}`", self.name)
    }
}

#[async_trait]
impl Plugin for AbsentGuard {
    fn name(&self) -> &str {
        &self.name
    }

    fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    fn grant(&self) -> &Grant {
        &self.grant
    }

    async fn run_tool(&self, _: &str, _: &str, _: Arc<Call>) -> Result<Vec<Content>, String> {
        Err(self.excuse())
    }

    async fn invoke(&self, _: Export, _: &str, _: Value, _: Arc<Call>) -> Result<Value, String> {
        Err(self.excuse())
    }
}
