//! Chat Completions.

use crate::support::http::Response;
use crate::support::model::Finish;
use crate::support::{Fields, Reply, Value, json};

pub fn check(body: &Value) -> Result<(), String> {
    let mut unanswered: Vec<&Value> = vec![];
    for message in body["messages"].items() {
        if message["role"] == "tool" {
            let answered = unanswered.iter().position(|id| **id == message["tool_call_id"]);
            unanswered.remove(answered.ok_or("a tool message answers no call")?);
        } else if unanswered.is_empty() {
            unanswered.extend(message["tool_calls"].items().iter().map(|call| &call["id"]));
        } else {
            break;
        }
    }
    if unanswered.is_empty() { Ok(()) } else { Err("a tool call has no result".into()) }
}

/// Every reply costs 1,000 tokens in, 400 of them cached, and 100 out.
pub fn stream(reply: &Reply) -> Response {
    let mut deltas = vec![json!({"reasoning_content": reply.thought})];
    deltas.extend(reply.text.split_inclusive(' ').map(|word| json!({"content": word})));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        deltas
            .push(json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "function": {"name": name}}]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}));
    }
    let reason = match reply.finish {
        Finish::Complete if reply.calls.is_empty() => "stop",
        Finish::Complete => "tool_calls",
        Finish::OutputLimit => "length",
        Finish::Refusal => "content_filter",
    };
    let usage =
        json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}});
    let ending = [json!({"choices": [{"delta": {}, "finish_reason": reason}]}), json!({"choices": [], "usage": usage})];
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})).chain(ending);
    Response::events(chunks.map(|chunk| chunk.to_string()).chain(["[DONE]".into()]))
}
