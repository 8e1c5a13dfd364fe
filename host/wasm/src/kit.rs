//! The sources that `tenon plugin new` and `eject` hand out: SDKs, templates, the WIT and the bundled plugins.
//!
//! They lie outside this crate, so `cargo xtask plugins` packs them as the assets of an empty component.

use crate::sections::{self, ASSET, Sections};

const KIT: &[u8] = include_bytes!("../bundled/kit.wasm");

/// The files below a folder of the repository, by their path in there.
pub fn files(folder: &str) -> Vec<(&'static str, &'static [u8])> {
    let all = Sections::read(KIT).into_iter().flat_map(Sections::assets);
    all.filter_map(|(path, data)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, data))).collect()
}

pub fn pack<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut kit = wasm_encoder::Component::new().finish();
    files.into_iter().for_each(|(path, data)| sections::append(&mut kit, &format!("{ASSET}{path}"), data));
    kit
}
