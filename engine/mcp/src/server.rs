//! Keeps one server connected and its lists current, and restarts it when it dies.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::SubscriptionFilter;
use serde_json::{Value, json};
use tenon_core::lock;
use tenon_core::mcp::{Definition, Health, Server, Surroundings};
use tenon_core::message::Content;
use tenon_core::plugin::Loaded;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::connect::connect;
use crate::link::{Link, State};
use crate::offer::Offer;
use crate::peer::{Audience, Peer};
use crate::process::Process;
use crate::{Means, content};

/// Starting programs takes every core, so the answer that opens the session goes out first.
const HEAD_START: Duration = Duration::from_millis(5);
/// It doubles with each restart in a row.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_RESTARTS: u32 = 8;
/// After this long, earlier deaths are forgiven.
const STEADY: Duration = Duration::from_secs(60);
/// The least time between two listings, for a server that keeps announcing changes.
const LISTING_PAUSE: Duration = Duration::from_millis(100);
/// For an HTTP server to hear that its session is over.
const FAREWELL: Duration = Duration::from_secs(1);

/// A server that is kept connected until this is dropped.
pub struct Supervised {
    supervisor: Arc<Supervisor>,
    _ends_with_its_owner: DropGuard,
}

struct Supervisor {
    link: Arc<Link>,
    /// It is kept through a restart, so that the model's tools stay as they are.
    offer: Mutex<Option<Arc<Offer>>>,
    /// Why the server was last restarted.
    mishap: Mutex<Option<String>>,
    /// Since when it has been connecting or listing, if it is.
    busy: watch::Sender<Option<Instant>>,
    stop: CancellationToken,
    stopped: CancellationToken,
}

impl Supervised {
    pub(crate) fn start(means: Arc<Means>, definition: Definition, surroundings: Arc<Surroundings>) -> Self {
        let supervisor = Arc::new(Supervisor {
            link: Arc::new(Link::new(means, definition, surroundings)),
            offer: Mutex::default(),
            mishap: Mutex::default(),
            busy: watch::Sender::new(Some(Instant::now())),
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        tokio::spawn(supervisor.clone().run());
        Self { _ends_with_its_owner: supervisor.stop.clone().drop_guard(), supervisor }
    }

    /// The tools by the server's own names, with their descriptions.
    pub fn tools(&self) -> Vec<(String, String)> {
        self.supervisor.offer().map(|offer| offer.tools()).unwrap_or_default()
    }

    /// Calls a tool on the user's own word, so no gate is passed.
    pub async fn call(&self, tool: &str, arguments: Value, audience: &dyn Audience) -> Result<Vec<Content>, String> {
        let params = json!({"name": tool, "arguments": arguments});
        content::of_tool(&self.supervisor.link.request("tools/call", params, audience).await?)
    }

    pub(crate) fn link(&self) -> &Link {
        &self.supervisor.link
    }
}

#[async_trait]
impl Server for Supervised {
    fn health(&self) -> Health {
        let state = self.link().state.borrow().clone();
        match (state, self.supervisor.offer()) {
            (State::Ready(_), Some(offer)) => offer.health(),
            (State::Ready(_) | State::Starting, _) => Health::Starting,
            (State::Restarting(cause), _) => Health::Restarting(cause),
            (State::Failed(cause), _) => Health::Failed(cause),
        }
    }

    fn offer(&self) -> Loaded {
        let Some(offer) = self.supervisor.offer() else { return Loaded::default() };
        let mishap = lock(&self.supervisor.mishap).clone().filter(|_| matches!(self.health(), Health::Ready { .. }));
        let restarted = mishap.map(|cause| format!("The MCP server \"{}\" was restarted: {cause}", self.link().name));
        Loaded { problems: offer.problems.iter().cloned().chain(restarted).collect(), plugins: vec![offer] }
    }

    fn instructions(&self) -> Option<String> {
        self.supervisor.offer()?.instructions.clone()
    }

    async fn settled(&self, patience: Duration) {
        let mut busy = self.supervisor.busy.subscribe();
        let Some(since) = *busy.borrow() else { return };
        let _ = timeout(patience.saturating_sub(since.elapsed()), busy.wait_for(Option::is_none)).await;
    }

    async fn close(&self) {
        self.supervisor.stop.cancel();
        self.supervisor.stopped.cancelled().await;
    }
}

impl Supervisor {
    fn offer(&self) -> Option<Arc<Offer>> {
        lock(&self.offer).clone()
    }

    async fn run(self: Arc<Self>) {
        let _stopped = self.stopped.clone().drop_guard();
        sleep(HEAD_START).await;
        let mut restarts = 0;
        let cause = loop {
            let (began, mut process) = (Instant::now(), None::<Process>);
            let mut cause = self.live(&mut process).await.trim_end_matches('.').to_owned() + ".";
            if let Some(process) = process {
                cause += &process.last_words().await;
            }
            let cause = self.link.withhold(cause);
            if matches!(*self.link.state.borrow(), State::Ready(_)) && began.elapsed() > STEADY {
                restarts = 0;
            }
            // What has never worked needs the user, and not another try.
            if self.offer().is_none() || restarts == MAX_RESTARTS || self.stop.is_cancelled() {
                break cause;
            }
            *lock(&self.mishap) = Some(cause.clone());
            self.link.state.send_replace(State::Restarting(cause));
            self.stop.run_until_cancelled(sleep(FIRST_BACKOFF * 2u32.pow(restarts))).await;
            restarts += 1;
        };
        self.publish(None, State::Failed(cause));
    }

    /// One connection from start to end. Returns why it ended.
    async fn live(&self, process: &mut Option<Process>) -> String {
        const STOPPED: &str = "it was stopped";
        let (link, limit) = (&self.link, self.link.start_limit());
        let start = async {
            let running = connect(link, process).await?;
            let peer = Arc::new(Peer { service: running.peer().clone(), listener: running.service().clone() });
            self.list(&peer).await.map(|()| (running, peer))
        };
        let (running, peer) = match self.stop.run_until_cancelled(timeout(limit, start)).await {
            Some(Ok(Ok(connected))) => connected,
            Some(Ok(Err(cause))) => return cause,
            Some(Err(_)) => {
                return format!("it gave no answer in {} s; start_seconds sets this limit", limit.as_secs());
            }
            None => return STOPPED.into(),
        };
        let (hang_up, mut states) = (running.cancellation_token(), link.state.subscribe());
        let mut ended = pin!(running.waiting());
        let broken = async {
            loop {
                if let State::Restarting(cause) = &*states.borrow_and_update() {
                    return cause.clone();
                }
                let _ = states.changed().await;
            }
        };
        let (cause, is_open) = tokio::select! {
            _ = &mut ended => ("the connection ended".into(), false),
            () = self.stop.cancelled() => (STOPPED.into(), true),
            cause = broken => (cause, true),
            cause = self.keep_listing(&peer) => (cause, true),
            never = subscribe(&peer) => match never {},
        };
        self.begin_work();
        if is_open {
            hang_up.cancel();
            let _ = timeout(FAREWELL, ended).await;
        }
        cause
    }

    async fn keep_listing(&self, peer: &Arc<Peer>) -> String {
        loop {
            peer.listener.lists_changed.notified().await;
            self.begin_work();
            if let Err(cause) = self.list(peer).await {
                return cause;
            }
            sleep(LISTING_PAUSE).await;
        }
    }

    async fn list(&self, peer: &Arc<Peer>) -> Result<(), String> {
        let offer = Offer::of(self.link.clone(), peer).await?;
        self.publish(Some(Arc::new(offer)), State::Ready(peer.clone()));
        Ok(())
    }

    fn begin_work(&self) {
        self.busy.send_modify(|since| *since = since.or(Some(Instant::now())));
    }

    fn publish(&self, offer: Option<Arc<Offer>>, state: State) {
        *lock(&self.offer) = offer;
        self.link.state.send_replace(state);
        self.busy.send_replace(None);
        self.link.surroundings.changed.notify_one();
    }
}

/// Since 2026-07-28, a server announces changes only to those who have asked.
async fn subscribe(peer: &Peer) -> Infallible {
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = peer.offers("tools").then_some(true);
    filter.prompts_list_changed = peer.offers("prompts").then_some(true);
    if peer.service.peer_info().is_some_and(|info| !info.protocol_version.has_initialize()) {
        while let Ok(mut subscription) = peer.service.listen(filter.clone()).await {
            while let Ok(Some(_)) = subscription.next().await {
                peer.listener.lists_changed.notify_one();
            }
            sleep(STEADY).await;
            peer.listener.lists_changed.notify_one();
        }
    }
    std::future::pending().await
}
