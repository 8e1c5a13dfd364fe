//! Creates and restores sessions over one journal, one set of providers and one set of plugins.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::journal::{Journal, Page, Summary};
use crate::options::Choices;
use crate::plugin::Plugins;
use crate::process::Keeper;
use crate::project::Project;
use crate::workspace::Workspace;
use crate::{Client, Config, Error, Home, Models, Session, SessionId, lock};

pub struct Engine {
    pub(crate) home: Home,
    pub(crate) models: Arc<dyn Models>,
    pub(crate) plugins: Arc<dyn Plugins>,
    pub(crate) keeper: Keeper,
    sandbox: OnceCell<Result<(), String>>,
    journal: Mutex<Option<Arc<Journal>>>,
}

/// What a front end says when it opens a session.
pub struct Setup {
    pub id: SessionId,
    pub cwd: PathBuf,
    /// Further folders to treat as the workspace.
    pub more_roots: Vec<PathBuf>,
    pub client: Arc<dyn Client>,
}

impl Engine {
    /// Touches nothing yet, so that a broken home fails a request and not the process.
    pub fn new(home: Home, models: Arc<dyn Models>, plugins: Arc<dyn Plugins>, keeper: Keeper) -> Arc<Self> {
        Arc::new(Self { home, models, plugins, keeper, sandbox: OnceCell::new(), journal: Mutex::default() })
    }

    /// Starts a session. It fails, and stores nothing, unless there is a model to talk to.
    pub fn create(self: &Arc<Self>, setup: Setup, choices: Choices) -> Result<Session, Error> {
        let workspace = Workspace::open(&setup.cwd)?.with_roots(&setup.more_roots)?;
        let config = Config::for_project(&self.home, &Project::read(&self.home, workspace.cwd())?)?;
        self.models.open(choices.model(&config), &config)?;
        let writer = self.journal()?.create(&setup.id, workspace.cwd())?;
        let session = Session::start(self.clone(), setup, workspace, writer)?;
        session.choose(choices)?;
        Ok(session)
    }

    /// Opens a stored session, to go on in `setup.cwd`.
    pub fn restore(self: &Arc<Self>, setup: Setup) -> Result<Session, Error> {
        let workspace = Workspace::open(&setup.cwd)?.with_roots(&setup.more_roots)?;
        let writer = self.journal()?.writer(&setup.id)?;
        Session::start(self.clone(), setup, workspace, writer)
    }

    /// Checks that a new session would have a model to talk to.
    pub fn check_model(&self) -> Result<(), Error> {
        let config = Config::load(&self.home)?;
        self.models.open(config.model.as_ref(), &config)?;
        Ok(())
    }

    /// Whether commands can be confined, and if not, why. The machine is tried once, when this is first asked.
    pub async fn sandbox(&self, config: &Config) -> Result<(), String> {
        if !config.sandbox.enabled {
            return Err("enabled is false under [sandbox]".into());
        }
        let keeper = self.keeper.clone();
        let trial = async || {
            tokio::task::spawn_blocking(move || keeper.try_sandbox())
                .await
                .unwrap_or_else(|error| Err(error.to_string()))
        };
        self.sandbox.get_or_init(trial).await.clone()
    }

    pub fn sign_out(&self) -> Result<(), Error> {
        Ok(self.models.sign_out()?)
    }

    /// One page of the stored sessions, the latest first. `cursor` is the `next` of the page before.
    pub fn list(&self, cwd: Option<&Path>, cursor: Option<&str>) -> Result<Page, Error> {
        if let Some(relative) = cwd.filter(|cwd| !cwd.is_absolute()) {
            return Err(Error::Invalid(format!("cwd must be an absolute path, not \"{}\"", relative.display())));
        }
        let cwd = cwd.map(|cwd| dunce::canonicalize(cwd).unwrap_or_else(|_| cwd.into()));
        self.journal()?.list(cwd.as_deref(), cursor)
    }

    pub fn summary(&self, id: &SessionId) -> Result<Summary, Error> {
        self.journal()?.summary(id)
    }

    fn journal(&self) -> Result<Arc<Journal>, Error> {
        match &mut *lock(&self.journal) {
            Some(journal) => Ok(journal.clone()),
            unopened => Ok(unopened.insert(Journal::open(&self.home)?).clone()),
        }
    }
}
