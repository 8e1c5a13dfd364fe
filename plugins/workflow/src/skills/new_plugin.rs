//! `/new-plugin`: the agent writes and tests a plugin, which only the user can then grant.

use tenon_sdk::{Expansion, Result, skill};

/// Write, build and test a tenon plugin: a new tool, skill, mode or hook
#[skill(name = "new-plugin", hint = "what it should do", user_only = true)]
pub fn new_plugin(wishes: String) -> Result<Expansion> {
    Ok(super::prompt(include_str!("new_plugin.md"), &[("From the user", &wishes)]))
}
