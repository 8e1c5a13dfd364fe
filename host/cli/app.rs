//! What the commands share: the engine, and the flags that set a session up.

use std::sync::Arc;

use anyhow::{Context, Result};
use tenon_core::model::ModelId;
use tenon_core::options::{Approval, Choices, OptionId};
use tenon_core::process::Keeper;
use tenon_core::project::Project;
use tenon_core::{Client, Config, Engine, Home, Parts, Session, SessionId, Setup};
use tenon_mcp::McpClient;
use tenon_providers::Providers;
use tenon_wasm::Library;
use tenon_web::Fetcher;

use crate::sessions;

pub struct App {
    pub home: Home,
    pub providers: Arc<Providers>,
    pub plugins: Arc<Library>,
    pub mcp: Arc<McpClient>,
    pub engine: Arc<Engine>,
    /// What `engine` is made of, for commands that need one with a part exchanged.
    pub parts: Parts,
}

#[derive(Clone, clap::Args)]
pub struct SessionArgs {
    /// The model to use; `tenon models` lists them
    #[arg(long, short, value_name = "PROVIDER/MODEL")]
    pub model: Option<ModelId>,
    /// The way of working: code, architect, plan, socratic, challenge, autonomous, orchestrate, duck, or your own
    #[arg(long, value_name = "NAME")]
    pub mode: Option<String>,
    /// How hard the model thinks, if it has such levels
    #[arg(long, value_name = "LEVEL")]
    pub effort: Option<String>,
    /// `ask` to approve every edit and command first; `auto` to be asked only about the risky ones
    #[arg(long, value_name = "auto|ask")]
    pub approval: Option<Approval>,
    /// Go on with the latest session in this folder
    #[arg(long = "continue", short, conflicts_with = "session")]
    continues: bool,
    /// Go on with this session, in this folder; `tenon sessions` lists them
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

impl SessionArgs {
    /// The same options, for a new session.
    pub fn anew(&self) -> Self {
        Self { continues: false, session: None, ..self.clone() }
    }
}

impl App {
    pub fn new() -> Result<Self> {
        let home = Home::locate()?;
        let providers = Arc::new(Providers::new(home.clone()));
        let plugins = Arc::new(Library::new(home.clone()));
        let keeper = Keeper::this_program()?;
        let mcp = Arc::new(McpClient::new(home.clone(), keeper.clone()));
        let parts = Parts {
            home: home.clone(),
            models: providers.clone(),
            plugins: plugins.clone(),
            mcp: mcp.clone(),
            web: Arc::new(Fetcher::default()),
            keeper,
        };
        Ok(Self { home, providers, plugins, mcp, engine: Engine::new(parts.clone()), parts })
    }

    /// The project in the current folder.
    pub fn project(&self) -> Result<Project> {
        let cwd = dunce::canonicalize(".").context("cannot use the current folder")?;
        Ok(Project::read(&self.home, &cwd)?)
    }

    pub fn config(&self) -> Result<Config> {
        Ok(Config::for_project(&self.home, &self.project()?)?)
    }

    /// A new or continued session in the current folder.
    pub fn session(&self, args: SessionArgs, client: Arc<dyn Client>) -> Result<Session> {
        let cwd = std::env::current_dir().context("cannot use the current folder")?;
        let choices = Choices { model: args.model.clone(), approval: args.approval, ..Choices::default() };
        let session = match self.earlier_session(&args)? {
            None => self.engine.create(Setup::new(SessionId::random(), cwd, client), choices)?,
            Some(id) => {
                let session = self.engine.restore(Setup::new(id, cwd, client)).map_err(sessions::with_hint)?;
                if let Some(model) = args.model {
                    session.set_option(OptionId::Model, &model.to_string()).context("--model")?;
                }
                if let Some(approval) = args.approval {
                    session.set_option(OptionId::Approval, approval.id())?;
                }
                session
            }
        };
        if let Some(mode) = args.mode {
            session.set_option(OptionId::Mode, &mode).context("--mode")?;
        }
        if let Some(effort) = args.effort {
            session.set_option(OptionId::Effort, &effort).context("--effort")?;
        }
        session.connect(Default::default())?;
        Ok(session)
    }

    /// The stored session that `args` ask to go on with.
    pub fn earlier_session(&self, args: &SessionArgs) -> Result<Option<SessionId>> {
        if !args.continues {
            return Ok(args.session.as_deref().map(|id| id.trim().into()));
        }
        let latest = sessions::latest(self, true, 1)?.pop();
        Ok(Some(
            latest.context("there is no session in this folder to continue: leave out --continue to start one")?.id,
        ))
    }
}

/// Completes when the process is told to end: SIGTERM, or its terminal going away.
pub fn terminated() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        Ok(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
        })
    }
    #[cfg(windows)]
    {
        let mut close = tokio::signal::windows::ctrl_close()?;
        Ok(async move { close.recv().await.unwrap_or_default() })
    }
}
