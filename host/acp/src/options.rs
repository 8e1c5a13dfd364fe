//! The engine's selectors as ACP configuration options.

use serde_json::{Value, json};
use tenon_core::options::{Choice, OptionId, Selector};

use crate::handshake::Version;

pub(crate) fn describe(selectors: &[Selector], version: Version) -> Value {
    let (id_key, group_key) = if version == Version::V1 { ("id", "group") } else { ("configId", "groupId") };
    let flat = |choices: &[Choice]| -> Value {
        choices
            .iter()
            .map(|choice| json!({"value": choice.value, "name": choice.name, "description": choice.description}))
            .collect()
    };
    let describe = |Selector { id, current, choices }: &Selector| {
        let (name, category) = match id {
            OptionId::Mode => ("Mode", "mode"),
            OptionId::Model => ("Model", "model"),
            OptionId::Effort => ("Effort", "thought_level"),
            OptionId::Approval => ("Approval", "_approval"),
        };
        let groups = choices.chunk_by(|a, b| a.group == b.group).map(|group| {
            group[0].group.as_ref().map(|name| json!({group_key: name, "name": name, "options": flat(group)}))
        });
        let options = groups.collect::<Option<Value>>().unwrap_or_else(|| flat(choices));
        json!({id_key: id, "name": name, "category": category, "type": "select", "currentValue": current, "options": options})
    };
    selectors.iter().map(describe).collect()
}
