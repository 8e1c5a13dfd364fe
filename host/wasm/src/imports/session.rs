//! `session`, `ui`, `state` and `bundle`.

use tenon_core::call::StateScope;
use tenon_core::client::Answer;
use tenon_core::event::{PlanEntry, PlanStatus};

use super::{Error, Result};
use crate::bindings::tenon::plugin::{bundle, session, state, ui};
use crate::guest::Sandbox;

impl From<session::Entry> for PlanEntry {
    fn from(session::Entry { content, status }: session::Entry) -> Self {
        let status = match status {
            session::Status::Pending => PlanStatus::Pending,
            session::Status::InProgress => PlanStatus::InProgress,
            session::Status::Completed => PlanStatus::Completed,
            session::Status::Cancelled => PlanStatus::Cancelled,
        };
        Self { content, status }
    }
}

impl From<state::Scope> for StateScope {
    fn from(scope: state::Scope) -> Self {
        match scope {
            state::Scope::Session => Self::Session,
            state::Scope::Workspace => Self::Workspace,
        }
    }
}

impl session::Host for Sandbox {
    async fn info(&mut self) -> Result<String> {
        Ok(self.call()?.info().to_string())
    }

    async fn set_plan(&mut self, entries: Vec<session::Entry>) -> Result<()> {
        Ok(self.call()?.set_plan(entries.into_iter().map(Into::into).collect())?)
    }

    async fn request_mode(&mut self, name: String, reason: String) -> Result<bool> {
        Ok(self.call()?.request_mode(&name, &reason).await?)
    }
}

impl ui::Host for Sandbox {
    async fn progress(&mut self, line: String) {
        if let Ok(call) = self.call() {
            call.progress(&line).await;
        }
    }

    async fn log(&mut self, line: String) {
        self.log.add_line(&line);
    }

    async fn notice(&mut self, text: String) -> Result<()> {
        Ok(self.call()?.notice(&text)?)
    }

    async fn ask(&mut self, question: String, options: Vec<String>) -> Result<ui::Answer> {
        Ok(match self.call()?.ask(question, options).await? {
            Answer::Given(text) => ui::Answer::Given(text),
            Answer::Declined => ui::Answer::Declined,
            Answer::Unasked => ui::Answer::Unasked,
        })
    }
}

impl state::Host for Sandbox {
    async fn get(&mut self, scope: state::Scope, key: String) -> Result<Option<String>> {
        Ok(self.call()?.state(scope.into(), &key)?)
    }

    async fn swap(
        &mut self,
        scope: state::Scope,
        key: String,
        expected: Option<String>,
        value: Option<String>,
    ) -> Result<bool> {
        Ok(self.call()?.swap_state(scope.into(), &key, expected.as_deref(), value)?)
    }
}

impl bundle::Host for Sandbox {
    async fn settings(&mut self) -> Result<String> {
        let mut settings = self.package.as_ref().map(|package| package.manifest.settings.clone()).unwrap_or_default();
        settings.extend(self.call()?.settings());
        Ok(serde_json::json!(settings).to_string())
    }

    async fn asset(&mut self, path: String) -> Result<Vec<u8>> {
        let asset = self.package.as_ref().map(|package| package.asset(&path)).transpose();
        let asset = asset.map_err(|error| Error::Failed(format!("this plugin's file cannot be used: {error}")))?;
        asset.flatten().map(Vec::from).ok_or_else(|| Error::NotFound(format!("this plugin has no asset {path}")))
    }
}
