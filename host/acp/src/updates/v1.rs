//! Events as ACP v1 updates.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use tenon_core::client::{Permission, Question};
use tenon_core::event::{Card, PlanStatus, Status, ToolKind};
use tenon_core::message::Content;
use tenon_core::{CallId, Event, MessageId, Summary, text};

use super::{Projection, chunk, notice, output_content, thought_id, tool_fields, usage, why_asking, wrapped};
use crate::content::{block, text_block};
use crate::handshake::Terms;
use crate::options;

/// Without a terminal view, each update resends the end of a command's output.
const LIVE_TAIL_BYTES: usize = 4 << 10;

pub(super) struct V1 {
    terms: Terms,
    cwd: String,
    open: HashMap<CallId, OpenCall>,
    replaying: bool,
}

#[derive(Default)]
struct OpenCall {
    has_terminal: bool,
    tail: String,
}

impl V1 {
    pub fn new(terms: Terms, cwd: &Path) -> Self {
        Self { terms, cwd: cwd.to_string_lossy().into(), open: HashMap::new(), replaying: false }
    }

    fn tool(&mut self, card: &Card, output: &[Content]) -> Vec<Value> {
        let is_new = !self.open.contains_key(&card.id);
        let has_terminal = self.terms.terminal_view && card.kind == ToolKind::Execute;
        let call = self.open.remove(&card.id).unwrap_or(OpenCall { has_terminal, tail: String::new() });

        let mut update = tool_fields(card, is_new);
        update["sessionUpdate"] = if is_new { "tool_call" } else { "tool_call_update" }.into();
        update["status"] = if card.status == Status::Cancelled { json!(Status::Failed) } else { json!(card.status) };
        if has_terminal && is_new {
            update["content"] = json!([{"type": "terminal", "terminalId": card.id}]);
            update["_meta"] = json!({"terminal_info": {"terminal_id": card.id, "cwd": self.cwd}});
        }
        if card.status == Status::InProgress {
            if !has_terminal && !output.is_empty() {
                update["content"] = output_content(card, output).into();
            }
            self.open.insert(card.id.clone(), call);
            return vec![update];
        }
        if !has_terminal {
            update["content"] = diffs(card).chain(output_content(card, output)).collect();
            return vec![update];
        }
        // A replay has streamed nothing, and nor has a command that was refused.
        let unstreamed = call.tail.is_empty().then(|| terminal_output(&card.id, &Content::join(output)));
        let failed = i32::from(card.status != Status::Completed);
        let exit_code = card.command.as_ref().and_then(|command| command.exit_code).unwrap_or(failed);
        let exit = json!({"terminal_exit": {"terminal_id": card.id, "exit_code": exit_code, "signal": null}});
        if is_new {
            let closing = json!({"sessionUpdate": "tool_call_update", "toolCallId": card.id, "_meta": exit});
            [update].into_iter().chain(unstreamed).chain([closing]).collect()
        } else {
            update["_meta"] = exit;
            unstreamed.into_iter().chain([update]).collect()
        }
    }

    fn command_output(&mut self, id: &CallId, text: &str) -> Option<Value> {
        let OpenCall { has_terminal, tail } = self.open.get_mut(id)?;
        *tail += text;
        tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(LIVE_TAIL_BYTES)));
        Some(match has_terminal {
            true => terminal_output(id, text),
            false => {
                let content = [wrapped(text_block(&text::fenced(tail)))];
                json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "content": content})
            }
        })
    }
}

impl Projection for V1 {
    fn updates(&mut self, event: Event) -> Vec<Value> {
        match event {
            // Live, the editor shows the prompt itself.
            Event::UserMessage { id, content } if self.replaying => {
                content.iter().map(|part| chunk("user_message_chunk", id.as_str(), block(part))).collect()
            }
            Event::Text { id, text } => vec![chunk("agent_message_chunk", id.as_str(), text_block(&text))],
            Event::Thought { id, text } => vec![chunk("agent_thought_chunk", &thought_id(&id), text_block(&text))],
            // v1 cannot take words back, so the break is at least marked.
            Event::Retracted { id } => {
                vec![chunk(
                    "agent_message_chunk",
                    id.as_str(),
                    text_block("\n\n*(This reply broke off and does not count.)*\n\n"),
                )]
            }
            Event::Tool { card, output } => self.tool(&card, &output),
            Event::CommandOutput { id, text } => self.command_output(&id, &text).into_iter().collect(),
            Event::Notice { severity, text } if self.terms.notices => vec![notice(severity, &text)],
            Event::Notice { text, .. } => {
                vec![chunk("agent_thought_chunk", MessageId::random().as_str(), text_block(&format!("{text}\n\n")))]
            }
            Event::Usage { last, context_window, session_cost } => {
                vec![usage(last.input + last.output, context_window, session_cost)]
            }
            Event::Options { selectors } => {
                let options = options::describe(&selectors, self.terms.version);
                vec![json!({"sessionUpdate": "config_option_update", "configOptions": options})]
            }
            Event::Commands { commands } => {
                let commands = commands.iter().map(|command| {
                    let input = command.hint.as_ref().map(|hint| json!({"hint": hint}));
                    json!({"name": command.name, "description": command.description, "input": input})
                });
                vec![
                    json!({"sessionUpdate": "available_commands_update", "availableCommands": commands.collect::<Value>()}),
                ]
            }
            Event::Plan { entries } => {
                // v1 has no word for an entry that will not be done.
                let entries = entries.iter().map(|entry| match entry.status {
                    PlanStatus::Cancelled => json!({"content": format!("Dropped: {}", entry.content), "priority": "low", "status": "completed"}),
                    status => json!({"content": entry.content, "priority": "medium", "status": status}),
                });
                vec![json!({"sessionUpdate": "plan", "entries": entries.collect::<Value>()})]
            }
            Event::Title { title } => vec![json!({"sessionUpdate": "session_info_update", "title": title})],
            Event::Compaction { id, status, text } => {
                let message = match status {
                    Status::InProgress | Status::Cancelled => return vec![],
                    Status::Completed => "*(The conversation so far has been summarised to make room.)*\n\n".into(),
                    Status::Failed => format!("*(The conversation could not be summarised. {text})*\n\n"),
                };
                vec![chunk("agent_message_chunk", id.as_str(), text_block(&message))]
            }
            Event::ChildStarted { .. }
            | Event::Child { .. }
            | Event::UserMessage { .. }
            | Event::Running
            | Event::Waiting
            | Event::Ended { .. } => vec![],
        }
    }

    fn permission(&self, request: &Permission) -> Value {
        let card = &request.card;
        let mut call = tool_fields(card, true);
        // New content would take the place of the terminal, so there the reason goes under the command.
        if self.open.get(&card.id).is_some_and(|call| call.has_terminal) {
            call["title"] = format!("{}\n# {}", card.title, why_asking(request)).into();
        } else {
            call["content"] = diffs(card).chain([wrapped(text_block(&why_asking(request)))]).collect();
        }
        json!({"toolCall": call})
    }

    fn question(&self, question: &Question) -> Value {
        json!({"toolCall": {"toolCallId": question.card.id, "title": question.text}})
    }

    fn begin_replay(&mut self) {
        self.replaying = true;
    }

    fn end_replay(&mut self) -> Vec<Value> {
        self.replaying = false;
        vec![]
    }

    fn snapshot(&self, _: &Summary) -> Vec<Value> {
        vec![]
    }
}

fn diffs(card: &Card) -> impl Iterator<Item = Value> {
    card.diffs.iter().map(|diff| {
        json!({"type": "diff", "path": diff.path, "oldText": diff.old, "newText": diff.new.as_deref().unwrap_or("")})
    })
}

fn terminal_output(id: &CallId, data: &str) -> Value {
    json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "_meta": {"terminal_output": {"terminal_id": id, "data": data}}})
}
