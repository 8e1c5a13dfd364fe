//! Running shell commands on a plugin's behalf.

use std::sync::Arc;
use std::time::Duration;

use super::Call;
use crate::event::{Card, CommandRun};
use crate::gate::{Effect, Script};
use crate::process::{Launch, Output, Process, ProcessId};
use crate::{EffectError, Event, lock};

/// Linux passes no longer argument to a program.
const MAX_COMMAND_BYTES: usize = 128_000;

impl Call {
    /// Starts `line` in the workspace. Its output shows on the card, and it ends with the call at the latest.
    pub async fn start(&self, line: &str) -> Result<ProcessId, EffectError> {
        if line.trim().is_empty() || line.len() > MAX_COMMAND_BYTES || line.contains('\0') {
            return Err(EffectError::Invalid("a command is 1 to 128,000 bytes of text, without NUL".into()));
        }
        let session = self.session();
        let cwd = session.workspace.for_editor(session.workspace.cwd());
        let show = |card: &mut Card| {
            card.title = line.into();
            card.command = Some(CommandRun { line: line.into(), cwd: cwd.clone(), exit_code: None });
        };
        self.clear(&[Effect::Command(&Script::parse(line))], show).await?;

        let mut trail = lock(&self.trail);
        show(&mut trail.card);
        session.emit(Event::Tool { card: trail.card.clone(), output: vec![] });
        let id = session.processes.start(Launch {
            keeper: &session.engine.keeper,
            line,
            cwd: session.workspace.cwd(),
            owner: self.plugin.name(),
            secrets: self.turn.secrets.clone(),
        })?;
        trail.processes.push(id);
        Ok(id)
    }

    /// The exit code, or `None` if the process still runs after `timeout`.
    pub async fn wait(&self, id: ProcessId, timeout: Duration) -> Result<Option<i32>, EffectError> {
        let process = self.process(id)?;
        let _paused = self.stopwatch.pause();
        let exit_code = tokio::time::timeout(timeout, self.follow(&process)).await.ok();
        if let Some(command) = &mut lock(&self.trail).card.command {
            command.exit_code = exit_code;
        }
        Ok(exit_code)
    }

    /// Ends the process and all that it started, and returns its exit code.
    pub async fn kill(&self, id: ProcessId) -> Result<Option<i32>, EffectError> {
        self.process(id)?.stop();
        self.wait(id, Duration::from_secs(5)).await
    }

    /// What the process has printed since the last time this was asked.
    pub fn output(&self, id: ProcessId) -> Result<Output, EffectError> {
        Ok(self.process(id)?.take_output())
    }

    fn process(&self, id: ProcessId) -> Result<Arc<Process>, EffectError> {
        self.session().processes.get(id, self.plugin.name())
    }

    /// Shows the output on the card, a few times a second, until the process exits.
    async fn follow(&self, process: &Process) -> i32 {
        let id = lock(&self.trail).card.id.clone();
        loop {
            let exit_code = tokio::time::timeout(Duration::from_millis(50), process.exited()).await.ok();
            self.session().client.ready().await;
            if let Some(text) = process.take_unshown() {
                self.session().emit(Event::CommandOutput { id: id.clone(), text });
            }
            if let Some(exit_code) = exit_code {
                return exit_code;
            }
        }
    }
}
