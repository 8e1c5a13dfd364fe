//! What the journal stores. This is a file format: add variants and optional fields, and change nothing else.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::Card;
use crate::message::{Body, Content, Reply, ToolResult};
use crate::model::{Preamble, Usage};
use crate::options::Choices;
use crate::{Event, MessageId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Preamble(Arc<Preamble>),
    Choices(Choices),
    User {
        id: MessageId,
        content: Vec<Content>,
    },
    /// Standing knowledge for the model, which supersedes the last briefing on the same topic.
    Briefing {
        topic: String,
        text: String,
    },
    Reply {
        id: MessageId,
        reply: Reply,
        usage: Option<Usage>,
    },
    Result {
        card: Card,
        result: ToolResult,
    },
    /// The provider refused its own signatures, so none written so far is sent again.
    SignaturesVoid,
    State {
        plugin: String,
        key: String,
        value: Option<String>,
    },
}

impl Record {
    /// The events that show this record again.
    pub fn replay(self) -> Vec<Event> {
        match self {
            Self::User { id, content } => vec![Event::UserMessage { id, content }],
            Self::Reply { id, reply, .. } => {
                let shown = reply.blocks.into_iter().filter_map(|block| match block.body {
                    Body::Text(text) if !text.is_empty() => Some(Event::Text { id: id.clone(), text }),
                    Body::Reasoning(text) if !text.is_empty() => Some(Event::Thought { id: id.clone(), text }),
                    _ => None,
                });
                shown.collect()
            }
            Self::Result { card, result } => vec![Event::Tool { card, output: result.content }],
            Self::Preamble(_)
            | Self::Choices(_)
            | Self::Briefing { .. }
            | Self::SignaturesVoid
            | Self::State { .. } => {
                vec![]
            }
        }
    }
}
