//! The state of a session that its handle, its turn and its tool calls all reach.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::client::{Consent, Permission};
use crate::context::Context;
use crate::event::Severity;
use crate::gate::{Places, Rule};
use crate::journal::{History, Writer};
use crate::options::Choices;
use crate::process::Processes;
use crate::record::Record;
use crate::sandbox::Survey;
use crate::workspace::{Buffers, Workspace};
use crate::{Client, Engine, Error, Event, SessionId, Setup, lock};

pub(crate) struct Shared {
    pub id: SessionId,
    pub engine: Arc<Engine>,
    pub client: Arc<dyn Client>,
    pub workspace: Workspace,
    pub places: Arc<Places>,
    pub buffers: Buffers,
    pub processes: Processes,
    pub survey: Mutex<Survey>,
    /// Rules that hold for this session alone: the origins that the user has allowed.
    pub allowed: Mutex<Vec<Rule>>,
    /// What the user said, in this session, of the project's content with each digest.
    pub(super) trust_answers: Mutex<HashMap<String, bool>>,
    transcript: Mutex<Transcript>,
    warned: Mutex<HashSet<String>>,
}

/// The journal and its fold, which change together or not at all.
struct Transcript {
    writer: Writer,
    context: Context,
}

impl Shared {
    pub fn new(engine: Arc<Engine>, setup: Setup, workspace: Workspace, writer: Writer) -> Result<Self, Error> {
        let mut context = Context::default();
        writer.history()?.records.into_iter().for_each(|record| context.apply(record));
        Ok(Self {
            id: setup.id,
            client: setup.client,
            places: Arc::new(Places::new(&engine.home, &workspace)),
            buffers: Buffers::default(),
            processes: Processes::default(),
            survey: Mutex::default(),
            allowed: Mutex::default(),
            trust_answers: Mutex::default(),
            transcript: Mutex::new(Transcript { writer, context }),
            warned: Mutex::default(),
            engine,
            workspace,
        })
    }

    pub fn record(&self, record: Record) -> Result<(), Error> {
        self.record_if(|_| Some(record)).map(drop)
    }

    /// Appends what `decide` returns, with no other append in between. Says whether there was a record.
    pub fn record_if(&self, decide: impl FnOnce(&Context) -> Option<Record>) -> Result<bool, Error> {
        let mut transcript = lock(&self.transcript);
        let Some(record) = decide(&transcript.context) else { return Ok(false) };
        transcript.writer.append(&record)?;
        transcript.context.apply(record);
        Ok(true)
    }

    /// Tells the model `text`, unless that is already the last word on `topic`.
    pub fn brief(&self, topic: &str, text: String) -> Result<(), Error> {
        let is_news = |context: &Context| context.briefing(topic) != Some(&text);
        self.record_if(|context| {
            is_news(context).then(|| Record::Briefing { topic: topic.into(), text: text.clone() })
        })?;
        Ok(())
    }

    pub fn context<T>(&self, look: impl FnOnce(&Context) -> T) -> T {
        look(&lock(&self.transcript).context)
    }

    pub fn choices(&self) -> Choices {
        self.context(|context| context.choices.clone())
    }

    pub fn history(&self) -> Result<History, Error> {
        lock(&self.transcript).writer.history()
    }

    pub fn emit(&self, event: Event) {
        self.client.emit(event);
    }

    pub async fn permit(&self, request: Permission) -> Consent {
        self.emit(Event::Waiting);
        let consent = self.client.permit(request).await;
        self.emit(Event::Running);
        consent
    }

    pub fn notice(&self, severity: Severity, text: impl Into<String>) {
        self.emit(Event::Notice { severity, text: text.into() });
    }

    pub fn warn_once(&self, text: &str) {
        if lock(&self.warned).insert(text.into()) {
            self.notice(Severity::Warning, text);
        }
    }

    pub async fn close(&self) {
        self.processes.end_all().await;
        lock(&self.transcript).writer.release();
    }
}
