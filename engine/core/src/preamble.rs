//! Writes the system prompt: tenon's own rules, then the workspace and its instruction files.

use std::fmt::Write;
use std::path::Path;

use crate::gate::Places;
use crate::workspace::Workspace;
use crate::{Home, process, text};

const RULES: &str = include_str!("preamble.md");
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;

/// The date is that of the session's start, since a moving clock would defeat provider caches.
pub(crate) fn system(surroundings: &str) -> String {
    let today = jiff::Timestamp::now().strftime("%F");
    format!(
        "{RULES}\nDate: {today}. System: {}. Shell: {}.\n{surroundings}",
        std::env::consts::OS,
        process::shell().name
    )
}

pub(crate) struct Surroundings {
    pub text: String,
    /// Instruction files that were left out or shortened, for the user.
    pub problems: Vec<String>,
}

/// Where the agent works, and the instructions that apply there, the most specific last.
pub(crate) fn surroundings(home: &Home, workspace: &Workspace, places: &Places) -> Surroundings {
    let mut found = Surroundings { text: format!("Workspace: {}\n", workspace.cwd().display()), problems: vec![] };
    found.take_in(home.path(), |_| true);
    let folders = workspace.up_to_repository_root();
    for folder in folders.iter().rev() {
        // A cloned repository could link its instructions to any file of the user's.
        found.take_in(folder, |file| folders.iter().any(|folder| file.starts_with(folder)) && !places.is_hidden(file));
    }
    found
}

impl Surroundings {
    fn take_in(&mut self, folder: &Path, may_read: impl Fn(&Path) -> bool) {
        let Some(file) = ["AGENTS.md", "CLAUDE.md"].iter().map(|name| folder.join(name)).find(|file| file.is_file())
        else {
            return;
        };
        let shown = file.display();
        if !dunce::canonicalize(&file).is_ok_and(|target| may_read(&target)) {
            return self.problems.push(format!("{shown} is left out: it links to a secret or out of the repository."));
        }
        match text::read(&file) {
            Err(error) => self.problems.push(format!("{shown} is left out: {error}.")),
            Ok(instructions) => {
                let instructions = instructions.unwrap_or_default().replace("\r\n", "\n");
                if instructions.len() > MAX_INSTRUCTION_BYTES {
                    self.problems.push(format!("{shown} is over 32 kB, so the model gets only its start and end."));
                }
                let instructions = text::shorten(instructions.trim(), MAX_INSTRUCTION_BYTES);
                let _ = write!(self.text, "\nInstructions from {shown}:\n{instructions}\n");
            }
        }
    }
}
