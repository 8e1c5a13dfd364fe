//! `process` and `http`.

use std::time::Duration;

use tenon_core::gate::Reach;
use tenon_core::{call, web};

use super::{Error, Result};
use crate::bindings::tenon::plugin::{http, process};
use crate::guest::Sandbox;

impl process::Host for Sandbox {
    async fn start(&mut self, command: String, reach: process::Reach) -> Result<process::Id> {
        let reach = match reach {
            process::Reach::Confined => Reach::Confined,
            process::Reach::Network => Reach::Network,
            process::Reach::Unsandboxed => Reach::Unsandboxed,
        };
        Ok(self.call()?.start(&command, reach).await?)
    }

    async fn barriers_of(&mut self, id: process::Id, paths: Vec<String>) -> Result<Option<process::Barriers>> {
        let convert = |call::Barriers { network, hidden, read_only }| process::Barriers { network, hidden, read_only };
        Ok(self.call()?.barriers(id, &paths)?.map(convert))
    }

    async fn wait(&mut self, id: process::Id, timeout_ms: u32) -> Result<Option<i32>> {
        Ok(self.call()?.wait(id, Duration::from_millis(timeout_ms.into())).await?)
    }

    async fn read(&mut self, id: process::Id) -> Result<process::Output> {
        let tenon_core::process::Output { head, omitted, tail, spill } = self.call()?.output(id)?;
        Ok(process::Output { head, omitted, tail, spill })
    }

    async fn detach(&mut self, id: process::Id) -> Result<()> {
        Ok(self.call()?.detach(id)?)
    }

    async fn kill(&mut self, id: process::Id) -> Result<()> {
        Ok(self.call()?.kill(id).await.map(drop)?)
    }
}

impl http::Host for Sandbox {
    async fn send(
        &mut self,
        http::Request { method, url, headers, body, secret }: http::Request,
    ) -> Result<http::Response> {
        let url = url.trim().parse().map_err(|error| Error::Invalid(format!("\"{url}\" is not a URL: {error}")))?;
        let response = self.call()?.send(web::Request { method, url, headers, body }, secret.as_deref()).await?;
        let web::Response { url, status, headers, body, truncated } = response;
        Ok(http::Response { url: url.into(), status, headers, body, truncated })
    }
}
