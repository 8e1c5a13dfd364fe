//! Sub-agents and single completions on a plugin's behalf.

use futures_util::future::select_all;

use super::Call;
use crate::event::Stop;
use crate::gate::Effect;
use crate::turn::{Child, Outcome, Task};
use crate::{EffectError, lock};

const MAX_PROMPT_BYTES: usize = 1 << 20;

pub type AgentId = u32;

pub struct Report {
    /// The sub-agent's last message.
    pub text: String,
    /// Why it did not get to the end of its task.
    pub failure: Option<String>,
}

impl Call {
    /// Starts a sub-agent, which ends with the call at the latest.
    pub async fn spawn(&self, prompt: String, agent: Option<String>) -> Result<AgentId, EffectError> {
        self.clear_for_prompt(Effect::Spawn, prompt.len()).await?;
        let child = self.turn.spawn(Task { prompt, agent, call: self.shown_card().id, callers: self.as_caller() })?;
        let children = &mut lock(&self.trail).children;
        children.push(child);
        Ok(children.len() as AgentId)
    }

    /// The first of `ids` that has ended, or does.
    pub async fn wait_any(&self, ids: &[AgentId]) -> Result<AgentId, EffectError> {
        let endings =
            ids.iter().map(|id| self.child(*id, |child| Box::pin(child.outcome()))).collect::<Result<Vec<_>, _>>()?;
        if endings.is_empty() {
            return Err(EffectError::Invalid("there is no sub-agent to wait for".into()));
        }
        Ok(ids[self.off_the_clock(select_all(endings)).await.1])
    }

    /// Waits for the sub-agent to end.
    pub async fn report(&self, id: AgentId) -> Result<Report, EffectError> {
        let Outcome { stop, report } = self.off_the_clock(self.child(id, Child::outcome)?).await;
        let failure = match stop {
            Stop::Done => None,
            Stop::Cancelled => Some("it was cancelled".into()),
            Stop::OutputLimit => Some("its reply was cut off".into()),
            Stop::Budget => Some("it ran out of steps or budget, or got stuck".into()),
            Stop::Refusal => Some("its model refused".into()),
            Stop::Failed(error) => Some(error.to_string()),
        };
        Ok(Report { text: report, failure })
    }

    pub fn cancel_agent(&self, id: AgentId) -> Result<(), EffectError> {
        self.child(id, |child| child.cancel.cancel())
    }

    pub async fn complete(&self, system: String, mut prompt: String) -> Result<String, EffectError> {
        self.clear_for_prompt(Effect::Completion, system.len() + prompt.len()).await?;
        self.turn.check_cost().map_err(EffectError::Denied)?;
        self.turn.scope.secrets.blank(&mut prompt);
        let system = if system.trim().is_empty() { "Answer what is asked.".into() } else { system };
        let answer = async { self.turn.complete(&*self.turn.model()?, system, prompt).await };
        self.off_the_clock(answer).await.map_err(|error| EffectError::Failed(error.message))
    }

    async fn clear_for_prompt(&self, effect: Effect<'_>, bytes: usize) -> Result<(), EffectError> {
        if self.is_within_a_hook && matches!(effect, Effect::Spawn) {
            return Err(EffectError::Denied(
                "A hook cannot start a sub-agent, whose work would set it off again.".into(),
            ));
        } else if bytes > MAX_PROMPT_BYTES {
            return Err(EffectError::Invalid("a prompt is at most 1 MiB".into()));
        }
        self.count_write(0)?;
        self.clear(&[effect], |_| {}).await
    }

    fn child<T>(&self, id: AgentId, look: impl FnOnce(&Child) -> T) -> Result<T, EffectError> {
        let trail = lock(&self.trail);
        let child = (id as usize).checked_sub(1).and_then(|index| trail.children.get(index));
        child.map(look).ok_or_else(|| EffectError::NotFound(format!("there is no sub-agent {id}")))
    }
}
