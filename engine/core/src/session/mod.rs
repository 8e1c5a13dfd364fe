//! A front end's handle on one conversation.

mod actor;
mod shared;
mod trust;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use self::actor::Command;
pub(crate) use self::shared::Shared;
use crate::event::{Severity, Stop};
use crate::journal::Writer;
use crate::message::Content;
use crate::model::ModelInfo;
use crate::options::{Choices, OptionId, Selector};
use crate::record::Record;
use crate::workspace::Workspace;
use crate::{Engine, Error, Event, MessageId, SessionId, Setup};

pub struct Prompt {
    pub id: MessageId,
    pub content: Vec<Content>,
}

/// Everything that a session has to say reaches its [`Client`](crate::Client), in order.
/// When the last handle is dropped, the session closes.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    mailbox: mpsc::Sender<Command>,
}

impl Session {
    pub(crate) fn start(
        engine: Arc<Engine>,
        setup: Setup,
        workspace: Workspace,
        writer: Writer,
    ) -> Result<Self, Error> {
        let shared = Arc::new(Shared::new(engine, setup, workspace, writer)?);
        Ok(Self { mailbox: actor::spawn(shared.clone()), shared })
    }

    pub fn id(&self) -> &SessionId {
        &self.shared.id
    }

    pub fn cwd(&self) -> &Path {
        self.shared.workspace.cwd()
    }

    /// Starts a turn, or holds the prompt until the running one ends. [`Event::Ended`] always follows.
    pub async fn prompt(&self, prompt: Prompt) {
        let id = prompt.id.clone();
        if self.mailbox.send(Command::Prompt(prompt)).await.is_err() {
            self.shared.emit(Event::Ended { prompt: id, stop: Stop::from(Error::UnknownSession(self.id().clone())) });
        }
    }

    /// Cancels the running turn and every held prompt.
    pub async fn cancel(&self) {
        let _ = self.mailbox.send(Command::Cancel).await;
    }

    /// Cancels, and waits until the session's commands have ended and its journal is free.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        let _ = self.mailbox.send(Command::Close(done)).await;
        let _ = closed.await;
    }

    /// Emits the conversation so far.
    pub async fn replay(&self) -> Result<(), Error> {
        let history = self.shared.history()?;
        for event in history.records.into_iter().flat_map(Record::replay) {
            self.shared.client.ready().await;
            self.shared.emit(event);
        }
        if history.damaged > 0 {
            let text =
                format!("{} steps of this session are damaged and left out; the rest is whole.", history.damaged);
            self.shared.notice(Severity::Warning, text);
        }
        Ok(())
    }

    pub fn selectors(&self) -> Result<Vec<Selector>, Error> {
        self.selectors_for(&self.shared.choices())
    }

    /// Changes an option. A running turn follows it from its next step on.
    pub fn set_option(&self, option: OptionId, value: &str) -> Result<Vec<Selector>, Error> {
        let mut choices = self.shared.choices();
        choices.set(option, value, &self.selectors()?)?;
        if option == OptionId::Model {
            self.shared.engine.models.open(choices.model.as_ref(), &self.shared.config()?)?;
        }
        let selectors = self.selectors_for(&choices)?;
        self.choose(choices)?;
        self.shared.emit(Event::Options { selectors: selectors.clone() });
        Ok(selectors)
    }

    pub(crate) fn choose(&self, choices: Choices) -> Result<(), Error> {
        if choices == self.shared.choices() { Ok(()) } else { self.shared.record(Record::Choices(choices)) }
    }

    fn selectors_for(&self, choices: &Choices) -> Result<Vec<Selector>, Error> {
        let (config, models) = (self.shared.config()?, &self.shared.engine.models);
        let model = match (models.open(choices.model(&config), &config), choices.model(&config)) {
            (Ok(model), _) => model.info(),
            // A session whose provider has lost its key must still open, so that another model can be picked.
            (Err(_), Some(id)) => ModelInfo::unknown(id.clone()),
            (Err(error), None) => return Err(error.into()),
        };
        Ok(choices.selectors(&config, &model, models.choices(&config)))
    }
}
