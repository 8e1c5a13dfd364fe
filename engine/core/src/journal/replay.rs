//! Turns a session's records back into the events that showed them.

use rusqlite::{OptionalExtension, params};

use super::{History, Writer};
use crate::event::{Card, Severity, Status};
use crate::message::Body;
use crate::record::Record;
use crate::undo::Timeline;
use crate::{CallId, Error, Event, SessionId};

/// The cards of one reply. They are journalled as they end, and were shown in the order in which they were opened.
#[derive(Default)]
struct Cards {
    order: Vec<CallId>,
    shown: Vec<(CallId, Vec<Event>)>,
}

impl Cards {
    fn events_of(&mut self, call: &CallId) -> &mut Vec<Event> {
        let index = self.shown.iter().position(|(id, _)| id == call).unwrap_or_else(|| {
            self.shown.push((call.clone(), vec![]));
            self.shown.len() - 1
        });
        &mut self.shown[index].1
    }

    fn drain(&mut self) -> impl Iterator<Item = Event> {
        self.shown.sort_by_key(|(id, _)| self.order.iter().position(|call| call == id));
        self.shown.drain(..).flat_map(|(_, events)| events)
    }
}

impl Writer {
    /// The conversation with its sub-agents, followed by a notice if any of it is damaged.
    pub fn replay(&self) -> Result<Vec<Event>, Error> {
        let History { records, damaged } = self.history()?;
        let (mut events, mut cards) = (vec![], Cards::default());
        for record in Timeline::of(records).records {
            if matches!(
                record,
                Record::User { .. } | Record::Aside { .. } | Record::Compaction { .. } | Record::Reply { .. }
            ) {
                events.extend(cards.drain());
            }
            match record {
                Record::User { id, content, .. } => events.push(Event::UserMessage { id, content }),
                Record::Aside { id, text } => events.push(Event::Text { id, text }),
                Record::Plan(entries) => events.push(Event::Plan { entries }),
                Record::Compaction { id, summary } => {
                    events.push(Event::Compaction { id, status: Status::Completed, text: summary })
                }
                Record::Reply { id, reply, .. } => {
                    cards.order = reply.calls().map(|call| call.id.clone()).collect();
                    events.extend(reply.blocks.into_iter().filter_map(|block| match block.body {
                        Body::Text(text) if !text.is_empty() => Some(Event::Text { id: id.clone(), text }),
                        Body::Reasoning(text) if !text.is_empty() => Some(Event::Thought { id: id.clone(), text }),
                        _ => None,
                    }));
                }
                Record::Child { session, call, title, task } => {
                    let Some(child) = self.child(&session)? else { continue };
                    let shown = cards.events_of(&call);
                    shown.push(Event::ChildStarted { session: session.clone(), call, title, task });
                    let own = child.replay()?.into_iter();
                    shown.extend(own.map(|event| Event::Child { session: session.clone(), event: Box::new(event) }));
                }
                Record::Result { card, result } => {
                    let shown = cards.events_of(&card.id);
                    if !shown.is_empty() {
                        let opened = Card { status: Status::InProgress, ..card.clone() };
                        shown.insert(0, Event::Tool { card: opened, output: vec![] });
                    }
                    shown.push(Event::Tool { card, output: result.content });
                }
                _ => {}
            }
        }
        events.extend(cards.drain());
        if damaged > 0 {
            let text = format!("{damaged} steps of this session are damaged and left out; the rest is whole.");
            events.push(Event::Notice { severity: Severity::Warning, text });
        }
        Ok(events)
    }

    /// `None` in a fork, since a sub-agent stays with the session that started it.
    fn child(&self, id: &SessionId) -> Result<Option<Self>, Error> {
        let find = "SELECT key FROM sessions WHERE id = ? AND parent = ?";
        let key = self
            .journal
            .with(|database| database.query_row(find, params![id.as_str(), self.key], |row| row.get(0)).optional())?;
        Ok(key.map(|key| self.journal.writer_at(key, id, self.cwd.clone())))
    }
}
