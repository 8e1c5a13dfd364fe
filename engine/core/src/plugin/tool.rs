//! A tool's description, and the check of its arguments against it.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::event::ToolKind;
use crate::gate::EffectKind;
use crate::model::ToolDefinition;
use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// JSON Schema of the arguments.
    pub schema: Value,
    pub kind: ToolKind,
    /// The card's title, in which `{name}` stands for that argument.
    pub title: String,
    /// The gate refuses any effect that is not listed here.
    pub effects: Vec<EffectKind>,
    /// Whether it may run alongside its neighbours, where that does not follow from its effects.
    pub concurrent: Option<bool>,
    pub offered: Offered,
    #[serde(skip)]
    validator: OnceLock<Result<(boon::Schemas, boon::SchemaIndex), String>>,
}

/// When the model is told of a tool. Schemas are crowded if they would take over a tenth of its window.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Offered {
    #[default]
    Always,
    /// If they are crowded, only once it has been loaded.
    OnDemand,
    /// Only if they are crowded: it is a way to find the others.
    WhenCrowded,
}

impl ToolSpec {
    pub fn new(name: String, description: String, schema: Value) -> Self {
        Self { name, description, schema, ..Self::default() }
    }

    /// Why arguments cannot be checked against the schema, if they cannot.
    pub fn schema_fault(&self) -> Option<&str> {
        self.validator.get_or_init(|| compile(&self.schema)).as_ref().err().map(String::as_str)
    }

    pub(crate) fn definition(&self) -> ToolDefinition {
        ToolDefinition { name: self.name.clone(), description: self.description.clone(), schema: self.schema.clone() }
    }

    pub(crate) fn is_defined_by(&self, definition: &ToolDefinition) -> bool {
        (&self.name, &self.description, &self.schema) == (&definition.name, &definition.description, &definition.schema)
    }

    pub fn runs_alongside(&self) -> bool {
        self.concurrent.unwrap_or_else(|| !self.effects.iter().any(|effect| effect.needs_order()))
    }

    pub(crate) fn title(&self, arguments: &Value) -> String {
        let mut pieces = self.title.split('{');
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
        text::one_line(if title.trim().is_empty() { &self.name } else { &title }, 200)
    }

    /// The arguments as JSON text that the schema accepts.
    pub(crate) fn validate(&self, mut arguments: Map<String, Value>) -> Result<String, String> {
        // Models often spell "not given" as null.
        let required = self.schema["required"].as_array();
        arguments
            .retain(|name, value| !value.is_null() || required.is_some_and(|names| names.iter().any(|n| n == name)));
        let arguments = Value::Object(arguments);

        let compiled = self.validator.get_or_init(|| compile(&self.schema));
        let (schemas, index) = compiled.as_ref().map_err(|error| format!("This tool's schema is broken: {error}"))?;
        match schemas.validate(&arguments, *index) {
            Ok(()) => Ok(arguments.to_string()),
            Err(error) => {
                let faults: Vec<_> = error.causes.iter().map(ToString::to_string).collect();
                Err(format!("Invalid arguments for {}: {}", self.name, faults.join("; ").replace("at '': ", "")))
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
