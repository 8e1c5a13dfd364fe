//! HTTP on a plugin's behalf. Every hop of a redirect passes the gate, and a secret goes to its own origin only.

use url::Url;

use super::Call;
use crate::EffectError;
use crate::gate::Effect;
use crate::web::{MAX_BODY_BYTES, Request, Response};

const MAX_REDIRECTS: usize = 5;
const WITHHELD: &str = "[secret withheld]";

impl Call {
    /// `secret` names one of the plugin's slots.
    pub async fn send(&self, mut request: Request, secret: Option<&str>) -> Result<Response, EffectError> {
        request.method.make_ascii_uppercase();
        // With a Host of its own choosing, a plugin could reach another site behind the same address.
        request.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("host"));
        if request.body.len() > MAX_BODY_BYTES {
            return Err(EffectError::Invalid("a request's body is at most 8 MiB".into()));
        }
        let secret = secret.map(|slot| self.plugin.secret(slot)).transpose().map_err(EffectError::Denied)?;
        if let Some(secret) = secret.as_ref().filter(|secret| secret.origin != request.url.origin()) {
            return Err(EffectError::Denied(format!(
                "Refused: this secret goes to {} only.",
                secret.origin.ascii_serialization()
            )));
        }
        let mut secret_header =
            secret.as_ref().map(|secret| (secret.header.clone(), format!("{}{}", secret.prefix, secret.value)));
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.hop(request.clone(), secret_header.take()).await?;
            secret.iter().for_each(|secret| withhold(&mut response, &secret.value));
            let location = response
                .headers
                .iter()
                .find(|(name, _)| name == "location")
                .filter(|_| matches!(response.status, 301..=303 | 307 | 308));
            let Some((_, location)) = location else { return Ok(response) };
            let next = request
                .url
                .join(location)
                .map_err(|error| EffectError::Failed(format!("{} redirects to no URL: {error}", request.url)))?;
            if next.origin() != request.url.origin() {
                request.headers.retain(|(name, _)| name.eq_ignore_ascii_case("accept"));
            }
            if response.status < 307 && request.method != "HEAD" {
                (request.method, request.body) = ("GET".into(), vec![]);
            }
            request.url = next;
        }
        Err(EffectError::Failed(format!("it was redirected more than {MAX_REDIRECTS} times")))
    }

    async fn hop(
        &self,
        mut request: Request,
        secret_header: Option<(String, String)>,
    ) -> Result<Response, EffectError> {
        let url: &Url = &request.url.clone();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(EffectError::Invalid(format!("{url} is not an http or https URL")));
        }
        self.clear(&[Effect::Http { method: &request.method, url }], |_| {}).await?;
        if let Some((name, value)) = secret_header {
            request.headers.retain(|(own, _)| !own.eq_ignore_ascii_case(&name));
            request.headers.push((name, value));
        }
        // A yes to a public name is no yes to a private address behind it, so only the configured rules count.
        let is_named = self.as_caller().iter().all(|plugin| plugin.grant().names(url));
        let may_be_private = is_named || self.turn.scope.config.permissions.name(url);
        let response = self.off_the_clock(self.session().engine.web.send(request, may_be_private)).await;
        response.map_err(|cause| EffectError::Failed(format!("Cannot fetch {url}: {cause}.")))
    }
}

fn withhold(response: &mut Response, secret: &str) {
    response.headers.iter_mut().for_each(|(_, value)| *value = value.replace(secret, WITHHELD));
    let pieces = response
        .body
        .utf8_chunks()
        .map(|chunk| [chunk.valid().replace(secret, WITHHELD).as_bytes(), chunk.invalid()].concat());
    response.body = pieces.flatten().collect();
}
