//! A plugin as one `.wasm` file: a component with its manifest and descriptor appended as custom sections,
//! so that the host can read both without compiling anything.

use std::borrow::Cow;

use semver::{Version, VersionReq};
use serde::Deserialize;
use tenon_core::gate::Grant;
use tenon_core::plugin::Descriptor;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{BinaryReader, Parser};

use crate::guest::Guest;
use crate::runtime::Runtime;

/// The version of the `tenon:plugin` package in `wit/`.
const API: Version = Version::new(1, 0, 0);
const MANIFEST_SECTION: &str = "tenon:manifest";
const ASSET_SECTION: &str = "tenon:asset:";
const DESCRIPTOR_SECTION: &str = "tenon:descriptor";

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("it is not a WebAssembly component; build it for the target wasm32-wasip2")]
    NotAComponent,
    #[error("it is damaged or cut short ({0})")]
    Damaged(#[from] wasmparser::BinaryReaderError),
    #[error("it is a component but not a packed tenon plugin")]
    NotPacked,
    #[error("its plugin.toml is wrong: {0}")]
    Manifest(String),
    #[error("its description of itself is wrong: {0}")]
    Descriptor(#[from] serde_json::Error),
    #[error("it needs plugin API {0}, and this tenon offers {API}")]
    Api(VersionReq),
    #[error("it does not run: {0}")]
    Run(String),
}

/// `plugin.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: Version,
    #[serde(default)]
    pub description: String,
    api: VersionReq,
    #[serde(default)]
    pub needs: Grant,
    #[serde(default)]
    pub settings: toml::Table,
}

impl Manifest {
    fn parse(source: &[u8]) -> Result<Self, PackageError> {
        let manifest: Self =
            toml::from_slice(source).map_err(|error| PackageError::Manifest(error.message().into()))?;
        let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if !(1..=64).contains(&manifest.name.len()) || !manifest.name.chars().all(legal) {
            return Err(PackageError::Manifest("name must be 1 to 64 lower-case letters, digits, - or _".into()));
        }
        if manifest.api.matches(&API) { Ok(manifest) } else { Err(PackageError::Api(manifest.api)) }
    }
}

pub struct Package {
    pub manifest: Manifest,
    pub descriptor: Descriptor,
    pub(crate) bytes: Cow<'static, [u8]>,
}

impl Package {
    pub fn read(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self, PackageError> {
        let bytes = bytes.into();
        let manifest = Manifest::parse(custom_section(&bytes, MANIFEST_SECTION)?)?;
        let descriptor = serde_json::from_slice(custom_section(&bytes, DESCRIPTOR_SECTION)?)?;
        Ok(Self { manifest, descriptor, bytes })
    }

    pub(crate) fn asset(&self, path: &str) -> Option<&[u8]> {
        custom_section(&self.bytes, &format!("{ASSET_SECTION}{path}")).ok()
    }
}

/// The last top-level custom section called `name`. Sections are stepped over, not parsed.
fn custom_section<'a>(component: &'a [u8], name: &str) -> Result<&'a [u8], PackageError> {
    if !Parser::is_component(component) {
        return Err(PackageError::NotAComponent);
    }
    let (mut reader, mut found) = (BinaryReader::new(component, 0), None);
    reader.read_bytes(8)?;
    while !reader.eof() {
        let (id, mut section) = (reader.read_u8()?, reader.read_reader()?);
        if id == 0 && section.read_string()? == name {
            found = Some(section.read_bytes(section.bytes_remaining())?);
        }
    }
    found.ok_or(PackageError::NotPacked)
}

/// Makes a package of a freshly built component, asking it once to describe itself.
pub async fn pack(mut component: Vec<u8>, manifest: &str) -> Result<Vec<u8>, PackageError> {
    Manifest::parse(manifest.as_bytes())?;
    if !Parser::is_component(&component) {
        return Err(PackageError::NotAComponent);
    }
    let failed = |error: wasmtime::Error| PackageError::Run(format!("{error:#}"));
    let runtime = Runtime::new().map_err(failed)?;
    let compiled = wasmtime::component::Component::new(&runtime.engine, &component).map_err(failed)?;
    let descriptor =
        Guest::new(runtime, &compiled, None).map_err(failed)?.describe().await.map_err(PackageError::Run)?;
    serde_json::from_str::<Descriptor>(&descriptor)?;
    for (name, text) in [(MANIFEST_SECTION, manifest), (DESCRIPTOR_SECTION, &descriptor)] {
        CustomSection { name: name.into(), data: text.as_bytes().into() }.append_to_component(&mut component);
    }
    Ok(component)
}
