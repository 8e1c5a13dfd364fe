//! Keeps compiled components on disk, so that each is compiled once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use tenon_core::{Home, text};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Blocks for as long as compiling takes. A cache that cannot be read or written only costs time.
pub(crate) fn load_or_compile(engine: &Engine, folder: &Path, wasm: &[u8]) -> wasmtime::Result<Component> {
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    let file = folder.join(format!("{}-{:016x}.cwasm", text::digest(wasm), compatibility.finish()));
    if let Ok(component) = load(engine, &file) {
        return Ok(component);
    }
    let component = Component::new(engine, wasm)?;
    if let Err(error) = Home::save(&file, &component.serialize()?) {
        tracing::warn!(file = %file.display(), %error, "cannot cache a compiled plugin");
    }
    Ok(component)
}

#[expect(unsafe_code, reason = "wasmtime cannot check native code")]
fn load(engine: &Engine, file: &Path) -> wasmtime::Result<Component> {
    // SAFETY: the file is our own compiler's output. The gate keeps tools out of the cache, no package can bring
    // such a file, and files there are replaced by renaming, never changed while they are mapped.
    unsafe { Component::deserialize_file(engine, file) }
}
