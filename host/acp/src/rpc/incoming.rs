//! Reads messages. A bad line costs only itself.

use std::io;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::{Outcome, RpcError};

const MAX_LINE_BYTES: u64 = 64 << 20;

pub(crate) enum Incoming {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Outcome },
    Invalid { id: Value, error: RpcError },
}

/// The next message, or `None` at the end of the input.
pub(crate) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Incoming>> {
    let mut line = vec![];
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    if line.len() as u64 <= MAX_LINE_BYTES || line.ends_with(b"\n") {
        return Ok(Some(parse(&line)));
    }
    while !line.is_empty() && !line.ends_with(b"\n") {
        line = vec![];
        input.take(1 << 20).read_until(b'\n', &mut line).await?;
    }
    let error = RpcError::invalid_request("this message is over 64 MiB and was dropped: send less at once");
    Ok(Some(Incoming::Invalid { id: Value::Null, error }))
}

fn parse(line: &[u8]) -> Incoming {
    let invalid = |id, reason| Incoming::Invalid { id, error: RpcError::invalid_request(reason) };
    let mut message = match serde_json::from_slice(line) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return invalid(Value::Null, "a message is one JSON object; batches are not supported"),
        Err(error) => return Incoming::Invalid { id: Value::Null, error: RpcError::parse(error) },
    };
    let params = message.remove("params").unwrap_or_default();
    match (message.remove("id"), message.remove("method")) {
        (None, Some(Value::String(method))) => Incoming::Notification { method, params },
        (Some(id), _) if !(id.is_string() || id.is_number() || id.is_null()) => {
            invalid(Value::Null, "an id is a string or a number")
        }
        (Some(id), Some(Value::String(method))) => Incoming::Request { id, method, params },
        (Some(id), None) => {
            match (message.remove("error").filter(|error| !error.is_null()), message.remove("result")) {
                (Some(error), _) => {
                    Incoming::Response { id, outcome: Err(serde_json::from_value(error).unwrap_or_default()) }
                }
                (None, Some(result)) => Incoming::Response { id, outcome: Ok(result) },
                (None, None) => invalid(id, "a message needs a method, a result or an error"),
            }
        }
        (id, _) => invalid(id.unwrap_or_default(), "a request needs a method, which is a string"),
    }
}
