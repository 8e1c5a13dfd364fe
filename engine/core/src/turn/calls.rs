//! Runs the tool calls of one reply. Whatever goes wrong in a call becomes its result.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::{Map, Value, json};

use super::Turn;
use crate::call::Call;
use crate::event::{Card, Status, Stop};
use crate::message::{Content, ToolCall, ToolResult};
use crate::model::Finish;
use crate::plugin::{HookEvent, Offer, ToolSpec};
use crate::record::Record;
use crate::{Error, Event, lock, preamble, text};

const MAX_CONCURRENT_CALLS: usize = 16;
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_IMAGES: usize = 8;

/// Neighbours that only read run together; any other call runs alone, in the model's order.
/// Returns, for each call, whether it failed.
pub(super) async fn run(turn: &Arc<Turn>, calls: &[ToolCall], finish: Finish) -> Result<Vec<bool>, Stop> {
    lock(&turn.progress).calls_since_review += calls.len();
    let runs_alongside = |call: &ToolCall| turn.scope.registry.tool(&call.name).is_ok_and(|tool| tool.runs_alongside());
    let batches: Vec<_> = calls.chunk_by(|a, b| runs_alongside(a) && runs_alongside(b)).collect();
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
    let session = &turn.session;
    turn.unless_cancelled(session.client.ready()).await?;
    let (mut card, cancel) = (open_card(turn, request), turn.cancel.child_token());
    lock(&session.family.running).insert(card.id.to_string(), cancel.clone());
    session.emit(Event::Tool { card: card.clone(), output: vec![] });

    let outcome = match prepare(turn, request, finish) {
        Err(problem) => Some(ToolResult::error(problem)),
        Ok((tool, arguments)) => {
            let call =
                Arc::new(Call::new(turn.clone(), tool.plugin.clone(), tool.effects.clone(), card).already_shown());
            let outcome = cancel.run_until_cancelled(carry_out(turn, tool, &arguments, &call)).await;
            card = call.end();
            outcome.flatten()
        }
    };
    lock(&session.family.running).remove(card.id.as_str());
    card.status = outcome
        .as_ref()
        .map_or(Status::Cancelled, |result| if result.is_error { Status::Failed } else { Status::Completed });
    let (has_failed, result) = (card.status != Status::Completed, outcome.unwrap_or_else(ToolResult::interrupted));

    let closed = Event::Tool { card: card.clone(), output: result.content.clone() };
    let recorded = turn
        .settle_changes()
        .await
        .and(take_in_instructions(turn, &card))
        .and(session.record(Record::Result { card, result }));
    session.emit(closed);
    recorded?;
    Ok(has_failed)
}

/// The result as the model gets it. `None` if the turn was cancelled meanwhile.
pub(super) async fn carry_out(
    turn: &Arc<Turn>,
    tool: &Offer<ToolSpec>,
    arguments: &str,
    call: &Arc<Call>,
) -> Option<ToolResult> {
    let (ToolResult { mut content, is_error }, notes) = run_with_hooks(turn, tool, arguments, call).await?;
    content.extend(notes.into_iter().map(Content::Text));
    Some(ToolResult { content: bounded(content), is_error })
}

/// Runs the tool and then the hooks on its result. Also returns the hooks' notes for the model.
pub(crate) async fn run_with_hooks(
    turn: &Arc<Turn>,
    tool: &Offer<ToolSpec>,
    arguments: &str,
    call: &Arc<Call>,
) -> Option<(ToolResult, Vec<String>)> {
    let outcome = tool.plugin.run_tool(&tool.name, arguments, call.clone()).await;
    let ToolResult { mut content, mut is_error } =
        outcome.map_or_else(ToolResult::error, |content| ToolResult { content, is_error: false });
    turn.scope.secrets.blank_all(&mut content);
    if call.is_within_a_hook() {
        return Some((ToolResult { content, is_error }, vec![]));
    }
    let event = || {
        let card = call.card();
        let changed: Vec<_> = card.diffs.iter().map(|diff| &diff.path).collect();
        json!({"tool": tool.name, "input": card.input, "text": Content::join(&content), "failed": is_error, "changed": changed})
    };
    let ruling = turn
        .settle(turn.hooks(HookEvent::AfterTool, &tool.name, event).await.ok()?, "Show the model this result?")
        .await;
    if let Some(reason) = ruling.denial {
        (content, is_error) =
            (vec![Content::Text(format!("The tool ran, but its result is withheld. {reason}"))], true);
    } else if let Some((text, _)) = ruling.replacement {
        content = vec![Content::Text(text)];
    }
    Some((ToolResult { content, is_error }, [call.take_notes(), ruling.notes].concat()))
}

/// Brings in the instruction files of the folders that a call has been at work in.
fn take_in_instructions(turn: &Turn, card: &Card) -> Result<(), Error> {
    let (session, workspace) = (&turn.session, &turn.session.workspace);
    let paths: Vec<_> = card.locations.iter().filter_map(|location| workspace.resolve(&location.path).ok()).collect();
    let is_nested = |folder: &&std::path::Path| {
        *folder != workspace.cwd() && workspace.roots().any(|root| folder.starts_with(root))
    };
    for folder in paths
        .iter()
        .flat_map(|path| path.ancestors().skip((!path.is_dir()).into()))
        .filter(is_nested)
        .collect::<BTreeSet<_>>()
    {
        if let Some(mut text) = preamble::instructions(session, folder) {
            turn.scope.secrets.blank(&mut text);
            session.brief_in_passing(&format!("instructions in {}", folder.display()), text)?;
        }
    }
    Ok(())
}

fn open_card(turn: &Turn, request: &ToolCall) -> Card {
    let tool = turn.scope.registry.tool(&request.name).ok();
    let input = Value::Object(request.parsed_arguments().unwrap_or_default());
    let title =
        tool.map_or_else(|| format!("Unknown tool {}", text::one_line(&request.name, 64)), |tool| tool.title(&input));
    Card {
        id: request.id.clone(),
        kind: tool.map(|tool| tool.kind).unwrap_or_default(),
        input,
        is_cancellable: true,
        ..Card::unprompted(&request.name, title)
    }
}

fn prepare<'t>(turn: &'t Turn, request: &ToolCall, finish: Finish) -> Result<(&'t Offer<ToolSpec>, String), String> {
    match finish {
        Finish::Complete => {}
        Finish::Refusal => return Err("Not run: the provider stopped this reply.".into()),
        Finish::OutputLimit => {
            return Err("Not run: your reply was cut off at the output limit. Do it again in smaller pieces.".into());
        }
    }
    let arguments =
        request.parsed_arguments().map_err(|error| format!("The arguments are not a JSON object: {error}."));
    turn.admit(&request.name, arguments)
}

impl Turn {
    /// The tool, if the mode has it, and its arguments as JSON text that its schema accepts.
    pub fn admit(
        &self,
        name: &str,
        arguments: Result<Map<String, Value>, String>,
    ) -> Result<(&Offer<ToolSpec>, String), String> {
        let tool = self.scope.registry.tool(name)?;
        if !self.has_tool(name) {
            return Err(format!("Refused: the tool {name} is not available in this mode."));
        }
        Ok((tool, tool.validate(arguments?)?))
    }
}

/// One text of limited size, then a limited number of images. Never empty, which some providers refuse.
fn bounded(content: Vec<Content>) -> Vec<Content> {
    let text = Content::join(&content);
    let images: Vec<_> = content.into_iter().filter(|part| part.image().is_some()).take(MAX_IMAGES).collect();
    let text = if text.trim().is_empty() { "(no text)".into() } else { text::shorten(&text, MAX_OUTPUT_BYTES) };
    [Content::Text(text.into_owned())].into_iter().chain(images).collect()
}
