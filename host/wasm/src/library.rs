//! Gathers the bundled plugins and those in the home into a registry.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::{fs, thread};

use tenon_core::gate::Grant;
use tenon_core::plugin::{Loaded, Plugins};
use tenon_core::project::Project;
use tenon_core::{Home, Plugin};

use crate::Package;
use crate::plugin::{Compiler, WasmPlugin};

/// Built from `plugins/` by `cargo xtask plugins`.
const BUNDLED: [&[u8]; 4] = [
    include_bytes!("../bundled/files.wasm"),
    include_bytes!("../bundled/shell.wasm"),
    include_bytes!("../bundled/workflow.wasm"),
    include_bytes!("../bundled/web.wasm"),
];

pub struct Library {
    home: Home,
    loaded: OnceLock<(Vec<WasmPlugin>, Vec<String>)>,
    warmed: Once,
}

impl Library {
    pub fn new(home: Home) -> Self {
        Self { home, loaded: OnceLock::new(), warmed: Once::new() }
    }

    fn read_all(&self) -> (Vec<WasmPlugin>, Vec<String>) {
        let (compiler, mut problems) = (Compiler::new(self.home.cache().join("compiled")), vec![]);
        let mut plugins: Vec<WasmPlugin> = vec![];
        // This first grant is all that sets a bundled plugin apart.
        for bytes in BUNDLED {
            match Package::read(bytes) {
                Ok(package) => {
                    let grant = package.manifest.needs.clone();
                    plugins.push(WasmPlugin::new(package, grant, compiler.clone()));
                }
                Err(error) => problems.push(format!("A bundled plugin is left out: {error}.")),
            }
        }
        let mut files: Vec<_> =
            fs::read_dir(self.home.plugins()).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        files.sort();
        for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "wasm")) {
            match read_package(file, &plugins) {
                Ok(package) => plugins.push(WasmPlugin::new(package, Grant::default(), compiler.clone())),
                Err(error) => problems.push(format!("Plugin {} is left out: {error}.", file.display())),
            }
        }
        (plugins, problems)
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
    fn load(&self, _: &Project) -> Loaded {
        let (plugins, problems) = self.loaded.get_or_init(|| self.read_all());
        Loaded {
            plugins: plugins.iter().map(|plugin| Arc::new(plugin.clone()) as _).collect(),
            problems: problems.clone(),
        }
    }

    /// The model takes a while to call its first tool, which is time enough to get ready for it.
    fn warm_up(&self, _: &Project) {
        self.warmed.call_once(|| {
            let plugins = self.loaded.get_or_init(|| self.read_all()).0.clone();
            thread::spawn(move || plugins.iter().filter(|plugin| plugin.compile().is_ok()).count());
        });
    }

    fn sources(&self) -> Vec<PathBuf> {
        vec![self.home.plugins()]
    }

    fn report(&self, project: &Project) -> String {
        let Loaded { plugins, problems } = self.load(project);
        let plugins =
            plugins.iter().map(|plugin| format!("{}: may {}", plugin.name(), plugin.grant().lines().join(", ")));
        plugins.chain(problems).map(|line| format!("- {line}\n")).collect()
    }
}
