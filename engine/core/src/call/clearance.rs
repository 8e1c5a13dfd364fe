//! Takes a call's effects to the gate, and the gate's doubts to the user.

use std::sync::Arc;

use super::Call;
use crate::client::{Consent, Permission};
use crate::event::Card;
use crate::gate::{Authority, Doubt, Effect, Gate, Rule, Verdict};
use crate::{EffectError, lock, text};

impl Call {
    /// `Ok(None)` if `effect` may run, and `Ok(Some(_))` if the user has to be asked.
    pub(super) fn judge(&self, effect: Effect<'_>) -> Result<Option<Doubt>, EffectError> {
        let authority = Authority { plugin: &*self.plugin, declared: &self.declared, callers: &[] };
        let verdict = Gate { confines: lock(&self.trail).confines, ..self.turn.gate() }.judge(&authority, effect);
        tracing::debug!(plugin = self.plugin.name(), effect = effect.describe(&self.session().workspace), ?verdict);
        match verdict {
            Verdict::Run => Ok(None),
            Verdict::Ask(doubt) => Ok(Some(doubt)),
            Verdict::Refuse(reason) => Err(EffectError::Denied(format!("Refused: {reason}."))),
        }
    }

    /// Passes all of `effects` through the gate, with at most one question. `show` adds the details to its card.
    pub(super) async fn clear(&self, effects: &[Effect<'_>], show: impl FnOnce(&mut Card)) -> Result<(), EffectError> {
        let doubts =
            || effects.iter().filter_map(|effect| self.judge(*effect).transpose()).collect::<Result<Vec<_>, _>>();
        if doubts()?.is_empty() {
            return Ok(());
        }
        let _paused = self.stopwatch.pause();
        let _only_question = self.turn.asking.lock().await;
        // The answer to an earlier question may have settled this one too.
        let doubts = doubts()?;
        let Some(Doubt { reason, .. }) = doubts.first() else { return Ok(()) };
        let can_be_settled = doubts.iter().all(|doubt| !doubt.remedy.is_empty());
        let remedy: Vec<_> = doubts.iter().filter(|_| can_be_settled).flat_map(|doubt| doubt.remedy.clone()).collect();

        let described: Vec<_> = effects.iter().map(|effect| effect.describe(&self.session().workspace)).collect();
        let mut card = Card { title: described.join(", "), ..lock(&self.trail).card.clone() };
        show(&mut card);
        let title = card.title.clone();
        let rules: Vec<_> = remedy.iter().map(Rule::to_string).collect();
        let always = can_be_settled.then(|| format!("Always allow {}", text::one_line(&rules.join(", "), 200)));

        match self.session().permit(Permission { card, reason: reason.clone(), always, personal: false }).await {
            Consent::AllowAlways => self.turn.project.always_allow(&remedy).map_err(crate::Error::from)?,
            Consent::Allow if matches!(effects, [Effect::Http { .. }]) => {
                lock(&self.session().allowed).extend_from_slice(&remedy)
            }
            Consent::Allow => return Ok(()),
            Consent::Reject => return Err(EffectError::Denied(format!("The user rejected this: {title}"))),
            Consent::NobodyToAsk => {
                return Err(EffectError::Denied(format!(
                    "Denied: this needs the user's approval because {reason}, and nobody is there to ask: {title}"
                )));
            }
        }
        Arc::make_mut(&mut lock(&self.turn.rules)).allow.extend(remedy);
        Ok(())
    }
}
