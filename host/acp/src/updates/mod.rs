//! Projects the engine's events onto `session/update`, and holds what the two versions have in common.

mod v1;
mod v2;

use std::path::Path;

use serde_json::{Value, json};
use tenon_core::client::{Permission, Question};
use tenon_core::event::{Card, Severity, Status, Stop};
use tenon_core::message::Content;
use tenon_core::{Event, MessageId, Summary, text};

use crate::content;
use crate::handshake::{Terms, Version};
use crate::rpc::RpcError;

pub(crate) trait Projection: Send {
    fn updates(&mut self, event: Event) -> Vec<Value>;

    /// The params of `session/request_permission`, less its session and options.
    fn permission(&self, request: &Permission) -> Value;

    /// The same for a question with answers to choose from.
    fn question(&self, question: &Question) -> Value;

    fn begin_replay(&mut self);

    fn end_replay(&mut self) -> Vec<Value>;

    /// What follows every restore.
    fn snapshot(&self, summary: &Summary) -> Vec<Value>;
}

pub(crate) fn projection(terms: Terms, cwd: &Path) -> Box<dyn Projection> {
    match terms.version {
        Version::V1 => Box::new(v1::V1::new(terms, cwd)),
        Version::V2 => Box::new(v2::V2::default()),
    }
}

pub(crate) fn stop_reason(stop: &Stop) -> Result<&'static str, RpcError> {
    match stop {
        Stop::Done => Ok("end_turn"),
        Stop::Cancelled => Ok("cancelled"),
        Stop::OutputLimit => Ok("max_tokens"),
        Stop::Budget => Ok("max_turn_requests"),
        Stop::Refusal => Ok("refusal"),
        Stop::Failed(error) => Err(RpcError::from(&**error)),
    }
}

fn chunk(kind: &str, id: &str, content: Value) -> Value {
    let mut update = json!({"sessionUpdate": kind, "messageId": id});
    update["content"] = content;
    update
}

/// A reply's thoughts are a message of their own.
fn thought_id(reply: &MessageId) -> String {
    format!("{reply}-thought")
}

fn notice(severity: Severity, text: &str) -> Value {
    json!({"sessionUpdate": "notice", "severity": severity, "title": text})
}

fn usage(used: u64, size: u64, cost: Option<f64>) -> Value {
    let mut update = json!({"sessionUpdate": "usage_update", "used": used, "size": size});
    if let Some(amount) = cost {
        update["cost"] = json!({"amount": amount, "currency": "USD"});
    }
    update
}

/// The fields of a tool call that both versions spell alike. The input is sent once, since it can be large.
fn tool_fields(card: &Card, is_new: bool) -> Value {
    let mut fields =
        json!({"toolCallId": card.id, "title": card.title, "kind": card.kind, "locations": card.locations});
    if is_new {
        (fields["name"], fields["rawInput"]) = (card.name.as_str().into(), card.input.clone());
    }
    fields
}

/// Output is plain text, so it is fenced against being read as Markdown. A diff speaks for itself.
fn output_content(card: &Card, output: &[Content]) -> Vec<Value> {
    let shown = output.iter().filter(|_| card.diffs.is_empty() || card.status != Status::Completed);
    let blocks = shown
        .map(|part| part.text().map_or_else(|| content::block(part), |text| content::text_block(&text::fenced(text))));
    blocks.map(wrapped).collect()
}

fn wrapped(block: Value) -> Value {
    Value::from_iter([("type", "content".into()), ("content", block)])
}

fn why_asking(request: &Permission) -> String {
    format!("Asking because {}.", request.reason)
}
