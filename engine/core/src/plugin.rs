//! What the engine needs from a plugin, and the registry of everything that the plugins offer.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::Call;
use crate::event::ToolKind;
use crate::gate::{EffectKind, Grant};
use crate::message::Content;
use crate::model::ToolDefinition;
use crate::text;

#[async_trait]
pub trait Plugin: Send + Sync {
    fn name(&self) -> &str;

    fn descriptor(&self) -> &Descriptor;

    /// The part of its needs that the user has granted.
    fn grant(&self) -> &Grant;

    /// Runs a tool on validated arguments. Its only way to any effect is `call`. Dropping the future cancels it.
    async fn run_tool(&self, tool: &str, arguments: &str, call: Arc<Call>) -> Result<Vec<Content>, String>;
}

/// Where plugins come from.
pub trait Plugins: Send + Sync {
    /// The registry for a turn that is about to start.
    fn registry(&self) -> Arc<Registry>;
}

/// What a plugin says about itself.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Descriptor {
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// JSON Schema of the arguments.
    pub schema: Value,
    #[serde(default)]
    pub kind: ToolKind,
    /// The card's title, in which `{name}` stands for that argument.
    #[serde(default)]
    pub title: String,
    /// The gate refuses any effect that is not listed here.
    #[serde(default)]
    pub effects: Vec<EffectKind>,
}

/// An immutable set of tools, sorted by name.
#[derive(Default)]
pub struct Registry {
    tools: BTreeMap<String, Tool>,
    /// What could not be loaded, for the user.
    pub problems: Vec<String>,
}

impl Registry {
    /// Adds the tools of `plugin`. A name stays with the plugin that had it first.
    pub fn add(&mut self, plugin: Arc<dyn Plugin>) {
        for spec in &plugin.descriptor().tools {
            let legal = (1..=64).contains(&spec.name.len())
                && spec.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let problem = match self.tools.get(&spec.name) {
                Some(other) => format!("plugin \"{}\" already has that name", other.plugin.name()),
                None if !legal => "a name is 1 to 64 letters, digits, _ or -".into(),
                None if spec.schema["type"] != "object" => "its schema must be of type object".into(),
                None => {
                    let tool = Tool { spec: spec.clone(), plugin: plugin.clone(), validator: OnceLock::new() };
                    self.tools.insert(spec.name.clone(), tool);
                    continue;
                }
            };
            self.problems.push(format!(
                "Tool \"{}\" of plugin \"{}\" is left out: {problem}.",
                spec.name,
                plugin.name()
            ));
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Result<&Tool, String> {
        self.tools.get(name).ok_or_else(|| {
            let known: Vec<_> = self.tools.keys().map(String::as_str).collect();
            format!("There is no tool named \"{name}\". The tools are: {}.", known.join(", "))
        })
    }

    pub(crate) fn definitions(&self) -> Vec<ToolDefinition> {
        let define = |Tool { spec, .. }: &Tool| ToolDefinition {
            name: spec.name.clone(),
            description: spec.description.clone(),
            schema: spec.schema.clone(),
        };
        self.tools.values().map(define).collect()
    }
}

pub(crate) struct Tool {
    pub spec: ToolSpec,
    pub plugin: Arc<dyn Plugin>,
    validator: OnceLock<Result<(boon::Schemas, boon::SchemaIndex), String>>,
}

impl Tool {
    pub fn only_reads(&self) -> bool {
        !self.spec.effects.iter().any(|effect| effect.needs_order())
    }

    pub fn title(&self, arguments: &Value) -> String {
        let mut pieces = self.spec.title.split('{');
        let mut title = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            match &arguments[name] {
                Value::Null => {}
                Value::String(text) => title += text,
                other => title += &other.to_string(),
            }
            title += rest;
        }
        text::one_line(if title.trim().is_empty() { &self.spec.name } else { &title }, 200)
    }

    /// The arguments as JSON text that the schema accepts.
    pub fn validate(&self, mut arguments: Map<String, Value>) -> Result<String, String> {
        // Models often spell "not given" as null.
        let required = self.spec.schema["required"].as_array();
        arguments
            .retain(|name, value| !value.is_null() || required.is_some_and(|names| names.iter().any(|n| n == name)));
        let arguments = Value::Object(arguments);

        let compiled = self.validator.get_or_init(|| compile(&self.spec.schema));
        let (schemas, index) = compiled.as_ref().map_err(|error| format!("This tool's schema is broken: {error}"))?;
        match schemas.validate(&arguments, *index) {
            Ok(()) => Ok(arguments.to_string()),
            Err(error) => {
                let faults: Vec<_> = error.causes.iter().map(ToString::to_string).collect();
                Err(format!("Invalid arguments for {}: {}", self.spec.name, faults.join("; ").replace("at '': ", "")))
            }
        }
    }
}

fn compile(schema: &Value) -> Result<(boon::Schemas, boon::SchemaIndex), String> {
    const LOCATION: &str = "tenon:arguments";
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // The default loader would let a `$ref` read files behind the gate's back.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.add_resource(LOCATION, schema.clone()).map_err(|error| error.to_string())?;
    let index = compiler.compile(LOCATION, &mut schemas).map_err(|error| error.to_string())?;
    Ok((schemas, index))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    SessionStart,
}

impl std::fmt::Display for HookEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
