//! One client, from its `auth` to its last event. Its requests are carried out in the order in which they come.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tenon_core::SessionId;
use tenon_core::client::Answer;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};

use crate::agents::{Agent, Agents};
use crate::audience::{Peer, Response};
use crate::outbox::Outbox;
use crate::protocol::{Code, Interests, Parsed, Problem, Report, Request};
use crate::transport::{self, Incoming, Transport};
use crate::{Token, VERSION};

const AUTH_LIMIT: Duration = Duration::from_secs(10);

pub(crate) async fn serve(stream: UnixStream, token: Token, agents: Arc<Agents>) {
    let deadline = Instant::now() + AUTH_LIMIT;
    let opening = async {
        let mut transport = transport::open(stream, deadline).await?;
        Some((authenticate(&mut transport.incoming, &token, deadline).await?, transport))
    };
    let Some(Some((admission, transport))) = agents.closing.run_until_cancelled(opening).await else { return };
    let Transport { incoming, outgoing, can_half_close } = transport;
    let outbox = Arc::new(Outbox::default());
    let converse = async {
        match admission {
            Ok(interests) => {
                outbox.push(Report::AuthOk { version: VERSION.into() }.frame(None));
                let peer = Peer { outbox: outbox.clone(), interests };
                Connection { agents, peer, watched: HashMap::new() }.run(incoming, can_half_close).await;
            }
            Err(problem) => outbox.push(Report::AuthError(problem).frame(None)),
        }
        outbox.close();
    };
    tokio::join!(converse, outbox.pump(outgoing));
}

/// `None` if the peer left without a word.
async fn authenticate(incoming: &mut Incoming, token: &Token, deadline: Instant) -> Option<Result<Interests, Problem>> {
    const EXPECTED: &str = r#"the first message must be {"type": "auth", "token": "…"}, ended by a newline"#;
    let Ok(first) = timeout_at(deadline, incoming.next()).await else {
        return Some(
            Err(Code::AuthTimeout.because(format!("nothing came for {} s: {EXPECTED}", AUTH_LIMIT.as_secs()))),
        );
    };
    Some(match Parsed::new(first?).request {
        Ok(Request::Auth { token: shown, interests }) if token.admits(&shown) => Ok(interests),
        Ok(Request::Auth { .. }) => Err(Code::InvalidToken.because(
            "wrong token: use the TENON_TOKEN that the daemon was started with, or else daemon.token in its home",
        )),
        _ => Err(Code::AuthRequired.because(EXPECTED)),
    })
}

struct Connection {
    agents: Arc<Agents>,
    peer: Peer,
    watched: HashMap<SessionId, Agent>,
}

impl Connection {
    async fn run(mut self, mut incoming: Incoming, can_half_close: bool) {
        let (outbox, closing) = (self.peer.outbox.clone(), self.agents.closing.clone());
        // A failed write is no reason to stop: a client may send its tasks and leave.
        while let Some(Some(Some(message))) =
            closing.run_until_cancelled(outbox.overrun.run_until_cancelled(incoming.next())).await
        {
            self.handle(Parsed::new(message)).await;
            // Lets the session begin, and its first events out, before the next request of a burst.
            tokio::task::yield_now().await;
        }
        if can_half_close || closing.is_cancelled() {
            self.see_turns_out().await;
        }
        self.watched.values().for_each(|agent| agent.audience.leave(&self.peer));
    }

    /// No more requests are read, but the client is still told how its sessions end.
    async fn see_turns_out(&self) {
        self.watched.values().for_each(|agent| agent.audience.mute(&self.peer));
        let all_done = async {
            for agent in self.watched.values() {
                agent.audience.idle().await;
            }
        };
        tokio::select! { () = all_done => {}, () = self.peer.outbox.closed() => {} }
    }

    async fn handle(&mut self, Parsed { session_id, is_start, request }: Parsed) {
        let outcome = match request {
            Ok(request) => self.obey(request).await,
            Err(problem) => Err(problem),
        };
        let Err(problem) = outcome else { return };
        let send = |report: Report| self.peer.outbox.push(report.frame(session_id.as_ref()));
        // A client may know nothing of `agent.error`, and would wait for ever.
        let owes_done = is_start && session_id.as_ref().is_some_and(|id| !self.agents.get(id).audience.is_running());
        let owes_done = owes_done && problem.code != Code::DuplicateSession;
        send(Report::Error(problem));
        if owes_done {
            send(Report::Done { success: false, reason: "failed".into() });
        }
    }

    async fn obey(&mut self, request: Request) -> Result<(), Problem> {
        let (agents, peer) = (&self.agents, &self.peer);
        let (id, agent) = match request {
            Request::Start(start) => {
                let (id, agent) = (start.session_id.clone(), agents.get(&start.session_id));
                agents.start(&agent, start, peer).await?;
                (id, agent)
            }
            Request::Message { session_id, content } => {
                let agent = agents.get(&session_id);
                agents.message(&agent, &session_id, &content, peer).await?;
                (session_id, agent)
            }
            Request::Stop { session_id } => {
                let agent = agents.get(&session_id);
                agents.stop(&agent, &session_id, peer).await?;
                (session_id, agent)
            }
            Request::Attach { session_id } => {
                let agent = agents.get(&session_id);
                peer.outbox.room().await;
                agent.audience.attach(peer, &agents.engine)?;
                (session_id, agent)
            }
            Request::Detach { session_id } => {
                self.watching(&session_id)?.audience.leave(peer);
                self.watched.remove(&session_id);
                return Ok(());
            }
            Request::List { cwd, cursor } => {
                peer.outbox.push(agents.list(cwd, cursor)?.frame(None));
                return Ok(());
            }
            Request::Permit { session_id, request_id, decision } => {
                return self.watching(&session_id)?.audience.respond(&request_id, Response::Consent(decision));
            }
            Request::Answer { session_id, request_id, answer } => {
                let answer = Response::Answer(answer.map_or(Answer::Declined, Answer::Given));
                return self.watching(&session_id)?.audience.respond(&request_id, answer);
            }
            Request::Auth { .. } | Request::Unknown => {
                return Err(Code::InvalidRequest.because("auth comes once, as the first message"));
            }
        };
        self.watched.insert(id, agent);
        Ok(())
    }

    fn watching(&self, id: &SessionId) -> Result<&Agent, Problem> {
        let unwatched = || Code::UnknownSession.because("this connection does not watch that session: attach to it");
        self.watched.get(id).ok_or_else(unwatched)
    }
}
