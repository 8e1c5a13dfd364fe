//! Searching on a plugin's behalf, over the files that it could also read.

use std::path::Path;

use super::{Call, locate};
use crate::workspace::FileKind;
use crate::workspace::blocking;
use crate::workspace::search::{Found, Match, Search};
use crate::{EffectError, lock};

impl Call {
    pub async fn glob(&self, root: &str, pattern: String, limit: usize) -> Result<Found<String>, EffectError> {
        let search = self.search(root, limit).await?;
        let _stops_the_walk = search.cancel.clone().drop_guard();
        blocking(move || search.glob(&pattern)).await
    }

    pub async fn grep(
        &self,
        root: &str,
        pattern: String,
        glob: Option<String>,
        limit: usize,
    ) -> Result<Found<Match>, EffectError> {
        let search = self.search(root, limit).await?;
        let _stops_the_walk = search.cancel.clone().drop_guard();
        blocking(move || search.grep(&pattern, glob.as_deref())).await
    }

    async fn search(&self, root: &str, limit: usize) -> Result<Search<impl Fn(&Path) -> bool + use<>>, EffectError> {
        let resolved = self.readable(root).await?;
        // Editors open a location as a file.
        if resolved.stat().map_err(|error| EffectError::io(&resolved, error))?.kind == FileKind::File {
            locate(&mut lock(&self.trail).card, self.shown(&resolved), None);
        }
        let (turn, root) = (self.turn.clone(), resolved.to_path_buf());
        let (cwd, rules) = (turn.session.workspace.cwd().to_owned(), turn.gate().rules);
        Ok(Search {
            root: root.clone(),
            cwd,
            // The root has passed the gate, and a grant on a folder covers all that is in it.
            visible: move |file: &Path| {
                file == root
                    || !turn.session.places.is_hidden(file)
                        && !rules.restrict_reading(file, turn.session.workspace.cwd())
            },
            limit,
            cancel: self.turn.cancel.child_token(),
        })
    }
}
