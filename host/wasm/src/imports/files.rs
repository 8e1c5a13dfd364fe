//! `files` and `search`.

use tenon_core::{call, workspace};

use super::Result;
use crate::bindings::tenon::plugin::{files, search};
use crate::guest::Sandbox;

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
