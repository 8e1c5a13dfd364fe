//! The MCP servers that an editor sends along with a session.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_core::client::Answer;
use tenon_core::mcp::{ServerConfig, TransportKind};

use crate::handshake::Version;
use crate::params::Opening;
use crate::rpc::RpcError;

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(rename = "type")]
    transport: Option<TransportKind>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<Vec<Pair>>,
    url: Option<String>,
    headers: Option<Vec<Pair>>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

pub(crate) fn capabilities(version: Version) -> Value {
    match version {
        Version::V1 => json!({"http": true, "sse": true}),
        Version::V2 => json!({"stdio": {}, "http": {}}),
    }
}

pub(crate) fn servers(opening: &Opening, version: Version) -> Result<BTreeMap<String, ServerConfig>, RpcError> {
    let pairs = |pairs: Option<Vec<Pair>>| pairs.into_iter().flatten().map(|pair| (pair.name, pair.value)).collect();
    let types = if version == Version::V1 { "stdio, http or sse" } else { "stdio or http" };
    let mut servers = BTreeMap::new();
    for entry in opening.mcp_servers.iter().flatten() {
        let refuse = |cause: &str| RpcError::invalid_params(format_args!("the MCP server {} {cause}", entry["name"]));
        // Serde's own message could quote a secret.
        let Entry { name, transport, command, args, env, url, headers } = (Entry::deserialize(entry).ok())
            .filter(|entry| version == Version::V1 || entry.transport != Some(TransportKind::Sse))
            .filter(|entry| entry.command.is_some() || entry.url.is_some())
            .ok_or_else(|| refuse(&format!("is not a well-formed entry of type {types}")))?;
        let (args, env, headers) = (args.unwrap_or_default(), pairs(env), pairs(headers));
        let config = ServerConfig { transport, command, args, env, url, headers, ..ServerConfig::default() };
        if servers.insert(name, config).is_some() {
            return Err(refuse("is given twice"));
        }
    }
    Ok(servers)
}

/// The editor's answer to a server's form.
pub(crate) fn filled_in(response: &Value) -> Answer<Map<String, Value>> {
    match response["action"] == "accept" {
        true => Answer::Given(response["content"].as_object().cloned().unwrap_or_default()),
        false => Answer::Declined,
    }
}
