//! Builds the guest code into the `.wasm` files that are committed, so that building tenon needs no wasm target.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tenon_core::text;

use crate::root;

/// Each plugin's folder under `plugins/`, and the folder that its package goes to.
const PACKAGES: &[(&str, &str)] = &[
    ("files", "host/wasm/bundled"),
    ("shell", "host/wasm/bundled"),
    ("web", "host/wasm/bundled"),
    ("workflow", "host/wasm/bundled"),
    ("examples/check-after-edit", "tests/fixtures"),
    ("examples/secret-guard", "tests/fixtures"),
    ("fixtures/misbehaving", "tests/fixtures"),
];
const DIGEST_FILE: &str = "host/wasm/bundled/sources.sha256";

pub async fn rebuild() -> Result<()> {
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from);
    let target = std::path::absolute(target)?;
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    // Panic messages hold source paths, which should not depend on who built the file.
    let registries = fs::read_dir(cargo_home.unwrap_or_default().join("registry/src")).into_iter().flatten().flatten();
    let remaps: Vec<_> =
        registries.map(|folder| format!("--remap-path-prefix={}=crates", folder.path().display())).collect();
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--target", "wasm32-wasip2", "--target-dir"])
        .arg(&target)
        .env("CARGO_ENCODED_RUSTFLAGS", remaps.join("\x1f"))
        .current_dir(root().join("plugins"))
        .status()?;
    ensure!(built.success(), "the build failed; if the target is missing, run: rustup target add wasm32-wasip2");

    for &(source, destination) in PACKAGES {
        let name = source.rsplit('/').next().unwrap_or(source);
        let component = fs::read(target.join(format!("wasm32-wasip2/release/{}.wasm", name.replace('-', "_"))))?;
        let manifest = fs::read_to_string(root().join("plugins").join(source).join("plugin.toml"))?;
        let package = tenon_wasm::pack(component, &manifest).await.with_context(|| format!("cannot pack {name}"))?;
        let file = Path::new(destination).join(name).with_extension("wasm");
        // An untouched file spares a rebuild of everything that includes it.
        if fs::read(root().join(&file)).ok().as_ref() != Some(&package) {
            fs::write(root().join(&file), &package)?;
        }
        println!("{}: {} kB", file.display(), package.len() / 1000);
    }
    Ok(fs::write(root().join(DIGEST_FILE), sources_digest()? + "\n")?)
}

/// Over the names and content of all that goes into the packages, whatever line endings git checked out.
fn sources_digest() -> Result<String> {
    let mut listing = String::new();
    let mut walk = ignore::WalkBuilder::new(root().join("plugins"));
    walk.add(root().join("wit")).filter_entry(|entry| entry.file_name() != "target").sort_by_file_name(Ord::cmp);
    for entry in walk.parents(false).git_global(false).build() {
        let path = entry?.into_path();
        if path
            .extension()
            .is_some_and(|extension| ["rs", "toml", "lock", "wit", "md"].iter().any(|known| extension == *known))
        {
            let name = path.strip_prefix(root())?.to_string_lossy().replace('\\', "/");
            listing += &format!("{name} {}\n", text::digest(fs::read_to_string(&path)?.replace("\r\n", "\n")));
        }
    }
    Ok(text::digest(listing))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_packages_match_their_sources() {
        let committed = fs::read_to_string(root().join(DIGEST_FILE)).unwrap();
        assert_eq!(committed.trim(), sources_digest().unwrap(), "plugins/ or wit/ changed: run `cargo xtask plugins`");
    }

    #[test]
    fn the_bundled_packages_stay_under_three_megabytes() {
        let files = fs::read_dir(root().join("host/wasm/bundled")).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 3_000_000);
    }
}
