//! The host side of the WIT imports. It only translates: every decision is made by the engine's [`Call`].

use std::time::Duration;

use tenon_core::call::{self, Call};
use tenon_core::gate::Reach;
use tenon_core::{EffectError, workspace};

use crate::bindings::tenon::plugin::types::{self, Error};
use crate::bindings::tenon::plugin::{files, process, search, state};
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

impl From<workspace::Entry> for files::Entry {
    fn from(workspace::Entry { name, kind, size }: workspace::Entry) -> Self {
        let kind = match kind {
            workspace::FileKind::File => files::Kind::File,
            workspace::FileKind::Folder => files::Kind::Folder,
            workspace::FileKind::Other => files::Kind::Other,
        };
        Self { name, kind, size }
    }
}

impl From<files::Change> for call::Change {
    fn from(files::Change { path, bytes, expected }: files::Change) -> Self {
        let expected = match expected {
            files::Expected::Absent => call::Expected::Absent,
            files::Expected::Revision(revision) => call::Expected::Revision(revision),
            files::Expected::Anything => call::Expected::Anything,
        };
        Self { path, bytes, expected }
    }
}

impl types::Host for Sandbox {}

impl files::Host for Sandbox {
    async fn resolve(&mut self, path: String) -> Result<String> {
        Ok(self.call()?.resolve(&path)?)
    }

    async fn read(&mut self, path: String) -> Result<files::File> {
        let call::File { path, bytes, revision } = self.call()?.read(&path).await?;
        Ok(files::File { path, bytes, revision })
    }

    async fn read_range(&mut self, path: String, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.call()?.read_range(&path, offset, length.into()).await?)
    }

    async fn stat(&mut self, path: String) -> Result<files::Entry> {
        Ok(self.call()?.stat(&path).await?.into())
    }

    async fn entries(&mut self, path: String) -> Result<Vec<files::Entry>> {
        Ok(self.call()?.entries(&path).await?.into_iter().map(Into::into).collect())
    }

    async fn apply(&mut self, changes: Vec<files::Change>) -> Result<Vec<files::Applied>> {
        let applied = self.call()?.apply(changes.into_iter().map(Into::into).collect()).await?;
        let convert = |call::Applied { path, revision, reformatted }| files::Applied { path, revision, reformatted };
        Ok(applied.into_iter().map(convert).collect())
    }
}

impl search::Host for Sandbox {
    async fn glob(&mut self, root: String, pattern: String, limit: u32) -> Result<search::Paths> {
        let found = self.call()?.glob(&root, pattern, limit as usize).await?;
        Ok(search::Paths { paths: found.items, truncated: found.truncated })
    }

    async fn grep(&mut self, root: String, pattern: String, glob: Option<String>, limit: u32) -> Result<search::Hits> {
        let found = self.call()?.grep(&root, pattern, glob, limit as usize).await?;
        let convert = |workspace::search::Match { path, line, text }| search::Hit { path, line, text };
        Ok(search::Hits { hits: found.items.into_iter().map(convert).collect(), truncated: found.truncated })
    }
}

impl process::Host for Sandbox {
    async fn start(&mut self, command: String, reach: process::Reach) -> Result<process::Id> {
        let reach = match reach {
            process::Reach::Confined => Reach::Confined,
            process::Reach::Network => Reach::Network,
            process::Reach::Unsandboxed => Reach::Unsandboxed,
        };
        Ok(self.call()?.start(&command, reach).await?)
    }

    async fn barriers_of(&mut self, id: process::Id, paths: Vec<String>) -> Result<Option<process::Barriers>> {
        let convert = |call::Barriers { network, hidden, read_only }| process::Barriers { network, hidden, read_only };
        Ok(self.call()?.barriers(id, &paths)?.map(convert))
    }

    async fn wait(&mut self, id: process::Id, timeout_ms: u32) -> Result<Option<i32>> {
        Ok(self.call()?.wait(id, Duration::from_millis(timeout_ms.into())).await?)
    }

    async fn read(&mut self, id: process::Id) -> Result<process::Output> {
        let tenon_core::process::Output { head, omitted, tail, spill } = self.call()?.output(id)?;
        Ok(process::Output { head, omitted, tail, spill })
    }

    async fn kill(&mut self, id: process::Id) -> Result<()> {
        Ok(self.call()?.kill(id).await.map(drop)?)
    }
}

impl state::Host for Sandbox {
    async fn get(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.call()?.state(&key))
    }

    async fn swap(&mut self, key: String, expected: Option<String>, value: Option<String>) -> Result<bool> {
        Ok(self.call()?.swap_state(&key, expected.as_deref(), value)?)
    }
}
