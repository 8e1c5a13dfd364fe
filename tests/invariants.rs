//! The invariants of docs/architecture.md, as far as a test can hold them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The folder of each library crate.
fn libraries() -> Vec<PathBuf> {
    let folders = ["engine", "host"].into_iter().flat_map(|layer| fs::read_dir(Path::new(ROOT).join(layer)).unwrap());
    folders.map(|entry| entry.unwrap().path()).filter(|folder| folder.join("Cargo.toml").exists()).collect()
}

/// Each Rust file under `folder`, without its tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        None if path.is_dir() => sources(&path),
        Some(extension) if extension == "rs" && !path.ends_with("tests.rs") => {
            let source = fs::read_to_string(&path).unwrap();
            vec![(path, source.split("#[cfg(test)]").next().unwrap().into())]
        }
        _ => vec![],
    };
    entries.flat_map(read).collect()
}

#[track_caller]
fn assert_absent(folders: &[PathBuf], banned: &[impl AsRef<str>]) {
    for (path, source) in folders.iter().flat_map(|folder| sources(folder)) {
        for text in banned.iter().map(AsRef::as_ref) {
            assert!(!source.contains(text), "{} has {text}", path.display());
        }
    }
}

#[test]
fn dependencies_point_inward() {
    for folder in libraries() {
        let manifest: toml::Table = fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
        for name in manifest["dependencies"].as_table().unwrap().keys() {
            assert!(!name.starts_with("tenon-") || name == "tenon-core", "{} uses {name}", folder.display());
            assert!(!name.starts_with("wasmtime") || folder.ends_with("host/wasm"), "{} uses {name}", folder.display());
            assert!(!folder.ends_with("core") || !["reqwest", "rmcp"].contains(&name.as_str()), "core uses {name}");
        }
    }
}

#[test]
fn no_library_knows_a_tool_by_name() {
    let request = World::new().turn([]).1.last_request();
    let names = request["tools"].items().iter().map(|tool| tool["function"]["name"].text());
    let comparisons: Vec<_> =
        names.flat_map(|name| [format!("name == \"{name}\""), format!("tool(\"{name}\"")]).collect();
    assert!(!comparisons.is_empty());
    assert_absent(&libraries(), &comparisons);
    assert_absent(&libraries(), &["old_string", "replace_all", "\"grep\" =>", "\"edit\" =>"]);
}

#[test]
fn nothing_asks_whether_a_plugin_is_bundled() {
    assert_absent(&libraries(), &["is_builtin", "is_bundled"]);
}

#[test]
fn the_imports_reach_nothing_but_through_the_gate() {
    let imports = sources(&Path::new(ROOT).join("host/wasm/src")).into_iter();
    let imports: Vec<_> = imports.filter(|(path, _)| path.to_string_lossy().contains("imports")).collect();
    assert!(!imports.is_empty());
    for (_, source) in imports {
        ["std::fs", "std::process", "std::net", "tokio::", "reqwest"]
            .iter()
            .for_each(|path| assert_lacks(&source, path));
    }
}

#[test]
fn start_up_compiles_nothing_and_opens_no_connection() {
    let (world, model) = (World::cold(), Model::start([]));
    let editor = world.editor(&model);
    std::thread::sleep(std::time::Duration::from_millis(300));
    if cfg!(target_os = "linux") {
        let threads = fs::read_dir(format!("/proc/{}/task", editor.pid())).unwrap();
        let mut names =
            threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("comm")).unwrap_or_default());
        assert!(!names.any(|name| name.starts_with("epoch")), "the component runtime has been started");
    }
    editor.hang_up();
    assert!(!world.has(&world.home("cache/compiled")) && model.server.requests().is_empty());
}

#[test]
fn no_library_prints() {
    assert_absent(&libraries(), &["println!", "print!(", "dbg!"]);
}

#[test]
fn no_queue_is_unbounded() {
    assert_absent(&libraries(), &["unbounded"]);
}
