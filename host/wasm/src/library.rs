//! Gathers the bundled plugins and those in the home into a registry.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fs, thread};

use tenon_core::gate::Grant;
use tenon_core::plugin::{Plugins, Registry};
use tenon_core::{Home, Plugin};

use crate::Package;
use crate::plugin::{Compiler, WasmPlugin};

/// Built from `plugins/` by `cargo xtask plugins`.
const BUNDLED: [&[u8]; 2] = [include_bytes!("../bundled/files.wasm"), include_bytes!("../bundled/shell.wasm")];

pub struct Library {
    home: Home,
    registry: OnceLock<Arc<Registry>>,
}

impl Library {
    pub fn new(home: Home) -> Self {
        Self { home, registry: OnceLock::new() }
    }

    fn load(&self) -> Arc<Registry> {
        let (compiler, mut registry) = (Compiler::new(self.home.cache().join("compiled")), Registry::default());
        let mut plugins: Vec<WasmPlugin> = vec![];
        // This first grant is all that sets a bundled plugin apart.
        for bytes in BUNDLED {
            match Package::read(bytes) {
                Ok(package) => {
                    let grant = package.manifest.needs.clone();
                    plugins.push(WasmPlugin::new(package, grant, compiler.clone()));
                }
                Err(error) => registry.problems.push(format!("A bundled plugin is left out: {error}.")),
            }
        }
        let mut files: Vec<_> =
            fs::read_dir(self.home.plugins()).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        files.sort();
        for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "wasm")) {
            match read_package(file, &plugins) {
                Ok(package) => plugins.push(WasmPlugin::new(package, Grant::default(), compiler.clone())),
                Err(error) => registry.problems.push(format!("Plugin {} is left out: {error}.", file.display())),
            }
        }
        plugins.iter().for_each(|plugin| registry.add(Arc::new(plugin.clone())));
        // The model takes a while to call its first tool, which is time enough to get ready for it.
        thread::spawn(move || plugins.iter().filter(|plugin| plugin.compile().is_ok()).count());
        Arc::new(registry)
    }
}

fn read_package(file: &Path, loaded: &[WasmPlugin]) -> Result<Package, Box<dyn std::error::Error>> {
    let package = Package::read(fs::read(file)?)?;
    match loaded.iter().find(|other| other.name() == package.manifest.name) {
        Some(other) => Err(format!("there is already a plugin called \"{}\"", other.name()).into()),
        None => Ok(package),
    }
}

impl Plugins for Library {
    fn registry(&self) -> Arc<Registry> {
        self.registry.get_or_init(|| self.load()).clone()
    }
}
