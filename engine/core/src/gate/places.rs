//! Says what kind of place a path is.

use std::path::{Path, PathBuf};

use crate::Home;
use crate::workspace::{Workspace, follow_links};

/// Files, and folders in the user's home, that usually hold secrets.
#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    ".env", ".envrc", ".git-credentials", ".netrc", ".pgpass", ".pypirc", "id_dsa", "id_ecdsa", "id_ecdsa_sk",
    "id_ed25519", "id_ed25519_sk", "id_rsa",
];
const SECRET_ENDINGS: &[&str] = &[".env", ".jks", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk"];
const TEMPLATE_ENDINGS: &[&str] = &[".dist", ".example", ".sample", ".template"];
#[rustfmt::skip]
const SECRETS_IN_USER_HOME: &[&str] = &[
    ".aws", ".azure", ".cargo/credentials.toml", ".config/gcloud", ".config/gh", ".docker/config.json", ".gnupg",
    ".config/git/credentials", ".gradle/gradle.properties", ".kube", ".m2/settings.xml", ".npmrc", ".ssh",
];
const LINKABLE_CONTROLS: &[&str] = &[".git", ".git/config", ".git/hooks", ".mcp.json", ".tenon", ".tenon/config.toml"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// Tenon's own secrets and authority.
    Sealed,
    HomeConfig,
    /// `.git`, `.tenon` and `.mcp.json`, whose content can make programs run.
    Control,
    /// The workspace, the temp folder and the home's skills.
    Open,
    Outside,
}

/// Every path in here has its links resolved, as have the paths it is asked about.
pub(crate) struct Places {
    pub sealed: Vec<PathBuf>,
    pub config: PathBuf,
    pub home: PathBuf,
    pub skills: PathBuf,
    pub user_secrets: Vec<PathBuf>,
    /// Where the workspace's control files really are, for those that are links.
    pub linked_controls: Vec<PathBuf>,
    /// The workspace's roots, then the temp folder.
    open: Vec<PathBuf>,
}

impl Places {
    pub fn new(home: &Home, workspace: &Workspace) -> Self {
        let resolve = |path: PathBuf| follow_links(&path).unwrap_or(path);
        let in_user_home = |name| Some(resolve(std::env::home_dir()?.join(name)));
        let temp = resolve(std::env::temp_dir());
        let controls = workspace.roots().flat_map(|root| LINKABLE_CONTROLS.iter().map(|name| root.join(name)));
        Self {
            linked_controls: controls.filter(|path| path.is_symlink()).map(resolve).collect(),
            sealed: Home::SEALED.iter().map(|name| resolve(home.path().join(name))).collect(),
            config: resolve(home.config()),
            home: resolve(home.path().into()),
            skills: resolve(home.skills()),
            open: workspace.roots().map(Path::to_owned).chain([temp]).collect(),
            user_secrets: SECRETS_IN_USER_HOME.iter().filter_map(in_user_home).collect(),
        }
    }

    pub fn of(&self, path: &Path) -> Place {
        let root = self.open.iter().find(|root| path.starts_with(root));
        if self.is_sealed(path) {
            Place::Sealed
        } else if within(path, &self.config) {
            Place::HomeConfig
        } else if path.starts_with(&self.skills) {
            Place::Open
        } else if within(path, &self.home)
            && root.is_none_or(|root| !root.starts_with(&self.home) || *root == self.home)
        {
            // The rest of the home instructs every later session, wherever the home happens to lie.
            Place::Outside
        } else if let Some(inside) = root.and_then(|root| path.strip_prefix(root).ok()) {
            let is_linked = self.linked_controls.iter().any(|control| within(path, control));
            if is_linked || inside.iter().any(is_control_name) { Place::Control } else { Place::Open }
        } else {
            Place::Outside
        }
    }

    fn is_sealed(&self, path: &Path) -> bool {
        // Tenon's own environment and memory hold the provider keys.
        let is_process_secret = path.starts_with("/proc") && (path.ends_with("environ") || path.ends_with("mem"));
        is_process_secret || self.sealed.iter().any(|sealed| within(path, sealed))
    }

    pub fn holds_secrets(&self, path: &Path) -> bool {
        self.is_secret_name(path) || self.user_secrets.iter().any(|place| within(path, place))
    }

    pub fn is_secret_name(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let by_name = SECRET_NAMES.contains(&&*name) || ends(SECRET_ENDINGS) || name.starts_with(".env.");
        // A folder called `.env` is a Python environment.
        by_name && !ends(TEMPLATE_ENDINGS) && !path.is_dir()
    }

    /// Whether the content of `path` must never be picked up in passing.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.is_sealed(path) || within(path, &self.config) || self.holds_secrets(path)
    }
}

pub(crate) fn is_control_name(name: &std::ffi::OsStr) -> bool {
    [".git", ".mcp.json", ".tenon"].iter().any(|control| name.eq_ignore_ascii_case(control))
}

/// `starts_with`, but blind to case, as the file systems of macOS and Windows are.
fn within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    path.split_at_checked(folder.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(folder) && rest.first().is_none_or(|&next| std::path::is_separator(next.into()))
    })
}
