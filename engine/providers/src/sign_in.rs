//! Gets an OpenRouter key through the browser, with PKCE.

use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use serde_json::json;
use sha2::{Digest, Sha256};
use tenon_core::model::{Fault, ModelError};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;
use uuid::Uuid;

use crate::endpoint::Endpoint;
use crate::{Provider, Providers};

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_OPEN_CONNECTIONS: usize = 16;

pub struct BrowserSignIn {
    /// The page for the user to open.
    pub page: Url,
    endpoint: Endpoint,
    listener: TcpListener,
    /// Its path is secret, since the provider sends back no `state`.
    callback: Url,
    verifier: String,
}

impl Provider {
    pub fn has_browser_sign_in(&self) -> bool {
        self.id == "openrouter"
    }
}

impl BrowserSignIn {
    pub async fn begin(providers: &Providers, provider: &Provider) -> Result<Self, ModelError> {
        let endpoint = Endpoint::new(&provider.with_key(""), providers.http.clone())?;
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let callback = format!("http://{}/{}", listener.local_addr().map_err(failed)?, Uuid::new_v4().simple());
        let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let mut page = endpoint.base_url.join("/auth").map_err(failed)?;
        page.query_pairs_mut()
            .append_pair("callback_url", &callback)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .append_pair("code_challenge_method", "S256");
        Ok(Self { page, endpoint, listener, callback: callback.parse().map_err(failed)?, verifier })
    }

    /// Waits for the browser to come back, and returns the key.
    pub async fn finish(self) -> Result<String, ModelError> {
        let code = tokio::time::timeout(PATIENCE, self.code())
            .await
            .map_err(|_| failed("the browser did not come back"))??;
        let proof = json!({"code": code, "code_verifier": self.verifier, "code_challenge_method": "S256"});
        let answer = self.endpoint.fetch_json(self.endpoint.request(Method::POST, "auth/keys")?.json(&proof)).await?;
        answer["key"].as_str().map(str::to_owned).ok_or_else(|| failed("the answer holds no key"))
    }

    /// Browsers open spare connections and ask for icons, so several are served at once and strays are ignored.
    async fn code(&self) -> Result<String, ModelError> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MAX_OPEN_CONNECTIONS => {
                    visits.push(tokio::time::timeout(Duration::from_secs(10), self.serve(accepted.map_err(failed)?.0)));
                }
                Some(visit) = visits.next() => if let Ok(Ok(Some(url))) = visit {
                    let code = url.query_pairs().find(|(name, _)| name == "code");
                    return code.map(|(_, code)| code.into()).ok_or_else(|| failed("it was declined"));
                },
            }
        }
    }

    async fn serve(&self, mut stream: TcpStream) -> io::Result<Option<Url>> {
        let mut lines = BufReader::new((&mut stream).take(64 << 10)).lines();
        let request = lines.next_line().await?.unwrap_or_default();
        while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
        let url = request.split(' ').nth(1).and_then(|target| self.callback.join(target).ok());
        let url = url.filter(|url| url.path() == self.callback.path());
        let (status, page) =
            if url.is_some() { ("200 OK", "You can go back to tenon now.") } else { ("404 Not Found", "") };
        let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n", page.len());
        stream.write_all(format!("{head}connection: close\r\n\r\n{page}").as_bytes()).await?;
        Ok(url)
    }
}

fn failed(cause: impl std::fmt::Display) -> ModelError {
    ModelError::new(
        Fault::SignIn,
        format!("The sign-in through the browser failed: {cause}. Try again, or paste a key."),
    )
}
