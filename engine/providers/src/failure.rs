//! Turns what went wrong with a request into the provider's own words, plus what to do about it.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tenon_core::config::WireFormat;
use tenon_core::model::{Fault, ModelError};
use tenon_core::text;

use crate::KeySource;
use crate::endpoint::Endpoint;
use crate::http::is_loopback;

const MAX_ERROR_BYTES: usize = 64 << 10;
const RETRY_SOON: Fault = Fault::Transient { retry_after: None };

/// Providers agree on no status for these, so they are told by wording. All lower case.
#[rustfmt::skip]
const SPENT: &[&str] = &[
    "insufficient_quota", "credit balance", "credit_balance", "credits are depleted", "spend_limit", "usage_limit",
    "api usage limits", "perday",
];
#[rustfmt::skip]
const BAD_SIGNATURE: &[&str] = &[
    "`signature`", "thought signature", "invalid_encrypted_content", "`thinking` or `redacted_thinking` blocks",
    "of type 'reasoning' was provided without",
];
#[rustfmt::skip]
const TOO_LONG: &[&str] = &[
    "prompt is too long", "context_length_exceeded", "context length", "context window", "context size",
    "maximum prompt length", "exceeds the maximum number of tokens", "reduce the length of the messages",
];
/// Local servers report these as their own failure.
const BAD_IMAGE: &[&str] = &["decode image", "image input", "invalid image", "load image", "process image"];
const BAD_KEY: &[&str] = &["api_key_invalid", "incorrect api key"];

impl Endpoint {
    /// Sends `request`. Anything but a success is an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, ModelError> {
        let response = self.patiently(request.send()).await?.map_err(|error| self.unreachable(&error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    pub async fn fetch_json(&self, request: RequestBuilder) -> Result<Value, ModelError> {
        let response = self.send(request.timeout(Duration::from_secs(20))).await?;
        response.json().await.map_err(|error| self.broken(&root_cause(&error)))
    }

    pub async fn patiently<T>(&self, wait: impl Future<Output = T>) -> Result<T, ModelError> {
        let silent = |_| self.broken(&format!("nothing came for {} s", self.idle_limit.as_secs()));
        tokio::time::timeout(self.idle_limit, wait).await.map_err(silent)
    }

    pub fn broken(&self, cause: &str) -> ModelError {
        ModelError::new(RETRY_SOON, format!("The reply from {} broke off: {cause}.", self.id))
    }

    fn unreachable(&self, error: &reqwest::Error) -> ModelError {
        let (cause, place) = (root_cause(error), self.base_url.origin().ascii_serialization());
        let (fault, advice) = match self.wire {
            _ if cause.contains("certificate") => {
                (Fault::Rejected, "Add its CA to the system's, or set SSL_CERT_FILE.")
            }
            _ if cause.contains("unsupported scheme") => (Fault::Rejected, "Use an HTTP or HTTPS proxy."),
            WireFormat::Ollama => (RETRY_SOON, "Is `ollama serve` running?"),
            _ if is_loopback(&self.base_url) => (RETRY_SOON, "Is the server running?"),
            _ => (RETRY_SOON, "Check the network and any proxy."),
        };
        ModelError::new(fault, format!("Cannot reach {} at {place}: {cause}. {advice}", self.id))
    }

    /// An answer that is not the stream that was asked for.
    pub async fn refusal(&self, mut response: Response) -> ModelError {
        let (status, retry_after, mut body) = (response.status().as_u16(), retry_after(response.headers()), vec![]);
        while let Ok(Ok(Some(chunk))) = tokio::time::timeout(Duration::from_secs(5), response.chunk()).await
            && body.len() < MAX_ERROR_BYTES
        {
            body.extend(chunk);
        }
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        self.explain(Some(status), &body, retry_after)
    }

    /// `status` is `None` for an error that came inside a stream.
    pub fn explain(&self, status: Option<u16>, body: &Value, retry_after: Option<Duration>) -> ModelError {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let retry_after = retry_after.or_else(|| retry_delay(error));
        let (id, whole) = (&self.id, body.to_string().to_lowercase());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| whole.contains(phrase));
        let code = status.filter(|status| *status != 200).or_else(|| error["code"].as_u64()?.try_into().ok());

        let words = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let words = text::one_line(&words.map_or_else(|| error.to_string(), str::to_owned), 600);

        let (fault, advice) = match code {
            _ if code == Some(401) || says(BAD_KEY) => (Fault::SignIn, self.key_advice()),
            _ if code == Some(402) || says(SPENT) => {
                (Fault::Quota, "Check the account's credit and limits, or switch model.".into())
            }
            Some(500) if says(BAD_IMAGE) => (Fault::Image, String::new()),
            Some(408 | 409 | 425 | 429 | 500..) => (Fault::Transient { retry_after }, wait_advice(retry_after)),
            _ if says(BAD_SIGNATURE) => (Fault::Signature, String::new()),
            _ if says(TOO_LONG) => (Fault::TooLong, "Start a new session, or use a model with a larger window.".into()),
            Some(400 | 413 | 415 | 422) if says(&["image", "payload size"]) => (Fault::Image, String::new()),
            Some(413) => (Fault::TooLong, String::new()),
            Some(404) if self.wire == WireFormat::Ollama => {
                let model = words.split(['\'', '"']).nth(1).unwrap_or("MODEL");
                (Fault::Rejected, format!("Get it with `ollama pull {model}`."))
            }
            Some(404) => (Fault::Rejected, format!("Check the model's name (`tenon models {id}`) and the base URL.")),
            Some(403) => (Fault::Rejected, "Check that this key may use this model.".into()),
            Some(300..400) => (Fault::Rejected, "Redirects are not followed: correct the base URL.".into()),
            Some(_) => (Fault::Rejected, String::new()),
            None if status.is_some() => (Fault::Rejected, "That is not a stream of events: check the base URL.".into()),
            None => (Fault::Transient { retry_after }, String::new()),
        };
        // OpenRouter wraps the words of the provider behind it.
        let inner = error["metadata"]["raw"].as_str().map(|raw| format!(" ({})", text::one_line(raw, 400)));
        let what = status.map_or("reported an error".into(), |status| format!("answered {status}"));
        let words = if words.is_empty() { "no reason given" } else { words.trim_end_matches('.') };
        ModelError::new(fault, format!("{id} {what}: {words}{}. {advice}", inner.unwrap_or_default()).trim_end())
    }

    fn key_advice(&self) -> String {
        match self.key_source {
            Some(KeySource::Environment) => format!("Check the key in {}.", self.key_variable),
            Some(KeySource::Offered) => String::new(),
            Some(KeySource::Stored) => format!("Run `tenon login {}` in a terminal.", self.id),
            None => {
                format!("No key is set. Run `tenon login {}` in a terminal, or set {}.", self.id, self.key_variable)
            }
        }
    }
}

fn wait_advice(retry_after: Option<Duration>) -> String {
    match retry_after.map(|wait| wait.as_secs()) {
        Some(seconds @ 61..) => {
            let minutes = seconds.div_ceil(60);
            let hours = if minutes < 60 { String::new() } else { format!("{} h ", minutes / 60) };
            format!("It asks to wait {seconds} s ({hours}{} min); try again then, or switch model.", minutes % 60)
        }
        _ => String::new(),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
    let date = |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let precise = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    precise.or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text))))
}

/// Google gives the wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// The outer layers of a network error only repeat the URL, which may hold a secret.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
