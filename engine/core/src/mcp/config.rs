//! How a server is described, and which description counts where several have one name.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::{env, fmt};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::project::Project;
use crate::{Config, text};

const SHARED_FILE: &str = ".mcp.json";
/// Other programs read `.mcp.json` too, so keys besides these are theirs.
const SHARED_KEYS: [&str; 8] = ["type", "command", "args", "env", "cwd", "url", "headers", "enabled"];

/// A `[mcp.NAME]` table, an entry of `.mcp.json`, or a server that an editor has sent.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    #[serde(rename = "type")]
    pub transport: Option<TransportKind>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Relative to the workspace.
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuth,
    pub enabled: Option<bool>,
    pub start_seconds: Option<NonZero<u32>>,
    pub call_seconds: Option<NonZero<u32>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransportKind {
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
    Sse,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// Without one, tenon registers itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// Zero is any free port.
    pub callback_port: u16,
    /// The authorization server may be at a private address.
    pub private_network: bool,
}

/// Nearly any value may be a secret.
impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig").finish_non_exhaustive()
    }
}

pub enum Address<'a> {
    Command(&'a str),
    Http(Url),
    Sse(Url),
}

impl ServerConfig {
    pub fn address(&self) -> Result<Address<'_>, String> {
        use TransportKind::{Http, Sse, Stdio};
        match (&self.command, &self.url, self.transport) {
            (Some(command), None, None | Some(Stdio)) if !command.trim().is_empty() => Ok(Address::Command(command)),
            (None, Some(url), None | Some(Http | Sse)) => {
                let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("its url must start with http:// or https://")?;
                let is_legacy = self.transport.map_or(url.path().ends_with("/sse"), |kind| kind == Sse);
                Ok(if is_legacy { Address::Sse(url) } else { Address::Http(url) })
            }
            _ => Err("give it either a command (type stdio) or a url (type http or sse)".into()),
        }
    }

    fn expanded(mut self, workspace: &Path) -> Result<Self, String> {
        if self.enabled == Some(false) {
            return Ok(self);
        }
        let single =
            [&mut self.command, &mut self.cwd, &mut self.url, &mut self.oauth.client_id, &mut self.oauth.client_secret];
        let listed = self.args.iter_mut().chain(self.env.values_mut()).chain(self.headers.values_mut());
        for value in single.into_iter().flatten().chain(listed) {
            *value = expand(value, |name| match name {
                "workspaceFolder" => Some(workspace.to_string_lossy().into()),
                _ => env::var(name.trim_start_matches("env:")).ok(),
            })?;
        }
        Ok(self)
    }
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Home,
    SharedFile,
    Project,
    Client,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Home => "config.toml",
            Self::SharedFile => SHARED_FILE,
            Self::Project => ".tenon/config.toml",
            Self::Client => "the editor",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub source: Source,
    /// With its variables filled in. A mistake costs only this server.
    pub config: Result<ServerConfig, String>,
}

/// The servers that a client has sent, or what is wrong with each.
pub type Given = BTreeMap<String, Result<ServerConfig, String>>;

/// The enabled servers. `config` is the project's, and what the client has `given` is taken literally.
pub fn definitions(project: &Project, config: &Config, given: &Given) -> Vec<Definition> {
    let own = project.trusted_files(".tenon/config.toml").next().filter(|_| !config.mcp.is_empty());
    let own: Config = own.and_then(|(_, bytes)| toml::from_str(&text::decode(bytes)).ok()).unwrap_or_default();
    let tables = |config: &Config, source| -> Vec<_> {
        config
            .mcp
            .iter()
            .map(|(name, server)| (name.clone(), (source, server.clone().expanded(&project.root))))
            .collect()
    };
    let shared = project.trusted_files(SHARED_FILE).flat_map(|(_, bytes)| shared_servers(&text::decode(bytes)));
    let by_name: BTreeMap<_, _> = (tables(config, Source::Home).into_iter())
        .chain(shared.map(|(name, server)| {
            (name, (Source::SharedFile, server.and_then(|server| server.expanded(&project.root))))
        }))
        .chain(tables(&own, Source::Project))
        .chain(given.iter().map(|(name, server)| (name.clone(), (Source::Client, server.clone()))))
        .collect();
    let is_off = |server: Option<&ServerConfig>| server.is_some_and(|server| server.enabled == Some(false));
    let all = by_name.into_iter().map(|(name, (source, config))| Definition { name, source, config });
    // The user can turn off one that a shared file brings.
    all.filter(|it| {
        it.source == Source::Client || !is_off(config.mcp.get(&it.name)) && !is_off(it.config.as_ref().ok())
    })
    .collect()
}

/// A file that cannot be read stands as one failed server, under its own name.
fn shared_servers(source: &str) -> Vec<(String, Result<ServerConfig, String>)> {
    let unreadable = |cause: String| vec![(SHARED_FILE.into(), Err(cause))];
    let file: Map<String, Value> = match serde_json::from_str(source) {
        Ok(file) => file,
        Err(_) if source.trim().is_empty() => return vec![],
        Err(error) => {
            return unreadable(format!(
                "line {} is not plain JSON, which has straight quotes and no comments or trailing commas",
                error.line()
            ));
        }
    };
    match file.get("mcpServers").or(file.get("servers")) {
        Some(Value::Object(servers)) => {
            servers.iter().map(|(name, entry)| (name.clone(), shared_server(entry))).collect()
        }
        None if file.is_empty() => vec![],
        _ => unreadable(r#"expected {"mcpServers": {"NAME": {"command": "…"}}}"#.into()),
    }
}

fn shared_server(entry: &Value) -> Result<ServerConfig, String> {
    let read = |keys: &[&str]| {
        let known = keys.iter().filter(|key| !entry[**key].is_null()).map(|key| (*key, entry[*key].clone()));
        ServerConfig::deserialize(known.collect::<Value>())
    };
    if entry["disabled"] == true {
        return Ok(ServerConfig { enabled: Some(false), ..ServerConfig::default() });
    }
    // Serde's own message would quote the value.
    read(&SHARED_KEYS).map_err(|_| {
        let key = SHARED_KEYS.into_iter().find(|key| read(&[key]).is_err()).unwrap_or_default();
        let wanted = match key {
            "type" => "stdio, http or sse",
            "enabled" => "true or false",
            "args" => "a list of strings",
            "env" | "headers" => "an object whose values are strings",
            _ => "a string",
        };
        format!("\"{key}\" in {SHARED_FILE} must be {wanted}")
    })
}

/// Fills in `${NAME}` and `${NAME:-DEFAULT}`. `$${` stands for `${`.
fn expand(mut rest: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (reference, after) =
            after.split_once('}').ok_or("a ${ is not closed: write $${ to mean those characters")?;
        expanded += &match reference.split_once(":-") {
            Some((name, default)) => variable(name).filter(|value| !value.is_empty()).unwrap_or(default.into()),
            None => variable(reference).ok_or_else(|| {
                format!("the variable {reference} is not set: set it, or write ${{{reference}:-DEFAULT}}")
            })?,
        };
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let expand = |text| expand(text, |name| (name == "A").then(|| "${B}".into()));
        assert_eq!(expand("$A ${A} ${B:-b} $${B}").unwrap(), "$A ${B} b ${B}");
        assert!(expand("${B}").unwrap_err().contains("the variable B is not set"));
        assert!(expand("${A").unwrap_err().contains("not closed"));
    }
}
