//! The way to one server, which stays the same when the server is restarted.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceError;
use serde_json::Value;
use tenon_core::mcp::{Address, Definition, ServerConfig, Source, Surroundings};
use tenon_core::text;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::peer::{Audience, Peer};
use crate::{Means, oauth};

const START_SECONDS: u32 = 60;
const CALL_SECONDS: u32 = 600;
/// Blanking shorter values, such as "1" or "true", would garble a message.
const SHORTEST_SECRET: usize = 6;
/// How long it may take to learn why a connection has ended.
const INQUEST: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) enum State {
    Starting,
    Ready(Arc<Peer>),
    /// A request has found the connection broken, or it has ended.
    Restarting(String),
    Failed(String),
}

pub(crate) struct Link {
    pub name: String,
    /// The command line does not know it by its name.
    pub is_from_client: bool,
    pub means: Arc<Means>,
    pub surroundings: Arc<Surroundings>,
    pub state: watch::Sender<State>,
    config: Result<ServerConfig, String>,
}

impl Link {
    pub fn new(
        means: Arc<Means>,
        Definition { name, source, config }: Definition,
        surroundings: Arc<Surroundings>,
    ) -> Self {
        Self {
            name,
            is_from_client: source == Source::Client,
            means,
            surroundings,
            state: watch::Sender::new(State::Starting),
            config,
        }
    }

    pub fn config(&self) -> Result<&ServerConfig, String> {
        self.config.as_ref().map_err(Clone::clone)
    }

    pub fn start_limit(&self) -> Duration {
        let configured = self.config().ok().and_then(|config| config.start_seconds);
        Duration::from_secs(configured.map_or(START_SECONDS, Into::into).into())
    }

    fn call_limit(&self) -> Duration {
        let configured = self.config().ok().and_then(|config| config.call_seconds);
        Duration::from_secs(configured.map_or(CALL_SECONDS, Into::into).into())
    }

    /// It is never sent twice, since the first may have had its effect.
    pub async fn request(&self, method: &str, params: Value, audience: &dyn Audience) -> Result<Value, String> {
        let peer = self.peer().await?;
        self.judge(&peer, peer.request(method, params, self.call_limit(), audience).await).await
    }

    pub async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, String> {
        let peer = self.peer().await?;
        self.judge(&peer, peer.list(method, key, self.call_limit()).await).await
    }

    /// Waits out a restart.
    async fn peer(&self) -> Result<Arc<Peer>, String> {
        let mut states = self.state.subscribe();
        let _ = timeout(self.start_limit(), states.wait_for(|s| matches!(s, State::Ready(_) | State::Failed(_)))).await;
        let state = states.borrow().clone();
        match state {
            State::Ready(peer) => Ok(peer),
            State::Starting => Err(self.blame("it is still starting")),
            State::Restarting(cause) | State::Failed(cause) => Err(self.blame(&cause)),
        }
    }

    async fn judge<T>(&self, peer: &Arc<Peer>, outcome: Result<T, ServiceError>) -> Result<T, String> {
        let error = match outcome {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let is_current = |state: &State| matches!(state, State::Ready(current) if Arc::ptr_eq(current, peer));
        let is_program = matches!(self.config().and_then(ServerConfig::address), Ok(Address::Command(_)));
        let mut cause = self.explain(&error);
        match error {
            // Nothing else would notice that an HTTP server has gone, or has forgotten its session.
            ServiceError::TransportSend(_) if !is_program => {
                let broken = State::Restarting(cause.clone());
                self.state.send_if_modified(|state| is_current(state).then(|| *state = broken).is_some());
            }
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => {
                let mut states = self.state.subscribe();
                if let Ok(Ok(state)) = timeout(INQUEST, states.wait_for(|state| !is_current(state))).await
                    && let State::Restarting(known) | State::Failed(known) = &*state
                {
                    cause = known.clone();
                }
            }
            _ => {}
        }
        Err(self.blame(&cause))
    }

    fn blame(&self, cause: &str) -> String {
        format!("The MCP server \"{}\" failed: {cause}", self.name)
    }

    pub fn explain(&self, error: &ServiceError) -> String {
        self.withhold(match error {
            ServiceError::McpError(error) => text::shorten(&error.message, 8 << 10).into(),
            ServiceError::TransportSend(error) => self.explain_transport(error),
            ServiceError::TransportClosed => "the connection ended".into(),
            ServiceError::Timeout { timeout } => {
                format!("it gave no answer in {} s; call_seconds sets this limit", timeout.as_secs())
            }
            ServiceError::ResponseTooLarge { max_line_length } => {
                format!("its answer is over {} MiB; ask for less", max_line_length >> 20)
            }
            ServiceError::ListPaginationExceeded { .. } => "its list does not end".into(),
            ServiceError::UnexpectedResponse => "its answer is malformed".into(),
            other => other.to_string(),
        })
    }

    pub fn explain_transport(&self, error: &(dyn Error + 'static)) -> String {
        oauth::refusal(error).map_or_else(|| crate::root_cause(error), |challenge| oauth::advise(self, challenge))
    }

    /// Blanks the configured values, which a server that fails often prints.
    pub fn withhold(&self, mut message: String) -> String {
        self.surroundings.secrets.blank(&mut message);
        let Ok(config) = self.config() else { return message };
        let tokens = config.headers.values().filter_map(|value| value.split_whitespace().next_back());
        let query = config.url.iter().filter_map(|url| Some(url.split_once('?')?.1));
        let values = config.env.values().chain(config.headers.values()).map(String::as_str).chain(tokens).chain(query);
        let mut values: Vec<_> = values.filter(|value| value.len() >= SHORTEST_SECRET).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values.into_iter().fold(message, |message, value| message.replace(value, "[withheld]"))
    }
}
