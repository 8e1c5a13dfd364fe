//! Folds a session's records into what the model is sent. Any sequence of records yields a valid request.

use std::collections::HashMap;
use std::sync::Arc;

use crate::message::{Content, Message, Step, ToolResult};
use crate::model::{Preamble, Request};
use crate::options::Choices;
use crate::record::Record;
use crate::{CallId, SessionId};

#[derive(Default)]
pub(crate) struct Context {
    pub preamble: Arc<Preamble>,
    pub choices: Choices,
    /// US dollars, over the requests whose price is known.
    pub cost: Option<f64>,
    messages: Vec<Arc<Message>>,
    signed_from: usize,
    briefings: HashMap<String, String>,
    state: HashMap<(String, String), String>,
}

impl Context {
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Preamble(preamble) => (self.preamble, self.signed_from) = (preamble, self.messages.len()),
            Record::SignaturesVoid => self.signed_from = self.messages.len(),
            Record::Choices(choices) => self.choices = choices,
            Record::User { content, .. } => self.messages.push(Message::User(content).into()),
            Record::Briefing { topic, text } => {
                let note = format!("<tenon>\n{text}\n</tenon>");
                self.messages.push(Message::User(vec![Content::Text(note)]).into());
                self.briefings.insert(topic, text);
            }
            Record::Reply { reply, usage, .. } => {
                if let Some(cost) = usage.and_then(|usage| usage.cost) {
                    *self.cost.get_or_insert(0.0) += cost;
                }
                if !reply.is_empty() {
                    // Every call starts out as interrupted, so a crash leaves nothing to repair.
                    let results = reply.calls().map(|_| ToolResult::interrupted()).collect();
                    self.messages.push(Message::Step(Step { reply, results }).into());
                }
            }
            Record::Result { card, result } => self.answer(&card.id, result),
            Record::State { plugin, key, value: Some(value) } => drop(self.state.insert((plugin, key), value)),
            Record::State { plugin, key, value: None } => drop(self.state.remove(&(plugin, key))),
        }
    }

    fn answer(&mut self, id: &CallId, result: ToolResult) {
        let latest_step = self.messages.iter_mut().rfind(|message| matches!(***message, Message::Step(_)));
        if let Some(Message::Step(step)) = latest_step.map(Arc::make_mut)
            && let Some(index) = step.reply.calls().position(|call| call.id == *id)
        {
            step.results[index] = result;
        }
    }

    pub fn request(&self, session: &SessionId, effort: Option<String>) -> Request {
        Request {
            session: session.clone(),
            preamble: self.preamble.clone(),
            messages: self.messages.clone(),
            signed_from: self.signed_from,
            effort,
        }
    }

    pub fn briefing(&self, topic: &str) -> Option<&str> {
        self.briefings.get(topic).map(String::as_str)
    }

    pub fn state(&self, plugin: &str, key: &str) -> Option<String> {
        self.state.get(&(plugin.into(), key.into())).cloned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::MessageId;
    use crate::event::{Card, Status};
    use crate::message::{Body, Reply, ToolCall};

    fn reply(calls: Vec<u8>) -> Record {
        let call = |id: u8| ToolCall {
            id: id.to_string().as_str().into(),
            provider_id: None,
            name: "tool".into(),
            arguments: String::new(),
        };
        let blocks = calls.into_iter().map(|id| Body::Call(call(id)).into()).collect();
        Record::Reply { id: MessageId::random(), reply: Reply { origin: "a/b".parse().unwrap(), blocks }, usage: None }
    }

    fn result(id: u8) -> Record {
        let card = Card {
            id: id.to_string().as_str().into(),
            name: "tool".into(),
            title: "Tool".into(),
            kind: Default::default(),
            status: Status::Completed,
            input: Default::default(),
            locations: vec![],
            diffs: vec![],
            command: None,
        };
        Record::Result { card, result: ToolResult { content: vec![Content::Text(id.to_string())], is_error: false } }
    }

    fn record() -> impl Strategy<Value = Record> {
        prop_oneof![
            prop::collection::vec(0..6u8, 0..4).prop_map(reply),
            (0..6u8).prop_map(result),
            Just(Record::Briefing { topic: "topic".into(), text: "text".into() }),
        ]
    }

    proptest! {
        #[test]
        fn each_call_gets_its_own_result_or_is_marked_interrupted(records in prop::collection::vec(record(), 0..30)) {
            let mut context = Context::default();
            records.into_iter().for_each(|record| context.apply(record));
            for message in context.request(&SessionId::random(), None).messages {
                let Message::Step(step) = &*message else { continue };
                prop_assert!(!step.reply.is_empty());
                prop_assert_eq!(step.reply.calls().count(), step.results.len());
                for (call, result) in step.answered_calls() {
                    prop_assert!(*result == ToolResult::interrupted() || Content::join(&result.content) == call.id.as_str());
                }
            }
        }
    }
}
