//! Values that a plugin keeps between calls.

use super::Call;
use crate::record::Record;
use crate::{EffectError, lock};

const MAX_WRITES: usize = 256;
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum StateScope {
    /// Journalled with the session.
    Session,
    /// Kept for all sessions in this folder.
    Workspace,
}

impl Call {
    pub fn state(&self, scope: StateScope, key: &str) -> Result<Option<String>, EffectError> {
        let (session, plugin) = (self.session(), self.plugin.name());
        Ok(match scope {
            StateScope::Session => session.context(|context| context.state(plugin, key)),
            StateScope::Workspace => session.engine.journal()?.workspace_state(session.workspace.cwd(), plugin, key)?,
        })
    }

    /// Stores `value` if the key still holds `expected`, and says whether it did.
    pub fn swap_state(
        &self,
        scope: StateScope,
        key: &str,
        expected: Option<&str>,
        value: Option<String>,
    ) -> Result<bool, EffectError> {
        self.count_write(key.len() + value.as_ref().map_or(0, String::len))?;
        let (session, plugin) = (self.session(), self.plugin.name());
        Ok(match scope {
            StateScope::Session => session.record_if(|context| {
                let unchanged = context.state(plugin, key).as_deref() == expected;
                unchanged.then(|| Record::State { plugin: plugin.into(), key: key.into(), value })
            })?,
            StateScope::Workspace => session.engine.journal()?.swap_workspace_state(
                session.workspace.cwd(),
                plugin,
                key,
                expected,
                value.as_deref(),
            )?,
        })
    }

    /// Keeps a plugin from flooding the journal or the user.
    pub(super) fn count_write(&self, bytes: usize) -> Result<(), EffectError> {
        let writes = &mut lock(&self.trail).writes;
        *writes += 1;
        match *writes <= MAX_WRITES && bytes <= MAX_VALUE_BYTES {
            true => Ok(()),
            false => {
                Err(EffectError::Invalid(format!("a call may store or show {MAX_WRITES} values of up to 64 KiB each")))
            }
        }
    }
}
