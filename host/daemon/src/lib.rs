//! The daemon: many sessions behind one Unix socket, for scripts and tools. `docs/daemon.md` describes its protocol.

#![cfg(unix)]

mod agents;
mod audience;
mod connection;
mod outbox;
mod progress;
mod protocol;
mod remote;
mod socket;
mod token;
mod transport;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::{Engine, Home};
use tokio_util::task::TaskTracker;

use self::agents::Agents;
pub use self::protocol::{Interests, Start};
pub use self::remote::Remote;
use self::socket::Listener;
pub use self::socket::Socket;
pub use self::token::Token;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How long clients have to read their last events when the daemon ends.
const FAREWELL: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a daemon is already running for {}: use it, or end it with `tenon daemon stop`", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("{} is too long for a socket's path: set TENON_HOME to a shorter one, which may be a link", .0.display())]
    PathTooLong(PathBuf),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the daemon refused: {0}")]
    Unauthorized(String),
    /// The request was at fault.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Refused(String),
    #[error("lost the connection to the daemon: `tenon daemon status` says whether it still runs")]
    Disconnected,
    #[error("the daemon does not answer: end it with `tenon daemon stop`")]
    Silent,
    #[error("cannot understand the daemon ({0}): if it is an older tenon, end it with `tenon daemon stop`")]
    Garbled(#[from] serde_json::Error),
}

impl Error {
    fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}

pub struct Settings {
    /// The workspace of sessions that name none.
    pub cwd: PathBuf,
    /// How long a session with nothing to do stays in memory.
    pub idle: Duration,
}

/// The one daemon of a home, from the moment that it listens.
pub struct Daemon {
    listener: Listener,
    token: Token,
    lock: File,
}

impl Daemon {
    pub fn listen(home: &Home) -> Result<Self, Error> {
        let socket = Socket::of(home)?;
        let lock = socket.lock()?;
        // Whoever finds the socket must find the token too.
        let token = Token::find_or_make(home)?;
        Ok(Self { listener: socket.listen()?, token, lock })
    }

    /// Serves until `stop` completes. Then it cancels the running turns, and tells their watchers.
    pub async fn serve(self, engine: Arc<Engine>, settings: Settings, stop: impl Future<Output = ()>) {
        let Self { listener, token, lock: _held_to_the_end } = self;
        let (agents, connections) = (Arc::new(Agents::new(engine, settings)), TaskTracker::new());
        let accept = async {
            loop {
                connections.spawn(connection::serve(listener.accept().await, token.clone(), agents.clone()));
            }
        };
        tokio::select! { () = accept => {}, () = agents.keep_tidy() => {}, () = stop => {} }
        drop(listener);
        agents.close().await;
        connections.close();
        let _ = tokio::time::timeout(FAREWELL, connections.wait()).await;
    }
}
