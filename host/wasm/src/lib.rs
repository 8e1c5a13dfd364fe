//! Runs plugins as WebAssembly components: packages, the compile cache, limits, and the bundled plugins.

mod cache;
mod guest;
mod imports;
mod library;
mod log;
mod package;
mod plugin;
mod runtime;

pub use library::Library;
pub use package::{Package, PackageError, pack};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        imports: { default: async },
        exports: { default: async },
    });
}
