//! The `session/*` methods.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_core::options::{Choices, OptionId};
use tenon_core::{Engine, Error, Prompt, Session, SessionId, Setup};

use crate::content::{self, Block};
use crate::editor::Editor;
use crate::handshake::Terms;
use crate::options;
use crate::rpc::{Outcome, Peer, RpcError};

#[derive(Deserialize)]
pub(crate) struct NewParams {
    cwd: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RestoreParams {
    session_id: SessionId,
    cwd: PathBuf,
    replay_from: Option<ReplayFrom>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ReplayFrom {
    Start,
}

#[derive(Deserialize)]
pub(crate) struct ListParams {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionParams {
    session_id: SessionId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OptionParams {
    session_id: SessionId,
    config_id: OptionId,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PromptParams {
    session_id: SessionId,
    prompt: Vec<Block>,
}

pub(crate) struct Sessions {
    pub terms: Terms,
    engine: Arc<Engine>,
    peer: Arc<Peer>,
    open: HashMap<SessionId, Open>,
}

struct Open {
    session: Session,
    editor: Arc<Editor>,
}

impl Sessions {
    pub fn new(engine: Arc<Engine>, peer: Arc<Peer>, terms: Terms) -> Self {
        Self { terms, engine, peer, open: HashMap::new() }
    }

    pub fn create(&mut self, NewParams { cwd }: NewParams) -> Outcome {
        let id = SessionId::random();
        self.start(id.clone(), cwd, |engine, setup| engine.create(setup, Choices::default()))?;
        Ok(json!({"sessionId": id, "configOptions": self.options(&id)?}))
    }

    pub async fn load(&mut self, params: RestoreParams) -> Outcome {
        self.resume(RestoreParams { replay_from: Some(ReplayFrom::Start), ..params }).await
    }

    pub async fn resume(&mut self, RestoreParams { session_id: id, cwd, replay_from }: RestoreParams) -> Outcome {
        tenon_core::workspace::check(&cwd)?;
        if self.open.get(&id).is_none_or(|open| open.editor.cwd != cwd) {
            self.close(SessionParams { session_id: id.clone() }).await;
            self.start(id.clone(), cwd, |engine, setup| engine.restore(setup))?;
        }
        let result = json!({"configOptions": self.options(&id)?});
        let Open { session, editor } = self.get(&id)?;
        if replay_from.is_some() {
            editor.replaying(session.replay()).await?;
        }
        editor.report_state(&self.engine.summary(&id)?);
        Ok(result)
    }

    pub fn list(&self, ListParams { cwd, cursor }: ListParams) -> Outcome {
        let page = self.engine.list(cwd.as_deref(), cursor.as_deref())?;
        let sessions = page.sessions.iter().map(|summary| {
            json!({"sessionId": summary.id, "cwd": summary.cwd, "title": summary.title, "updatedAt": summary.updated})
        });
        let mut result = json!({"sessions": sessions.collect::<Value>()});
        if let Some(cursor) = page.next {
            result["nextCursor"] = cursor.into();
        }
        Ok(result)
    }

    pub async fn close(&mut self, SessionParams { session_id }: SessionParams) -> Value {
        if let Some(open) = self.open.remove(&session_id) {
            open.session.close().await;
        }
        json!({})
    }

    pub async fn close_all(&mut self) {
        futures_util::future::join_all(self.open.drain().map(async |(_, open)| open.session.close().await)).await;
    }

    pub fn set_option(&self, OptionParams { session_id, config_id, value }: OptionParams) -> Outcome {
        let selectors = self.get(&session_id)?.session.set_option(config_id, &value)?;
        Ok(json!({"configOptions": options::describe(&selectors, self.terms.version)}))
    }

    /// The editor answers `request` when the engine's events call for it.
    pub async fn prompt(
        &self,
        request: &Value,
        PromptParams { session_id, prompt }: PromptParams,
    ) -> Result<(), RpcError> {
        let Open { session, editor } = self.get(&session_id)?;
        let prompt = Prompt::new(content::from_prompt(prompt)?);
        editor.await_outcome(prompt.id.clone(), request.clone());
        session.prompt(prompt).await;
        Ok(())
    }

    pub async fn cancel(&self, id: &SessionId) {
        if let Some(open) = self.open.get(id) {
            open.session.cancel().await;
        }
    }

    fn start(
        &mut self,
        id: SessionId,
        cwd: PathBuf,
        open: impl FnOnce(&Arc<Engine>, Setup) -> Result<Session, Error>,
    ) -> Result<(), Error> {
        let editor = Arc::new(Editor::new(self.peer.clone(), self.terms, id.clone(), cwd.clone()));
        let session = open(&self.engine, Setup::new(id.clone(), cwd, editor.clone()))?;
        session.keep_announcing();
        self.open.insert(id, Open { session, editor });
        Ok(())
    }

    fn get(&self, id: &SessionId) -> Result<&Open, Error> {
        self.open.get(id).ok_or_else(|| Error::UnknownSession(id.clone()))
    }

    fn options(&self, id: &SessionId) -> Result<Value, Error> {
        Ok(options::describe(&self.get(id)?.session.selectors()?, self.terms.version))
    }
}
