//! The host side of the WIT imports. It only translates: every decision is made by the engine's [`Call`].

mod agents;
mod files;
mod outside;
mod session;

use tenon_core::EffectError;
use tenon_core::call::Call;

use crate::bindings::tenon::plugin::types::{self, Error};
use crate::guest::Sandbox;

type Result<T> = std::result::Result<T, Error>;

impl Sandbox {
    fn call(&mut self) -> Result<&Call> {
        self.call.as_deref().ok_or_else(|| Error::Denied("a plugin has no authority while it describes itself".into()))
    }
}

impl From<EffectError> for Error {
    fn from(error: EffectError) -> Self {
        match error {
            EffectError::Denied(text) => Self::Denied(text),
            EffectError::NotFound(text) => Self::NotFound(text),
            EffectError::Conflict(text) => Self::Conflict(text),
            EffectError::Invalid(text) => Self::Invalid(text),
            EffectError::Failed(text) => Self::Failed(text),
        }
    }
}

impl types::Host for Sandbox {}
