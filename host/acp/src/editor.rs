//! The editor as one session sees it: the engine's [`Client`].

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tenon_core::client::{Answer, Consent, Permission, Question};
use tenon_core::event::Stop;
use tenon_core::{Client, Error, Event, MessageId, SessionId, Summary, lock};

use crate::handshake::{Terms, Version};
use crate::questions;
use crate::rpc::{Outcome, Peer, RpcError};
use crate::updates::{self, Projection};

/// Output may get this far ahead of the editor before the engine is slowed down.
const BACKLOG_BYTES: usize = 256 << 10;
/// Long enough for a format on save. An editor that never answers must not hang the turn.
const FILE_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Editor {
    pub cwd: PathBuf,
    peer: Arc<Peer>,
    terms: Terms,
    session: SessionId,
    projection: Mutex<Box<dyn Projection>>,
    /// The `session/prompt` requests that are still to be answered.
    prompts: Mutex<HashMap<MessageId, Value>>,
}

impl Editor {
    pub fn new(peer: Arc<Peer>, terms: Terms, session: SessionId, cwd: PathBuf) -> Self {
        Self {
            projection: Mutex::new(updates::projection(terms, &cwd)),
            prompts: Mutex::default(),
            cwd,
            peer,
            terms,
            session,
        }
    }

    pub fn await_outcome(&self, prompt: MessageId, request: Value) {
        lock(&self.prompts).insert(prompt, request);
    }

    /// Treats the events that `replay` emits as history.
    pub async fn replaying(&self, replay: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        lock(&self.projection).begin_replay();
        let result = replay.await;
        self.update(lock(&self.projection).end_replay());
        result
    }

    /// Tells the editor where a restored session stands.
    pub fn report_state(&self, summary: &Summary) {
        self.update(lock(&self.projection).snapshot(summary));
    }

    fn update(&self, updates: Vec<Value>) {
        for update in updates {
            let params = Value::from_iter([("sessionId", json!(self.session)), ("update", update)]);
            self.peer.notify("session/update", params);
        }
    }

    /// Says whether the prompt was still unanswered.
    fn answer(&self, prompt: &MessageId, outcome: Outcome) -> bool {
        lock(&self.prompts).remove(prompt).map(|request| self.peer.respond(&request, outcome)).is_some()
    }

    async fn request(&self, method: &str, mut params: Value) -> Outcome {
        params["sessionId"] = json!(self.session);
        self.peer.request(method, params, self.terms.version == Version::V2).await
    }

    async fn file_request(&self, method: &str, params: Value) -> Result<Value, String> {
        let outcome = tokio::time::timeout(FILE_PATIENCE, self.request(method, params)).await;
        outcome.map_err(|_| "it did not answer in time".to_owned())?.map_err(|error| error.message)
    }
}

#[async_trait]
impl Client for Editor {
    /// v1 answers a prompt when its turn ends, and v2 as soon as it is in the journal.
    fn emit(&self, event: Event) {
        let Some(event) = event.flattened() else { return };
        let mut projection = lock(&self.projection);
        match (&event, self.terms.version) {
            (Event::Ended { prompt, stop }, Version::V1) => {
                self.answer(prompt, updates::stop_reason(stop).map(|reason| json!({"stopReason": reason})));
            }
            (Event::UserMessage { id, .. }, Version::V2) => drop(self.answer(id, Ok(json!({"messageId": id})))),
            (Event::Ended { prompt, stop }, Version::V2) => {
                let error =
                    if let Stop::Failed(error) = stop { RpcError::from(&**error) } else { RpcError::cancelled() };
                if self.answer(prompt, Err(error)) {
                    // It never began, so there is no turn to report the end of.
                    return;
                }
            }
            _ => {}
        }
        self.update(projection.updates(event));
    }

    async fn ready(&self) {
        self.peer.outbox.below(BACKLOG_BYTES).await;
    }

    async fn permit(&self, request: Permission) -> Consent {
        let mut choices = vec![("allow_once", "Allow", Consent::Allow), ("reject_once", "Reject", Consent::Reject)];
        if let Some(label) = &request.always {
            choices.insert(1, ("allow_always", label, Consent::AllowAlways));
        }
        let mut params = lock(&self.projection).permission(&request);
        params["options"] =
            choices.iter().map(|(kind, name, _)| json!({"optionId": kind, "name": name, "kind": kind})).collect();
        let Ok(answer) = self.request("session/request_permission", params).await else { return Consent::NobodyToAsk };
        let outcome = &answer["outcome"];
        let chosen = choices.iter().find(|(kind, ..)| outcome["outcome"] == "selected" && outcome["optionId"] == *kind);
        chosen.map_or(Consent::Reject, |(.., consent)| *consent)
    }

    async fn ask(&self, question: Question) -> Answer {
        if self.terms.forms {
            let answer = self.request("elicitation/create", questions::form(&question)).await;
            return answer.map_or(Answer::Unasked, |answer| questions::filled_in(&answer));
        } else if question.options.is_empty() {
            return Answer::Unasked;
        }
        let mut params = lock(&self.projection).question(&question);
        params["options"] = questions::options(&question);
        let answer = self.request("session/request_permission", params).await;
        answer.map_or(Answer::Unasked, |answer| questions::chosen(&question, &answer))
    }

    async fn read_buffer(&self, path: &Path) -> Option<String> {
        let path = path.to_str().filter(|_| self.terms.reads_files)?;
        let answer = self.file_request("fs/read_text_file", json!({"path": path})).await.ok()?;
        answer["content"].as_str().map(str::to_owned)
    }

    async fn write_buffer(&self, path: &Path, text: &str) -> Option<Result<(), String>> {
        let path = path.to_str().filter(|_| self.terms.writes_files)?;
        Some(self.file_request("fs/write_text_file", json!({"path": path, "content": text})).await.map(drop))
    }
}
