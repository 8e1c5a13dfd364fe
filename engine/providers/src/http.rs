//! The HTTP clients, each built on first use.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;
use reqwest::redirect::Policy;
use tenon_core::model::{Fault, ModelError};
use url::{Host, Url};

use crate::failure::root_cause;

#[derive(Default)]
pub(crate) struct Http {
    /// With the system's certificates and proxy.
    general: OnceLock<Result<Client, String>>,
    /// For plain HTTP on this machine, which needs neither and so does not wait for certificates to load.
    loopback: OnceLock<Result<Client, String>>,
}

impl Http {
    pub fn client_for(&self, url: &Url) -> Result<&Client, ModelError> {
        let builder = || {
            Client::builder()
                .user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(Duration::from_secs(20))
                // A redirect would carry the key to wherever it points.
                .redirect(Policy::none())
        };
        let client = match url.scheme() == "http" && is_loopback(url) {
            true => self
                .loopback
                .get_or_init(|| builder().no_proxy().tls_certs_only([]).build().map_err(|e| root_cause(&e))),
            false => self.general.get_or_init(|| builder().build().map_err(|error| root_cause(&error))),
        };
        client.as_ref().map_err(|error| ModelError::new(Fault::Rejected, format!("Cannot set up HTTP: {error}.")))
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
