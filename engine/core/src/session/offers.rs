//! What a session offers its user, and telling the client when that changes.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use crate::event::{Severity, SlashCommand};
use crate::gate::Ceiling;
use crate::model::{ModelId, ModelInfo};
use crate::options::{Approval, Choices, OptionId, Selector};
use crate::plugin::{ModeSpec, Registry, Shelf};
use crate::project::Project;
use crate::record::Record;
use crate::{Config, Error, Event, lock, text, turn};

/// Zed drops a list of commands that comes too soon after the session's own answer.
const FIRST_ANNOUNCEMENT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Announced {
    commands: Option<Vec<SlashCommand>>,
    selection: Option<Selection>,
    has_had_a_turn: bool,
}

/// What the selectors follow from, which is quicker to compare than they are to build.
#[derive(PartialEq)]
struct Selection {
    modes: Vec<String>,
    mode: String,
    model: Option<ModelId>,
    effort: Option<String>,
    approval: Approval,
}

impl Selection {
    fn of(choices: &Choices, config: &Config, registry: &Registry) -> Self {
        Self {
            modes: registry.modes.iter().map(|mode| mode.name.clone()).collect(),
            mode: choices.mode(config).into(),
            model: choices.model(config).cloned(),
            effort: choices.effort(None, config),
            approval: choices.approval(config),
        }
    }
}

impl Shared {
    pub fn registry(&self, project: &Project) -> Registry {
        let mut registry = self.registry_less_skills(project);
        let (skills, folders) = lock(&self.shelf).skills(&self.engine.home, &self.workspace, &self.places);
        registry.add_own_skills(skills);
        registry.skill_folders = folders;
        registry
    }

    /// There can be hundreds of skill folders, and opening a session needs none of them.
    fn registry_less_skills(&self, project: &Project) -> Registry {
        let mut registry = Registry::default();
        registry.add(self.engine.plugins.load(project));
        registry.add(Shelf::roles(&self.engine.home, project));
        registry.add(self.family.servers.offers());
        registry
    }

    pub fn selectors(&self, choices: &Choices) -> Result<Vec<Selector>, Error> {
        let project = self.project()?;
        let (config, models) = (Config::for_project(&self.engine.home, &project)?, &self.engine.models);
        let model = match (models.open(choices.model(&config), &config), choices.model(&config)) {
            (Ok(model), _) => model.info(),
            // A session whose provider has lost its key must still open, so that another model can be picked.
            (Err(_), Some(id)) => ModelInfo::unknown(id.clone()),
            (Err(error), None) => return Err(error.into()),
        };
        let registry = self.registry_less_skills(&project);
        lock(&self.announced).selection = Some(Selection::of(choices, &config, &registry));
        Ok(choices.selectors(&config, &registry, &model, models.choices(&config)))
    }

    pub fn set_option(&self, option: OptionId, value: &str) -> Result<Vec<Selector>, Error> {
        // Another process may have made choices of its own, which must not be written over.
        self.catch_up()?;
        let mut choices = self.choices();
        let registry = self.registry_less_skills(&self.project()?);
        choices.set(option, value, &self.selectors(&self.choices())?).map_err(|error| {
            // A mode may be missing because its file is broken.
            let cause = registry.problems.iter().find(|problem| problem.contains(&format!("{value}.md")));
            cause.map_or(error, |cause| Error::Invalid(cause.clone()))
        })?;
        if option == OptionId::Model {
            self.engine.models.open(choices.model.as_ref(), &self.config()?)?;
        }
        let selectors = self.selectors(&choices)?;
        self.choose(choices)?;
        self.emit(Event::Options { selectors: selectors.clone() });
        if option == OptionId::Mode
            && let Ok(mode) = registry.mode(value)
        {
            self.hold_jobs_to(mode)?;
        }
        Ok(selectors)
    }

    /// A sandbox is fixed as its command starts, so a job that can write has to end when the mode no longer may.
    pub fn hold_jobs_to(&self, mode: &ModeSpec) -> Result<(), Error> {
        if mode.ceiling == Ceiling::Full {
            return Ok(());
        }
        self.family.jobs.stop_writers().iter().try_for_each(|line| {
            let (line, mode) = (text::one_line(line, 200), mode.title());
            let news = format!("The background job `{line}` was stopped, since nothing may change in {mode} mode.");
            self.notice(Severity::Warning, &news);
            self.record(Record::Note(news))
        })
    }

    pub fn choose(&self, choices: Choices) -> Result<(), Error> {
        if choices == self.choices() { Ok(()) } else { self.record(Record::Choices(choices)) }
    }

    /// Says whether this is the first turn since the session was opened, at which the commands are sent again.
    pub fn announce_for_turn(&self, registry: &Registry, config: &Config) -> bool {
        let mut announced = lock(&self.announced);
        let is_first = !std::mem::replace(&mut announced.has_had_a_turn, true);
        announced.commands.take_if(|_| is_first);
        drop(announced);
        self.announce(registry, config);
        is_first
    }

    fn announce(&self, registry: &Registry, config: &Config) {
        let (commands, selection) = (turn::slash_commands(registry), Selection::of(&self.choices(), config, registry));
        let mut announced = lock(&self.announced);
        if announced.commands.as_ref() != Some(&commands) {
            self.emit(Event::Commands { commands: announced.commands.insert(commands).clone() });
        }
        let has_changed = announced.selection.as_ref().is_some_and(|known| *known != selection);
        drop(announced);
        if has_changed && let Ok(selectors) = self.selectors(&self.choices()) {
            self.emit(Event::Options { selectors });
        }
    }

    pub(super) async fn repeat_commands(self: Arc<Self>, delay: Duration) {
        tokio::time::sleep(delay).await;
        if let Some(commands) = lock(&self.announced).commands.clone() {
            self.emit(Event::Commands { commands });
        }
    }

    pub(super) async fn keep_announcing(self: Arc<Self>) {
        tokio::time::sleep(FIRST_ANNOUNCEMENT).await;
        loop {
            let session = self.clone();
            let look = move || {
                let sources =
                    [Shelf::sources(&session.engine.home, &session.workspace), session.engine.plugins.sources()]
                        .concat();
                // The watch comes first, so that no change falls between it and the look.
                let (watch, project) = (session.engine.watcher.watch(sources), session.project().ok());
                let config = |project| Config::for_project(&session.engine.home, project).unwrap_or_default();
                (watch, project.as_ref().map(|project| (session.registry(project), config(project))))
            };
            let Ok((watch, found)) = tokio::task::spawn_blocking(look).await else { return };
            found.iter().for_each(|(registry, config)| self.announce(registry, config));
            tokio::select! { () = watch.changed() => {}, () = self.family.servers.changed.notified() => {} }
        }
    }
}
