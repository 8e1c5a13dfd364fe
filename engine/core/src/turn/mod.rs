//! The turn loop: ask the model, run the tools it calls, and go round until it is done.

mod calls;
mod reply;
mod stuck;

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use self::reply::Replier;
use self::stuck::StuckWatch;
use crate::event::{Severity, Stop};
use crate::gate::{Ceiling, Gate, Rules};
use crate::model::{Finish, Preamble, Secrets};
use crate::plugin::Registry;
use crate::project::Project;
use crate::record::Record;
use crate::session::Shared;
use crate::{Config, Error, Event, Prompt, lock, preamble};

/// What stays fixed while one prompt is answered.
pub(crate) struct Turn {
    pub session: Arc<Shared>,
    pub project: Project,
    pub config: Config,
    /// Those of the configuration, and those that the user has added since.
    pub rules: Mutex<Arc<Rules>>,
    pub registry: Arc<Registry>,
    pub secrets: Arc<Secrets>,
    pub cancel: CancellationToken,
    /// Held while a question is open, so that the user faces one at a time.
    pub asking: tokio::sync::Mutex<()>,
}

pub(crate) async fn run(session: Arc<Shared>, prompt: Prompt, cancel: CancellationToken) -> Stop {
    match Turn::begin(session, prompt, cancel).await {
        Ok(turn) => turn.steps().await.unwrap_or_else(|stop| stop),
        Err(stop) => stop,
    }
}

impl Turn {
    /// `Err` is a turn that was stopped from within a step.
    async fn steps(self: Arc<Self>) -> Result<Stop, Stop> {
        let (mut replier, mut watch) = (Replier::new(&self), StuckWatch::default());
        let budget = self.config.limits.max_steps.get();
        let spent = || self.session.context(|context| context.cost.unwrap_or_default());
        let spent_before = spent();
        for _ in 0..budget {
            if let Some(limit) = self.config.limits.max_cost.filter(|limit| spent() - spent_before >= limit.0) {
                let reason = format!(
                    "Stopped: this turn has cost ${}. Ask to continue, or raise max_cost under [limits].",
                    limit.0
                );
                self.session.notice(Severity::Warning, reason);
                return Ok(Stop::Budget);
            }
            let (calls, finish) = replier.next().await?;
            if calls.is_empty() {
                return Ok(match finish {
                    Finish::Complete => Stop::Done,
                    Finish::OutputLimit => Stop::OutputLimit,
                    Finish::Refusal => Stop::Refusal,
                });
            }
            let failed = calls::run(&self, &calls, finish).await?;
            if let Some((stop, reason)) = watch.observe(&calls, &failed, finish) {
                self.session.notice(Severity::Warning, reason);
                return Ok(stop);
            }
        }
        let reason = format!("Stopped after {budget} steps. Ask to continue, or raise max_steps under [limits].");
        self.session.notice(Severity::Warning, reason);
        Ok(Stop::Budget)
    }

    async fn begin(session: Arc<Shared>, prompt: Prompt, cancel: CancellationToken) -> Result<Arc<Self>, Stop> {
        let Prompt { id, mut content } = prompt;
        session.engine.models.secrets(&session.config()?).blank_all(&mut content);
        session.record(Record::User { id: id.clone(), content: content.clone() })?;
        session.emit(Event::UserMessage { id, content });
        session.emit(Event::Running);

        let project = cancel.run_until_cancelled(session.project_after_asking()).await.ok_or(Stop::Cancelled)??;
        let config = Config::for_project(&session.engine.home, &project)?;
        let secrets = Arc::new(session.engine.models.secrets(&config));
        let registry = session.engine.plugins.registry();
        let mut rules = config.permissions.clone();
        rules.allow.extend_from_slice(&lock(&session.allowed));
        let rules = Mutex::new(Arc::new(rules));
        let turn = Self { session, project, config, registry, secrets, cancel, rules, asking: Default::default() };
        let problems = turn.refresh_preamble()?;
        problems.iter().chain(&turn.registry.problems).for_each(|problem| turn.session.warn_once(problem));
        Ok(Arc::new(turn))
    }

    /// Rewrites the preamble only if the tools changed. Any other news goes in as a message, so caches still hit.
    fn refresh_preamble(&self) -> Result<Vec<String>, Error> {
        const TOPIC: &str = "surroundings";
        let session = &self.session;
        let mut around = preamble::surroundings(&session.engine.home, &session.workspace, &session.places);
        self.secrets.blank(&mut around.text);
        let tools = self.registry.definitions();
        session.record_if(|context| {
            let outdated = context.preamble.system.is_empty() || context.preamble.tools != tools;
            outdated.then(|| Record::Preamble(Arc::new(Preamble { system: preamble::system(&around.text), tools })))
        })?;
        if session
            .context(|context| context.briefing(TOPIC).is_some() || !context.preamble.system.ends_with(&around.text))
        {
            session
                .brief(TOPIC, format!("This replaces the workspace and instructions given before.\n{}", around.text))?;
        }
        Ok(around.problems)
    }

    pub fn gate(&self) -> Gate<'_> {
        Gate {
            workspace: &self.session.workspace,
            places: &self.session.places,
            skill_folders: &[],
            rules: lock(&self.rules).clone(),
            approval: self.session.choices().approval(&self.config),
            ceiling: Ceiling::Full,
            unattended: false,
            confines: false,
        }
    }

    /// Runs `work` unless the turn is cancelled first, in which case it is dropped.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Stop::Cancelled),
            output = work => Ok(output),
        }
    }
}
