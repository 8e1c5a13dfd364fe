//! The HTTP clients, each built on first use, and the headers that a server is sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use url::Url;

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Default)]
pub(crate) struct Clients {
    remote: OnceLock<reqwest::Result<Client>>,
    /// Plain HTTP on this machine needs no proxy, and need not wait for certificates to load.
    local: OnceLock<reqwest::Result<Client>>,
}

impl Clients {
    pub fn reaching(&self, url: &Url) -> Result<Client, String> {
        // A redirect elsewhere would take the headers along.
        let within_origin = |attempt: Attempt<'_>| match attempt.previous() {
            [first, more @ ..] if more.len() < 4 && first.origin() == attempt.url().origin() => attempt.follow(),
            _ => attempt.error("it redirects to another site: put that address in its url, if you trust it"),
        };
        let builder =
            Client::builder().connect_timeout(Duration::from_secs(20)).redirect(Policy::custom(within_origin));
        let builder = builder.user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")));
        let client = match (url.scheme(), url.host_str()) {
            ("http", Some("localhost" | "127.0.0.1" | "[::1]")) => {
                self.local.get_or_init(|| builder.no_proxy().tls_certs_only([]).build())
            }
            _ => self.remote.get_or_init(|| builder.build()),
        };
        client.as_ref().cloned().map_err(|error| crate::root_cause(error))
    }
}

pub(crate) fn headers(configured: &BTreeMap<String, String>) -> Result<Headers, String> {
    let header = |(name, value): (&String, &String)| {
        let parsed = name.parse::<HeaderName>().ok().zip(value.trim().parse::<HeaderValue>().ok());
        let (name, mut value) =
            parsed.ok_or_else(|| format!("its header \"{name}\" holds a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    configured.iter().map(header).collect()
}
