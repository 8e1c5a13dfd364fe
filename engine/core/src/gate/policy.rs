//! The default policy: which effects run unasked.

use super::places::Place;
use super::{Effect, Gate, Script, Verdict, commands};
use crate::workspace::ResolvedPath;

impl Gate<'_> {
    pub(super) fn policy(&self, effect: Effect<'_>) -> Verdict {
        match effect {
            Effect::Read(path) => self.reading(path),
            Effect::Write(path) => self.writing(path),
            Effect::Delete(path) => match self.writing(path) {
                Verdict::Run => ask("it deletes a file"),
                verdict => verdict,
            },
            Effect::Command(script) if self.only_reads(script) => Verdict::Run,
            Effect::Command(_) => ask("it is not known to be read-only"),
        }
    }

    fn reading(&self, path: &ResolvedPath) -> Verdict {
        match self.places.of(path) {
            Place::Sealed => sealed(path),
            // A link called `.env` holds secrets whatever its target is called.
            _ if self.places.holds_secrets(path) || self.places.holds_secrets(path.as_named()) => {
                ask("such files usually hold secrets")
            }
            Place::Open | Place::Control => Verdict::Run,
            Place::HomeConfig | Place::Outside => ask("it is outside the workspace"),
        }
    }

    fn writing(&self, path: &ResolvedPath) -> Verdict {
        match self.places.of(path) {
            Place::Sealed | Place::HomeConfig => sealed(path),
            Place::Control => ask("files in .git and .tenon can make programs run"),
            Place::Outside => ask("it is outside the workspace"),
            Place::Open => Verdict::Run,
        }
    }

    /// Whether `script` does no more than the file tools could do unasked.
    fn only_reads(&self, script: &Script) -> bool {
        let may_read = |file: &str| self.workspace.resolve(file).is_ok_and(|path| self.reading(&path) == Verdict::Run);
        script.is_plain()
            && script.redirects.iter().all(|redirect| !redirect.writes && redirect.file.literal().is_some_and(may_read))
            && script
                .commands
                .iter()
                .all(|command| commands::files_read_by(command).is_some_and(|files| files.into_iter().all(may_read)))
    }
}

fn ask(reason: &str) -> Verdict {
    Verdict::Ask(reason.into())
}

fn sealed(path: &ResolvedPath) -> Verdict {
    Verdict::Refuse(format!("{} belongs to tenon itself, and no tool may touch it", path.display()))
}
