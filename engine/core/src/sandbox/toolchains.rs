//! What a command may read beyond the workspace: the system, and the user's compilers and packages.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

#[rustfmt::skip]
pub(super) const SYSTEM: &[&str] = &[
    "/bin", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/nix", "/opt", "/sbin", "/snap", "/sys", "/usr",
    "/home/linuxbrew", "/run/current-system", "/var/cache/fontconfig", "/var/lib/dpkg", "/var/lib/rpm",
    "/Applications", "/Library", "/System", "/var/db", "/var/select",
];
pub(super) const SYSTEM_SECRETS: &[&str] = &[
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/Library/Keychains",
];

#[rustfmt::skip]
const IN_USER_HOME: &[&str] = &[
    ".asdf", ".bun", ".cabal", ".cache/ms-playwright", ".cache/node", ".cache/pypoetry", ".cargo", ".conda",
    ".config/git", ".config/go", ".config/mise", ".deno", ".dotnet", ".gem", ".ghcup", ".gitconfig", ".gitignore",
    ".gitignore_global", ".gradle", ".local/bin", ".local/lib", ".local/share/fnm", ".local/share/mise",
    ".local/share/pipx", ".local/share/pnpm", ".local/share/uv", ".local/share/virtualenvs", ".m2", ".nix-profile",
    ".nuget/packages", ".nvm", ".opam", ".pyenv", ".rbenv", ".rustup", ".sdkman", ".tool-versions", ".virtualenvs",
    ".volta", "anaconda3", "go/bin", "go/pkg", "micromamba", "miniconda3", "miniforge3",
];
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "ANDROID_HOME", "CARGO_HOME", "CONDA_PREFIX", "GOMODCACHE", "GOROOT", "JAVA_HOME", "NVM_DIR", "PYENV_ROOT",
    "RUSTUP_HOME", "SSL_CERT_FILE", "VIRTUAL_ENV",
];

/// Not all of these exist.
pub(super) fn readable() -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let mut paths: Vec<_> =
        SYSTEM.iter().map(PathBuf::from).chain(IN_USER_HOME.iter().map(|name| home.join(name))).collect();
    paths.extend(VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from));
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        // Programs keep their libraries and their environment's marker beside their `bin`.
        let beside = ["lib", "libexec", "include", "pyvenv.cfg"].map(|name| folder.with_file_name(name));
        paths.extend(beside.into_iter().filter(|_| folder.ends_with("bin")));
        paths.push(folder);
    }
    paths.retain(|path| path.is_absolute() && !home.starts_with(path));
    paths
}

/// Build folders that the user has moved out of the workspace.
pub(super) fn writable() -> impl Iterator<Item = PathBuf> {
    static CONFIGURED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))?;
        let config: toml::Table = std::fs::read_to_string(home.join("config.toml")).ok()?.parse().ok()?;
        Some(home.parent()?.join(config.get("build")?.get("target-dir")?.as_str()?))
    });
    // That file may lie in a workspace, so it counts only for a folder that cargo has built in.
    let is_in_use = |folder: &PathBuf| folder.join(".rustc_info.json").is_file();
    let named = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"].into_iter().find_map(env::var_os).map(PathBuf::from);
    named.or_else(|| CONFIGURED.clone().filter(is_in_use)).into_iter().filter(|path| path.is_absolute())
}

/// Secrets among what is readable, wherever the variables put it.
pub(super) fn secrets() -> impl Iterator<Item = PathBuf> {
    let cargo_homes =
        env::var_os("CARGO_HOME").map(PathBuf::from).into_iter().chain(env::home_dir().map(|home| home.join(".cargo")));
    let tokens = cargo_homes.flat_map(|home| ["credentials", "credentials.toml"].map(|name| home.join(name)));
    SYSTEM_SECRETS.iter().map(PathBuf::from).chain(tokens)
}
