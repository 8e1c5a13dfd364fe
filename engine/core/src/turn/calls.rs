//! Runs the tool calls of one reply. Whatever goes wrong in a call becomes its result.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::Turn;
use crate::call::Call;
use crate::event::{Card, Status, Stop};
use crate::message::{Content, ToolCall, ToolResult};
use crate::model::Finish;
use crate::plugin::Tool;
use crate::record::Record;
use crate::{Event, text};

const MAX_CONCURRENT_CALLS: usize = 16;
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_IMAGES: usize = 8;

/// Neighbours that only read run together; any other call runs alone, in the model's order.
/// Returns, for each call, whether it failed.
pub(super) async fn run(turn: &Arc<Turn>, calls: &[ToolCall], finish: Finish) -> Result<Vec<bool>, Stop> {
    let only_reads = |call: &ToolCall| turn.registry.tool(&call.name).is_ok_and(Tool::only_reads);
    let batches: Vec<_> = calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).collect();
    let mut failed = Vec::with_capacity(calls.len());
    for batch in batches {
        let runs: Vec<_> = batch.iter().map(|call| run_one(turn, call, finish)).collect();
        // A failure must not drop its neighbours, whose cards would stay open.
        let outcomes: Vec<_> = stream::iter(runs).buffered(MAX_CONCURRENT_CALLS).collect().await;
        failed.extend(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?);
    }
    if turn.cancel.is_cancelled() { Err(Stop::Cancelled) } else { Ok(failed) }
}

async fn run_one(turn: &Arc<Turn>, request: &ToolCall, finish: Finish) -> Result<bool, Stop> {
    turn.unless_cancelled(turn.session.client.ready()).await?;
    let mut card = open_card(turn, request);
    turn.session.emit(Event::Tool { card: card.clone(), output: vec![] });

    let outcome = match prepare(turn, request, finish) {
        Err(problem) => Ok(Err(problem)),
        Ok((tool, arguments)) => {
            let call = Call::new(turn.clone(), tool.plugin.clone(), tool.spec.effects.clone(), card);
            let outcome = turn.unless_cancelled(tool.plugin.run_tool(&request.name, &arguments, call.clone())).await;
            card = call.end();
            outcome
        }
    };
    let (status, mut result) = match outcome {
        Ok(Ok(content)) => (Status::Completed, ToolResult { content, is_error: false }),
        Ok(Err(problem)) => (Status::Failed, ToolResult::error(problem)),
        Err(_) => (Status::Cancelled, ToolResult::interrupted()),
    };
    card.status = status;
    turn.secrets.blank_all(&mut result.content);
    result.content = bounded(result.content);

    let closed = Event::Tool { card: card.clone(), output: result.content.clone() };
    let recorded = turn.session.record(Record::Result { card, result });
    turn.session.emit(closed);
    recorded?;
    Ok(status != Status::Completed)
}

fn open_card(turn: &Turn, request: &ToolCall) -> Card {
    let tool = turn.registry.tool(&request.name).ok();
    let input = Value::Object(request.parsed_arguments().unwrap_or_default());
    Card {
        id: request.id.clone(),
        name: request.name.clone(),
        title: tool
            .map_or_else(|| format!("Unknown tool {}", text::one_line(&request.name, 64)), |tool| tool.title(&input)),
        kind: tool.map(|tool| tool.spec.kind).unwrap_or_default(),
        status: Status::InProgress,
        input,
        locations: vec![],
        diffs: vec![],
        command: None,
    }
}

fn prepare<'t>(turn: &'t Turn, request: &ToolCall, finish: Finish) -> Result<(&'t Tool, String), String> {
    match finish {
        Finish::Complete => {}
        Finish::Refusal => return Err("Not run: the provider stopped this reply.".into()),
        Finish::OutputLimit => {
            return Err("Not run: your reply was cut off at the output limit. Do it again in smaller pieces.".into());
        }
    }
    let tool = turn.registry.tool(&request.name)?;
    let arguments =
        request.parsed_arguments().map_err(|error| format!("The arguments are not a JSON object: {error}."))?;
    Ok((tool, tool.validate(arguments)?))
}

/// One text of limited size, then a limited number of images. Never empty, which some providers refuse.
fn bounded(content: Vec<Content>) -> Vec<Content> {
    let text = Content::join(&content);
    let images: Vec<_> = content.into_iter().filter(|part| part.image().is_some()).take(MAX_IMAGES).collect();
    let text = if text.trim().is_empty() { "(no text)".into() } else { text::shorten(&text, MAX_OUTPUT_BYTES) };
    [Content::Text(text.into_owned())].into_iter().chain(images).collect()
}
