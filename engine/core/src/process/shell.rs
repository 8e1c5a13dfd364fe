//! Chooses the shell, and the environment in which nothing waits for a person.

use std::path::PathBuf;
use std::sync::LazyLock;

/// Pagers print straight through, and editors and password prompts fail instead of waiting.
pub(super) const UNATTENDED: [(&str, &str); 10] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

/// A confined command cannot write the user's caches, and should not: what runs outside the sandbox trusts them.
pub(super) fn caches_in_temp() -> [(&'static str, PathBuf); 3] {
    let user = crate::text::digest(std::env::home_dir().unwrap_or_default().as_os_str().as_encoded_bytes());
    let cache = std::env::temp_dir().join(format!("tenon-cache-{}", &user[..8]));
    [("GOCACHE", cache.join("go-build")), ("npm_config_cache", cache.join("npm")), ("XDG_CACHE_HOME", cache)]
}

pub(crate) struct Shell {
    pub name: &'static str,
    program: PathBuf,
    options: &'static [&'static str],
}

impl Shell {
    pub(super) fn argv(&self, line: &str) -> Vec<String> {
        let program = self.program.to_string_lossy();
        [&[&*program], self.options, &[line]].concat().into_iter().map(str::to_owned).collect()
    }
}

pub(crate) fn shell() -> &'static Shell {
    static SHELL: LazyLock<Shell> = LazyLock::new(|| {
        let on_path = |name| {
            let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
            folders.iter().map(|folder| folder.join(name)).find(|file| file.is_absolute() && file.is_file())
        };
        if cfg!(windows) {
            // The `bash.exe` on PATH is usually WSL's, so go by where Git is.
            let git_bash = on_path("git.exe").and_then(|git| Some(git.parent()?.parent()?.join("bin/bash.exe")));
            match git_bash.filter(|bash| bash.is_file()) {
                Some(program) => Shell { name: "Git Bash", program, options: &["-c"] },
                None => Shell {
                    name: "PowerShell",
                    program: "powershell.exe".into(),
                    options: &["-NoProfile", "-NonInteractive", "-Command"],
                },
            }
        } else {
            match on_path("bash") {
                Some(program) => Shell { name: "bash", program, options: &["-c"] },
                None => Shell { name: "sh", program: "/bin/sh".into(), options: &["-c"] },
            }
        }
    });
    &SHELL
}
