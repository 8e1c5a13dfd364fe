//! Where a plugin is installed from, and getting it from there.

use std::fmt;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{Stream, StreamExt};
use oci_client::Reference;
use reqwest::redirect::Policy;
use tenon_wasm::Package;
use url::{Host, Url};

pub const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

pub enum Source {
    Folder(PathBuf),
    File(PathBuf),
    Url(Url),
    /// Without a tag, it stands for the highest version.
    Oci(Reference),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        let path = Path::new(text);
        let starts_with_a_host = text.split_once('/').is_some_and(|(host, _)| {
            !host.starts_with('.') && (host.contains(['.', ':']) || host == "localhost") && !text.ends_with(".wasm")
        });
        if path.exists() {
            let path = dunce::canonicalize(path)?;
            Ok(if path.is_dir() { Self::Folder(path) } else { Self::File(path) })
        } else if text.starts_with("https://") || text.starts_with("http://") {
            let url = text.parse().with_context(|| format!("{text} is not a URL"))?;
            ensure!(is_safe(&url), "anyone on the way could change a download over http: use https");
            Ok(Self::Url(url))
        } else if starts_with_a_host && !path.is_absolute() {
            super::oci::parse(text.trim_start_matches("oci://")).map(Self::Oci)
        } else {
            bail!("there is no {text}: give a folder, a .wasm file, an https:// URL or oci://REGISTRY/NAME")
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) | Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

pub async fn download(url: &Url) -> Result<Vec<u8>> {
    let redirects = Policy::custom(|next| match next.previous().len() {
        _ if !is_safe(next.url()) => next.error("it redirects from https to http"),
        MAX_REDIRECTS.. => next.error("it redirects too often"),
        _ => next.follow(),
    });
    let client = reqwest::Client::builder().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE);
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    let response = client.build()?.get(url.clone()).send().await?.error_for_status()?;
    receive(response.content_length(), response.bytes_stream()).await
}

/// Gathers a download, and shows its progress.
pub async fn receive<E: Into<anyhow::Error>>(
    length: Option<u64>,
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>, E>>,
) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (std::pin::pin!(chunks), vec![]);
    let total = length.map(|length| format!(" of {} kB", length / 1000)).unwrap_or_default();
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(chunk.map_err(Into::into)?.as_ref());
        ensure!(length.unwrap_or(0).max(bytes.len() as u64) <= Package::MAX_BYTES, "a plugin may take 256 MiB at most");
        if io::stderr().is_terminal() {
            eprint!("Downloaded {} kB{total}\r", bytes.len() / 1000);
        }
    }
    eprintln!("Downloaded {} kB{total}", bytes.len() / 1000);
    Ok(bytes)
}
