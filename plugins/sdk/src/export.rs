//! Joins an author's functions to the WIT exports. Only the macros use it.

use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bindings::exports::tenon::plugin::{about, tools};
use crate::{Content, Output, Result};

/// Names everything that this plugin offers: `plugin!(first_tool, module::second_tool);`
#[macro_export]
macro_rules! plugin {
    ($($item:ty),* $(,)?) => {
        const _: () = {
            struct Items;

            impl $crate::export::Exports for Items {
                fn all() -> Vec<$crate::export::Export> {
                    vec![$(<$item as $crate::export::Exported>::export()),*]
                }
            }

            type Component = $crate::export::Component<Items>;
            $crate::bindings::export!(Component);
        };
    };
}

pub trait Exported {
    fn export() -> Export;
}

pub trait Exports {
    fn all() -> Vec<Export>;
}

type Handler = Box<dyn Fn(&str) -> Result<Vec<Content>>>;

pub struct Export {
    name: &'static str,
    describe: Box<dyn Fn() -> Value>,
    run: Handler,
}

impl Export {
    pub fn tool<A, O>(name: &'static str, describe: fn() -> Value, run: fn(A) -> Result<O>) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        O: Output + 'static,
    {
        Self {
            name,
            describe: Box::new(move || {
                let mut description = describe();
                description["schema"] = schema::<A>();
                description
            }),
            run: Box::new(move |arguments| Ok(run(serde_json::from_str(arguments)?)?.into_content())),
        }
    }
}

/// A schema in the plain dialect that every provider takes, and without a wasted token.
fn schema<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    schema.remove("format");
    schema.remove("default");
    // An optional argument is simply left out; the host drops a null.
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        schema.insert("type".into(), only.clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

pub struct Component<E>(PhantomData<E>);

impl<E: Exports> about::Guest for Component<E> {
    fn describe() -> String {
        json!({"tools": E::all().iter().map(|export| (export.describe)()).collect::<Vec<_>>()}).to_string()
    }
}

impl<E: Exports> tools::Guest for Component<E> {
    fn run(name: String, arguments: String) -> Result<Vec<Content>, String> {
        let export = E::all().into_iter().find(|export| export.name == name).ok_or("this plugin has no such tool")?;
        (export.run)(&arguments).map_err(|error| error.to_string())
    }
}
