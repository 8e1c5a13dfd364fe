//! Turns what the gate protects into a command's view of the machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Access, Confinement, Settings, Survey, git, toolchains};
use crate::gate::{Places, Rules, is_control_name};
use crate::workspace::{Workspace, follow_links};

/// Each costs a mount. More than this is a folder of keys, which one `deny` rule can cover whole.
const MAX_LAYERS: usize = 5_000;

pub(crate) struct Plan<'a> {
    pub workspace: &'a Workspace,
    pub places: &'a Places,
    pub skill_folders: &'a [PathBuf],
    pub rules: &'a Arc<Rules>,
    pub settings: &'a Settings,
    pub read_only: bool,
    pub changes_a_repository: bool,
    pub network: bool,
}

impl Plan<'_> {
    /// Blocks on the disk.
    pub fn confinement(&self, survey: &mut Survey) -> Result<Confinement, String> {
        let (mut draft, cwd) = (Draft::default(), self.workspace.cwd());
        self.open_up(&mut draft);

        let found = survey.protected(self.workspace.roots(), self.rules, |path| self.limit(path))?;
        let named = self.rules.restricted_paths(cwd).filter_map(|path| Some((path.clone(), self.limit(&path)?)));
        let (repositories, others): (Vec<_>, Vec<_>) = found
            .into_iter()
            .chain(named)
            .partition(|(path, access)| path.ends_with(".git") && *access == Access::Read);
        let enclosing = self.workspace.up_to_repository_root().last().map(|root| root.join(".git"));
        repositories.iter().for_each(|(dot_git, _)| self.guard_repository(dot_git, false, &mut draft));
        enclosing.iter().for_each(|dot_git| self.guard_repository(dot_git, true, &mut draft));
        others.into_iter().for_each(|(path, access)| draft.limit(&path, access));
        for root in self.workspace.roots() {
            [".git", ".mcp.json", ".tenon"].iter().for_each(|name| draft.reserve(root.join(name)));
        }

        let Places { sealed, config, user_secrets, .. } = self.places;
        let secrets = user_secrets
            .iter()
            .cloned()
            .chain(toolchains::secrets())
            .filter(|path| !self.rules.allow_reading(path, cwd));
        for path in secrets.chain(sealed.iter().chain([config]).cloned()) {
            draft.limit(&path, Access::Hidden);
            draft.pin_parents(&path);
        }
        let confinement = Confinement { network: self.network, ..draft.finish() };
        match confinement.layers.len() {
            ..MAX_LAYERS => Ok(confinement),
            _ => Err(format!("the workspace has over {MAX_LAYERS} files to protect")),
        }
    }

    fn open_up(&self, draft: &mut Draft) {
        let Self { workspace, places, settings, .. } = self;
        let configured = |names: &[String]| -> Vec<_> {
            names.iter().filter_map(|name| Some(workspace.resolve(name).ok()?.as_named().into())).collect()
        };
        let repository = workspace.up_to_repository_root().last().map(|root| root.to_path_buf());
        // A repository of dotfiles would otherwise lay the whole home open.
        let repository = repository.filter(|root| std::env::home_dir().is_none_or(|home| !home.starts_with(root)));
        // It is often a link into /run.
        let resolver = self.network.then(|| "/etc/resolv.conf".into());
        for path in
            toolchains::readable().into_iter().chain(configured(&settings.read)).chain(repository).chain(resolver)
        {
            draft.set(&path, Access::Read);
        }
        draft.set(&std::env::temp_dir(), Access::Write);
        toolchains::writable().for_each(|folder| draft.set(&folder, Access::Write));
        self.skill_folders.iter().for_each(|folder| draft.set(folder, Access::Read));

        let own = if self.read_only { Access::Read } else { Access::Write };
        let roots =
            workspace.roots().map(Path::to_owned).chain(configured(&settings.write)).chain([places.skills.clone()]);
        roots.for_each(|root| draft.set(&root, own));
        draft.set(&workspace.for_editor(workspace.cwd()), own);
        if places.home != workspace.cwd() {
            draft.limit(&places.home, Access::Hidden);
            draft.pin_parents(&places.home);
        }
    }

    /// The most that a command may do with `path`, if that is less than with its folder.
    fn limit(&self, path: &Path) -> Option<Access> {
        let (rules, cwd) = (self.rules, self.workspace.cwd());
        let is_secret = self.places.is_secret_name(path) && !rules.allow_reading(path, cwd);
        if is_secret || rules.restrict_reading(path, cwd) {
            Some(Access::Hidden)
        } else {
            (path.file_name().is_some_and(is_control_name) || rules.restrict_writing(path, cwd)).then_some(Access::Read)
        }
    }

    /// Only git itself gets to change a repository, and not the parts of it that run programs.
    fn guard_repository(&self, dot_git: &Path, is_own: bool, draft: &mut Draft) {
        let writable =
            self.changes_a_repository && !self.read_only && !self.rules.restrict_writing(dot_git, self.workspace.cwd());
        draft.limit(dot_git, Access::Read);
        // A command can make a `.git` in a subfolder, so where that points is not to be opened up.
        for folder in
            git::folders(dot_git).into_iter().filter(|folder| is_own || folder == dot_git && !dot_git.is_symlink())
        {
            draft.set(&folder, if writable { Access::Write } else { Access::Read });
            for trigger in git::triggers(&folder).into_iter().filter(|_| writable) {
                draft.limit(&trigger, Access::Read);
                draft.pin_parents(&trigger);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Draft {
    layers: BTreeMap<PathBuf, Access>,
    links: Vec<(PathBuf, PathBuf)>,
    reserved: Vec<PathBuf>,
}

impl Draft {
    pub fn set(&mut self, path: &Path, access: Access) {
        let Ok(resolved) = dunce::canonicalize(path) else { return };
        if resolved != path {
            self.links.push((path.into(), resolved.clone()));
        }
        if access != Access::Read || self.access(&resolved) != access {
            self.layers.insert(resolved, access);
        }
    }

    /// Lowers the access to `path`, or reserves it if it does not exist.
    fn limit(&mut self, path: &Path, most: Access) {
        let Ok(resolved) = follow_links(path) else { return };
        if self.access(&resolved) <= most {
            return;
        }
        if resolved.exists() {
            self.layers.insert(resolved, most);
        } else {
            self.reserve(resolved);
        }
    }

    fn reserve(&mut self, path: PathBuf) {
        if self.access(&path) == Access::Write && path.symlink_metadata().is_err() && !self.reserved.contains(&path) {
            self.reserved.push(path);
        }
    }

    /// Keeps `path` where it is. With a folder above it renamed, the next command would find it unprotected.
    fn pin_parents(&mut self, path: &Path) {
        let parents = path.ancestors().skip(1).filter(|parent| self.access(parent) == Access::Write && parent.exists());
        let parents: Vec<_> = parents.map(|parent| (parent.to_owned(), Access::Write)).collect();
        self.layers.extend(parents);
    }

    fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|layer| self.layers.get(layer).copied()).unwrap_or(Access::Hidden)
    }

    pub fn finish(self) -> Confinement {
        Confinement {
            layers: self.layers.into_iter().collect(),
            links: self.links,
            reserved: self.reserved,
            network: false,
        }
    }
}
